"""Find joint positions that put a tip at a pose. Exits with 1 if there are none."""

import argparse
import math
from typing import Any

from wbik_core.cli.arguments import (
    NUMBERS,
    POSE_HELP,
    add_chain_arguments,
    add_robot_arguments,
    load_robot,
    read_chain,
    read_configuration,
    read_pose,
)
from wbik_core.cli.collision_arguments import add_collision_arguments, read_collision
from wbik_core.cli.output import finite_or_none, fixed, print_json, print_table
from wbik_core.constraints.self_collision import SelfCollision
from wbik_core.errors import InputError
from wbik_core.model.robot import Robot
from wbik_core.pose.chain.solver import PoseSolver
from wbik_core.pose.options import METHODS, MODES
from wbik_core.pose.result import PoseResult


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_robot_arguments(parser)
    parser.add_argument("--pose", action="append", required=True, help=f"{POSE_HELP}; once for each tip", **NUMBERS)
    parser.add_argument("--tip", nargs="+", action="extend", metavar="LINK", help="default: the group's tips")
    add_chain_arguments(parser)
    parser.add_argument("--method", choices=METHODS, default="lm", help="default: Levenberg-Marquardt")
    parser.add_argument("--mode", choices=MODES, default="first")
    parser.add_argument("--max-distance", type=float, default=math.inf, metavar="D", help="of any joint from the seed")
    parser.add_argument("--timeout", type=float, default=0.1, metavar="SECONDS")
    parser.add_argument("--approximate", action="store_true", help="if there is no solution, print the best attempt")
    parser.add_argument("--all", nargs="?", type=int, const=8, metavar="COUNT", help="several solutions; 8 by default")
    parser.add_argument("--model", metavar="FILE", help="from `wbik learn`; its samples start the restarts")
    avoiding = parser.add_argument_group("collisions", "Any of these turns the check on.")
    avoiding.add_argument("--avoid-collisions", action="store_true", help="of the robot with itself")
    add_collision_arguments(avoiding)


def run(options: argparse.Namespace) -> int:
    robot = load_robot(options)
    chain, constraints = read_chain(options), _constraints(robot, options)
    solver = PoseSolver(robot, tips=options.tip, constraints=constraints, model=options.model, **chain)
    if len(options.pose) != len(solver.tips):
        raise InputError(f"give one --pose for each of {', '.join(solver.tips)}")
    poses = [read_pose(numbers, "--pose") for numbers in options.pose]
    query = {name: getattr(options, name) for name in ("method", "mode", "max_distance", "timeout", "approximate")}
    query["position_only"] = {tip: len(numbers) == 3 for tip, numbers in zip(solver.tips, options.pose, strict=True)}
    query["seed"] = options.seed and read_configuration(robot, options.seed, "--seed", solver.joint_names)
    results = [] if options.all is None else solver.solve_all(poses, count=options.all, **query)
    results = results or [solver.solve(poses, **query)]
    if options.json:
        several = {} if options.all is None else {"solutions": [_fields(solver, each) for each in results if each]}
        print_json(_fields(solver, results[0]) | several)
    else:
        _print(solver, results)
    return 0 if results[0] else 1


def _constraints(robot: Robot, options: argparse.Namespace) -> list[SelfCollision]:
    if not (options.avoid_collisions or options.obstacle or options.shapes or options.margin is not None):
        return []
    return [read_collision(robot, options)]


def _joints(solver: PoseSolver, result: PoseResult) -> dict[str, float]:
    positions = solver.robot.joint_positions(result.q)
    return {name: positions[name] for name in solver.joint_names}


def _fields(solver: PoseSolver, result: PoseResult) -> dict[str, Any]:
    fields = {
        "success": result.success,
        "approximate": result.approximate,
        "message": result.message,
        "cause": result.cause,
        "limiting_joints": result.limiting_joints,
        "joints" if result else "best_attempt": _joints(solver, result),
        "q": result.q.tolist(),
        "errors": {tip: {"position": metres, "orientation": angle} for tip, (metres, angle) in result.errors.items()},
    }
    if solver.collision:
        nearest = solver.collision.clearance(result.q)
        fields |= {"clearance": finite_or_none(nearest.distance), "nearest_pair": nearest.pair}
    return fields


def _print(solver: PoseSolver, results: list[PoseResult]) -> None:
    first = results[0]
    if first.success:
        distance, angle = max(each.position_error for each in results), max(each.orientation_error for each in results)
        count = f", {len(results)} ways," if len(results) > 1 else ""
        print(f"solved{count} to {distance:.1e} m and {angle:.1e} rad in {solver.root}")
    else:
        print(first.message if first else f"no solution: {first.message}")
    if first:
        columns = [_joints(solver, each) for each in results]
        print_table([name, *(fixed(column[name]) for column in columns)] for name in solver.joint_names)
        if solver.collision and (nearest := min(solver.collision.clearance(each.q) for each in results)).pair:
            print(f"nearest: {' and '.join(nearest.pair)}, {1e3 * nearest.distance:.1f} mm apart")
