"""Shapes to keep away from, or to hold."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from wbik_core.arrays import Array
from wbik_core.errors import InputError, UnknownNameError
from wbik_core.transforms import as_offset, as_vector

LARGEST = 1e4  # metres
GRID = 4  # a held box is covered by up to GRID x GRID capsules


@dataclass(frozen=True, eq=False)
class Obstacle:
    """Args:
    pose: In the world, or in the link that holds it: a point, `x y z qx qy qz qw` or a 4x4 pose.
    attached_to: The link that holds it. That link, its neighbours and what hangs from it may touch it.
    touch_links: Other links, or obstacles, that may touch it.
    """

    pose: Any = field(default=None, kw_only=True)
    attached_to: str | None = field(default=None, kw_only=True)
    touch_links: tuple[str, ...] = field(default=(), kw_only=True)

    def __post_init__(self) -> None:
        touching = (self.touch_links,) if isinstance(self.touch_links, str) else tuple(self.touch_links)
        object.__setattr__(self, "pose", as_offset(self.pose, "an obstacle's pose"))
        object.__setattr__(self, "touch_links", touching)
        sizes = self.dimensions()
        if not ((sizes >= 0) & (sizes <= LARGEST)).all() or np.abs(self.pose).max() > 100 * LARGEST:
            raise InputError(f"an obstacle's dimensions must be from 0 to {LARGEST:g} m, and its pose within 1000 km")

    def dimensions(self) -> Array:
        return np.zeros(0)

    def capsules(self) -> Array:
        """(n, 7) capsules that enclose it, in its own frame."""
        raise InputError("the ground cannot be held")


@dataclass(frozen=True, eq=False)
class Sphere(Obstacle):
    radius: float

    def dimensions(self) -> Array:
        return as_vector([self.radius], 1, "a sphere's radius")

    def capsules(self) -> Array:
        return np.array([[0, 0, 0, 0, 0, 0, self.radius]], dtype=float)


@dataclass(frozen=True, eq=False)
class Capsule(Obstacle):
    """`length` is along z, between the centres of its ends."""

    radius: float
    length: float

    def dimensions(self) -> Array:
        return as_vector([self.radius, self.length], 2, "a capsule's radius and length")

    def capsules(self) -> Array:
        return np.array([[0, 0, -self.length / 2, 0, 0, self.length / 2, self.radius]], dtype=float)


@dataclass(frozen=True, eq=False)
class Box(Obstacle):
    """`size` is its lengths along x, y and z. In the world it is exact; held, it is covered by capsules."""

    size: ArrayLike

    def dimensions(self) -> Array:
        return as_vector(self.size, 3, "a box's size")

    def capsules(self) -> Array:
        size = self.dimensions()
        thin, wide, long = np.argsort(size)
        counts = max(1, math.ceil(GRID * size[thin] / (size[wide] + 1e-12))), GRID
        cell = size[[thin, wide]] / counts
        centers = [(np.arange(count) + 0.5 - count / 2) * step for count, step in zip(counts, cell, strict=True)]
        capsules = np.zeros((counts[0] * counts[1], 7))
        capsules[:, [thin, wide]] = capsules[:, [3 + thin, 3 + wide]] = np.dstack(np.meshgrid(*centers)).reshape(-1, 2)
        capsules[:, long], capsules[:, 3 + long], capsules[:, 6] = -size[long] / 2, size[long] / 2, np.hypot(*cell) / 2
        return capsules


@dataclass(frozen=True, eq=False)
class Ground(Obstacle):
    """All that is under the pose's xy plane. Links that rest on it when it is added may stay there."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.attached_to:
            self.capsules()


SHAPES = {"sphere": (Sphere, 1), "capsule": (Capsule, 2), "box": (Box, 3), "ground": (Ground, 0)}


def make_obstacle(shape: str, dimensions: ArrayLike, **options: Any) -> Obstacle:
    """An obstacle from the name of its shape and a flat list of its dimensions."""
    if shape not in SHAPES:
        raise UnknownNameError("shape", shape, SHAPES)
    kind, count = SHAPES[shape]
    sizes = as_vector(dimensions, count, f"the dimensions of a {shape}").tolist()
    return kind(*([sizes] if kind is Box else sizes), **options)
