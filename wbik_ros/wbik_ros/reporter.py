"""Publish a controller's status and diagnostics, and log its changes."""

import math
import time
from collections.abc import Callable
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.node import Node

from wbik_core.control.controller import Controller
from wbik_core.control.status import State
from wbik_msgs.msg import Status
from wbik_ros.messages import diagnostic_message, status_message


class Reporter:
    def __init__(self, node: Node, controller: Controller, sent: Callable[[str, Any], None]) -> None:
        """`sent` is told the topic and the message of each status."""
        self._node, self._controller, self._sent = node, controller, sent
        self._status = node.create_publisher(Status, "~/status", 10)
        self._diagnostics = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._told: tuple[State, str] | None = None
        self._diagnosed = -math.inf
        self._ticks, self._last_start = 0, math.inf
        self._longest_tick = self._longest_period = 0.0

    def note_tick(self, start: float, now: float) -> None:
        """Count a tick that began at `start`, by `time.perf_counter`. A change of state is published at once."""
        self._ticks += 1
        self._longest_tick = max(self._longest_tick, time.perf_counter() - start)
        self._longest_period, self._last_start = max(self._longest_period, start - self._last_start), start
        state = self._controller.state, self._controller.reason
        if state != self._told:
            self._told, self._diagnosed = state, -math.inf
            text = state[0].name.lower() + (f": {state[1]}" if state[1] not in ("", "disabled") else "")
            if state[0] is State.HOLDING:
                self._node.get_logger().warning(text)
            else:
                self._node.get_logger().info(text)
            self.publish(now)

    def publish(self, now: float) -> None:
        controller, status = self._controller, self._controller.status(now)
        message = status_message(status)
        message.header.stamp = self._node.get_clock().now().to_msg()
        message.header.frame_id = controller.settings.world_frame
        message.ticks, message.tick_time, message.tick_period = self._ticks, self._longest_tick, self._longest_period
        self._longest_tick = self._longest_period = 0.0
        self._status.publish(message)
        self._sent("~/status", message)
        if abs(now - self._diagnosed) >= 1.0:
            self._diagnosed = now
            entry = diagnostic_message(self._node.get_fully_qualified_name(), controller.robot.name, status)
            self._diagnostics.publish(DiagnosticArray(header=message.header, status=[entry]))
