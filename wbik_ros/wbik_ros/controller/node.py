"""The controller node: it hands messages and the time to a `Controller`, and publishes what comes back."""

import time
from collections.abc import Callable
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from geometry_msgs.msg import TwistStamped
from rclpy.clock import Clock, ClockType
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.serialization import deserialize_message
from std_msgs.msg import Bool, Float64, String
from std_srvs.srv import SetBool, Trigger

from wbik_core.config.build import build_controller, build_outputs
from wbik_core.config.schema import SCHEMA
from wbik_core.control.status import Command
from wbik_core.errors import ConfigError, WbikError
from wbik_core.extras import importing
from wbik_core.solver.warmup import warm_up
from wbik_ros.bags.topics import ENABLE, REST, TICK
from wbik_ros.cdr.goals import goal_reader
from wbik_ros.cdr.reader import PositionReader
from wbik_ros.cdr.types import JOINT_STATE, PLANNING_SCENE, SerializedMessage
from wbik_ros.controller.commands import CommandWriter, command_points
from wbik_ros.controller.polling import PolledTopic, Poller
from wbik_ros.controller.reporter import StatusReporter
from wbik_ros.controller.settings_check import ControllerSettingsCheck
from wbik_ros.description import load_robot
from wbik_ros.inputs import InputTopic, inputs_of
from wbik_ros.loop import RateLoop
from wbik_ros.messages import twist_message
from wbik_ros.parameters import ConfiguredNode
from wbik_ros.scene.follower import TOPIC, SceneFollower
from wbik_ros.spin import run
from wbik_ros.tf import connect_tf

MAX_BRAKING_TIME = 2.0  # the most seconds that it spends braking after Ctrl-C
MAX_STOPPING_TIME = 120.0  # and finishing the steps of a walk, which at the slowest gait takes about a minute


class ControllerNode(ConfiguredNode):
    """The ROS node around a `Controller`."""

    def __init__(self, **options: Any) -> None:
        super().__init__("wbik", SCHEMA, **options)
        config, robot = self.config, load_robot(self)
        self._recorder: Any = None
        self._tf = connect_tf(self, config["world_frame"], self._record)
        if config["base.source"] == "tf" and self._tf is None:
            raise ConfigError("base.source tf needs tf2_ros")
        if config["collision.planning_scene"] and find_spec("moveit_msgs") is None:
            raise ConfigError("collision.planning_scene needs moveit_msgs")
        self.get_logger().info("loading the kernels and shapes; the first time this takes a minute or two")
        warm_up()
        self.controller = build_controller(config, robot, lookup=self._tf.lookup if self._tf else None)
        self.controller.warm_up()
        collision = self.controller.solver.collision
        for note in collision.notes() if collision else ():
            self.get_logger().info(f"collision: {note}")

        self._scene = SceneFollower(self.controller) if config["collision.planning_scene"] else None
        if self._scene:
            from wbik_ros.controller.scene_input import SceneInput

            self._scene_input = SceneInput(self)

        self._outputs = []
        for output in build_outputs(config, robot):
            write = CommandWriter(output)
            self._outputs.append((output.topic, self.create_publisher(write.type, output.topic, 1), write))
            if not output.forward:
                ControllerSettingsCheck(
                    self, output.name, lambda: bool(self.controller.schedule), partial(self._warn, output.name)
                )
        self._base = self.create_publisher(TwistStamped, "cmd_vel", 1) if config["base.commanded"] else None
        self._reporter = StatusReporter(
            self, self.controller, self._record, self._tf if config["base.broadcast_tf"] else None
        )
        topics = [
            self._subscribe(each) for each in inputs_of(self.controller, self._scene) if each.type != PLANNING_SCENE
        ]
        self._poller = Poller(topics, config["rate"], self._receive)
        self.create_service(SetBool, "~/enable", self._enable)
        self.create_service(Trigger, "~/go_to_rest", self._go_to_rest)
        self._last_time = self._deadline = 0.0
        self.loop = RateLoop(self, config["rate"], self._tick, busy=config["busy_wait"])
        self.create_timer(
            1 / config["status_rate"], self._reporter.begin, clock=Clock(clock_type=ClockType.STEADY_TIME)
        )
        if config["record"]:
            self._start_recording(Path(config["record"]).expanduser())
        self.get_logger().info(f"ready: {robot.name}, {len(self.controller.commanded)} joints at {config['rate']:g} Hz")

    def keep_spinning(self) -> bool:
        """Brake before exiting, so that the last command leaves the robot at rest."""
        if not self._deadline:
            self._enable(SetBool.Request(data=False), SetBool.Response())
            self._deadline = time.monotonic() + (MAX_STOPPING_TIME if self.controller.walking else MAX_BRAKING_TIME)
        return self.controller.moving and time.monotonic() < self._deadline

    def destroy_node(self) -> None:
        if self._recorder:
            self._recorder.close()
        super().destroy_node()

    def _start_recording(self, folder: Path) -> None:
        with importing("bags"):
            from wbik_ros.controller.recorder import Recorder
        opening = [("robot_description", String(data=self.controller.robot.description.text))]
        if not self.config["start_enabled"]:
            opening.append((ENABLE, Bool(data=False)))
        self._recorder, self._period = Recorder(self, folder, opening), Float64(data=self.controller.solver.dt)
        self.get_logger().info(f"recording to {folder}")

    def _record(self, topic: str, message: Any, at: int | None = None) -> None:
        if self._recorder:
            self._recorder.add(topic, message, self.nanoseconds() if at is None else at)

    def _subscribe(self, entry: InputTopic) -> PolledTopic:
        # Best effort matches every publisher; a reliable subscription would miss a best-effort driver.
        reliability = ReliabilityPolicy.RELIABLE if entry.reliable else ReliabilityPolicy.BEST_EFFORT
        qos = QoSProfile(depth=entry.depth, reliability=reliability)
        package, _, name = entry.type.rpartition("/")
        kind = getattr(import_module(package.replace("/", ".")), name)
        decode = partial(deserialize_message, message_type=kind)
        read = PositionReader(JOINT_STATE, decode) if entry.topic == "joint_states" else goal_reader(entry.type, decode)
        return PolledTopic(entry, self.create_polled(kind, entry.topic, qos), read)

    def _poll(self, at: int, *, everything: bool = True) -> None:
        self._poller.poll(at, everything=everything)
        if self._scene and at:
            for data, update in self._scene_input.take():
                self._record(TOPIC, SerializedMessage(PLANNING_SCENE, data), at)
                self._handle(self._scene.take, update, at)

    def _receive(self, topic: PolledTopic, data: bytes, at: int) -> None:
        entry, _, decode = topic
        if self._recorder:
            self._record(entry.topic, SerializedMessage(entry.type, data), at)
        self._handle(entry.handle, decode(data), at)

    def _handle(self, handle: Callable[[float, Any], None], message: Any, at: int) -> None:
        try:
            handle(at * 1e-9, message)
        except WbikError as error:
            self.get_logger().warning(str(error), throttle_duration_sec=1.0)

    def _enable(self, request: SetBool.Request, response: SetBool.Response) -> SetBool.Response:
        if self._deadline:
            response.success, response.message = not request.data, "it is shutting down"
            return response
        self._poll(at := self.nanoseconds())  # goals from before the call must not outlive it
        self._record(ENABLE, Bool(data=request.data), at)
        try:
            if request.data:
                self.controller.enable(at * 1e-9)
            else:
                self.controller.disable()
            response.success, response.message = True, "enabled" if request.data else "disabled"
        except WbikError as error:
            response.success, response.message = False, str(error)
        return response

    def _go_to_rest(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self._poll(at := self.nanoseconds())  # goals from before the call must not outlive it
        self._record(REST, Bool(data=True), at)
        try:
            self.controller.go_to_rest(at * 1e-9)
            response.success, response.message = True, "on its way; ~/status tells how it goes"
        except WbikError as error:
            response.success, response.message = False, str(error)
        return response

    def _warn(self, kind: str, text: str) -> None:
        self.controller.notify(self.now(), kind, text)
        self.get_logger().warning(text, throttle_duration_sec=10.0)

    def _tick(self) -> None:
        start = time.perf_counter()
        self._poll(at := self.nanoseconds(), everything=False)
        if (now := at * 1e-9) in (0.0, self._last_time):
            return  # simulated time has not begun, or has not moved while the timer's calls queued up
        if self._recorder:
            self._record(TICK, self._period, at)
        if now < self._last_time and self._tf:
            self._tf.clear()
        self._last_time = now
        if command := self.controller.tick(now):
            self._send(command, at)
        self._reporter.note_tick(start)

    def _send(self, command: Command, at: int) -> None:
        points = command_points(command, self.controller.schedule)
        for topic, publisher, write in self._outputs:
            publisher.publish(data := write(points))
            if self._recorder:
                self._record(topic, SerializedMessage(write.type_name, data), at)
        if self._base and command.base_twist is not None:
            twist = TwistStamped(twist=twist_message(command.base_twist))
            twist.header.frame_id, twist.header.stamp = self.controller.robot.root_link, self.get_clock().now().to_msg()
            self._base.publish(twist)
            self._record("cmd_vel", twist, at)


def main() -> int:
    return run(ControllerNode)
