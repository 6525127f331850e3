"""The classic methods of inverse kinematics. Each function is one iteration, which moves a `ChainState`."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from wbik_core.arrays import Array
from wbik_core.kernels.math.rotations import cross, dot
from wbik_core.pose.classic.chain_state import ChainState

MAX_STEP = 0.5  # the most that a Jacobian method moves any joint at once
DAMPING = 0.05
TINY = 1e-300


def transpose(arm: ChainState) -> None:
    """dx = a J^T e, down the gradient, with the length a at which J dx comes nearest to e."""
    jacobian = arm.free_jacobian()
    direction = arm.error @ jacobian
    effect = jacobian @ direction
    _step(arm, direction * (arm.error @ effect) / (effect @ effect + TINY))


def pseudoinverse(arm: ChainState) -> None:
    """dx = J^+ e + (I - J^+ J) z, where z pulls toward the rest posture and fades as the tips arrive."""
    jacobian = arm.free_jacobian()
    pull = min(0.5, 5 * math.sqrt(arm.error @ arm.error)) * (arm.rest - arm.x) * jacobian.any(axis=0)
    _step(arm, pull + np.linalg.lstsq(jacobian, arm.error - jacobian @ pull, rcond=1e-6)[0])


def dls(arm: ChainState) -> None:
    """Damped least squares: dx = J^T (J J^T + d^2 I)^-1 e, with a constant d that bounds dx near a singularity."""
    jacobian = arm.free_jacobian()
    _step(arm, np.linalg.solve(jacobian @ jacobian.T + DAMPING**2 * np.eye(len(jacobian)), arm.error) @ jacobian)


def ccd(arm: ChainState) -> None:
    """Cyclic coordinate descent: from the tips inward, each joint alone goes where it leaves the least error."""
    for body, joint in reversed(arm.bodies):
        column = arm.jacobian[:, joint]
        if not arm.spin(body).any():
            arm.move_joint(joint, column @ arm.error / (column @ column + TINY))
            continue
        pivot, pairs = arm.pivot(body), []
        for index in np.flatnonzero(column.reshape(-1, 6).any(axis=1)).tolist():
            here, goal, tip = arm.tip(index), arm.goals[index, :3], arm.chain.tips[index]
            if tip["tolerance"][0] < math.inf:
                pairs.append(((here[:, 3] - pivot) / arm.chain.length, (goal[:, 3] - pivot) / arm.chain.length))
            if tip["tolerance"][1] < math.inf:
                axes = tip["axis"][None] if tip["axis"].any() else np.eye(3)
                pairs += zip(axes @ here[:, :3].T, axes @ goal[:, :3].T, strict=True)
        _turn(arm, body, joint, pairs)


def fabrik(arm: ChainState) -> None:
    """Forward and backward reaching, on the points of the joints and the tip.

    Inward, the tip is put on the goal and each point is dragged after the next. Outward, the root
    stays put, and each joint turns what follows it toward those places, about its axis and within its limits.
    """

    def points() -> Array:
        return np.array([*(arm.pivot(body) for body, _ in arm.bodies), arm.tip(0)[:, 3]])

    places = points()
    lengths = np.linalg.norm(np.diff(places, axis=0), axis=1)
    places[-1] = arm.goals[0, :3, 3]
    for i in reversed(range(len(lengths))):
        link = places[i] - places[i + 1]
        places[i] = places[i + 1] + link * (lengths[i] / (math.hypot(*link) + TINY))
    for i, (body, joint) in enumerate(arm.bodies):
        here = points()
        _turn(arm, body, joint, list(zip(here[i + 1 :] - here[i], places[i + 1 :] - here[i], strict=True)))


def _step(arm: ChainState, step: Array) -> None:
    arm.move_to(arm.x + step * (MAX_STEP / max(np.abs(step).max(), MAX_STEP)))


def _turn(arm: ChainState, body: int, joint: int, pairs: Sequence[tuple[Array, Array]]) -> None:
    """Turn a joint to where it takes the first vector of each pair nearest to the second, in the sum of squares."""
    ratio = math.hypot(*arm.spin(body))
    axis, sine, cosine = (arm.spin(body) / ratio).tolist(), 0.0, 0.0
    for u, v in np.array(pairs).tolist():
        sine += dot(axis, cross(u, v))
        cosine += dot(u, v) - dot(u, axis) * dot(v, axis)
    if math.hypot(sine, cosine) > 1e-12:  # or else they all lie on the axis
        arm.move_joint(joint, math.atan2(sine, cosine) / ratio)


ITERATIONS: dict[str, Callable[[ChainState], None]] = {
    method.__name__: method for method in (transpose, pseudoinverse, dls, ccd, fabrik)
}
