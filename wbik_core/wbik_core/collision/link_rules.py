"""Changes to how links are checked that can be made while running, as a planning scene asks for."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from wbik_core.arrays import Array
from wbik_core.collision.pairs import Pairs, are_adjacent, pair_margins
from wbik_core.collision.tables import with_pairs
from wbik_core.errors import InputError
from wbik_core.kernels.collision.tables import CollisionTables
from wbik_core.model.robot import Robot


@dataclass(frozen=True)
class LinkRules:
    """What is laid over a collision constraint's pairs and margins. Names that are no link with shapes have no effect.

    Attributes:
        allowed: Pairs of links that are not checked.
        checked: Pairs of links that are checked although the SRDF disables them, unless they are adjacent.
        padding: Metres that are added to the margin between a link, or what it holds, and the obstacles in the world.
        scale: Factors by which links grow against those obstacles. They count as the padding that covers that.
    """

    allowed: frozenset[frozenset[str]] = frozenset()
    checked: frozenset[frozenset[str]] = frozenset()
    padding: Mapping[str, float] = field(default_factory=dict)
    scale: Mapping[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for what, values in (("padding", self.padding), ("scale", self.scale)):
            if bad := [link for link, value in values.items() if not 0 <= value <= 10]:
                raise InputError(f"the {what} of {bad[0]!r} must be from 0 to 10")

    def growth(self, link: str, extent: float) -> float:
        """The metres by which shapes on a link grow, if a sphere of radius `extent` holds them."""
        return self.padding.get(link, 0.0) + 2 * extent * max(self.scale.get(link, 1.0) - 1, 0.0)

    def tables(self, robot: Robot, pairs: Pairs, margin: float, references: Array) -> CollisionTables:
        """A copy of the pairs' tables that follows `allowed` and `checked`."""
        tables = CollisionTables(*(array.copy() for array in pairs.tables))
        if not (self.allowed or self.checked):
            return tables
        bodies = dict(zip(pairs.links, tables.groups["body"].tolist(), strict=True))
        shaped = set(bodies.values())
        added = [
            (pairs.links.index(a), pairs.links.index(b))
            for a, b in pairs.left_out.get("disabled in the SRDF", ())
            if frozenset((a, b)) in self.checked and not are_adjacent(robot, bodies[a], bodies[b], shaped)
        ]
        if added:
            alone = with_pairs(
                tables._replace(group_pairs=tables.group_pairs[:0], pairs=tables.pairs[:0]), added, margin
            )
            tables = with_pairs(tables, added, margin)
            tables.pairs["margin"][-len(alone.pairs) :] = pair_margins(robot, alone, references, margin)
        ends = zip(tables.group_pairs["first"].tolist(), tables.group_pairs["second"].tolist(), strict=True)
        skipped = [frozenset((pairs.links[first], pairs.links[second])) in self.allowed for first, second in ends]
        tables.group_pairs["bound"][np.array(skipped, bool)] = math.inf
        return tables


NO_RULES = LinkRules()
