"""Describe a bag without a config: topics, rates, gaps, and how its joints fit a model."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from wbik_core.errors import ModelError
from wbik_core.model.robot import Robot
from wbik_ros.bags.reader import Bag
from wbik_ros.bags.topics import TopicResolver
from wbik_ros.cdr.types import JOINT_STATE
from wbik_ros.conversions import seconds

GAP = 5  # a silence of more than this many median periods is a gap
OTHER_CLOCK = 0.25  # seconds between stamps and log times that are worth a note
_BINS = 20  # of the histogram of periods, for each doubling


@dataclass
class PeriodHistogram:
    """A topic's periods, in a histogram whose size does not depend on their number."""

    first: int
    last: int
    longest: tuple[int, int] = (0, 0)  # a period, and when it began
    periods: Counter[int] = field(default_factory=Counter)

    def add(self, time: int) -> None:
        self.periods[round(_BINS * math.log2(max(time - self.last, 1)))] += 1
        if time - self.last > self.longest[0]:
            self.longest = time - self.last, self.last
        self.last = time

    def columns(self, start: int) -> list[str]:
        count, seen = self.periods.total(), 0
        if self.last == self.first:
            return [str(count + 1), "", "", ""]
        median = next(size for size in sorted(self.periods) if (seen := seen + self.periods[size]) >= count / 2)
        gaps = sum(number for size, number in self.periods.items() if size > median + _BINS * math.log2(GAP))
        longest = f"{self.longest[0] * 1e-9:.3f} s at {(self.longest[1] - start) * 1e-9:.3f} s"
        return [str(count + 1), f"{count / (self.last - self.first) * 1e9:.1f}", str(gaps), longest]


class JointLog:
    """The range of each joint in joint_states, and what is untidy about the messages."""

    def __init__(self) -> None:
        self.ranges: dict[str, tuple[float, float]] = {}
        self.anomalies: Counter[str] = Counter()
        self.offset, self._stamp = math.inf, 0.0

    def add(self, time: int, message: Any) -> None:
        stamp = seconds(message.header.stamp)
        anomalies = {
            f"an empty {name} array": not len(getattr(message, name)) for name in ("position", "velocity", "effort")
        }
        anomalies |= {"no stamp": not stamp, "a stamp before the last one": 0 < stamp < self._stamp}
        self._stamp, self.offset = stamp, min(self.offset, time * 1e-9 - stamp if stamp else math.inf, key=abs)
        if len(message.name) != len(message.position):
            anomalies["different numbers of names and positions"] = True
        else:
            for name, position in zip(message.name, message.position.tolist(), strict=True):
                if math.isfinite(position):
                    low, high = self.ranges.get(name, (position, position))
                    self.ranges[name] = min(low, position), max(high, position)
                else:
                    anomalies["a position that is not finite"] = True
        self.anomalies.update(anomaly for anomaly, found in anomalies.items() if found)

    def describe(self, robot: Robot | None) -> list[str]:
        lines = [f"{count} messages have {anomaly}" for anomaly, count in self.anomalies.items()]
        if OTHER_CLOCK < abs(self.offset) < math.inf:
            lines.append(f"header stamps are on another clock, {self.offset:.3f} s from log times")
        if robot is None:
            return [*lines, f"joints: {', '.join(self.ranges)}", "give --urdf to check them against a model"]
        outside = []
        for name, lower, upper in zip(robot.joint_names, robot.limits.lower, robot.limits.upper, strict=True):
            if name in self.ranges and not lower <= (seen := self.ranges[name])[0] <= seen[1] <= upper:
                outside.append(f"{name} ({seen[0]:.4g} to {seen[1]:.4g}; its limits are {lower:.4g} to {upper:.4g})")
        findings = {
            "missing from the model": [name for name in self.ranges if name not in robot.description.joints],
            "in the model but never heard": [name for name in robot.joint_names if name not in self.ranges],
            "outside their limits": outside,
        }
        return lines + [f"{what}: {', '.join(names) or 'none'}" for what, names in findings.items()]


def inspect(bag: Bag, topics: TopicResolver, robot: Robot | None, progress: Callable[[float, float], object]) -> str:
    """A bag's description, as text. Without a `robot`, the model is the bag's own if it has one."""
    topics.check(["joint_states", "robot_description"], bag.topics)
    logs = {
        name: JointLog() for name, topic in bag.topics.items() if topic.type == JOINT_STATE and "/goals/" not in name
    }
    timings: dict[str, PeriodHistogram] = {}
    for count, (topic, time, data) in enumerate(bag.raw(bag.topics)):
        if topic in timings:
            timings[topic].add(time)
        else:
            timings[topic] = PeriodHistogram(time, time)
        if topic in logs and (message := bag.decode(topic, data)) is not None:
            logs[topic].add(time, message)
        if count % 2000 == 0:
            progress((time - bag.start) * 1e-9, bag.duration)
    rows = [["topic", "type", "messages", "Hz", "gaps", "longest silence"]]
    rows += [[name, bag.topics[name].type, *timings[name].columns(bag.start)] for name in sorted(timings)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [f"{bag.path}: {bag.duration:.1f} s", ""]
    lines += ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    if robot is None and (description := bag.text(topics("robot_description"))):
        try:
            robot = Robot.from_string(description)
        except ModelError as error:
            lines += ["", f"the bag's robot_description cannot be used: {error}"]
    for name, log in logs.items():
        lines += ["", name + (f", against the model {robot.name!r}" if robot else "")]
        lines += [f"  {line}" for line in log.describe(robot)]
    return "\n".join(lines + [f"\nincomplete: {damage}" for damage in bag.damage])
