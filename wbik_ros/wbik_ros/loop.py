"""Call a function at a steady rate, and serve an executor in between."""

import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from rclpy.node import Node

from wbik_ros.rclpy_internals import timer_callback

LONGEST_WAIT = 0.1  # seconds, so that a signal is noticed


class RateLoop:
    """Calls `tick` at a fixed rate: from a timer of the node, or from `spin_once` once that is called.

    On the wall clock `spin_once` keeps the time itself, since a timer of the events executor has to wake two threads.
    Periods that are missed are dropped, and never made up for.

    Args:
        busy: Wait without sleeping. A core that sleeps can take milliseconds to wake, and loses its caches.
    """

    def __init__(self, node: Node, rate: float, tick: Callable[[], None], *, busy: bool = False) -> None:
        self._clock, self._timer = node.get_clock(), node.create_timer(1 / rate, timer_callback(tick))
        with suppress(OSError):  # Linux lengthens every wait by 50 microseconds, even one of zero
            Path("/proc/self/timerslack_ns").write_text("1")
        self._period, self._tick, self._busy = 1 / rate, tick, busy
        self._due: float | None = None  # by time.monotonic; None while the timer ticks

    def spin_once(self, executor: Any) -> None:
        """Serve one callback or wait for one, and then tick if it is time."""
        if self._clock.ros_time_is_active:
            if self._due is not None:
                self._timer.reset()
                self._due = None
            return executor.spin_once(timeout_sec=LONGEST_WAIT)
        if self._due is None:
            self._timer.cancel()
            self._due = time.monotonic()
        wait = 0.0 if self._busy else self._due - time.monotonic()
        executor.spin_once(timeout_sec=min(max(wait, 0.0), LONGEST_WAIT))
        if (late := time.monotonic() - self._due) >= 0:
            self._due += self._period * (1 + late // self._period)
            self._tick()
