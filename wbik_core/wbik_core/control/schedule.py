"""The times at which commands are due, for a trajectory controller that shares the clock."""

import math

import numpy as np

from wbik_core.arrays import Array

WINDOW = 1.0  # seconds over which the freshest joint state shows the clocks' offset
STRETCH = 0.1, 1.5  # the coefficients of d and d^3 by which an interval grows, for a lead that is short by the share d


class Schedule:
    """The latest commands, each due one period after the last and about `lookahead` periods after it was made.

    A controller that interpolates between them at its own time gives the same motion however messages arrive.
    No interval is shorter than a period while the robot moves, so the limits hold; late ticks stretch them.

    Attributes:
        times: (n,) seconds, increasing.
        positions: (n, joints), the newest last.
        synchronized: Whether the joint states' stamps agree with the clock, or say nothing.
    """

    def __init__(self, dt: float, lookahead: float) -> None:
        self._dt, self._lead, self.length = dt, lookahead * dt, math.ceil(lookahead) + 2
        self.forget()

    def forget(self) -> None:
        """Drop the commands and the clock offset, as after the clock has gone back."""
        self.clear()
        self.synchronized, self._ages, self._window_end = True, [math.inf, math.inf], -math.inf

    def clear(self) -> None:
        self.times: list[float] = []
        self.positions: Array = np.zeros((0, 0))

    def note_stamp(self, now: float, stamp: float) -> None:
        """Take the stamp of a joint state that has just arrived."""
        if now >= self._window_end:
            self._ages, self._window_end = [self._ages[1], math.inf], now + WINDOW
        self._ages[1] = min(self._ages[1], now - stamp)
        self.synchronized = -self._lead / 2 < min(self._ages) < self._lead

    def add(self, now: float, positions: Array, duration: float, at_rest: bool) -> None:
        """Append the command made at `now`. One with a longer `duration` than the usual stands alone."""
        if duration > self._lead or not self.times:
            self.times, self.positions = [now + duration], positions[None].copy()
            return
        last, dt = self.times[-1], self._dt
        short = (now + self._lead - (last + dt)) / self._lead
        if last < now:  # the controller has run out of points, and waits at the last
            due = now + self._lead
        elif short < -dt / self._lead and at_rest:
            due = last + dt / 2
        else:
            short = max(short - 0.5 * dt / self._lead, 0.0)  # ticks are always a little late
            due = last + dt * (1 + STRETCH[0] * short + STRETCH[1] * short**3)
        self.times = [*self.times[1 - self.length :], due]
        self.positions = np.concatenate((self.positions[1 - self.length :], positions[None]))
