"""Faults in real processes over DDS. Each must be named in the status, cause no bad command, and pass."""

import pytest

from wbik_ros.replay.testing import assert_replay
from wbik_tests.faults.day import STATE_FAULTS, Day
from wbik_tests.graph import Graph
from wbik_tests.needs import needs

RATE = 50  # which a busy machine can hold; `make soak` has the same faults at 200 Hz
FAULTS = [
    *(f"joint_states {name}" for name in STATE_FAULTS),
    "blocked joint",
    "second publisher",
    "blocked goal",
    "node frozen",
    "goal flood",
    "stale goal",
    "teleported goal",
    "obstacle on the goal",
    "jog cut off",
    "path interrupted",
    "motion past the limits",
    "IK server saturated",
    "robot restarted",
]


def assert_survived(day):
    day.recover()
    assert day.watch.violations() == []
    assert day.controller.poll() is None
    assert "Traceback" not in day.graph.log.read_text()


class TestOnTheWallClock:
    @pytest.fixture(scope="class")
    @staticmethod
    def day(tmp_path_factory):
        with Graph(tmp_path_factory.mktemp("day")) as graph:
            yield Day(graph, rate=RATE)

    @pytest.mark.parametrize("fault", FAULTS)
    def test_fault(self, day, fault):
        day.faults[fault]()
        assert_survived(day)

    @needs("tf2_ros")
    def test_a_frame_that_tf_loses(self, day):
        day.lose_a_frame()
        assert_survived(day)


def test_the_clock_jumps_both_ways_and_the_recording_of_that_replays_exactly(graph):
    bag = graph.folder / "bag"
    day = Day(graph, sim_time=True, rate=RATE, record=str(bag))
    for seconds in (-500, 30, -0.5, 3):
        day.shift_the_clock(seconds)
        assert_survived(day)
    day.controller.terminate()
    assert day.controller.wait(60) == 0
    result = assert_replay(bag, config=day.rig.file, expect=bag, tolerance=0)
    assert any("the clock went back" in event for _, event in result.events)
