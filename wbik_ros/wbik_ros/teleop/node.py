"""The teleoperation node: a tracked human's poses go in, and goals for the controller's tasks come out."""

from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped
from rclpy.qos import QoSProfile, ReliabilityPolicy
from std_msgs.msg import String
from std_srvs.srv import Trigger

from wbik_core.config.parameter import flag, number, text
from wbik_core.config.schema import Config
from wbik_core.errors import InputError, WbikError
from wbik_core.retarget import Clip
from wbik_core.retarget.teleop.settings import controller_parameters
from wbik_core.retarget.teleop.teleoperator import Teleoperator
from wbik_core.solver.warmup import warm_up
from wbik_core.transforms import make_pose
from wbik_msgs.msg import BodyPoses, Status, TaskGoalArray
from wbik_ros.conversions import xyz, xyzw
from wbik_ros.description import LATCHED
from wbik_ros.messages import pose_message
from wbik_ros.parameters import CONTROLLER, ConfiguredNode
from wbik_ros.spin import run
from wbik_ros.teleop.goals import goal_message, robot_state

SCHEMA = {
    **CONTROLLER,
    "rate": number(30.0, "Goals a second; at most the tracker's rate. Each follows the newest frame.", 1, 500),
    "calibration": number(1.0, "Seconds for which the human is measured, standing, before the first goals.", 0, 60),
    "mapping": text("", "A mapping file; what it leaves out is found by itself."),
    "lifetime": number(0.5, "Seconds without a frame after which the controller stops.", 0.01, 60),
    "steps": flag(False, "Walk the robot to wherever the human steps. The controller needs walking.enabled."),
    "adapted": flag(False, "Whether the controller has teleoperation's changes to its config, as from teleop:=body."),
}


class TeleopNode(ConfiguredNode):
    """The ROS node around a `Teleoperator`."""

    def __init__(self, **options: Any) -> None:
        super().__init__("wbik_teleop", SCHEMA, **options)
        config, given = self.config, self.controller_parameters()
        controller = Config(given | (controller_parameters(given) if config["adapted"] else {}))
        self.get_logger().info("loading the kernels and shapes; the first time this takes a minute or two")
        warm_up()
        self._operator = Teleoperator(
            controller,
            fps=config["rate"],
            mapping=config["mapping"] or None,
            calibration=config["calibration"],
            lifetime=config["lifetime"],
            steps=config["steps"],
        )
        self._newest: BodyPoses | None = None
        self._goals = self.create_publisher(TaskGoalArray, f"{config['controller']}/task_goals", 1)
        self._mapping = self.create_publisher(String, "~/mapping", LATCHED)
        qos = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
        self.create_subscription(BodyPoses, "body_poses", self._receive, qos)
        if steps := self._operator.steps:
            self._destination = self.create_publisher(PoseStamped, f"{config['controller']}/walk/goal", 1)
            self.create_subscription(
                Status,
                f"{config['controller']}/status",
                lambda status: steps.update(self.now(), robot_state(status, np.zeros(0))),
                qos,
            )
        self.create_service(Trigger, "~/calibrate", self._calibrate)
        self.create_timer(1 / config["rate"], self._tick)
        self.get_logger().info(f"ready to lead {', '.join(task.name for task in self._operator.tasks)}; stand still")

    def _receive(self, message: BodyPoses) -> None:
        self._newest = message

    def _calibrate(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self._operator.calibrate()
        response.success, response.message = True, "calibrating: stand still"
        return response

    def _tick(self) -> None:
        message, self._newest = self._newest, None
        if message is None:
            return
        calibrated = self._operator.live is not None
        try:
            goals = self._operator.follow(frame_of(message, self.config["rate"]))
        except WbikError as error:
            self.get_logger().warning(f"refused a frame: {error}", throttle_duration_sec=1.0)
            return
        if self._operator.steps and (pose := self._operator.steps.take_destination()) is not None:
            self._destination.publish(PoseStamped(pose=pose_message(pose)))
        if goals:
            self._goals.publish(TaskGoalArray(goals=[goal_message(goal) for goal in goals]))
        elif self._operator.live and not calibrated:
            self._mapping.publish(String(data=str(self._operator.live.mapping)))
            self.get_logger().info(f"calibrated:\n{self._operator.live.mapping}")


def frame_of(message: BodyPoses, fps: float) -> Clip:
    if len(message.orientations) not in (0, len(message.positions)):
        raise InputError(f"it has {len(message.positions)} positions and {len(message.orientations)} orientations")
    turns = [make_pose(quaternion=xyzw(each), what="an orientation")[:3, :3] for each in message.orientations]
    positions = np.array([[xyz(point) for point in message.positions]])
    return Clip(
        positions, fps, list(message.names) or None, list(message.parents) or None, np.array([turns]) if turns else None
    )


def main() -> int:
    return run(TeleopNode)
