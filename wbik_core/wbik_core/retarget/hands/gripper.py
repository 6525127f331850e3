"""Open and close a gripper with a human's thumb and index finger."""

import numpy as np

from wbik_core.arrays import Array
from wbik_core.errors import InputError
from wbik_core.kernels import fingers
from wbik_core.retarget.hands.anatomy import HandAnatomy
from wbik_core.retarget.hands.keypoints import INDEX_KNUCKLE, INDEX_TIP, THUMB_TIP
from wbik_core.retarget.parts import length

WIDE = 1.1  # between the human's two fingertips, in lengths of the index finger: the gripper is fully open
STEPS = 65  # at which the opening is measured


class GripperFit:
    """Moves all of a gripper's joints together, so that its opening is in proportion to the human's."""

    def __init__(self, hand: HandAnatomy) -> None:
        self.q, self.bounds = hand.rest.copy(), hand.bounds()
        ends, middle = self.bounds.copy(), self.bounds.mean(axis=0)
        for column in np.flatnonzero(hand.free):  # order each joint's limits from open to closed
            trials = np.tile(middle, (2, 1))
            trials[:, column] = self.bounds[0, column] + np.array([0.45, 0.55]) * np.ptp(self.bounds[:, column])
            start, end = _jaws(hand, trials)
            outward = _jaws(hand, np.array([hand.rest, middle])).sum(axis=0)
            if np.sum((end - start) * (outward - outward.mean(axis=0))) > 0:
                ends[:, column] = ends[::-1, column]
        path = np.linspace(ends[0], ends[1], STEPS)
        gaps = _openings(_jaws(hand, path)) if len(hand.fingers) > 1 else np.linspace(1.0, 0.0, STEPS)
        closed, widest = int(np.argmin(gaps)), int(np.argmax(gaps))
        order = np.linspace(closed, widest, abs(widest - closed) + 1).round().astype(int)
        self._path, self._gaps = path[order].T, np.maximum.accumulate(gaps[order])

    def fit(self, keypoints: Array) -> None:
        size = length(np.diff(keypoints[INDEX_KNUCKLE : INDEX_TIP + 1], axis=0)).sum()
        if not size > 1e-3:
            raise InputError("the keypoints are no hand: the index finger has no length")
        self.open((length(keypoints[INDEX_TIP] - keypoints[THUMB_TIP]) / size - fingers.TOUCH) / (WIDE - fingers.TOUCH))

    def open(self, share: float) -> None:
        gap = self._gaps[0] + share * (self._gaps[-1] - self._gaps[0])
        self.q[:] = np.clip([np.interp(gap, self._gaps, joint) for joint in self._path], *self.bounds)


def _jaws(hand: HandAnatomy, path: Array) -> Array:
    """(steps, jaws, 3): the fingertips along a path. A lone finger closes on the far end of the palm."""
    tips = np.array([[hand.line(finger, q)[-1] for finger in hand.fingers] for q in path])
    if len(hand.fingers) > 1:
        return tips
    return np.concatenate([tips, np.broadcast_to(hand.farthest(0), tips.shape)], axis=1)


def _openings(jaws: Array) -> Array:
    """The distance from the jaw that reaches farthest to the farthest one that faces it when they are open."""
    reach, outward = length(jaws).mean(axis=0), jaws[0] - jaws[-1]
    first = np.argmax(reach)
    facing = (outward @ outward[first] <= 0) & (np.arange(len(reach)) != first)
    return length(jaws[:, first] - jaws[:, np.argmax(np.where(facing, reach, 0.0))])
