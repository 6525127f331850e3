"""A way out of a local minimum that needs no search: back towards the rest posture."""

import math
from collections import deque
from collections.abc import Sequence

import numpy as np

from wbik_core.arrays import Array
from wbik_core.kernels.hierarchy.bounds import BRAKING
from wbik_core.model.robot import Robot
from wbik_core.solver.step import Status, Step
from wbik_core.tasks.frame import FrameTask
from wbik_core.tasks.position import PositionTask
from wbik_core.tasks.task import Task
from wbik_core.transforms import best_fit, inverse, make_pose

INTERVAL = 0.5  # seconds between two looks at the rest posture
NEARER = 0.5  # the rest posture must leave at most this share of the error
ARRIVED, SAME_PLACE = 0.05, 0.1  # rad or m
UNCHANGED = 1e-3  # rad or m: a robot that has moved less, under the same targets, needs no second look
PATIENCE = 0.5  # seconds without coming nearer to the rest posture
MOST_SPEED = 3.0  # rad/s or m/s


def at_rest(robot: Robot, rest: Array, q: Array, locked: Array, kept: Sequence[Task]) -> Array:
    """q with its free joints as in `rest`. A floating base goes where that leaves the kept feet in place."""
    result, start = q.copy(), robot.joint_start
    result[start:] = np.where(locked[robot.tree.base :], q[start:], rest[start:])
    feet = [task for task in kept if isinstance(task, FrameTask | PositionTask) and task.link and not task.reference]
    if robot.base == "floating" and feet and not locked[0]:
        links = [robot.root_link, *(str(task.link) for task in feet)]
        here, there = np.array(robot.frame_poses(q, links)), np.array(robot.frame_poses(result, links))
        if isinstance(feet[0], FrameTask):
            motion = here[1] @ inverse(there[1])
        else:
            points = there[1:, :3, 3], here[1:, :3, 3]
            motion = best_fit(*points) if len(feet) > 2 else make_pose(np.mean(points[1] - points[0], axis=0))
        robot.set_base_pose(result, motion @ there[0])
    return result


class Unwinding:
    """Leads the joints back to the rest posture when a level is stuck much further from its targets than it is there.

    The level then starts afresh from there. It is tried once for each place of being stuck.

    Attributes:
        kept: The tasks that hold on the way, while it lasts; else None.
    """

    def __init__(self, robot: Robot, dt: float, rest: Array) -> None:
        self._robot, self._dt, self._rest = robot, dt, rest
        self.kept: list[Task] | None = None
        self._waited, self._nearest, self._idle = INTERVAL, math.inf, 0.0
        self._tried: deque[Array] = deque(maxlen=4)
        self._judged: tuple[object, Array] = None, rest  # the targets and the configuration of the last look

    def consider(self, step: Step, tasks: dict[str, Task], dofs: Array) -> None:
        """Decide, after a step that left a task out of reach, whether to go back to the rest posture."""
        self._waited += self._dt
        if self._waited < INTERVAL:
            return
        self._waited, reports = 0.0, step.tasks
        placed = {n: t for n, t in tasks.items() if isinstance(t, FrameTask | PositionTask) and t.enabled}
        stuck = [task.priority for name, task in placed.items() if reports[name].status is Status.OUT_OF_REACH]
        if not stuck:
            return
        asked = min(stuck), [(t.revision, np.asarray(t.target).tolist()) for t in placed.values()]
        if asked == self._judged[0] and np.abs(step.q - self._judged[1]).max() < UNCHANGED:
            return
        self._judged = asked, step.q.copy()
        level = {name: task for name, task in placed.items() if task.priority == min(stuck)}
        kept = [t for t in tasks.values() if t.enabled and t not in level.values() and t.priority <= min(stuck)]
        rest = at_rest(self._robot, self._rest, step.q, dofs["locked"], kept)
        there = math.hypot(*(np.linalg.norm(task.error(self._robot, rest)) for task in level.values()))
        here = math.hypot(*(error for name in level for error in reports[name][1:]))
        if there < NEARER * here and all(np.abs(step.q - q).max() > SAME_PLACE for q in self._tried):
            self.kept, self._nearest, self._idle = kept, math.inf, 0.0
            self._tried.append(step.q.copy())

    def velocity(self, q: Array, dofs: Array) -> Array:
        """Straight towards the rest posture, slowly enough to stop there. It ends on arriving, or if it is blocked."""
        robot, dt = self._robot, self._dt
        way = np.zeros(robot.nv)
        way[robot.tree.base :] = self._rest[robot.joint_start :] - q[robot.joint_start :]
        way *= dofs["locked"] == 0
        distance, lengths = float(np.linalg.norm(way)), np.abs(way) + 1e-12
        self._nearest, self._idle = (
            (distance, 0.0) if distance < self._nearest - 0.01 else (self._nearest, self._idle + dt)
        )
        if lengths.max() < ARRIVED or self._idle > PATIENCE:
            self.kept = None
        steps = np.minimum(
            np.sqrt(2 * BRAKING * dofs["max_change"] * lengths), np.minimum(dofs["max_step"], MOST_SPEED * dt)
        )
        return np.asarray(way * min((steps / lengths).min(), 1.0) / dt)
