"""The simulated robot, with faults that a message on `~/fault` switches on and off."""

import math
import sys
from collections import deque

from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.time import Time
from sensor_msgs.msg import JointState
from std_msgs.msg import String

from wbik_bringup.sim_robot import SimRobot
from wbik_core.arrays import Array
from wbik_ros.description import LATCHED
from wbik_ros.spin import run

LATENESS = 1.5  # seconds
AFFECTED = "left_shoulder_pitch_joint"  # by the faults of one joint
# A judge may discover a restarted robot later than the node does, and must still see what the node was told.
WHOLE_HISTORY = QoSProfile(depth=2000, durability=DurabilityPolicy.TRANSIENT_LOCAL)


class FaultyRobot(SimRobot):
    def __init__(self) -> None:
        super().__init__(WHOLE_HISTORY)
        self._fault, self._joint = "", self._robot.joint_index(AFFECTED)
        self._held: deque[tuple[float, JointState]] = deque()
        self.create_subscription(String, "~/fault", self._switch, LATCHED)

    def _switch(self, message: String) -> None:
        self._fault = message.data
        self._free[self._joint] = self._fault != "blocked"
        self._held.clear()

    def _publish(self, time: int, reading: Array) -> None:
        names, positions, now = list(self._robot.joint_names), reading.tolist(), self.now()
        if self._fault == "partial":
            del names[self._joint], positions[self._joint]
        elif self._fault == "nan":
            positions[self._joint] = math.nan
        elif self._fault == "mismatched":
            positions.pop()
        message = JointState(name=names, position=positions)
        message.header.stamp = Time(nanoseconds=time).to_msg()
        if self._fault == "late":
            self._held.append((now, message))
            while self._held[0][0] < now - LATENESS:
                self._states.publish(self._held.popleft()[1])
        elif self._fault == "out of order":
            self._held.appendleft((now, message))
            if len(self._held) == 5:
                for _, held in self._held:
                    self._states.publish(held)
                self._held.clear()
        elif self._fault != "stop":
            self._states.publish(message)


if __name__ == "__main__":
    sys.exit(run(FaultyRobot))
