"""Enclose a surface in a few capsules that stick out as little as possible.

A segment at depth d inside the surface's convex hull can carry a radius of d + e and stick out by
only e. So a point p costs its distance to the segment less d, and the fit minimises, by gradient
descent over the segments' ends, a smooth maximum over the points of their cheapest cost.
"""

from typing import NamedTuple

import numpy as np

from wbik_core.arrays import Array

METHOD = 2  # part of the name of a cached fit; raise it when the fit changes
COUNTS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32)
MANY = 6  # from this many capsules on, twice the tolerance will do
SAMPLES, DIRECTIONS, STEPS = 700, 160, 120
SETTLING, MOST_GAIN = 20, 0.08  # after these steps, a descent has under this share of size * fade left to gain
FINENESS = 24  # triangles are cut to this fraction of the solid's size, so that capsules can share a face


class Fit(NamedTuple):
    capsules: Array  # (n, 7): two ends and a radius
    error: float  # how far they reach beyond the convex hull


def fit_capsules(triangles: Array, tolerance: float, most: int) -> Fit:
    """The fewest capsules, up to `most`, that stick out by at most `tolerance`. Every triangle is inside one."""
    from trimesh.remesh import subdivide_to_size

    rng, corners = np.random.default_rng(0), triangles.reshape(-1, 3)
    size = float(np.linalg.norm(np.ptp(corners, axis=0))) + 1e-9
    vertices, faces = subdivide_to_size(corners, np.arange(len(corners)).reshape(-1, 3), size / FINENESS)
    directions = _directions(DIRECTIONS, corners)
    outermost, support = support_points(vertices, directions)
    points = vertices[np.union1d(_spread(vertices, size, rng), outermost)]
    fine = _directions(1500, corners)
    fine_support, best = (points @ fine.T).max(axis=0), None
    for count in [count for count in COUNTS if count < most] + [most]:
        enough = tolerance * (1 if count < MANY else 2)
        needed = enough if count < most else np.inf
        ends, cost = _descend(_start(points, count, rng), points, directions, support, size, needed)
        if cost > needed:
            continue
        capsules = _enclose(ends, vertices, faces, _depths(ends, directions, support).min(axis=(1, 2)))
        reach = np.maximum(capsules[:, :3] @ fine.T, capsules[:, 3:6] @ fine.T) + capsules[:, 6:]
        fit = Fit(capsules, max(float((reach - fine_support).max()), 0.0))
        best = fit if best is None or fit.error < best.error else best
        if best.error <= enough:
            break
    assert best
    return best


def _directions(count: int, points: Array) -> Array:
    """Evenly spread unit vectors, with the frame's and the points' own axes, where flat faces usually are."""
    height, turn = np.linspace(-1, 1, count), np.arange(count) * np.pi * (3 - np.sqrt(5))
    ring = np.sqrt(1 - height**2)
    axes = np.vstack([np.eye(3), np.linalg.eigh(np.cov(points.T))[1].T])
    return np.vstack([np.column_stack([ring * np.cos(turn), ring * np.sin(turn), height]), axes, -axes])


def support_points(points: Array, directions: Array) -> tuple[Array, Array]:
    """The index of the point that is furthest along each direction, and how far that is."""
    outermost, support = np.empty(len(directions), int), np.empty(len(directions))
    for index, direction in enumerate(directions):
        heights = points @ direction
        outermost[index] = top = heights.argmax()
        support[index] = heights[top]
    return outermost, support


def _spread(vertices: Array, size: float, rng: np.random.Generator) -> Array:
    """The indices of vertices that are spread evenly, however dense the mesh is."""
    cells = np.floor((vertices - vertices.min(axis=0)) / (size / 40)).astype(np.int64) @ (1, 64, 4096)
    return rng.permutation(np.unique(cells, return_index=True)[1])[:SAMPLES]


def _start(points: Array, count: int, rng: np.random.Generator) -> Array:
    """Ends (count, 2, 3): along the longest axis of each of the parts that halving the widest gives."""
    parts = [points]
    while len(parts) < count:
        spreads = [
            np.linalg.svd(part - part.mean(axis=0), full_matrices=False) if len(part) > 2 else None for part in parts
        ]
        widest = int(np.argmax([spread[1][1] if spread else 0.0 for spread in spreads]))
        part, spread = parts.pop(widest), spreads[widest]
        order = np.argsort(part @ spread[2][1]) if spread else np.arange(len(part))
        parts += [part[order[: (len(part) + 1) // 2]], part[order[len(part) // 2 :]]]
    ends = []
    for part in parts:
        axis = np.linalg.svd(part - part.mean(axis=0), full_matrices=False)[2][0]
        middle = 0.7 * part.mean(axis=0) + 0.3 * points.mean(axis=0)
        ends.append(middle + np.outer((-0.3, 0.3), axis * np.ptp(part @ axis)))
    return np.asarray(ends + rng.normal(0, 1e-7, (count, 2, 3)))


def _depths(ends: Array, directions: Array, support: Array) -> Array:
    """(n, 2, directions): how far inside each face of the hull each end is."""
    return np.asarray(support - ends @ directions.T)


def _distances(ends: Array, columns: Array) -> tuple[Array, Array]:
    """(n, points) distances from the segments to `columns` (3, points), and how far along each the nearest point is.

    The points are the last axis, since NumPy is several times slower over a short one.
    """
    start, along = ends[:, 0], ends[:, 1] - ends[:, 0]
    length = (along * along).sum(axis=1, keepdims=True) + 1e-30
    reach = along @ columns - (start * along).sum(axis=1, keepdims=True)
    share = (reach / length).clip(0.0, 1.0)
    squared = (columns * columns).sum(axis=0) - 2 * start @ columns + (start * start).sum(axis=1, keepdims=True)
    return np.sqrt(np.maximum(squared - share * (2 * reach - share * length), 1e-18)), share


def _descend(
    ends: Array, points: Array, directions: Array, support: Array, size: float, needed: float
) -> tuple[Array, float]:
    """Adam, with the maximum sharpened and the steps shortened as it goes. Returns the best ends and their cost.

    It gives up once the cost is too far above what is `needed` for the remaining steps to get there.
    """
    momentum, scale, best, least = np.zeros_like(ends), np.zeros((len(ends), 2, 1)), ends, np.inf
    columns, numbers = np.ascontiguousarray(points.T), np.arange(len(points))
    for step, fade in enumerate(np.geomspace(1, 0.06, STEPS).tolist(), start=1):
        depths, (distances, shares) = _depths(ends, directions, support), _distances(ends, columns)
        depth = depths.min(axis=(1, 2))
        owner = (distances - depth[:, None]).argmin(axis=0)
        owned = owner * len(points) + numbers  # flat indices into (n, points)
        distance, share = distances.take(owned), shares.take(owned)
        cost = distance - depth.take(owner)
        if (worst := cost.max()) < least:
            best, least = ends, worst
        if step > SETTLING and least > needed + MOST_GAIN * size * fade:
            break
        weight, members = np.exp((cost - worst) / (0.03 * size * fade)), np.zeros(distances.shape)
        members.put(owned, weight / weight.sum())
        first, second = ends.transpose(1, 2, 0).take(owner, axis=2)
        away = (first * (1 - share) + second * share - columns) / distance
        faces = np.exp((depth[:, None, None] - depths) / (0.01 * size * fade))
        gradient = (members.sum(axis=1) / faces.sum(axis=(1, 2)))[:, None, None] * (faces @ directions)
        gradient[:, 0] += members @ (away * (1 - share)).T
        gradient[:, 1] += members @ (away * share).T
        momentum += 0.3 * (gradient - momentum)
        scale += max(0.05, 1 / step) * ((gradient * gradient).sum(axis=2, keepdims=True) - scale)
        ends = ends - 0.03 * size * fade * momentum / np.sqrt(scale + 1e-12)
    return best, float(least)


def _enclose(ends: Array, vertices: Array, faces: Array, depth: Array) -> Array:
    """Give each triangle to its cheapest segment, and each segment the radius that its triangles need."""
    radii = np.zeros(len(ends))
    for part in np.array_split(faces, len(faces) // 2000 + 1):
        needed = np.max([_distances(ends, np.ascontiguousarray(vertices[corner].T))[0] for corner in part.T], axis=0)
        owner = np.argmin(needed - depth[:, None], axis=0)
        np.maximum.at(radii, owner, needed[owner, np.arange(len(part))])
    return np.column_stack([ends.reshape(-1, 6), radii + 2e-6]).round(6)[radii > 0]
