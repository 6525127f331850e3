"""The state to draw at one moment, whether it was solved here, received from a controller or read from a file."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from wbik_core.arrays import Array
from wbik_core.model.robot import Robot
from wbik_core.solver.step import Status
from wbik_core.viewer.appearance import Color

AT_LIMIT = 1e-3  # rad or m

MASS: Color = (250, 176, 5)
ZMP: Color = (230, 73, 180)
CONTACT: Color = (12, 166, 160)
PLAN: Color = (132, 94, 247)
COLORS: dict[Status, Color] = {
    Status.CONVERGED: (47, 158, 68),
    Status.MOVING: (28, 126, 214),
    Status.OUT_OF_REACH: (240, 140, 0),
    Status.FAILED: (224, 49, 49),
    Status.OFF: (150, 155, 162),
}


class TaskState(NamedTuple):
    """One task's line in the panel, and its target in the scene."""

    priority: int
    status: Status  # OFF also for a preference that falls short, as it may
    error: str  # with its units
    target: Array | None = None  # a 4x4 pose in the world
    tool: Array | None = None  # the point that should be at the target
    draggable: bool = False
    detail: str = ""  # what blocks it


@dataclass
class Snapshot:
    """A configuration, with all that is drawn beside it. Points and poses are in the world."""

    q: Array
    headline: str = ""
    status: Status = Status.OFF  # colours the headline
    tasks: dict[str, TaskState] = field(default_factory=dict)
    center_of_mass: Array | None = None
    zmp: Array | None = None
    polygon: list[Array] = field(default_factory=list)  # corners, anticlockwise
    contacts: dict[str, Array] | None = None  # the points (n, 3) at which each link touches; None if it is not known
    clearance: float = math.inf
    nearest_pair: tuple[str, ...] = ()
    paths: list[Array] = field(default_factory=list)  # the points (n, 3) of each tool's planned path
    footsteps: list[Array] = field(default_factory=list)  # the outline (n, 3) of each
    tick_time: float | None = None  # seconds
    notice: str = ""  # why the last request was refused

    @property
    def balance(self) -> float | None:
        """How far the ZMP, or else the centre of mass, is inside the polygon from above; negative if it is outside."""
        point = self.center_of_mass if self.zmp is None else self.zmp
        if point is None or not len(self.polygon):
            return None
        corners = np.array(self.polygon)[:, :2]
        edges, to_point = np.roll(corners, -1, axis=0) - corners, point[:2] - corners
        along = np.clip(np.sum(edges * to_point, axis=1) / (np.sum(edges**2, axis=1) + 1e-18), 0, 1)
        distance = float(np.linalg.norm(to_point - along[:, None] * edges, axis=1).min())
        inside = len(corners) > 2 and (edges[:, 0] * to_point[:, 1] - edges[:, 1] * to_point[:, 0] > -1e-12).all()
        return distance if inside else -distance

    def add_fault(self, text: str) -> None:
        """Put what is wrong with the pose at the head of the headline, in red."""
        self.headline = f"{text}; {self.headline}" if self.status is not Status.CONVERGED and self.headline else text
        self.status = Status.FAILED


def joints_at_limits(robot: Robot, q: Array) -> list[str]:
    """The names of the joints that are at a limit and not locked."""
    joints = q[robot.joint_start :]
    near = np.minimum(joints - robot.limits.lower, robot.limits.upper - joints) < AT_LIMIT
    return [name for name, at in zip(robot.joint_names, near, strict=True) if at and name not in robot.locked]
