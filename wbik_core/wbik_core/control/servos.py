"""A controller's set points for compliant servos: they make up for sag, and follow the IMU."""

import math

import numpy as np
from numpy.typing import ArrayLike

from wbik_core.arrays import Array
from wbik_core.control.measurements import heard_at
from wbik_core.control.settings import ControlSettings
from wbik_core.control.stance import Stance
from wbik_core.control.status import Notices
from wbik_core.errors import ConfigError
from wbik_core.solver.solver import Solver
from wbik_core.solver.step import Step
from wbik_core.transforms import make_pose
from wbik_core.walking.biped import Biped
from wbik_core.walking.servos import Servos, Stabilizer, sole_centers, standing_shares

IMU_TIMEOUT = 0.1  # seconds
LOAD_TIME = 0.05  # seconds in which a standing robot's weight is taken to move between its feet


class ServoCommands:
    """Turns each of the solver's steps into the set points that make the servos follow it."""

    def __init__(self, solver: Solver, settings: ControlSettings, stance: Stance) -> None:
        robot, servo, feet = solver.robot, settings.servo, settings.base.feet
        assert servo
        if len(feet) not in (0, 2):
            raise ConfigError("making up for the servos' sag needs two feet or none")
        self._solver, self._settings, self._stance = solver, settings, stance
        self._biped = Biped(robot, feet=feet) if feet else None
        gains = np.tile((servo.stiffness, servo.damping), (len(robot.joint_names), 1)).astype(float)
        for column, named in enumerate((servo.joint_stiffness, servo.joint_damping)):
            gains[[robot.joint_index(name) for name in named], column] = list(named.values())
        self._servos = Servos(robot, gains[:, 0], gains[:, 1], self._biped)
        self._stabilizer = Stabilizer(self._biped, solver.dt) if self._biped else None
        self._heard, self._imu = -math.inf, (robot.root_link, np.array([0.0, 0.0, 1.0]))
        self.restart()

    def warm_up(self, step: Step) -> None:
        """Load now what the first set points would."""
        self.set_points(step, -math.inf, None, None, Notices())
        self.restart()

    def restart(self) -> None:
        self._velocity = np.zeros(self._solver.robot.nv)
        self._shares: Array | None = None

    def take_imu(self, now: float, quaternion: ArrayLike, link: str, stamp: float | None) -> None:
        self._solver.robot.frame(link)
        self._imu = link, make_pose(quaternion=quaternion, what="the IMU")[2, :3]
        self._heard = heard_at(now, stamp, self._settings)

    def set_points(
        self, step: Step, now: float, measured: Array | None, shares: Array | None, notices: Notices
    ) -> Array:
        """(joints,) for a step. `measured` is None while the joints are not known, and `shares` while it stands."""
        robot, q, dt, shift = self._solver.loaded_robot, step.q, self._solver.dt, None
        acceleration, self._velocity = (step.velocity - self._velocity) / dt, step.velocity
        if self._biped and self._stabilizer:
            self._shares = shares = self._standing_shares(self._biped, q) if shares is None else shares
            if measured is not None and 0 <= now - self._heard <= IMU_TIMEOUT:
                link, up = self._imu
                if link != robot.root_link:
                    up = robot.frame_pose(np.r_[q[:7], measured], link, reference=robot.root_link)[:3, :3] @ up
                shift = self._stabilizer.shift(robot, q, measured, up, shares)
            else:
                self._stabilizer.reset()
                if measured is not None and self._heard > -math.inf:
                    notices.post("imu", "the IMU is stale, so there is no feedback", now)
        return self._servos.set_points(robot, q, step.velocity, acceleration, shares, shift)

    def _standing_shares(self, biped: Biped, q: Array) -> Array:
        down = np.isin(biped.links, [*self._stance.active, *self._stance.unloading]).astype(float)
        shares = standing_shares(self._solver.loaded_robot, sole_centers(biped, q), q) if down.all() else down
        before = shares if self._shares is None else self._shares
        return np.asarray(before - math.expm1(-self._solver.dt / LOAD_TIME) * (shares - before))
