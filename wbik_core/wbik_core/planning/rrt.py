"""Find a geometric path between configurations: a straight one, or else by RRT-Connect with every point projected."""

import math
from collections.abc import Sequence

import numpy as np

from wbik_core.arrays import Array
from wbik_core.motion.coordinates import normalized
from wbik_core.planning.space import CALL_COST, PlanningSpace, Sliced

STRAIGHT = 3  # the ends to which a straight way is tried
EXTENSION = 0.6  # the distance that a tree grows towards one sample
BODY_SPREAD = 0.15  # how far some samples move the rest of the robot, against 1 for the arms that reach
SHORTCUTS, SMOOTHINGS = 45, 3


class SearchTree:
    """Configurations, each joined to its parent by a checked edge."""

    def __init__(self, space: PlanningSpace, roots: Sequence[Array]) -> None:
        self._space, self.nodes, self._parents = space, list[Array](), list[int]()
        self._scaled = np.empty((64, space.robot.nq))
        for root in roots:
            self.add([root], -1)

    def add(self, points: Sequence[Array], parent: int) -> int:
        """Hang a chain of points from a node. Returns its last node."""
        for point in points:
            if len(self.nodes) == len(self._scaled):
                self._scaled = np.vstack([self._scaled, np.empty_like(self._scaled)])
            self._scaled[len(self.nodes)] = self._space.levers * point
            self.nodes.append(point)
            self._parents.append(parent)
            parent = len(self.nodes) - 1
        return parent

    def grow(self, target: Array, most: float) -> Sliced[tuple[int, bool]]:
        """Walk from the nearest node towards a configuration. Returns the last node, and whether it is there."""
        offsets = self._scaled[: len(self.nodes)] - self._space.levers * target
        nearest = int(np.argmin(np.einsum("ij,ij->i", offsets, offsets)))
        yield 3 * CALL_COST + offsets.size // 500
        points, reached = yield from self._space.walk(self.nodes[nearest], target, most)
        return self.add(points, nearest), reached

    def to_root(self, node: int) -> list[Array]:
        points = []
        while node >= 0:
            points.append(self.nodes[node])
            node = self._parents[node]
        return points


def find_path(
    space: PlanningSpace, start: Array, ends: Sequence[Array], rng: np.random.Generator, samples: int
) -> Sliced[list[Array] | None]:
    """Checked points from `start` to one of `ends`, the earlier ones first; None if that many samples find none."""
    trees = SearchTree(space, [start]), SearchTree(space, ends)
    for end in ends[:STRAIGHT]:
        points, reached = yield from space.walk(start, end)
        if reached:
            return [start, *points]
        trees[0].add(points, 0)
    for count in range(samples):
        side = int(len(trees[1].nodes) < len(trees[0].nodes)) if count % 4 > 1 else count % 2
        sample = _sample(space, start, ends[int(rng.integers(len(ends)))], rng)
        before = len(trees[side].nodes)
        node, _ = yield from trees[side].grow(sample, EXTENSION)
        if len(trees[side].nodes) == before:
            continue
        if trees[side].nodes[node] is sample:  # a walk takes its end on trust
            if not (found := (yield from space.project(sample))).met:
                trees[side].nodes[node] = trees[side].to_root(node)[1]
                continue
            trees[side].nodes[node] = found.q
        other, joined = yield from trees[1 - side].grow(trees[side].nodes[node], math.inf)
        if joined:
            first, second = (other, node) if side else (node, other)
            way = trees[0].to_root(first)[::-1] + trees[1].to_root(second)[1:]
            return (yield from _shortened(space, way, rng))
    return None


def _sample(space: PlanningSpace, start: Array, end: Array, rng: np.random.Generator) -> Array:
    """Around the straight way, or between it and the rest posture, with a spread that is itself random."""
    center = start + rng.random() * (end - start)
    center += (rng.random() < 0.3) * rng.random() * (space.rest - center)
    spread = rng.uniform(0.3, math.pi) * space.free * np.where(space.reaching, 1.0, BODY_SPREAD * (rng.random() < 0.3))
    if space.robot.base == "floating":
        spread[:7] *= 0.3
    spread *= rng.random(len(spread)) < rng.uniform(0.3, 1.0)
    low, high = np.clip([center - spread, center + spread], space.lower, space.upper)
    return normalized(space.robot, np.where(space.free, rng.uniform(low, high), start))


def _straightened(space: PlanningSpace, piece: list[Array], chosen: Array) -> Sliced[list[Array] | None]:
    """A piece of a way in which the `chosen` (nq,) coordinates change evenly, if that is valid and clearly shorter."""
    points = np.array(piece)
    length = _length(space, points)
    points[:, chosen] = np.linspace(points[0, chosen], points[-1, chosen], len(points))
    if _length(space, points) > 0.9 * length:
        return None
    result = [piece[0]]
    for index in range(1, len(points) - 1):
        if space.distance(result[-1], points[index + 1]) > space.resolution:
            found = yield from space.project(normalized(space.robot, points[index]))
            if not found.met or space.distance(found.q, result[-1]) > 1.5 * space.resolution:
                return None
            result.append(found.q)
    joined = space.distance(result[-1], piece[-1]) <= 1.5 * space.resolution
    return [*result, piece[-1]] if joined and _length(space, np.array([*result, piece[-1]])) < length else None


def _length(space: PlanningSpace, points: Array) -> float:
    return float(np.linalg.norm(np.diff(points, axis=0) * space.levers, axis=1).sum())


def _shortened(space: PlanningSpace, way: list[Array], rng: np.random.Generator) -> Sliced[list[Array]]:
    """The way with straight pieces in place of detours, in all coordinates or in some, and its corners rounded."""
    for count in range(SHORTCUTS):
        shares = (0, 1) if count == 0 else np.sort(np.clip(rng.uniform(-0.2, 1.2, 2), 0, 1))
        first, last = np.round(np.multiply(shares, len(way) - 1)).astype(int)
        chosen = [~space.arms, space.free, ~space.arms | (rng.random(len(space.arms)) < 0.4)][count % 3]
        yield 2 * CALL_COST
        if last > first + 2 and (piece := (yield from _straightened(space, way[first : last + 1], chosen))):
            way[first : last + 1] = piece
    for _ in range(SMOOTHINGS):
        for index in range(1, len(way) - 1):
            middle = normalized(space.robot, (way[index - 1] + way[index] + way[index + 1]) / 3)
            if space.distance(middle, way[index]) > 0.03 * space.resolution:
                found = yield from space.project(middle)
                if found.met and space.distance(found.q, middle) < 0.5 * space.resolution:
                    way[index] = found.q
    return way
