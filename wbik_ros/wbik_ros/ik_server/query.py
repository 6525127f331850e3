"""A request's targets and options, ready to be solved for any seed and poses."""

import math
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np

import wbik_core as wbik
from wbik_core.arrays import Array
from wbik_core.collision.pairs import can_move
from wbik_core.pose.options import METHODS, TOLERANCE, axis_frame
from wbik_core.transforms import as_vector, inverse
from wbik_msgs.msg import IKOptions, IKTarget
from wbik_ros.ik_server.collisions import CollisionChecker
from wbik_ros.ik_server.limits import UnsupportedError
from wbik_ros.ik_server.planning_scene import PlanningScene
from wbik_ros.ik_server.targets import POINTS, JointSelection, chain_solver, is_chain_query, read_targets, task_solver

MODES = {IKOptions.FIRST: "first", IKOptions.NEAREST: "nearest", IKOptions.MANIPULABILITY: "manipulability"}


class IKQuery:
    """Holds a `PoseSolver` for targets that one can serve, and a `WholeBodySolver` for any others.

    Attributes:
        given: The indices of the targets that take a pose.
        tolerances: (targets, 2), infinite for a part that the target leaves free.
        options: The solver's keyword arguments, but for the seed and the timeout.
        check: Of collisions, if the request asks for that.
    """

    def __init__(
        self,
        scene: PlanningScene,
        messages: Sequence[IKTarget],
        options: IKOptions,
        seed: Array,
        *,
        whole_body: bool = False,
    ) -> None:
        if options.method not in ("", *METHODS):
            raise wbik.UnknownNameError("method", options.method, METHODS)
        if options.mode not in MODES:
            raise wbik.InputError(f"unknown mode {options.mode}")
        self.robot, self._messages, selection = scene.robot, messages, JointSelection.of(options)
        self.targets = targets = read_targets(self.robot, messages, selection.group)
        self.given = [i for i, message in enumerate(messages) if not message.hold and message.kind != IKTarget.POSTURE]
        self._frames = {index: scene.locator(messages[index].header.frame_id) for index in self.given}
        self.tolerances = [_tolerances(message) for message in messages]
        self.options: dict[str, Any] = {
            name: value
            for name in ("max_distance", "max_attempts", "random_seed", "approximate")
            if (value := getattr(options, name))
        }
        self.check: CollisionChecker | None = None
        if options.avoid_collisions or options.clearance or options.obstacles:
            self.check = scene.collisions.prepare(seed, scene.poses_at(seed), options.clearance, options.obstacles)
        constraints = (self.check.collision, *scene.constraints) if self.check else scene.constraints
        self.solver: wbik.PoseSolver | wbik.WholeBodySolver
        if is_chain_query(targets, selection) and not whole_body:
            self.solver = chain_solver(self.robot, targets, selection, constraints, scene.models)
            self.options |= {"mode": MODES[options.mode], "method": options.method or "lm"}
            names = list(self.solver.tips)
            _refuse_moving_base(self.solver)
        elif options.mode == IKOptions.MANIPULABILITY or options.method not in ("", "lm"):
            raise UnsupportedError("a whole-body query has no manipulability mode, and no choice of method")
        else:
            nearest = options.mode == IKOptions.NEAREST
            self.solver = task_solver(
                self.robot, targets, selection, constraints, scene.models, nearest, threading.get_ident()
            )
            names = list(self.solver.tasks)
        for key, values in zip(
            ("position_tolerance", "orientation_tolerance"), zip(*self.tolerances, strict=True), strict=True
        ):
            self.options[key] = values[0] if len(set(values)) == 1 else dict(zip(names, values, strict=False))

    def goals(self, seed: Array, poses: Array) -> Array:
        """What the solver takes, (n, targets, 4, 4), from the poses (n, len(given), 4, 4) in their own frames."""
        goals = np.empty((len(poses), len(self.targets), 4, 4))
        for index, target in enumerate(self.targets):
            anchor = self.solver.root if isinstance(self.solver, wbik.PoseSolver) else target.reference
            into = np.eye(4) if anchor is None else inverse(self.robot.frame_pose(seed, anchor))
            if index in self._frames:
                goals[:, index] = into @ self._frames[index](seed) @ poses[:, self.given.index(index)]
            elif target.kind == IKTarget.CENTER_OF_MASS:
                goals[:, index] = into @ wbik.make_pose(self.solver.loaded_robot.center_of_mass(seed))
            elif target.kind != IKTarget.POSTURE:
                goals[:, index] = into @ self.robot.frame_pose(seed, target.link) @ target.tool
        return goals

    def solve(self, goals: Array, seed: Array, timeout: float, **changes: Any) -> wbik.PoseResult:
        """Answer one row of `goals`."""
        if isinstance(self.solver, wbik.PoseSolver):
            return self.solver.solve(goals, seed=seed, timeout=timeout, **self.options | changes)
        self.set_targets(goals)
        return self.solver.solve(seed=seed, timeout=timeout, **self.options | changes)

    def set_targets(self, goals: Array) -> list[wbik.Task]:
        """Give a whole-body query's tasks one row of `goals`, and return them."""
        assert isinstance(self.solver, wbik.WholeBodySolver)
        tasks = list(self.solver.tasks.values())
        for task, target, message, goal in zip(tasks, self.targets, self._messages, goals, strict=False):
            if target.kind != IKTarget.POSTURE:
                task.target = goal @ axis_frame(target.free_axis)
            elif message.hold:
                task.target = None
            else:
                size = len(target.joints or self.robot.joint_names)
                task.target = as_vector(message.values, size, f"the values of target {target.name!r}")
        return tasks

    def with_root_fixed(self, q: Array, seed: Array) -> Array:
        """An answer with its floating base moved so that the chain's root, such as a foot, has not."""
        robot = self.robot
        if (
            isinstance(self.solver, wbik.PoseSolver)
            and robot.base == "floating"
            and self.solver.root != robot.root_link
        ):
            before, (after, base) = (
                robot.frame_pose(seed, self.solver.root),
                robot.frame_poses(q, [self.solver.root, robot.root_link]),
            )
            if not np.array_equal(before, after):
                q = q.copy()
                robot.set_base_pose(q, before @ inverse(after) @ base)
        return q


def _refuse_moving_base(solver: wbik.PoseSolver) -> None:
    """Refuse a chain whose root moves the base: obstacles and a user's constraints are checked with the base held."""
    robot, obstacles = solver.robot, solver.collision.obstacles.values() if solver.collision else ()
    own = any(not isinstance(each, wbik.SelfCollision | wbik.JointInequality) for each in solver.constraints)
    if robot.base == "floating" and (own or not all(obstacle.attached_to for obstacle in obstacles)):
        free = np.isin(robot.velocity_names, solver.joint_names)
        if can_move(robot, free, robot.frame(solver.root).body, 0):
            where = "under the config's constraints" if own else "among obstacles"
            raise UnsupportedError(f"{where}, use move_base and a target that holds {solver.root}, not root")


def _tolerances(message: IKTarget) -> tuple[float, float]:
    return (
        math.inf if message.kind == IKTarget.ORIENTATION else message.position_tolerance or TOLERANCE,
        math.inf if message.kind in POINTS else message.orientation_tolerance or TOLERANCE,
    )
