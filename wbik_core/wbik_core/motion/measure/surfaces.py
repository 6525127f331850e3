"""Distances and contact points between a robot's solids and the ground or a mesh of the scene."""

from typing import Any, NamedTuple

import coal
import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from wbik_core.arrays import Array
from wbik_core.errors import InputError
from wbik_core.motion.measure.patches import patch
from wbik_core.motion.measure.solids import LinkSolid, RobotSolids, transform, travel, triangle_tree
from wbik_core.motion.motion import SceneMesh

TOUCHING = 0.001  # metres within which a point is on a surface, and must not slide
SUPPORTING = 0.005  # and within which it is taken to carry load
EXACT = 0.05  # a greater distance from a mesh is only a lower bound
SMALL = 0.03  # a triangle that is no longer has one contact point
MOST_CONTACTS = 2000  # of one solid
WELD = 1e-6
OFF_GRID = np.array([1.2345e-7, 2.7183e-7, 0.0])  # so that a ray meets no edge of a mesh with round coordinates


class Touch(NamedTuple):
    """Points of a solid at a surface, in the surface's frame."""

    points: Array  # (n, 3)
    normals: Array  # (n, 3) out of the surface
    heights: Array  # (n,) above it


class GroundPlane:
    """The half space under z = 0."""

    def __init__(self, solids: RobotSolids) -> None:
        self._solids = solids

    def near(self, poses: Array) -> tuple[Array, dict[int, Touch]]:
        """Each solid's signed distance (solids,), and the touches by solid, for poses in the surface's frame."""
        gaps, touches = poses[:, 2, 3] - self._solids.radii, {}
        for index in np.flatnonzero(gaps < max(poses[:, 2, 3].min(), EXACT)).tolist():
            solid, pose = self._solids.solids[index], poses[index]
            heights = solid.points @ pose[2, :3] + pose[2, 3] - solid.rounding
            gaps[index] = heights.min()
            if (low := heights < SUPPORTING).any():
                points = solid.points[low] @ pose[:3, :3].T + pose[:3, 3] - (0, 0, solid.rounding)
                touches[index] = Touch(points, np.tile((0.0, 0.0, 1.0), (len(points), 1)), heights[low])
        return gaps, touches


class MeshSurface:
    """The union of a mesh's connected parts, however they are wound, against the convex hulls of the solids.

    Args:
        grounded: Whether it is terrain: what is under an open sheet is then inside it.
    """

    def __init__(self, solids: RobotSolids, mesh: SceneMesh, grounded: bool) -> None:
        corners = np.asarray(mesh.vertices, float)[mesh.faces]
        corners = corners[np.linalg.norm(np.cross(*np.diff(corners, axis=1).swapaxes(0, 1)), axis=1) > WELD**2]
        if not len(corners):
            raise InputError(f"the {'terrain' if grounded else 'object'} has no triangle with an area")
        self._solids, self._grounded, self._corners, self._tree = solids, grounded, corners, triangle_tree(corners)
        self._lower, self._upper = corners.min(axis=1).T.copy(), corners.max(axis=1).T.copy()
        self._large, self._parts = (self._upper - self._lower).max(axis=0) > SMALL, _parts(corners)
        self._box = self._lower.min(axis=1) - (0, 0, np.inf if grounded else 0), self._upper.max(axis=1)
        self._gaps, self._poses = np.full(len(solids.solids), -np.inf), np.zeros((len(solids.solids), 4, 4))
        self._origin, self._point = coal.Transform3s(), coal.Sphere(0.0)

    def near(self, poses: Array) -> tuple[Array, dict[int, Touch]]:
        """As `GroundPlane.near`. A solid is measured again only once it has moved enough to be near."""
        centers, radii, touches = poses[:, :3, 3], self._solids.radii, {}
        outside = np.linalg.norm(centers - np.clip(centers, *self._box), axis=1)
        bounds = self._gaps - travel(self._poses, poses, radii)
        gaps = np.maximum(bounds, outside - radii, where=outside > 0, out=bounds.copy())
        for index in np.flatnonzero(gaps < EXACT).tolist():
            solid, pose = self._solids.solids[index], poses[index]
            gap = self._distance(solid.hull, transform(pose), 2 * EXACT).min_distance
            if gap < SUPPORTING and (touch := self._touch(solid, pose, gap)):
                touches[index], gap = touch, min(gap, touch.heights.min())
                if gap < -TOUCHING:
                    gap = min(gap, -self._vertex_depth(solid, pose))
            if bounds[index] <= 0 and not outside[index] and self._contains(centers[index]):
                gap = min(gap, -self._buried_depth(solid, pose))
            gaps[index] = self._gaps[index] = gap
            self._poses[index] = pose
        return gaps, touches

    def _distance(self, shape: Any, placed: Any, most: float = np.inf) -> Any:
        result = coal.DistanceResult()
        result.min_distance = most  # the search passes over whatever is farther
        coal.distance(self._tree, self._origin, shape, placed, coal.DistanceRequest(), result)
        return result

    def _touch(self, solid: LinkSolid, pose: Array, gap: float) -> Touch | None:
        """coal gives one point on each triangle. A large triangle gets the corners of the whole patch too."""
        request, result = coal.CollisionRequest(), coal.CollisionResult()
        request.num_max_contacts = MOST_CONTACTS
        request.security_margin = SUPPORTING if self._grounded else max(gap, 0.0) + TOUCHING
        coal.collide(self._tree, self._origin, solid.hull, transform(pose), request, result)
        rows, points = [], solid.points @ pose[:3, :3].T + pose[:3, 3]
        for contact in result.getContacts():
            normal, depth = np.array(contact.normal), contact.penetration_depth
            rows.append([*contact.getNearestPoint2().tolist(), depth, *normal.tolist()])
            if self._large[contact.b1] and len(points) > 1:
                bands = TOUCHING - min(depth, 0.0), SUPPORTING - min(depth, 0.0)
                corners = patch(points - solid.rounding * normal, self._corners[contact.b1], normal, bands)
                corners[:, 3] = np.maximum(corners[:, 3], depth)
                rows += [corner + normal.tolist() for corner in corners[corners[:, 3] < SUPPORTING].tolist()]
        table = np.array(rows)
        return Touch(table[:, :3], table[:, 4:], table[:, 3]) if rows else None

    def _vertex_depth(self, solid: LinkSolid, pose: Array) -> float:
        """How deep the solid reaches behind the face nearest its centre. One triangle may be left by a shorter way."""
        normal = np.array(self._distance(self._point, transform(pose)).normal)
        point = pose[:3, :3] @ solid.points[np.argmin(solid.points @ (normal @ pose[:3, :3]))] + pose[:3, 3]
        point -= solid.rounding * normal
        return float(self._distance(self._point, coal.Transform3s(point)).min_distance if self._contains(point) else 0)

    def _contains(self, point: Array) -> bool:
        """Whether a vertical ray crosses some part an odd number of times; for an object, both ways."""
        x, y, _ = point = point + OFF_GRID
        over = (self._lower[0] <= x) & (x <= self._upper[0]) & (self._lower[1] <= y) & (y <= self._upper[1])
        corners = self._corners[over] - point
        one, other = corners[:, [1, 2, 0]], corners[:, [2, 0, 1]]
        weights = one[..., 0] * other[..., 1] - one[..., 1] * other[..., 0]
        crossed = (weights > 0).all(axis=1) | (weights < 0).all(axis=1)
        above = (np.abs(weights) * corners[..., 2]).sum(axis=1) > 0
        up, down = (np.flatnonzero(np.bincount(self._parts[over][crossed & side]) % 2) for side in (above, ~above))
        return bool(len(up if self._grounded else np.intersect1d(up, down)))

    def _buried_depth(self, solid: LinkSolid, pose: Array) -> float:
        """How far a solid whose centre is inside must move towards the nearest face to be past it."""
        result = self._distance(self._point, transform(pose))
        inward = result.normal @ pose[:3, :3]
        return float(result.min_distance + (solid.points @ inward).max() + solid.rounding)


def _parts(corners: Array) -> Array:
    """(m,): each triangle's connected part."""
    faces = np.unique(np.round(corners.reshape(-1, 3) / WELD), axis=0, return_inverse=True)[1].reshape(-1, 3)
    size = faces.max() + 1
    graph = coo_array((np.ones(faces.size), (faces.ravel(), np.roll(faces, 1, axis=1).ravel())), shape=(size, size))
    return np.asarray(connected_components(graph, directed=False)[1][faces[:, 0]])
