"""Serialize the controller's commands for ros2_control."""

import numpy as np
from std_msgs.msg import Float64MultiArray
from trajectory_msgs.msg import JointTrajectory

from wbik_core.config.build import Output
from wbik_core.control.schedule import Schedule
from wbik_core.control.status import Command
from wbik_ros.cdr.template import MessageTemplate
from wbik_ros.cdr.types import FORWARD, TRAJECTORY

HOLD = 1.0  # seconds for which a stamped trajectory stays at its end: one that ends in the past would be rejected


class CommandWriter:
    """Serializes the command messages for one ros2_control controller.

    A trajectory has exactly the controller's joints, and points with positions only. Without a schedule it has one
    point and a zero stamp. With one, it has a point for each scheduled command and a point that holds the last, and
    is stamped with the time of the first. joint_trajectory_controller accepts both forms in every release.
    """

    def __init__(self, output: Output) -> None:
        self.type = Float64MultiArray if output.forward else JointTrajectory
        self.type_name = FORWARD if output.forward else TRAJECTORY
        self._output, self._indices = output, np.array(output.indices)
        self._templates = {1: MessageTemplate(self.type_name, output.joints)}  # by the number of points

    def __call__(self, command: Command, schedule: Schedule | None = None) -> bytes:
        if self._output.forward:
            return self._templates[1].write(command.positions[self._indices])
        if not schedule:
            return self._templates[1].write(command.positions[self._indices], 0, [command.duration])
        positions, start = np.concatenate((schedule.positions, command.positions[None])), schedule.times[0]
        if (count := len(positions)) not in self._templates:
            self._templates[count] = MessageTemplate(TRAJECTORY, self._output.joints, count)
        times = [time - start for time in (*schedule.times, schedule.times[-1] + HOLD)]
        return self._templates[count].write(positions.take(self._indices, axis=1), round(start * 1e9), times)
