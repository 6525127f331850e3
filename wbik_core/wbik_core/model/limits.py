"""Position, velocity, acceleration and jerk limits: from the model, from overrides and for the base."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from wbik_core.arrays import Array
from wbik_core.errors import ConfigError, UnknownNameError, suggestion
from wbik_core.model.description import Description
from wbik_core.model.elements import Mimic

_SWITCHES = {
    "min_position": "has_position_limits",
    "max_position": "has_position_limits",
    "max_velocity": "has_velocity_limits",
    "max_acceleration": "has_acceleration_limits",
    "max_jerk": "has_jerk_limits",
}
# What MoveIt and ros2_control also keep in joint_limits.yaml; a kinematic solver has no use for it.
_UNUSED = (
    *("has_effort_limits", "max_effort", "has_deceleration_limits"),
    *("max_deceleration", "angle_wraparound", "has_soft_limits", "soft_lower_limit", "soft_upper_limit"),
    *("k_position", "k_velocity"),
)
_KEYS = [*_SWITCHES, *_SWITCHES.values(), *_UNUSED]
_NEGLIGIBLE = 1e-4  # a limit that moves by less than this, as rounding in a file does, gets no warning


class Limits(NamedTuple):
    """One entry for each joint, or for each entry of a velocity. Infinity means no limit."""

    lower: Array
    upper: Array
    velocity: Array
    acceleration: Array


@dataclass(frozen=True, kw_only=True)
class BaseLimits:
    """Limits of a planar or floating base. Each holds along, or about, each world axis separately."""

    linear_velocity: float = math.inf
    angular_velocity: float = math.inf
    linear_acceleration: float = math.inf
    angular_acceleration: float = math.inf
    lower: Sequence[float] = (-math.inf,) * 3  # x y z of a floating base, x y yaw of a planar one
    upper: Sequence[float] = (math.inf,) * 3

    def __post_init__(self) -> None:
        for name in ("linear_velocity", "angular_velocity", "linear_acceleration", "angular_acceleration"):
            if not getattr(self, name) > 0:
                raise ConfigError(f"the base's {name} must be above zero")
        if not (len(self.lower) == len(self.upper) == 3 and np.less_equal(self.lower, self.upper).all()):
            raise ConfigError("the base's lower and upper must be three numbers each, with lower <= upper")
        for name in ("lower", "upper"):
            object.__setattr__(self, name, tuple(map(float, getattr(self, name))))

    def arrays(self, size: int) -> Limits:
        """The limits of a base with `size` (0, 3 or 6) degrees of freedom."""
        linear = np.arange(size) < (2 if size == 3 else 3)
        return Limits(
            np.array([*self.lower, *[-math.inf] * 3][:size]),
            np.array([*self.upper, *[math.inf] * 3][:size]),
            np.where(linear, self.linear_velocity, self.angular_velocity),
            np.where(linear, self.linear_acceleration, self.angular_acceleration),
        )


def joint_limits(
    description: Description, overrides: Iterable[Mapping[str, Any]], soft: bool, warnings: list[str]
) -> Array:
    """The (5, joints) table of lower, upper, velocity, acceleration and jerk limits of the independent joints.

    `overrides` apply in order. One with a `joint_limits` key is read as MoveIt reads it; any other maps joint names
    straight to their limits, needs no `has_..._limits`, and must name only what exists. A leader's limits are narrowed
    so that the joints that mimic it stay inside theirs.
    """
    table = {
        name: [
            max(joint.lower, joint.soft_lower) if soft else joint.lower,
            min(joint.upper, joint.soft_upper) if soft else joint.upper,
            joint.velocity,
            joint.acceleration,
            joint.jerk,
        ]
        for name, joint in description.joints.items()
    }
    names = [name for name, joint in description.joints.items() if joint.type != "fixed" and not joint.mimic]
    for entries in overrides:
        if (section := _moveit_section(entries)) is not None:
            entries = _applied_by_moveit(section["joint_limits"] or {}, table, warnings)
        for name, entry in entries.items():
            if name not in table:
                raise UnknownNameError("joint", name, names)
            _override(name, entry, table[name])
    for name, joint in description.joints.items():
        if joint.mimic and joint.mimic.multiplier:
            warnings += _narrow(table[joint.mimic.leader], table[name], name, joint.mimic)
    for name in names:
        if table[name][0] > table[name][1]:
            raise ConfigError(f"joint {name!r}: its lower limit {table[name][0]} is above its upper {table[name][1]}")
    return np.array([table[name] for name in names]).reshape(-1, 5).T


def _moveit_section(content: Mapping[str, Any]) -> Mapping[str, Any] | None:
    """The mapping that holds `joint_limits`: the top one, or that of a ROS parameter file."""
    nodes = [node for node in content.values() if isinstance(node, Mapping) and "ros__parameters" in node]
    sections = [content, *(node["ros__parameters"] for node in nodes)]
    sections += [each.get("robot_description_planning") for each in sections if isinstance(each, Mapping)]
    return next((each for each in sections if isinstance(each, Mapping) and "joint_limits" in each), None)


def _applied_by_moveit(entries: Any, joints: Mapping[str, Any], warnings: list[str]) -> dict[str, dict[str, Any]]:
    """The part of a `joint_limits` section that takes effect in MoveIt, with a warning for the rest."""
    if not isinstance(entries, Mapping):
        raise ConfigError("joint_limits must map joint names to their limits")
    if absent := [str(name) for name in entries if str(name) not in joints]:
        hint = suggestion(absent[0], joints) if len(absent) == 1 else ""
        warnings.append(f"joint_limits names joints that the model lacks: {', '.join(absent)}{hint}")
    result: dict[str, dict[str, Any]] = {}
    for name, entry in entries.items():
        if str(name) in joints and entry is not None:
            _require_mapping(name, entry)
            result[str(name)] = {}
            for key, value in entry.items():
                if key not in _KEYS:
                    warnings.append(f"joint {name!r}: the unknown limit {key!r} is ignored{suggestion(key, _KEYS)}")
                elif key in _SWITCHES and "position" not in key and _SWITCHES[key] not in entry:
                    warnings.append(f"joint {name!r}: {key} is ignored, as in MoveIt, without {_SWITCHES[key]}: true")
                else:
                    result[str(name)][key] = value
    return result


def _require_mapping(name: str, entry: Any) -> None:
    if not isinstance(entry, Mapping):
        raise ConfigError(f"the limits of joint {name!r} must be a mapping, such as {{max_velocity: 1.0}}")


def _override(name: str, entry: Any, limits: list[float]) -> None:
    _require_mapping(name, entry)
    for key in entry:
        if key not in _KEYS:
            raise ConfigError(f"joint {name!r}: unknown limit {key!r}{suggestion(key, _KEYS)}")
    for index, (key, switch) in enumerate(_SWITCHES.items()):
        # A limit that is switched off leaves the model's in force: an override never removes one.
        if key in entry and str(entry.get(switch, True)).lower() not in ("false", "0"):
            try:
                limits[index] = float(entry[key])
            except (TypeError, ValueError):
                limits[index] = math.nan
            if math.isnan(limits[index]) or (index >= 2 and limits[index] <= 0):
                wanted = "a number above zero" if index >= 2 else "a number"
                raise ConfigError(f"joint {name!r}: {key} must be {wanted}, not {entry[key]!r}")


def _narrow(leader: list[float], follower: list[float], name: str, mimic: Mimic) -> list[str]:
    """Narrow a leader's limits to what the mimic joint `name` allows, and return a warning if that changes them."""
    before = leader.copy()
    low, high = sorted((limit - mimic.offset) / mimic.multiplier for limit in follower[:2])
    # A follower whose range leaves its leader none is a placeholder, not a limit.
    if max(low, leader[0]) < min(high, leader[1]):
        leader[:2] = max(low, leader[0]), min(high, leader[1])
    leader[2:] = (min(own, other / abs(mimic.multiplier)) for own, other in zip(leader[2:], follower[2:], strict=True))
    changes = [
        f"{key} from {old:.4g} to {new:.4g}"
        for key, old, new in zip(_SWITCHES, before, leader, strict=True)
        if abs(old - new) > _NEGLIGIBLE
    ]
    warning = f"the limits of mimic joint {name!r} narrow those of {mimic.leader!r}: {', '.join(changes)}"
    return [f"{warning}; override the limits of {name!r} to widen them"] * bool(changes)
