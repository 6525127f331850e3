"""The state to draw at one moment, whether it was solved here or received from a controller."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from wbik_core.arrays import Array
from wbik_core.model.robot import Robot
from wbik_core.solver.step import Status
from wbik_core.tasks.com import ComTask
from wbik_core.tasks.spatial import PointTask, SpatialTask
from wbik_core.tasks.support_polygon import SupportPolygonTask
from wbik_core.tasks.task import Task
from wbik_core.viewer.appearance import Color

AT_LIMIT = 1e-3  # rad or m

MASS: Color = (250, 176, 5)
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
    status: Status
    error: str  # with its units
    target: Array | None = None  # a 4x4 pose in the world
    tool: Array | None = None  # the point that should be at the target
    draggable: bool = False


@dataclass
class Snapshot:
    """A configuration, with all that is drawn beside it."""

    q: Array
    headline: str = ""
    status: Status = Status.OFF  # colours the headline
    tasks: dict[str, TaskState] = field(default_factory=dict)
    center_of_mass: Array | None = None
    polygon: list[Array] = field(default_factory=list)  # corners in the world, anticlockwise
    clearance: float = math.inf
    nearest_pair: tuple[str, ...] = ()
    tick_time: float | None = None  # seconds
    notice: str = ""  # why the last request was refused

    @property
    def balance(self) -> float | None:
        """How far the centre of mass is inside the polygon, seen from above; negative if it is outside."""
        if self.center_of_mass is None or len(self.polygon) < 3:
            return None
        corners = np.array(self.polygon)[:, :2]
        edges, to_center = np.roll(corners, -1, axis=0) - corners, self.center_of_mass[:2] - corners
        lengths, areas = np.linalg.norm(edges, axis=1), edges[:, 0] * to_center[:, 1] - edges[:, 1] * to_center[:, 0]
        return float(min(areas[lengths > 1e-6] / lengths[lengths > 1e-6], default=0.0))


def placed_tasks(tasks: Mapping[str, Task]) -> dict[str, SpatialTask]:
    """The tasks whose targets are positions or rotations in space."""
    return {name: task for name, task in tasks.items() if isinstance(task, SpatialTask) and task.takes_goals}


def moves(task: SpatialTask) -> bool:
    """Whether the position of the task's target counts."""
    return isinstance(task, PointTask) or task.shape[0] > 0 or task.one_sided


def locate(task: SpatialTask, robot: Robot, q: Array, target: Array) -> tuple[Array, Array]:
    """Where to draw a target that is given in the world, and the point that follows it.

    Along axes that do not count, and for an orientation, the target is drawn level with that point.
    A point's target is turned so that its arrows lie along the task's axes.
    """
    reference, target = task.reference_pose(robot, q), target.copy()
    tool = robot.center_of_mass(q) if isinstance(task, ComTask) else (reference @ task.pose(robot, q))[:3, 3]
    counted = getattr(task, "axes", "xyz").lower() if task.shape[0] else "xyz" * moves(task)
    axes = (target if task.axes_frame == "target" else reference)[:3, :3]
    if isinstance(task, PointTask):
        target[:3, :3] = axes
    free = axes[:, [axis not in counted for axis in "xyz"]]
    target[:3, 3] += free @ free.T @ (tool - target[:3, 3])
    return target, tool


def error_text(task: Task, status: Status, error: float, angle: float) -> str:
    if status in (Status.OFF, Status.FAILED):
        return str(status)
    if not isinstance(task, SpatialTask):
        return f"{1e3 * error:.1f} mm" if isinstance(task, SupportPolygonTask) else f"{math.hypot(error, angle):.3f}"
    parts = f"{1e3 * error:.1f} mm", f"{math.degrees(angle):.1f}°"
    return "  ".join(part for part, rows in zip(parts, task.shape, strict=True) if rows)


def joints_at_limits(robot: Robot, q: Array) -> list[str]:
    """The names of the joints that are at a limit and not locked."""
    joints = q[robot.joint_start :]
    near = np.minimum(joints - robot.limits.lower, robot.limits.upper - joints) < AT_LIMIT
    return [name for name, at in zip(robot.joint_names, near, strict=True) if at and name not in robot.locked]
