"""Keep an axis of a link inside a cone."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from wbik_core.errors import InputError
from wbik_core.kernels.rows import task_rows
from wbik_core.model.robot import Robot
from wbik_core.tasks.builtin import RegionTask, as_direction
from wbik_core.tasks.task import Slot


class ConeTask(RegionTask):
    """The angle between the tool's `axis` and the reference's `direction` is at most `angle`.

    Args:
        angle: The cone's half angle, in radians.
        axis: In the tool: "z", "-x", or three numbers.
        direction: In the reference; up by default.
    """

    kind = task_rows.CONE
    shape = (0, 5)
    takes_goals = False

    def __init__(
        self, link: str, *, angle: float, axis: str | ArrayLike = "z", direction: str | ArrayLike = "z", **options: Any
    ) -> None:
        super().__init__(link, **options)
        if not 0 < angle < math.pi:
            raise InputError(f"task {self.name!r}: angle must be between 0 and pi radians, not {angle!r}")
        self._angle, self._axis = angle, as_direction(axis, f"the axis of task {self.name!r}")
        self._direction = as_direction(direction, f"the direction of task {self.name!r}")

    def describe(self, robot: Robot, slot: Slot) -> None:
        super().describe(robot, slot)
        across = np.linalg.svd(self._direction[None])[2][1:]
        inward = math.sin(self._angle) * self._direction - math.cos(self._angle) * np.vstack([across, -across])
        slot.record["numbers"] = self._axis
        slot.info["vector"], slot.info["target"] = np.vstack([self._direction, inward]), self._angle
        slot.info["weight"][1:] = self._angle < math.pi / 2  # a wider cone is not convex
