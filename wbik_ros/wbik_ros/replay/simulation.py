"""A robot that follows the replay's commands, in place of the recorded one."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from wbik_core.control.controller import Controller
from wbik_core.control.status import Command
from wbik_core.errors import ConfigError
from wbik_core.transforms import displaced
from wbik_ros.conversions import pose_matrix


class SimulatedRobot:
    """Commanded joints follow with a first-order lag, and a commanded base integrates its twist.

    Joints that get no commands stay as the bag has them.

    Args:
        start: Where the joints are at first, by name. The others are at rest.
    """

    def __init__(self, controller: Controller, start: Mapping[str, float], lag: float) -> None:
        self._controller, robot, base = controller, controller.robot, controller.settings.base
        if base.commanded and base.source == "tf":
            raise ConfigError("a commanded base can be simulated with base.source odometry or none, not tf")
        rest = (robot.configuration() if controller.solver.rest is None else controller.solver.rest)[
            robot.joint_start :
        ]
        self._positions = np.array([start.get(name, at) for name, at in zip(robot.joint_names, rest, strict=True)])
        self._own = np.isin(robot.joint_names, controller.commanded)
        self._others = {name: index for index, name in enumerate(robot.joint_names) if not self._own[index]}
        self._share = -math.expm1(-controller.solver.dt / lag) if lag else 1.0
        self._target = self._positions.copy()
        self.drives = base.commanded and base.source == "odometry"
        self._base, self._frame, self._link = np.eye(4), "", ""

    def take_joint_states(self, _: float, message: Any) -> None:
        if self._others and len(message.name) == len(message.position):
            for name, position in zip(message.name, message.position, strict=True):
                if name in self._others and math.isfinite(position):
                    self._positions[self._others[name]] = position

    def place(self, odometry: Any) -> None:
        """Start the base where an Odometry message has it."""
        self._base = pose_matrix(odometry.pose.pose)
        self._frame, self._link = odometry.header.frame_id, odometry.child_frame_id

    def measure(self, now: float) -> None:
        self._controller.measure_joints(now, self._controller.robot.joint_names, self._positions.tolist())
        if self.drives:
            self._controller.measure_base(now, self._base, frame=self._frame, link=self._link)

    def follow(self, command: Command | None) -> None:
        if command:
            self._target = command.positions
        self._positions += self._share * self._own * (self._target - self._positions)
        if self.drives and command and command.base_twist is not None:
            robot = self._controller.robot
            q = robot.configuration()
            q[robot.joint_start :] = self._positions
            link = robot.frame_pose(q, self._link.removeprefix("/") or robot.root_link)
            moved = displaced(np.eye(4), command.base_twist * self._controller.solver.dt)
            self._base = self._base @ np.linalg.inv(link) @ moved @ link
