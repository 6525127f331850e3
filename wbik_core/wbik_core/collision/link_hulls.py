"""The convex hulls of a robot's links, for contacts that need the real surface and not capsules around it."""

import hashlib
from collections.abc import Callable, Mapping

import numpy as np
from scipy.spatial import ConvexHull

from wbik_core.arrays import Array
from wbik_core.cache import cache_folder
from wbik_core.collision.pairs import Pairs, can_move
from wbik_core.collision.surface import Surface
from wbik_core.files import replacing
from wbik_core.kernels.trajectory import proximity
from wbik_core.kernels.trajectory.proximity import HIT, OCTANTS, CapsuleTables, HullTables
from wbik_core.model.geometry import Solid, solids_of
from wbik_core.model.robot import Robot

TOLERANCE = 3e-4  # metres by which a link may stand out of its simplified hull
_DIRECTIONS = np.mgrid[-1:2, -1:2, -1:2].reshape(3, -1)


def hull_points(robot: Robot, link: str) -> Array:
    """(n, 3) vertices, in the link's frame, of the hull of its collision geometry, or else of its visual. Cached."""
    solids = solids_of(robot, link, "collision", []) or solids_of(robot, link, "visual", [])
    if not solids:
        return np.zeros((0, 3))
    content = [(solid.digest(), solid.origin.tolist()) for solid in solids], TOLERANCE
    file = cache_folder() / "hulls" / f"{hashlib.sha256(repr(content).encode()).hexdigest()[:24]}.npy"
    if not file.exists():
        cloud = np.vstack([_surface_points(solid) @ solid.origin[:3, :3].T + solid.origin[:3, 3] for solid in solids])
        file.parent.mkdir(parents=True, exist_ok=True)
        with replacing(file) as temporary:
            np.save(temporary, _simplified_hull(cloud))
    return np.asarray(np.load(file))


class LinkHulls:
    """Links as convex hulls, each split into the eight octants of its bounding box.

    Args:
        points: Each link's hull vertices (n, 3), in its frame.

    Attributes:
        links: Each hull's link. Octant i belongs to hull i // 8.
        bodies: (octants,) each one's body in the robot's tree.
        vertices: Each octant's vertices (n, 3), in its body's frame.
        centers: (octants, 3) in the same frames.
    """

    def __init__(self, robot: Robot, points: Mapping[str, Array]) -> None:
        self.links, self.vertices = list(points), list[Array]()
        bodies, frames, halves, octants, planes, centers = [], [], [], [], [], []
        for link, cloud in points.items():
            body, offset = robot.frame(link)
            frame = offset[:3].copy()
            frame[:, 3] = offset[:3] @ [*(cloud.min(axis=0) + cloud.max(axis=0)) / 2, 1]
            local = cloud - (cloud.min(axis=0) + cloud.max(axis=0)) / 2
            own = [local[(local > 0) @ [4, 2, 1] == octant] for octant in range(OCTANTS)]
            equations = ConvexHull(local, qhull_options="QJ").equations
            equations[:, 3] = -(local @ equations[:, :3].T).max(axis=0)
            # In random order, a plane that rules a point out is met early.
            planes.append(np.random.default_rng(0).permutation(np.unique(equations.round(6), axis=0)))
            corners = (np.mgrid[:2, :2, :2].reshape(3, -1).T - 0.5) * local.max(axis=0)
            centers.append(corners @ frame[:, :3].T + frame[:, 3])
            self.vertices += [each @ frame[:, :3].T + frame[:, 3] for each in own]
            octants += own
            bodies.append(body)
            frames.append(frame)
            halves.append(local.max(axis=0))
        self.bodies, self.centers = np.repeat(bodies, OCTANTS), np.vstack(centers)
        starts = [np.cumsum([0, *map(len, each)]) for each in (octants, planes)]
        boxes = np.array(bodies), np.array(frames), np.array(halves)
        self._tables = HullTables(*boxes, np.vstack(octants), starts[0], np.vstack(planes), starts[1])

    def near_ground(self, poses: Array, cutoffs: Array) -> Array:
        """The nearest point of each octant that is within `cutoffs` (frames, hulls) of z = 0.

        `poses` (frames, bodies, 3, 4) place the bodies. The result has the fields `frame`, `first` (the octant),
        `distance` (negative inside), `point` and `normal`, in the world.
        """
        return _collect(lambda out: proximity.ground_hits(self._tables, poses, cutoffs, out), len(poses))

    def near_surface(self, poses: Array, surface: Surface, surface_poses: Array, cutoffs: Array, exact: bool) -> Array:
        """The same for each part of a surface at `surface_poses` (frames, 3, 4).

        Without `exact`, a vertex that is inside a concave corner may be missed.
        """
        placed = np.array(surface_poses, order="C")
        return _collect(
            lambda out: proximity.mesh_hits(self._tables, poses, surface.tree, placed, cutoffs, exact, out), len(poses)
        )


class SelfProximity:
    """The watched pairs of a robot's capsules that the `free` (nv,) coordinates can move against each other."""

    def __init__(self, robot: Robot, pairs: Pairs, free: Array) -> None:
        scene = pairs.scene

        def columns(table: Array, *fields: str) -> Array:
            return np.column_stack([table[field] for field in fields]).astype(np.int64)

        capsules = np.column_stack([scene.shapes["local"][:, :6], scene.shapes["radius"]])
        groups, both = columns(scene.groups, "body", "start", "stop"), scene.group_pairs
        balls = np.zeros((len(groups), 4))
        for ball, (_, start, stop) in zip(balls, groups, strict=True):
            ends = capsules[start:stop, :6].reshape(-1, 2, 3)
            ball[:3] = (ends.min(axis=(0, 1)) + ends.max(axis=(0, 1))) / 2
            ball[3] = (np.linalg.norm(ends - ball[:3], axis=2) + capsules[start:stop, 6:]).max()
        bodies = groups[columns(both, "first", "second"), 0].tolist()
        movable = np.array([can_move(robot, free, *pair) for pair in bodies], bool)
        group_pairs = columns(both, "first", "second", "start", "stop")[movable]
        shape_pairs = columns(scene.pairs, "first", "second")
        self._tables = CapsuleTables(capsules, groups, balls, group_pairs, shape_pairs, scene.pairs["margin"].copy())

    def near(self, poses: Array, cutoff: float) -> Array:
        """As `LinkHulls.near_ground`. `first` and `second` are bodies, and `distance` is the gap beyond the margin."""
        return _collect(lambda out: proximity.capsule_hits(self._tables, poses, float(cutoff), out), len(poses))


def _collect(find: Callable[[Array], int], frames: int) -> Array:
    """Run a kernel that counts its hits, and again with more room if they did not fit."""
    out = np.empty(256 * frames, HIT)
    if (count := find(out)) > len(out):
        find(out := np.empty(count, HIT))
    return out[:count]


def _surface_points(solid: Solid) -> Array:
    if solid.kind not in ("sphere", "capsule"):
        return solid.triangles().reshape(-1, 3)
    around, rise = np.meshgrid(np.radians(np.arange(0, 360, 5)), np.radians(np.arange(-90, 91, 5)))
    ball = np.stack([np.cos(around) * np.cos(rise), np.sin(around) * np.cos(rise), np.sin(rise)], axis=-1)
    half = np.array([0, 0, sum(solid.size[1:]) / 2])
    return np.concatenate([solid.size[0] * ball + half, solid.size[0] * ball - half]).reshape(-1, 3)


def _simplified_hull(cloud: Array) -> Array:
    """Start from the extreme points, and add the farthest point outside each face until all are within TOLERANCE."""
    cloud = np.unique(cloud, axis=0)
    cloud = cloud[ConvexHull(cloud, qhull_options="QJ").vertices]
    chosen = np.union1d(np.argmax(cloud @ _DIRECTIONS, axis=0), np.arange(4))
    while True:
        planes = ConvexHull(cloud[chosen], qhull_options="QJ").equations
        heights = cloud @ planes[:, :3].T + planes[:, 3]
        added = np.setdiff1d(heights.argmax(axis=0)[heights.max(axis=0) > TOLERANCE], chosen)
        if not len(added):
            return np.asarray(cloud[chosen])
        chosen = np.union1d(chosen, added)
