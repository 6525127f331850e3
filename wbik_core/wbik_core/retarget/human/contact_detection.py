"""Find which regions of a human touch the scene, and when the body flies. Lengths are in legs."""

import math
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from wbik_core.arrays import Array
from wbik_core.motion.contacts import intervals
from wbik_core.retarget.human.model import HumanModel
from wbik_core.retarget.human.probes import PROBE_REGIONS, center_of_mass, rate_of_change, rest_speeds
from wbik_core.retarget.parts import FEET, HANDS, REGIONS, UP, cross, length, unit
from wbik_core.retarget.scene import GROUND, OBJECT, TERRAIN, ContactScene

LOW = 0.07  # a foot that is slow stands up to this far from a surface, since captures are no better
BODY_LOW = 0.05  # the same for the other regions
SLOW = 0.45  # legs a second
GROUNDED = 0.12  # unless the body falls, a region that is this low carries it, however it moves
GRIP, CARRYING_GRIP = 0.06, 0.15  # how near a hand is to an object that it touches, and to one that it moves
FALLING = -6.0  # legs a second squared: about half of gravity
SUPPORTING = 0.5  # the least z of the normal of a surface that can carry weight
SHORTEST_STANCE, SHORTEST_TOUCH, SHORTEST_SWING = 0.06, 0.15, 0.12  # seconds
LONGEST_HOP = 0.4  # seconds without a contact that are a flight, however the captured body accelerates
PIVOT_RATE, PIVOT_ANGLE = 0.6, math.radians(25)  # a standing foot that turns this fast, and this far, pivots


class HumanContacts(NamedTuple):
    """Each array starts with an axis of frames, and all but `flight` go on with one of `REGIONS`."""

    touching: Array
    surfaces: Array  # GROUND, TERRAIN or OBJECT: the nearest
    normals: Array  # (3,) of that surface, in the world
    heights: Array  # above it
    pivoting: Array
    flight: Array  # whether nothing touches, and the body falls freely


def vertical_acceleration(human: HumanModel, at: Array, rate: float) -> Array:
    """(frames,) of the centre of mass, for the joints `at` (frames, bodies, 3)."""
    return rate_of_change(rate_of_change(center_of_mass(human.bodies, at)[:, 2], rate), rate)


def detect_contacts(
    human: HumanModel, at: Array, probes: Array, scene: ContactScene, scale: float, rate: float
) -> HumanContacts:
    """A region touches where it is near a surface and at rest on it. Unless the body falls, something carries it.

    Args:
        at, probes: (frames, bodies or probes, 3), above the floor.
        scale: The scene's metres for one leg.
    """
    heights, kinds, normals = _static_distances(human, probes, scene, scale, rate)
    nearest = np.column_stack([own[heights[:, own].argmin(axis=1)] for own in _PROBES_OF])
    frames = np.arange(len(at))[:, None]
    speeds = _region_speeds(heights, rest_speeds(probes, rate))
    heights, kinds, normals = heights[frames, nearest], kinds[frames, nearest], normals[frames, nearest]

    supports, low = normals[..., 2] > SUPPORTING, np.where(np.arange(len(REGIONS)) < 2, LOW, BODY_LOW)
    touching = (heights < low) & (speeds < SLOW) & supports
    touching[:, HANDS] |= (heights[:, HANDS] < BODY_LOW / 2) & (speeds[:, HANDS] < SLOW / 2)  # on a wall
    _debounce(touching[:, 2:], SHORTEST_SWING * rate, SHORTEST_TOUCH * rate)

    rise, above = vertical_acceleration(human, at, rate), np.where(supports, heights, np.inf)
    flight = np.zeros(len(at), bool)
    for start, stop in intervals(above.min(axis=1) > LOW / 3):
        for first, last in _falling_spans(rise[start:stop], (touching & (heights < LOW / 2))[start:stop].any(axis=1)):
            flight[start + first : start + last] = True
    touching &= ~flight[:, None]
    likeliest = np.argmin(above / low + speeds / (2 * SLOW), axis=1)
    carried = ~(touching & supports).any(axis=1) & ~flight & (above.min(axis=1) < GROUNDED)
    touching[carried, likeliest[carried]] = True
    for region, own in enumerate(touching.T):
        for start, stop in intervals(~own):
            brief = start > 0 and stop < len(own) and stop - start < SHORTEST_SWING * rate
            own[start:stop] = brief and not flight[start:stop].any() and kinds[start - 1, region] == kinds[stop, region]
        for start, stop in intervals(own):
            brief = start > 0 and stop < len(own) and stop - start < SHORTEST_STANCE * rate
            own[start:stop] = not brief or (touching[start:stop].sum(axis=1) == 1).any()

    for start, stop in intervals(~touching.any(axis=1)):  # nothing else explains a short time aloft
        flight[start:stop] |= start > 0 and stop < len(at) and stop - start <= LONGEST_HOP * rate

    if OBJECT in scene.surfaces:
        grips, grip_heights, grip_normals = _grips(human, probes, scene, scale, rate)
        touching[:, HANDS] |= grips
        nearer = grips | ((grip_heights < heights[:, HANDS]) & ~touching[:, HANDS])
        kinds[:, HANDS][nearer], heights[:, HANDS][nearer] = OBJECT, grip_heights[nearer]
        normals[:, HANDS][nearer] = grip_normals[nearer]
    return HumanContacts(touching, kinds, normals, heights, _pivots(human, at, touching, rate), flight)


_PROBES_OF = [np.flatnonzero(region == PROBE_REGIONS) for region in range(len(REGIONS))]


def _static_distances(
    human: HumanModel, probes: Array, scene: ContactScene, scale: float, rate: float
) -> tuple[Array, Array, Array]:
    """Each probe's height over the ground or the terrain, which of them is nearer, and its normal."""
    # Measured from a little lower, a probe that rests on a step is nearer to it than to the next riser.
    lowered = scale * (probes - human.radii[:, None] / 2 * UP)
    distances, normals = scene.distances(TERRAIN, lowered)
    on_terrain = distances < lowered[..., 2] - 1e-6
    heights = np.minimum(distances, lowered[..., 2]) / scale - human.radii / 2
    normals = np.where(on_terrain[..., None], normals, UP)
    if scene.terrain:  # the feet were calibrated where they are lowest, which need not be on the floor
        resting = (rest_speeds(probes[:, :4], rate) < SLOW / 2) & (heights[:, :4] < GROUNDED)
        for foot in (slice(0, 2), slice(2, 4)):
            if (frames := resting[:, foot].all(axis=1)).any():
                heights[:, foot] -= np.median(heights[frames, foot].min(axis=1))
    return heights, np.where(on_terrain, TERRAIN, GROUND), normals


def _region_speeds(heights: Array, speeds: Array) -> Array:
    """(frames, regions): the least speed among each region's lowest probes."""
    lowest = [heights[:, own] < heights[:, own].min(axis=1, keepdims=True) + LOW / 2 for own in _PROBES_OF]
    return np.column_stack(
        [speeds[:, own].min(1, where=low, initial=np.inf) for own, low in zip(_PROBES_OF, lowest, strict=True)]
    )


def _falling_spans(rise: Array, resting: Array) -> list[tuple[int, int]]:
    """The flights within a time aloft: all of it if the body falls throughout, and else the parts with no rest."""
    if rise.mean() < FALLING:
        return [(0, len(rise))]
    spans = intervals(~resting)
    return [(a, b) for a, b in spans if rise[a:b].mean() < 0.7 * FALLING and rise[a:b].min() < FALLING]


def _debounce(flags: Array, shortest_gap: float, shortest_run: float) -> None:
    """In each column, close the gaps and then drop the runs that have fewer frames than these."""
    for own in flags.T:
        for value, shortest in ((False, shortest_gap), (True, shortest_run)):
            for start, stop in intervals(own == value):
                if start > 0 and stop < len(own) and stop - start < shortest:
                    own[start:stop] = not value


def _grips(human: HumanModel, probes: Array, scene: ContactScene, scale: float, rate: float) -> tuple[Array, ...]:
    """For each hand (frames, 2): whether it holds the object, its distance from it, and the normal there."""
    own = np.concatenate(_PROBES_OF[HANDS])
    points = scale * probes[:, own]
    distances, normals = scene.distances(OBJECT, points)
    heights = (distances / scale - human.radii[own]).reshape(len(probes), 2, -1).min(axis=2)
    speeds = rest_speeds(scene.local(OBJECT, points) / scale, rate).reshape(len(probes), 2, -1).min(axis=2)
    assert scene.object_poses is not None
    moves = length(rate_of_change(scene.object_poses[:, :3] / scale, rate))[:, None] > SLOW / 3
    grips = (heights < GRIP) & (speeds < SLOW) | moves & (heights < CARRYING_GRIP) & (speeds < 2 * SLOW)
    _debounce(grips, 3 * SHORTEST_SWING * rate, SHORTEST_TOUCH * rate)
    return grips, heights, unit(normals.reshape(len(probes), 2, -1, 3).sum(axis=2))


def _pivots(human: HumanModel, at: Array, touching: Array, rate: float) -> Array:
    """(frames, regions): where a foot turns about the vertical while it stands."""
    ankles, toes = at[:, human.soles[:, 0]], at[:, human.soles[:, 1]]
    across = unit(at[:, human.limbs[0, 0]] - at[:, human.limbs[1, 0]])[:, None]
    # The heading of a foot that points down is noise, and the hips' takes over.
    ahead = unit(toes - ankles)
    level = np.clip(2.5 * length(ahead[..., :2]) - 0.75, 0.0, 1.0)[..., None]
    heading = level * unit(ahead * (1, 1, 0)) + (1 - level) * cross(across, UP)
    yaw = gaussian_filter1d(
        np.unwrap(np.arctan2(heading[..., 1], heading[..., 0]), axis=0), 0.04 * rate, axis=0, mode="nearest"
    )
    turning, result = rate_of_change(yaw, rate), np.zeros_like(touching)
    for side in range(2):
        for sign in (1, -1):
            for start, stop in intervals(touching[:, FEET][:, side] & (sign * turning[:, side] > PIVOT_RATE)):
                result[start:stop, side] = np.ptp(yaw[start:stop, side]) > PIVOT_ANGLE
    return result
