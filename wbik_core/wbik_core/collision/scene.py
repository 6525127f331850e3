"""One solver's collision scene: the robot's own pairs, and the obstacles as they are added, moved and removed."""

import math
import threading
from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np

from wbik_core.arrays import Array
from wbik_core.collision.obstacles import Obstacle
from wbik_core.collision.pairs import Pairs, can_move, carrier
from wbik_core.collision.resting import ground_pairs, held_margins, ranges_of, set_margins
from wbik_core.collision.tables import ShapeGroup, obstacle_group, pair_counts, reduced_margins, with_groups, with_pairs
from wbik_core.kernels.collision.clearance import NEAREST, PlacedScene, margin_depth, nearest_pair, scene_handle
from wbik_core.kernels.collision.pairs import pin_tables
from wbik_core.kernels.collision.tables import CollisionTables
from wbik_core.kernels.math.kinematics import new_placement
from wbik_core.model.robot import Robot

_MEASURING = threading.Lock()  # a query moves the shapes, and threads may share a scene


class Clearance(NamedTuple):
    """The nearest pair of a scene."""

    distance: float  # between the shapes; negative if they overlap, and infinite if no pair is checked
    pair: tuple[str, ...]  # links or obstacles
    margin: float  # of that pair


class CollisionScene:
    """The kernels' tables for a robot among obstacles. They remember the last configuration, which makes culling quick.

    Args:
        pairs: The robot's own.
        margin: The distance to keep from obstacles that have none of their own, in metres.
        free: (nv,) which entries of a velocity can move. Pairs that none of them moves are skipped.
    """

    def __init__(self, robot: Robot, pairs: Pairs, margin: float, free: Array) -> None:
        self.robot, self.pairs, self.margin, self._links, self.free = robot, pairs, margin, pairs.links, free
        bodies, both = pairs.tables.groups["body"], pairs.tables.group_pairs
        ends = zip(bodies[both["first"]].tolist(), bodies[both["second"]].tolist(), strict=True)
        movable = [can_move(robot, free, first, second) for first, second in ends]
        self.tables = CollisionTables(*(array.copy() for array in pairs.tables))
        self.tables.group_pairs["bound"][~np.array(movable, bool)] = math.inf
        self._own_sizes = [len(array) for array in self.tables]
        self._link_bodies = dict(zip(self._links, bodies.tolist(), strict=True))  # proxy spheres repeat their links
        self._moving = [can_move(robot, free, body, 0) for body in self._link_bodies.values()]
        self.obstacles: dict[str, Obstacle] = {}
        self._indices: dict[str, int] = {}  # of the obstacles' groups
        self._resting: dict[Hashable, Any] = {}  # margins that were decided when their pair first appeared
        self._nearest = np.zeros(1, NEAREST)
        self._handle: Any = None
        self._pinned: Any = None

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_handle": None, "_pinned": None}

    def __copy__(self) -> "CollisionScene":
        """One with tables of its own."""
        scene = object.__new__(type(self))
        vars(scene).update(self.__getstate__(), tables=CollisionTables(*(array.copy() for array in self.tables)))
        scene._nearest = self._nearest.copy()
        return scene

    @property
    def pinned(self) -> Any:
        """A handle of `tables`, and their address for a constraint's record; that is valid as long as the handle."""
        if self._pinned is None:
            self._pinned = pin_tables(self.tables)
        return self._pinned

    def update(self, obstacles: Mapping[str, Obstacle], q: Array) -> None:
        """Take the obstacles as they are now, with the robot at q. Any change but a new pose replaces `tables`."""
        changed = [name for name, obstacle in obstacles.items() if obstacle is not self.obstacles.get(name)]
        same = list(obstacles) == list(self.obstacles) and all(self._move(name, obstacles[name]) for name in changed)
        self.obstacles = dict(obstacles)
        if not same:
            self._rebuild()
            self._reduce_resting_margins(q)

    def clearance(self, q: Array) -> Clearance:
        """The pair with the least distance beyond its margin at q."""
        with _MEASURING:
            nearest_pair(self._placed(), np.array(q, float), self._nearest)
            owner, distance, margin, _ = self._nearest.item()
        return Clearance(math.inf, (), self.margin) if owner < 0 else Clearance(distance, self._names(owner), margin)

    def depth(self, q: Array) -> float:
        """How far the deepest pair is inside its margin at q; zero if none is. It leaves the shapes placed at q."""
        return margin_depth(self._placed(), np.array(q, float))

    def _placed(self) -> Any:
        if self._handle is None:
            self._handle = scene_handle(PlacedScene(self.robot.tree, new_placement(self.robot.tree), self.tables))
        return self._handle

    def _names(self, owner: int) -> tuple[str, ...]:
        """Of a pair of groups: a link comes before a held object, and that before an obstacle in the world."""
        names, both, groups = [*self._links, *self.obstacles], self.tables.group_pairs[owner], self.tables.groups
        first, second = both["first"], both["second"]
        if both["held"] and groups[first]["offset"] and not groups[first]["body"]:
            first, second = second, first
        return names[first], names[second]

    def _move(self, name: str, obstacle: Obstacle) -> bool:
        """Write an obstacle's new pose into the tables, if nothing else about it has changed."""
        old = self.obstacles[name]
        before, after = ((each.attached_to, each.touch_links, each.margin) for each in (old, obstacle))
        if before != after or old.geometry() is not obstacle.geometry():
            return False
        origin = obstacle_group(self.robot, obstacle).origin
        assert origin is not None
        self.tables.groups["origin"][self._indices[name]] = origin[:3]
        return True

    def _rebuild(self) -> None:
        self._indices = {name: index for index, name in enumerate(self.obstacles, len(self._links))}
        groups = {name: obstacle_group(self.robot, obstacle) for name, obstacle in self.obstacles.items()}
        held, pairs, margins = [name for name, each in self.obstacles.items() if each.attached_to], [], []
        for name, obstacle in self.obstacles.items():
            if len(groups[name].geometry.shapes):
                links = self._links_against(obstacle, groups[name])
                pairs += [(link, self._indices[name]) for link in links]
                margins += [self.margin if obstacle.margin is None else obstacle.margin] * len(links)
                for other in held:
                    if self._are_checked(other, name, groups):
                        own = [each.margin for each in (obstacle, self.obstacles[other]) if each.margin is not None]
                        pairs.append((self._indices[other], self._indices[name]))
                        margins.append(min(own, default=self.margin))
        own_tables = CollisionTables(*(array[:size] for array, size in zip(self.tables, self._own_sizes, strict=True)))
        self.tables = with_pairs(with_groups(own_tables, list(groups.values())), pairs, margins)
        self._handle = self._pinned = None

    def _are_checked(self, held: str, name: str, groups: Mapping[str, ShapeGroup]) -> bool:
        """Whether a held object is checked against an obstacle. Two held ones count in one order only."""
        obstacle = self.obstacles[name]
        if name in self.obstacles[held].touch_links or held in obstacle.touch_links:
            return False
        once = not obstacle.attached_to or self._indices[held] < self._indices[name]
        return once and can_move(self.robot, self.free, groups[held].body, groups[name].body)

    def _links_against(self, obstacle: Obstacle, group: ShapeGroup) -> list[int]:
        """The groups of the links that are checked against an obstacle."""
        robot, links = self.robot, list(enumerate(self._link_bodies.items()))
        if not obstacle.attached_to:
            return [i for i, (link, _) in links if self._moving[i] and link not in obstacle.touch_links]
        hand = {group.body}
        for body, parent in enumerate(robot.tree.bodies["parent"].tolist()):
            hand |= {body} if parent in hand and body else set()
        hand.add(carrier(robot, group.body, set(self._link_bodies.values())))
        return [
            index
            for index, (link, body) in links
            if body not in hand and link not in obstacle.touch_links and can_move(robot, self.free, body, group.body)
        ]

    def _reduce_resting_margins(self, q: Array) -> None:
        """What rests in contact when its pair first appears may go on doing so."""
        tables, earlier, self._resting = self.tables, self._resting, {}
        grounded = ground_pairs(tables)
        for ground in np.unique(tables.group_pairs["second"][grounded]):
            chosen = grounded[tables.group_pairs["second"][grounded] == ground]
            nominal = float(tables.group_pairs["margin"][chosen[0]])
            key: Hashable = self._names(chosen[0])[1], tables.group_pairs["first"][chosen].tobytes(), nominal
            margins = earlier.get(key)
            if margins is None:
                margins = reduced_margins(ranges_of(self.robot, tables, chosen, q)[0][0], nominal)
            set_margins(tables, chosen, self._resting.setdefault(key, margins))
        chosen, margins = held_margins(self.robot, tables, list(self._link_bodies), self.obstacles, q)
        for index, both in enumerate(tables.group_pairs[chosen]):
            bodies = tables.groups["body"][[both["first"], both["second"]]].tolist()
            key = *self._names(chosen[index]), *bodies, float(both["margin"])
            margins[index] = self._resting[key] = earlier.get(key, margins[index])
        set_margins(tables, chosen, np.repeat(margins, pair_counts(tables.group_pairs[chosen])))
