"""Driving a planar base along a route."""

import math

import numpy as np

from wbik_core.arrays import Array
from wbik_core.solver.solver import Solver
from wbik_core.tasks.differential_drive import DifferentialDriveTask
from wbik_core.walking.footsteps import wrapped
from wbik_core.walking.route import Router

MOST_SPEEDS, MOST_ACCELERATIONS = (0.5, 1.0), (1.0, 2.0)  # linear and angular, for a base with higher limits or none
ROOM = 0.03  # metres that a route keeps clear beyond the collision margin
ARRIVED = 3e-3  # metres or radians
GAIN = 6.0  # 1/s


class Wheels:
    """The routes and the velocities of a solver's planar base.

    Attributes:
        tasks: The solver's `DifferentialDriveTask`s. With one, the base never moves sideways.
    """

    def __init__(self, solver: Solver) -> None:
        self._robot, limits = solver.robot, solver.robot.base_limits
        self.tasks = [task for task in solver.tasks.values() if isinstance(task, DifferentialDriveTask)]
        self._speeds = np.minimum((limits.linear_velocity, limits.angular_velocity), MOST_SPEEDS)
        self._braking = np.minimum((limits.linear_acceleration, limits.angular_acceleration), MOST_ACCELERATIONS) / 2
        self.router = Router(solver.robot, solver.collision, self.seconds, sideways=not self.tasks, room=ROOM)

    def seconds(self, change: Array) -> float:
        """How long a change `x y yaw` in the base's axes takes. Backing up counts as slower."""
        linear = math.hypot(*change[:2]) * (1.0 if change[0] >= 0 else 1.5)
        return float(max(linear / self._speeds[0], abs(change[2]) / self._speeds[1]))

    def velocity(self, q: Array, target: Array) -> Array | None:
        """(nv,) along the straight line to a planar pose, slowing in time. None once the base is there."""
        offset, turn = target[:2] - q[:2], wrapped(target[2] - q[2])
        if self.tasks:
            heading = np.array([math.cos(q[2]), math.sin(q[2])])
            offset = heading * (heading @ offset)
        left = np.array([math.hypot(*offset), abs(turn)])
        if left.max() < ARRIVED:
            return None
        speeds = np.minimum(self._speeds, np.minimum(np.sqrt(2 * self._braking * left), GAIN * left) + ARRIVED)
        velocity = np.zeros(self._robot.nv)
        velocity[:3] = np.append(offset, turn) / (left / speeds).max()
        return velocity
