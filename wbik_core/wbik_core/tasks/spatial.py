"""The base classes of the tasks on a point or a frame of the robot."""

from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from wbik_core.arrays import Array
from wbik_core.attributes import ContainerSetting, Setting, requiring
from wbik_core.errors import InputError
from wbik_core.model.robot import Robot
from wbik_core.model.tree import Frame
from wbik_core.tasks.rows import Slot
from wbik_core.tasks.task import Task
from wbik_core.transforms import as_offset, as_vector, inverse


def axis_mask() -> Setting:
    return requiring('some of "xyz"', lambda value: isinstance(value, str) and set(value.lower()) <= set("xyz"))


def link_setting() -> Setting:
    return requiring("a link's name, or None", lambda value: value is None or isinstance(value, str))


def mask_weights(axes: str) -> list[float]:
    return [float(axis in axes.lower()) for axis in "xyz"]


class SpatialTask(Task):
    """A task on a point or frame of the robot, with a target in the world or in a reference link.

    Args:
        link: The link that it moves.
        offset: A tool frame in that link: a point, `x y z qx qy qz qw`, or a 4x4 pose.
        reference: The link in which the target, the velocity and the axes are given; else the world.
        reference_offset: A frame in the reference link to use in its place, written as an offset is.
        axes_frame: "target" lays the masked axes along the target's instead of the reference's.
    """

    shape: ClassVar[tuple[int, int]]  # linear and angular rows
    takes_velocity: ClassVar[bool] = True

    offset = ContainerSetting(as_offset)
    reference = link_setting()
    reference_offset = ContainerSetting(as_offset)
    axes_frame = requiring('"reference" or "target"', lambda value: value in ("reference", "target"))

    def __init__(
        self,
        link: str | None,
        *,
        offset: ArrayLike | None = None,
        reference: str | None = None,
        reference_offset: ArrayLike | None = None,
        axes_frame: str = "reference",
        name: str | None = None,
        **options: Any,
    ) -> None:
        super().__init__(name=name or link, **options)
        self._link, self.offset, self.reference, self.axes_frame = link, offset, reference, axes_frame
        self.reference_offset = reference_offset

    @property
    def link(self) -> str | None:
        return self._link

    def reference_pose(self, robot: Robot, q: Array) -> Array:
        """The world pose of the frame in which the target is given."""
        link = np.eye(4) if self.reference is None else robot.frame_pose(q, self.reference)
        return np.asarray(link @ self.reference_offset)

    def pose(self, robot: Robot, q: Array) -> Array:
        """The tool frame's pose in the reference."""
        tool = robot.frame_pose(q, self.link or robot.root_link) @ self.offset
        return np.asarray(inverse(self.reference_pose(robot, q)) @ tool)

    def target_pose(self) -> Array:
        """The target as a 4x4 pose, whether it is one, a rotation or a point."""
        pose, size = np.eye(4), len(self._target)
        pose[(slice(3), 3) if self._target.ndim == 1 else (slice(size), slice(size))] = self._target
        return pose

    def velocity_from_twist(self, twist: Array) -> Array | None:
        """The part of a twist that this task's `velocity` takes."""
        return twist[3 - self.shape[0] : 3 + self.shape[1]] if self.takes_velocity else None

    def check_velocity(self, value: Any) -> Array:
        if not self.takes_velocity:
            raise InputError(f"task {self.name!r} takes no velocity")
        return as_vector(value, sum(self.shape), f"the velocity of task {self.name!r}")

    def rows(self, robot: Robot, q: Array) -> tuple[int, int]:
        return self.shape

    def describe(self, robot: Robot, slot: Slot) -> None:
        record = slot.record
        record["body"], record["offset"] = robot.frame(self.link or robot.root_link, self.offset)
        reference = Frame(0, np.eye(4)) if self.reference is None else robot.frame(self.reference)
        record["reference"], record["reference_offset"] = reference.body, reference.offset @ self.reference_offset
        record["target_axes"] = self.axes_frame == "target"

    def write_velocity(self, robot: Robot, slot: Slot) -> None:
        linear, angular = self.shape
        slot.record["twist"][3 - linear : 3 + angular] = self._velocity


class PointTask(SpatialTask):
    """A `SpatialTask` whose target is a point."""

    def check_target(self, value: Any) -> Array:
        point = self._finite(value, "target")
        if point.shape not in ((3,), (4, 4)):
            raise InputError(f"the target of task {self.name!r} must be 3 numbers or a 4x4 pose, not {point.shape}")
        return point if point.ndim == 1 else point[:3, 3].copy()

    def describe(self, robot: Robot, slot: Slot) -> None:
        super().describe(robot, slot)
        slot.target[:3, :3] = np.eye(3)

    def write_target(self, robot: Robot, slot: Slot) -> None:
        slot.target[:3, 3] = self._target


class RegionTask(SpatialTask):
    """An inequality on a frame of the robot. Its gain sets both how it slows for the edge and how it comes back."""

    one_sided = True
    default_gain = 20.0
    takes_velocity = False

    def hold(self) -> None:
        """A region stays where it is."""

    def describe(self, robot: Robot, slot: Slot) -> None:
        super().describe(robot, slot)
        if self._target is None:
            slot.target[...] = np.eye(4)


def as_direction(value: Any, what: str) -> Array:
    """A unit vector from three numbers, or from an axis such as "z" or "-x"."""
    if isinstance(value, str) and value.lower().lstrip("+-") in ("x", "y", "z"):
        value = np.eye(3)["xyz".index(value[-1].lower())] * (-1 if value.startswith("-") else 1)
    vector = as_vector(value.split() if isinstance(value, str) else value, 3, what)
    if np.linalg.norm(vector) < 1e-9:
        raise InputError(f"{what} is zero")
    return np.asarray(vector / np.linalg.norm(vector))
