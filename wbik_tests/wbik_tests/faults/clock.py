"""Publish /clock at the pace of the wall clock. A Float64 on /clock_offset shifts it by that many seconds."""

import sys
import time

from rclpy.node import Node
from rclpy.time import Time
from rosgraph_msgs.msg import Clock
from std_msgs.msg import Float64

from wbik_ros.description import LATCHED
from wbik_ros.spin import run

START = 1000.0


class ShiftedClock(Node):
    def __init__(self) -> None:
        super().__init__("shifted_clock")
        self._began, self._offset = time.monotonic(), 0.0
        self._publisher = self.create_publisher(Clock, "/clock", 1)
        self.create_subscription(Float64, "/clock_offset", lambda m: setattr(self, "_offset", m.data), LATCHED)
        self.create_timer(0.005, self._publish)

    def _publish(self) -> None:
        now = START + self._offset + time.monotonic() - self._began
        self._publisher.publish(Clock(clock=Time(nanoseconds=round(now * 1e9)).to_msg()))


if __name__ == "__main__":
    sys.exit(run(ShiftedClock))
