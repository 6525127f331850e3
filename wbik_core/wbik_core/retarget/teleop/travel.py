"""Where the robot stands while a stick drives or walks it."""

import math

import numpy as np

from wbik_core.arrays import Array
from wbik_core.control.controller import Controller
from wbik_core.control.world import ground_under
from wbik_core.retarget.teleop.operator import heading, level_pose
from wbik_core.retarget.teleop.roles import Roles
from wbik_core.retarget.teleop.settings import RobotState
from wbik_core.tasks.differential_drive import DifferentialDriveTask
from wbik_core.transforms import displacement, inverse

DEAD_ZONE = 0.1  # of a stick's deflection
STICK_TIMEOUT = 0.5  # seconds
RAMP = 0.5  # seconds from rest to full speed
LEASH = 0.15, 0.4  # metres and radians by which the ground frame may lead a base that is held back
STANDING_TIME = 0.3  # seconds after the stick's release, or a walk's end, at which the robot is taken to stand


class Travel:
    """Keeps the robot's ground frame, in which the hands and the body get their goals.

    A base that the controller drives follows that frame, and the stick moves it. On legs it is where the feet are, and
    during a walk it rides on the root link.

    Attributes:
        ground: The 4x4 frame, in `frame`.
        frame: "" for the world, or the root link.
        velocity: The stick's, ramped: x, y and yaw rate.
        drives: Whether the stick moves `ground` itself.
    """

    def __init__(self, controller: Controller, roles: Roles, speed: float, turn_rate: float) -> None:
        self._roles, self.drives, tasks = roles, controller.settings.base.commanded, controller.solver.tasks
        self._most = np.array([speed, speed, turn_rate])
        if self.drives:
            limits, hands = roles.robot.base_limits, [tasks[arm.task].max_speed for arm in roles.arms.values()]
            sideways = not any(isinstance(task, DifferentialDriveTask) for task in tasks.values())
            linear = 0.8 * min(limits.linear_velocity, *hands)  # the rest is for catching up
            self._most = np.minimum(self._most, [linear, linear * sideways, 0.8 * limits.angular_velocity])
        self._stick, self._heard = np.zeros(3), -math.inf
        self.restart()

    def restart(self) -> None:
        self.ground, self.frame, self.velocity = np.eye(4), "", np.zeros(3)
        self._started, self._walked = False, -math.inf

    def set_stick(self, now: float, deflection: Array) -> None:
        live = np.clip((np.abs(deflection) - DEAD_ZONE) / (1 - DEAD_ZONE), 0.0, 1.0)
        self._stick, self._heard = np.sign(deflection) * live, now

    def update(self, now: float, dt: float, state: RobotState) -> None:
        wanted = self._stick * self._most * (0 <= now - self._heard < STICK_TIMEOUT)
        self.velocity = self.velocity + np.clip(wanted - self.velocity, -self._most * dt / RAMP, self._most * dt / RAMP)
        if self._roles.feet:
            self._follow_feet(now, state)
        elif not (self.drives and self._started):
            self.ground, self._started = state.base, True
        elif self.velocity.any():
            ahead = self.after(dt)
            before, after = (
                np.linalg.norm(displacement(state.base, each).reshape(2, 3), axis=1) for each in (self.ground, ahead)
            )
            if ((after < LEASH) | (after <= before)).all():
                self.ground = ahead
            else:
                self.velocity = np.zeros(3)

    def after(self, dt: float) -> Array:
        """`ground`, `dt` seconds on."""
        if not (self.drives and self.velocity.any()):
            return self.ground
        return np.asarray(self.ground @ level_pose(self.velocity * (dt, dt, 0), self.velocity[2] * dt))

    def _follow_feet(self, now: float, state: RobotState) -> None:
        at_rest = self._roles.feet
        if self._started and (self.velocity.any() or state.walking):
            self._walked = now
        if now - self._walked < STANDING_TIME:
            if not self.frame:
                self.ground, self.frame = inverse(state.base) @ self.ground, self._roles.robot.root_link
        elif (self.frame or not self._started) and at_rest.keys() <= state.targets.keys():
            ground = ground_under([state.targets[name] for name in at_rest]) @ inverse(
                ground_under(list(at_rest.values()))
            )
            self.ground = level_pose(ground[:3, 3], heading(ground if len(at_rest) < 3 else state.base))
            self.frame, self._started = "", True
