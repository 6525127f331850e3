"""Reduced margins for what rests in contact: links on the ground, and a held object in its grip or on its support."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from wbik_core.arrays import Array
from wbik_core.collision.obstacles import Obstacle
from wbik_core.collision.pairs import are_adjacent, columns_between
from wbik_core.collision.tables import distance_ranges, pair_counts, reduced_margins
from wbik_core.kernels.collision.tables import GROUND, CollisionTables
from wbik_core.model.robot import Robot

SUPPORTED = -0.005, 0.01  # metres: a held object at such a distance from an obstacle rests on it
GRIP_DEPTH = 0.03  # metres by which a gripping link's capsules, which are thicker than it, may overlap the object


def ground_pairs(tables: CollisionTables, start: int = 0) -> Array:
    """The indices of the pairs of a link and a ground, from `start` on."""
    both = tables.group_pairs[start:]
    return start + np.flatnonzero(
        (tables.shapes["kind"][tables.groups["start"][both["second"]]] == GROUND) & (both["held"] == 0)
    )


def shape_pairs(tables: CollisionTables, chosen: Array) -> Array:
    """The indices of the pairs of shapes of the `chosen` pairs of groups."""
    both = tables.group_pairs[chosen]
    counts = pair_counts(both)
    return np.asarray(np.repeat(both["stop"] - np.cumsum(counts), counts) + np.arange(counts.sum()))


def ranges_of(robot: Robot, tables: CollisionTables, chosen: Array, configurations: Array) -> tuple[Array, Array]:
    """The least and greatest distances of the `chosen` pairs of groups: (2, their pairs of shapes) and (2, chosen)."""
    counts = pair_counts(tables.group_pairs[chosen])
    cutoff = float(tables.group_pairs["margin"][chosen].max()) + GRIP_DEPTH
    ranges = distance_ranges(
        robot, tables._replace(pairs=tables.pairs[shape_pairs(tables, chosen)]), configurations, cutoff
    )
    return ranges, np.minimum.reduceat(ranges, np.cumsum(counts) - counts, axis=1)


def set_margins(tables: CollisionTables, chosen: Array, margins: Array) -> None:
    """Give the pairs of shapes of the `chosen` pairs of groups new margins, which voids their bounds."""
    rows = shape_pairs(tables, chosen)
    tables.pairs["margin"][rows] = margins
    tables.pairs["bound"][rows] = tables.group_pairs["bound"][chosen] = -math.inf


def held_margins(
    robot: Robot,
    tables: CollisionTables,
    links: Sequence[str],
    obstacles: Mapping[str, Obstacle],
    q: Array,
    start: int = 0,
) -> tuple[Array, Array]:
    """The indices of the pairs of groups with a held object, and the margin that each gets for how it rests at q.

    An object may stay on an obstacle that it rests on. If a link of another limb grips it too, then every link
    that is inside its margin may stay there; with `strict_touch` only the holder's neighbours may.
    `links` and `obstacles` name the tables' first and last groups. Pairs before `start` are left out.
    """
    chosen = start + np.flatnonzero(tables.group_pairs["held"][start:])
    if not len(chosen):
        return chosen, np.zeros(0)
    both, distances = tables.group_pairs[chosen], ranges_of(robot, tables, chosen, q)[1][0]
    margins, first_obstacle, bodies = both["margin"].copy(), len(tables.groups) - len(obstacles), tables.groups["body"]
    rests = (both["first"] >= first_obstacle) & (SUPPORTED[0] < distances) & (distances < SUPPORTED[1])
    margins[rests] = np.minimum(margins, np.minimum(distances / 2, distances))[rests]
    near = (both["first"] < first_obstacle) & (distances > -GRIP_DEPTH) & (distances < both["margin"])
    listed, shaped = list(obstacles.values()), set(bodies[:first_obstacle].tolist())
    for group in np.unique(both["second"][near]):
        obstacle, own, holder = listed[group - first_obstacle], near & (both["second"] == group), bodies[group]
        touching = [*both["first"][own], *(i for i, link in enumerate(links) if link in obstacle.touch_links)]
        if obstacle.strict_touch:
            own[own] = [are_adjacent(robot, body, holder, shaped | {holder}) for body in bodies[both["first"][own]]]
        elif not any(_on_another_branch(robot, bodies[link], holder) for link in touching):
            continue
        margins[own] = reduced_margins(distances[own], margins[own])
    return chosen, margins


def _on_another_branch(robot: Robot, first: int, second: int) -> bool:
    """Whether neither body carries the other."""
    one, other = (len(columns_between(robot, body, 0)) for body in (first, second))
    return len(columns_between(robot, first, second)) > abs(one - other)
