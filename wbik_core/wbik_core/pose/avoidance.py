"""The collision constraint in single-shot queries: binding it, what may rest in contact, and naming a collision."""

import math
from collections.abc import Iterable
from functools import lru_cache

import numpy as np

from wbik_core.arrays import Array
from wbik_core.collision.obstacles import Ground
from wbik_core.collision.resting import ground_pairs, held_margins, ranges_of, set_margins
from wbik_core.collision.tables import by_group_pair, distance_ranges, pair_counts, reduced_margins
from wbik_core.constraints.constraint import Constraint
from wbik_core.constraints.self_collision import SelfCollision
from wbik_core.kernels.collision.tables import CollisionTables
from wbik_core.model.limbs import find_feet, find_limbs
from wbik_core.model.robot import Robot
from wbik_core.pose.chain.extract import random_positions
from wbik_core.pose.standing import starting_posture

SOLE = 0.02  # how far the shapes of a link that stands on the ground may reach under it
SPREAD = 0.2, 0.45, 0.6, 0.9  # of the joints' ranges: a link that is on the ground at all of these stays there


def bind_collisions(robot: Robot, constraints: Iterable[Constraint]) -> None:
    """Choose the pairs of the collision constraints among these."""
    for constraint in constraints:
        if isinstance(constraint, SelfCollision):
            bound(robot, constraint)


def bound(robot: Robot, collision: SelfCollision) -> SelfCollision:
    """Bind it at a fixed posture. At a query's seed, which may collide, it would learn to allow that collision."""
    return collision.bind(robot, _reference_posture(robot))


@lru_cache(maxsize=16)
def _reference_posture(robot: Robot) -> Array:
    """Mid-range; but standing for a floating biped, whose margins must let it stand and squat."""
    feet = find_feet(robot, find_limbs(robot)) if robot.base == "floating" else []
    return starting_posture(robot, feet, [], []) if len(feet) == 2 else _along_ranges(robot, robot.configuration(), 0.5)


def has_ground(collision: SelfCollision | None) -> bool:
    return collision is not None and any(isinstance(each, Ground) for each in collision.obstacles.values())


def holds(collision: SelfCollision) -> bool:
    """Whether a link holds one of its obstacles."""
    return any(each.attached_to for each in collision.obstacles.values())


def rest_on_ground(robot: Robot, collision: SelfCollision, tables: CollisionTables, seed: Array) -> None:
    """Reduce the margins of the links that stand on a ground, and of no others: not of those that are in it.

    Under a floating base they are those that the seed has there. Under any other, those that cannot leave it.
    A held object may stay in the grip and on the support that it has at the seed.
    """
    if has_ground(collision) and len(chosen := ground_pairs(tables)):
        tried = [seed] if robot.base == "floating" else [_along_ranges(robot, seed, part) for part in SPREAD]
        heights, of_links = ranges_of(robot, tables, chosen, np.array(tried))
        counts = pair_counts(both := tables.group_pairs[chosen])
        stands = np.repeat((of_links[0] > -SOLE) & (of_links[1] < both["margin"] + SOLE), counts)
        nominal = np.repeat(both["margin"], counts)
        set_margins(tables, chosen, np.where(stands, reduced_margins(heights[0], nominal), nominal))
    if holds(collision):
        held, margins = held_margins(
            robot, tables, list(dict.fromkeys(collision.pairs_of(robot).links)), collision.obstacles, seed
        )
        set_margins(tables, held, np.repeat(margins, pair_counts(tables.group_pairs[held])))


def worst_pair(robot: Robot, collision: SelfCollision, tables: CollisionTables, q: Array) -> str:
    """In words, the pair that is deepest inside its margin, among those that the query can move."""
    both = tables.group_pairs
    distances = distance_ranges(robot, tables, q, both["margin"].max())[0]
    gaps = by_group_pair(tables, distances - tables.pairs["margin"])
    worst = both[np.argmin(np.where(both["bound"] < math.inf, gaps, math.inf))]
    names = [*collision.pairs_of(robot).links, *collision.obstacles]
    distance = distances[worst["start"] : worst["stop"]].min()
    state = f"overlap by {-1e3 * distance:.0f} mm" if distance < 0 else f"are only {1e3 * distance:.1f} mm apart"
    return f"{names[worst['first']]} and {names[worst['second']]} {state}"


def _along_ranges(robot: Robot, q: Array, fraction: float) -> Array:
    """q's base, with each joint this far along its range."""
    joints = random_positions(np.array(fraction), robot.limits.lower, robot.limits.upper, np.zeros(1))
    return np.concatenate([q[: robot.joint_start], joints])
