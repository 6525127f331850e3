"""The options of a pose query, checked and packed for the kernel."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from wbik_core.arrays import Array
from wbik_core.errors import InputError, UnknownNameError
from wbik_core.kernels.search import chain_search as search
from wbik_core.kernels.search.chain import Chain
from wbik_core.transforms import as_array, as_vector

TOLERANCE = 1e-5
MAX_TIMEOUT = 60.0
MAX_ATTEMPTS = 10**9
MAX_RANDOM_SEED = 2**23 - 1
MODES = {"first": search.FIRST, "nearest": search.NEAREST, "manipulability": search.MANIPULABILITY}
METHODS = ("lm", "transpose", "pseudoinverse", "dls", "ccd", "fabrik")


@dataclass(frozen=True, kw_only=True)
class Options:
    """What `PoseSolver` takes as defaults and its methods take for one query.

    The first four are one value for all tips, or a mapping from tips to their own.

    Args:
        position_tolerance: Metres. Infinity leaves the position free.
        orientation_tolerance: Radians. Infinity leaves the orientation free.
        position_only: Ignore the goal's orientation.
        free_axis: "x", "y", "z" or a vector, in the tip's frame, about which it may turn.
        method: One of `METHODS`: the compiled Levenberg-Marquardt, or a classic one, in NumPy.
        rest: The null-space goal of the pseudoinverse, by joint; by default the middle of each range.
        mode: "first" found, "nearest" the seed, or best "manipulability".
        candidates: The attempts that the last two modes choose among.
        max_distance: How far any one joint may be from the seed, in radians or metres.
        bounds: Narrower (lower, upper) limits by joint.
        max_attempts: Stop after this many descents, even if there is time for more.
        random_seed: Picks the sequence of restarts.
        approximate: If there is no solution, offer the nearest miss, marked as such.
        accept: A test that a solution's `q` must also pass; the search goes on past those that fail it.
        avoid_collisions: Keep the margins of the solver's collision constraint. By default, if it was given one.
    """

    position_tolerance: float | Mapping[str, float] = TOLERANCE
    orientation_tolerance: float | Mapping[str, float] = TOLERANCE
    position_only: bool | Mapping[str, bool] = False
    free_axis: ArrayLike | Mapping[str, ArrayLike] | None = None
    method: str = "lm"
    rest: Mapping[str, float] | None = None
    mode: str = "first"
    candidates: int = 64
    max_distance: float = math.inf
    bounds: Mapping[str, Sequence[float]] | None = None
    max_attempts: int = MAX_ATTEMPTS
    random_seed: int = 0
    approximate: bool = False
    accept: Callable[[Array], bool] | None = None
    avoid_collisions: bool | None = None

    def updated(self, changes: Mapping[str, Any]) -> "Options":
        for name in changes:
            if name not in _NAMES:
                raise UnknownNameError("option", name, _NAMES)
        if changes.get("avoid_collisions", False) is None:  # the solver's own choice stands
            changes = {**changes, "avoid_collisions": self.avoid_collisions}
        return replace(self, **changes)

    def pack(self, chain: Chain, tips: Sequence[str], joints: Sequence[str]) -> search.ChainQuery:
        """The kernel's form of these options, for a chain whose tips and moving joints have these names."""
        if not isinstance(self.mode, str) or self.mode not in MODES:
            raise UnknownNameError("mode", self.mode, MODES)
        if self.method not in METHODS:
            raise UnknownNameError("method", self.method, METHODS)
        if self.rest is not None and not (isinstance(self.rest, Mapping) and self.method == "pseudoinverse"):
            raise InputError("rest maps joint names to positions, and only the method 'pseudoinverse' takes it")
        if not isinstance(self.avoid_collisions, bool | np.bool_ | None):
            raise InputError("avoid_collisions is True or False; a SelfCollision goes in the solver's constraints")
        if self.accept is not None and not callable(self.accept):
            raise InputError("accept must be a function of a configuration")
        return search.ChainQuery(
            chain._replace(tips=self._tips(chain.tips, tips), joints=self._joints(chain.joints, joints)),
            MODES[self.mode],
            whole_number(self.candidates, "candidates", 1, MAX_ATTEMPTS),
            whole_number(self.max_attempts, "max_attempts", 1, MAX_ATTEMPTS),
            positive(self.max_distance, "max_distance"),
            whole_number(self.random_seed, "random_seed", 0, MAX_RANDOM_SEED),
        )

    def _tips(self, table: Array, names: Sequence[str]) -> Array:
        table = table.copy()
        table["tolerance"][:, 0] = tolerances(self.position_tolerance, names, "position_tolerance")
        table["tolerance"][:, 1] = tolerances(self.orientation_tolerance, names, "orientation_tolerance")
        table["tolerance"][[bool(only) for only in by_name(self.position_only, names, False)], 1] = math.inf
        table["axis"] = [unit_axis(axis) for axis in by_name(self.free_axis, names, None)]
        return table

    def _joints(self, table: Array, names: Sequence[str]) -> Array:
        table = table.copy()
        if not isinstance(self.bounds, Mapping | None):
            raise InputError("bounds must map joint names to (lower, upper)")
        for name, value in (self.bounds or {}).items():
            if name not in names:
                raise UnknownNameError("moving joint", name, names)
            joint = table[names.index(name)]
            joint["lower"], joint["upper"] = narrowed(joint["lower"], joint["upper"], value, name)
        return table


_NAMES = [field.name for field in fields(Options)]


def by_name(value: Any, names: Sequence[str], default: Any) -> list[Any]:
    """One value for each name, from one for all or from a mapping."""
    if not isinstance(value, Mapping):
        return [value] * len(names)
    for name in value:
        if name not in names:
            raise UnknownNameError("target", name, names)
    return [value.get(name, default) for name in names]


def tolerances(value: float | Mapping[str, float], names: Sequence[str], what: str) -> list[float]:
    return [positive(entry, what) for entry in by_name(value, names, TOLERANCE)]


def narrowed(lower: float, upper: float, bounds: ArrayLike, joint: str) -> tuple[float, float]:
    """The part of a joint's range that lies within `bounds`."""
    pair = as_array(bounds, f"the bounds of {joint!r}")
    if pair.shape != (2,) or not pair[0] <= pair[1] or pair[0] == math.inf or pair[1] == -math.inf:
        raise InputError(f"the bounds of {joint!r} must be (lower, upper), not {bounds!r}")
    if pair[0] > upper or pair[1] < lower:
        raise InputError(f"the bounds of {joint!r} lie outside its limits, {lower:g} to {upper:g}")
    return max(lower, pair[0]), min(upper, pair[1])


def unit_axis(axis: Any) -> Array:
    """A unit vector from a letter or a vector; zero from None."""
    if axis is None:
        return np.zeros(3)
    if isinstance(axis, str):
        if axis not in ("x", "y", "z"):
            raise UnknownNameError("axis", axis, "xyz")
        return np.eye(3)["xyz".index(axis)]
    vector = as_vector(axis, 3, "free_axis")
    if (length := math.hypot(*vector)) < 1e-9:
        raise InputError("free_axis is zero")
    return vector / length


def axis_frame(axis: ArrayLike | None) -> Array:
    """A 4x4 rotation that takes z to a free axis, if there is one, since a task masks whole axes of its frame."""
    frame = np.eye(4)
    if axis is not None and np.any(axis):
        side = np.linalg.svd(np.array([axis]))[2][1]
        frame[:3, :3] = np.column_stack([side, np.cross(np.array(axis), side), axis])
    return frame


def positive(value: Any, what: str) -> float:
    if not (isinstance(value, Real) and float(value) > 0):
        raise InputError(f"{what} must be a number above zero, not {value!r}")
    return float(value)


def seconds(timeout: Any) -> float:
    if not (isinstance(timeout, (float, Real)) and 0 < float(timeout) <= MAX_TIMEOUT):
        raise InputError(f"timeout must be above zero and at most {MAX_TIMEOUT:g} s, not {timeout!r}")
    return float(timeout)


def whole_number(value: Any, what: str, least: int, most: int) -> int:
    if not (isinstance(value, Integral) and least <= int(value) <= most):
        raise InputError(f"{what} must be a whole number from {least} to {most}, not {value!r}")
    return int(value)
