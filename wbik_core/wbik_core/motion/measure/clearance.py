"""The least distance between a robot's own links, from their true shapes."""

import math
from itertools import combinations
from typing import Any

import coal
import numpy as np

from wbik_core.arrays import Array
from wbik_core.collision.pairs import carrier, columns_between
from wbik_core.model.robot import Robot
from wbik_core.motion.measure.solids import LinkSolid, RobotSolids, inverted, transform, travel

FAR = 0.05  # metres: a greater clearance is given as this
ACCURACY = 2e-4  # a pair that cannot be nearer than the nearest by this much is not measured
HOUSING_JOINTS, HOUSING_GAP = 3, 0.03  # housings have no more joints between them, and are this near at rest
SHIFTS = (0.0005, 0.001, 0.002, 0.004, 0.008, 0.016)  # the steps in which the overlap of meshes is measured


class SolidPairs:
    """The pairs of solids that must stay apart.

    Left out are neighbours across one joint, the pairs that the model or its SRDF disables, and those that overlap as
    built: housings at rest, and others both at rest and in mid-range. Housings, such as those of a hip, are always
    near, so they count only when they overlap.

    Args:
        rest, middle: (solids, 4, 4) poses at the default configuration, and with each joint in the middle of its range.
    """

    def __init__(self, robot: Robot, solids: RobotSolids, rest: Array, middle: Array) -> None:
        self.solids, items = solids, solids.solids
        bodies = [robot.frame(solid.link).body for solid in items]
        above = [carrier(robot, body, bodies) for body in bodies]
        rows, joined = [], set()
        for (i, a), (j, b) in combinations(enumerate(items), 2):
            if bodies[i] in (bodies[j], above[j]) or bodies[j] == above[i]:
                continue
            if frozenset((a.link, b.link)) in robot.disabled_pairs:
                continue
            relative = inverted(rest[i]) @ rest[j]
            gap = _distance(a.hull, b.hull, relative)
            is_housing = gap < HOUSING_GAP and len(columns_between(robot, bodies[i], bodies[j])) <= HOUSING_JOINTS
            poses = [relative] if is_housing else [relative, inverted(middle[i]) @ middle[j]]
            if gap <= 0 and not any(_separation(a.shape, b.shape, pose) for pose in poses):
                joined.add((a.link, b.link))
            rows.append((i, j, is_housing))
        rows = [row for row in rows if (items[row[0]].link, items[row[1]].link) not in joined]
        self.first, self.second, self.is_housing = np.array(rows, int).reshape(-1, 3).T


class SelfDistance:
    """Measures the pairs along a path. A pair is measured again only once it has moved enough to be the nearest."""

    def __init__(self, pairs: SolidPairs) -> None:
        self._pairs, count = pairs, len(pairs.first)
        self._distances, self._poses = np.full(count, -np.inf), np.zeros((count, 4, 4))

    def least(self, poses: Array) -> tuple[float, str]:
        """The least signed distance, up to FAR, and its links, for the solids' poses (solids, 4, 4)."""
        pairs, radii, items = self._pairs, self._pairs.solids.radii, self._pairs.solids.solids
        relative = inverted(poses)[pairs.first] @ poses[pairs.second]
        balls = np.linalg.norm(relative[:, :3, 3], axis=1) - radii[pairs.first] - radii[pairs.second]
        moved = self._distances - travel(self._poses, relative, radii[pairs.second])
        bounds, least, links = np.maximum(balls, np.where(self._distances > 0, moved, -np.inf)), FAR, ""
        for index in sorted(np.flatnonzero(bounds < np.where(pairs.is_housing, 0, FAR)), key=bounds.__getitem__):
            enough = min(least, 0.0) if pairs.is_housing[index] else least
            if bounds[index] < enough - ACCURACY:
                a, b = items[pairs.first[index]], items[pairs.second[index]]
                self._distances[index] = distance = _signed_distance(a, b, relative[index], enough)
                self._poses[index] = relative[index]
                if distance < enough:
                    least, links = distance, f"{a.link} and {b.link}"
        return least, links


def _signed_distance(a: LinkSolid, b: LinkSolid, relative: Array, enough: float) -> float:
    """Of b at the pose `relative` in a. At or over `enough`, it is only a lower bound."""
    between_hulls = _distance(a.hull, b.hull, relative)
    if between_hulls >= enough or (a.triangles is None and b.triangles is None):
        return between_hulls
    if between_hulls <= 0 and (separation := _separation(a.shape, b.shape, relative)) <= 0:
        return max(between_hulls, -_overlap(a.shape, b.shape, relative))
    return _distance(a.shape, b.shape, relative) if enough > 0 else separation


def _distance(a: Any, b: Any, relative: Array) -> float:
    request, result = coal.DistanceRequest(), coal.DistanceResult()
    return float(coal.distance(a, coal.Transform3s(), b, transform(relative), request, result))


def _separation(a: Any, b: Any, relative: Array) -> float:
    """Zero if two shapes meet, and else a positive lower bound of their distance."""
    request, result = coal.CollisionRequest(), coal.CollisionResult()
    request.enable_contact = False
    meet = coal.collide(a, coal.Transform3s(), b, transform(relative), request, result)
    return 0.0 if meet else max(float(result.distance_lower_bound), 1e-9)


def _overlap(a: Any, b: Any, relative: Array) -> float:
    """The least of SHIFTS that parts two meshes, along an axis or a diagonal of the first."""
    directions = np.delete(np.mgrid[-1:2, -1:2, -1:2].reshape(3, -1).T, 13, axis=0)
    shifted = relative.copy()
    for shift in SHIFTS:
        for direction in directions / np.linalg.norm(directions, axis=1, keepdims=True):
            shifted[:3, 3] = relative[:3, 3] + shift * direction
            if _separation(a, b, shifted):
                return shift
    return math.inf
