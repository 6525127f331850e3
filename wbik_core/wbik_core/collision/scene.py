"""One solver's collision scene: the robot's own pairs, and the obstacles as they are added, moved and removed."""

import math
import threading
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from wbik_core.arrays import Array
from wbik_core.collision.link_rules import LinkRules
from wbik_core.collision.obstacles import Obstacle
from wbik_core.collision.pairs import Pairs, carrier, rigid_parts
from wbik_core.collision.resting import ground_pairs, held_margins, ranges_of, set_margins
from wbik_core.collision.tables import (
    ShapeGroup,
    obstacle_group,
    pair_counts,
    reduced_margins,
    with_groups,
    with_pairs,
    without_group,
)
from wbik_core.kernels.collision.clearance import NEAREST, PlacedScene, margin_depth, nearest_pair, scene_handle
from wbik_core.kernels.collision.pairs import pin_tables
from wbik_core.kernels.collision.tables import CollisionTables
from wbik_core.kernels.math.kinematics import new_placement
from wbik_core.model.robot import Robot

MAX_REMOVALS = 20  # obstacles; with more at once, packing the rest again is quicker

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
        rules: What is laid over the pairs and their margins.
        references: The configurations at which the pairs were chosen.
    """

    def __init__(
        self, robot: Robot, pairs: Pairs, margin: float, free: Array, rules: LinkRules, references: Array
    ) -> None:
        self.robot, self.pairs, self.margin, self._links, self.free = robot, pairs, margin, pairs.links, free
        self.tables = rules.tables(robot, pairs, margin, references)
        self._parts, bodies, both = rigid_parts(robot, free), self.tables.groups["body"], self.tables.group_pairs
        parts = np.array(self._parts)[bodies]
        both["bound"][parts[both["first"]] == parts[both["second"]]] = math.inf
        self._own_sizes = [len(array) for array in self.tables]
        self._link_bodies = dict(zip(self._links, bodies.tolist(), strict=True))  # proxy spheres repeat their links
        self.obstacles: dict[str, Obstacle] = {}
        extents = pairs.tables.groups["extent"].tolist()
        self.rules, self._growth = rules, list(map(rules.growth, self._link_bodies, extents))
        self._resting: dict[
            tuple[Any, ...], Any
        ] = {}  # margins decided when a pair appeared; a key begins with its names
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
        """Take the obstacles as they are now, with the robot at q. Any change but a new pose replaces `tables`.

        Those that stay, in their order, keep their rows. So adding one at the end, or removing one, is quick.
        """
        names, kept, gone = [*obstacles, None], 0, []
        for index, (name, old) in enumerate(self.obstacles.items()):
            if name == names[kept] and (old is obstacles[name] or self._move(index, old, obstacles[name])):
                kept += 1
            else:
                gone.append(index)
        before, earlier, self.obstacles = list(self.obstacles), self._resting, dict(obstacles)
        if len(gone) > MAX_REMOVALS:
            kept, self._resting = 0, {}
            self.tables = CollisionTables(
                *(array[:size] for array, size in zip(self.tables, self._own_sizes, strict=True))
            )
        elif gone:
            self._remove(gone)
            removed = {before[index] for index in gone}
            self._resting = {key: value for key, value in earlier.items() if removed.isdisjoint(key[:2])}
        if kept < len(obstacles):
            start, self._resting = len(self.tables.group_pairs), dict(self._resting)  # a copy of the scene shares it
            self._append(kept)
            self._reduce_resting_margins(q, start, earlier)
        if gone or kept < len(obstacles):
            self._handle = self._pinned = None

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

    def _move(self, index: int, old: Obstacle, obstacle: Obstacle) -> bool:
        """Write an obstacle's new pose into the tables, if nothing else about it has changed."""
        if not only_moved(old, obstacle):
            return False
        origin = obstacle_group(self.robot, obstacle).origin
        assert origin is not None
        self.tables.groups["origin"][len(self._links) + index] = origin[:3]
        return True

    def _remove(self, indices: list[int]) -> None:
        for index in reversed(indices):
            self.tables = without_group(self.tables, len(self._links) + index)

    def _append(self, start: int) -> None:
        """Add the obstacles from `start` on to the tables, each with its pairs with the links and earlier ones."""
        listed, first = list(self.obstacles.items()), len(self._links)
        groups = [obstacle_group(self.robot, obstacle) for _, obstacle in listed[start:]]
        tables, pairs, margins = with_groups(self.tables, groups), list[tuple[int, int]](), list[float]()
        held = [index for index, (_, obstacle) in enumerate(listed) if obstacle.attached_to]
        for index, group in enumerate(groups, start):
            obstacle = listed[index][1]
            if not len(group.geometry.shapes):
                continue
            margin = self.margin if obstacle.margin is None else obstacle.margin
            links = self._links_against(obstacle, group)
            pairs += [(link, first + index) for link in links]
            margins += [margin if obstacle.attached_to else margin + self._growth[link] for link in links]
            for other in range(index) if obstacle.attached_to else (each for each in held if each < index):
                ends = (other, index) if listed[other][1].attached_to else (index, other)  # a held one is first
                moves = self._parts[tables.groups["body"][first + other]] != self._parts[group.body]
                if moves and _are_checked(listed[other], listed[index]):
                    pairs.append((first + ends[0], first + ends[1]))
                    margins.append(self._margin_between(listed[ends[0]][1], listed[ends[1]][1]))
        self.tables = with_pairs(tables, pairs, margins)

    def _margin_between(self, held: Obstacle, other: Obstacle) -> float:
        margin = min((each.margin for each in (held, other) if each.margin is not None), default=self.margin)
        return margin + (
            0.0 if other.attached_to else self.rules.growth(held.attached_to or "", held.geometry().extent)
        )

    def _links_against(self, obstacle: Obstacle, group: ShapeGroup) -> list[int]:
        """The groups of the links that are checked against an obstacle."""
        hand, parts = set(), self._parts
        if obstacle.attached_to and not obstacle.strict_touch:
            hand.add(group.body)
            for body, parent in enumerate(self.robot.tree.bodies["parent"].tolist()):
                hand |= {body} if parent in hand and body else set()
            hand.add(carrier(self.robot, group.body, set(self._link_bodies.values())))
        return [
            index
            for index, (link, body) in enumerate(self._link_bodies.items())
            if parts[body] != parts[group.body] and body not in hand and link not in obstacle.touch_links
        ]

    def _reduce_resting_margins(self, q: Array, start: int, earlier: Mapping[tuple[Any, ...], Any]) -> None:
        """What rests in contact when its pair first appears may go on doing so. The pairs from `start` on are new."""
        tables, names = self.tables, [*self._links, *self.obstacles]
        grounded = ground_pairs(tables, start)
        for ground in dict.fromkeys(tables.group_pairs["second"][grounded].tolist()):
            chosen = grounded[tables.group_pairs["second"][grounded] == ground]
            both = tables.group_pairs[chosen]
            key: tuple[Any, ...] = names[ground], None, both["first"].tobytes(), both["margin"].tobytes()
            margins = earlier.get(key)
            if margins is None:
                nominal = np.repeat(both["margin"], pair_counts(both))
                margins = reduced_margins(ranges_of(self.robot, tables, chosen, q)[0][0], nominal)
            set_margins(tables, chosen, self._resting.setdefault(key, margins))
        chosen, margins = held_margins(self.robot, tables, list(self._link_bodies), self.obstacles, q, start)
        if len(chosen):
            both, bodies = tables.group_pairs[chosen], tables.groups["body"].tolist()
            for index, (first, second, nominal) in enumerate(both[["first", "second", "margin"]].tolist()):
                (one, body), (other, other_body) = sorted((names[end], bodies[end]) for end in (first, second))
                key = one, other, body, other_body, nominal
                margins[index] = self._resting[key] = earlier.get(key, margins[index])
            set_margins(tables, chosen, np.repeat(margins, pair_counts(both)))


def only_moved(old: Obstacle, new: Obstacle) -> bool:
    """Whether two obstacles are checked alike, but for their poses."""
    before, after = ((each.attached_to, each.touch_links, each.margin, each.strict_touch) for each in (old, new))
    return before == after and old.geometry() is new.geometry()


def _are_checked(one: tuple[str, Obstacle], other: tuple[str, Obstacle]) -> bool:
    """Whether two named obstacles have shapes, and neither may touch the other."""
    pairs = (one, other), (other, one)
    return all(len(each.geometry().shapes) and name not in each.touch_links for (_, each), (name, _) in pairs)
