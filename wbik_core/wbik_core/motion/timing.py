"""Timing a smooth curve of configurations, from rest to rest."""

from bisect import bisect_right
from dataclasses import dataclass

import numpy as np

from wbik_core.arrays import Array
from wbik_core.kernels import time_path

MOST_ACCELERATION = 1e3  # stands in for no limit


@dataclass(slots=True, eq=False)
class TimedPath:
    """Configurations at equal intervals of time, from rest to rest."""

    times: Array  # (n,) seconds from the start
    q: Array  # (n, nq)

    @property
    def duration(self) -> float:
        return float(self.times[-1])


class Timing:
    """The quickest pass along a curve that keeps velocity and acceleration limits, to the accuracy of its samples.

    Args:
        points: (n, m) samples of a smooth curve, at equal steps of its parameter; three or more.
        velocity, acceleration: (m,) limits.

    Attributes:
        times: (n,) when it is at each sample.
    """

    def __init__(self, points: Array, velocity: Array, acceleration: Array) -> None:
        steps, squared = np.diff(np.ascontiguousarray(points), axis=0), np.empty(len(points))
        bends = np.diff(steps, axis=0)
        tangents = np.vstack([steps[:1], steps[:-1] + bends / 2, steps[-1:]])
        curvatures = np.vstack([bends[:1], bends, bends[-1:]])
        time_path(tangents, curvatures, np.array(velocity), np.minimum(acceleration, MOST_ACCELERATION), squared)
        speeds = np.sqrt(squared)
        self.times = np.concatenate([[0.0], np.cumsum(2 / (speeds[:-1] + speeds[1:]))])
        self._times, self._speeds = self.times.tolist(), speeds.tolist()

    @property
    def duration(self) -> float:
        return float(self._times[-1])

    def parameter(self, time: float) -> float:
        """Where it is at a time, in samples from the first."""
        times, speeds = self._times, self._speeds
        if (index := bisect_right(times, time) - 1) == len(times) - 1:
            return float(index)
        since = time - times[index]
        gained = (speeds[index + 1] - speeds[index]) * since / (times[index + 1] - times[index])
        return float(index + since * (speeds[index] + gained / 2))
