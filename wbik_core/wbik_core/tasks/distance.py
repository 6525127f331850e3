"""Keep two frames within a range of distances."""

import math
from typing import Any

from wbik_core.errors import InputError
from wbik_core.kernels.rows import task_rows
from wbik_core.model.robot import Robot
from wbik_core.tasks.builtin import RegionTask
from wbik_core.tasks.task import Slot


class DistanceTask(RegionTask):
    """minimum <= the distance from the tool to the reference frame <= maximum, in metres."""

    kind = task_rows.DISTANCE
    shape = (2, 0)
    takes_goals = False

    def __init__(
        self,
        link: str,
        reference: str | None = None,
        *,
        minimum: float = 0.0,
        maximum: float = math.inf,
        **options: Any,
    ) -> None:
        super().__init__(link, reference=reference, **options)
        if not (0 <= minimum <= maximum and math.isfinite(minimum)):
            raise InputError(f"task {self.name!r}: it needs 0 <= minimum <= maximum")
        self._minimum, self._maximum = minimum, maximum

    def describe(self, robot: Robot, slot: Slot) -> None:
        super().describe(robot, slot)
        bounded = math.isfinite(self._maximum)
        slot.info["vector"][:, 0], slot.info["weight"] = (1.0, -1.0), (self._minimum > 0, bounded)
        slot.info["target"] = self._minimum, -self._maximum if bounded else 0.0
