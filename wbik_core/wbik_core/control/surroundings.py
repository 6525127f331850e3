"""A controller's obstacles. They arrive in any frame, and stay fixed in the world or in a link from then on."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from wbik_core.arrays import Array
from wbik_core.collision.obstacles import Mesh, Obstacle, PointCloud
from wbik_core.constraints.self_collision import MAX_OBSTACLES, SelfCollision, check_totals
from wbik_core.control.world import World
from wbik_core.errors import InputError
from wbik_core.transforms import inverse

DRIFT = 2e-4  # the model frame may move this far before the obstacles are placed in it again

PoseOf = Callable[[str], Array]  # a frame's 4x4 pose


@dataclass(frozen=True)
class ObstacleChange:
    """Add or move an obstacle. With no `obstacle` it removes the one of that name, and with no name all."""

    name: str = ""
    obstacle: Obstacle | None = None
    frame: str = ""  # of its pose: by default the world, or the link that holds it


class Surroundings:
    """The obstacles in the world frame, and their copies in the model frame, which the collision constraint has."""

    def __init__(self, collision: SelfCollision | None, world: World) -> None:
        self._collision, self._world = collision, world
        self._obstacles = dict(collision.obstacles) if collision else {}
        self._placed_by = np.eye(4)

    def after(
        self, obstacles: dict[str, Obstacle] | None, change: ObstacleChange, pose_of: PoseOf
    ) -> dict[str, Obstacle]:
        """`obstacles`, or the present ones, with one change made. Raises if it cannot be made."""
        if self._collision is None:
            raise InputError("collision avoidance is off")
        obstacles = dict(self._obstacles) if obstacles is None else obstacles
        obstacle, frame = change.obstacle, change.frame.removeprefix("/")
        if obstacle is None:
            obstacles.pop(change.name, None)
            return obstacles if change.name else {}
        self._collision.check(change.name, obstacle)
        if frame not in ("", obstacle.attached_to):
            holder = inverse(pose_of(obstacle.attached_to)) if obstacle.attached_to else np.eye(4)
            obstacle = obstacle.at(holder @ pose_of(frame) @ obstacle.pose)
        obstacles[change.name] = obstacle
        if isinstance(obstacle, Mesh | PointCloud) or len(obstacles) > MAX_OBSTACLES:
            check_totals(obstacles.values())
        return obstacles

    def take(self, obstacles: dict[str, Obstacle]) -> None:
        """Make these the obstacles. They come from `after`."""
        assert self._collision
        before, self._obstacles = self._obstacles, obstacles
        for name in before.keys() - obstacles.keys():
            self._collision.remove(name)
        self._place([name for name, obstacle in obstacles.items() if obstacle is not before.get(name)])

    @contextmanager
    def aside(self) -> Iterator[None]:
        """Hide the obstacles from the solver for a moment."""
        for name in self._obstacles:
            assert self._collision
            self._collision.remove(name)
        try:
            yield
        finally:
            self._place(list(self._obstacles))

    def follow_world(self) -> None:
        """Keep what stands in the world there, while the model frame drifts."""
        if self._obstacles and np.abs(self._world.to_model - self._placed_by).max() > DRIFT:
            self._placed_by = self._world.to_model
            self._place([name for name, obstacle in self._obstacles.items() if not obstacle.attached_to])

    def _place(self, names: list[str]) -> None:
        for name in names:
            assert self._collision
            obstacle = self._obstacles[name]
            carried = obstacle if obstacle.attached_to else obstacle.at(self._placed_by @ obstacle.pose)
            self._collision.add(name, carried)
