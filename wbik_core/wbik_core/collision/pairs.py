"""Decide which pairs of links to watch, and with what margins."""

import math
from collections.abc import Collection, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from wbik_core.arrays import Array
from wbik_core.collision.housings import proxy_spheres
from wbik_core.collision.shapes import CollisionShapes
from wbik_core.collision.tables import by_group_pair, capsule_shapes, eased, extended, link_groups, survey
from wbik_core.errors import InputError, ModelError
from wbik_core.kernels.collision.pairs import CollisionTables, empty_tables
from wbik_core.model.limbs import find_feet, find_knee, find_limbs, find_trunk
from wbik_core.model.robot import Robot

SAMPLES, BATCHES = 1500, 30
NEVER_NEAR = 0.15  # a pair that no sample brings this near its margin is left out
COARSENESS = 0.25  # nor within this share of the span of its distances: samples of a wide span are far apart
APART = 0.002
TOUCHING, SWING = 0.005, 1.0  # metres, radians
MAX_PAIRS = 2_000_000

LinkPair = tuple[str, str]


class Pairs(NamedTuple):
    """The links that are watched against each other."""

    links: list[str]  # the scene's groups: each link's shapes, and then each proxy sphere
    scene: CollisionTables
    watched: list[LinkPair]  # the scene's pairs of groups, and then the housings
    smaller_margins: dict[LinkPair, float]  # of pairs that are inside it at the reference pose, or that a leg folds
    left_out: dict[str, list[LinkPair]]  # by reason
    housings: list[LinkPair]  # pairs that proxy spheres keep from touching, with no margin


def columns_between(robot: Robot, first: int, second: int) -> list[int]:
    """The entries of a velocity that move one body against the other."""
    bodies, columns = robot.tree.bodies, []
    while first != second:
        first, second = max(first, second), min(first, second)
        columns.append(int(bodies["column"][first]))
        first = bodies["parent"][first]
    return columns


def can_move(robot: Robot, free: Array, first: int, second: int) -> bool:
    """Whether any of the `free` (nv,) entries of a velocity moves one body against the other."""
    return bool(free[columns_between(robot, first, second)].any())


def carrier(robot: Robot, body: int, shaped: Collection[int]) -> int:
    """The nearest body above `body` that has shapes, or the world."""
    body = robot.tree.bodies["parent"][body]
    while body and body not in shaped:
        body = robot.tree.bodies["parent"][body]
    return int(body)


def choose_pairs(
    robot: Robot,
    shapes: CollisionShapes,
    margin: float,
    references: Array,
    free: Array,
    given: Sequence[LinkPair] | None,
    ignored: Collection[frozenset[str]],
) -> Pairs:
    """The `given` pairs; else all but those that the SRDF disables; else all that sampling shows to matter.

    A pair that is inside the margin at every one of the `references` gets a smaller one.
    """
    links, groups = list(shapes.capsules), link_groups(robot, shapes)
    if not links:
        raise ModelError(
            f"robot {robot.name!r} has no geometry to avoid collisions with. {' '.join(shapes.warnings[:1])}"
        )
    bodies = {link: body for link, (body, _) in zip(links, groups, strict=True)}
    for link in {link for pair in (*(given or ()), *ignored) for link in pair}:
        robot.frame(link)
    if lacking := [link for pair in given or () for link in pair if link not in bodies]:
        raise InputError(f"link {lacking[0]!r} has no collision shapes")
    above = {link: carrier(robot, body, set(bodies.values())) for link, body in bodies.items()}
    left_out: dict[str, list[LinkPair]] = {}

    def reason(a: str, b: str) -> str:
        if not can_move(robot, free, bodies[a], bodies[b]):
            return "rigid"
        if frozenset((a, b)) in ignored:
            return "ignored"
        if given is None and frozenset((a, b)) in robot.disabled_pairs:
            return "disabled in the SRDF"
        return "adjacent" if given is None and (above[a] == bodies[b] or above[b] == bodies[a]) else ""

    def scene_of(pairs: list[LinkPair]) -> CollisionTables:
        if sum(len(shapes.capsules[a]) * len(shapes.capsules[b]) for a, b in pairs) > MAX_PAIRS:
            raise InputError(f"there are more than {MAX_PAIRS} pairs of shapes; use fewer shapes or pairs")
        index = {link: number for number, link in enumerate(links)}
        return extended(empty_tables(), groups, [(index[a], index[b]) for a, b in pairs], margin)

    for a, b in combinations(links, 2) if given is None else given:
        left_out.setdefault(reason(a, b), []).append((a, b))
    watched = left_out.pop("", [])
    if given is None and not robot.disabled_pairs:
        spans = _spans(robot, scene_of(watched), _samples(robot, references, free), margin)
        for pair, least, greatest in zip(watched, *spans, strict=True):
            far = least > margin + max(NEVER_NEAR, COARSENESS * (greatest - least))
            why = "always inside the margin" if greatest < margin else "never near" * bool(far)
            left_out.setdefault(why, []).append(pair)
        watched = left_out.pop("", [])
    proxies = _proxies(robot, shapes, scene_of(watched), watched, references, margin)
    scene = scene_of(watched := [pair for pair in watched if pair not in proxies])
    scene.pairs["margin"] = _margins(robot, scene, references, margin)
    folding = np.repeat(
        _folding(robot, scene, references[-1], margin), scene.group_pairs["stop"] - scene.group_pairs["start"]
    )
    scene.pairs["margin"][folding] = np.minimum(scene.pairs["margin"][folding], APART)
    margins = zip(watched, by_group_pair(scene, scene.pairs["margin"]).tolist(), strict=True)
    smaller = {pair: least for pair, least in margins if least < margin}
    spheres = [
        (link, np.r_[center, center, row[6] / 2][None])
        for pair, rows in proxies.items()
        for row in rows
        for link, center in zip(pair, (row[:3], row[3:6]), strict=True)
    ]
    added = [(robot.frame(link).body, capsule_shapes(sphere, robot.frame(link).offset)) for link, sphere in spheres]
    scene = extended(scene, added, [(i, i + 1) for i in range(len(links), len(links) + len(added), 2)], 0.0)
    return Pairs(
        links + [link for link, _ in spheres], scene, watched + list(proxies), smaller, left_out, list(proxies)
    )


def _proxies(
    robot: Robot,
    shapes: CollisionShapes,
    scene: CollisionTables,
    watched: list[LinkPair],
    references: Array,
    margin: float,
) -> dict[LinkPair, Array]:
    """The proxy spheres of the housings: links, two joints apart, whose fitted shapes all but touch at rest."""
    nearest = np.array([by_group_pair(scene, survey(robot, scene, q, margin)[0]) for q in references])
    proxies = {}
    for index in np.flatnonzero((nearest.min(axis=0) < TOUCHING) & (nearest.max(axis=0) < margin)):
        pair = watched[index]
        joints = [
            column - robot.tree.base for column in columns_between(robot, *(robot.frame(link).body for link in pair))
        ]
        if len(joints) == 2 and set(pair) <= shapes.errors.keys():
            proxies[pair] = proxy_spheres(robot, pair, references[-1], joints)
    return {pair: spheres for pair, spheres in proxies.items() if spheres is not None}


def _spans(robot: Robot, scene: CollisionTables, samples: Array, margin: float) -> tuple[Array, Array]:
    """Each pair of links' least and greatest distance over the samples.

    A pair that has been seen both near and outside the margin is watched whatever follows, so it is sampled no more.
    """
    cutoff, sizes = margin + NEVER_NEAR, scene.group_pairs["stop"] - scene.group_pairs["start"]
    least, greatest = survey(robot, scene, samples[0], cutoff)
    for batch in np.array_split(samples[1:], BATCHES):
        settled = (by_group_pair(scene, least) <= cutoff) & (by_group_pair(scene, greatest) >= margin)
        rows = np.flatnonzero(np.repeat(~settled, sizes))
        low, high = survey(robot, scene._replace(pairs=scene.pairs[rows]), batch, cutoff)
        least[rows], greatest[rows] = np.minimum(least[rows], low), np.maximum(greatest[rows], high)
    return by_group_pair(scene, least), by_group_pair(scene, greatest)


def _margins(robot: Robot, scene: CollisionTables, references: Array, margin: float) -> Array:
    """One for each pair of shapes. Where two links' shapes overlap at rest, their other shapes still stay apart."""
    distances = np.array([survey(robot, scene, q)[0] for q in references])
    nearest = np.array([by_group_pair(scene, row) for row in distances])
    owner = np.repeat(np.arange(len(scene.group_pairs)), scene.group_pairs["stop"] - scene.group_pairs["start"])
    of_links = np.maximum(eased(nearest.min(axis=0), margin), min(APART, margin))
    smaller = np.minimum(of_links[owner], eased(distances.min(axis=0), margin))
    for both in scene.group_pairs[nearest.min(axis=0) < TOUCHING]:
        columns = columns_between(robot, *scene.groups["body"][[both["first"], both["second"]]])
        if len(columns) == 2:  # housings with no proxy spheres: held at their overlap at rest, they could hardly move
            span = slice(both["start"], both["stop"])
            swept = survey(
                robot, scene._replace(pairs=scene.pairs[span]), _swings(robot, references[-1], columns, 0.5, SWING)
            )[0]
            smaller[span] = np.minimum(smaller[span], eased(swept, margin))
    return np.where((nearest.max(axis=0) < margin)[owner], smaller, margin)


def _folding(robot: Robot, scene: CollisionTables, q: Array, margin: float) -> Array:
    """A mask of the pairs of a thigh and its trunk or shank that the hip or the knee folds into the margin.

    A deep squat needs them to all but touch. The shapes enclose the links, so APART still rules out contact.
    """
    limbs, base, trunk = find_limbs(robot), robot.tree.base, find_trunk(robot).columns
    in_limbs = {base + robot.joint_index(joint) for limb in limbs for joint in limb.joints}
    ends = scene.groups["body"][np.column_stack([scene.group_pairs["first"], scene.group_pairs["second"]])]
    mask = np.zeros(len(ends), bool)
    for leg in find_feet(robot, limbs) if robot.base == "floating" else ():
        joints = leg.joints[: leg.joints.index(find_knee(robot, leg, q)[0]) + 1]
        *hip, knee = columns = [base + robot.joint_index(joint) for joint in joints]
        for index in np.flatnonzero(np.isin(robot.tree.bodies["column"][ends], hip).sum(axis=1) == 1):
            between, both = columns_between(robot, *ends[index]), scene.group_pairs[index]
            pitches = [column for column in between if column in columns and column not in trunk]
            if pitches and in_limbs.intersection(between) <= {*hip, knee}:
                own = scene._replace(pairs=scene.pairs[both["start"] : both["stop"]])
                mask[index] = survey(robot, own, _swings(robot, q, pitches, 1.0, math.pi), margin)[0].min() < margin
    return mask


def _swings(robot: Robot, q: Array, columns: list[int], share: float, most: float) -> Array:
    """q with each of these joints in turn swung by up to `most`, and by this share of the way to its stops."""
    path = np.tile(q, (len(columns), 25, 1))
    for poses, joint in zip(path, np.array(columns) - robot.tree.base, strict=True):
        start, stops = q[robot.joint_start + joint], np.array([robot.limits.lower[joint], robot.limits.upper[joint]])
        back, forth = np.clip(share * (stops - start), -most, most)
        poses[:, robot.joint_start + joint] = start + np.linspace(back, forth, len(poses))
    return path.reshape(-1, len(q))


def _samples(robot: Robot, references: Array, free: Array) -> Array:
    """The references, then seeded configurations. A tenth of the joints sit at a stop, where links come nearest."""
    rng, start, limits = np.random.default_rng(0), robot.joint_start, robot.limits
    lower, upper = np.nan_to_num(limits.lower, neginf=-math.pi), np.nan_to_num(limits.upper, posinf=math.pi)
    samples = np.tile(references[-1], (SAMPLES, 1))
    shares = np.clip(rng.uniform(-0.055, 1.055, (SAMPLES, len(lower))), 0, 1)
    samples[:, start:] = np.where(free[robot.tree.base :], lower + shares * (upper - lower), samples[:, start:])
    return np.vstack([references, samples])
