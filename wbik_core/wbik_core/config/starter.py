"""Write a commented starting config for a robot."""

import json
import re
from itertools import product

import numpy as np

from wbik_core.arrays import Array
from wbik_core.errors import ModelError
from wbik_core.model.geometry import sole_points, solids_of
from wbik_core.model.limbs import (
    MIN_JOINTS_WITH_ANKLE,
    Limb,
    find_carrier,
    find_feet,
    find_head,
    find_limbs,
    joint_origin,
)
from wbik_core.model.robot import Robot
from wbik_core.pose.standing import knee_ranges, starting_posture

_RESERVED_NAMES = ("balance", "com", "head", "hips", "knees", "pelvis", "posture", "torso")
_MAX_BALL_OFFSET = 0.05  # metres from a foot link's origin to its ball, beyond which the task gets an offset

_SETTINGS = """
# Plan a path to a goal that the solver would not get to. It avoids collisions only if they are on.
planner:
  enabled: true

# On top of the model's own limits. Start gently on hardware.
limits:
  max_velocity: 1.0
  max_acceleration: 10.0
"""
_COLLISION = """
# Turn this on once `wbik shapes` reports a fit that you like.
collision:
  enabled: false
  margin: 0.02"""
_MINIMAL_PAIRS = """\
  # Until then only these pairs are kept apart: a hip's housings can meet inside its joints' limits.
  minimal_pairs:"""
_TASKS = """
# Priority 0 is the highest. A task holds where it is, or stays off, until a goal arrives on ~/goals/<name>.
# It moves the origin of its link; add offset: [x, y, z] for a hand or a tool further out.
tasks:"""
_REST = """
# The simulator's start, the posture that a stalled task moves towards, and a pose free of collisions.
rest_posture:"""
_CONTROLLERS = """
# Smoother behind joint_trajectory_controller. It needs the controller's clock to agree with this node's.
stamp_trajectories: true

# One entry for each ros2_control controller, with exactly its joints. Others are only measured.
controllers:
  joint_trajectory_controller:
    joints:"""


def starter_config(robot: Robot, model: dict[str, object], notes: list[str] | None = None) -> str:
    """A ROS parameter file. `model` holds the parameters that say where the robot's files are.

    What could not be guessed is said in comments at the top, and appended to `notes`.
    """
    limbs, notes = find_limbs(robot), [] if notes is None else notes
    if not limbs:
        raise ModelError(f"robot {robot.name!r} has no movable joint")
    feet, head = find_feet(robot, limbs) if robot.base == "floating" else [], find_head(robot, limbs)
    if robot.base == "floating" and not feet:
        notes.append("no feet were found, so the base's pose must come from odometry and nothing keeps the balance")
    hands = [limb for limb in limbs if limb not in feet and not (head and limb.joints == head.joints)]
    locked, soles = [joint for limb in limbs for joint in limb.beyond], _soles(robot, feet, notes)
    if robot.loop_closures:
        notes.append(
            "a limb is taken to end where a closed loop branches off it. Check the tasks' links and locked_joints, and "
            "take passive joints out of the controllers"
        )
    rest = starting_posture(robot, feet, hands, soles)
    tasks = _stance_tasks(robot, feet, soles, rest)
    tasks |= _body_tasks(robot, feet, hands, head, "balance" in tasks)
    for hand in hands:
        _add_limb_task(tasks, hand, len(hand.joints) >= 6, 2 if feet else 0)
    tasks["posture"] = {"type": "posture", "priority": 1 + max(fields["priority"] for fields in tasks.values())}

    lines = [f"{key}: {_quoted(value)}" for key, value in model.items()] + ["rate: 200"]
    if locked:
        lines += ["# Never moved, and need not be on joint_states.", f"locked_joints: {_quoted(locked)}"]
    lines += [_SETTINGS, *_base(robot, feet, soles), _COLLISION]
    if pairs := _hip_housings(robot, feet):
        lines += [_MINIMAL_PAIRS, *(f"    - {_quoted(pair)}" for pair in pairs)]
    lines += [_TASKS]
    lines += [f"  {name}: {_flow(fields)}" for name, fields in tasks.items()]
    positions = zip(robot.joint_names, rest[robot.joint_start :], strict=True)
    lines += [_REST, *(f"  {_quoted(name)}: {round(position, 3) + 0.0}" for name, position in positions)]
    lines += [_CONTROLLERS, *(f"      - {_quoted(name)}" for name in robot.joint_names if name not in locked)]
    top = ["# A starting point, guessed from the robot's structure: check each link before you use it on hardware."]
    top += [*(f"# Note: {' '.join(note.split())}." for note in notes), "/**/wbik:", "  ros__parameters:"]
    return "\n".join([*top, *(f"    {line}".rstrip() for line in "\n".join(lines).split("\n")), ""])


def _quoted(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _flow(fields: dict) -> str:
    """A task's fields as a YAML mapping on one line."""
    return (
        "{" + ", ".join(f"{key}: {value if key == 'type' else _quoted(value)}" for key, value in fields.items()) + "}"
    )


def _soles(robot: Robot, feet: list[Limb], notes: list[str]) -> list[Array]:
    """Each foot's contact points, or nothing if the geometry does not give enough to stand on."""
    if feet and robot.mass <= 0:
        notes.append("no link has a mass, so there is no centre-of-mass task and nothing keeps the balance")
    try:
        soles = [sole_points(robot, foot.tip) for foot in feet]
        if feet and sum(map(len, soles)) < 3:
            raise ModelError("with their links' axes level, the feet touch the ground at fewer than three points")
    except ModelError as error:
        notes.append(
            f"no sole was found, so there is no support polygon and base.sole_offset is zero: {error}. Make the feet's "
            "meshes available, or name level sole frames in base.feet and add a support_polygon task with points"
        )
        return []
    return soles


def _base(robot: Robot, feet: list[Limb], soles: list[Array]) -> list[str]:
    lines = ["base:", f"  type: {robot.base}"]
    if feet:
        offset = soles[0].mean(axis=0).round(4) + 0.0 if soles else np.zeros(3)
        lines += ["  # The world is on the ground between these. The offset is the middle of the sole in a foot link."]
        lines += [f"  feet: {_quoted([foot.tip for foot in feet])}", f"  sole_offset: {offset.tolist()}"]
    elif robot.base != "fixed":
        lines += ["  source: odometry", "  commanded: false  # true drives it through cmd_vel"]
    return lines


def _hip_housings(robot: Robot, feet: list[Limb]) -> list[str]:
    """The pairs "link other_link" of a biped's pelvis and the second link of a leg, where both have meshes."""

    def with_meshes(link: str) -> list[str]:
        names = [name for name in robot.link_names if robot.frame(name).body == robot.frame(link).body]
        links = [robot.description.links[name] for name in names if name.split() == [name]]
        tags = {each.name: "collision" if each.collisions else "visual" for each in links if not each.geometry_errors}
        return [name for name, tag in tags.items() if any(solid.file for solid in solids_of(robot, name, tag, []))]

    joints = robot.description.joints
    legs = [foot.joints for foot in feet if len(feet) == 2 and len(foot.joints) >= MIN_JOINTS_WITH_ANKLE]
    pairs = [pair for leg in legs for pair in product(*map(with_meshes, (joints[leg[0]].parent, joints[leg[1]].child)))]
    return [" ".join(pair) for pair in pairs if frozenset(pair) not in robot.disabled_pairs]


def _add_limb_task(tasks: dict[str, dict], limb: Limb, whole_pose: bool, priority: int, **fields: object) -> None:
    """Add a task for a limb's tip, under a name that is valid in a topic."""
    name = re.sub(r"^(?![a-z])", "to_", re.sub(r"\W", "_", limb.tip.lower().removesuffix("_link"), flags=re.ASCII))
    while name in tasks or name in _RESERVED_NAMES:
        name += "_tip"
    tasks[name] = {"type": "frame" if whole_pose else "position", "link": limb.tip, **fields, "priority": priority}


def _stance_tasks(robot: Robot, feet: list[Limb], soles: list[Array], rest: Array) -> dict[str, dict]:
    """Priorities 0 and 1: planted feet, balance and bent knees."""
    tasks: dict[str, dict] = {}
    if len(feet) == 2 and len(feet[0].joints) < 6:  # these legs can roll or yaw the pelvis only by sliding the feet
        tasks["hips"] = {"type": "orientation", "link": robot.root_link, "axes": "xz", "priority": 0}
    for index, foot in enumerate(feet):
        is_far = len(feet) > 2 and soles and np.linalg.norm(soles[index].mean(axis=0)) > _MAX_BALL_OFFSET
        offset = {"offset": (soles[index].mean(axis=0).round(4) + 0.0).tolist()} if is_far else {}
        _add_limb_task(tasks, foot, len(feet) == 2, 0, **offset)
    if soles and robot.mass > 0:
        tasks["balance"] = {"type": "support_polygon", "contacts": [foot.tip for foot in feet], "priority": 1}
    elif feet and robot.mass > 0:
        tasks["com"] = {"type": "com", "axes": "xy", "priority": 1}
    if len(feet) == 2 and (ranges := knee_ranges(robot, feet, rest)):
        tasks["knees"] = {"type": "joint_range", **ranges, "priority": 1}
    return tasks


def _body_tasks(
    robot: Robot, feet: list[Limb], hands: list[Limb], head: Limb | None, has_polygon: bool
) -> dict[str, dict]:
    """What ranks under the hands: the centre of mass, an upright pelvis and torso, and the head."""
    tasks, priority = dict[str, dict](), 3 if feet else 1
    if has_polygon:  # off until it gets a goal: holding the centre of mass makes a robot with short arms lean far
        tasks["com"] = {"type": "com", "axes": "xy", "gain": 10.0, "enabled": False, "priority": priority}
        priority += 1
    upright = {find_carrier(robot, feet[0]): "pelvis"} if feet else {}
    chest = find_carrier(robot, head or max(hands or feet, key=lambda limb: joint_origin(robot, limb.joints[0])[2]))
    rotates = robot.frame_jacobian(robot.configuration(), chest)[3:, robot.tree.base :].any()
    if feet or (rotates and len(hands) == 2):
        upright[chest] = "torso"
    tasks |= {name: {"type": "orientation", "link": link, "priority": priority} for link, name in upright.items()}
    if head:
        tasks["head"] = {"type": "orientation", "link": head.tip, "reference": chest, "priority": priority}
    return tasks
