"""Infer the steps that a human stands on, for a clip that comes without terrain. Lengths are in legs."""

import numpy as np
from scipy.ndimage import binary_opening

from wbik_core.arrays import Array
from wbik_core.motion.contacts import intervals
from wbik_core.motion.motion import SceneMesh
from wbik_core.retarget.human.contact_detection import FALLING, LOW, vertical_acceleration
from wbik_core.retarget.human.floor import SHORTEST_SUPPORT, STILL, support_levels
from wbik_core.retarget.human.model import HumanModel
from wbik_core.retarget.human.probes import PROBE_REGIONS, rest_speeds
from wbik_core.retarget.parts import REGIONS, UP, cross, length, unit

BORDER = 0.07  # of a block, around the probes that rest on it
_CORNERS = np.mgrid[:2, :2, :2].reshape(3, -1).T
_FACES = np.array([(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)])
_FACES = _FACES[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)


def infer_steps(
    human: HumanModel, at: Array, probes: Array, rate: float, *, drifts: bool
) -> tuple[Array, SceneMesh | None]:
    """The floor's height (frames,), and a block on it under each raised support; None if there is none.

    Without `drifts`, the floor's height is constant.
    """
    heights, speeds = probes[..., 2] - human.radii, rest_speeds(probes, rate)
    falling = binary_opening(vertical_acceleration(human, at, rate) < FALLING, np.ones(max(1, round(0.1 * rate))))
    levels, floor = support_levels(probes, heights, speeds, falling, rate)
    floor = floor if drifts else np.zeros(len(floor))
    known, blocks = np.unique(levels[levels > 0]), list[Array]()
    heights -= floor[:, None]
    for region in range(len(REGIONS) if len(known) else 0):
        own = region == PROBE_REGIONS
        lowest = heights[:, own].min(axis=1)
        resting = np.where(heights[:, own] < lowest[:, None] + LOW / 2, speeds[:, own], np.inf).min(axis=1) < STILL
        for level in known:
            for start, stop in intervals(resting & (np.abs(lowest - level) < LOW) & ~falling):
                # A foot may wait on a step above the body's support. Another region must carry the body there.
                bears = region < 2 or (lowest[start:stop] < heights[start:stop].min(axis=1) + LOW / 2).any()
                if bears and stop - start >= SHORTEST_SUPPORT * rate:
                    blocks.append(_block(probes[start:stop, own], level))
    if not blocks:
        return floor, None
    return floor, SceneMesh(np.vstack(blocks), np.vstack([_FACES + 8 * index for index in range(len(blocks))]))


def _block(points: Array, level: float) -> Array:
    """The corners (8, 3) of a box from the floor up to `level`, around a region's probes (frames, n, 3)."""
    points = np.median(points, axis=0) * (1, 1, 0)
    along = unit(points[-1] - points[0]) if length(points[-1] - points[0]) > 0.01 else np.array([1.0, 0.0, 0.0])
    axes = np.array([along, cross(UP, along), UP])
    low, high = (
        (points @ axes.T).min(axis=0) - (BORDER, BORDER, 0),
        (points @ axes.T).max(axis=0) + np.array([BORDER, BORDER, level]),
    )
    return np.asarray((low + _CORNERS * (high - low)) @ axes)
