"""Tell from the newest frames whether a human's feet stand. Lengths are in legs, and speeds in legs a second."""

import numpy as np

from wbik_core.arrays import Array
from wbik_core.retarget.human.contact_detection import GROUNDED, LOW, SLOW
from wbik_core.retarget.human.model import HumanModel
from wbik_core.retarget.parts import length


def sole_heights(human: HumanModel, at: Array) -> Array:
    """(frames, 2): how far the heel or the toe, whichever is lower, is above where it stands."""
    return np.asarray((at[:, human.soles, 2] - human.levels).min(axis=2))


def foot_speeds(human: HumanModel, at: Array, velocities: Array) -> Array:
    """(frames, 2): the speed of the heel or the toe, whichever is slower among those that are low."""
    raised = at[:, human.soles, 2] - human.levels
    raised -= raised.min(axis=2, keepdims=True)
    return np.asarray(np.where(raised < LOW / 2, length(velocities[:, human.soles]), np.inf).min(axis=2))


def standing(heights: Array, speeds: Array, falling: Array) -> Array:
    """(frames, 2): the feet that are low and slow; if neither is and the body does not fall, the likelier one."""
    stands = (heights < LOW) & (speeds < SLOW)
    likelier = np.argmin(heights / LOW + speeds / (2 * SLOW), axis=1)
    carried = ~stands.any(axis=1) & ~falling & (heights.min(axis=1) < GROUNDED)
    stands[carried, likelier[carried]] = True
    return np.asarray(stands)
