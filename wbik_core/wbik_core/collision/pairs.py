"""Decide which pairs of links to check for collision, and with what margins."""

import math
from collections.abc import Collection, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from wbik_core.arrays import Array
from wbik_core.collision.housings import proxy_spheres
from wbik_core.collision.read_only import read_only
from wbik_core.collision.shapes import CollisionShapes
from wbik_core.collision.tables import (
    by_group_pair,
    distance_ranges,
    link_group,
    pair_counts,
    reduced_margins,
    with_groups,
    with_pairs,
)
from wbik_core.errors import InputError, ModelError
from wbik_core.kernels.collision.tables import CollisionTables, empty_tables
from wbik_core.model.limbs import find_feet, find_knee, find_limbs, find_trunk
from wbik_core.model.robot import Robot

SAMPLES, BATCHES = 1500, 30
NEVER_NEAR = 0.15  # a pair that no sample brings this near its margin is left out
COARSENESS = 0.25  # nor within this share of the span of its distances: samples of a wide span are far apart
APART = 0.002  # metres: the least margin of shapes that do not overlap at rest
TOUCHING = 0.005  # metres between shapes that all but touch
SWING = 1.0  # radians that a housing with no proxy spheres is left free to turn
MAX_PAIRS = 2_000_000

LinkPair = tuple[str, str]


class Pairs(NamedTuple):
    """The pairs of links that are checked against each other."""

    links: list[str]  # names the tables' groups: each link's shapes, and then each proxy sphere
    tables: CollisionTables
    watched: list[LinkPair]  # the checked pairs: the tables' pairs of links, and then the housings
    smaller_margins: dict[LinkPair, float]  # of pairs that are inside the margin at the reference, or in a deep squat
    left_out: dict[str, list[LinkPair]]  # by reason
    housings: list[LinkPair]  # pairs that proxy spheres keep from touching, with no margin

    @property
    def scene(self) -> CollisionTables:
        """The released name of `tables`."""
        return self.tables

    def read_only(self) -> "Pairs":
        """The same, with lists and dicts that refuse edits."""
        return Pairs(*map(read_only, self))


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


def rigid_parts(robot: Robot, free: Array) -> list[int]:
    """A number for each body. Two bodies have different ones where `can_move` holds, which is slow for many pairs."""
    parts, bodies = [0], robot.tree.bodies[1:]
    for parent, moves in zip(bodies["parent"].tolist(), free[bodies["column"]].tolist(), strict=True):
        parts.append(len(parts) if moves else parts[parent])
    return parts


def carrier(robot: Robot, body: int, shaped: Collection[int]) -> int:
    """The nearest body above `body` that has shapes, or the world."""
    body = robot.tree.bodies["parent"][body]
    while body and body not in shaped:
        body = robot.tree.bodies["parent"][body]
    return int(body)


def are_adjacent(robot: Robot, first: int, second: int, shaped: Collection[int]) -> bool:
    """Whether one of two bodies is the `carrier` of the other."""
    return carrier(robot, first, shaped) == second or carrier(robot, second, shaped) == first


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
    links, groups = list(shapes.capsules), [link_group(robot, *each) for each in shapes.capsules.items()]
    if not links:
        raise ModelError(
            f"robot {robot.name!r} has no geometry to avoid collisions with. {' '.join(shapes.warnings[:1])}"
        )
    bodies = {link: group.body for link, group in zip(links, groups, strict=True)}
    unpaired = with_groups(empty_tables(), groups)
    for link in {link for pair in (*(given or ()), *ignored) for link in pair}:
        robot.frame(link)
    if lacking := [link for pair in given or () for link in pair if link not in bodies]:
        raise InputError(f"link {lacking[0]!r} has no collision shapes")
    shaped, parts = set(bodies.values()), rigid_parts(robot, free)
    above = {link: carrier(robot, body, shaped) for link, body in bodies.items()}
    closures = [
        {robot.frame(link).body for link in (each.link, each.other_link) if link} for each in robot.loop_closures
    ]
    left_out: dict[str, list[LinkPair]] = {}

    def reason(a: str, b: str) -> str:
        if parts[bodies[a]] == parts[bodies[b]]:
            return "rigid"
        if frozenset((a, b)) in ignored:
            return "ignored"
        if given is None and frozenset((a, b)) in robot.disabled_pairs:
            return "disabled in the SRDF"
        adjacent = above[a] == bodies[b] or above[b] == bodies[a] or {bodies[a], bodies[b]} in closures
        return "adjacent" if given is None and adjacent else ""

    def tables_of(pairs: list[LinkPair]) -> CollisionTables:
        if sum(len(shapes.capsules[a]) * len(shapes.capsules[b]) for a, b in pairs) > MAX_PAIRS:
            raise InputError(f"there are more than {MAX_PAIRS} pairs of shapes; use fewer shapes or pairs")
        index = {link: number for number, link in enumerate(links)}
        return with_pairs(unpaired, [(index[a], index[b]) for a, b in pairs], margin)

    for a, b in combinations(links, 2) if given is None else given:
        left_out.setdefault(reason(a, b), []).append((a, b))
    watched = left_out.pop("", [])
    if given is None and not robot.has_collision_matrix:
        verdicts = _sampled(robot, tables_of(watched), _samples(robot, references, free), margin)
        for pair, inside, far in zip(watched, *(mask.tolist() for mask in verdicts), strict=True):
            why = "always inside the margin" if inside else "never near" * far
            left_out.setdefault(why, []).append(pair)
        watched = left_out.pop("", [])
    proxies = _proxies(robot, shapes, tables_of(watched), watched, references, margin)
    tables = tables_of(watched := [pair for pair in watched if pair not in proxies])
    tables.pairs["margin"] = pair_margins(robot, tables, references, margin)
    folding = np.repeat(_folding(robot, tables, references[-1], margin), pair_counts(tables.group_pairs))
    tables.pairs["margin"][folding] = np.minimum(tables.pairs["margin"][folding], APART)
    margins = zip(watched, by_group_pair(tables, tables.pairs["margin"]).tolist(), strict=True)
    smaller = {pair: least for pair, least in margins if least < margin}
    spheres = [
        (link, np.r_[center, center, row[6] / 2][None])
        for pair, rows in proxies.items()
        for row in rows
        for link, center in zip(pair, (row[:3], row[3:6]), strict=True)
    ]
    tables = with_groups(tables, [link_group(robot, link, sphere) for link, sphere in spheres])
    tables = with_pairs(tables, [(i, i + 1) for i in range(len(links), len(tables.groups), 2)], 0.0)
    return Pairs(
        links + [link for link, _ in spheres], tables, watched + list(proxies), smaller, left_out, list(proxies)
    )


def _proxies(
    robot: Robot,
    shapes: CollisionShapes,
    tables: CollisionTables,
    watched: list[LinkPair],
    references: Array,
    margin: float,
) -> dict[LinkPair, Array]:
    """The proxy spheres of the housings: links, two joints apart, whose fitted shapes all but touch at rest."""
    nearest = np.array([by_group_pair(tables, distance_ranges(robot, tables, q, margin)[0]) for q in references])
    proxies = {}
    for index in np.flatnonzero((nearest.min(axis=0) < TOUCHING) & (nearest.max(axis=0) < margin)):
        pair = watched[index]
        joints = [
            column - robot.tree.base for column in columns_between(robot, *(robot.frame(link).body for link in pair))
        ]
        if len(joints) == 2 and set(pair) <= shapes.errors.keys():
            proxies[pair] = proxy_spheres(robot, pair, references[-1], joints)
    return {pair: spheres for pair, spheres in proxies.items() if spheres is not None}


def _sampled(robot: Robot, tables: CollisionTables, samples: Array, margin: float) -> tuple[Array, Array]:
    """Masks of the pairs of links that are inside the margin at every sample, and of those that are never near it.

    A pair that is neither stays so whatever follows, so it is sampled no more.
    """

    def verdicts() -> tuple[Array, Array]:
        low, high = by_group_pair(tables, least), by_group_pair(tables, greatest)
        return high < margin, low > margin + np.maximum(NEVER_NEAR, COARSENESS * (high - low))

    cutoff, sizes = margin + NEVER_NEAR, pair_counts(tables.group_pairs)
    least, greatest = distance_ranges(robot, tables, samples[0], cutoff)
    for batch in np.array_split(samples[1:], BATCHES):
        rows = np.flatnonzero(np.repeat(np.logical_or(*verdicts()), sizes))
        low, high = distance_ranges(robot, tables._replace(pairs=tables.pairs[rows]), batch, cutoff)
        least[rows], greatest[rows] = np.minimum(least[rows], low), np.maximum(greatest[rows], high)
    return verdicts()


def pair_margins(robot: Robot, tables: CollisionTables, references: Array, margin: float) -> Array:
    """The margin of each pair of shapes. Where some of two links' shapes overlap at rest, the others stay apart."""
    distances = np.array([distance_ranges(robot, tables, q)[0] for q in references])
    nearest = np.array([by_group_pair(tables, row) for row in distances])
    owner = np.repeat(np.arange(len(tables.group_pairs)), pair_counts(tables.group_pairs))
    of_links = np.maximum(reduced_margins(nearest.min(axis=0), margin), min(APART, margin))
    smaller = np.minimum(of_links[owner], reduced_margins(distances.min(axis=0), margin))
    for both in tables.group_pairs[nearest.min(axis=0) < TOUCHING]:
        columns = columns_between(robot, *tables.groups["body"][[both["first"], both["second"]]])
        if len(columns) == 2:  # housings with no proxy spheres: held at their overlap at rest, they could hardly move
            span = slice(both["start"], both["stop"])
            swept = distance_ranges(
                robot, tables._replace(pairs=tables.pairs[span]), _swings(robot, references[-1], columns, 0.5, SWING)
            )[0]
            smaller[span] = np.minimum(smaller[span], reduced_margins(swept, margin))
    return np.where((nearest.max(axis=0) < margin)[owner], smaller, margin)


def _folding(robot: Robot, tables: CollisionTables, q: Array, margin: float) -> Array:
    """A mask of the pairs of a thigh and its trunk or shank that the hip or the knee folds into the margin.

    A deep squat needs them to all but touch. The shapes enclose the links, so APART still rules out contact.
    """
    limbs, base, trunk = find_limbs(robot), robot.tree.base, find_trunk(robot).columns
    in_limbs = {base + robot.joint_index(joint) for limb in limbs for joint in limb.joints}
    ends = tables.groups["body"][np.column_stack([tables.group_pairs["first"], tables.group_pairs["second"]])]
    mask = np.zeros(len(ends), bool)
    for leg in find_feet(robot, limbs) if robot.base == "floating" else ():
        joints = leg.joints[: leg.joints.index(find_knee(robot, leg, q)[0]) + 1]
        *hip, knee = columns = [base + robot.joint_index(joint) for joint in joints]
        for index in np.flatnonzero(np.isin(robot.tree.bodies["column"][ends], hip).sum(axis=1) == 1):
            between, both = columns_between(robot, *ends[index]), tables.group_pairs[index]
            pitches = [column for column in between if column in columns and column not in trunk]
            if pitches and in_limbs.intersection(between) <= {*hip, knee}:
                own = tables._replace(pairs=tables.pairs[both["start"] : both["stop"]])
                mask[index] = (
                    distance_ranges(robot, own, _swings(robot, q, pitches, 1.0, math.pi), margin)[0].min() < margin
                )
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
