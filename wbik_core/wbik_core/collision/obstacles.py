"""Obstacles: shapes that the robot keeps away from, or holds."""

import copy
import math
from dataclasses import dataclass, field
from functools import lru_cache
from numbers import Real
from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from wbik_core.arrays import Array
from wbik_core.attributes import as_names
from wbik_core.collision.decomposition import centroid, convex_pieces
from wbik_core.collision.geometry import (
    GroupGeometry,
    box_geometry,
    cloud_geometry,
    convex_hull,
    ground_geometry,
    hull_geometry,
    upright_capsule,
)
from wbik_core.errors import InputError, UnknownNameError
from wbik_core.files import PathLike
from wbik_core.model.geometry import MAX_MESH_BYTES, Solid
from wbik_core.model.locate import resolve
from wbik_core.transforms import as_array, as_offset, as_vector

LARGEST = 1e4  # metres
MAX_TRIANGLES, MAX_POINTS = 2_000_000, 1_000_000
MAX_LISTED = {"mesh": 20_000, "cloud": 400_000}  # rows of a flat list, which a control loop may have to wait for

T = TypeVar("T", bound="Obstacle")


@dataclass(frozen=True, eq=False)
class Obstacle:
    """A rigid shape that stands in the world, or that a link holds. It never changes, and its arrays are read-only.

    Args:
        pose: In the world, or in the link that holds it: a point, `x y z qx qy qz qw` or a 4x4 pose.
        attached_to: The link that holds it. That link, its neighbours and what hangs from it may touch it.
        touch_links: Other links, or obstacles, that may touch it.
        margin: The distance to keep from it, in metres, in place of the constraint's.
        strict_touch: Of the links that move against it while it is held, only `touch_links` may touch it.
        mass: In kg, spread evenly over its volume. It moves the centre of mass while it is held.
    """

    can_be_held: ClassVar[bool] = True

    pose: Any = field(default=None, kw_only=True)
    attached_to: str | None = field(default=None, kw_only=True)
    touch_links: tuple[str, ...] = field(default=(), kw_only=True)
    margin: float | None = field(default=None, kw_only=True)
    mass: float = field(default=0.0, kw_only=True)
    strict_touch: bool = field(default=False, kw_only=True)

    def __post_init__(self) -> None:
        touching = as_names(self.touch_links, "an obstacle's touch_links")
        self._store(pose=_checked_pose(self.pose), touch_links=touching, mass=_number(self.mass, "mass", 1e6, "kg"))
        if not isinstance(self.attached_to, str | None):
            raise InputError(f"an obstacle's attached_to must be the name of a link, not {self.attached_to!r}")
        self._store(margin=None if self.margin is None else _number(self.margin, "margin", 10, "m"))
        if (self.attached_to or self.mass) and not self.can_be_held:
            raise InputError(f"a {type(self).__name__} cannot be held, and has no mass")
        if not (((sizes := self.dimensions()) >= 0) & (sizes <= LARGEST)).all():
            raise InputError(f"an obstacle's dimensions must be from 0 to {LARGEST:g} m")

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._store(**state)

    def at(self: T, pose: ArrayLike) -> T:
        """The same obstacle at another pose. It shares the geometry, so this is quick for any mesh or cloud."""
        moved = copy.copy(self)
        moved._store(pose=_checked_pose(pose))
        return moved

    def with_options(self: T, **options: Any) -> T:
        """The same shape with other values of the options above. It shares the geometry, as `at` does."""
        checked, changed = Obstacle(**options), copy.copy(self)
        changed._store(**{name: getattr(checked, name) for name in options})
        if (changed.attached_to or changed.mass) and not self.can_be_held:
            raise InputError(f"a {type(self).__name__} cannot be held, and has no mass")
        return changed

    def dimensions(self) -> Array:
        """Its sizes in metres; of a mesh or a cloud, those of the least box around its origin that holds it."""
        return np.zeros(0)

    def center_of_mass(self) -> Array:
        """(3,) in its own frame."""
        return np.zeros(3)

    def capsules(self) -> Array:
        """(n, 7) capsules that enclose it, in its own frame: two ends and a radius each."""
        raise InputError(f"a {type(self).__name__} has no capsules")

    def geometry(self) -> GroupGeometry:
        """Its shapes as the kernels take them. Equal geometry is usually the same object."""
        raise NotImplementedError

    def _store(self, **values: Any) -> None:
        for value in values.values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False
        self.__dict__.update(values)


@dataclass(frozen=True, eq=False)
class Sphere(Obstacle):
    """A ball around its origin."""

    radius: float

    def __post_init__(self) -> None:
        self._store(radius=self.dimensions().item())
        super().__post_init__()

    def dimensions(self) -> Array:
        return as_vector([self.radius], 1, "a sphere's radius")

    def capsules(self) -> Array:
        return np.array([[0, 0, 0, 0, 0, 0, self.radius]])

    def geometry(self) -> GroupGeometry:
        return upright_capsule(self.radius, 0.0)


@dataclass(frozen=True, eq=False)
class Capsule(Obstacle):
    """A cylinder along z with round ends. `length` is between the centres of its ends."""

    radius: float
    length: float

    def __post_init__(self) -> None:
        self._store(**dict(zip(("radius", "length"), self.dimensions().tolist(), strict=True)))
        super().__post_init__()

    def dimensions(self) -> Array:
        return as_vector([self.radius, self.length], 2, "a capsule's radius and length")

    def capsules(self) -> Array:
        return np.array([[0, 0, -self.length / 2, 0, 0, self.length / 2, self.radius]])

    def geometry(self) -> GroupGeometry:
        return upright_capsule(self.radius, self.length)


@dataclass(frozen=True, eq=False)
class Box(Obstacle):
    """A box around its origin. `size` is its lengths along x, y and z."""

    size: Any

    def __post_init__(self) -> None:
        self._store(size=tuple(self.dimensions().tolist()))
        super().__post_init__()

    def dimensions(self) -> Array:
        return as_vector(self.size, 3, "a box's size")

    def capsules(self) -> Array:
        """Up to 16 along its longest side. Distances are measured to the box itself, not to these."""
        size = self.dimensions()
        thin, wide, long = np.argsort(size)
        counts = max(1, math.ceil(4 * size[thin] / (size[wide] + 1e-12))), 4
        cell = size[[thin, wide]] / counts
        centers = [(np.arange(count) + 0.5 - count / 2) * step for count, step in zip(counts, cell, strict=True)]
        capsules = np.zeros((counts[0] * counts[1], 7))
        capsules[:, [thin, wide]] = capsules[:, [3 + thin, 3 + wide]] = np.dstack(np.meshgrid(*centers)).reshape(-1, 2)
        capsules[:, long], capsules[:, 3 + long], capsules[:, 6] = -size[long] / 2, size[long] / 2, np.hypot(*cell) / 2
        return capsules

    def geometry(self) -> GroupGeometry:
        return box_geometry(self.size)


@dataclass(frozen=True, eq=False)
class Ground(Obstacle):
    """The half-space under the pose's xy plane. Links that rest on it when it is added may stay there."""

    can_be_held = False

    def geometry(self) -> GroupGeometry:
        return ground_geometry()


class _Decomposition(NamedTuple):
    pieces: list[Array]
    geometry: GroupGeometry
    centroid: Array


@dataclass(frozen=True, eq=False)
class Mesh(Obstacle):
    """A triangle mesh, which counts as the union of its convex pieces. `Mesh.from_file` reads one.

    Args:
        vertices: (n, 3).
        faces: (m, 3) indices of the triangles' vertices.
        scale: Metres in a unit of the vertices: one number, or one for each axis.
        tolerance: The depth in metres of the hollows that a piece may fill. A connected part with deeper ones is
            cut up, by CoACD; with `math.inf` each part is its convex hull.
        decompose: Turn off to refuse a part that CoACD would have to cut up, which takes seconds to minutes.
    """

    vertices: Any = field(repr=False)
    faces: Any = field(default=None, repr=False)
    scale: Any = field(default=1.0, kw_only=True)
    tolerance: float = field(default=0.02, kw_only=True)
    decompose: bool = field(default=True, kw_only=True)
    _decomposition: _Decomposition = field(init=False, repr=False)

    def __post_init__(self) -> None:
        if self.faces is None:
            raise InputError("a Mesh takes vertices and faces; Mesh.from_file takes a path")
        vertices, faces = _points(self.vertices, "a mesh's vertices", 3 * MAX_TRIANGLES), as_array(self.faces, "faces")
        if not (faces.shape[1:] == (3,) and 0 < len(faces) <= MAX_TRIANGLES):
            raise InputError(f"a mesh's faces must be 1 to {MAX_TRIANGLES} rows of 3, not of shape {faces.shape}")
        if not (
            np.isfinite(vertices).all() and ((faces >= 0) & (faces < len(vertices)) & (faces == faces.round())).all()
        ):
            raise InputError(f"a mesh's vertices must be finite, and its faces whole numbers under {len(vertices)}")
        scale = as_vector([self.scale] * 3 if np.ndim(self.scale) == 0 else self.scale, 3, "a mesh's scale")
        if not (scale.all() and isinstance(self.tolerance, Real) and float(self.tolerance) >= 1e-3):
            raise InputError("a mesh's scale cannot be zero, and its tolerance must be 0.001 m or more")
        self._store(vertices=vertices, faces=faces.astype(np.int64), scale=tuple(scale.tolist()))
        super().__post_init__()
        content = (vertices * scale).tobytes(), self.faces.tobytes()
        self._store(_decomposition=_decompose(*content, float(self.tolerance), bool(self.decompose)))

    @classmethod
    def from_file(cls, path: PathLike, **options: Any) -> "Mesh":
        """Read an OBJ, STL, PLY, DAE, OFF or glTF file, by its path or `package://` URL."""
        file = resolve(path)
        if not file.is_file() or file.stat().st_size > MAX_MESH_BYTES:
            raise InputError(f"the mesh {file} must be a file of at most {MAX_MESH_BYTES >> 20} MiB")
        try:
            mesh = Solid("mesh", (1.0, 1.0, 1.0), np.eye(4), file).scene(skip_materials=True).to_mesh()
        except Exception as error:  # each format's reader has exceptions of its own
            raise InputError(f"cannot read the mesh {file}: {error}") from error
        if not len(mesh.faces):
            raise InputError(f"the mesh {file} has no triangles")
        return cls(mesh.vertices, mesh.faces, **options)

    def pieces(self) -> list[Array]:
        """A copy of the vertices (n, 3) of each convex piece, in metres, in its own frame."""
        return [piece.copy() for piece in self._decomposition.pieces]

    def dimensions(self) -> Array:
        return np.asarray(2 * np.abs(self.vertices * self.scale).max(axis=0))

    def center_of_mass(self) -> Array:
        return self._decomposition.centroid.copy()

    def geometry(self) -> GroupGeometry:
        return self._decomposition.geometry


@dataclass(frozen=True, eq=False)
class PointCloud(Obstacle):
    """Points, each a sphere of `radius` metres. It has no inside, and cannot be held.

    Args:
        points: (n, 3), or a depth camera's (rows, columns, 3). Those that are not finite are dropped.
    """

    can_be_held = False

    points: Any = field(repr=False)
    radius: float = 0.0
    _geometry: GroupGeometry = field(init=False, repr=False)

    def __post_init__(self) -> None:
        points = _points(self.points, "a cloud's points", MAX_POINTS)
        if not np.isfinite(points).all():
            points = points[np.isfinite(points).all(axis=1)]
        if np.abs(points).max(initial=0.0) > LARGEST / 2:
            raise InputError(f"a cloud's points must be within {LARGEST / 2:g} m of its origin")
        self._store(points=points, radius=_number(self.radius, "radius", 10, "m"))
        self._store(_geometry=cloud_geometry(points, self.radius))
        super().__post_init__()

    def dimensions(self) -> Array:
        return np.array([2 * np.abs(column).max(initial=0.0) for column in self.points.T])

    def geometry(self) -> GroupGeometry:
        return self._geometry


SHAPES = {"sphere": (Sphere, 1), "capsule": (Capsule, 2), "box": (Box, 3), "ground": (Ground, 0)}
SHAPE_NAMES = (*SHAPES, "mesh", "cloud")  # in the order of their numbers in a message


def make_obstacle(shape: str, dimensions: ArrayLike, **options: Any) -> Obstacle:
    """An obstacle from the name of its shape and a flat list of numbers, as a parameter file or a message has them.

    A "cloud" has its radius, then x y z of each point. A "mesh" has the option `file`; or else the number of its
    vertices, x y z of each, then three indices for each triangle, and such a mesh is never cut up.
    """
    if shape not in SHAPE_NAMES:
        raise UnknownNameError("shape", shape, SHAPE_NAMES)
    if shape != "mesh" and (foreign := sorted({"file", "scale", "tolerance"} & options.keys())):
        raise InputError(f"only a mesh has a {foreign[0]}")
    if shape in SHAPES:
        kind, count = SHAPES[shape]
        sizes = as_vector(dimensions, count, f"the dimensions of a {shape}").tolist()
        return kind(*([sizes] if kind is Box else sizes), **options)
    numbers = as_array(dimensions, f"the dimensions of a {shape}").reshape(-1)
    if "file" in options:
        if len(numbers):
            raise InputError("a mesh has a file or dimensions, not both")
        return Mesh.from_file(options.pop("file"), **options)
    if len(numbers) % 3 != 1 or len(numbers) // 3 > MAX_LISTED[shape]:
        first = "its radius" if shape == "cloud" else "a file; or the number of its vertices"
        raise InputError(f"a {shape} needs {first}, then at most {MAX_LISTED[shape]} rows of 3 numbers")
    head, rows = float(numbers[0]), numbers[1:].reshape(-1, 3)
    if shape == "cloud":
        return PointCloud(rows, head, **options)
    if not (head.is_integer() and 3 <= head < len(rows)):
        raise InputError(f"a mesh of {len(rows)} vertices and triangles cannot have {head:g} vertices")
    return Mesh(rows[: int(head)], rows[int(head) :], decompose=False, **options)


def load_obstacle_code() -> None:
    """Import and compile now what the first mesh and the first cloud would."""
    Mesh(np.eye(3), [(0, 1, 2)], tolerance=1e-3)
    PointCloud(np.zeros((1, 3)))


@lru_cache(maxsize=8)
def _decompose(vertices: bytes, faces: bytes, tolerance: float, decompose: bool) -> _Decomposition:
    points, triangles = np.frombuffer(vertices).reshape(-1, 3), np.frombuffer(faces, np.int64).reshape(-1, 3)
    pieces = convex_pieces(points, triangles, tolerance, decompose)
    return _Decomposition(pieces, hull_geometry([convex_hull(piece) for piece in pieces]), centroid(pieces))


def _checked_pose(value: Any) -> Array:
    pose = as_offset(value, "an obstacle's pose")
    if np.abs(pose).max() > 100 * LARGEST:
        raise InputError("an obstacle's pose must be within 1000 km")
    return pose


def _number(value: Any, what: str, most: float, unit: str) -> float:
    if not (isinstance(value, Real) and 0 <= float(value) <= most):
        raise InputError(f"an obstacle's {what} must be from 0 to {most:g} {unit}, not {value!r}")
    return float(value)


def _points(value: Any, what: str, most: int) -> Array:
    points = as_array(value, what)
    if points.shape != (0,) and (points.ndim < 2 or points.shape[-1] != 3 or math.prod(points.shape[:-1]) > most):
        raise InputError(f"{what} must be at most {most} rows of x y z, not an array of shape {points.shape}")
    return np.array(points.reshape(-1, 3)) if points.ndim != 2 else points
