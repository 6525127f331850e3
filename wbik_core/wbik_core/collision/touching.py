"""The pairs of a scene that are at their margins, with the gradients of their distances."""

from collections.abc import Generator

import numpy as np

from wbik_core.arrays import Array
from wbik_core.collision.scene import CollisionScene
from wbik_core.collision.tables import distance_ranges
from wbik_core.kernels.collision import clearance
from wbik_core.kernels.math.kinematics import new_placement

MAX_PAIRS = 64  # of shapes: the nearest
STEP = 1e-5  # rad or m, of the finite differences
SLICE = 300  # about microseconds


def touching_pairs(
    scene: CollisionScene, q: Array, within: float
) -> Generator[int, None, list[tuple[tuple[str, ...], Array]]]:
    """Each pair of shapes that is `within` its margin or nearer: its names, and its distance's derivative (nv,).

    It yields the cost of each slice of the work.
    """
    robot, tables = scene.robot, scene.tables
    margins = tables.pairs["margin"]
    cutoff = float(margins.max(initial=0.0)) + 2 * within
    distances = distance_ranges(robot, tables, q, cutoff)[0]
    near = np.flatnonzero(distances < margins + within)
    near = near[np.argsort((distances - margins)[near])[:MAX_PAIRS]]
    if not len(near):
        return []
    names = [scene._names(owner) for owner in np.searchsorted(tables.group_pairs["stop"], near, side="right")]
    yield SLICE
    own = tables._replace(shapes=tables.shapes.copy(), groups=tables.groups.copy(), pairs=tables.pairs[near])
    handle = clearance.scene_handle(clearance.PlacedScene(robot.tree, new_placement(robot.tree), own))
    moved = np.empty((robot.nv, 2, len(near)))
    for column, direction in enumerate(np.eye(robot.nv)):
        if column % 8 == 0:
            yield SLICE
        clearance.distance_ranges(handle, robot.integrate(q, direction, STEP)[None], cutoff, moved[column])
    return list(zip(names, (moved[:, 0] - distances[near]).T / STEP, strict=True))
