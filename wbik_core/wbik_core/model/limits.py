"""Position, velocity, acceleration and jerk limits: from the URDF, from overrides and for the base."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from wbik_core.arrays import Array
from wbik_core.errors import ConfigError, UnknownNameError, suggestion
from wbik_core.model.urdf import Description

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
    urdf: Description, names: Sequence[str], overrides: Mapping[str, Any], soft: bool
) -> tuple[Limits, Array]:
    """The limits of the joints `names` and their jerk limits, narrowed so that the joints that mimic them keep theirs.

    `overrides` is laid out as MoveIt's joint_limits.yaml, with or without the `joint_limits` key.
    """
    table = {
        name: [
            max(joint.lower, joint.soft_lower) if soft else joint.lower,
            min(joint.upper, joint.soft_upper) if soft else joint.upper,
            joint.velocity,
            math.inf,
            math.inf,
        ]
        for name, joint in urdf.joints.items()
    }
    entries = overrides.get("joint_limits", overrides) or {}
    if not isinstance(entries, Mapping):
        raise ConfigError("joint_limits must map joint names to their limits")
    for name, entry in entries.items():
        if name not in table:
            raise UnknownNameError("joint", name, names)
        _override(name, entry, table[name])
    for name, joint in urdf.joints.items():
        if joint.mimic and joint.mimic.multiplier:
            _narrow(table[joint.mimic.leader], table[name], joint.mimic.multiplier, joint.mimic.offset)
    for name in names:
        if table[name][0] > table[name][1]:
            raise ConfigError(f"joint {name!r}: its lower limit {table[name][0]} is above its upper {table[name][1]}")
    columns = np.array([table[name] for name in names]).reshape(-1, 5).T.copy()
    columns.flags.writeable = False
    return Limits(*columns[:4]), columns[4]


def _override(name: str, entry: Any, limits: list[float]) -> None:
    if not isinstance(entry, Mapping):
        raise ConfigError(f"the limits of joint {name!r} must be a mapping, such as {{max_velocity: 1.0}}")
    known = [*_SWITCHES, *_SWITCHES.values(), *_UNUSED]
    for key in entry:
        if key not in known:
            raise ConfigError(f"joint {name!r}: unknown limit {key!r}{suggestion(key, known)}")
    for index, (key, switch) in enumerate(_SWITCHES.items()):
        # A limit that is switched off leaves the URDF's in force: an override never removes one.
        if key in entry and str(entry.get(switch, True)).lower() not in ("false", "0"):
            try:
                limits[index] = float(entry[key])
            except (TypeError, ValueError):
                limits[index] = math.nan
            if math.isnan(limits[index]) or (index >= 2 and limits[index] <= 0):
                wanted = "a number above zero" if index >= 2 else "a number"
                raise ConfigError(f"joint {name!r}: {key} must be {wanted}, not {entry[key]!r}")


def _narrow(leader: list[float], follower: list[float], multiplier: float, offset: float) -> None:
    low, high = sorted((bound - offset) / multiplier for bound in follower[:2])
    # A follower whose range leaves its leader none is a placeholder, not a limit.
    if max(low, leader[0]) < min(high, leader[1]):
        leader[:2] = max(low, leader[0]), min(high, leader[1])
    leader[2:] = (min(own, other / abs(multiplier)) for own, other in zip(leader[2:], follower[2:], strict=True))
