"""Feed a bag's messages to the controller, and tick it, in the order of bag time."""

import itertools
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from wbik_core.control.status import Command, State
from wbik_core.errors import WbikError
from wbik_ros.bags.topics import ENABLE, REST, REWIND
from wbik_ros.cdr.types import STATUS, TRANSFORMS
from wbik_ros.replay.setup import ReplaySetup
from wbik_ros.replay.simulation import SimulatedRobot

BATCH = 200  # messages

Handler = Callable[[float, Any], None]


class ReplayTick(NamedTuple):
    """One tick of a replay, with its command."""

    time: int  # log time in nanoseconds
    now: float  # the controller's time
    command: Command | None


class BagPlayer:
    """Gives a bag's messages to the controller and ticks it. `first_refusal` is a log time and a message."""

    def __init__(self, setup: ReplaySetup) -> None:
        self._setup, self._controller = setup, setup.controller
        self.first_refusal: tuple[int, str] | None = None
        self._rewound, self._last_now = 0, 0.0
        self._recorded_on, self._enabling = True, False
        self._simulation: SimulatedRobot | None = None
        handlers: dict[str, tuple[str, Handler]] = {entry.topic: (entry.type, entry.handle) for entry in setup.inputs}
        handlers["/tf"] = TRANSFORMS, setup.transforms.add
        handlers["/tf_static"] = TRANSFORMS, partial(setup.transforms.add, static=True)
        if setup.recorded_by_node:
            handlers[ENABLE] = "std_msgs/msg/Bool", self._take_enable
            handlers[REST] = "std_msgs/msg/Bool", lambda now, _: self._controller.go_to_rest(now)
            handlers[REWIND] = "std_msgs/msg/Int64", self._take_rewind
        else:
            handlers["~/status"] = STATUS, self._take_status
        if setup.options.simulate:
            self._simulate(handlers)
        self._handlers = {
            setup.topics(name): handle
            for name, (message_type, handle) in handlers.items()
            if setup.bag.has(setup.topics(name), message_type)
        }
        self._decoders = {topic: setup.bag.goal_decoder(topic) for topic in self._handlers}
        if (states := setup.topics("joint_states")) in self._decoders:
            self._decoders[states] = setup.bag.decoder(states)

    def ticks(self) -> Iterator[ReplayTick]:
        """A message is handled before a tick of the same time, unless the node itself recorded their order."""
        bag, tick_topic = self._setup.bag, self._setup.tick_topic
        regular = (bag.start + round(count * 1e9 * self._controller.solver.dt) for count in itertools.count())
        due = deque([] if tick_topic else [next(regular)])

        def ticks_before(time: int) -> Iterator[ReplayTick]:
            while due and due[0] < time:
                yield self._tick(due.popleft())
                if not tick_topic:
                    due.append(next(regular))

        for topic, time, message in self._messages():
            yield from ticks_before(time + bool(self._setup.recorded_by_node and tick_topic))
            if topic == tick_topic:
                due.append(time)
            elif message is not None:
                with suppress(WbikError):  # the controller counts it
                    self._handlers[topic]((time - self._rewound) * 1e-9, message)
                if self._controller.refused and not self.first_refusal:
                    self.first_refusal = time, self._controller.last_refusal
        yield from ticks_before(bag.end + 1)

    def _messages(self) -> Iterator[tuple[str, int, Any]]:
        """Decoded a batch ahead, since between ticks the processor's caches are cold."""
        stream, decoders = self._setup.bag.raw({*self._handlers, self._setup.tick_topic}), self._decoders
        while batch := list(itertools.islice(stream, BATCH)):
            yield from [(topic, time, topic in decoders and decoders[topic](data)) for topic, time, data in batch]

    def _simulate(self, handlers: dict[str, tuple[str, Handler]]) -> None:
        setup = self._setup
        self._simulation = simulation = SimulatedRobot(self._controller, setup.first, setup.options.lag)
        handlers["joint_states"] = handlers["joint_states"][0], simulation.take_joint_states
        if simulation.drives and setup.bag.has(topic := setup.topics("odom"), handlers.pop("odom")[0]):
            for _, _, message in setup.bag.messages([topic]):
                simulation.place(message)
                break
        if not setup.tick_topic:
            self._tick(setup.bag.start - round(1e9 * self._controller.solver.dt))  # a goal may be the first message

    def _tick(self, time: int) -> ReplayTick:
        now = (time - self._rewound) * 1e-9
        if now < self._last_now:
            self._setup.transforms.clear()
        self._last_now = now
        if self._simulation:
            with suppress(WbikError):  # the status counts it
                self._simulation.measure(now)
        if self._enabling:
            with suppress(WbikError):
                self._controller.enable(now)
                self._enabling = False
        command = self._controller.tick(now)
        if self._simulation:
            self._simulation.follow(command)
        return ReplayTick(time, now, command)

    def _take_enable(self, now: float, message: Any) -> None:
        if message.data:
            self._controller.enable(now)
        else:
            self._controller.disable()

    def _take_rewind(self, _: float, message: Any) -> None:
        self._rewound = message.data

    def _take_status(self, _: float, message: Any) -> None:
        """Bags hold no service calls, but the recorded status shows when the node was enabled."""
        on = message.state in (State.ACTIVE, State.HOLDING)
        if on != self._recorded_on:
            self._recorded_on = self._enabling = on
            if not on:
                self._controller.disable()
