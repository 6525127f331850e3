"""Move the goals of some tasks on circles that start where those tasks are, until someone else takes them."""

import math
import sys
from functools import partial

import numpy as np
from geometry_msgs.msg import PoseStamped
from rclpy.qos import qos_profile_sensor_data

from wbik_core.arrays import Array
from wbik_core.config.parameter import Parameter, number
from wbik_core.transforms import displaced
from wbik_msgs.msg import Status, TaskGoal, TaskGoalArray
from wbik_ros.conversions import pose_matrix
from wbik_ros.messages import pose_message, twist_message
from wbik_ros.parameters import ConfiguredNode
from wbik_ros.spin import run

SCHEMA = {
    "tasks": Parameter("names", ["left_hand", "right_hand"], "The tasks to move; every second one is mirrored."),
    "radius": number(0.06, "In metres.", 0, 10),
    "period": number(3.0, "Seconds for one circle.", 0.1, 1000),
    "rate": number(50.0, "Goals a second.", 1, 10_000),
}


def circle(t: float, side: int, radius: float, period: float) -> tuple[Array, Array]:
    """The displacement (6,) after t seconds and its velocity. It gathers speed over the first second or so."""
    angle, rate = math.tau / period * (t - math.tanh(t)), math.tau / period * math.tanh(t) ** 2
    sine, cosine = math.sin(angle), math.cos(angle)
    offset = radius * np.array([1 - cosine, side * sine, 1 - cosine, 0, 0, 0])
    return offset, radius * rate * np.array([sine, side * cosine, sine, 0, 0, 0])


class MovingGoal(ConfiguredNode):
    """Publishes the goals on their circles."""

    def __init__(self) -> None:
        super().__init__("wbik_moving_goal", SCHEMA)
        self._starts: dict[str, Array] = {}
        self._began, self._taken = 0.0, set[str]()
        for name in self.config["tasks"]:
            self.create_subscription(
                PoseStamped, f"wbik/goals/{name}", partial(self._give_up, name), qos_profile_sensor_data
            )
        self._goals = self.create_publisher(TaskGoalArray, "wbik/task_goals", 1)
        self._status = self.create_subscription(Status, "wbik/status", self._find_starts, 1)
        self.create_timer(1 / self.config["rate"], self._publish)

    def _give_up(self, name: str, _: PoseStamped) -> None:
        self._taken.add(name)

    def _find_starts(self, status: Status) -> None:
        if status.state == Status.ACTIVE and not self._starts:
            targets = {task.name: pose_matrix(task.target) for task in status.tasks}
            self._starts = {name: targets[name] for name in self.config["tasks"] if name in targets}
            self._began = self.now()

    def _publish(self) -> None:
        message, t = TaskGoalArray(), self.now() - self._began
        message.header.stamp = self.get_clock().now().to_msg()
        for index, (name, start) in enumerate(self._starts.items()):
            if name in self._taken:
                continue
            offset, twist = circle(t, (-1) ** index, self.config["radius"], self.config["period"])
            message.goals.append(
                TaskGoal(task=name, pose=pose_message(displaced(start, offset)), twist=twist_message(twist))
            )
        if message.goals:
            self._goals.publish(message)


def main() -> int:
    return run(MovingGoal)


if __name__ == "__main__":
    sys.exit(main())
