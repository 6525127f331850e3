"""The area in which a convex solid lies on a triangle."""

import numpy as np

from wbik_core.arrays import Array

STEEP = 0.3  # the least cosine between the contact's normal and the triangle's, for an area
_TURNS = np.radians(np.arange(0, 360, 10) + 1.0)
_AROUND = np.column_stack([np.cos(_TURNS), np.sin(_TURNS)])


def cross(a: Array, b: Array) -> Array:
    """`np.cross`, which is slow on small arrays."""
    return np.asarray(a[..., [1, 2, 0]] * b[..., [2, 0, 1]] - a[..., [2, 0, 1]] * b[..., [1, 2, 0]])


def tangents(normal: Array) -> Array:
    """(2, 3): unit vectors at right angles to a unit normal and to each other."""
    side = cross(np.eye(3)[np.argmin(np.abs(normal))], normal)
    side /= np.linalg.norm(side)
    return np.array([side, cross(normal, side)])


def patch(points: Array, triangle: Array, normal: Array, bands: tuple[float, ...]) -> Array:
    """(k, 4): the corners of the solid's underside that lie over a triangle, and their heights above it.

    The solid is the convex hull of `points` (n, 3). Its underside is taken once for each band, as the polygon of the
    points that are within that band of the lowest along the contact's `normal`.
    """
    edges = triangle[[1, 2, 0]] - triangle
    face = cross(edges[0], edges[1])
    if abs(slope := face @ normal) < STEEP * np.linalg.norm(face):
        return np.zeros((0, 4))
    inwards, levels, corners = np.sign(slope) * cross(normal, edges), points @ normal, []
    directions, last = _AROUND @ tangents(normal), 0
    for band in bands:
        low = points[levels < levels.min() + band]
        if len(low) > last:
            polygon = low[list(dict.fromkeys(np.argmax(directions @ low.T, axis=1).tolist()))]
            for corner, inward in zip(triangle, inwards, strict=True):
                polygon = _clipped(polygon, (polygon - corner) @ inward)
            corners.append(polygon)
        last = len(low)
    result = np.vstack(corners)
    return np.column_stack([result, (result - triangle[0]) @ face / slope])


def _clipped(polygon: Array, values: Array) -> Array:
    """The part of a convex polygon (n, 3) where a linear function, with these values at its corners, is positive."""
    inside = values >= 0
    if inside.all() or not inside.any():
        return np.asarray(polygon[inside])
    corners = []
    for index in range(len(polygon)):
        if inside[index] != inside[index - 1]:
            share = values[index] / (values[index] - values[index - 1])
            corners.append(polygon[index] + share * (polygon[index - 1] - polygon[index]))
        if inside[index]:
            corners.append(polygon[index])
    return np.array(corners)
