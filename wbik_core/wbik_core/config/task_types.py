"""The kinds of task that a config can ask for, and their fields."""

from typing import NamedTuple

from wbik_core.config.parameter import Parameter, flag, names, number, numbers, positive, text
from wbik_core.tasks.com import ComTask
from wbik_core.tasks.frame import FrameTask
from wbik_core.tasks.orientation import OrientationTask
from wbik_core.tasks.position import PositionTask
from wbik_core.tasks.posture import PostureTask
from wbik_core.tasks.task import Task

COMMON = {
    "priority": Parameter("integer", 0, "0 is the highest. Equal priorities share by weight.", 0, 1000),
    "weight": positive(None, "Its share among the tasks of its priority; 1 if left out."),
    "gain": number(None, "The rate at which its error closes, in 1/s; each type has its own default.", 0),
    "max_speed": positive(None, "A cap on its speed, in m/s or its own unit."),
    "max_angular_speed": positive(None, "A cap on its turning, in rad/s."),
    "tolerance": positive(None, "The error under which it has converged, in metres or its own unit."),
    "angular_tolerance": positive(None, "The same for its rotation, in radians."),
    "enabled": flag(True, "Whether it is on at enabling. A goal switches it on."),
    "goal_timeout": number(0.0, "Seconds after its last goal at which it stops where it is; 0 for never.", 0),
}

FIELDS = {
    "link": text(None, "The link that it moves."),
    "offset": numbers("A tool frame in the link: x y z, or x y z qx qy qz qw."),
    "reference": text(None, "The link in which its target and axes are given; the world if left out."),
    "axes": text(None, 'The axes that count, such as "xy"; all if left out.'),
    "rotation_axes": text(None, "The axes about which the rotation counts; all if left out."),
    "axes_frame": text(None, "Whose axes those are.", "reference", "target"),
    "rotation_weight": positive(None, "The weight of a squared radian against a squared metre; 1 if left out."),
    "target": numbers("Its target at enabling, written as an offset is; where it is if left out."),
    "joints": names("The joints that it holds; all if left out."),
    "target.*": number(None, "A joint's target at enabling; where it is if left out."),
    "joint_weights.*": number(None, "A joint's weight; 1 if left out.", 0),
}


class TaskType(NamedTuple):
    make: type[Task]
    required: tuple[str, ...]
    optional: tuple[str, ...]


_SPATIAL = ("offset", "reference", "axes", "target")

TASK_TYPES = {
    "frame": TaskType(FrameTask, ("link",), (*_SPATIAL, "rotation_axes", "axes_frame", "rotation_weight")),
    "position": TaskType(PositionTask, ("link",), _SPATIAL),
    "orientation": TaskType(OrientationTask, ("link",), (*_SPATIAL, "axes_frame")),
    "com": TaskType(ComTask, (), ("reference", "axes", "target")),
    "posture": TaskType(PostureTask, (), ("joints", "target.*", "joint_weights.*")),
}

TYPE = text("frame", "What kind of task it is.", *TASK_TYPES)


def fields_of(type_name: str) -> dict[str, Parameter]:
    kind = TASK_TYPES[type_name]
    return {"type": TYPE, **COMMON, **{field: FIELDS[field] for field in (*kind.required, *kind.optional)}}
