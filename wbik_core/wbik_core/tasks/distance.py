"""Keep two frames within a range of distances."""

import math
from typing import Any

from wbik_core.attributes import number_setting
from wbik_core.errors import InputError
from wbik_core.model.robot import Robot
from wbik_core.tasks.rows import Slot
from wbik_core.tasks.spatial import RegionTask


class DistanceTask(RegionTask):
    """Keeps the distance from the tool to the reference frame between `minimum` and `maximum`, in metres."""

    kind = "distance"
    shape = (2, 0)
    takes_goals = False

    minimum = number_setting(0)
    maximum = number_setting(0)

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
        self.minimum, self.maximum = minimum, maximum
        self._apply()

    def _apply(self) -> None:
        if not (self.minimum <= self.maximum and math.isfinite(self.minimum)):
            raise InputError(f"task {self.name!r}: it needs 0 <= minimum <= maximum")

    def describe(self, robot: Robot, slot: Slot) -> None:
        super().describe(robot, slot)
        bounded = math.isfinite(self.maximum)
        slot.info["vector"][:, 0], slot.info["weight"] = (1.0, -1.0), (self.minimum > 0, bounded)
        slot.info["target"] = self.minimum, -self.maximum if bounded else 0.0
