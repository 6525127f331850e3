"""Untrained models, and the random collision-free configurations that they learn from."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from wbik_core.arrays import Array
from wbik_core.collision.scene import CollisionScene
from wbik_core.constraints.self_collision import SelfCollision
from wbik_core.errors import InputError
from wbik_core.model.geometry import sole_points
from wbik_core.model.limbs import Limb, find_feet, find_head, find_limbs
from wbik_core.model.robot import Robot
from wbik_core.pose.avoidance import bound
from wbik_core.pose.chain.selection import movable_joints, select
from wbik_core.pose.learned.model import LearnedModel
from wbik_core.pose.standing import starting_posture
from wbik_core.pose.task_searcher import TaskSearcher
from wbik_core.solver.limits import dof_table
from wbik_core.tasks.com import ComTask
from wbik_core.tasks.frame import FrameTask
from wbik_core.transforms import make_pose, rotation_from_rpy

MAX_JOINTS = 100
MAX_REJECTED = 10_000  # configurations in a row
STEP, SQUAT, RISE = 0.2, 0.65, 0.05  # of the CoM's height: how far the second foot moves, and the base down and up
FOOT_TURN, BASE_TURN = 0.4, 1.3  # radians
STRIDE = 0.12  # of the range of each of those, in one step of the Markov chain
UPPER_BODY_MOVES, REDRAWN = 6, 0.25  # in one step of the Markov chain, and the share of its variables that a move draws


def new_model(robot: Robot, tips: Sequence[str] | None, root: str | None, group: str | None) -> LearnedModel:
    """An untrained model of a chain. With neither tips nor a group, the tips are the ends of the robot's limbs."""
    chosen = select(
        robot, root, tips or (None if group else [limb.tip for limb in find_limbs(robot)]), group, None, None
    )
    return LearnedModel(robot, chosen.root, chosen.tips, list(chosen.movable), (), robot.configuration())


def new_whole_body_model(robot: Robot, tips: Sequence[str] | None) -> LearnedModel:
    """An untrained model of a biped that stands on both feet. The tips are by default its hands."""
    robot, limbs = robot.replace(base="floating"), find_limbs(robot)
    legs, head = _legs(robot), find_head(robot, limbs)
    arms = [limb for limb in limbs if limb not in legs and not (head and limb.joints == head.joints)]
    feet, soles = [leg.tip for leg in legs], [sole_points(robot, leg.tip) for leg in legs]
    tips = select(robot, None, tips or [arm.tip for arm in arms], None, None, None).tips
    if set(tips) & set(feet):
        raise InputError(f"the feet {' and '.join(feet)} are planted, so they cannot be tips")
    posture = starting_posture(robot, legs, arms, soles)
    posture[2] -= (robot.frame_pose(posture, feet[0])[:3] @ [*soles[0].mean(axis=0), 1])[2]
    return LearnedModel(robot, feet[0], tips, list(movable_joints(robot, None, None)), feet, posture)


def examples(model: LearnedModel, collision: SelfCollision | None, rng: np.random.Generator) -> Iterator[Array]:
    """Configurations that keep the collision margins, without end. A chain's joints are uniform among those.

    A chain of a robot with no geometry has no `collision`.
    """
    robot = model.robot
    if len(model.indices) > MAX_JOINTS:
        raise InputError(f"a model can have at most {MAX_JOINTS} joints, not {len(model.indices)}")
    while collision is None:
        yield from _uniform(model, 256, rng)
    free = np.isin(robot.velocity_names, model.joint_names)
    free[: robot.tree.base] = bool(model.feet)
    scene, rejected = bound(robot, collision).updated(collision.new_scene(robot, free), model.posture), 0
    for q, met in _balanced(model, collision, scene, rng) if model.feet else _clear(model, scene, rng):
        rejected = 0 if met else rejected + 1
        if met:
            yield q
        elif rejected == MAX_REJECTED:
            pair = " and ".join(scene.clearance(q).pair)
            raise InputError(f"hardly any configuration is free of collisions; in one, {pair} are nearest")


def _legs(robot: Robot) -> list[Limb]:
    if len(legs := find_feet(robot, find_limbs(robot))) != 2:
        raise InputError(f"a whole-body model is for a robot with two feet, and {robot.name!r} has {len(legs)}")
    return legs


def _uniform(model: LearnedModel, count: int, rng: np.random.Generator) -> Array:
    q = np.tile(model.posture, (count, 1))
    q[:, model.indices] = model.ranges[:, 0] + model.ranges[:, 1] * rng.uniform(-1, 1, (count, len(model.ranges)))
    return q


def _clear(model: LearnedModel, scene: CollisionScene, rng: np.random.Generator) -> Iterator[tuple[Array, bool]]:
    while True:
        yield from ((q, not scene.depth(q)) for q in _uniform(model, 256, rng))


def _balanced(
    model: LearnedModel, collision: SelfCollision, scene: CollisionScene, rng: np.random.Generator
) -> Iterator[tuple[Array, bool]]:
    """A Markov chain of standing configurations, since hardly any that is drawn whole is free of collisions.

    A step draws some joints of the upper body again, and shifts the second foot and the base's height and rotation.
    Then the legs and the base's x and y are solved for, with the centre of mass midway between the soles.
    """
    robot, posture = model.robot, model.posture
    *stance, base = robot.frame_poses(posture, [*model.feet, robot.root_link])
    soles = [[*sole_points(robot, foot).mean(axis=0), 1] for foot in model.feet]
    feet, com = [FrameTask(foot) for foot in model.feet], ComTask(axes="xy")
    tasks, tolerances = [*feet, com], np.full((3, 2), 1e-4)

    def stand(x: float, y: float, yaw: float) -> None:
        moved = make_pose(stance[1][:3, 3] + (x, y, 0))
        moved[:3, :3] = rotation_from_rpy(0, 0, yaw) @ stance[1][:3, :3]
        feet[0].target, feet[1].target, com.target = stance[0], moved, (stance[0] @ soles[0] + moved @ soles[1])[:3] / 2

    stand(0, 0, 0)
    legs, dofs = [joint for leg in _legs(robot) for joint in leg.joints], dof_table(robot, 1.0, math.inf, math.inf, ())
    clearing = TaskSearcher(robot, tasks, [collision], dofs, posture)
    clearing.refresh(posture)
    if not (start := clearing.run(posture, tolerances, 100, math.inf)).met:
        raise InputError(f"found no way to stand{f': {clearing.violation(start)}' if start.depth else ''}")
    dofs["locked"] |= ~np.isin(robot.velocity_names, ["base/x", "base/y", *legs])
    searcher, upper_body = TaskSearcher(robot, tasks, [], dofs, posture), np.zeros(robot.nq, bool)
    upper_body[model.indices] = ~np.isin(model.joint_names, legs)
    height = robot.center_of_mass(posture)[2]
    most = np.array([STEP * height, STEP * height, FOOT_TURN, RISE * height, *[BASE_TURN] * 3])
    least = np.r_[-most[:3], -SQUAT * height, -most[4:]]
    state, placement = start.q, np.zeros(7)
    while True:
        q, redrawn = state.copy(), upper_body & (rng.random((UPPER_BODY_MOVES, robot.nq)) < REDRAWN)
        for chosen, values in zip(redrawn, _uniform(model, UPPER_BODY_MOVES, rng), strict=True):
            q = q if scene.depth(moved := np.where(chosen, values, q)) else moved
        step = (most - least) * rng.normal(0.0, STRIDE, 7) * (rng.random(7) < 2 * REDRAWN)
        for proposal in (np.clip(placement + step, least, most), placement):
            stand(*proposal[:3])
            pose = make_pose((*q[:2], base[2, 3] + proposal[3]))
            pose[:3, :3] = rotation_from_rpy(*proposal[4:]) @ base[:3, :3]
            robot.set_base_pose(q, pose)
            searcher.refresh(q)
            found = searcher.run(q, tolerances, 1, 0.0)
            if met := found.met and not scene.depth(found.q):
                state, placement = found.q, proposal
                break
        yield found.q, met
