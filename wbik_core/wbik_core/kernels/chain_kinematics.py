"""Forward kinematics of a chain, where a pose search spends half of its time."""

import math

import numpy as np

from wbik_core.kernels.jit import Array, inline
from wbik_core.kernels.kinematics import Placement, Tree
from wbik_core.kernels.rotations import (
    IDENTITY,
    ZERO,
    Pose,
    add,
    compose,
    cross,
    load_pose,
    scale,
    store,
    store_pose,
    sub,
    transpose,
)

# Of sin(x) / x and of cos(x), in powers of x^2, the highest first.
SERIES = tuple(((-1) ** k / math.factorial(2 * k + 1), (-1) ** k / math.factorial(2 * k)) for k in range(10, -1, -1))


@inline
def sine_cosine(angle: float) -> tuple[float, float]:
    """From the Taylor series of the half angle. Unlike a call to libm, it overlaps with the work around it."""
    if abs(angle) > 1e3:
        return math.sin(angle), math.cos(angle)
    half = 0.5 * angle - math.pi * np.rint(angle * (0.5 / math.pi))
    squared, sine, cosine = half * half, 0.0, 0.0
    for odd, even in SERIES:
        sine, cosine = sine * squared + odd, cosine * squared + even
    sine *= half
    return 2.0 * sine * cosine, cosine * cosine - sine * sine


@inline
def place_chain(tree: Tree, x: Array, at: Placement) -> None:
    """`kinematics.place` for a fixed base. Most bodies hang from the one before, whose pose is still in registers."""
    pose: Pose = (IDENTITY, ZERO)
    for b in range(1, len(tree.bodies)):
        body = tree.bodies[b]
        position = body["ratio"] * x[body["column"]] + body["shift"]
        sine, cosine = (0.0, 1.0) if body["slides"] else sine_cosine(position)
        if body["parent"] != b - 1:
            pose = load_pose(at.pose[body["parent"]])
        rotation, point = compose(pose, load_pose(body["origin"]))
        u, v, axis = transpose(rotation)
        if body["slides"]:
            point = add(point, scale(position, axis))
        pose = transpose((add(scale(cosine, u), scale(sine, v)), sub(scale(cosine, v), scale(sine, u)), axis)), point
        store_pose(pose, at.pose[b])
        axis = scale(body["ratio"], axis)
        store(axis if body["slides"] else cross(point, axis), at.screw[b], 0)
        store(ZERO if body["slides"] else axis, at.screw[b], 3)
