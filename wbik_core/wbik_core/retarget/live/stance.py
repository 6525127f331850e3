"""Tell from the newest frames whether a human's feet stand. Lengths are in legs, and speeds in legs a second."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from wbik_core.arrays import Array
from wbik_core.retarget.human.contact_detection import FALLING, GROUNDED, LOW, SLOW
from wbik_core.retarget.human.model import HumanModel
from wbik_core.retarget.human.probes import SPAN

FLOOR_TIME = 0.1  # seconds in which the floor comes to where a foot stands


def sole_heights(human: HumanModel, at: Array) -> Array:
    """(..., 2, 2): how far each foot's heel and toe are above where they stand, for `at` (..., bodies, 3)."""
    return np.asarray(at[..., human.soles, 2] - human.levels)


class _Sample(NamedTuple):
    hips: float  # their mean height
    soles: list[list[list[float]]]  # each foot's heel and toe


class StanceDetector:
    """A foot stands if it is low and slow. If neither is and the body does not fall, the likelier one does.

    It works on floats, since NumPy is ten times as slow on so few.
    """

    def __init__(self, human: HumanModel, fps: float) -> None:
        self._human, self._reach = human, max(1, round(SPAN * fps))
        self._rate, self._floor_gain = fps / self._reach, -math.expm1(-1 / (FLOOR_TIME * fps))
        self._recent: deque[_Sample] = deque(maxlen=2 * self._reach + 1)
        self._floors = [0.0, 0.0]

    @property
    def started(self) -> bool:
        return bool(self._recent)

    def reset(self) -> None:
        self._recent.clear()
        self._floors = [0.0, 0.0]

    def update(self, at: Array) -> tuple[list[bool], list[float]]:
        """Which feet stand in the next frame, `at` (bodies, 3), and their heights above the floor."""
        human, floors, (left, right) = self._human, self._floors, self._human.limbs[:2, 0]
        new = _Sample(float(at[left, 2] + at[right, 2]) / 2, at[human.soles].tolist())
        self._recent.extend([new] * (1 if self._recent else 2 * self._reach + 1))
        old, middle, raised = self._recent[0], self._recent[self._reach], sole_heights(human, at).tolist()
        heights, speeds = list(map(min, raised)), list(map(self._speed, raised, middle.soles, new.soles))
        above = [height - floor for height, floor in zip(heights, floors, strict=True)]
        falling = (new.hips - 2 * middle.hips + old.hips) * self._rate**2 < FALLING and min(above) > LOW / 3
        stands = [not falling and heights[side] < LOW and speeds[side] < SLOW for side in range(2)]
        if not (falling or any(stands)) and min(heights) < GROUNDED:
            stands[min(range(2), key=lambda side: heights[side] / LOW + speeds[side] / (2 * SLOW))] = True
        for side in range(2):
            floors[side] += stands[side] * above[side] * self._floor_gain
        return stands, [0.0 if stands[side] else max(above[side], 0.0) for side in range(2)]

    def _speed(self, heights: list[float], before: list[list[float]], now: list[list[float]]) -> float:
        """Of a foot's heel or toe, whichever is slower among those that are low."""
        low = [index for index in range(2) if heights[index] < min(heights) + LOW / 2]
        return self._rate * min(math.dist(before[index], now[index]) for index in low)
