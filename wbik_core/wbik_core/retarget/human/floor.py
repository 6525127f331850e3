"""Find gravity's direction in a clip, and the level of what the human stands on. Lengths are in legs."""

import math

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
LEAST_SLOPE = 0.06  # and so is a smaller rise for the length of a stride
STEADY = 0.6  # the least share of the time on steps in which the lowest point is at rest
HIGHEST_DRIFT = 0.35
SHORTEST_SUPPORT, DRIFT_TIME = 0.06, 0.1  # seconds


def axis_vector(axis: str) -> Array:
    return np.asarray(np.vstack([np.eye(3), -np.eye(3)])[AXES.index(axis)])


def find_up_axis(probes: Array, speeds: Array, centers: Array, joints: Array) -> str:
    """The axis for which the body's lowest points are still, at a steady level, and under its centre of mass.

    Where that does not decide, as for one pose, the body is taken to be upright. The axes y and z are preferred,
    and so is one along which the lowest points are at zero.

    Args:
        probes, speeds: (frames, probes, 3) and (frames, probes).
        centers: (frames, 3) of mass.
        joints: (frames, 4, 3, 3), of the limbs.
    """
    body = unit((joints[:, 2:, 0] - joints[:, :2, 2]).sum(axis=1))

    trunks, shins = unit((joints[:, 2:, 0] - joints[:, :2, 0]).sum(axis=1)), unit(joints[:, :2, 1] - joints[:, :2, 2])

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
        seated = (trunks @ up > 0.7) & ((shins @ up).max(axis=1) > 0.6) & low[:, :4].any(axis=1)
        imbalance[seated] = 0.0  # the chair is not in the clip
        evidence = 2 * np.minimum(imbalance, 0.5) + np.minimum(sliding, 1.0) + np.minimum(3 * unevenness, 0.4)
        uprightness = body @ up
        prior = 0.12 * (axis not in "yz") - 0.1 * uprightness.mean() - 0.15 * np.quantile(uprightness, 0.9)
        at_zero = abs(np.quantile(lowest, 0.25)) < SUPPORT
        return float(evidence.mean() + prior - 0.15 * at_zero)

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


def floor_drift(probes: Array, heights: Array, speeds: Array, falling: Array, rate: float) -> Array | None:
    """The height (frames,) of a flat floor that drifts in the capture, or None if the human is on steps or a slope.

    The body's lowest point carries it while it is at rest. On terrain its height changes from one place of rest to
    the next; in a capture that drifts, it also changes at rest, or the point is seldom at rest.

    Args:
        probes: (frames, probes, 3).
        heights, speeds: (frames, probes), of their undersides.
        falling: (frames,): whether the body is in free fall.
    """
    frames, which = np.arange(len(heights)), heights.argmin(axis=1)
    lowest, places = heights[frames, which], probes[frames, which, :2]
    airborne = binary_dilation(falling, iterations=max(1, round(DRIFT_TIME * rate)))
    resting = (np.where(heights < lowest[:, None] + SUPPORT / 3, speeds, np.inf).min(axis=1) < STILL) & ~falling
    resting[:-1] &= length(np.diff(np.column_stack([places, 3 * lowest]), axis=0)) < 0.3  # it is another limb
    spans = np.array([span for span in intervals(resting) if span[1] - span[0] >= SHORTEST_SUPPORT * rate]).reshape(
        -1, 2
    )
    if len(spans) > 1:
        left, reached = spans[:-1, 1] - 1, spans[1:, 0]
        rises, strides = lowest[reached] - lowest[left], length(places[reached] - places[left])
        rises[strides < LEAST_STEP] = 0.0
        levels = np.cumsum(np.r_[0.0, np.where(np.abs(rises) > LEAST_SLOPE * strides, rises, 0.0)])
        raised = np.interp(frames, spans.mean(axis=1), levels) > levels.min() + LEAST_STEP / 2
        at_rest = np.ptp(np.cumsum(np.r_[0.0, lowest[spans[:, 1] - 1] - lowest[spans[:, 0]]]))
        is_steady = np.mean(resting[raised & ~airborne]) > STEADY if (raised & ~airborne).any() else False
        is_large = np.abs(rises).max() > LEAST_STEP or np.ptp(levels) > LEAST_STEP + 2 * at_rest
        if is_steady and is_large and np.ptp(lowest[resting]) > LEAST_STEP:
            return None
    # Far above where it last rested, the body is aloft even if it does not fall as it should.
    rested = np.interp(frames, frames[resting], lowest[resting]) if resting.any() else lowest.min()
    carried = resting | (~airborne & (lowest < rested + HIGHEST_DRIFT))
    if not carried.any():
        return np.full(len(frames), min(lowest.min(), 0.0))
    return np.asarray(
        gaussian_filter1d(np.interp(frames, frames[carried], lowest[carried]), DRIFT_TIME * rate / 2, mode="nearest")
    )
