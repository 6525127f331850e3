"""Write a commented starting config for a robot."""

import json
import re

import numpy as np

from wbik_core.arrays import Array
from wbik_core.errors import ModelError
from wbik_core.model.geometry import sole_points
from wbik_core.model.limbs import Limb, find_carrier, find_feet, find_knee, find_limbs
from wbik_core.model.robot import Robot
from wbik_core.solver.limits import rest_posture
from wbik_core.solver.solver import Solver
from wbik_core.tasks.com import ComTask
from wbik_core.tasks.frame import FrameTask
from wbik_core.tasks.orientation import OrientationTask
from wbik_core.tasks.position import PositionTask
from wbik_core.tasks.posture import PostureTask
from wbik_core.transforms import make_pose

BENT = 0.1  # radians from straight that a knee stays
CROUCH = 0.04  # of the root link's height over the feet: straight knees cannot move a body up or down


def starter_config(robot: Robot, model: dict[str, object]) -> str:
    """A ROS parameter file. `model` holds the parameters that say where the robot's files are."""
    limbs = find_limbs(robot)
    if not limbs:
        raise ModelError(f"robot {robot.name!r} has no movable joint")
    feet = find_feet(robot, limbs) if robot.base == "floating" else []
    hands, locked = [limb for limb in limbs if limb not in feet], [joint for limb in limbs for joint in limb.beyond]
    soles = _soles(robot, feet)
    lines = [f"{key}: {_quoted(value)}" for key, value in model.items()] + ["rate: 200"]
    if locked:
        lines += ["# Never moved, and need not be heard on joint_states.", f"locked_joints: {_quoted(locked)}"]
    lines += ["", "# Plan a path to a goal that the solver would not get to. It avoids collisions only if they are on."]
    lines += ["planner:", "  enabled: true"]
    lines += ["", "# On top of the URDF's own limits. Start gently on hardware.", "limits:", "  max_velocity: 1.0"]
    lines += ["  max_acceleration: 10.0", "", *_base(robot, feet, soles), ""]
    lines += [
        "# Turn this on once `wbik shapes` reports a fit that you like.",
        "collision:",
        "  enabled: false",
        "  margin: 0.02",
    ]
    lines += [
        "",
        "# Priority 0 is the highest. A task holds where it is until a goal arrives on ~/goals/<name>.",
        "# It moves the origin of its link; add offset: [x, y, z] for a hand or a tool further out.",
        "tasks:",
    ]
    q = _rest(robot, feet)
    tasks = _tasks(robot, feet, hands, q, bool(soles) and robot.mass > 0)
    lines += [f"  {name}: {{{fields}}}" for name, fields in tasks.items()]
    lines += ["", "# Where the simulator starts, where a stuck task leans, and a pose known to be free of collisions."]
    rest = zip(robot.joint_names, q[robot.joint_start :], strict=True)
    lines += ["rest_posture:", *(f"  {_quoted(name)}: {round(position, 3) + 0.0}" for name, position in rest)]
    lines += [
        "",
        "# Smoother behind joint_trajectory_controller. It needs the controller's clock to agree with this node's.",
    ]
    lines += ["stamp_trajectories: true"]
    lines += ["", "# One entry for each ros2_control controller, with exactly its joints. Others are only measured."]
    lines += ["controllers:", "  joint_trajectory_controller:", "    joints:"]
    lines += [f"      - {_quoted(name)}" for name in robot.joint_names if name not in locked]
    head = "# A starting point, guessed from the robot's structure: check each link before you use it on hardware.\n"
    return head + "/**/wbik:\n  ros__parameters:\n" + "".join(f"    {line}".rstrip() + "\n" for line in lines)


def _quoted(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _soles(robot: Robot, feet: list[Limb]) -> list[Array]:
    """Each foot's contact points, or nothing if the geometry does not give enough to stand on."""
    try:
        soles = [sole_points(robot, foot.tip) for foot in feet]
    except ModelError:
        return []
    return soles if sum(map(len, soles)) >= 3 else []


def _base(robot: Robot, feet: list[Limb], soles: list[Array]) -> list[str]:
    lines = ["base:", f"  type: {robot.base}"]
    if feet:
        offset = soles[0].mean(axis=0).round(4) if soles else np.zeros(3)
        lines += ["  # The world is on the ground between these. The offset is the middle of the sole in a foot link."]
        lines += [f"  feet: {_quoted([foot.tip for foot in feet])}", f"  sole_offset: {offset.tolist()}"]
    elif robot.base != "fixed":
        lines += ["  source: odometry", "  commanded: false  # true drives it through cmd_vel"]
    return lines


def _tasks(robot: Robot, feet: list[Limb], hands: list[Limb], rest: Array, has_polygon: bool) -> dict[str, str]:
    tasks: dict[str, str] = {}

    def add(limb: Limb, whole_pose: bool, priority: int) -> None:
        name = re.sub(r"^(?![a-z])", "to_", re.sub(r"\W", "_", limb.tip.lower().removesuffix("_link"), flags=re.ASCII))
        while name in tasks or name in ("balance", "com", "hips", "knees", "pelvis", "posture", "torso"):
            name += "_tip"
        tasks[name] = f"type: {'frame' if whole_pose else 'position'}, link: {_quoted(limb.tip)}, priority: {priority}"

    if len(feet) == 2 and len(feet[0].joints) < 6:  # such legs cannot roll or turn the pelvis, but seem able to
        tasks["hips"] = f'type: orientation, link: {_quoted(robot.root_link)}, axes: "xz", priority: 0'
    for foot in feet:
        add(foot, len(feet) == 2, 0)
    if has_polygon:
        tasks["balance"] = f"type: support_polygon, contacts: {_quoted([foot.tip for foot in feet])}, priority: 1"
    elif feet:
        tasks["com"] = 'type: com, axes: "xy", priority: 1'
    if len(feet) == 2 and (ranges := _knee_ranges(robot, feet, rest)):
        tasks["knees"] = f"type: joint_range, {ranges}, priority: 1"
    if feet and hands:  # they stay upright as far as the hands allow
        carriers = {find_carrier(robot, feet[0]): "pelvis", find_carrier(robot, hands[0]): "torso"}
        tasks |= {name: f"type: orientation, link: {_quoted(link)}, priority: 3" for link, name in carriers.items()}
    for hand in hands:
        add(hand, len(hand.joints) >= 6, 2 if feet else 0)
    return tasks | {"posture": f"type: posture, priority: {4 if feet else 1}"}


def _knee_ranges(robot: Robot, feet: list[Limb], rest: Array) -> str:
    """The fields that keep each knee bent the way that it is at rest. Near straight, zero counts as straight too."""
    sides: dict[str, dict[str, float]] = {}
    for knee, straight in (find_knee(robot, foot, rest) for foot in feet):
        bend = rest[robot.joint_start + robot.joint_index(knee)] - straight
        if abs(bend) > 2 * BENT:
            limit = max(np.sign(bend) * straight, 0.0 if abs(straight) < 3 * BENT else -np.inf) + BENT
            sides.setdefault("minimum" if bend > 0 else "maximum", {})[knee] = round(float(np.sign(bend) * limit), 2)
    return ", ".join(f"{side}: {_quoted(joints)}" for side, joints in sides.items())


def _rest(robot: Robot, feet: list[Limb]) -> Array:
    """The SRDF's fullest named state; else zeros, off the stops, with any legs bent a little."""
    if robot.states:
        return robot.configuration(max(robot.states.values(), key=len))
    zero = robot.configuration()
    q = np.concatenate([zero[: robot.joint_start], rest_posture(robot, zero)])
    if not feet:
        return q
    poses = robot.frame_poses(zero, [foot.tip for foot in feet])
    kind = FrameTask if len(feet) == 2 else PositionTask
    tasks = [kind(foot.tip, target=pose) for foot, pose in zip(feet, poses, strict=True)]
    lowered = make_pose((0, 0, CROUCH * poses[0][2, 3]))
    upright = [
        PositionTask(robot.root_link, axes="z", target=lowered),
        OrientationTask(robot.root_link, target=lowered),
    ]
    over_feet = [ComTask(axes="xy", target=np.mean(poses, axis=0), priority=1)] * (robot.mass > 0)
    legs = {joint for foot in feet for joint in foot.joints}
    solver = Solver(
        robot, [*tasks, *upright, *over_feet, PostureTask(priority=2)], locked=set(robot.joint_names) - legs
    )
    for _ in range(600):
        q = solver.step(q).q
    return q
