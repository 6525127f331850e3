"""The zero-moment point against the support polygon, in each frame and on average."""

from collections.abc import Sequence

import numpy as np

from wbik_core.arrays import Array

UNLOADED = 0.1  # weights: a smaller ground force has no meaningful ZMP
WINDOW = 1.0  # seconds
_TURNS = np.radians(np.arange(0, 360, 0.5))
_DIRECTIONS = np.array([np.cos(_TURNS), np.sin(_TURNS)])


def outline(points: Array) -> Array:
    """Those of the (n, 3) points that are outermost, seen from above."""
    return np.asarray(points[np.unique(np.argmax(points[:, :2] @ _DIRECTIONS[:, 1::20], axis=0))])


def zmp_at(force: Array, moment: Array, level: float) -> Array:
    """(3,): the ZMP of a wrench about the origin, on the plane z = level; NaN if the force is too small to have one."""
    if force[2] < UNLOADED:
        return np.full(3, np.nan)
    return np.append((np.array([-moment[1], moment[0]]) + level * force[:2]) / force[2], level)


def zmp_margin(force: Array, moment: Array, points: Array, directions: Array = _DIRECTIONS) -> float:
    """The signed distance from the ZMP to the edge of the support polygon, positive inside; zero if either is absent.

    `force` is in weights, and `moment` is about the origin of the support `points` (n, 3). Points at several heights
    are projected along the force onto the level of the lowest, where the ZMP is taken.
    """
    if force[2] < UNLOADED or not len(points):
        return 0.0
    level = points[:, 2].min()
    zmp = zmp_at(force, moment, level)[:2]
    corners = points[:, :2] - np.outer(points[:, 2] - level, force[:2] / force[2])
    return float(((corners - zmp) @ directions).max(axis=0).min())


def mean_zmp_margins(forces: Array, moments: Array, supports: Sequence[Array], fps: float) -> Array:
    """(frames,): the margin of the mean wrench over the WINDOW around each frame, in all the support of that window.

    Where it is negative, no change of timing or of contact forces within the window can balance the robot.
    """
    size, margins = min(max(round(WINDOW * fps), 1), len(forces)), []
    for start in range(len(forces) - size + 1):
        window = slice(start, start + size)
        force, moment = forces[window].mean(axis=0), moments[window].mean(axis=0)
        margins.append(zmp_margin(force, moment, np.vstack(supports[window]), _DIRECTIONS[:, ::6]))
    return np.pad(margins, (size // 2, (size - 1) // 2), mode="edge")
