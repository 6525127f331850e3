"""Find the likely cause of a failure, by asking again with one restriction after another lifted."""

import math
from collections.abc import Sequence

import numpy as np

from wbik_core.arrays import Array
from wbik_core.pose.chain.searcher import Searcher
from wbik_core.pose.result import Cause, PoseResult

MAX_PROBES = 32
PROBE_TIMEOUT = 0.05  # the number of attempts ends a probe; this is for chains so long that they do not


def explain(searcher: Searcher, goals: Array, seed: Array, result: PoseResult) -> PoseResult:
    """Fill in the cause and the message of a failed `result`."""
    options, joints = searcher.options, searcher.query.chain.joints[: len(searcher.joints)]
    probes = min(MAX_PROBES, 8 + result.attempts // 8)
    lifted = {"mode": "first", "max_attempts": probes, "max_distance": math.inf, "bounds": None}
    lifted |= {"method": "lm", "rest": None}

    def probe(variant: Searcher) -> Array | None:
        answer = variant.run(goals, seed, PROBE_TIMEOUT)
        return answer.q[searcher.indices] if answer.success else None

    def named(mask: Array) -> tuple[str, ...]:
        return tuple(name for name, chosen in zip(searcher.joints, mask, strict=True) if chosen)

    start, best = seed[searcher.indices], result.q[searcher.indices]
    unlimited = searcher.chain.joints.copy()
    unlimited["lower"], unlimited["upper"] = -math.inf, math.inf
    chain = searcher.chain._replace(joints=unlimited)
    free = Searcher(chain, searcher.tips, searcher.joints, searcher.size, options.updated(lifted))
    stopped = named((best <= joints["lower"]) | (best >= joints["upper"]))
    if (found := probe(searcher.varied(**lifted | {"bounds": options.bounds}))) is not None:
        result.limiting_joints = named(np.abs(found - start) > options.max_distance)
        result.cause = Cause.MAX_DISTANCE if result.limiting_joints else Cause.TIMEOUT
        if result.limiting_joints and stopped and np.abs(best - start).max() < 0.999 * options.max_distance:
            result.cause, result.limiting_joints = Cause.JOINT_LIMITS, stopped  # they bar the way on this branch
    elif (found := probe(free)) is not None:
        result.limiting_joints = stopped or named((found < joints["lower"]) | (found > joints["upper"]))
        result.cause = Cause.JOINT_LIMITS if result.limiting_joints else Cause.TIMEOUT
    else:
        result.cause = Cause.OUT_OF_REACH

    tolerances = searcher.query.chain.tips["tolerance"]
    result.message = describe(result, tolerances)
    placed_and_turned = result.cause is Cause.OUT_OF_REACH and np.isfinite(tolerances).all(axis=1).any()
    if placed_and_turned and probe(searcher.varied(**lifted, position_only=True)) is not None:
        result.message += "; the position alone can be reached, so see position_only and free_axis"
    return result


def mark_approximate(result: PoseResult) -> None:
    result.approximate, result.message = True, f"approximate; {result.message}"


def describe(result: PoseResult, tolerances: Sequence[Sequence[float]] | Array) -> str:
    """A failure in words: its cause, then how far each target that was missed is from its goal."""
    joints = ", ".join(result.limiting_joints)
    reason = {
        Cause.OUT_OF_REACH: "out of reach",
        Cause.JOINT_LIMITS: f"stopped by the limits of {joints}",
        Cause.MAX_DISTANCE: f"too far from the seed for {joints}",
        Cause.COLLISION: "every solution that was found collides",
        Cause.CONSTRAINT: "every solution that was found violates a constraint",
        Cause.REJECTED: "every solution that was found was rejected",
        Cause.TIMEOUT: "a solution exists, but the search ran out of time or attempts",
    }[result.cause or Cause.OUT_OF_REACH]
    misses = [
        f"{name} by {distance:.3g} m and {angle:.3g} rad"
        for (name, (distance, angle)), allowed in zip(result.errors.items(), tolerances, strict=True)
        if not (distance <= allowed[0] and angle <= allowed[1])
    ]
    return f"{reason}; the best attempt misses {', '.join(misses)}" if misses else reason
