"""A node that keeps a `ControllerMonitor` of a controller and its robot."""

import time
from collections.abc import Callable, Mapping

from rclpy.clock import Clock, ClockType
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import JointState

from wbik_core.config.parameter import Parameter, text
from wbik_core.config.schema import Config, read_parameter_file
from wbik_core.errors import ConfigError
from wbik_msgs.msg import Status
from wbik_ros.description import load_robot
from wbik_ros.parameters import ConfiguredNode
from wbik_ros.viewer.monitor import ControllerMonitor

SCHEMA = {
    "config": text("", "The controller's parameter file; it gives the model and the tasks."),
    "urdf": text("", "Replaces the config's model."),
    "srdf": text("", "Replaces the config's SRDF."),
    "controller": text("wbik", "The name of the controller's node."),
}


class MonitorNode(ConfiguredNode):
    """`own` holds this node's parameters, and `config` the controller's."""

    def __init__(self, name: str, schema: Mapping[str, Parameter]) -> None:
        super().__init__(name, {**SCHEMA, **schema})
        self.own = own = self.config
        if not own["config"]:
            raise ConfigError("give the controller's parameter file: --ros-args -p config:=FILE")
        parameters = read_parameter_file(own["config"], own["controller"].rpartition("/")[2])
        parameters |= {key: own[key] for key in ("urdf", "srdf") if own[key]}
        self.config = Config(parameters)
        self.monitor = monitor = ControllerMonitor(self.config, load_robot(self))
        self.create_subscription(
            JointState, "joint_states", lambda m: monitor.take_joints(time.monotonic(), m), qos_profile_sensor_data
        )
        self.create_subscription(
            Status, f"{own['controller']}/status", lambda m: monitor.take_status(time.monotonic(), m), 1
        )

    def every(self, period: float, callback: Callable[[], None]) -> None:
        """Also while simulated time stands still."""
        self.create_timer(period, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))
