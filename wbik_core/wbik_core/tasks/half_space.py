"""Keep a point of a link on one side of a plane."""

from typing import Any

from numpy.typing import ArrayLike

from wbik_core.kernels.rows import task_rows
from wbik_core.model.robot import Robot
from wbik_core.tasks.builtin import RegionTask, as_direction
from wbik_core.tasks.task import Slot
from wbik_core.transforms import as_vector


class HalfSpaceTask(RegionTask):
    """normal . (p - point) >= 0, in the reference.

    Args:
        normal: Points to the allowed side: "z", "-x", or three numbers.
        point: Any point of the plane.
    """

    kind = task_rows.PLANES
    shape = (1, 0)
    takes_goals = False

    def __init__(self, link: str, *, normal: str | ArrayLike, point: ArrayLike = (0, 0, 0), **options: Any) -> None:
        super().__init__(link, **options)
        self._normal = as_direction(normal, f"the normal of task {self.name!r}")
        self._level = self._normal @ as_vector(point, 3, f"the point of task {self.name!r}")

    def describe(self, robot: Robot, slot: Slot) -> None:
        super().describe(robot, slot)
        slot.info["vector"], slot.info["target"] = self._normal, self._level
