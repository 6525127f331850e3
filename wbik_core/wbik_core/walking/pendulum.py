"""The linear inverted pendulum, c'' = w^2 (c - p), over a ZMP p that is piecewise linear in time.

Its divergent component of motion (DCM) is xi = c + c' / w, with xi' = w (xi - p). The centre of mass c stays bounded
only if xi is the mean of the future ZMP, weighted by w exp(-w t).
"""

import math
from bisect import bisect_right
from collections.abc import Sequence

import numpy as np

from wbik_core.arrays import Array


class ZmpPlan:
    """A ZMP through `points` (n, k) at `times` (n,) that stays at the last one, and its bounded DCM."""

    def __init__(self, times: Sequence[float], points: Array, omega: float) -> None:
        self._times, self._points, self._omega = list(times), points, omega
        self._slopes = np.diff(points, axis=0) / np.diff(times)[:, None]
        self._excess, dcm = np.zeros_like(self._slopes), points[-1]  # of each piece: xi - p - p' / w at its end
        for index in reversed(range(len(self._slopes))):
            self._excess[index] = dcm - points[index + 1] - self._slopes[index] / omega
            dcm = self.at(times[index])[1]

    def at(self, time: float) -> tuple[Array, Array]:
        """The ZMP and the DCM."""
        index = bisect_right(self._times, time) - 1
        if index >= len(self._slopes):
            return self._points[-1], self._points[-1]
        zmp = self._points[index] + self._slopes[index] * (time - self._times[index])
        decay = math.exp(self._omega * (time - self._times[index + 1]))
        return zmp, zmp + self._slopes[index] / self._omega + self._excess[index] * decay


def dcm_weights(times: Sequence[float], omega: float) -> Array:
    """(n,): the DCM at the first time is these weights times the points of a `ZmpPlan`."""
    return ZmpPlan(times, np.eye(len(times)), omega).at(times[0])[1]


def starting_plan(times: Sequence[float], points: Array, omega: float, dcm: Array) -> ZmpPlan:
    """The plan with its second point moved so that it starts at this DCM."""
    weights, points = dcm_weights(times, omega), points.copy()
    points[1] += (dcm - weights @ points) / weights[1]
    return ZmpPlan(times, points, omega)


def stopping_plan(zmp: Array, end: Array, seconds: float, omega: float, com: Array, velocity: Array) -> ZmpPlan:
    """The plan from `zmp` to `end` that leaves the centre of mass at rest over `end` after `seconds`.

    Its two inner points meet two conditions: on the DCM now, and on the convergent component c - c' / w at the end.
    """
    times = (seconds * np.array([0.0, 0.2, 0.6, 1.0])).tolist()
    forwards = dcm_weights(times, omega)
    backwards = dcm_weights([seconds - time for time in reversed(times)], omega)[::-1]
    wanted = [
        com + velocity / omega - end - forwards[0] * (zmp - end),
        -backwards[0] * (zmp - end) - math.exp(-omega * seconds) * (com - velocity / omega - zmp),
    ]
    inner = end + np.linalg.solve([forwards[1:3], backwards[1:3]], wanted)
    return ZmpPlan(times, np.array([zmp, *inner, end]), omega)
