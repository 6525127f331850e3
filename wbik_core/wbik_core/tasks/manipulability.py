"""Keep a limb away from its singularities."""

from typing import Any

import numpy as np

from wbik_core.arrays import Array
from wbik_core.attributes import flag_setting, requiring
from wbik_core.errors import InputError
from wbik_core.model.robot import Robot
from wbik_core.tasks.rows import Slot
from wbik_core.tasks.spatial import link_setting
from wbik_core.tasks.task import Task
from wbik_core.transforms import as_vector


class ManipulabilityTask(Task):
    """Keeps Yoshikawa's measure m = sqrt(det(J J^T)) of a link at the target or above. A high target maximises it.

    With no target it keeps what it starts with.

    Args:
        link: The end of the limb.
        reference: The link that the limb hangs from; the root link by default.
        rotation: Whether J has the rotation's rows too. A limb of under six joints needs False.
    """

    kind = "manipulability"
    one_sided = True
    preference = True
    default_gain = 4.0

    link = requiring("a link's name", lambda value: isinstance(value, str))
    reference = link_setting()
    rotation = flag_setting()

    def __init__(
        self,
        link: str,
        *,
        reference: str | None = None,
        rotation: bool = True,
        name: str = "manipulability",
        **options: Any,
    ) -> None:
        super().__init__(name=name, **options)
        self.link, self.reference, self.rotation = link, reference, bool(rotation)

    def current(self, robot: Robot, q: Array) -> Array:
        at_zero = ManipulabilityTask(
            self.link, reference=self.reference, rotation=self.rotation, name=self.name, target=0.0
        )
        return -at_zero.error(robot, q)

    def check_target(self, value: Any) -> Array:
        return as_vector(np.ravel(value), 1, f"the target of task {self.name!r}")

    def hold(self) -> None:
        """The target is a bound, which stays."""

    def rows(self, robot: Robot, q: Array) -> tuple[int, int]:
        return 1, 0

    def describe(self, robot: Robot, slot: Slot) -> None:
        tip, root = robot.frame(self.link), robot.frame(self.reference or robot.root_link).body
        body, columns, dimension = tip.body, set(), 6 if self.rotation else 3
        while body > root:
            columns.add(robot.tree.bodies["column"][body])
            body = robot.tree.bodies["parent"][body]
        if body != root or len(columns) < dimension:
            raise InputError(
                f"task {self.name!r}: {self.link!r} must hang from its reference by {dimension} joints or more"
            )
        record = slot.record
        record["body"], record["offset"], record["reference"], record["dimension"] = *tip, root, dimension

    def write_target(self, robot: Robot, slot: Slot) -> None:
        slot.info["target"] = self._target
