"""Compare a replay's commands with those in a bag, both read as they come."""

import math
from typing import Any

import numpy as np

from wbik_core.arrays import Array
from wbik_core.config.build import Output
from wbik_core.errors import InputError
from wbik_ros.bags.reader import Bag
from wbik_ros.cdr.types import FORWARD, TRAJECTORY
from wbik_ros.conversions import xyz
from wbik_ros.replay.checks import CheckResult, LimitCheck
from wbik_ros.replay.setup import ReplaySetup
from wbik_ros.replay.trace import Envelope, TickBlock

NAME = "expected commands"
TWIST = [f"cmd_vel {part}.{axis}" for part in ("linear", "angular") for axis in "xyz"]


class ExpectedTopic:
    """The expected commands of one topic that are near the ticks being compared."""

    def __init__(self, bag: Bag, topic: str, names: list[str], columns: list[int]) -> None:
        self.topic, self.names, self.columns, self._kind = topic, names, columns, bag.topics[topic].type
        self._decode = bag.decoder(topic)
        self.times: list[float] = [-math.inf]
        self._values: list[Any] = [np.full(len(names), math.nan)]
        self.began = {True: math.inf, False: math.inf}  # when the replay, or the bag, first sent alone

    def take(self, time: float, data: bytes) -> None:
        message: Any = self._decode(data)
        if message is None or (self._kind == TRAJECTORY and not message.points):
            return
        if self._kind == TRAJECTORY:
            values = message.points[-1].positions
            if message.joint_names != self.names:
                by_name = dict(zip(message.joint_names, values, strict=False))
                values = [by_name[name] for name in self.names if name in by_name]
        elif self._kind == FORWARD:
            values = message.data
        else:
            values = [*xyz(message.twist.linear), *xyz(message.twist.angular)]
        if len(values) != len(self.names):
            raise InputError(f"the expected command on {self.topic} at {time:.3f} s is not for the config's joints")
        self.times.append(time)
        self._values.append(values)

    def around(self, time: Array, reach: float) -> tuple[Array, Array, Array]:
        """The least and greatest command in force within `reach` of each time, and the age of the latest."""
        times, values = np.array(self.times), np.array([*self._values, self._values[-1]])
        values[1:] = np.where(np.isfinite(values[1:]), values[1:], math.inf)
        first, last = np.searchsorted(times, time - reach, "right") - 1, np.searchsorted(times, time + reach, "right")
        edges = np.column_stack([first, last]).ravel()
        del self.times[1 : first[-1]], self._values[1 : first[-1]]
        return np.fmin.reduceat(values, edges)[::2], np.fmax.reduceat(values, edges)[::2], time - times[last - 1]


class CommandComparison:
    """Checks that at every tick, each joint's latest command is near one that the bag has at about that time."""

    def __init__(self, bag: Bag, setup: ReplaySetup) -> None:
        self._bag, self._setup, self._reach = bag, setup, setup.options.time_tolerance
        self._silence = max(setup.config["state_timeout"], 2 * setup.controller.solver.dt) + self._reach
        self._streams = {stream.topic: stream for stream in map(self._stream, setup.outputs)}
        if setup.config["base.commanded"]:
            kind, count = "geometry_msgs/msg/TwistStamped", len(setup.robot.joint_names)
            topic = self._find("cmd_vel", kind)
            self._streams[topic] = ExpectedTopic(bag, topic, TWIST, list(range(count, count + 6)))
        names = [name for stream in self._streams.values() for name in stream.names]
        self.expected = Envelope(names, setup.bag.duration)
        self.bound = LimitCheck(NAME, "rad or m off", Envelope(names, setup.bag.duration), setup.options.tolerance)
        self._messages = bag.raw(self._streams)
        self._read = self._last_sent = -math.inf
        self._unmatched: CheckResult | None = None

    def add(self, block: TickBlock) -> None:
        time, commands = block.time, np.hstack([block.positions, block.twist])
        self._read_until(time[-1] + self._reach)
        sent = np.maximum.accumulate(np.where(block.sent, time, self._last_sent))
        self._last_sent, differences, middles = float(sent[-1]), [], []
        for stream in self._streams.values():
            low, high, age = stream.around(time, self._reach)
            own = commands[:, stream.columns]
            differences.append(np.maximum(np.maximum(low - own, own - high), 0.0))
            middles.append((low + high) / 2)
            for alone, replay in (
                (block.sent & (age > self._silence), True),
                (time - age > sent + self._silence, False),
            ):
                self._watch_silence(stream, time, alone, replay, np.isinf(age if replay else sent))
        self.expected.add(time, np.hstack(middles))
        self.bound.add(time, np.hstack(differences))

    def result(self) -> CheckResult:
        last = self._last_sent + self._silence
        self._read_until(last)
        if self._read > last and self._read != math.inf:
            self._mismatch(self._last_sent, "the replay's commands end, and the expected ones go on")
        if self._bag.damage:
            return CheckResult(NAME, False, f"{self._bag.path} is incomplete: {'; '.join(self._bag.damage)}")
        failures = [check for check in (self.bound.failure and self.bound.result(), self._unmatched) if check]
        return min(
            failures, key=lambda check: check.time or 0.0, default=self.bound.result() or CheckResult(NAME, False, "")
        )

    def _watch_silence(self, stream: ExpectedTopic, time: Array, alone: Array, replay: bool, never: Array) -> None:
        """Fail where only one side sends. Either may begin a little before the other."""
        stream.began[replay] = min(stream.began[replay], time[alone].min(initial=math.inf))
        if (late := alone & (~never | (time > stream.began[replay] + self._silence))).any():
            sides = "the replay sends commands and none are expected" if replay else "expected commands are not sent"
            self._mismatch(float(time[late][0]), f"{sides} on {stream.topic}")

    def _mismatch(self, time: float, what: str) -> None:
        if self._unmatched is None or time < (self._unmatched.time or 0.0):
            self._unmatched = CheckResult(NAME, False, f"first at {time:.3f} s: {what}", time)

    def _read_until(self, end: float) -> None:
        while self._read <= end:
            if (entry := next(self._messages, None)) is None:
                self._read = math.inf
            else:
                self._read = (entry[1] - self._setup.bag.start) * 1e-9
                self._streams[entry[0]].take(self._read, entry[2])

    def _stream(self, output: Output) -> ExpectedTopic:
        kind = FORWARD if output.forward else TRAJECTORY
        return ExpectedTopic(self._bag, self._find(output.topic, kind), output.joints, output.indices)

    def _find(self, name: str, kind: str) -> str:
        """A recording has the remapped name, and an earlier replay's output the plain one."""
        bag, own = self._bag, self._setup.bag
        if bag.end < own.start or bag.start > own.end:
            raise InputError(f"{bag.path} is from another time than {own.path}, so it is not of the same run")
        for topic in (self._setup.topics(name), self._setup.topics.resolve(name)):
            if bag.has(topic, kind):
                return topic
        raise InputError(
            f"{bag.path} has no commands on {self._setup.topics(name)}" + "".join(f"; {d}" for d in bag.damage)
        )
