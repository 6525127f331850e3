"""Where two links' real surfaces touch, over the plane of the two joints between them."""

from typing import NamedTuple

import numpy as np

from wbik_core.arrays import Array
from wbik_core.kernels.collision.triangles import meshes_touch
from wbik_core.model.geometry import Solid
from wbik_core.model.robot import Robot

SPACING, BISECTIONS = 0.15, 5  # of the grid, in radians; and of its edges that cross into contact
CELLS = 64  # along the longest side of a mesh


class ContactMap(NamedTuple):
    """Poses (n, 4, 4) of the second link in the first."""

    touching: Array  # and those just short of it
    free: Array  # at least one cell of the grid from those, or with one joint at rest
    at_rest: Array  # (len(free),): how many of the two joints are at rest


class Meshes:
    """Two links' triangles, the first's in a grid."""

    def __init__(self, first: list[Solid], second: list[Solid]) -> None:
        fixed, moving = (
            np.vstack([solid.triangles() @ solid.origin[:3, :3].T + solid.origin[:3, 3] for solid in solids])
            for solids in (first, second)
        )
        self._swapped = len(fixed) < len(moving)
        fixed, moving = (moving, fixed) if self._swapped else (fixed, moving)
        corner, per_metre = fixed.min(axis=(0, 1)), CELLS / np.ptp(fixed, axis=(0, 1)).max()
        self._to_grid = np.diag([per_metre] * 3 + [1.0])
        self._to_grid[:3, 3] = -per_metre * corner
        fixed = (fixed - corner) * per_metre
        boxes = np.stack([fixed.min(axis=1), fixed.max(axis=1)], axis=1)
        low, high = boxes.astype(int).swapaxes(0, 1)
        sizes, shape = high - low + 1, tuple(high.max(axis=0) + 1)
        owners = np.repeat(np.arange(len(fixed)), counts := sizes.prod(axis=1))
        within, (_, wide, deep) = np.arange(len(owners)) - (np.cumsum(counts) - counts)[owners], sizes[owners].T
        cells = np.ravel_multi_index(
            low[owners].T + np.array([within // (wide * deep), within // deep % wide, within % deep]), shape
        )
        ends = np.cumsum(filled := np.bincount(cells, minlength=int(np.prod(shape))))
        starts = np.stack([ends - filled, ends], axis=1).reshape(*shape, 2)
        self._arrays = fixed.reshape(-1, 9), boxes, starts, owners[np.argsort(cells)], moving.reshape(-1, 9)

    def touch(self, poses: Array) -> Array:
        return meshes_touch(*self._arrays, self._to_grid @ (np.linalg.inv(poses) if self._swapped else poses))


def map_contact(robot: Robot, links: tuple[str, str], meshes: Meshes, q: Array, joints: list[int]) -> ContactMap | None:
    """Sample a grid through q, the rest, and refine its boundary. None if the links touch at rest already."""
    from scipy import ndimage

    indices = robot.joint_start + np.array(joints)

    def poses_at(points: Array) -> Array:
        configurations = np.tile(q, (len(points), 1))
        configurations[:, indices] = points
        return np.array([robot.frame_pose(each, links[1], reference=links[0]) for each in configurations]).reshape(
            -1, 4, 4
        )

    if meshes.touch(poses_at(q[indices][None]))[0]:
        return None
    ticks = SPACING * np.arange(-round(2 * np.pi / SPACING), round(2 * np.pi / SPACING) + 1)
    lower, upper = robot.limits.lower[joints], robot.limits.upper[joints]
    axes = [
        np.unique(
            np.clip(rest + ticks, *(np.sort([low, high, rest])[::2] if high - low < 7 else rest + np.pi * np.r_[-1, 1]))
        )
        for rest, low, high in zip(q[indices], lower, upper, strict=True)
    ]
    grid = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)
    poses, at_rest = poses_at(grid.reshape(-1, 2)), np.sum(grid == q[indices], axis=-1)
    regions = ndimage.label(~meshes.touch(poses).reshape(grid.shape[:2]))[0]
    free = regions == regions[at_rest == 2]  # elsewhere one link has passed into the other
    edges = []
    for points, clear in ((grid, free), (grid.swapaxes(0, 1), free.T)):
        edges += [np.stack([points[:-1], points[1:]])[:, clear[:-1] & ~clear[1:]]]
        edges += [np.stack([points[1:], points[:-1]])[:, clear[1:] & ~clear[:-1]]]
    outside, inside = np.concatenate(edges, axis=1)
    for _ in range(BISECTIONS):
        touches = meshes.touch(poses_at(middle := (outside + inside) / 2))[:, None]
        outside, inside = np.where(touches, outside, middle), np.where(touches, middle, inside)
    kept = free & (ndimage.binary_erosion(free, border_value=1) | (at_rest > 0))
    return ContactMap(np.vstack([poses_at(outside), poses[~free.ravel()]]), poses[kept.ravel()], at_rest[kept])
