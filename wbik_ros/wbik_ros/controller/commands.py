"""Serialize the controller's commands for ros2_control."""

from typing import NamedTuple

import numpy as np
from std_msgs.msg import Float64MultiArray
from trajectory_msgs.msg import JointTrajectory

from wbik_core.arrays import Array
from wbik_core.config.build import Output
from wbik_core.control.schedule import Schedule
from wbik_core.control.status import Command
from wbik_ros.cdr.template import MessageTemplate, packed_times
from wbik_ros.cdr.types import FORWARD, TRAJECTORY

HOLD = 1.0  # seconds for which a stamped trajectory stays at its end: one that ends in the past would be rejected


class CommandPoints(NamedTuple):
    """One tick's trajectory of all the joints, from which each controller's message takes its own."""

    positions: Array  # (points, joints); the last is the command
    stamp: int  # in nanoseconds
    times: Array  # from `packed_times`


def command_points(command: Command, schedule: Schedule | None = None) -> CommandPoints:
    """Without a schedule, one point and a zero stamp.

    With one, a point for each scheduled command and a point that holds the last, stamped with the time of the first.
    joint_trajectory_controller accepts both forms in every release.
    """
    if not schedule:
        return CommandPoints(command.positions[None], 0, packed_times([command.duration]))
    start = schedule.times[0]
    times = packed_times([time - start for time in (*schedule.times, schedule.times[-1] + HOLD)])
    return CommandPoints(np.concatenate((schedule.positions, command.positions[None])), round(start * 1e9), times)


class CommandWriter:
    """Serializes the command messages for one ros2_control controller.

    A trajectory has exactly the controller's joints, and points with positions only.
    """

    def __init__(self, output: Output) -> None:
        self.type = Float64MultiArray if output.forward else JointTrajectory
        self.type_name = FORWARD if output.forward else TRAJECTORY
        self._output, self._indices = output, np.array(output.indices)
        self._templates = {1: MessageTemplate(self.type_name, output.joints)}  # by the number of points

    def __call__(self, points: CommandPoints) -> bytes:
        positions, stamp, times = points
        if self._output.forward:
            return self._templates[1].write(positions[-1].take(self._indices))
        if (count := len(positions)) not in self._templates:
            self._templates[count] = MessageTemplate(TRAJECTORY, self._output.joints, count)
        return self._templates[count].write(positions.take(self._indices, 1), stamp, times)
