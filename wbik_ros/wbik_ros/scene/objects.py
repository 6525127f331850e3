"""An object of a planning scene, in the world or attached to a link."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from wbik_core.arrays import Array
from wbik_core.control.surroundings import ObstacleChange
from wbik_core.errors import InputError
from wbik_ros.scene.shapes import Shape

UPSIDE_DOWN = np.diag([1.0, -1.0, -1.0, 1.0])

IsBehind = Callable[[str, Array], bool]  # whether the robot is under the xy plane of a pose in a frame


@dataclass(frozen=True, eq=False)
class SceneObject:
    """Shapes and named frames that move together. It never changes.

    Attributes:
        frame: What it is fixed in, or the link that holds it.
        pose: In that frame. The poses of its shapes and subframes are in this one.
        problem: Why it cannot be placed, if so.
    """

    name: str
    frame: str
    pose: Array = field(default_factory=lambda: np.eye(4))
    shapes: tuple[Shape, ...] = ()
    shape_poses: tuple[Array, ...] = ()
    subframes: Mapping[str, Array] = field(default_factory=dict)
    held: bool = False
    touch_links: tuple[str, ...] = ()
    problem: str = ""
    _obstacles: dict[Hashable, list[ObstacleChange]] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def content(self) -> Hashable:
        """Equal for objects of one name that are alike."""
        poses = np.array([self.pose, *self.shape_poses, *self.subframes.values()]).tobytes()
        return self.frame, poses, self.shapes, tuple(self.subframes), self.held, self.touch_links, self.problem

    @cached_property
    def obstacle_names(self) -> list[str]:
        """One for each shape. No link has such a name, nor should an obstacle of the user's."""
        name = f"{'attached' if self.held else 'scene'}/{self.name}"
        return [name] if len(self.shapes) == 1 else [f"{name}[{index}]" for index in range(len(self.shapes))]

    def obstacles(self, touching: tuple[str, ...], is_behind: IsBehind) -> list[ObstacleChange]:
        """One for each shape; the same ones as last time if nothing differs. Raises a `WbikError` if it has none.

        A plane becomes the half-space on the far side of it from the robot.
        """
        if self.problem:
            raise InputError(self.problem)
        flipped = tuple(
            index
            for index, shape in enumerate(self.shapes)
            if shape.kind == "plane" and is_behind(self.frame, self._pose_of(index))
        )
        if (made := self._obstacles.get((touching, flipped))) is None:
            holder, made = self.frame if self.held else None, []
            for index, (name, shape) in enumerate(zip(self.obstacle_names, self.shapes, strict=True)):
                pose = self._pose_of(index) @ UPSIDE_DOWN if index in flipped else self._pose_of(index)
                options = {"pose": pose, "attached_to": holder, "touch_links": touching, "strict_touch": self.held}
                made.append(ObstacleChange(name, shape.obstacle(self.held).with_options(**options), self.frame))
            self._obstacles.clear()
            self._obstacles[touching, flipped] = made
        return made

    def _pose_of(self, index: int) -> Array:
        return np.asarray(self.pose @ self.shape_poses[index] @ self.shapes[index].obstacle(self.held).pose)
