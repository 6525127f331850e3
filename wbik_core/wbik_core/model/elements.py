"""The parts of a `Description`: links, joints, geometry, couplings and loop closures.

Units are SI. Every pose is a 4x4 array.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from wbik_core.arrays import Array
from wbik_core.cache import cache_folder
from wbik_core.files import replacing
from wbik_core.model.frozen import FrozenRecord, content_hash

UNBOUNDED = 1e30  # what formats that have no infinity write for it

_identity = partial(np.eye, 4)


class Mimic(NamedTuple):
    """A linear coupling: position = multiplier * the leader's position + offset."""

    leader: str
    multiplier: float
    offset: float


class Payload(NamedTuple):
    """A point mass that a link carries, such as a held object."""

    link: str
    mass: float
    center: tuple[float, ...] = (0.0, 0.0, 0.0)  # in the link


@dataclass(frozen=True, eq=False)
class Joint(FrozenRecord):
    """A joint of at most one degree of freedom. At position zero, the child link is at `origin` in the parent link."""

    name: str
    type: str  # "revolute", "continuous", "prismatic" or "fixed"
    parent: str
    child: str
    origin: Array = field(default_factory=_identity)
    axis: Array = field(default_factory=lambda: np.array([0.0, 0.0, 1.0]))  # a unit vector in the child link
    lower: float = -math.inf
    upper: float = math.inf
    soft_lower: float = -math.inf
    soft_upper: float = math.inf
    safety_range: tuple[float, float] = (-math.inf, math.inf)  # the same as urdfdom has it, where an omitted one is 0
    velocity: float = math.inf
    acceleration: float = math.inf
    jerk: float = math.inf
    effort: float = math.inf
    armature: float = 0.0  # the rotor's inertia as the joint feels it
    damping: float = 0.0
    friction: float = 0.0
    reference: float = 0.0  # the position in the default configuration
    mimic: Mimic | None = None


@dataclass(frozen=True, eq=False)
class TriangleMesh(FrozenRecord):
    """A mesh that the model holds itself, where a URDF would name a file."""

    vertices: Array  # (n, 3)
    faces: Array  # (m, 3) indices of vertices

    @cached_property
    def _hash(self) -> str:
        return content_hash(self)

    def file(self) -> Path:
        """The mesh as an STL file in wbik's cache, for everything that reads meshes from files."""
        import trimesh

        path = cache_folder() / "meshes" / f"{self._hash}.stl"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(path) as temporary:
                trimesh.Trimesh(self.vertices, self.faces, process=False).export(temporary)
        return path


@dataclass(frozen=True, eq=False)
class Geometry(FrozenRecord):
    """A collision or visual shape, at `origin` in its link. Cylinders and capsules lie along z."""

    kind: str  # "sphere", "box", "cylinder", "capsule" or "mesh"
    size: tuple[float, ...]  # a radius; three lengths; a radius and a length; a mesh's scale
    origin: Array = field(default_factory=_identity)
    mesh: str | TriangleMesh | None = None  # a string is a path or a URL, as the model wrote it
    color: tuple[float, ...] | None = field(default=None, compare=False)  # red, green, blue, alpha from 0 to 1


@dataclass(frozen=True, eq=False)
class Link(FrozenRecord):
    """A rigid body, or with no mass and no geometry, a named frame."""

    name: str
    mass: float = 0.0
    center: Array = field(default_factory=partial(np.zeros, 3))  # of mass
    inertia: Array = field(default_factory=partial(np.zeros, (3, 3)))  # about the centre of mass, in the link's axes
    collisions: tuple[Geometry, ...] = ()
    visuals: tuple[Geometry, ...] = ()
    # Why its "collision" or "visual" geometry could not be read. Only what needs that geometry refuses the robot.
    geometry_errors: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class LoopClosure(FrozenRecord):
    """Two frames that a mechanism holds together: their origins ("connect"), or their whole poses ("weld")."""

    name: str
    link: str
    offset: Array  # the first frame, in `link`
    other_link: str | None  # None is the world
    other_offset: Array  # the second frame, in `other_link`
    kind: str


@dataclass(frozen=True, eq=False)
class Keyframe(FrozenRecord):
    """A named configuration."""

    joints: Mapping[str, float]
    base_pose: Array | None = None


def bound(value: float) -> float:
    """A limit as a model file gives it, with a stand-in for infinity made infinite."""
    return math.copysign(math.inf, value) if abs(value) >= UNBOUNDED else float(value)


def unused_name(name: str, taken: Any) -> str:
    """`name`, with underscores appended until it is not in `taken`."""
    while name in taken:
        name += "_"
    return name
