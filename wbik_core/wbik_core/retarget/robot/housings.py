"""Let the housings of a hip, a shoulder or a waist come as near as their real surfaces allow.

They slide past each other more closely than fitted capsules can follow, and a margin between the
capsules would stop the joint far short of a squat or of a hanging arm.
"""

import hashlib
import json

import numpy as np
from scipy.ndimage import maximum_filter
from scipy.spatial import KDTree

from wbik_core.arrays import Array
from wbik_core.cache import cache_folder
from wbik_core.collision.pairs import LinkPair, Pairs, columns_between
from wbik_core.collision.tables import by_group_pair, distance_ranges
from wbik_core.files import replacing
from wbik_core.model.geometry import Solid, solids_of
from wbik_core.model.robot import Robot

MOST_JOINTS, NEAR = 3, 0.03  # housings have no more joints between them, and are this near at rest or at zero
SAMPLES = 250
DENSITY, MOST_POINTS = 2e5, 100_000  # of a solid's surface, in points a square metre
APART, TOUCHING = 0.004, 0.001  # between the points of two surfaces
JOINED = TOUCHING / 2  # surfaces that are this near at rest or at zero touch as built
MOST_CUT = 0.2  # the share of the free poses that one cut of a joint's range may cost
UNWATCHED = -10.0  # the margin of housings that never touch, or that touch as built


def overlooked_housings(robot: Robot, pairs: Pairs, unused: list[str]) -> list[LinkPair]:
    """Pairs that were left out for being too near, or that an SRDF disables across two joints. They can still touch."""

    def between(pair: LinkPair) -> set[str]:
        return {robot.velocity_names[i] for i in columns_between(robot, *(robot.frame(link).body for link in pair))}

    disabled = pairs.left_out.get("disabled in the SRDF", [])
    disabled = [pair for pair in disabled if len(joints := between(pair)) == 2 and joints.isdisjoint(unused)]
    return pairs.left_out.get("always inside the margin", []) + disabled


def ease_housings(robot: Robot, pairs: Pairs, q: Array, window: Array) -> None:
    """Set their margins, and narrow the joints' `window` (2, joints), from sampled poses. `q` is one at rest.

    A pair of capsules may come as near as it does in any pose in which the surfaces are apart. Poses
    that touch even so are cut out of the window.
    """
    scene, start = pairs.scene, robot.joint_start
    lower, upper = np.clip([robot.limits.lower, robot.limits.upper], -np.pi, np.pi)
    samples = np.tile(q, (SAMPLES, 1))
    samples[1:, start:] = np.random.default_rng(0).uniform(lower, upper, (SAMPLES - 1, len(lower)))
    bodies = np.tile(np.eye(4), (SAMPLES, len(robot.tree.bodies), 1, 1))
    bodies[:, :, :3] = [robot.placement(sample).pose for sample in samples]
    resting = by_group_pair(scene, distance_ranges(robot, scene, np.array([q, robot.configuration()]), NEAR)[0])
    for index in np.flatnonzero(resting[: len(pairs.watched) - len(pairs.housings)] < NEAR):
        links, both = pairs.watched[index], scene.group_pairs[index]
        first, second = frames = [robot.frame(link) for link in links]
        columns = columns_between(robot, first.body, second.body)
        solids = [solids_of(robot, link, "collision", []) or solids_of(robot, link, "visual", []) for link in links]
        if len(columns) > MOST_JOINTS or any({"sphere", "capsule"} & {solid.kind for solid in own} for own in solids):
            continue
        gaps = _gaps(solids, np.linalg.solve(*(bodies[:, frame.body] @ frame.offset for frame in frames)))
        apart = gaps >= (APART if gaps[0] >= APART else gaps[0] / 2)
        own = scene.pairs[both["start"] : both["stop"]]
        if apart.all() or gaps[0] < JOINED:
            own["margin"] = UNWATCHED
            continue
        own["margin"] = np.minimum(own["margin"], distance_ranges(robot, scene._replace(pairs=own), samples[apart])[0])
        for sample in samples[~apart & (gaps < TOUCHING)]:
            if (distance_ranges(robot, scene._replace(pairs=own), sample)[0] >= own["margin"]).all():
                _cut(window, np.array(columns) - robot.tree.base, sample[start:], samples[apart, start:])


def _cut(window: Array, joints: Array, sample: Array, free: Array) -> None:
    """Leave a sample out of the window, across the joint where the fewest `free` ones go too. The first is the rest."""
    if ((sample >= window[0]) & (sample <= window[1]))[joints].all():
        rest, losses = free[0], np.mean((free - sample) * (sample - free[0]) > 0, axis=0)
        if losses[joint := joints[np.argmin(losses[joints])]] < MOST_CUT:
            window[int(sample[joint] > rest[joint]), joint] = rest[joint] + 0.9 * (sample[joint] - rest[joint])


def _gaps(solids: list[list[Solid]], relative: Array) -> Array:
    """Between two links' surfaces, up to APART, with the second at each of these poses in the first. It is cached.

    The first pose is the rest. Surfaces that are joined there get that gap alone.
    """
    shapes = [[(solid.digest(), solid.origin.tolist()) for solid in own] for own in solids]
    asked = shapes, relative.round(6).tolist(), DENSITY, APART, JOINED
    digest = hashlib.sha256(repr(asked).encode()).hexdigest()[:24]
    file = cache_folder() / "housings" / f"{digest}.json"
    if not file.exists():
        fixed, moving = (np.vstack([_points(solid) for solid in own]) for own in solids)
        if len(fixed) < len(moving):
            fixed, moving, relative = moving, fixed, np.linalg.inv(relative)
        gaps = _between(fixed, moving, relative)
        file.parent.mkdir(parents=True, exist_ok=True)
        with replacing(file) as temporary:
            temporary.write_text(json.dumps(gaps))
    return np.array(json.loads(file.read_text()))


def _between(fixed: Array, moving: Array, poses: Array) -> list[float]:
    """Only the points that fall in a grid's cells beside the fixed ones are looked up."""
    cell = max(APART, np.ptp(fixed, axis=0).max() / 200)
    corner, tree, gaps = fixed.min(axis=0) - 2.5 * cell, KDTree(fixed, balanced_tree=False), []
    cells = ((fixed - corner) / cell).astype(int)
    grid = np.zeros(cells.max(axis=0) + 3, bool)
    grid[tuple(cells.T)] = True
    beside = maximum_filter(grid, 3).ravel()
    for pose in poses:
        points = pose[:3, :3] @ moving.T + pose[:3, 3:]
        near = beside[np.ravel_multi_index(((points - corner[:, None]) / cell).astype(int), grid.shape, mode="clip")]
        gaps.append(float(tree.query(points.T[near], distance_upper_bound=APART)[0].min(initial=APART)))
        if gaps[0] < JOINED:
            break
    return gaps


def _points(solid: Solid) -> Array:
    triangles, rng = solid.triangles(), np.random.default_rng(0)
    areas = np.linalg.norm(np.cross(*np.diff(triangles, axis=1).swapaxes(0, 1)), axis=1) / 2 + 1e-18
    chosen = rng.choice(triangles, min(int(DENSITY * areas.sum()) + 1, MOST_POINTS), p=areas / areas.sum())
    points = np.einsum("nk,nki->ni", rng.dirichlet(np.ones(3), len(chosen)), chosen)
    return np.asarray(points @ solid.origin[:3, :3].T + solid.origin[:3, 3])
