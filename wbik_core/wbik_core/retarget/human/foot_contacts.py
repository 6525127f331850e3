"""Tell when a human's feet stand. Lengths are in leg lengths, and speeds in those a second."""

import numpy as np
from scipy.ndimage import grey_opening

from wbik_core.arrays import Array
from wbik_core.motion.contacts import intervals
from wbik_core.retarget.human.model import HumanModel
from wbik_core.retarget.parts import length

LOW = 0.07  # a foot that is slow stands up to this far above the floor, since captures are no better
SLOW = 0.45
GROUNDED = 0.12  # unless the body falls, a foot that is this low carries it, however it moves
FALLING = -6.0  # about half of gravity
SPAN = 0.033  # seconds over which speeds are taken
SHORTEST_STANCE, SHORTEST_SWING, LONGEST_FLIGHT = 0.06, 0.12, 0.9


def sole_heights(actor: HumanModel, at: Array) -> Array:
    """(frames, 2): how far the heel or the toe, whichever is lower, is above where it stands."""
    return np.asarray((at[:, actor.soles, 2] - actor.levels).min(axis=2))


def foot_speeds(actor: HumanModel, at: Array, velocities: Array) -> Array:
    """(frames, 2): the speed of the heel or the toe, whichever is slower among those that are low."""
    raised = at[:, actor.soles, 2] - actor.levels
    raised -= raised.min(axis=2, keepdims=True)
    return np.asarray(np.where(raised < LOW / 2, length(velocities[:, actor.soles]), np.inf).min(axis=2))


def standing(heights: Array, speeds: Array, falling: Array) -> Array:
    """(frames, 2): the feet that are low and slow; if neither is and the body does not fall, the likelier one."""
    stands = (heights < LOW) & (speeds < SLOW)
    likelier = np.argmin(heights / LOW + speeds / (2 * SLOW), axis=1)
    carried = ~stands.any(axis=1) & ~falling & (heights.min(axis=1) < GROUNDED)
    stands[carried, likelier[carried]] = True
    return np.asarray(stands)


def floor_heights(actor: HumanModel, at: Array, rate: float) -> Array:
    """(frames,): a floor that drifts, as in captures from video. Nobody is above it for longer than a leap."""
    lowest = np.minimum(sole_heights(actor, at).min(axis=1), at[:, actor.limbs, 2].min(axis=(1, 2)))
    return np.asarray(grey_opening(lowest, 2 * round(LONGEST_FLIGHT * rate / 2) + 1))


def detect_contacts(actor: HumanModel, at: Array, rate: float) -> tuple[Array, Array]:
    """Whether each foot stands, and its height above a floor that is wherever it stands. Both are (frames, 2)."""
    reach = max(1, round(SPAN * rate))
    climb = _rate_of_change(at[:, actor.limbs[:2, 0], 2].mean(axis=1), reach, reach, rate)
    rise = _rate_of_change(climb, reach, reach, rate)
    # A foot that has been still up to a frame, or is still from there on, stands in it.
    speeds = np.minimum(
        *(foot_speeds(actor, at, _rate_of_change(at, *span, rate)) for span in ((reach, 0), (0, reach)))
    )
    heights = sole_heights(actor, at)
    aloft = heights.min(axis=1) > LOW / 3
    falling = np.zeros(len(at), bool)
    for start, stop in intervals(aloft):  # from take-off to landing the body keeps gaining downward speed
        falling[start:stop] = rise[start:stop].mean() < FALLING / 2 and rise[start:stop].min() < FALLING
    stands = standing(heights, speeds, falling | (rise < FALLING)) & ~falling[:, None]
    frames = np.arange(len(at))
    for side in range(2):
        own = stands[:, side]
        for start, stop in intervals(~own):
            brief = start > 0 and stop < len(own) and stop - start < SHORTEST_SWING * rate
            own[start:stop] = brief and not falling[start:stop].any()
        for start, stop in intervals(own):
            brief = start > 0 and stop < len(own) and stop - start < SHORTEST_STANCE * rate
            own[start:stop] = not brief or not stands[start:stop, 1 - side].all()
        if own.any():
            heights[:, side] -= np.interp(frames, frames[own], heights[own, side])
    return stands, np.maximum(heights, 0.0)


def _rate_of_change(values: Array, back: int, ahead: int, rate: float) -> Array:
    before = np.clip(np.arange(len(values)) - back, 0, max(len(values) - 1 - back - ahead, 0))
    after = np.minimum(before + back + ahead, len(values) - 1)
    seconds = np.maximum(after - before, 1).reshape(-1, *[1] * (values.ndim - 1)) / rate
    return np.asarray((values[after] - values[before]) / seconds)
