"""The shapes of a planning scene, and the obstacle that stands for each."""

import math
import threading
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import ArrayLike

from wbik_core.arrays import Array
from wbik_core.collision.enclosures import around_cylinder, around_mesh
from wbik_core.collision.obstacles import Box, Ground, Obstacle, PointCloud, Sphere
from wbik_core.errors import InputError, WbikError
from wbik_core.pose.options import axis_frame
from wbik_core.transforms import as_vector, make_pose
from wbik_ros.conversions import xyz
from wbik_ros.scene.octomap import occupied_voxels

PRIMITIVES = {1: "box", 2: "sphere", 3: "cylinder", 4: "cone", 5: "prism"}  # by SolidPrimitive's type

_shapes: "WeakValueDictionary[tuple[str, bytes, bytes], Shape]" = WeakValueDictionary()


class Shape:
    """A shape as its message has it. Its obstacle is made when first needed, and kept while messages repeat the shape.

    Attributes:
        kind: One of PRIMITIVES, "mesh", "plane", or an octomap's type.
        numbers: A primitive's dimensions, a mesh's vertices, a plane's coefficients, or an octomap's resolution and
            whether it is binary.
        data: A mesh's indices, as 32-bit integers, or an octomap's nodes.
    """

    def __init__(self, kind: str, numbers: bytes, data: bytes) -> None:
        self.kind, self.numbers, self.data = kind, np.frombuffer(numbers), data
        self._made: dict[bool, Obstacle | str] = {}  # by whether it is held; or why there is none
        self._lock = threading.Lock()

    def is_quick(self, held: bool) -> bool:
        """Whether `obstacle` takes only microseconds."""
        return self.kind in ("box", "sphere", "plane") or (held and self.kind == "mesh") in self._made

    def obstacle(self, held: bool) -> Obstacle:
        """One that encloses it, with its pose in the shape's frame. Raises an `InputError` if there is none."""
        held &= self.kind == "mesh"
        if held not in self._made:
            with self._lock:
                try:
                    self._made[held] = self._made.get(held) or self._make(held)
                except WbikError as error:
                    self._made[held] = str(error)
        if isinstance(made := self._made[held], str):
            raise InputError(made)
        return made

    def _make(self, held: bool) -> Obstacle:
        kind, numbers = self.kind, self.numbers
        if kind == "box":
            return Box(numbers)
        if kind == "sphere":
            return Sphere(as_vector(numbers[:1], 1, "a sphere's radius")[0])
        if kind in ("cylinder", "cone"):
            height, radius = as_vector(numbers[:2], 2, f"a {kind}'s height and radius")
            return around_cylinder(radius, height, cone=kind == "cone")
        if kind == "mesh":
            return around_mesh(numbers.reshape(-1, 3), np.frombuffer(self.data, np.uint32).reshape(-1, 3), held=held)
        if kind == "plane":
            return Ground(pose=_plane_pose(as_vector(numbers, 4, "a plane's coefficients")))
        if kind == "OcTree":
            resolution, binary = numbers.tolist()
            return PointCloud(occupied_voxels(self.data, bool(binary), resolution), math.sqrt(0.75) * resolution)
        raise InputError(f"MoveIt has no shape {kind!r}")


def primitive_shape(message: Any) -> Shape:
    return _shape(PRIMITIVES.get(message.type, f"of type {message.type}"), message.dimensions)


def mesh_shape(message: Any) -> Shape:
    faces = np.array([triangle.vertex_indices for triangle in message.triangles], np.uint32)
    return _shape("mesh", list(map(xyz, message.vertices)), faces.tobytes())


def plane_shape(message: Any) -> Shape:
    return _shape("plane", message.coef)


def octomap_shape(message: Any) -> Shape:
    kind = message.id if message.id == "OcTree" else f"octomap {message.id}"
    return _shape(kind, (message.resolution, message.binary), message.data.tobytes())


def _shape(kind: str, numbers: ArrayLike, data: bytes = b"") -> Shape:
    key = kind, np.asarray(numbers, float).tobytes(), data
    return _shapes.setdefault(key, Shape(*key))


def _plane_pose(coefficients: Array) -> Array:
    """A pose whose xy plane is a x + b y + c z + d = 0."""
    if not (length := math.hypot(*coefficients[:3])) > 1e-12:
        raise InputError("a plane's normal cannot be zero")
    normal, offset = coefficients[:3] / length, coefficients[3] / length
    return np.asarray(make_pose(-offset * normal) @ axis_frame(normal))
