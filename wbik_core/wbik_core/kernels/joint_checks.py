"""Checks of measurements, commands and targets, compiled because a controller makes them at every tick."""

import math

from wbik_core.arrays import Array
from wbik_core.kernels._numba.jit import kernel

HEARD, STAMP, FLAW, NEWS = range(4)  # the rows of what is noted of each joint's latest reading


@kernel
def take_readings(
    values: Array, match: Array, most: float, marks: tuple[float, float, float], positions: Array, notes: Array
) -> bool:
    """Store a message's joint positions, unless one is NaN or differs from the last by over `most`.

    `match` (2, n) has places in `values`, and their joints. `marks` is what to note: HEARD, STAMP and FLAW.
    """
    for k in range(match.shape[1]):
        if not abs(values[match[0, k]] - positions[match[1, k]]) <= most:
            return False
    for k in range(match.shape[1]):
        joint = match[1, k]
        positions[joint], notes[NEWS, joint] = values[match[0, k]], 1.0
        notes[HEARD, joint], notes[STAMP, joint], notes[FLAW, joint] = marks
    return True


@kernel
def note_gaps(q: Array, measured: Array, sent: Array, notes: Array, most: float, usual: Array) -> bool:
    """Whether every `sent` joint's tracking error is within `most`. If so, `usual` takes the NEWS, which is cleared."""
    start = len(q) - len(measured)
    for i in range(len(measured)):
        if sent[i] and abs(q[start + i] - measured[i]) > most:
            return False
    for i in range(len(measured)):
        if notes[NEWS, i]:
            usual[i], notes[NEWS, i] = abs(q[start + i] - measured[i]) * sent[i], 0.0
    return True


@kernel
def write_window(measured: Array, gap: Array, window: Array) -> None:
    """`window` (2, n) = measured - gap, measured + gap."""
    for i in range(len(measured)):
        window[0, i], window[1, i] = measured[i] - gap[i], measured[i] + gap[i]


@kernel
def pose_differs(pose: Array, other: Array, translation: float, rotation: float) -> bool:
    """Whether an entry of two (4, 4) poses differs by more than the bound for its part."""
    for i in range(3):
        for j in range(4):
            if abs(pose[i, j] - other[i, j]) > (translation if j == 3 else rotation):
                return True
    return False


@kernel
def checked_speed(positions: Array, lower: Array, upper: Array, velocity: Array) -> float:
    """The largest entry of |velocity|, or infinity if a position is NaN or outside its range."""
    for i in range(len(positions)):
        if not lower[i] <= positions[i] <= upper[i]:
            return math.inf
    fastest = 0.0
    for entry in velocity:
        fastest = max(fastest, abs(entry))
    return fastest
