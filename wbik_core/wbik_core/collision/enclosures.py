"""Obstacles that enclose a cylinder, a cone or any triangle mesh, made without CoACD and its minutes."""

import math

import numpy as np

from wbik_core.arrays import Array
from wbik_core.collision.decomposition import DecompositionError
from wbik_core.collision.geometry import thickened
from wbik_core.collision.obstacles import Mesh, PointCloud
from wbik_core.errors import InputError

SIDES = 32  # of the polygon around a circle, whose corners are 0.5% farther out
FINEST = 0.005  # metres between the points that cover a surface
CELLS, SAMPLES = 150_000, 4_000_000  # about the most squares of that size on a surface, and points tried on it
HALVINGS = 5  # of a held mesh into patches


def around_cylinder(radius: float, length: float, *, cone: bool = False) -> Mesh:
    """A prism around a cylinder along z, centred on its origin; or a pyramid around a cone whose tip is up."""
    if not (0 <= radius < math.inf and 0 <= length < math.inf):
        raise InputError("a radius and a height must be finite, and zero or more")
    angles = np.arange(SIDES) * 2 * math.pi / SIDES
    ring = radius / math.cos(math.pi / SIDES) * np.column_stack([np.cos(angles), np.sin(angles), np.zeros(SIDES)])
    up = np.array([0.0, 0.0, length / 2])
    return _hulls([np.vstack([ring - up, up if cone else ring + up])])


def around_mesh(vertices: Array, faces: Array, *, held: bool) -> Mesh | PointCloud:
    """A mesh of convex parts as it is. Otherwise spheres that cover its surface, or if it is `held`, convex patches."""
    try:
        return Mesh(vertices, faces, decompose=False)
    except DecompositionError:
        triangles = vertices[faces]
        return _hulls(_patches(triangles)) if held else _covering_cloud(triangles)


def _hulls(clusters: list[Array]) -> Mesh:
    """One convex piece for each cluster of points."""
    from scipy.spatial import ConvexHull

    hulls = [ConvexHull(thickened(points)) for points in clusters]
    starts = np.cumsum([0, *(len(hull.points) for hull in hulls)])
    faces = np.vstack([hull.simplices + start for hull, start in zip(hulls, starts, strict=False)])
    return Mesh(np.vstack([hull.points for hull in hulls]), faces, tolerance=math.inf)


def _patches(triangles: Array) -> list[Array]:
    """The corners of each patch of a surface. Long triangles are split first, since each goes to one patch whole."""
    longest = np.linalg.norm(np.ptp(triangles, axis=(0, 1))) / 12
    while len(triangles) < CELLS:
        triangles, lengths = _longest_side_first(triangles)
        if not (long := lengths > longest).any():
            break
        a, b, c = triangles[long].swapaxes(0, 1)
        triangles = np.vstack([triangles[~long], *(np.stack([end, (a + b) / 2, c], axis=1) for end in (a, b))])
    groups = [triangles]
    for _ in range(HALVINGS):
        groups = [half for group in groups for half in _halves(group) if len(half)]
    return [np.unique(group.reshape(-1, 3), axis=0) for group in groups]


def _halves(triangles: Array) -> tuple[Array, Array]:
    """Parted at the middle of the longest side of the box around their centres."""
    centers = triangles.mean(axis=1)
    along = centers[:, np.ptp(centers, axis=0).argmax()]
    low = along <= (along.min() + along.max()) / 2
    return triangles[low], triangles[~low]


def _covering_cloud(triangles: Array) -> PointCloud:
    """Spheres on a grid that cover every point of the triangles.

    Each triangle is sampled in rows along its longest side. With a step s, a point is at most s above a row and s / 2
    from a sample in it. A sample then moves to the nearest point of the grid.
    """
    triangles, lengths = _longest_side_first(triangles)
    a, b, c = triangles.swapaxes(0, 1)
    areas = np.linalg.norm(np.cross(b - a, c - a), axis=1) / 2
    cell = max(FINEST, math.sqrt(areas.sum() / CELLS), 4 * lengths.sum() / SAMPLES, np.ptp(triangles) / 1e6)
    step = cell / 2
    owner, up = _fractions(2 * areas / np.maximum(lengths, 1e-12), step)
    left, right = (end[owner] + up[:, None] * (c - end)[owner] for end in (a, b))
    row, along = _fractions(lengths[owner] * (1 - up), step)
    cells = np.rint((left[row] + along[:, None] * (right - left)[row]) / cell).astype(np.int64)
    corner, shape = cells.min(axis=0), np.ptp(cells, axis=0) + 1
    distinct = np.unravel_index(np.unique(np.ravel_multi_index((cells - corner).T, shape)), shape)
    return PointCloud((np.column_stack(distinct) + corner) * cell, math.hypot(step, step / 2) + math.sqrt(0.75) * cell)


def _fractions(lengths: Array, step: float) -> tuple[Array, Array]:
    """Marks at most `step` apart from one end of each length to the other: whose each is, and how far along."""
    gaps = np.ceil(lengths / step).astype(np.int64)
    owner = np.repeat(np.arange(len(gaps)), gaps + 1)
    return owner, (np.arange(len(owner)) - (np.cumsum(gaps + 1) - gaps - 1)[owner]) / np.maximum(gaps, 1)[owner]


def _longest_side_first(triangles: Array) -> tuple[Array, Array]:
    """The triangles with that side between their first two corners, and its length."""
    sides = np.linalg.norm(np.roll(triangles, -1, axis=1) - triangles, axis=2)
    order = (sides.argmax(axis=1)[:, None] + np.arange(3)) % 3
    return np.take_along_axis(triangles, order[:, :, None], axis=1), sides.max(axis=1)
