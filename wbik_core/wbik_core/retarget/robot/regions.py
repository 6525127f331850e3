"""Assign a robot's surface to the regions of the body that can be in contact."""

import numpy as np

from wbik_core.arrays import Array
from wbik_core.collision.link_hulls import OCTANTS, LinkHulls, hull_points
from wbik_core.model.robot import Robot
from wbik_core.retarget.parts import HANDS, REGIONS, length
from wbik_core.retarget.robot.anatomy import Anatomy

_BALL = np.vstack([np.eye(3), -np.eye(3), (np.mgrid[:2, :2, :2].reshape(3, -1).T - 0.5) * 2 / 3**0.5])


class ContactRegions:
    """The hulls of a robot's links, and the region of each of their octants.

    Args:
        sites: For each region that the robot has, a point in the zero configuration, and the links that may belong
            to it. An octant belongs to the nearest site that lists its link.
        stand_ins: Points in a link's frame, for the regions whose links have no geometry.

    Attributes:
        hulls: Of every link that has geometry.
        of_octant: (octants,) indices in `REGIONS`, or -1.
        corners: (octants,) which quarter of its foot's sole each octant of a foot is over.
        present: (regions,) whether the robot has each.
    """

    def __init__(
        self,
        robot: Robot,
        tree: Anatomy,
        axes: Array,
        sites: dict[str, tuple[Array, list[str]]],
        stand_ins: dict[str, tuple[str, Array]],
    ) -> None:
        points = {link: cloud for link in robot.link_names if len(cloud := hull_points(robot, link))}
        for region, (link, cloud) in stand_ins.items():
            if points.keys().isdisjoint(sites[region][1]):
                points[link] = cloud
        self.hulls = LinkHulls(robot, points)
        poses = robot.placement(tree.zero).pose[self.hulls.bodies]
        centers = np.einsum("oij,oj->oi", poses[..., :3], self.hulls.centers) + poses[..., 3]
        distances = np.full((len(centers), len(REGIONS)), np.inf)
        self.corners = np.zeros(len(centers), int)
        for region, (site, links) in sites.items():
            own = np.repeat(np.isin(self.hulls.links, links), OCTANTS)
            distances[own, REGIONS.index(region)] = length(centers[own] - site)
            if region.endswith("foot"):
                self.corners[own] = ((centers[own] - centers[own].mean(axis=0)) @ axes[:, :2] > 0) @ [2, 1]
        self.of_octant = np.where(np.isfinite(distances).any(axis=1), distances.argmin(axis=1), -1)
        for hand in range(len(REGIONS))[HANDS]:  # an arm whose geometry stops short of the hand touches with its end
            if hand not in self.of_octant and np.isfinite(distances[:, hand]).any():
                self.of_octant[np.argsort(distances[:, hand], kind="stable")[: OCTANTS // 2]] = hand
        self.present = np.isin(np.arange(len(REGIONS)), self.of_octant)


def ball(center: Array, radius: float) -> Array:
    """(14, 3) points on a sphere."""
    return np.asarray(center + radius * _BALL)
