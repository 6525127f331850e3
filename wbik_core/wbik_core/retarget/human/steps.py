"""Infer the steps that a human stands on, for a clip that comes without terrain. Lengths are in legs."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import binary_dilation, binary_opening

from wbik_core.arrays import Array
from wbik_core.motion.contacts import intervals
from wbik_core.motion.motion import SceneMesh
from wbik_core.retarget.human.contact_detection import FALLING, LOW, vertical_acceleration
from wbik_core.retarget.human.floor import SHORTEST_SUPPORT, STILL, floor_drift
from wbik_core.retarget.human.model import HumanModel
from wbik_core.retarget.human.probes import PROBE_REGIONS, center_of_mass, rest_speeds
from wbik_core.retarget.parts import REGIONS, UP, cross, length, unit

BORDER = 0.07  # of a block, around the probes that rest on it
LOWEST_BLOCK, SAME_LEVEL = 0.04, 0.03
PLATFORM = 0.4  # how far a level may reach beyond a block
DANGLING = 0.4  # under the seat
DEEPEST = 0.06  # a block that the human's joints enter by more is not there
SHORTEST_REST, SHORTEST_SITTING = 0.2, 0.5  # seconds, of a region other than a foot
OFF_BALANCE = 0.15  # from the centre of mass to the nearest support, for a human who must be sitting
SEAT = REGIONS.index("seat")
_CORNERS = np.mgrid[:2, :2, :2].reshape(3, -1).T
_FACES = np.array([(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)])
_FACES = _FACES[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)


class _Rest(NamedTuple):
    """A region that is at rest for a time."""

    region: int
    frames: slice
    height: float
    points: Array  # (n, 3): where its lowest probes are


def infer_steps(
    human: HumanModel, at: Array, probes: Array, rate: float, *, drifts: bool
) -> tuple[Array, SceneMesh | None]:
    """The floor's height (frames,), and blocks on it under the raised supports; None if there are none.

    A region at rest gets a block if nothing else carries the body, or if it is beside such a block at its level.
    On a flat floor only a seat can. Without `drifts`, the floor's height is constant.
    """
    heights, speeds = probes[..., 2] - human.radii, rest_speeds(probes, rate)
    falling = binary_opening(vertical_acceleration(human, at, rate) < FALLING, np.ones(max(1, round(0.1 * rate))))
    drift = floor_drift(probes, heights, speeds, falling, rate)
    floor = drift if drifts and drift is not None else np.zeros(len(at))
    rests = _rests(probes, heights - floor[:, None], speeds, falling, rate)
    if drift is None and drifts and rests:  # the feet were calibrated on a tenth of the stances, not on the lowest
        floor += (lowest := min(rest.height for rest in rests if rest.region < 2 or rest is rests[0]))
        rests = [rest._replace(height=rest.height - lowest) for rest in rests]
    blocks = _supports(human, at, probes - floor[:, None, None] * UP, rests, falling, rate, stepped=drift is None)
    if not blocks:
        return floor, None
    return floor, SceneMesh(np.vstack(blocks), np.vstack([_FACES + 8 * index for index in range(len(blocks))]))


def _supports(
    human: HumanModel, at: Array, probes: Array, rests: list[_Rest], falling: Array, rate: float, stepped: bool
) -> list[Array]:
    """The corners (8, 3) of each block. Unless the clip is `stepped`, only a seat gets one."""
    seats = [
        rest for rest in rests if rest.region == SEAT and rest.height > 3 * LOW and _is_sitting(human, at[rest.frames])
    ]
    seat_heights, centers = np.zeros(len(at)), center_of_mass(human.bodies, at)[:, :2]
    for rest in seats:
        seat_heights[max(rest.frames.start - round(0.2 * rate), 0) : rest.frames.stop + round(0.2 * rate)] = rest.height
    carried, balanced = falling.copy(), np.zeros(len(at), bool)
    blocks, unneeded = list[Array](), list[_Rest]()
    for rest in sorted(rests, key=lambda rest: rest.height >= LOWEST_BLOCK):
        frames = rest.frames
        if rest.height >= LOWEST_BLOCK:
            if rest.region < 2:  # the feet of a human who sits may dangle
                bare = ~carried & (seat_heights < rest.height + DANGLING)
            else:
                bare = ~binary_dilation(carried, iterations=1 + round(SHORTEST_REST * rate / 2))
            is_needed = stepped and bare[frames].sum() >= SHORTEST_SUPPORT * rate
            if rest.region == SEAT:
                is_needed = is_needed or np.sum(~balanced[frames]) >= SHORTEST_SITTING * rate
                is_needed = is_needed and any(rest is seat for seat in seats)
            if not is_needed:
                unneeded.append(rest)
                continue
            block, is_clear = _block(rest, _level(rest, blocks, SAME_LEVEL), probes)
            if not (is_clear or rest.region == SEAT or (rest.region < 2 and bare[frames].sum() > SHORTEST_REST * rate)):
                continue
            blocks.append(block)
        carried[frames] = True
        for point in (*rest.points[:, :2], probes[frames, :4, :2].mean(axis=1)):
            balanced[frames] |= length(centers[frames] - point) < OFF_BALANCE
    needed = blocks.copy()
    for rest in unneeded if stepped else ():
        beside = [block for block in needed if length((block - rest.points[0])[:, :2]).min() < PLATFORM]
        if rest.region < 6 and (level := _level(rest, beside, LOW)) != rest.height:  # a foot, a hand or a knee
            block, is_clear = _block(rest, level, probes)
            blocks += [block] * is_clear
    return blocks


def _is_sitting(human: HumanModel, at: Array) -> bool:
    """Whether the trunk is mostly upright, and both thighs nearer to level than to hanging."""
    trunk = unit((at[:, human.limbs[2:, 0]] - at[:, human.limbs[:2, 0]]).sum(axis=1))
    thighs = unit(at[:, human.limbs[:2, 1]] - at[:, human.limbs[:2, 0]])
    return bool(np.median(trunk[:, 2]) > 0.6 and np.median(thighs[..., 2].min(axis=1)) > -0.75)


def _rests(probes: Array, heights: Array, speeds: Array, falling: Array, rate: float) -> list[_Rest]:
    """The likeliest supports first: those that are the body's lowest point, and then the lower ones."""
    rests, lowest = [], heights.min(axis=1)
    for region in range(len(REGIONS)):
        own = region == PROBE_REGIONS
        height = heights[:, own].min(axis=1)
        low = heights[:, own] < height[:, None] + LOW / 2
        resting = (np.where(low, speeds[:, own], np.inf).min(axis=1) < STILL) & ~falling
        for start, stop in intervals(resting):
            level = float(np.median(height[start:stop]))
            steady = start + np.flatnonzero(np.abs(height[start:stop] - level) < LOW / 2)
            if len(steady) >= max((SHORTEST_SUPPORT if region < 2 else SHORTEST_REST) * rate, (stop - start) / 2):
                points = np.median(probes[steady][:, own], axis=0)
                points = points if region < 2 else points[low[steady].mean(axis=0) >= 0.3]
                rests.append(_Rest(region, slice(start, stop), level, points))
    order = [REGIONS[rest.region].rpartition(" ")[2] for rest in rests]
    ranks = [("foot", "seat", "knee", "hand", "elbow", "back", "head").index(name) for name in order]
    keys = [
        (rank, np.min(rest.height - lowest[rest.frames]) > LOW, rest.height)
        for rank, rest in zip(ranks, rests, strict=True)
    ]
    return [rests[index] for index in sorted(range(len(rests)), key=keys.__getitem__)]


def _level(rest: _Rest, blocks: list[Array], within: float) -> float:
    """The top of a block that is `within` this of a region's height, or else that height."""
    level = min((float(block[-1, 2]) for block in blocks), key=lambda top: abs(top - rest.height), default=np.inf)
    return level if abs(level - rest.height) < within else rest.height


def _block(rest: _Rest, level: float, joints: Array) -> tuple[Array, bool]:
    """The corners (8, 3) of a box from the floor up to `level`, under a region at rest.

    It is made smaller until the human's probes `joints` (frames, probes, 3) never enter it, and says if they do not.
    """
    points = rest.points * (1, 1, 0)
    along = unit(points[-1] - points[0]) if length(points[-1] - points[0]) > 0.01 else np.array([1.0, 0.0, 0.0])
    axes = np.array([along, cross(UP, along), UP])
    local = joints.reshape(-1, 3) @ axes.T
    for border in (2 * BORDER, BORDER, BORDER / 2):
        low = (points @ axes.T).min(axis=0) - (border, border, 0)
        high = (points @ axes.T).max(axis=0) + np.array([border, border, level])
        beside = np.maximum(low - local, local - high)[:, :2].max(axis=1)
        if is_clear := not ((beside < 2 * border - BORDER) & (local[:, 2] < level - DEEPEST)).any():
            break
    return (low + _CORNERS * (high - low)) @ axes, is_clear
