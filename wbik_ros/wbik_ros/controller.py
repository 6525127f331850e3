"""The controller node: it hands messages and the time to a `Controller`, and publishes what comes back."""

import sys
import time
from functools import partial
from importlib import import_module
from typing import Any

from geometry_msgs.msg import TwistStamped
from rclpy.clock import Clock, ClockType
from rclpy.qos import QoSProfile, ReliabilityPolicy
from std_srvs.srv import SetBool

from wbik_core.config.build import build_controller, build_outputs
from wbik_core.config.schema import SCHEMA
from wbik_core.control.status import Command
from wbik_core.errors import ConfigError, WbikError
from wbik_core.solver.warmup import warm_up
from wbik_ros.description import load_robot
from wbik_ros.inputs import Input, inputs_of
from wbik_ros.messages import CommandMessage, twist_message
from wbik_ros.parameters import ConfiguredNode
from wbik_ros.reporter import Reporter
from wbik_ros.spin import run
from wbik_ros.tf import connect_tf

WIND_DOWN = 2.0  # the most seconds that it spends braking after Ctrl-C


class ControllerNode(ConfiguredNode):
    def __init__(self, **options: Any) -> None:
        super().__init__("wbik", SCHEMA, **options)
        config, robot = self.config, load_robot(self)
        self._tf = connect_tf(self, config["world_frame"])
        if config["base.source"] == "tf" and self._tf is None:
            raise ConfigError("base.source tf needs tf2_ros")
        self.controller = build_controller(config, robot, lookup=self._tf.lookup if self._tf else None)
        self.get_logger().info("loading the kernels; the first time this takes a minute or two")
        warm_up()
        self.controller.rehearse()

        self._outputs = []
        for output in build_outputs(config, robot):
            message = CommandMessage(output)
            self._outputs.append((self.create_publisher(type(message.message), output.topic, 1), message))
        self._base = self.create_publisher(TwistStamped, "cmd_vel", 1) if config["base.commanded"] else None
        self._reporter = Reporter(self, self.controller)
        for entry in inputs_of(self.controller):
            # Best effort matches every publisher; a reliable subscription would miss a best-effort driver.
            qos = QoSProfile(depth=entry.depth, reliability=ReliabilityPolicy.BEST_EFFORT)
            package, _, name = entry.type.rpartition("/")
            message_type = getattr(import_module(package.replace("/", ".")), name)
            self.create_subscription(message_type, entry.topic, partial(self._receive, entry), qos)
        self.create_service(SetBool, "~/enable", self._enable)
        self._last_time = self._deadline = 0.0
        self.create_timer(1 / config["rate"], self._tick)
        self.create_timer(1 / config["status_rate"], self._report, clock=Clock(clock_type=ClockType.STEADY_TIME))
        self.get_logger().info(f"ready: {robot.name}, {len(self.controller.commanded)} joints at {config['rate']:g} Hz")

    def wind_down(self) -> bool:
        """Brake before exiting, so that the last command leaves the robot at rest."""
        self.controller.disable()
        self._deadline = self._deadline or time.monotonic() + WIND_DOWN
        return self.controller.moving and time.monotonic() < self._deadline

    def _receive(self, entry: Input, message: Any) -> None:
        try:
            entry.handle(self.now(), message)
        except WbikError as error:
            self.get_logger().warning(str(error), throttle_duration_sec=1.0)

    def _enable(self, request: SetBool.Request, response: SetBool.Response) -> SetBool.Response:
        try:
            if request.data:
                self.controller.enable(self.now())
            else:
                self.controller.disable()
            response.success, response.message = True, "enabled" if request.data else "disabled"
        except WbikError as error:
            response.success, response.message = False, str(error)
        return response

    def _tick(self) -> None:
        start, now = time.perf_counter(), self.now()
        if now == 0:  # simulated time that has not begun
            return
        if now < self._last_time and self._tf:
            self._tf.clear()
        self._last_time = now
        if command := self.controller.tick(now):
            self._send(command)
        self._reporter.note_tick(start, now)

    def _send(self, command: Command) -> None:
        for publisher, message in self._outputs:
            publisher.publish(message.fill(command))
        if self._base and command.base_twist is not None:
            twist = TwistStamped(twist=twist_message(command.base_twist))
            twist.header.frame_id, twist.header.stamp = self.controller.robot.root_link, self.get_clock().now().to_msg()
            self._base.publish(twist)

    def _report(self) -> None:
        now = self.now()
        self._reporter.publish(now)
        if self._tf and self.config["base.broadcast_tf"] and (pose := self.controller.measured_base(now)) is not None:
            self._tf.broadcast(self.controller.robot.root_link, pose)


def main() -> int:
    return run(ControllerNode)


if __name__ == "__main__":
    sys.exit(main())
