"""Bounds on one step from the position, velocity and acceleration limits. They are never empty."""

import math

import numpy as np

from wbik_core.arrays import Array
from wbik_core.kernels._numba.jit import inline, inner

# Braking is planned at this share of the acceleration limit. The rest is left for the other joints
# to keep the tasks while one of them stops.
BRAKING = 0.4
ROW_BRAKING = 0.25  # the same for a task's inequality, whose motion several joints share

# Three nested boxes: of the position limits alone, with the velocity limits, and with the acceleration limits too.
POSITION_BOX, VELOCITY_BOX, FULL_BOX = range(3)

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
        ("reversals", "f8"),  # of its direction, counted over the last moments
        ("rest", "f8"),  # where damping pulls it; NaN for nowhere
        ("trunk", "i8"),  # it leans or twists the trunk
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
def _longest_step(room: float, wanted: float, previous: float, max_step: float, max_change: float) -> float:
    """The upper bound of a step towards a limit that is `room` away; negative if it is behind.

    In order of precedence: never (further) past the limit, the velocity limit, the acceleration
    limit, and the step `wanted`, which brakes in time or comes back.
    """
    step = min(max(wanted, previous - max_change), previous + max_change)
    return min(max(step, -max_step), max_step, max(room, 0.0))


@inline
def _braking_step(room: float, max_change: float) -> float:
    return math.copysign(approach_step(abs(room), BRAKING * max_change), room)


@inner
def step_bounds(dofs: Array, q: Array, boxes: Array) -> None:
    """Fill `boxes` (3, 2, nv) with each box's lower and upper bounds.

    A joint outside its range is sent back as fast as its limits allow.
    """
    for i in range(len(dofs)):
        dof = dofs[i]
        floor = ceiling = down = up = 0.0
        if not dof["locked"]:
            position = q[dof["position_index"]] if dof["position_index"] >= 0 else 0.0
            low = min(max(dof["window"][0], dof["lower"]), dof["upper"])
            high = min(max(dof["window"][1], low), dof["upper"])
            previous, most, change = dof["previous"], dof["max_step"], dof["max_change"]
            down, up = -_braking_step(position - low, change), _braking_step(high - position, change)
            ceiling = _longest_step(dof["upper"] - position, up, previous, most, change)
            floor = -_longest_step(position - dof["lower"], -down, -previous, most, change)
            if floor > ceiling:  # too fast to stop: the position limit wins over the acceleration limit
                floor = ceiling = ceiling if abs(ceiling) < abs(floor) else floor
        down, up = min(down, floor), max(up, ceiling)
        boxes[POSITION_BOX, 0, i], boxes[POSITION_BOX, 1, i] = down, up
        boxes[VELOCITY_BOX, 0, i], boxes[VELOCITY_BOX, 1, i] = max(down, -dof["max_step"]), min(up, dof["max_step"])
        boxes[FULL_BOX, 0, i], boxes[FULL_BOX, 1, i] = floor, ceiling


@inline
def inside_box(boxes: Array, box: int, x: Array) -> bool:
    inside = True
    for i in range(len(x)):
        inside &= boxes[box, 0, i] - 1e-9 <= x[i] <= boxes[box, 1, i] + 1e-9
    return inside
