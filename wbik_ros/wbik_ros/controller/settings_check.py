"""Ask the robot's trajectory controllers for their settings, and tell of those that spoil a stream of commands."""

from collections.abc import Callable, Mapping
from functools import partial
from importlib.util import find_spec
from typing import Any

from rcl_interfaces.srv import GetParameters
from rclpy.parameter import parameter_value_to_python
from rclpy.qos import qos_profile_sensor_data
from rclpy.serialization import deserialize_message

from wbik_ros.parameters import ConfiguredNode

ASKED = ("interpolation_method", "interpolate_from_desired_state", "open_loop_control", "update_rate")
SCALING = "speed_scaling_factor"


def findings(settings: Mapping[str, Any], rate: float, stamped: bool) -> list[str]:
    """What is wrong with one controller's `settings`: those of ASKED that it has, and its SCALING."""
    found, on_humble = [], "open_loop_control" in settings and "interpolate_from_desired_state" not in settings
    if settings.get(SCALING, 1.0) != 1.0:
        found.append("has a speed scaling that cannot slow a stream of commands; lower limits.max_velocity instead")
    if settings.get("interpolation_method") == "none":
        effect = "jumps from one command to the next" if stamped else "never moves without stamp_trajectories"
        found.append(f"has interpolation_method none, so it {effect}")
    elif stamped:
        return found
    elif on_humble and 0 < settings.get("update_rate", 0) <= rate:
        found.append("updates no faster than this node's rate, so it never moves without stamp_trajectories")
    elif {settings[name] for name in ASKED[1:3] if name in settings} == {False}:
        found.append("starts each message from the measured state, so it lags without stamp_trajectories")
    return found


class ControllerSettingsCheck:
    """Asks one controller once a second until it has answered, and then watches its speed scaling.

    Args:
        stamped: Tells whether trajectories are stamped now.
        tell: Takes what is found, once a second.
    """

    def __init__(
        self, node: ConfiguredNode, name: str, stamped: Callable[[], bool], tell: Callable[[str], None]
    ) -> None:
        self._name, self._rate, self._stamped, self._tell = name, node.config["rate"], stamped, tell
        self._client, self._asked = node.create_client(GetParameters, f"{name}/get_parameters"), False
        self._settings: dict[str, Any] = {}
        self._take: Any = None
        if find_spec("control_msgs"):
            from control_msgs.msg import JointTrajectoryControllerState

            self._state_type = JointTrajectoryControllerState
            self._take = node.create_polled(self._state_type, f"{name}/controller_state", qos_profile_sensor_data)
        node.create_timer(1.0, self._look)

    def _look(self) -> None:
        if not self._client.service_is_ready():
            self._asked, self._settings = False, {}
        elif not self._asked:
            self._asked = True
            for name in ASKED:  # one at a time, since a name that it lacks would empty the whole answer
                self._client.call_async(GetParameters.Request(names=[name])).add_done_callback(
                    partial(self._note, name)
                )
        taken = [self._take() for _ in range(qos_profile_sensor_data.depth)] if self._take else []
        if newest := next(filter(None, reversed(taken)), None):
            self._settings[SCALING] = getattr(deserialize_message(newest[0], self._state_type), SCALING, 1.0)
        if found := findings(self._settings, self._rate, self._stamped()):
            self._tell(f"{self._name} {', and '.join(found)}")

    def _note(self, name: str, future: Any) -> None:
        for value in map(parameter_value_to_python, future.result().values):
            if value is not None:
                self._settings[name] = value
