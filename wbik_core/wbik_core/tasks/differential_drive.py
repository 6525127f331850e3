"""A wheeled base that does not slide sideways."""

from typing import Any

from numpy.typing import ArrayLike

from wbik_core.errors import InputError
from wbik_core.kernels.rows import task_rows
from wbik_core.model.robot import Robot
from wbik_core.tasks.builtin import KernelTask
from wbik_core.tasks.task import Slot


class DifferentialDriveTask(KernelTask):
    """The middle of the axle has no velocity along its own y. It restricts motion, and its error is always zero.

    Args:
        link: The link on the axle; the root link by default.
        offset: The middle of the axle in that link, with x forward.
    """

    kind = task_rows.NO_SIDE_SLIP

    def __init__(
        self, link: str | None = None, *, offset: ArrayLike | None = None, name: str = "wheels", **options: Any
    ) -> None:
        super().__init__(name=name, **options)
        self._link, self._offset = link, offset

    def rows(self, robot: Robot, q: Any) -> tuple[int, int]:
        return 1, 0

    def describe(self, robot: Robot, slot: Slot) -> None:
        if robot.base != "planar":
            raise InputError(f"task {self.name!r} needs a planar base")
        slot.record["body"], slot.record["offset"] = robot.frame(self._link or robot.root_link, self._offset)
