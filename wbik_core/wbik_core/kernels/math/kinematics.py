"""Forward kinematics, Jacobians and the centre of mass of a tree of bodies.

Body 0 is the world. Then comes one body for each degree of freedom of the base, and one for each
movable joint, parents first. Links joined by fixed joints share a body. Each body's frame is
turned so that its joint moves about, or along, z.
"""

import math
from typing import NamedTuple

import numpy as np

from wbik_core.arrays import Array
from wbik_core.kernels._numba.jit import inline, inner, kernel
from wbik_core.kernels.math.linear import fill
from wbik_core.kernels.math.rotations import (
    IDENTITY,
    ZERO,
    Pose,
    Rot,
    Vec,
    about_z,
    add,
    compose,
    cross,
    dot,
    exp_quaternion,
    from_quaternion,
    load,
    load_pose,
    rotate,
    scale,
    sine_cosine,
    store,
    store_pose,
    sub,
    transform,
    transpose,
)

FIXED, PLANAR, FLOATING = 0, 3, 6

BODY = np.dtype(
    [
        ("parent", "i8"),
        ("column", "i8"),  # the entry of a velocity that moves this body
        ("slides", "i8"),
        ("ratio", "f8"),  # joint position = ratio * its entry of q + shift; 1 and 0 unless it mimics
        ("shift", "f8"),
        ("origin", "f8", (3, 4)),  # in the parent body, with the joint at zero
        ("mass", "f8"),
        ("center", "f8", (3,)),
    ],
    align=True,
)


class Tree(NamedTuple):
    """A kinematic tree as arrays."""

    base: int  # FIXED, PLANAR or FLOATING: the number of degrees of freedom, and the root link's body
    bodies: Array  # (bodies,) of BODY


class Placement(NamedTuple):
    """The bodies' world poses and joint axes at one configuration."""

    pose: Array  # (bodies, 3, 4) in the world
    screw: Array  # (bodies, 6): velocity at the world's origin, then angular velocity, per unit of the body's column
    load: Array  # (bodies, 4): mass times centre, then mass, of each subtree; filled by `center_of_mass`


def new_placement(tree: Tree) -> Placement:
    count = len(tree.bodies)
    at = Placement(np.zeros((count, 3, 4)), np.zeros((count, 6)), np.zeros((count, 4)))
    at.pose[0, :, :3] = IDENTITY
    return at


@inline
def joint_start(base: int) -> int:
    """The index of the first joint in a configuration."""
    return 7 if base == FLOATING else base


@inner
def base_pose(base: int, q: Array) -> Pose:
    if base == FLOATING:
        return (from_quaternion((q[3], q[4], q[5], q[6])), load(q, 0))
    if base == PLANAR:
        return (about_z(q[2]), (q[0], q[1], 0.0))
    return (IDENTITY, ZERO)


@inline
def _store_screw(slides: bool, axis: Vec, point: Vec, screw: Array) -> None:
    store(axis if slides else cross(point, axis), screw, 0)
    store(ZERO if slides else axis, screw, 3)


@inline
def place_joints(tree: Tree, root: Pose, joints: Array, at: Placement) -> None:
    """Forward kinematics of all bodies after the base. `joints` is indexed as a velocity is.

    Most bodies hang from the one before, whose pose is still in registers.
    """
    pose = root
    for b in range(tree.base + 1, len(tree.bodies)):
        body = tree.bodies[b]
        position = body["ratio"] * joints[body["column"]] + body["shift"]
        sine, cosine = (0.0, 1.0) if body["slides"] else sine_cosine(position)
        if body["parent"] != b - 1:
            pose = load_pose(at.pose[body["parent"]])
        rotation, point = compose(pose, load_pose(body["origin"]))
        u, v, axis = transpose(rotation)
        if body["slides"]:
            point = add(point, scale(position, axis))
        pose = transpose((add(scale(cosine, u), scale(sine, v)), sub(scale(cosine, v), scale(sine, u)), axis)), point
        store_pose(pose, at.pose[b])
        _store_screw(body["slides"] != 0, scale(body["ratio"], axis), point, at.screw[b])


@inner
def place(tree: Tree, q: Array, at: Placement) -> None:
    """Forward kinematics: fill `at.pose` and `at.screw` for the configuration q."""
    root = base_pose(tree.base, q)
    for b in range(1, tree.base + 1):
        store_pose(root, at.pose[b])
        _store_screw(tree.bodies[b]["slides"] != 0, IDENTITY[(b - 1) % 3], root[1], at.screw[b])
    place_joints(tree, root, q[joint_start(tree.base) - tree.base :], at)


@inline
def frame_pose(at: Placement, body: int, offset: Array) -> Pose:
    """The world pose of a frame fixed to `body` at the (3, 4) or (4, 4) `offset`."""
    return compose(load_pose(at.pose[body]), load_pose(offset))


@inline
def point_velocity(screw: Array, point: Vec) -> Vec:
    return add(load(screw, 0), cross(load(screw, 3), point))


@inline
def _add_column(v: Vec, rows: Array, column: int) -> None:
    rows[0, column] += v[0]
    rows[1, column] += v[1]
    rows[2, column] += v[2]


@inline
def step_inward(tree: Tree, body: int, reference: int) -> tuple[int, float, int, int]:
    """Walk the path between two bodies: loop while they differ.

    Returns the next body on the path, +1 or -1 for how its joint moves `body` relative to
    `reference`, and the new `body` and `reference`.
    """
    if body > reference:
        return body, 1.0, tree.bodies[body]["parent"], reference
    return reference, -1.0, body, tree.bodies[reference]["parent"]


@inner
def add_linear_jacobian(
    tree: Tree, at: Placement, body: int, reference: int, point: Vec, axes: Rot, rows: Array
) -> None:
    """rows (3, nv) += axes @ the velocity, relative to `reference`, of the world `point` fixed to `body`."""
    while body != reference:
        b, sign, body, reference = step_inward(tree, body, reference)
        _add_column(scale(sign, rotate(axes, point_velocity(at.screw[b], point))), rows, tree.bodies[b]["column"])


@inner
def add_angular_jacobian(tree: Tree, at: Placement, body: int, reference: int, axes: Rot, rows: Array) -> None:
    """rows (3, nv) += axes @ the angular velocity of `body` relative to `reference`."""
    while body != reference:
        b, sign, body, reference = step_inward(tree, body, reference)
        _add_column(scale(sign, rotate(axes, load(at.screw[b], 3))), rows, tree.bodies[b]["column"])


@inner
def add_wrench(
    tree: Tree, at: Placement, body: int, reference: int, point: Vec, force: Vec, torque: Vec, row: Array
) -> None:
    """row (nv,) += force . v + torque . w, for the motion of `body` at `point` relative to `reference`."""
    while body != reference:
        b, sign, body, reference = step_inward(tree, body, reference)
        power = dot(force, point_velocity(at.screw[b], point)) + dot(torque, load(at.screw[b], 3))
        row[tree.bodies[b]["column"]] += sign * power


@inner
def center_of_mass(tree: Tree, at: Placement) -> Vec:
    """The centre of mass of all that can move; what is fixed to the world does not count. Fills `at.load`."""
    fill(at.load[0], 0.0)
    for b in range(1, len(tree.bodies)):
        body = tree.bodies[b]
        store(scale(body["mass"], transform(load_pose(at.pose[b]), load(body["center"], 0))), at.load[b], 0)
        at.load[b, 3] = body["mass"]
    for b in range(len(tree.bodies) - 1, 0, -1):
        for i in range(4):
            at.load[tree.bodies[b]["parent"], i] += at.load[b, i]
    return scale(1.0 / at.load[0, 3], load(at.load[0], 0))


@inline
def subtree_momentum(at: Placement, body: int) -> Vec:
    """The linear momentum of all that `body` carries, per unit of its column. Call `center_of_mass` first."""
    screw, carried = at.screw[body], at.load[body]
    return add(scale(carried[3], load(screw, 0)), cross(load(screw, 3), load(carried, 0)))


@inner
def add_com_jacobian(tree: Tree, at: Placement, axes: Rot, rows: Array) -> None:
    """rows (3, nv) += axes @ the velocity of the centre of mass. Call `center_of_mass` first."""
    share = 1.0 / at.load[0, 3]
    for b in range(1, len(tree.bodies)):
        _add_column(scale(share, rotate(axes, subtree_momentum(at, b))), rows, tree.bodies[b]["column"])


@inner
def integrate(base: int, q: Array, step: Array, out: Array) -> None:
    """out = q moved by `step` (nv,). A floating base turns about the world's axes. `out` may be `q`."""
    skip = joint_start(base) - base
    for i in range(3 * skip):
        out[i] = q[i] + step[i]
    for i in range(6 * skip, len(step)):
        out[i + skip] = q[i + skip] + step[i]
    if base == FLOATING:
        x, y, z, turn_w = exp_quaternion(load(step, 3))
        turn, old, old_w = (x, y, z), load(q, 3), q[6]
        vector = add(add(scale(turn_w, old), scale(old_w, turn)), cross(turn, old))
        w = turn_w * old_w - dot(turn, old)
        unit = 1.0 / math.sqrt(dot(vector, vector) + w * w)
        store(scale(unit, vector), out, 3)
        out[6] = unit * w


@kernel
def place_all(tree: Tree, q: Array, at: Placement) -> None:
    """`place` and `center_of_mass`, for calls from Python."""
    place(tree, q, at)
    center_of_mass(tree, at)


@kernel
def frame_jacobian(tree: Tree, at: Placement, body: int, offset: Array, out: Array) -> None:
    """out (6, nv), zero on entry, becomes the frame's Jacobian in the world's axes, linear rows first."""
    add_linear_jacobian(tree, at, body, 0, frame_pose(at, body, offset)[1], IDENTITY, out[:3])
    add_angular_jacobian(tree, at, body, 0, IDENTITY, out[3:])


@kernel
def com_jacobian(tree: Tree, at: Placement, out: Array) -> None:
    """out (3, nv), zero on entry, becomes the Jacobian of the centre of mass."""
    add_com_jacobian(tree, at, IDENTITY, out)


@kernel
def trace_points(tree: Tree, at: Placement, configurations: Array, bodies: Array, points: Array, out: Array) -> None:
    """out (n, k, 3) = where k `points` (k, 3), fixed in `bodies`, are at each of (n, nq) configurations."""
    for row in range(len(configurations)):
        place(tree, configurations[row], at)
        for k in range(len(bodies)):
            store(transform(load_pose(at.pose[bodies[k]]), load(points[k], 0)), out[row, k], 0)
