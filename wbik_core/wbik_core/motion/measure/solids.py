"""A robot's geometry as coal shapes on the joints of a Pinocchio model."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import coal
import numpy as np
import pinocchio as pin
import trimesh
from scipy.spatial import ConvexHull

from wbik_core.arrays import Array
from wbik_core.model.geometry import Solid, solids_of
from wbik_core.model.robot import Robot

RIM = np.radians(np.arange(0, 360, 3))  # the points around a cylinder's end
FLAT = 1e-3  # metres within which the spheres of a sole lie in a plane


@dataclass(eq=False)
class LinkSolid:
    """One collision shape of a link.

    Attributes:
        body: Its Pinocchio joint.
        placement: 4x4 pose in that joint. Its origin is inside `hull`.
        hull: The coal primitive, or a mesh's convex hull.
        points, rounding: (n, 3) in its own frame, and a radius: `hull` is their convex hull, grown by the radius.
        triangles: (m, 3, 3) of a mesh, in its own frame.
    """

    link: str
    body: int
    placement: Array
    hull: Any
    points: Array
    rounding: float = 0.0
    triangles: Array | None = None

    @cached_property
    def shape(self) -> Any:
        """The true shape: the primitive, or the mesh with its hollows."""
        return self.hull if self.triangles is None else triangle_tree(self.triangles)


class RobotSolids:
    """Each link's collision geometry, or else its visual geometry.

    A link that is only equal spheres in a plane, as a sole is often modelled, is their convex hull.

    Attributes:
        bodies, radii: (solids,) each one's joint, and the radius of a ball about its origin that holds it.
        bare: The links whose meshes are missing, and which have no other geometry.
    """

    def __init__(self, robot: Robot, model: Any) -> None:
        self.solids, self.bare = list[LinkSolid](), list[str]()
        for link in robot.link_names:
            frame, missing = model.frames[model.getFrameId(link, pin.FrameType.BODY)], list[str]()
            own = solids_of(robot, link, "collision", missing) or solids_of(robot, link, "visual", missing)
            converted = [_convert(link, frame.parentJoint, frame.placement.homogeneous, solid) for solid in own]
            self.solids += [_around_spheres(converted)] if _is_sole(own) else converted
            self.bare += [link] * bool(missing and not own)
        self.bodies = np.array([solid.body for solid in self.solids], int)
        self.radii = np.array([np.linalg.norm(each.points, axis=1).max() + each.rounding for each in self.solids])
        self._placements = np.reshape([solid.placement for solid in self.solids], (-1, 4, 4))

    def poses(self, bodies: Array) -> Array:
        """The solids' poses (solids, 4, 4), for those of the joints (joints, 4, 4)."""
        return np.asarray(bodies[self.bodies] @ self._placements)


def triangle_tree(triangles: Array) -> Any:
    """A coal mesh of (m, 3, 3) triangles, which keeps their order."""
    tree = coal.BVHModelOBBRSS()
    tree.beginModel(len(triangles), 3 * len(triangles))
    tree.addVertices(triangles.reshape(-1, 3))
    tree.addTriangles(np.arange(3 * len(triangles), dtype=np.int64).reshape(-1, 3))
    tree.endModel()
    return tree


def transform(pose: Array) -> Any:
    return coal.Transform3s(pose[:3, :3].copy(), pose[:3, 3].copy())


def inverted(poses: Array) -> Array:
    """The inverses of (..., 4, 4) poses."""
    result = poses.copy()
    result[..., :3, :3] = poses[..., :3, :3].swapaxes(-1, -2)
    result[..., :3, 3:] = -result[..., :3, :3] @ poses[..., :3, 3:]
    return result


def travel(before: Array, after: Array, radii: Array) -> Array:
    """(n,): at most how far a point within `radii` of a frame's origin moves between poses (n, 4, 4) of the frame."""
    squares = np.square(after - before)[:, :3].sum(axis=1)
    return np.asarray(np.sqrt(squares[:, 3]) + radii * np.sqrt(squares[:, :3].sum(axis=1) / 2))


def _convex(cloud: Array) -> tuple[Any, Array]:
    """The coal hull of (n, 3) points, and its vertices."""
    used, faces = np.unique(ConvexHull(cloud, qhull_options="QJ").simplices, return_inverse=True)
    vertices, polygons = coal.StdVec_Vec3s(), coal.StdVec_Triangle()
    vertices.extend(list(cloud[used]))
    polygons.extend([coal.Triangle(*face) for face in faces.reshape(-1, 3).tolist()])
    return coal.Convex(vertices, polygons), cloud[used]


def _is_sole(solids: list[Solid]) -> bool:
    if len(solids) < 3 or {(solid.kind, solid.size) for solid in solids} != {("sphere", solids[0].size)}:
        return False
    centers = np.array([solid.origin[:3, 3] for solid in solids])
    return bool(np.linalg.matrix_rank(centers - centers.mean(axis=0), FLAT) == 2)


def _around_spheres(spheres: list[LinkSolid]) -> LinkSolid:
    """coal cannot test a rounded hull against a mesh, so its hull is of points on the spheres."""
    centers, placement = np.array([sphere.placement[:3, 3] for sphere in spheres]), np.eye(4)
    placement[:3, 3], first = centers.mean(axis=0), spheres[0]
    points = centers - placement[:3, 3]
    axes = np.linalg.svd(points)[2]  # with the poles along the plane's normal, the flat faces are exact
    ball = first.rounding * trimesh.creation.icosphere(3).vertices @ axes
    hull = _convex((points[:, None] + ball).reshape(-1, 3))[0]
    return LinkSolid(first.link, first.body, placement, hull, points, first.rounding)


def _convert(link: str, body: int, offset: Array, solid: Solid) -> LinkSolid:
    placement, size = offset @ solid.origin, solid.size
    if solid.kind == "mesh":
        triangles = solid.triangles()
        center = triangles.mean(axis=(0, 1))
        placement[:3, 3] += placement[:3, :3] @ center
        hull, points = _convex(triangles.reshape(-1, 3) - center)
        return LinkSolid(link, body, placement, hull, points, 0.0, triangles - center)
    hull = getattr(coal, solid.kind.capitalize())(*size)
    if solid.kind == "box":
        return LinkSolid(link, body, placement, hull, (np.mgrid[:2, :2, :2].reshape(3, -1).T - 0.5) * size)
    ends = np.unique(np.outer([-0.5, 0.5], (0, 0, sum(size[1:]))), axis=0)
    if solid.kind == "cylinder":
        rim = size[0] * np.column_stack([np.cos(RIM), np.sin(RIM), 0 * RIM])
        return LinkSolid(link, body, placement, hull, (ends[:, None] + rim).reshape(-1, 3))
    return LinkSolid(link, body, placement, hull, ends, size[0])
