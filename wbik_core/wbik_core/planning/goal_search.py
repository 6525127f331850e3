"""Find configurations that meet the goal tasks, near the rest posture and quick to get to."""

import math
from collections.abc import Sequence

import numpy as np

from wbik_core.arrays import Array
from wbik_core.motion.coordinates import aligned
from wbik_core.planning.space import PlanningSpace, Sliced

SLICES = 10  # of one descent
PER_SECOND = 4.0  # the posture cost that a squared second of travel counts as
AT_REST = 0.05  # a smaller posture cost is the rest posture itself
NATURAL = 0.4  # a posture cost for each free coordinate under which a robot with a trunk looks no further
WANTED, PATIENCE = 6, 12  # solutions to choose from, and further descents that are spent on them after the first
RETRIES = 4  # restarts of one arm after which all joints start afresh


def find_goals(
    space: PlanningSpace, start: Array, rng: np.random.Generator, descents: int, hints: Sequence[Array] = ()
) -> Sliced[list[Array]]:
    """Solutions, the best first; none if that many descents find none.

    The descents begin at the rest posture, at the hints and at `start`. The others begin with the arm that misses
    most set at random, on a body that is at rest, or every second time as the nearest miss has it.
    """
    solutions, seeds, left = list[Array](), [space.rest, *hints, start], descents
    has_trunk, nearest, least = (space.free & ~space.arms).any(), (math.inf, start), math.inf
    for attempt in range(descents):
        found = yield from space.project(seeds.pop(0), with_goals=True, slices=SLICES, clear=False)
        if found.met:  # collisions cost most, so they are looked at last
            found = yield from space.project(found.q, with_goals=True, slices=SLICES)
        if found.met:
            q = aligned(space.robot, found.q, start)
            if (posture_cost := space.posture_cost(q)) < AT_REST:
                return [q]
            solutions.append(_nearest_turns(space, q, (space.rest + PER_SECOND * start) / (1 + PER_SECOND)))
            left = min(left, PATIENCE)
            least = min(least, posture_cost)
        if len(solutions) == WANTED or (has_trunk and attempt >= len(hints) and least < NATURAL * space.arms.sum()):
            break
        if (left := left - 1) <= 0:
            break
        nearest = min(nearest, (space.miss(found), found.q), key=lambda entry: entry[0])
        if attempt == 0 or len(seeds) == 0:
            worst = None if attempt % RETRIES == RETRIES - 1 else space.worst_task(found)
            body = nearest[1] if attempt % 2 and not solutions else space.rest
            spread = min(1.0 + 0.25 * attempt, math.pi)
            seeds.append(
                _restart(space, np.where(space.arms, found.q, body), getattr(worst, "link", None), spread, rng)
            )
    return sorted(solutions, key=lambda q: space.posture_cost(q) + PER_SECOND * space.seconds(start, q) ** 2)


def _restart(space: PlanningSpace, q: Array, link: str | None, spread: float, rng: np.random.Generator) -> Array:
    """q with the link's arm, or every arm, at random within `spread` of its rest."""
    middle = np.clip(space.rest, space.lower, space.upper)
    low, high = np.maximum(middle - spread, space.lower), np.minimum(middle + spread, space.upper)
    return np.where(space.arm_of(link), rng.uniform(low, high), q)


def _nearest_turns(space: PlanningSpace, q: Array, near: Array) -> Array:
    """q, with each revolute joint moved by the whole turns inside its range that bring it nearest to `near`."""
    turns = np.round((near - q) / math.tau)
    turns = np.clip(turns, np.ceil((space.lower - q) / math.tau), np.floor((space.upper - q) / math.tau))
    return np.asarray(q + math.tau * turns * space.periodic)
