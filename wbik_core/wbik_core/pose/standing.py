"""Choose a posture in which a robot rests: off its joint limits, with its knees bent."""

import numpy as np

from wbik_core.arrays import Array
from wbik_core.model.limbs import Limb, find_knee, joint_origin
from wbik_core.model.robot import Robot
from wbik_core.solver.limits import rest_posture
from wbik_core.solver.solver import Solver
from wbik_core.tasks.com import ComTask
from wbik_core.tasks.frame import FrameTask
from wbik_core.tasks.orientation import OrientationTask
from wbik_core.tasks.position import PositionTask
from wbik_core.tasks.posture import PostureTask
from wbik_core.transforms import make_pose

MIN_BEND = 0.1  # radians from straight that a knee stays
INITIAL_BEND = 0.4  # radians by which a straight knee or elbow is bent, where its limits allow that both ways
CROUCH_DEPTH = 0.045  # of the hips' height over the feet: straight knees cannot move a body up or down
CROUCH_STEPS = 600


def starting_posture(robot: Robot, feet: list[Limb], hands: list[Limb], soles: list[Array]) -> Array:
    """The largest named state, or else the default configuration off the joint limits. Straight legs are bent."""
    joints = slice(robot.joint_start, None)
    if robot.states:
        start = q = robot.configuration(max(robot.states.values(), key=len))
        q[joints] = np.clip(q[joints], robot.limits.lower, robot.limits.upper)
        if len(feet) != 2 or knee_ranges(robot, feet, q):
            return q
    else:
        start = robot.configuration()
    q = start.copy()
    q[joints] = np.where(np.isin(robot.joint_names, _loop_joints(robot)), start[joints], rest_posture(robot, start))
    if len(feet) == 2:
        forward = _forward(robot, feet, soles)
        for limb in [*feet, *(hand for hand in hands if len(hand.joints) > 4)]:
            _bend(robot, limb, q, -forward if limb in feet else forward)
    return _crouched(robot, feet, soles, start, q) if feet else q


def knee_ranges(robot: Robot, feet: list[Limb], rest: Array) -> dict[str, dict[str, float]]:
    """The "minimum" and "maximum" positions that keep each knee bent the way that it is at rest.

    Where straight is near zero, the knee keeps clear of zero too.
    """
    sides: dict[str, dict[str, float]] = {}
    for knee, straight in (find_knee(robot, foot, rest) for foot in feet):
        bend = rest[robot.joint_start + robot.joint_index(knee)] - straight
        if abs(bend) > 2 * MIN_BEND:
            limit = max(np.sign(bend) * straight, 0.0 if abs(straight) < 3 * MIN_BEND else -np.inf) + MIN_BEND
            sides.setdefault("minimum" if bend > 0 else "maximum", {})[knee] = round(float(np.sign(bend) * limit), 2)
    return sides


def _loop_joints(robot: Robot) -> list[str]:
    """The joints that would open a loop closure if they moved alone."""
    above, names = {joint.child: joint for joint in robot.description.descending}, set[str]()

    def ancestry(link: str | None) -> set[str]:
        joints = set()
        while link in above:
            joints.add(above[link].name)
            link = above[link].parent
        return joints

    for closure in robot.loop_closures:
        names |= ancestry(closure.link) ^ ancestry(closure.other_link)
    return sorted(names | {robot.mimics[name].leader for name in names if name in robot.mimics})


def _forward(robot: Robot, feet: list[Limb], soles: list[Array]) -> Array:
    """The level direction across the hips in which the feet point; if they do not tell, the one nearer to +x."""
    left, right = (joint_origin(robot, foot.joints[-1]) for foot in feet)
    forward = np.cross(left - right, (0, 0, 1))
    forward /= np.linalg.norm(forward) or 1.0
    toes = 0.0
    if soles:
        middle = robot.frame_pose(robot.configuration(), feet[0].tip)[:3] @ [*soles[0].mean(axis=0), 1]
        toes = (middle - joint_origin(robot, feet[0].joints[-2])) @ forward
    return np.asarray(forward * np.sign(toes if abs(toes) > 0.01 else forward @ (1, 1e-3, 0)))


def _bend(robot: Robot, limb: Limb, q: Array, direction: Array) -> None:
    """In `q`, bend a nearly straight knee or elbow whose limits allow both ways, to move its tip along `direction`."""
    name, straight = find_knee(robot, limb, q)
    index = robot.joint_index(name)
    room = min(straight - robot.limits.lower[index], robot.limits.upper[index] - straight)
    if room > 2 * INITIAL_BEND and abs(q[robot.joint_start + index] - straight) < 1.5 * INITIAL_BEND:
        sign = np.sign(direction @ robot.frame_jacobian(q, limb.tip)[:3, robot.tree.base + index]) or 1.0
        q[robot.joint_start + index] = sign * (max(sign * straight, sign * q[robot.joint_start + index]) + INITIAL_BEND)


def _crouched(robot: Robot, feet: list[Limb], soles: list[Array], start: Array, q: Array) -> Array:
    """`q`, with the legs moved so that the feet are as in `start`, the hips lower and the weight mid-sole."""
    poses = robot.frame_poses(start, [foot.tip for foot in feet])
    hip = robot.frame_pose(start, robot.description.joints[feet[0].joints[0]].child)
    lowered = make_pose((0, 0, CROUCH_DEPTH * (poses[0][2, 3] - hip[2, 3])))
    middles = [pose[:3] @ [*(soles[index].mean(axis=0) if soles else (0, 0, 0)), 1] for index, pose in enumerate(poses)]
    kind = FrameTask if len(feet) == 2 else PositionTask
    tasks = [
        *(kind(foot.tip, target=pose) for foot, pose in zip(feet, poses, strict=True)),
        PositionTask(robot.root_link, axes="z", target=lowered),
        OrientationTask(robot.root_link, target=lowered),
        *[ComTask(axes="xy", target=np.mean(middles, axis=0), priority=1)] * (robot.mass > 0),
        PostureTask(priority=2),
    ]
    legs = {*(joint for foot in feet for joint in foot.joints), *_loop_joints(robot)}
    solver = Solver(robot, tasks, locked=set(robot.joint_names) - legs, max_velocity=5.0)
    for _ in range(CROUCH_STEPS):
        q = solver.step(q).q
    return q
