"""How far the robot's touching points move along the scene's surfaces between consecutive frames."""

from typing import NamedTuple

import numpy as np

from wbik_core.arrays import Array
from wbik_core.retarget.robot.regions import ContactRegions
from wbik_core.retarget.scene import ContactScene


class Slips(NamedTuple):
    """A row for each material point that touches in two consecutive frames."""

    frames: Array  # (n, 2)
    regions: Array  # (n,)
    bodies: Array  # (n,)
    points: Array  # (n, 2, 3) in the world, in those frames
    surfaces: Array  # (n, 2, 3, 4): the surface's poses
    displacements: Array  # (n, 3) along the surface, in its frame


def find_slips(
    regions: ContactRegions, scene: ContactScene, frames: Array, poses: Array, hits: Array, within: float
) -> Slips:
    """Follow each hit that is `within` a distance into the frames before and after, where it may still be so near.

    `poses` (frames, bodies, 3, 4) are the bodies' in these `frames` of the motion, which the result counts from zero.
    """
    hits = hits[hits["distance"] < within]
    hits, firsts = np.tile(hits, 2), np.r_[hits["frame"], hits["frame"] - 1]
    consecutive = np.r_[np.diff(frames) == 1, False][firsts]
    hits, pairs = hits[consecutive], firsts[consecutive, None] + np.arange(2)
    bodies, kinds, rows = regions.hulls.bodies[hits["first"]], hits["second"], np.arange(len(hits))
    links, surfaces = poses[pairs, bodies[:, None]], scene.poses[frames[pairs], kinds[:, None]]
    own = hits["frame"] - pairs[:, 0]  # which of the two frames the hit is in
    points = np.einsum("nkij,nj->nki", links[..., :3], to_local(links[rows, own], hits["point"])) + links[..., 3]
    local = to_local(surfaces, points)
    distances = local[rows, 1 - own, 2]
    for kind, surface in scene.surfaces.items():
        distances[kinds == kind] = surface.distances(local[rows, 1 - own][kinds == kind])[0]
    normals, moved = np.einsum("nji,nj->ni", surfaces[rows, own, :, :3], hits["normal"]), local[:, 1] - local[:, 0]
    along = moved - np.sum(moved * normals, axis=1, keepdims=True) * normals
    found = pairs, regions.of_octant[hits["first"]], bodies, points, surfaces, along
    return Slips(*(array[distances < within] for array in found))


def to_local(poses: Array, points: Array) -> Array:
    """World points (..., 3) in the frames of `poses` (..., 3, 4)."""
    return np.asarray(np.einsum("...ji,...j->...i", poses[..., :3], points - poses[..., 3]))
