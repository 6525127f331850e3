"""The kinds of task and constraint that a config can ask for, and their fields."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from wbik_core.config.parameter import Parameter, flag, names, number, numbers, positive, text
from wbik_core.config.plugins import check_type_name
from wbik_core.constraints.joint_inequality import JointInequality
from wbik_core.errors import ConfigError
from wbik_core.tasks.box import BoxTask
from wbik_core.tasks.com import ComTask
from wbik_core.tasks.cone import ConeTask
from wbik_core.tasks.coupling import JointCouplingTask
from wbik_core.tasks.differential_drive import DifferentialDriveTask
from wbik_core.tasks.distance import DistanceTask
from wbik_core.tasks.frame import FrameTask
from wbik_core.tasks.half_space import HalfSpaceTask
from wbik_core.tasks.joint_range import JointRangeTask
from wbik_core.tasks.limit_avoidance import LimitAvoidanceTask
from wbik_core.tasks.look_at import LookAtTask
from wbik_core.tasks.manipulability import ManipulabilityTask
from wbik_core.tasks.orientation import OrientationTask
from wbik_core.tasks.position import PositionTask
from wbik_core.tasks.posture import PostureTask
from wbik_core.tasks.relative_frame import RelativeFrameTask
from wbik_core.tasks.rows import Rows
from wbik_core.tasks.support_polygon import SupportPolygonTask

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
    "reference_offset": numbers("A frame in the reference link to use in its place, written as an offset is."),
    "axes": text(None, 'The axes that count, such as "xy"; all if left out.'),
    "rotation_axes": text(None, "The axes about which the rotation counts; all if left out."),
    "axes_frame": text(None, "Whose axes those are.", "reference", "target"),
    "rotation_weight": positive(None, "The weight of a squared radian against a squared metre; 1 if left out."),
    "target": numbers("Its target at enabling, written as an offset is; where it is if left out."),
    "joints": names("The joints that it holds; all if left out."),
    "target.*": number(None, "A joint's target at enabling; where it is if left out."),
    "joint_weights.*": number(None, "A joint's weight; 1 if left out.", 0),
    "axis": text(None, 'An axis of the tool: "x", "-z", or three numbers in quotes.'),
    "direction": text(None, 'The middle of the cone, in the reference, written as an axis is; "z" if left out.'),
    "angle": number(None, "The cone's half angle, in radians.", 0, 3.14159),
    "normal": text(None, "Points to the allowed side of the plane, written as an axis is."),
    "point": numbers("A point of the plane; the origin if left out."),
    "lower": numbers("The box's least x y z; -.inf leaves a side open."),
    "upper": numbers("The box's greatest x y z; .inf leaves a side open."),
    "minimum": number(None, "The least distance, in metres.", 0),
    "maximum": number(None, "The greatest distance, in metres.", 0),
    "minimum.*": number(None, "A joint's least position."),
    "maximum.*": number(None, "A joint's greatest position."),
    "margin": number(None, "For a polygon, metres; for joint limits, a share of each range.", 0, 10),
    "contacts": names("The links that can carry weight; all are active at enabling."),
    "points.*": numbers("A contact's points in its link, as x y z x y z ...; found in its geometry if left out."),
    "coefficients.*": number(None, "A joint's coefficient in the sum."),
    "value": number(None, "What the sum, or the least manipulability, should be; what it is at enabling if left out."),
    "rotation": flag(None, "Whether rotation counts; true if left out."),
}


CONSTRAINT_COMMON = {
    "gain": positive(None, "The rate at which an approach slows, in 1/s; 20 if left out."),
    "max_speed": positive(None, "A cap on how fast it comes back from outside, in its own unit a second."),
    "tolerance": positive(None, "The violation under which the status counts it as met."),
    "enabled": flag(None, "Whether it is on; true if left out."),
}

CONSTRAINT_FIELDS = {
    "coefficients.*": FIELDS["coefficients.*"],
    "minimum": number(None, "The least value of the sum."),
    "maximum": number(None, "The greatest value of the sum."),
}

USER_FIELD = Parameter("any", None, "A keyword argument of the class.")


class TaskType(NamedTuple):
    make: type[Rows]
    required: tuple[str, ...]
    optional: tuple[str, ...]


_PLACED = ("offset", "reference", "reference_offset")
_SPATIAL = (*_PLACED, "axes", "target")
_FRAME = ("rotation_axes", "axes_frame", "rotation_weight")

TASK_TYPES = {
    "frame": TaskType(FrameTask, ("link",), (*_SPATIAL, *_FRAME)),
    "position": TaskType(PositionTask, ("link",), _SPATIAL),
    "orientation": TaskType(OrientationTask, ("link",), (*_SPATIAL, "axes_frame")),
    "com": TaskType(ComTask, (), ("reference", "axes", "target")),
    "posture": TaskType(PostureTask, (), ("joints", "target.*", "joint_weights.*")),
    "relative_frame": TaskType(
        RelativeFrameTask, ("link", "reference"), ("offset", "reference_offset", "axes", "target", *_FRAME)
    ),
    "look_at": TaskType(LookAtTask, ("link",), (*_PLACED, "axis", "target")),
    "coupling": TaskType(JointCouplingTask, ("coefficients.*",), ("value",)),
    "differential_drive": TaskType(DifferentialDriveTask, (), ("link", "offset")),
    "support_polygon": TaskType(SupportPolygonTask, ("contacts",), ("points.*", "margin")),
    "box": TaskType(BoxTask, ("link", "lower", "upper"), (*_PLACED, "target")),
    "half_space": TaskType(HalfSpaceTask, ("link", "normal"), (*_PLACED, "point")),
    "cone": TaskType(ConeTask, ("link", "angle"), (*_PLACED, "axis", "direction")),
    "distance": TaskType(DistanceTask, ("link",), (*_PLACED, "minimum", "maximum")),
    "joint_range": TaskType(JointRangeTask, (), ("minimum.*", "maximum.*")),
    "limit_avoidance": TaskType(LimitAvoidanceTask, (), ("joints", "margin")),
    "manipulability": TaskType(ManipulabilityTask, ("link",), ("reference", "rotation", "value")),
}

CONSTRAINT_TYPES = {"joint_inequality": TaskType(JointInequality, ("coefficients.*",), ("minimum", "maximum"))}


class TypeGroup(NamedTuple):
    """What the parameters under "tasks" or "constraints" may be."""

    types: Mapping[str, TaskType]
    default: str | None
    common: Mapping[str, Parameter]
    fields: Mapping[str, Parameter]


GROUPS = {
    "tasks": TypeGroup(TASK_TYPES, "frame", COMMON, FIELDS),
    "constraints": TypeGroup(CONSTRAINT_TYPES, None, CONSTRAINT_COMMON, CONSTRAINT_FIELDS),
}


def fields_of(group: str, name: str, given: Mapping[str, Any]) -> dict[str, Parameter]:
    """The parameters of one task or constraint, by their full keys. A user's type takes any field."""
    types, default, common, fields = GROUPS[group]
    key, description = f"{group}.{name}.type", "A built-in type, an entry point, or a class as package.module:Class."
    if key not in given and default is None:
        raise ConfigError(f"{group}.{name} needs a type")
    type_name = text(default, description).read(key, given.get(key, default))
    if kind := types.get(type_name.lower()):
        own = {"type": text(default, description, *types)} | {f: fields[f] for f in (*kind.required, *kind.optional)}
    else:
        check_type_name(key, type_name, group, types)
        own = {"type": text(default, description), "*": USER_FIELD}
    return {f"{group}.{name}.{field}": parameter for field, parameter in (dict(common) | own).items()}
