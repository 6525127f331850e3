"""The points on which a robot stands, and the floor under them."""

from collections.abc import Iterable

import numpy as np

from wbik_core.arrays import Array
from wbik_core.errors import ModelError
from wbik_core.model.geometry import sole_points
from wbik_core.model.robot import Robot
from wbik_core.tasks.support_polygon import SupportPolygonTask, polygon_around
from wbik_core.viewer.snapshot import Snapshot

TOUCHING = 0.003  # metres from the floor, above or below


class Soles:
    """The soles of the feet and of a balance task's contacts. Each has its floor where it is at `start`.

    Attributes:
        points: (n, 3) for each link, in its frame. A foot with no geometry has its origin.
        floors: The height under each.
    """

    def __init__(self, robot: Robot, feet: Iterable[str], balance: SupportPolygonTask | None, start: Array) -> None:
        self._robot = robot
        self.points = {link: _sole(robot, link) for link in feet} | (balance.soles(robot) if balance else {})
        self.floors = {link: float(self.at(link, robot.frame_pose(start, link))[:, 2].min()) for link in self.points}

    def at(self, link: str, pose: Array) -> Array:
        """A sole's points in the world, with its link at a 4x4 pose."""
        return np.asarray(self.points[link] @ pose[:3, :3].T + pose[:3, 3])

    def heights(self, link: str, pose: Array) -> Array:
        return np.asarray(self.at(link, pose)[:, 2] - self.floors[link])

    def flat(self, q: Array) -> list[str]:
        """The links that have their whole sole on the floor."""
        return [link for link, pose in self._poses(q).items() if np.abs(self.heights(link, pose)).max() <= TOUCHING]

    def lowest(self, q: Array) -> tuple[float, str]:
        """The least height of any point, and its link."""
        return min((float(self.heights(link, pose).min()), link) for link, pose in self._poses(q).items())

    def measure(self, snapshot: Snapshot) -> None:
        """Set the contacts and the support polygon of a robot at rest, and say if it could not stand so."""
        touching = {
            link: self.at(link, pose)[np.abs(self.heights(link, pose)) <= TOUCHING]
            for link, pose in self._poses(snapshot.q).items()
        }
        snapshot.contacts = {link: points for link, points in touching.items() if len(points)}
        snapshot.polygon = list(polygon_around(np.vstack(list(touching.values()))))
        known = sum(map(len, self.points.values())) > 2  # else the feet have no geometry
        if not snapshot.contacts:
            snapshot.add_fault("no foot is on the floor")
        elif known and (snapshot.balance or 0.0) < 0:
            snapshot.add_fault("it would fall: the centre of mass is not over the contacts")
        if (lowest := self.lowest(snapshot.q))[0] < -TOUCHING:
            snapshot.add_fault(f"{lowest[1]} is {-1e3 * lowest[0]:.0f} mm under the floor")

    def _poses(self, q: Array) -> dict[str, Array]:
        return dict(zip(self.points, self._robot.frame_poses(q, self.points), strict=True))


def _sole(robot: Robot, link: str) -> Array:
    try:
        return sole_points(robot, link)
    except ModelError:
        return np.zeros((1, 3))
