"""The underside of a robot's foot, and how it rolls over heel and toe."""

import math

import numpy as np
from scipy.spatial import ConvexHull

from wbik_core.arrays import Array
from wbik_core.model.geometry import SOLE_DEPTH, Solid, solids_of
from wbik_core.model.robot import Robot

PITCHES = np.radians(np.linspace(-90, 90, 721))
# In leg lengths, for a foot that has no geometry: a human's heel, toe, half width and ankle height.
HEEL, TOE, HALF_WIDTH, DEPTH = -0.08, 0.2, 0.05, 0.09


class Sole:
    """A foot's convex hull, in a frame at the ankle with x forwards and z up while the foot is flat.

    Attributes:
        points: (n, 3): the hull's vertices.
        corners: (4, 3): the corners of a rectangle under the foot, which it does not reach beyond.
        guessed: Whether the foot has no geometry, so that its size is that of a human's.
    """

    def __init__(self, robot: Robot, links: list[str], frames: list[Array], leg: float) -> None:
        """`frames` are the poses of the foot's `links` in that frame."""
        clouds: list[Array] = []
        for tag in ("collision", "visual"):
            clouds = clouds or [
                _surface(solid) @ (frame @ solid.origin)[:3, :3].T + (frame @ solid.origin)[:3, 3]
                for link, frame in zip(links, frames, strict=True)
                for solid in solids_of(robot, link, tag, [])
            ]
        self.guessed = not clouds
        if self.guessed:
            lowest = min(frame[2, 3] for frame in frames) / leg
            heights = (0, lowest if lowest < -DEPTH / 3 else -DEPTH)
            clouds = [
                leg * np.array([(x, y, z) for x in (HEEL, TOE) for y in (-HALF_WIDTH, HALF_WIDTH) for z in heights])
            ]
        cloud = np.vstack(clouds)
        self.points = cloud[ConvexHull(cloud, qhull_options="QJ").vertices]
        bottom = self.points[:, 2].min()
        low = self.points[self.points[:, 2] < bottom + 4 * SOLE_DEPTH]
        xs, ys = ((low[:, axis].min(), low[:, axis].max()) for axis in range(2))
        self.corners = np.array([(x, y, bottom) for x in xs for y in ys])

        drops = -(np.outer(np.cos(PITCHES), self.points[:, 2]) - np.outer(np.sin(PITCHES), self.points[:, 0])).min(
            axis=1
        )
        travel = np.r_[0.0, np.cumsum((drops[1:] + drops[:-1]) / 2 * np.diff(PITCHES))]
        self._drops, self._advances = drops.tolist(), (travel - np.interp(0.0, PITCHES, travel)).tolist()

    def drop(self, pitch: float) -> float:
        """How far the lowest point is under the ankle, with the toe tipped down by `pitch`."""
        return _look_up(self._drops, pitch)

    def advance(self, pitch: float) -> float:
        """How far the ankle moves forwards while the foot rolls from flat to `pitch` without slipping."""
        return _look_up(self._advances, pitch)

    def depth(self, upward: Array) -> float:
        """How far the lowest point is under the ankle, given the world's up in the foot's frame."""
        return -float((self.points @ upward).min())


def _look_up(table: list[float], pitch: float) -> float:
    """`np.interp` over PITCHES, at a fraction of its cost for one number."""
    place = min(max(pitch / math.pi + 0.5, 0.0), 1 - 1e-12) * (len(table) - 1)
    return table[int(place)] + place % 1 * (table[int(place) + 1] - table[int(place)])


def _surface(solid: Solid) -> Array:
    if solid.kind not in ("sphere", "capsule"):
        return solid.triangles().reshape(-1, 3)
    around, rise = np.meshgrid(np.linspace(0, 2 * math.pi, 16, endpoint=False), np.linspace(-1, 1, 13) * math.pi / 2)
    ball = np.stack([np.cos(around) * np.cos(rise), np.sin(around) * np.cos(rise), np.sin(rise)], axis=-1).reshape(
        -1, 3
    )
    half = np.array([0, 0, sum(solid.size[1:]) / 2])
    return np.vstack([solid.size[0] * ball + half, solid.size[0] * ball - half])
