"""Find gravity's direction in a clip, and the level of what the human stands on. Lengths are in legs."""

import math
from itertools import pairwise

import numpy as np
from scipy.ndimage import binary_dilation, gaussian_filter1d

from wbik_core.arrays import Array
from wbik_core.motion.contacts import intervals
from wbik_core.retarget.human.probes import PROBE_RADII
from wbik_core.retarget.mapping import AXES
from wbik_core.retarget.parts import ARMS, LEGS, length, unit

STILL = 0.25  # legs a second
SUPPORT = 0.08  # a probe this near the lowest one may carry weight
CERTAIN_TILT, LEAST_TILT = math.radians(10), math.radians(2)
LEAST_STEP = 0.11  # a smaller change of level is taken for the capture's drift
RESTLESS = 0.4  # the greatest share of the time on steps in which no support is at rest
SHORTEST_SUPPORT, DRIFT_TIME = 0.06, 0.1  # seconds


def axis_vector(axis: str) -> Array:
    return np.asarray(np.vstack([np.eye(3), -np.eye(3)])[AXES.index(axis)])


def find_up_axis(probes: Array, speeds: Array, centers: Array, joints: Array) -> str:
    """The axis for which the body's lowest points are still, at a steady level, and under its centre of mass.

    Where that does not decide, as for one pose, the body is taken to be upright, and y and z are preferred.

    Args:
        probes, speeds: (frames, probes, 3) and (frames, probes).
        centers: (frames, 3) of mass.
        joints: (frames, 4, 3, 3), of the limbs.
    """
    body = unit((joints[:, 2:, 0] - joints[:, :2, 2]).sum(axis=1))

    def cost(axis: str) -> float:
        up = axis_vector(axis)
        heights = probes @ up - PROBE_RADII
        lowest = heights.min(axis=1)
        low = heights < lowest[:, None] + SUPPORT
        offsets = probes - centers[:, None]
        outside = np.maximum(
            np.where(low[..., None], offsets, np.inf).min(axis=1),
            np.where(low[..., None], -offsets, np.inf).min(axis=1),
        )
        imbalance = length(np.maximum(outside - 0.1, 0.0) * (1 - np.abs(up)))
        sliding = np.where(low, speeds, np.inf).min(axis=1)
        unevenness = np.abs(lowest - np.quantile(lowest, 0.25))
        evidence = 2 * np.minimum(imbalance, 0.5) + np.minimum(sliding, 1.0) + np.minimum(3 * unevenness, 0.4)
        uprightness = body @ up
        prior = 0.12 * (axis not in "yz") - 0.1 * uprightness.mean() - 0.15 * np.quantile(uprightness, 0.9)
        return float(evidence.mean() + prior)

    return min(AXES, key=cost)


def find_vertical(up: Array, joints: Array, ankle_speeds: Array) -> Array:
    """Gravity's opposite, near the axis `up`, for a clip from a tilted camera.

    On stairs or a ramp the footprints slope and the body stays along the axis. From a tilted camera, the
    footprints lie in a plane that is normal to the body's mean direction. The result is that plane's normal.
    """
    ankles, hips, shoulders = (
        joints[:, limbs, joint].mean(axis=1) for limbs, joint in ((LEGS, 2), (LEGS, 0), (ARMS, 0))
    )
    legs, trunk = unit(hips - ankles), unit(shoulders - hips)
    erect = (np.sum(legs * trunk, axis=1) > 0.87) & (legs @ up > 0.65) & (length(hips - ankles) > 0.8)
    if erect.mean() < 0.4:
        return up
    body = unit(np.median(unit(shoulders - ankles)[erect], axis=0))
    lower = np.argmin(joints[:, LEGS, 2] @ body, axis=1)
    frames = np.flatnonzero(erect & (ankle_speeds[np.arange(len(lower)), lower] < STILL))
    if not len(frames):
        return up
    prints = joints[frames, lower[frames], 2] - joints[frames, lower[frames], 2].mean(axis=0)
    normal = unit(np.linalg.solve(prints.T @ prints / len(prints) + 0.01 * np.eye(3), body))
    tilt, lean = (math.acos(min(float(normal @ other), 1.0)) for other in (up, body))
    slopes = tilt > LEAST_TILT and np.ptp(prints @ up) > LEAST_STEP + np.ptp(prints @ normal)
    agrees = lean < min(math.acos(min(float(body @ up), 1.0)), CERTAIN_TILT)
    return normal if agrees and (slopes or tilt > CERTAIN_TILT) else up


def support_levels(probes: Array, heights: Array, speeds: Array, falling: Array, rate: float) -> tuple[Array, Array]:
    """Split the height of the body's lowest point into steps and a slow drift, each (frames,).

    The lowest point carries the body while it is at rest. If it comes to rest elsewhere at a clearly different
    height, that is a step. The lowest step is at zero, and frames between two levels have the level NaN.

    Args:
        probes: (frames, probes, 3).
        heights, speeds: (frames, probes), of their undersides.
        falling: (frames,): whether the body is in free fall.
    """
    frames, which = np.arange(len(heights)), heights.argmin(axis=1)
    lowest = heights[frames, which]
    airborne = binary_dilation(falling, iterations=max(1, round(DRIFT_TIME * rate)))
    resting = (np.where(heights < lowest[:, None] + SUPPORT / 3, speeds, np.inf).min(axis=1) < STILL) & ~falling
    changes = np.flatnonzero(np.abs(np.diff(lowest)) > LEAST_STEP / 2)
    resting[changes] = False
    spans = [(start, stop) for start, stop in intervals(resting) if stop - start >= SHORTEST_SUPPORT * rate]
    levels, known, places = np.zeros(len(heights)), [0.0], probes[frames, which, :2]
    for (_, left), (start, _) in pairwise(spans):
        rise = lowest[start] - lowest[left - 1]
        if abs(rise) > LEAST_STEP and length(places[start] - places[left - 1]) > LEAST_STEP:
            wanted = levels[left - 1] + rise
            level = min(known, key=lambda each: abs(each - wanted))
            known.append(level if abs(level - wanted) < 0.7 * LEAST_STEP else wanted)
            levels[left:start], levels[start:] = np.nan, known[-1]
    levels -= min(known)
    carried = ~np.isnan(levels) & (resting | ~airborne)
    # On steps, what carries the body is at rest. Where it mostly is not, the capture's height is unreliable.
    raised = (levels != 0) & ~airborne
    if np.sum(raised & ~resting) > RESTLESS * raised.sum():
        levels, carried = np.zeros(len(levels)), resting | ~airborne
    if not carried.any():
        return levels, np.full(len(levels), min(lowest.min(), 0.0))
    drift = np.interp(frames, frames[carried], (lowest - levels)[carried])
    return levels, gaussian_filter1d(drift, DRIFT_TIME * rate / 2, mode="nearest")
