"""Which topics are read at which tick."""

from collections import deque

import numpy as np
import pytest

from wbik_ros.controller.polling import PolledTopic, Poller
from wbik_ros.inputs import InputTopic


class Inbox:
    """Twelve topics, of which the first is reliable."""

    def __init__(self, rate):
        self.queues, self.reads, self.received = [deque() for _ in range(12)], 0, []
        topics = [
            PolledTopic(InputTopic(str(index), "", print, 3, index == 0), lambda queue=queue: self.take(queue), bytes)
            for index, queue in enumerate(self.queues)
        ]
        self.poller = Poller(
            topics, rate, lambda topic, data, at: self.received.append((int(topic.entry.topic), data, at))
        )

    def take(self, queue):
        self.reads += 1
        return (queue.popleft(), None) if queue else None


@pytest.mark.parametrize("rate", [10, 200, 399, 500, 1000, 5000])
def test_no_message_is_lost_or_waits_for_more_than_five_milliseconds(rate):
    rng, inbox, sent = np.random.default_rng(rate), Inbox(rate), []
    chances = [0.3 / rate, 0.5, *[0.5 / rate] * 10]
    for tick, arrivals in enumerate(rng.random((6 * rate, 12)) < chances, 1):
        for index in np.flatnonzero(arrivals).tolist():
            inbox.queues[index].append(tick)
            sent.append((index, tick))
        inbox.poller.poll(tick, everything=tick == 6 * rate)
    assert sorted(entry[:2] for entry in inbox.received) == sorted(sent)
    previous = {}
    for index, tick, at in inbox.received:
        streaming = tick - previous.get(index, -rate) < rate
        assert at == tick if index == 0 or streaming else at - tick < 0.005 * rate
        previous[index] = at


def test_quiet_topics_take_turns_and_are_all_read_in_order_when_one_has_a_message():
    inbox = Inbox(1000)
    for _ in range(1000):
        inbox.poller.poll(1)
    inbox.reads = 0
    for _ in range(100):
        inbox.poller.poll(1)
    assert inbox.reads == 100 + 11 * 20
    for queue in inbox.queues[1:]:
        queue.extend(b"abcd")
    inbox.poller.poll(2)
    assert inbox.received == [(index, data, 2) for index in range(1, 12) for data in b"abc"]


def test_messages_from_before_simulated_time_are_dropped():
    inbox = Inbox(200)
    inbox.queues[3].append(b"early")
    inbox.poller.poll(0)
    inbox.poller.poll(1)
    assert inbox.received == []
