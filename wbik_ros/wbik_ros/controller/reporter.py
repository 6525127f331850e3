"""Publish a controller's status, diagnostics and base pose, and log its changes."""

import math
import time
from collections.abc import Callable, Iterator
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.time import Time
from std_msgs.msg import Header

from wbik_core.control.controller import Controller
from wbik_core.control.measurements import listing
from wbik_core.control.status import ControlStatus, State
from wbik_msgs.msg import Status
from wbik_ros.cdr.status import write_status
from wbik_ros.cdr.types import STATUS, SerializedMessage
from wbik_ros.controller.plans import PlanPublisher
from wbik_ros.messages import diagnostic_message
from wbik_ros.parameters import ConfiguredNode
from wbik_ros.tf import TfClient


class StatusReporter:
    """Publishes the status. A report costs as much as several ticks, so it is made in pieces, one after each tick.

    Args:
        sent: Is told the topic and the message of each status.
        tf: Broadcasts the base pose, if it is given.
    """

    def __init__(
        self, node: ConfiguredNode, controller: Controller, sent: Callable[[str, Any], None], tf: TfClient | None
    ) -> None:
        self._node, self._controller, self._sent, self._tf = node, controller, sent, tf
        self._status = node.create_publisher(Status, "~/status", 10)
        self._diagnostics = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._plans, self._conflicted = PlanPublisher(node, controller), False
        self._told: tuple[State, str] | None = None
        self._pieces: Iterator[None] = iter(())
        self._diagnosed = -math.inf
        self._ticks, self._last_start = 0, math.inf
        self._longest_tick = self._longest_period = 0.0
        # rclpy reads a file's source for the first line that it logs from there, which must not happen in a tick.
        node.get_logger().info(f"its status is on {self._status.topic_name}")

    def note_tick(self, start: float) -> None:
        """Count a tick that began at `start`, by `time.perf_counter`. A change of state is published at once."""
        self._ticks += 1
        self._longest_tick = max(self._longest_tick, time.perf_counter() - start)
        self._longest_period, self._last_start = max(self._longest_period, start - self._last_start), start
        state = self._controller.state, self._controller.reason
        if state == self._told:
            next(self._pieces, None)
            self._controller.diagnose(start)  # also during a report: at a low rate, reports take up every tick
            return
        self._told, self._diagnosed = state, -math.inf
        text = state[0].name.lower() + (f": {state[1]}" if state[1] not in ("", "disabled") else "")
        if state[0] is State.HOLDING:
            self._node.get_logger().warning(text)
        else:
            self._node.get_logger().info(text)
        self._pieces = self._report()
        list(self._pieces)

    def begin(self) -> None:
        """Begin a report, after finishing the last one if there were too few ticks for that."""
        list(self._pieces)
        self._pieces = self._report()

    def _name_publishers(self, status: ControlStatus) -> None:
        """Add to the reason who publishes joint_states, and log it when the conflict begins."""
        node = self._node
        publishers = node.get_publishers_info_by_topic(node.resolve_topic_name("joint_states"))
        names = sorted(f"{each.node_namespace.rstrip('/')}/{each.node_name}" for each in publishers)
        status.reason += f"; joint_states comes from {listing(names)}" * bool(names)
        if not self._conflicted:
            node.get_logger().warning(status.reason)

    def _header(self, stamp: int) -> Header:
        return Header(stamp=Time(nanoseconds=stamp).to_msg(), frame_id=self._controller.settings.world_frame)

    def _report(self) -> Iterator[None]:
        controller, stamp = self._controller, self._node.nanoseconds()
        status = controller.status(now := stamp * 1e-9, diagnose=False)
        if status.conflicting_joints:
            self._name_publishers(status)
        self._conflicted = bool(status.conflicting_joints)
        yield
        timing = self._ticks, self._longest_tick, self._longest_period
        self._longest_tick = self._longest_period = 0.0
        self._status.publish(data := write_status(status, stamp, controller.settings.world_frame, *timing))
        self._sent("~/status", SerializedMessage(STATUS, data))
        if abs(now - self._diagnosed) >= 1.0:
            yield
            self._diagnosed = now
            entry = diagnostic_message(self._node.get_fully_qualified_name(), controller.robot.name, status)
            self._diagnostics.publish(DiagnosticArray(header=self._header(stamp), status=[entry]))
        if self._plans.outdated:
            yield
            self._plans.publish(self._header(stamp))
        if self._tf:
            yield
            if (pose := controller.measured_base(self._node.now())) is not None:
                yield
                self._tf.broadcast(controller.robot.root_link, pose)
