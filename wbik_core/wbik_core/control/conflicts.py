"""Notice readings of one joint that come from two sources which disagree."""

import math
from collections import deque

import numpy as np

from wbik_core.arrays import Array

WINDOW = 1.0  # seconds of readings that are looked at
INTERVAL = 0.5  # seconds between two looks
READINGS = 256  # the most that are kept
LEAST_GAP = 0.02  # rad or m, beyond what the joint's speed limit explains
LEAST_REVERSALS = 3


class Conflicts:
    """The latest readings. A joint's are in conflict if they keep leaping to another value, and straight back.

    Args:
        speeds: Each joint's velocity limit.

    Attributes:
        last_leap: When a reading was last not within LEAST_GAP of the one before. Without any there is no conflict.
    """

    def __init__(self, speeds: Array) -> None:
        self._speeds = np.minimum(speeds, 1e3)
        self.readings: deque[tuple[float, Array, Array]] = deque(maxlen=READINGS)  # a time, a match and the positions
        self.last_leap = -math.inf
        self._looked, self._found = -math.inf, np.zeros(len(speeds), bool)

    def mask(self, now: float) -> Array:
        """The joints whose readings are in conflict."""
        if not 0 <= now - self._looked < INTERVAL:
            self._looked, self._found = now, self._look(now)
        return self._found.copy()

    def _look(self, now: float) -> Array:
        if now - self.last_leap >= WINDOW:
            return np.zeros(len(self._speeds), bool)
        recent = [reading for reading in self.readings if 0 <= now - reading[0] < WINDOW]
        times, table = np.array([reading[0] for reading in recent]), np.full((len(recent), len(self._speeds)), np.nan)
        for match in {id(reading[1]): reading[1] for reading in recent}.values():
            rows = [row for row, reading in enumerate(recent) if reading[1] is match]
            table[np.ix_(rows, match[1])] = np.array([recent[row][2] for row in rows])[:, match[0]]
        table[~(np.abs(table) < 1e9)] = np.nan
        found = np.zeros(len(self._speeds), bool)
        spans = np.fmax.reduce(table, initial=-math.inf) - np.fmin.reduce(table, initial=math.inf)
        for joint in np.flatnonzero(spans > LEAST_GAP):
            known = ~np.isnan(table[:, joint])
            changes = (np.diff(table[known, joint]) + math.pi) % math.tau - math.pi  # a driver may wrap its angles
            leaps = np.flatnonzero(np.abs(changes) > LEAST_GAP)
            if len(leaps) > LEAST_REVERSALS:
                too_quick = np.abs(changes[leaps]) > LEAST_GAP + self._speeds[joint] * np.diff(times[known])[leaps]
                back = np.abs(changes[leaps[1:]] + changes[leaps[:-1]]) < 0.25 * np.abs(changes[leaps[1:]])
                found[joint] = np.count_nonzero(back & (too_quick[1:] | too_quick[:-1])) >= LEAST_REVERSALS
        return found
