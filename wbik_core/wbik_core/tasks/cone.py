"""Keep an axis of a link inside a cone."""

import math
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from wbik_core.attributes import ContainerSetting, requiring
from wbik_core.model.robot import Robot
from wbik_core.tasks.rows import Slot
from wbik_core.tasks.spatial import RegionTask, as_direction


class ConeTask(RegionTask):
    """Keeps the tool's `axis` inside a cone: within `angle` of the reference's `direction`.

    Args:
        angle: The cone's half angle, in radians.
        axis: In the tool: "z", "-x", or three numbers.
        direction: In the reference; up by default.
    """

    kind = "cone"
    shape = (0, 5)
    takes_goals = False

    angle = requiring("between 0 and pi radians", lambda value: isinstance(value, Real) and 0 < float(value) < math.pi)
    axis = ContainerSetting(as_direction)
    direction = ContainerSetting(as_direction)

    def __init__(
        self, link: str, *, angle: float, axis: str | ArrayLike = "z", direction: str | ArrayLike = "z", **options: Any
    ) -> None:
        super().__init__(link, **options)
        self.angle, self.axis, self.direction = angle, axis, direction

    def describe(self, robot: Robot, slot: Slot) -> None:
        super().describe(robot, slot)
        across = np.linalg.svd(self.direction[None])[2][1:]
        inward = math.sin(self.angle) * self.direction - math.cos(self.angle) * np.vstack([across, -across])
        slot.record["axis"] = self.axis
        slot.info["vector"], slot.info["target"] = np.vstack([self.direction, inward]), self.angle
        slot.info["weight"][1:] = self.angle < math.pi / 2  # a wider cone is not convex
