"""The moving average that limits jerk."""

from collections import deque

import numpy as np

from wbik_core.arrays import Array
from wbik_core.model.robot import Robot
from wbik_core.motion.coordinates import difference, normalized


class MovingAverage:
    """Averages the last `count` configurations of a solver, which runs ahead of the average.

    The position, velocity and acceleration limits are convex, so the average keeps them too.
    """

    def __init__(self, robot: Robot, count: int) -> None:
        self._robot = robot
        self._ahead: deque[Array] = deque(maxlen=count)
        self._last: Array | None = None  # the last average

    def reset(self) -> None:
        self._last = None

    def lead(self, q: Array, previous: Array) -> Array:
        """Where the solver is while the robot is at q. After a reset it is taken to have held the step `previous`."""
        if self._last is None:
            count = self._ahead.maxlen or 1
            self._ahead.extend(self._robot.integrate(q, previous, k - (count - 1) / 2) for k in range(count))
        elif (shift := q - self._last).any():
            self._ahead.extend([normalized(self._robot, each + shift) for each in self._ahead])
        self._last = q.copy()
        return self._ahead[-1]

    def add(self, q: Array, ahead: Array) -> tuple[Array, Array]:
        """Take the solver's next configuration. Returns the new average, and the step to it from q."""
        self._ahead.append(ahead)
        window = np.array(self._ahead)
        self._last = normalized(self._robot, np.clip(window.mean(axis=0), window.min(axis=0), window.max(axis=0)))
        return self._last, difference(self._robot, q, self._last)
