"""The settings of teleoperation from a headset, and the types that go in and come out."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from wbik_core.arrays import Array
from wbik_core.config.parameter import flag, number, text
from wbik_core.config.schema import Config
from wbik_core.control.goals import Goal
from wbik_core.control.status import ControlStatus, State
from wbik_core.control.walking import PREPARING, WALKING
from wbik_core.retarget.teleop.operator import HEIGHTS

SETTINGS = {
    "axes": text("ros", "The tracker's: x forwards and z up, or OpenXR's y up and z backwards.", "ros", "openxr"),
    "height": number(None, "The operator's, in metres; measured if left out.", *HEIGHTS),
    "scale": number(
        None, "Metres that a hand moves for one of the operator's; by the arms' lengths if left out.", 0.01, 10
    ),
    "align": flag(False, "On engaging, glide to where the operator's hand is from their shoulder. For two arms."),
    "body": flag(True, "Whether the head drives gaze, lean and crouch."),
    "fingers": flag(True, "Whether hands and grippers follow keypoints and triggers."),
    "hands.left": text("", "The task that the left hand leads; found by itself if neither is given."),
    "hands.right": text("", "The same for the right hand."),
    "calibration": number(0.5, "Seconds for which the operator stands still to be measured.", 0, 60),
    "timeout": number(0.15, "Seconds by which a frame may be late, and the longest gap between two.", 0.01, 5),
    "max_finger_velocity": number(6.0, "A cap on each finger joint's speed, in rad/s or m/s.", 1e-3, 100),
    "stick.speed": number(0.3, "At full deflection, in m/s.", 0, 5),
    "stick.turn_rate": number(0.5, "At full deflection, in rad/s.", 0, 5),
}
ROTATION_WEIGHT = 0.003


def controller_parameters(given: Mapping[str, Any]) -> dict[str, Any]:
    """What a controller needs for teleoperation, on top of its `given` parameters. No limit is changed.

    Collisions are avoided, and nothing plans or unwinds: the operator steers. A human's wrist turns in ways that
    a robot's cannot, so a hand whose `rotation_weight` is not given keeps its position and gives up its rotation. On
    two feet, the trunk and a new task for its height go above the hands, and the centre of mass above those: a quick
    hand or a swaying trunk would otherwise rock the robot. Walking is on, unless it is turned off.
    """
    config, changes = (
        Config(given),
        dict[str, Any]({"planner.enabled": False, "unwind": False, "collision.enabled": True}),
    )
    feet, tasks = config["base.feet"] or (), {name: config.under(f"tasks.{name}") for name in config.names("tasks")}
    frames = {name: task for name, task in tasks.items() if task["type"] == "frame" and task.get("link") not in feet}
    hands = [name for name, task in frames.items() if "rotation_axes" not in task]
    changes |= {f"tasks.{name}.rotation_weight": tasks[name].get("rotation_weight", ROTATION_WEIGHT) for name in hands}
    if len(feet) != 2 or not hands:
        return changes
    changes["walking.enabled"] = config["walking.enabled"] or not config.is_given("walking.enabled")
    level = min(tasks[name]["priority"] for name in hands)
    trunk = [
        name for name, task in tasks.items() if task["type"] in ("com", "orientation") and task["priority"] >= level
    ]
    for name, task in tasks.items():
        others = task["priority"] + 2 * (task["priority"] >= level)
        changes[f"tasks.{name}.priority"] = level + (task["type"] != "com") if name in trunk else others
    if links := [tasks[name]["link"] for name in trunk if "link" in tasks[name]]:
        height = {"type": "position", "link": links[0], "axes": "z", "gain": 20.0, "priority": level + 1}
        changes |= {f"tasks.trunk_height.{key}": value for key, value in height.items()}
    return changes


def without_collision(given: Mapping[str, Any]) -> dict[str, Any]:
    """Parameters for a controller that is only looked at, and so need not wait for its shapes to be fitted."""
    return {key: value for key, value in given.items() if not key.startswith(("collision.", "obstacles."))}


def is_walking(reason: str) -> bool:
    """Whether a status with this reason is that of a walk."""
    return not {PREPARING, WALKING}.isdisjoint(reason.split("; "))


class RobotState(NamedTuple):
    """What teleoperation needs to know of a running controller. Poses are 4x4, in its world."""

    base: Array
    joints: Array  # in the order of `joint_names`
    targets: Mapping[str, Array]  # by task
    busy: frozenset[str]  # the tasks that have a goal; each of the others is at its target
    walking: bool

    @classmethod
    def of(cls, status: ControlStatus, joint_start: int) -> "RobotState | None":
        """None unless the controller is active."""
        if status.state is not State.ACTIVE or status.base is None or status.step is None:
            return None
        targets = {name: view.target for name, view in status.tasks.items() if view.target is not None}
        busy = frozenset(name for name, view in status.tasks.items() if view.has_goal)
        return cls(status.base, status.step.q[joint_start:], targets, busy, is_walking(status.reason))


class TeleopCommand(NamedTuple):
    """What one update asks of the robot."""

    goals: list[Goal]  # for `Controller.set_goals`
    fingers: dict[str, dict[str, float]]  # joint positions by side, for the hands that follow now
    velocity: Array | None  # x, y and yaw rate in the robot's heading, for legs or for another's base controller
