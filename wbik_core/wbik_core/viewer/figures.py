"""The errors of tasks and the clearance, measured at the pose that is drawn."""

import copy
import math
from collections.abc import Mapping

import numpy as np

from wbik_core.arrays import Array
from wbik_core.collision.scene import Clearance
from wbik_core.model.robot import Robot
from wbik_core.tasks.com import ComTask
from wbik_core.tasks.coupling import JointCouplingTask
from wbik_core.tasks.frame import FrameTask
from wbik_core.tasks.joint_range import JointRangeTask
from wbik_core.tasks.limit_avoidance import LimitAvoidanceTask
from wbik_core.tasks.position import PositionTask
from wbik_core.tasks.posture import PostureTask
from wbik_core.tasks.spatial import PointTask, SpatialTask
from wbik_core.tasks.support_polygon import SupportPolygonTask
from wbik_core.tasks.task import Task
from wbik_core.viewer.snapshot import Snapshot

OVERLAP = 1e-3  # metres by which shapes may overlap before that is a fault

Limb = FrameTask | PositionTask


def placed_tasks(tasks: Mapping[str, Task]) -> dict[str, SpatialTask]:
    """The tasks whose targets are positions or rotations in space."""
    return {name: task for name, task in tasks.items() if isinstance(task, SpatialTask) and task.takes_goals}


def moves(task: SpatialTask) -> bool:
    """Whether the position of the task's target counts."""
    return isinstance(task, PointTask) or task.shape[0] > 0 or task.one_sided


def task_errors(task: Task, robot: Robot, q: Array, target: Array | None = None) -> tuple[float, float]:
    """The norms of a task's linear and angular errors at q, from `target` or else from its own."""
    if target is not None:
        task = copy.copy(task)
        task.target = target
    error, (linear, angular) = np.atleast_1d(task.error(robot, q)), task.rows(robot, q)
    error = np.maximum(error, 0.0) if task.one_sided else error
    split = len(set(task.axes.lower())) if isinstance(task, FrameTask) else linear if angular else len(error)
    return float(np.linalg.norm(error[:split])), float(np.linalg.norm(error[split:]))


def is_met(task: Task, error: float, angle: float) -> bool:
    return bool(error <= task.tolerance and angle <= task.angular_tolerance)


def error_text(task: Task, robot: Robot, error: float, angle: float) -> str:
    """With its units. A task whose unit is not known, such as a user's own, gets none."""
    if isinstance(task, SpatialTask):
        parts = f"{1e3 * error:.1f} mm", f"{math.degrees(angle):.1f}°"
        return "  ".join(part for part, rows in zip(parts, task.shape, strict=True) if rows)
    if isinstance(task, SupportPolygonTask):
        return f"{1e3 * error:.1f} mm"
    unit = ""
    if isinstance(task, PostureTask | JointRangeTask | LimitAvoidanceTask | JointCouplingTask):
        free = [robot.description.joints[name] for name in robot.joint_names if name not in robot.locked]
        unit = " " + " or ".join(sorted({"m" if joint.type == "prismatic" else "rad" for joint in free}, reverse=True))
    return f"{math.hypot(error, angle):.3f}{unit}"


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


def overlaps(nearest: Clearance) -> bool:
    """Whether two shapes overlap, and by more than they may by design."""
    return nearest.distance < min(nearest.margin, 0.0) - OVERLAP


def set_clearance(snapshot: Snapshot, nearest: Clearance) -> None:
    snapshot.clearance, snapshot.nearest_pair = nearest.distance, nearest.pair
    if overlaps(nearest):
        snapshot.add_fault(f"{' and '.join(nearest.pair)} overlap by {-1e3 * nearest.distance:.0f} mm")
