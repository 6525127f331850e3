"""Pack groups of shapes, and the pairs between them, into the kernels' `CollisionTables`."""

from collections.abc import Sequence

import numpy as np

from wbik_core.arrays import Array
from wbik_core.collision.obstacles import Box, Ground, Obstacle
from wbik_core.collision.shapes import CollisionShapes, moved_capsules
from wbik_core.kernels.collision import clearance
from wbik_core.kernels.collision import pairs as collision
from wbik_core.kernels.collision.pairs import GROUP, GROUP_PAIR, PAIR, SHAPE, CollisionTables
from wbik_core.kernels.math.kinematics import new_placement
from wbik_core.model.robot import Robot


def capsule_shapes(capsules: Array, pose: Array) -> Array:
    shapes, placed = np.zeros(len(capsules), SHAPE), moved_capsules(capsules, pose)
    shapes["local"], shapes["radius"] = placed[:, :6], placed[:, 6]
    return shapes


def link_groups(robot: Robot, shapes: CollisionShapes) -> list[tuple[int, Array]]:
    frames = {link: robot.frame(link) for link in shapes.capsules}
    return [(body, capsule_shapes(shapes.capsules[link], offset)) for link, (body, offset) in frames.items()]


def obstacle_group(robot: Robot, obstacle: Obstacle) -> tuple[int, Array]:
    """Its body, and its shapes there."""
    if obstacle.attached_to:
        body, offset = robot.frame(obstacle.attached_to)
        return body, capsule_shapes(obstacle.capsules(), offset @ obstacle.pose)
    if not isinstance(obstacle, Box | Ground):
        return 0, capsule_shapes(obstacle.capsules(), obstacle.pose)
    shape = np.zeros(1, SHAPE)
    shape["kind"], shape["pose"] = collision.BOX if isinstance(obstacle, Box) else collision.GROUND, obstacle.pose[:3]
    shape["local"][0, : len(obstacle.dimensions())] = obstacle.dimensions() / 2
    return 0, shape


def extended(
    scene: CollisionTables, groups: Sequence[tuple[int, Array]], pairs: Sequence[tuple[int, int]], margin: float
) -> CollisionTables:
    """A new scene with more groups (a body and its shapes), and more pairs of groups, by index."""
    added = np.zeros(len(groups), GROUP)
    added["body"], sizes = [body for body, _ in groups], np.array([len(shapes) for _, shapes in groups], dtype=int)
    added["stop"] = len(scene.shapes) + np.cumsum(sizes)
    added["start"] = added["stop"] - sizes
    all_groups = np.concatenate([scene.groups, added])

    both = np.zeros(len(pairs), GROUP_PAIR)
    both["first"], both["second"] = np.array(pairs, dtype=int).reshape(-1, 2).T
    first, second = all_groups[both["first"]], all_groups[both["second"]]
    width = second["stop"] - second["start"]
    counts = (first["stop"] - first["start"]) * width
    both["stop"] = len(scene.pairs) + np.cumsum(counts)
    both["start"], both["budget"] = both["stop"] - counts, -np.inf

    owner = np.repeat(np.arange(len(both)), counts)
    row, column = np.divmod(len(scene.pairs) + np.arange(len(owner)) - both["start"][owner], width[owner])
    each = np.zeros(len(owner), PAIR)
    each["first"], each["second"] = first["start"][owner] + row, second["start"][owner] + column
    each["margin"], each["budget"] = margin, -np.inf
    shapes = np.concatenate([scene.shapes, *(shapes for _, shapes in groups)])
    return CollisionTables(
        shapes, all_groups, np.concatenate([scene.group_pairs, both]), np.concatenate([scene.pairs, each])
    )


def survey(robot: Robot, scene: CollisionTables, configurations: Array, cutoff: float = np.inf) -> Array:
    """(2, pairs): each pair's least and greatest distance, exact up to `cutoff`. The scene is not changed."""
    out, own = np.empty((2, len(scene.pairs))), scene._replace(shapes=scene.shapes.copy(), groups=scene.groups.copy())
    clearance.survey(robot.tree, new_placement(robot.tree), own, np.array(configurations, ndmin=2), cutoff, out)
    return out


def by_group_pair(scene: CollisionTables, values: Array) -> Array:
    """The least of one value for each pair of shapes, over each pair of groups."""
    return np.minimum.reduceat(values, scene.group_pairs["start"]) if len(values) else values


def eased(distances: Array, margin: float) -> Array:
    """The margins for pairs that rest at these distances: smaller where they are inside `margin`."""
    return np.where(distances < margin, np.minimum(distances / 2, distances - 0.003), margin)
