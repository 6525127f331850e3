"""A node that keeps a `ControllerMonitor` of a controller and its robot."""

import time
from collections.abc import Callable, Mapping
from functools import partial

from geometry_msgs.msg import PoseArray
from nav_msgs.msg import Path
from rclpy.clock import Clock, ClockType
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import JointState

from wbik_core.config.parameter import Parameter
from wbik_core.config.schema import Config
from wbik_msgs.msg import ObstacleArray, Status
from wbik_ros.description import LATCHED, load_robot
from wbik_ros.parameters import CONTROLLER, ConfiguredNode
from wbik_ros.viewer.monitor import ControllerMonitor


class MonitorNode(ConfiguredNode):
    """A node that watches a controller. `own` holds its own parameters, and `config` the controller's."""

    def __init__(self, name: str, schema: Mapping[str, Parameter]) -> None:
        super().__init__(name, {**CONTROLLER, **schema})
        self.own = own = self.config
        self.config = Config(self.controller_parameters())
        self.monitor = monitor = ControllerMonitor(self.config, load_robot(self))
        self.create_subscription(
            JointState, "joint_states", lambda m: monitor.take_joints(time.monotonic(), m), qos_profile_sensor_data
        )
        self.create_subscription(
            Status, f"{own['controller']}/status", lambda m: monitor.take_status(time.monotonic(), m), 1
        )
        self.create_subscription(
            ObstacleArray, f"{own['controller']}/obstacles", lambda m: monitor.take_obstacles(time.monotonic(), m), 100
        )
        planned = f"{own['controller']}/planned"
        self.create_subscription(PoseArray, f"{planned}/footsteps", monitor.take_footsteps, LATCHED)
        for task in monitor.placed:
            self.create_subscription(Path, f"{planned}/paths/{task}", partial(monitor.take_path, task), LATCHED)

    def every(self, period: float, callback: Callable[[], None]) -> None:
        """Call a function periodically, also while simulated time stands still."""
        self.create_timer(period, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))
