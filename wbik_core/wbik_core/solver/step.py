"""What a step returns."""

from enum import Enum
from typing import NamedTuple

import numpy as np

from wbik_core.arrays import Array
from wbik_core.kernels.hierarchy import report


class Status(str, Enum):
    """The state of a task, or of the whole solver. The members equal their names in lower case."""

    CONVERGED = "converged"  # inside its tolerance, checked at the new configuration
    MOVING = "moving"
    OUT_OF_REACH = "out_of_reach"  # outside its tolerance, and no nearer for a while
    FAILED = "failed"  # no step could be found; the robot brakes
    OFF = "off"  # of a task only

    def __str__(self) -> str:
        return self.value


STATUSES = list(Status)  # in the order of the kernels' codes


class TaskReport(NamedTuple):
    """One task's status, and the norms of its linear and angular errors."""

    status: Status
    error: float  # metres, or the task's own unit
    angular_error: float  # radians


class Layout(NamedTuple):
    """The sizes and names by which a `Step` reads the kernel's output array."""

    nq: int
    nv: int
    velocity_names: list[str]
    task_names: list[str]


class Step:
    """The result of `Solver.step`.

    Attributes:
        q: The new configuration. It is finite and no further outside a limit than the old one.
        velocity: What takes the old configuration to `q` in dt.
        status: The worst of the tasks' statuses, or FAILED.
        failure: Why it failed; empty otherwise.
    """

    __slots__ = ("_layout", "_out", "failure", "q", "status")

    def __init__(self, layout: Layout, out: Array, status: Status, failure: str) -> None:
        self._layout, self._out, self.status, self.failure = layout, out, status, failure
        self.q = out[: layout.nq]

    @property
    def velocity(self) -> Array:
        nq, nv = self._layout[:2]
        return self._out[nq : nq + nv]

    @property
    def tasks(self) -> dict[str, TaskReport]:
        """Every task's status and error at `q`, by name. After a failure the errors are not known."""
        nq, nv, _, names = self._layout
        rows = self._out[nq + 2 * nv :].reshape(-1, 3).tolist()
        return {
            name: TaskReport(Status.FAILED, np.nan, np.nan)
            if self.failure and code != report.OFF
            else TaskReport(STATUSES[int(code)], linear, angular)
            for name, (linear, angular, code) in zip(names, rows, strict=True)
        }

    @property
    def error_table(self) -> Array:
        """(tasks, 2): the errors of `tasks`, in the same order."""
        rows = self._out[self._layout.nq + 2 * self._layout.nv :].reshape(-1, 3)
        return np.where(rows[:, 2:] == report.OFF, rows[:, :2], np.nan) if self.failure else rows[:, :2]

    @property
    def errors(self) -> dict[str, float]:
        """The norm of the whole error of each task that is on, metres and radians together."""
        return {
            name: float(np.hypot(task.error, task.angular_error))
            for name, task in self.tasks.items()
            if task.status is not Status.OFF
        }

    @property
    def out_of_reach(self) -> list[str]:
        return [name for name, task in self.tasks.items() if task.status is Status.OUT_OF_REACH]

    @property
    def at_position_limit(self) -> list[str]:
        return self._flagged(report.AT_POSITION)

    @property
    def at_velocity_limit(self) -> list[str]:
        return self._flagged(report.AT_VELOCITY)

    @property
    def at_acceleration_limit(self) -> list[str]:
        return self._flagged(report.AT_ACCELERATION)

    @property
    def message(self) -> str:
        """The status in words, with the tasks and joints that it is about."""
        if self.failure:
            return f"failed: {self.failure}"
        text = self.status.value.replace("_", " ")
        named = [name for name, task in self.tasks.items() if task.status is self.status]
        if self.status is not Status.CONVERGED:
            text += f": {', '.join(named)}"
        return f"{text}; at their limits: {', '.join(stops)}" if (stops := self.at_position_limit) else text

    def __repr__(self) -> str:
        return f"<Step {self.message}>"

    def _flagged(self, flag: int) -> list[str]:
        nq, nv, names, _ = self._layout
        flags = self._out[nq + nv : nq + 2 * nv].tolist()
        return [name for name, value in zip(names, flags, strict=True) if int(value) & flag]
