"""A wheeled base that does not slide sideways."""

from typing import Any

from numpy.typing import ArrayLike

from wbik_core.attributes import ContainerSetting
from wbik_core.errors import InputError
from wbik_core.model.robot import Robot
from wbik_core.tasks.rows import Slot
from wbik_core.tasks.spatial import link_setting
from wbik_core.tasks.task import Task
from wbik_core.transforms import as_offset


class DifferentialDriveTask(Task):
    """Keeps a wheeled base from sliding sideways: the axle has no velocity along its y. The error is always zero.

    Args:
        link: The link on the axle; the root link by default.
        offset: The middle of the axle in that link, with x forward.
    """

    kind = "no_side_slip"

    link = link_setting()
    offset = ContainerSetting(as_offset)

    def __init__(
        self, link: str | None = None, *, offset: ArrayLike | None = None, name: str = "wheels", **options: Any
    ) -> None:
        super().__init__(name=name, **options)
        self.link, self.offset = link, offset

    def rows(self, robot: Robot, q: Any) -> tuple[int, int]:
        return 1, 0

    def describe(self, robot: Robot, slot: Slot) -> None:
        if robot.base != "planar":
            raise InputError(f"task {self.name!r} needs a planar base")
        slot.record["body"], slot.record["offset"] = robot.frame(self.link or robot.root_link, self.offset)
