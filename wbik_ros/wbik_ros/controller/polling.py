"""Read the controller's subscriptions at each tick."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from wbik_ros.inputs import InputTopic
from wbik_ros.rclpy_internals import Take

QUIET_AFTER = 1.0  # seconds of ticks without a message
QUIET_PERIOD = 0.005  # the most seconds of ticks between two reads of a quiet topic


class PolledTopic(NamedTuple):
    """An input, and the functions that take and decode its messages."""

    entry: InputTopic
    take: Take
    decode: Callable[[bytes], Any]


class Poller:
    """Reads the topics in their order. Above 200 Hz the quiet ones take turns, since even an empty read takes time.

    When a quiet topic has a message all are read, so that those sent before it on other topics are not left behind.
    The reliable topics, such as the obstacles, are read at every tick.

    Args:
        receive: Is given a topic, a message's bytes and the time.
    """

    def __init__(
        self, topics: Sequence[PolledTopic], rate: float, receive: Callable[[PolledTopic, bytes, int], None]
    ) -> None:
        self._topics, self._receive = topics, receive
        self._turns, self._patience = max(int(rate * QUIET_PERIOD), 1), int(rate * QUIET_AFTER)
        self._ticks = 0
        self._busy_until = [math.inf if topic.entry.reliable else self._patience for topic in topics]  # in ticks

    def poll(self, at: int, *, everything: bool = False) -> None:
        """Pass on what has arrived, unless `at` is zero: then simulated time has not begun, and it is dropped."""
        self._ticks = ticks = self._ticks + 1
        turns, early = self._turns, {}
        if turns > 1:
            for index in range(ticks % turns, len(self._topics), turns):
                if self._busy_until[index] < ticks and (taken := self._topics[index].take()):
                    early[index] = taken
        everything = everything or turns == 1 or bool(early)
        for index, topic in enumerate(self._topics):
            if everything or ticks <= self._busy_until[index]:
                taken, room = early.get(index) or topic.take(), topic.entry.depth
                if taken:
                    self._busy_until[index] = max(self._busy_until[index], ticks + self._patience)
                while taken:
                    room -= 1
                    if at:
                        self._receive(topic, taken[0], at)
                    taken = topic.take() if room else None
