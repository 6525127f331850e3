"""Keep a point of a link on one side of a plane."""

from typing import Any

from numpy.typing import ArrayLike

from wbik_core.attributes import ContainerSetting
from wbik_core.model.robot import Robot
from wbik_core.tasks.rows import Slot
from wbik_core.tasks.spatial import RegionTask, as_direction
from wbik_core.transforms import as_vector


class HalfSpaceTask(RegionTask):
    """Keeps a point p on one side of a plane: normal . (p - point) >= 0, in the reference.

    Args:
        normal: Points to the allowed side: "z", "-x", or three numbers.
        point: Any point of the plane.
    """

    kind = "planes"
    shape = (1, 0)
    takes_goals = False

    normal = ContainerSetting(as_direction)
    point = ContainerSetting(lambda value, what: as_vector(value, 3, what))

    def __init__(self, link: str, *, normal: str | ArrayLike, point: ArrayLike = (0, 0, 0), **options: Any) -> None:
        super().__init__(link, **options)
        self.normal, self.point = normal, point

    def describe(self, robot: Robot, slot: Slot) -> None:
        super().describe(robot, slot)
        slot.info["vector"], slot.info["target"] = self.normal, self.normal @ self.point
