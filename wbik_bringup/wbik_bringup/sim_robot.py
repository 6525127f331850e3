"""A simulated robot: ros2_control's rules for commands, and joints that follow with a lag, or in physics."""

import math
import sys
from collections import deque
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from geometry_msgs.msg import TwistStamped
from nav_msgs.msg import Odometry
from rclpy.qos import QoSProfile
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray, String, UInt64
from trajectory_msgs.msg import JointTrajectory

from wbik_bringup import physics
from wbik_bringup.trajectory_controller import TrajectoryController
from wbik_core.arrays import Array
from wbik_core.config.build import Output, build_outputs, build_robot, rest_configuration
from wbik_core.config.parameter import names, number
from wbik_core.config.schema import Config
from wbik_core.transforms import displaced
from wbik_ros.cdr.reader import PositionReader
from wbik_ros.cdr.template import MessageTemplate
from wbik_ros.cdr.types import JOINT_STATE, TRAJECTORY
from wbik_ros.conversions import xyz
from wbik_ros.description import LATCHED
from wbik_ros.loop import RateLoop
from wbik_ros.messages import pose_message
from wbik_ros.parameters import CONTROLLER, ConfiguredNode
from wbik_ros.rclpy_internals import Take
from wbik_ros.spin import run

SCHEMA = {
    **CONTROLLER,
    "rate": number(500.0, "Cycles of its controllers, and joint_states, a second.", 1, 5000),
    "lag": number(0.01, "The time constant with which a joint follows its command, in seconds.", 0, 10),
    "delay": number(0.0, "How late the readings are, in seconds.", 0, 10),
    "bias": number(0.0, "Added to every reading."),
    "blocked": names("Joints that do not move."),
    "start.*": number(None, "Where a joint starts; its rest position if left out."),
    **physics.SCHEMA,
}
TWIST_TIMEOUT = 0.25  # a base with no command for this long stops
ODOMETRY_PERIOD = 0.02


class CommandInput(NamedTuple):
    """One simulated controller, and the joints that it moves."""

    output: Output
    indices: Array
    take: Take
    read: PositionReader
    controller: TrajectoryController


class SimRobot(ConfiguredNode):
    """The simulated robot's node."""

    def __init__(self, states_qos: QoSProfile | int = 10) -> None:
        super().__init__("wbik_sim", SCHEMA)
        own = self.config
        self._setup = Config(self.controller_parameters())
        self._robot = robot = build_robot(self._setup)
        self._positions = rest_configuration(self._setup, robot)[robot.joint_start :]
        for name, position in own.under("start").items():
            self._positions[robot.joint_index(name)] = position
        self._commands, self._held_commands = self._positions.copy(), self._positions.copy()
        self._free = ~np.isin(robot.joint_names, own["blocked"] or [])
        self._readings: deque[Any] = deque(maxlen=round(own["delay"] * own["rate"]) + 1)
        self._inputs = [self._subscribe(output) for output in build_outputs(self._setup, robot)]
        self._rejected = 0
        self._rejections = self.create_publisher(UInt64, "~/rejected", LATCHED)
        self._rejections.publish(UInt64())
        self._states = self.create_publisher(JointState, "joint_states", states_qos)
        self._template = MessageTemplate(JOINT_STATE, robot.joint_names)
        self._description = self.create_publisher(String, "robot_description", LATCHED)
        self._description.publish(String(data=robot.description.text))
        self._body = physics.PhysicalBody(self, self._setup, robot, self._commands) if own["physics.enabled"] else None
        self._base, self._twist, self._twist_time = np.eye(4), np.zeros(6), -math.inf
        self._time = self.now()
        self.loop = RateLoop(self, own["rate"], self._tick)
        if self._setup["base.source"] == "odometry":
            self._odometry = self.create_publisher(Odometry, "odom", 10)
            self.create_subscription(TwistStamped, "cmd_vel", self._take_twist, 1)
            self.create_timer(ODOMETRY_PERIOD, self._drive)

    def _subscribe(self, output: Output) -> CommandInput:
        take = self.create_polled(Float64MultiArray if output.forward else JointTrajectory, output.topic, 1)
        controller = TrajectoryController(output.joints, self._positions[output.indices], 1 / self.config["rate"])
        read = PositionReader(TRAJECTORY, partial(deserialize_message, message_type=JointTrajectory))
        return CommandInput(output, np.array(output.indices), take, read, controller)

    def _receive(self, entry: CommandInput, data: bytes, now: float) -> None:
        output, controller = entry.output, entry.controller
        if not output.forward:
            reason = controller.receive(entry.read(data), now)
        else:
            positions = np.array(deserialize_message(data, Float64MultiArray).data)
            if not (reason := "" if len(positions) == len(output.joints) else "it has the wrong length"):
                controller.set(positions)
        if reason:
            self._rejected += 1
            self._rejections.publish(UInt64(data=self._rejected))
            self.get_logger().error(f"{output.name} rejects a message: {reason}", throttle_duration_sec=1.0)

    def _tick(self) -> None:
        now = (time := self.nanoseconds()) * 1e-9
        for entry in self._inputs:
            if taken := entry.take():  # only the newest, as in a real controller's update
                self._receive(entry, taken[0], now)
            self._commands[entry.indices] = entry.controller.update(now)
        seconds, self._time = max(now - self._time, 0.0), now
        if self._body:
            self._held_commands = np.where(self._free, self._commands, self._held_commands)
            self._positions = self._body.step(self._held_commands, self._commanded_twist(), seconds)
            self._body.publish(time)
        else:
            share = -math.expm1(-seconds / max(self.config["lag"], 1e-9))
            self._positions = self._positions + share * self._free * (self._commands - self._positions)
        self._readings.append(self._positions + self.config["bias"])
        self._publish(time, self._readings[0])

    def _publish(self, time: int, positions: Array) -> None:
        self._states.publish(self._template.write(positions, time))

    def _take_twist(self, message: TwistStamped) -> None:
        self._twist, self._twist_time = np.array([*xyz(message.twist.linear), *xyz(message.twist.angular)]), self.now()

    def _commanded_twist(self) -> Array:
        return self._twist if self.now() - self._twist_time < TWIST_TIMEOUT else np.zeros(6)

    def _drive(self) -> None:
        moved = displaced(np.eye(4), self._commanded_twist() * ODOMETRY_PERIOD)
        self._base = self._body.pose if self._body else self._base @ moved
        message = Odometry(child_frame_id=self._robot.root_link)
        message.header.frame_id, message.header.stamp = self._setup["world_frame"], self.get_clock().now().to_msg()
        message.pose.pose = pose_message(self._base)
        self._odometry.publish(message)


def main() -> int:
    return run(SimRobot)


if __name__ == "__main__":
    sys.exit(main())
