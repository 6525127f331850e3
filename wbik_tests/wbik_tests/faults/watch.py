"""Judge every command of a running node as it comes over DDS."""

from collections import deque
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import JointState
from trajectory_msgs.msg import JointTrajectory

from wbik_core.arrays import Array
from wbik_core.config.build import Output
from wbik_tests.faults.robot import WHOLE_HISTORY
from wbik_tests.graph import Rig

QUEUE = 2000
BURST = 20  # commands over which their pace is judged
CREDIT = 4  # periods by which they may be ahead of the clock


class Sent(NamedTuple):
    number: int  # in the publisher's sequence, which shows how many the probe has missed
    time: float
    positions: Array


class Watch:
    """Commands must be finite, inside the URDF's limits, no faster than the ticks, and free of jumps.

    A jump is a step beyond the speed limit, unless it goes to where the robot has just said that it is.

    Attributes:
        periods: Seconds between consecutive commands to the first controller.
    """

    def __init__(self, rig: Rig, *, paced: bool = True) -> None:
        self._rig, self._paced, self._dt = rig, paced, 1 / rig.config["rate"]
        self._step = np.minimum(rig.judge.velocity, rig.config["limits.max_velocity"]) * self._dt + 1e-9
        self._recent = {output.name: deque[Sent](maxlen=BURST) for output in rig.outputs}
        self._states: deque[tuple[float, bytes]] = deque(maxlen=QUEUE)
        self._leaps: deque[tuple[Output, Sent]] = deque()
        self._violations: list[str] = []
        self.count, self.periods = 0, list[float]()
        node = rig.graph.node
        for output in rig.outputs:
            node.create_subscription(JointTrajectory, output.topic, partial(self._take, output), QUEUE)
        node.create_subscription(JointState, "joint_states", self._take_state, WHOLE_HISTORY, raw=True)

    def pose(self, link: str, reference: str) -> Array:
        """By Pinocchio, at the latest commands."""
        robot = self._rig.robot
        q = robot.configuration()
        for output in self._rig.outputs:
            q[robot.joint_start + np.array(output.indices)] = self._recent[output.name][-1].positions
        return self._rig.judge.pose(q, link, reference)

    def has_all(self) -> bool:
        return all(self._recent.values())

    def speed(self) -> float:
        """Of the fastest joint, at the latest commands."""
        pairs = [(recent[-2], recent[-1]) for recent in self._recent.values() if len(recent) > 1]
        steps = [np.abs(b.positions - a.positions).max() / (b.number - a.number) for a, b in pairs]
        return float(max(steps, default=0.0)) / self._dt

    def violations(self) -> list[str]:
        """Those since the last call."""
        self._rig.graph.until(lambda: not self._leaps)
        found, self._violations = self._violations, []
        return found

    def _take(self, output: Output, message: Any, info: Any) -> None:
        judge, own, recent = self._rig.judge, output.indices, self._recent[output.name]
        sent = Sent(
            info["publication_sequence_number"], info["source_timestamp"] * 1e-9, np.array(message.points[-1].positions)
        )
        self.count += 1
        if not ((sent.positions >= judge.lower[own]) & (sent.positions <= judge.upper[own])).all():
            self._violations.append(f"{output.name} got a command outside its limits: {sent.positions}")
        if recent:
            last, oldest = recent[-1], recent[0]
            if (np.abs(sent.positions - last.positions) > self._step[own] * (sent.number - last.number)).any():
                self._leaps.append((output, sent))
            if self._paced and sent.number - oldest.number > (sent.time - oldest.time) / self._dt + CREDIT:
                self._violations.append(f"{output.name} got {len(recent)} commands in {sent.time - oldest.time:.4f} s")
            if output is self._rig.outputs[0] and sent.number == last.number + 1:
                self.periods.append(sent.time - last.time)
        recent.append(sent)

    def _take_state(self, data: bytes, info: Any) -> None:
        self._states.append((time := info["source_timestamp"] * 1e-9, data))
        while self._leaps and self._leaps[0][1].time < time:
            output, sent = self._leaps.popleft()
            near = (deserialize_message(data, JointState) for at, data in self._states if 0 <= sent.time - at < 1)
            whole = (np.array(state.position) for state in near if len(state.position) == len(self._step))
            if not any(
                (np.abs(state[output.indices] - sent.positions) <= self._step[output.indices]).all() for state in whole
            ):
                self._violations.append(f"{output.name} got a jump, to {sent.positions}")
