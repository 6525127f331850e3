"""One solver's scene: the robot's own pairs, and the obstacles as they come, move and go."""

import math
import threading
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from wbik_core.arrays import Array
from wbik_core.collision.obstacles import Ground, Obstacle
from wbik_core.collision.pairs import Pairs, can_move, carrier
from wbik_core.collision.tables import eased, extended, obstacle_group, survey
from wbik_core.kernels.collision.clearance import nearest_pair
from wbik_core.kernels.collision.pairs import CollisionTables
from wbik_core.kernels.math.kinematics import new_placement
from wbik_core.model.robot import Robot

_MEASURING = threading.Lock()  # a clearance moves the shapes, and threads may share a watch


class Clearance(NamedTuple):
    distance: float  # between the shapes; negative if they overlap, and infinite if nothing is watched
    pair: tuple[str, ...]  # links or obstacles
    margin: float  # of that pair


class CollisionScene:
    def __init__(self, robot: Robot, pairs: Pairs, margin: float, free: Array) -> None:
        self._robot, self._margin, self._links, self._free = robot, margin, pairs.links, free
        bodies, both = pairs.scene.groups["body"], pairs.scene.group_pairs
        ends = zip(bodies[both["first"]].tolist(), bodies[both["second"]].tolist(), strict=True)
        movable = [can_move(robot, free, first, second) for first, second in ends]
        self.scene = CollisionTables(*(array.copy() for array in pairs.scene))
        self.scene.group_pairs["budget"][~np.array(movable, bool)] = math.inf  # no step could part these
        self._own = [len(array) for array in self.scene]
        self._stirs = [can_move(robot, free, body, 0) for body in bodies]
        self._at = new_placement(robot.tree)
        self._obstacles: dict[str, Obstacle] = {}
        self._resting: dict[str, Array] = {}  # the margins of each ground's pairs with the links

    def update(self, obstacles: Mapping[str, Obstacle], q: Array) -> bool:
        """Take the obstacles as they are now. True if `scene` is a new one."""
        changed = [name for name, obstacle in obstacles.items() if obstacle is not self._obstacles.get(name)]
        same = list(obstacles) == list(self._obstacles) and all(self._move(name, obstacles[name]) for name in changed)
        self._obstacles = dict(obstacles)
        if not same:
            self._rebuild(q)
        return not same

    def clearance(self, q: Array) -> Clearance:
        scene, tree = self.scene, self._robot.tree
        with _MEASURING:
            owner, index, distance = nearest_pair(tree, self._at, scene, np.array(q, float), float(self._margin))
        if index < 0:
            return Clearance(math.inf, (), self._margin)
        both, names = scene.group_pairs[owner], [*self._links, *self._obstacles]
        return Clearance(distance, (names[both["first"]], names[both["second"]]), float(scene.pairs[index]["margin"]))

    def depth(self, q: Array) -> float:
        """How far the deepest pair that can move is inside its margin at q; zero if none is."""
        both = self.scene.group_pairs
        movable = np.repeat(both["budget"] < math.inf, both["stop"] - both["start"])
        gaps = survey(self._robot, self.scene, q, self._margin)[0] - self.scene.pairs["margin"]
        return -float(gaps[movable].min(initial=0.0))

    def _move(self, name: str, obstacle: Obstacle) -> bool:
        """Change an obstacle in place, if its pairs stay the same."""
        old, index = self._obstacles[name], self._own[1] + list(self._obstacles).index(name)
        group, shapes = self.scene.groups[index], obstacle_group(self._robot, obstacle)[1]
        before, after = ((type(each), each.attached_to, each.touch_links) for each in (old, obstacle))
        if before != after or len(shapes) != group["stop"] - group["start"]:
            return False
        for field in ("radius", "local", "pose"):
            self.scene.shapes[field][group["start"] : group["stop"]] = shapes[field]
        group["travelled"] += _farthest_motion(old, obstacle)
        return True

    def _rebuild(self, q: Array) -> None:
        robot, obstacles, first = self._robot, self._obstacles, self._own[1]
        groups = [obstacle_group(robot, obstacle) for obstacle in obstacles.values()]
        held = [(first + index, name) for index, name in enumerate(obstacles) if obstacles[name].attached_to]
        pairs, link_pairs = list[tuple[int, int]](), {}
        for index, (name, obstacle) in enumerate(obstacles.items(), start=first):
            start = len(pairs)
            pairs += [(link, index) for link in self._links_against(obstacle)]
            link_pairs[name] = slice(self._own[2] + start, self._own[2] + len(pairs))
            for other, other_name in held:
                touching = name in obstacles[other_name].touch_links or other_name in obstacle.touch_links
                apart = can_move(robot, self._free, groups[index - first][0], groups[other - first][0])
                if apart and not touching and (other < index or not obstacle.attached_to):
                    pairs.append((other, index))
        own = CollisionTables(*(array[:size] for array, size in zip(self.scene, self._own, strict=True)))
        self.scene = extended(own, groups, pairs, self._margin)
        self._resting = {
            name: self._rest_on(name, self.scene.group_pairs[link_pairs[name]], q)
            for name, obstacle in obstacles.items()
            if isinstance(obstacle, Ground)
        }

    def _links_against(self, obstacle: Obstacle) -> list[int]:
        links = list(dict.fromkeys(self._links))  # without the proxy spheres
        robot, bodies = self._robot, self.scene.groups["body"][: len(links)].tolist()
        if not obstacle.attached_to:
            return [i for i, link in enumerate(links) if self._stirs[i] and link not in obstacle.touch_links]
        holder = robot.frame(obstacle.attached_to).body
        hand = {holder}
        for body, parent in enumerate(robot.tree.bodies["parent"].tolist()):
            hand |= {body} if parent in hand and body else set()
        hand.add(carrier(robot, holder, set(bodies)))
        return [
            index
            for index, (link, body) in enumerate(zip(links, bodies, strict=True))
            if body not in hand and link not in obstacle.touch_links and can_move(robot, self._free, body, holder)
        ]

    def _rest_on(self, name: str, both: Array, q: Array) -> Array:
        """Ease the margins of what stands on a ground when it first appears."""
        span = slice(both["start"][0], both["stop"][-1]) if len(both) else slice(0)
        margins = self._resting.get(name)
        if margins is None or len(margins) != len(self.scene.pairs[span]):
            margins = eased(survey(self._robot, self.scene._replace(pairs=self.scene.pairs[span]), q)[0], self._margin)
        self.scene.pairs["margin"][span] = margins
        return margins


def _farthest_motion(old: Obstacle, new: Obstacle) -> float:
    """At most how far any part of an obstacle that matters has moved."""
    reach = 1e3 if isinstance(old, Ground) else float(np.linalg.norm(old.dimensions()))
    turn, shift = np.linalg.norm(new.pose[:3, :3] - old.pose[:3, :3]), np.linalg.norm(new.pose[:3, 3] - old.pose[:3, 3])
    return float(shift + reach * turn + np.linalg.norm(new.dimensions() - old.dimensions()))
