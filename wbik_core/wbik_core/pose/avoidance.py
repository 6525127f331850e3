"""What both kinds of query need of a collision constraint."""

import math
from collections.abc import Iterable

import numpy as np

from wbik_core.arrays import Array
from wbik_core.collision.obstacles import Ground
from wbik_core.collision.tables import by_group_pair, eased, survey
from wbik_core.constraints.constraint import Constraint
from wbik_core.constraints.self_collision import SelfCollision
from wbik_core.kernels.collision.pairs import GROUND, CollisionTables
from wbik_core.model.robot import Robot
from wbik_core.pose.chain.extract import random_positions

SOLE = 0.02  # how far the shapes of a link that stands on the ground may reach under it
SPREAD = 0.2, 0.45, 0.6, 0.9  # of the joints' ranges: a link that is on the ground at all of these stays there


def bind_collisions(robot: Robot, constraints: Iterable[Constraint]) -> None:
    """Choose the pairs of the collision constraints among these."""
    for constraint in constraints:
        if isinstance(constraint, SelfCollision):
            bound(robot, constraint)


def bound(robot: Robot, collision: SelfCollision) -> SelfCollision:
    """Bind it at mid-range. At a query's seed, which may collide, it would learn to allow that collision."""
    return collision.bind(robot, _along_ranges(robot, robot.configuration(), 0.5))


def has_ground(collision: SelfCollision | None) -> bool:
    return collision is not None and any(isinstance(each, Ground) for each in collision.obstacles.values())


def rest_on_ground(robot: Robot, collision: SelfCollision, scene: CollisionTables, seed: Array) -> None:
    """Ease the margins of the links that stand on a ground, and of no others: not of those that are in it.

    Under a floating base they are those that the seed has there. Under any other, those that cannot leave it.
    """
    if not has_ground(collision):
        return
    both = scene.group_pairs
    grounded = scene.shapes["kind"][scene.groups["start"][both["second"]]] == GROUND
    grounded &= both["first"] < len(collision.pairs.links)
    sizes = both["stop"] - both["start"]
    chosen, sizes = np.repeat(grounded, sizes), sizes[grounded]
    if len(sizes):
        tried = [seed] if robot.base == "floating" else [_along_ranges(robot, seed, part) for part in SPREAD]
        heights = survey(robot, scene._replace(pairs=scene.pairs[chosen]), np.array(tried))
        lowest, highest = np.repeat(np.minimum.reduceat(heights, np.cumsum(sizes) - sizes, axis=1), sizes, axis=1)
        stands = (lowest > -SOLE) & (highest < collision.margin + SOLE)
        scene.pairs["margin"][chosen] = np.where(stands, eased(heights[0], collision.margin), collision.margin)
        scene.pairs["budget"][chosen] = both["budget"][grounded] = -math.inf


def worst_pair(robot: Robot, collision: SelfCollision, scene: CollisionTables, q: Array) -> str:
    """In words, the pair that is deepest inside its margin, among those that the query can move."""
    distances, both = survey(robot, scene, q, collision.margin)[0], scene.group_pairs
    gaps = by_group_pair(scene, distances - scene.pairs["margin"])
    worst = both[np.argmin(np.where(both["budget"] < math.inf, gaps, math.inf))]
    names, distance = [*collision.pairs.links, *collision.obstacles], distances[worst["start"] : worst["stop"]].min()
    state = f"overlap by {-1e3 * distance:.0f} mm" if distance < 0 else f"are only {1e3 * distance:.1f} mm apart"
    return f"{names[worst['first']]} and {names[worst['second']]} {state}"


def _along_ranges(robot: Robot, q: Array, fraction: float) -> Array:
    """q's base, with each joint this far along its range."""
    joints = random_positions(np.array(fraction), robot.limits.lower, robot.limits.upper, np.zeros(1))
    return np.concatenate([q[: robot.joint_start], joints])
