"""The loop's pace, on a clock that the test moves."""

from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from wbik_ros import loop


class Bench:
    def __init__(self, monkeypatch, busy):
        self.now, self.ticks, self.waits, self.node = 0.0, [], [], Mock()
        self.node.get_clock().ros_time_is_active = False
        monkeypatch.setattr(loop, "time", SimpleNamespace(monotonic=lambda: self.now))
        self.loop = loop.RateLoop(self.node, 100, lambda: self.ticks.append(self.now), busy=busy)

    def spin_once(self, timeout_sec):
        self.waits.append(timeout_sec)
        self.now += timeout_sec + 1e-4

    def run_until(self, end):
        while self.now < end:
            self.loop.spin_once(self)


@pytest.mark.parametrize("busy", [False, True])
def test_it_keeps_its_phase_and_drops_the_periods_that_it_missed(monkeypatch, busy):
    bench = Bench(monkeypatch, busy)
    bench.run_until(0.0301)
    bench.now = 1.005
    bench.run_until(1.02)
    assert bench.ticks == pytest.approx([0, 0.01, 0.02, 0.03, 1.005, 1.01, 1.02], abs=3e-4)
    assert min(bench.waits) == 0
    assert (max(bench.waits) == 0) == busy


def test_simulated_time_hands_the_ticks_back_to_the_timer(monkeypatch):
    bench = Bench(monkeypatch, False)
    timer = bench.node.create_timer.return_value
    bench.loop.spin_once(bench)
    assert (timer.cancel.call_count, timer.reset.call_count) == (1, 0)
    bench.node.get_clock().ros_time_is_active = True
    bench.run_until(1.0)
    assert (timer.cancel.call_count, timer.reset.call_count, len(bench.ticks)) == (1, 1, 1)
