"""The geometry of one rigid group, as the kernels take it: capsules, convex hulls, a half-space or a point cloud."""

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np

from wbik_core.arrays import Array
from wbik_core.kernels.collision.clouds import build_tree
from wbik_core.kernels.collision.tables import CAPSULE, CLOUD, CONVEX, GROUND, NODE, SHAPE

THINNEST = 1e-5  # metres; points that span less in some direction are thickened, so that they have a hull
GROUND_LEVER = 1e3  # metres from its origin within which the ground is expected to meet the robot


class GroupGeometry(NamedTuple):
    """Rows for the tables of the same names in `CollisionTables`. The shapes' ranges count from these rows."""

    shapes: Array
    vertices: Array = np.zeros((0, 3))
    faces: Array = np.zeros((0, 4))
    edges: Array = np.zeros((0, 12))
    nodes: Array = np.zeros(0, NODE)
    center: Array = np.zeros(3)  # of a bounding sphere
    extent: float = math.inf  # its radius
    lever: float = 0.0  # see `GROUP`


class Hull(NamedTuple):
    """A convex polytope, in the layout of `CollisionTables`."""

    vertices: Array
    faces: Array
    edges: Array


def capsule_geometry(capsules: Array) -> GroupGeometry:
    """From (n, 7): two ends and a radius each."""
    shapes, ends = np.zeros(len(capsules), SHAPE), capsules[:, :6].reshape(-1, 2, 3)
    shapes["kind"], shapes["local"], shapes["radius"] = CAPSULE, capsules[:, :6], capsules[:, 6]
    shapes["extent"] = np.linalg.norm(ends[:, 1] - ends[:, 0], axis=1) / 2 + capsules[:, 6]
    shapes["vertices"], shapes["edges"] = (0, 2), (0, 1)  # the tables' unit segment
    center = (ends.min(axis=(0, 1)) + ends.max(axis=(0, 1))) / 2
    extent = (np.linalg.norm(ends - center, axis=2) + capsules[:, 6:]).max()
    return GroupGeometry(shapes, center=center, extent=float(extent))


@lru_cache(maxsize=4096)
def upright_capsule(radius: float, length: float) -> GroupGeometry:
    """A capsule along z, around the origin."""
    return capsule_geometry(np.array([[0, 0, -length / 2, 0, 0, length / 2, radius]]))


@lru_cache(maxsize=4096)
def box_geometry(size: tuple[float, ...]) -> GroupGeometry:
    """A box around the origin. Any of its lengths may be zero."""
    half, (vertices, faces, edges) = np.array(size) / 2, (array.copy() for array in _cube())
    faces[:, 3] = np.abs(faces[:, :3]) @ half
    edges[:, :3] *= half
    return hull_geometry([Hull(vertices * half, faces, edges)])


@lru_cache(maxsize=1)
def ground_geometry() -> GroupGeometry:
    """The half-space z <= 0."""
    shapes = np.zeros(1, SHAPE)
    shapes["kind"], shapes["extent"] = GROUND, math.inf
    return GroupGeometry(shapes, lever=GROUND_LEVER)


def hull_geometry(hulls: Sequence[Hull]) -> GroupGeometry:
    shapes, tables = np.zeros(len(hulls), SHAPE), {}
    for name, parts in zip(Hull._fields, zip(*hulls, strict=True), strict=True):
        stops = np.cumsum([len(part) for part in parts])
        shapes[name], tables[name] = np.column_stack([np.r_[0, stops[:-1]], stops]), np.vstack(parts)
    centers, extents = zip(*(_bounding_sphere(hull.vertices) for hull in hulls), strict=True)
    shapes["kind"], shapes["local"], shapes["extent"] = CONVEX, np.tile(centers, 2), extents
    center, extent = _bounding_sphere(tables["vertices"])
    return GroupGeometry(shapes, **tables, center=center, extent=extent, lever=max(extents))


def cloud_geometry(points: Array, radius: float) -> GroupGeometry:
    """Spheres of one radius around (n, 3) finite points, in a sphere tree. With no points it has no shape."""
    if not len(points):
        return GroupGeometry(np.zeros(0, SHAPE))
    points, nodes, shapes = np.array(points, order="C"), np.empty(2 * len(points), NODE), np.zeros(1, SHAPE)
    nodes = nodes[: build_tree(points, nodes)].copy()
    center, lever = nodes["center"][0], float(nodes["radius"][0])
    shapes["kind"], shapes["radius"], shapes["local"], shapes["extent"] = (
        CLOUD,
        radius,
        np.tile(center, 2),
        lever + radius,
    )
    shapes["vertices"], shapes["nodes"] = (0, len(points)), (0, len(nodes))
    return GroupGeometry(shapes, points, nodes=nodes, center=center, extent=lever + radius, lever=lever)


def thickened(points: Array) -> Array:
    """Points (n, 3) that span a volume: these, repeated on both sides of any plane or line that they lie in."""
    for axis in np.linalg.eigh((centred := points - points.mean(axis=0)).T @ centred)[1].T:
        if np.ptp(points @ axis) < THINNEST:
            points = np.vstack([points - THINNEST / 2 * axis, points + THINNEST / 2 * axis])
    return points


def convex_hull(points: Array) -> Hull:
    """The hull of (n, 3) points. Triangles in one plane count as one face, with no edge between them."""
    from scipy.spatial import ConvexHull

    hull = ConvexHull(points := thickened(points))
    planes = hull.equations * (1, 1, 1, -1)
    triangle, corner = np.nonzero(hull.neighbors > np.arange(len(planes))[:, None])  # each edge once, across a corner
    start, end = (points[hull.simplices[triangle, (corner + step) % 3]] for step in (1, 2))
    edges = np.hstack([start, end - start, planes[triangle, :3], planes[hull.neighbors[triangle, corner], :3]])
    folded = np.linalg.norm(edges[:, 6:9] - edges[:, 9:], axis=1) > 1e-7
    distinct = np.unique(planes.round(9) + 0.0, axis=0, return_index=True)[1]
    return Hull(points[hull.vertices], planes[distinct], edges[folded])


@lru_cache(maxsize=1)
def _cube() -> Hull:
    """The hull of (+-1, +-1, +-1), written out so that a first box does not wait for SciPy to load."""
    axes, signs = np.eye(3), list(product((-1, 1), repeat=2))
    normals = [(s * axes[k - 1], r * axes[k - 2], axes[k]) for k in range(3) for s, r in signs]
    edges = [np.r_[one + other, along, one, other] for one, other, along in normals]
    faces = np.column_stack([np.vstack([axes, -axes]), np.ones(6)])
    return Hull(np.array(list(product((-1.0, 1.0), repeat=3))), faces, np.array(edges))


def _bounding_sphere(points: Array) -> tuple[Array, float]:
    center = (points.min(axis=0) + points.max(axis=0)) / 2
    return center, float(np.linalg.norm(points - center, axis=1).max())
