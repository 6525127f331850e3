"""The clearance along a motion, at a small part of the cost of measuring every pair."""

import math

import numpy as np

from wbik_core.constraints.self_collision import SelfCollision
from wbik_core.constraints.watch import Clearance, Watch
from wbik_core.kernels.collision import survey
from wbik_core.kernels.jit import Array
from wbik_core.kernels.kinematics import new_placement
from wbik_core.model.robot import Robot

INSIDE = -1e-3  # a pair with a smaller margin counts from this gap down
ROUNDING = 1e-9


class Nearest:
    """Gives what `SelfCollision.clearance` gives.

    A pair's gap, its distance less its margin, has changed since it was measured by at most what its two
    groups have travelled. Only pairs that could have become the nearest are measured again.
    """

    def __init__(self, robot: Robot, collision: SelfCollision) -> None:
        self._robot, self._collision, self._placement = robot, collision, new_placement(robot.tree)
        self._watch: Watch | None = None

    def at(self, q: Array) -> Clearance:
        collision, first = self._collision, self._watch is None
        self._watch = self._watch or collision.watch(np.ones(self._robot.nv, bool))
        if self._watch.update(collision.obstacles, q) or first:
            self._scene, count = self._watch.scene, len(self._watch.scene.group_pairs)
            self._travelled = np.full(count, -math.inf)  # by each pair of groups, when it was last measured
            self._gaps = np.zeros((2, count))  # the least then, among its full margins and among its smaller ones
        self._distances(q, self._scene.pairs[:0])  # moves the shapes, and counts their travel
        both, groups = self._scene.group_pairs, self._scene.groups["travelled"]
        travelled = groups[both["first"]] + groups[both["second"]]
        doubt, (full, smaller) = travelled - self._travelled + ROUNDING, self._gaps
        best = (full + doubt).min(initial=math.inf)
        chosen = np.flatnonzero((full <= best + doubt) | (smaller <= min(best, INSIDE) + doubt))

        counts = both["stop"][chosen] - both["start"][chosen]
        starts = counts.cumsum() - counts
        pairs = self._scene.pairs.take(np.arange(counts.sum()) + (both["start"][chosen] - starts).repeat(counts))
        distances = self._distances(q, pairs)
        gaps, whole = distances - pairs["margin"], pairs["margin"] == collision.margin
        self._gaps[:, chosen] = np.minimum.reduceat(np.where([whole, ~whole], gaps, math.inf), starts, axis=1)
        self._travelled[chosen] = travelled[chosen]

        if not len(counting := np.flatnonzero(whole | (gaps < INSIDE))):
            return Clearance(math.inf, (), collision.margin)
        index, names = counting[gaps[counting].argmin()], [*collision.pairs.links, *collision.obstacles]
        owner = both[chosen[starts.searchsorted(index, "right") - 1]]
        pair = names[owner["first"]], names[owner["second"]]
        return Clearance(float(distances[index]), pair, float(pairs["margin"][index]))

    def _distances(self, q: Array, pairs: Array) -> Array:
        out = np.empty((2, len(pairs)))
        survey(self._robot.tree, self._placement, self._scene._replace(pairs=pairs), np.array([q]), math.inf, out)
        return np.asarray(out[0])
