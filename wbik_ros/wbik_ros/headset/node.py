"""The headset node: it hands messages to a `HeadsetTeleoperator`, and publishes what comes back."""

import math
from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseArray, PoseStamped, TwistStamped
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import JointState, Joy
from std_msgs.msg import String
from std_srvs.srv import SetBool, Trigger
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from wbik_core.config.build import build_controller
from wbik_core.config.parameter import flag, number, text
from wbik_core.config.schema import Config
from wbik_core.errors import ConfigError, WbikError
from wbik_core.retarget import HeadsetTeleoperator, Reading, TrackerRecorder
from wbik_core.retarget.parts import SIDES
from wbik_core.retarget.teleop.settings import (
    SETTINGS,
    RobotState,
    TeleopCommand,
    controller_parameters,
    without_collision,
)
from wbik_core.retarget.warmup import warm_up_fingers
from wbik_core.solver.warmup import warm_up
from wbik_msgs.msg import Status, TaskGoalArray
from wbik_ros.conversions import seconds, xyz, xyzw
from wbik_ros.description import LATCHED
from wbik_ros.headset.joy import JOY, JoyReader
from wbik_ros.messages import duration_message, twist_message
from wbik_ros.parameters import CONTROLLER, ConfiguredNode
from wbik_ros.spin import run
from wbik_ros.teleop.goals import goal_message, robot_state
from wbik_ros.tf import connect_tf

PARTS = ("head", *SIDES)
SILENCE = 0.5  # seconds after which the controller counts as stopped, and a joystick's buttons as released
SCHEMA = {
    **CONTROLLER,
    **SETTINGS,
    **JOY,
    "rate": number(100.0, "Goals a second.", 10, 500),
    "use_stamps": flag(True, "Judge age and order by header stamps. Turn off if the tracker's clock is another."),
    "tracker_frame": text("", "The tracker's fixed frame. Poses in any other are refused; needed for TF."),
    **{f"frames.{part}": text("", f"A TF frame to read in place of the topic {part}_pose.") for part in PARTS},
    "record": text("", "A new .jsonl file in which the node records what it reads."),
}


class HeadsetNode(ConfiguredNode):
    def __init__(self, **options: Any) -> None:
        super().__init__("wbik_headset", SCHEMA, **options)
        config, given = self.config, self.controller_parameters()
        self.get_logger().info("loading the kernels and shapes; the first time this takes a minute or two")
        warm_up()
        warm_up_fingers()
        given |= controller_parameters(given)
        settings = {key: config[key] for key in SETTINGS if config.is_given(key)}
        self._teleop = teleop = HeadsetTeleoperator(build_controller(Config(without_collision(given))), **settings)
        self._frames = {part: frame for part in PARTS if (frame := config[f"frames.{part}"])}
        self._tf = connect_tf(self, config["tracker_frame"]) if self._frames else None
        if self._frames and not (self._tf and config["tracker_frame"]):
            raise ConfigError("frames.* need tf2_ros, and tracker_frame")
        self._recorder = TrackerRecorder(config["record"], settings) if config["record"] else None
        self._joy, self._stamps = JoyReader(config, list(teleop.tasks)), dict[str, float]()
        self._state: RobotState | None = None
        self._tasks = set[str]()  # the running controller's, which lacks some if it was not started for a headset
        self._joints, self._heard, self._told = dict[str, float](), {"status": -math.inf, "joy": -math.inf}, ""

        newest = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
        recent = QoSProfile(depth=10, reliability=ReliabilityPolicy.BEST_EFFORT)
        for part in PARTS:
            if part not in self._frames:
                self.create_subscription(PoseStamped, f"{part}_pose", partial(self._pose, part), newest)
        for side in teleop.tasks:
            self.create_service(SetBool, f"~/{side}_clutch", partial(self._clutch, side))
        self._hands = {}
        for side in teleop.fingers:
            self.create_subscription(PoseArray, f"{side}_keypoints", partial(self._keypoints, side), newest)
            self._hands[side] = self.create_publisher(JointTrajectory, f"{side}_hand_controller/joint_trajectory", 1)
        self.create_subscription(Joy, "joy", self._read_joy, recent)
        self.create_subscription(JointState, "joint_states", self._read_joints, recent)
        self.create_subscription(Status, f"{config['controller']}/status", self._read_status, newest)
        self.create_service(Trigger, "~/calibrate", self._calibrate)
        self._goals = self.create_publisher(TaskGoalArray, f"{config['controller']}/task_goals", 10)
        self._velocity = self.create_publisher(TwistStamped, "cmd_vel", 1)
        self._status = self.create_publisher(String, "~/status", LATCHED)
        self.create_timer(1 / config["rate"], self._tick)
        self.get_logger().info(f"ready to lead {', '.join(teleop.tasks.values())}")

    def destroy_node(self) -> None:
        if self._recorder:
            self._recorder.close()
        super().destroy_node()

    def _take(self, readings: Iterable[Reading]) -> None:
        try:
            for reading in readings:
                if self._recorder:
                    self._recorder.add(reading)
                reading.give_to(self._teleop)
        except WbikError as error:
            self._refuse(str(error))

    def _refuse(self, why: str) -> None:
        self.get_logger().warning(f"refused {why}", throttle_duration_sec=1.0)

    def _stamp(self, stamp: float) -> float | None:
        return stamp if self.config["use_stamps"] else None

    def _pose(self, part: str, message: PoseStamped) -> None:
        header, pose = message.header, [*xyz(message.pose.position), *xyzw(message.pose.orientation)]
        if self.config["tracker_frame"] not in ("", header.frame_id):
            return self._refuse(f"the {part} pose: it is in {header.frame_id!r}, which is not the tracker_frame")
        self._take([Reading(self.now(), "pose", part, pose, self._stamp(seconds(header.stamp)))])

    def _keypoints(self, side: str, message: PoseArray) -> None:
        points = [xyz(pose.position) for pose in message.poses]
        self._take([Reading(self.now(), "keypoints", side, points, self._stamp(seconds(message.header.stamp)))])

    def _read_joy(self, message: Joy) -> None:
        self._heard["joy"] = self.now()
        self._take(self._joy.readings(self._heard["joy"], message))

    def _read_joints(self, message: JointState) -> None:
        self._joints |= {
            name: each for name, each in zip(message.name, message.position, strict=False) if math.isfinite(each)
        }

    def _read_status(self, message: Status) -> None:
        robot, self._tasks = self._teleop.controller.robot, {task.name for task in message.tasks}
        known = self._joints.keys() >= set(self._teleop.controller.commanded)
        defaults = zip(robot.joint_names, robot.configuration()[robot.joint_start :], strict=True)
        joints = np.array([self._joints.get(name, default) for name, default in defaults])
        self._state, self._heard["status"] = robot_state(message, joints) if known else None, self.now()

    def _clutch(self, side: str, request: SetBool.Request, response: SetBool.Response) -> SetBool.Response:
        self._take([Reading(self.now(), "clutch", side, request.data)])
        response.success, response.message = True, "engaged" if request.data else "released"
        return response

    def _calibrate(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self._take([Reading(self.now(), "calibrate")])
        response.success, response.message = True, "calibrating: stand upright and still, and look ahead"
        return response

    def _read_frames(self, now: float) -> None:
        for part, frame in self._frames.items():
            assert self._tf
            try:
                pose, stamp = self._tf.lookup(frame)
            except WbikError as error:
                self._refuse(f"the {part} frame: {error}")
                continue
            if stamp != self._stamps.get(part):
                self._stamps[part] = stamp
                self._take([Reading(now, "pose", part, pose, self._stamp(stamp))])

    def _tick(self) -> None:
        self._read_frames(now := self.now())
        if abs(now - self._heard["joy"]) > SILENCE:
            self._take(self._joy.release(now))
        self._send(self._teleop.update(now, self._state if abs(now - self._heard["status"]) < SILENCE else None))
        if (status := self._teleop.status(now)) != self._told:
            self._told = status
            self._status.publish(String(data=status))
            self.get_logger().info(status, throttle_duration_sec=0.5)

    def _send(self, command: TeleopCommand) -> None:
        if goals := [goal_message(goal) for goal in command.goals if goal.task in self._tasks]:
            self._goals.publish(TaskGoalArray(goals=goals))
        for side, joints in command.fingers.items():
            point = JointTrajectoryPoint(
                positions=list(joints.values()), time_from_start=duration_message(2 / self.config["rate"])
            )
            self._hands[side].publish(JointTrajectory(joint_names=list(joints), points=[point]))
        if command.velocity is not None:
            twist = TwistStamped(twist=twist_message(command.velocity[[0, 1, 0, 0, 0, 2]] * (1, 1, 0, 0, 0, 1)))
            twist.header.frame_id, twist.header.stamp = (
                self._teleop.controller.robot.root_link,
                self.get_clock().now().to_msg(),
            )
            self._velocity.publish(twist)


def main() -> int:
    return run(HeadsetNode)
