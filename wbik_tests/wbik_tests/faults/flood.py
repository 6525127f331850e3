"""Publish one goal for the left hand at 5 kHz: flood X Y Z."""

import sys
import time

from geometry_msgs.msg import PoseStamped
from rclpy.node import Node
from rclpy.serialization import serialize_message

from wbik_core.transforms import make_pose
from wbik_ros.messages import pose_message
from wbik_ros.spin import run

RATE = 5000
BURST = 100  # the most that it makes up for after being held up


class Flood(Node):
    def __init__(self) -> None:
        super().__init__("flood")
        self._goal = serialize_message(PoseStamped(pose=pose_message(make_pose(list(map(float, sys.argv[1:4]))))))
        self._publisher = self.create_publisher(PoseStamped, "/wbik/goals/left_hand", 10)
        self._began, self._sent = time.monotonic(), 0
        self.create_timer(0.001, self._publish)

    def _publish(self) -> None:
        due = int(RATE * (time.monotonic() - self._began))
        for _ in range(min(due - self._sent, BURST)):
            self._publisher.publish(self._goal)
        self._sent = due


if __name__ == "__main__":
    sys.exit(run(Flood, ["flood"]))
