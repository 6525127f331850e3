"""The box that one step must stay in. It is never empty."""

import math

import numpy as np

from wbik_core.kernels.jit import Array, inline, inner

# Braking is planned at this share of the acceleration limit. The rest is left for the other joints
# to keep the tasks while one of them stops.
BRAKING = 0.4
ROW_BRAKING = 0.25  # the same for a task's inequality, whose motion several joints share

DOF = np.dtype(
    [
        ("position_index", "i8"),  # its entry of q, or -1 for a turn of a floating base
        ("locked", "i8"),
        ("lower", "f8"),
        ("upper", "f8"),
        ("window", "f8", (2,)),  # a narrower range that it brakes for, but may pass if it cannot
        ("max_step", "f8"),  # velocity limit * dt
        ("max_change", "f8"),  # acceleration limit * dt^2
        ("previous", "f8"),  # the last step
        ("change", "f8"),  # the last step less the one before it
        ("rest", "f8"),  # where damping pulls it; NaN for nowhere
    ],
    align=True,
)


@inline
def approach_step(distance: float, change: float) -> float:
    """The longest step s from which steps shrinking by `change` each stop within `distance`.

    It solves s^2 / (2 change) + s / 2 = distance, and never passes `distance`.
    """
    if math.isinf(change) or math.isinf(distance):
        return distance
    return min(distance, math.sqrt(0.25 * change * change + 2.0 * change * distance) - 0.5 * change)


@inline
def _longest_step(room: float, window_room: float, previous: float, max_step: float, max_change: float) -> float:
    """The upper bound of a step towards a limit that is `room` away; negative if it is behind.

    In order of precedence: never (further) past the limit, the velocity limit, the acceleration
    limit, and braking in time or coming back.
    """
    wanted = math.copysign(approach_step(abs(window_room), BRAKING * max_change), window_room)
    step = min(max(wanted, previous - max_change), previous + max_change)
    return min(max(step, -max_step), max_step, max(room, 0.0))


@inner
def step_bounds(dofs: Array, q: Array, lower: Array, upper: Array) -> None:
    """Fill `lower` and `upper` (nv,). A joint outside its range is sent back as fast as its limits allow."""
    for i in range(len(dofs)):
        dof = dofs[i]
        if dof["locked"]:
            lower[i] = upper[i] = 0.0
            continue
        position = q[dof["position_index"]] if dof["position_index"] >= 0 else 0.0
        low = min(max(dof["window"][0], dof["lower"]), dof["upper"])
        high = min(max(dof["window"][1], low), dof["upper"])
        previous, most, change = dof["previous"], dof["max_step"], dof["max_change"]
        ceiling = _longest_step(dof["upper"] - position, high - position, previous, most, change)
        floor = -_longest_step(position - dof["lower"], position - low, -previous, most, change)
        if floor > ceiling:  # too fast to stop: the position limit wins over the acceleration limit
            floor = ceiling = ceiling if abs(ceiling) < abs(floor) else floor
        lower[i], upper[i] = floor, ceiling
