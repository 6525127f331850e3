"""Accumulate weighted least-squares rows over a trajectory into banded normal equations.

The unknowns are a step (nv,) for each frame. A row with Jacobian j, residual r and weight w adds w j j^T to the
Hessian and w r j to the gradient. It spans at most three consecutive frames, so the Hessian is banded.
"""

from typing import NamedTuple

import numpy as np

from wbik_core.arrays import Array
from wbik_core.kernels._numba.jit import inline, inner, kernel
from wbik_core.kernels.math.kinematics import Placement, Tree, center_of_mass, place, subtree_momentum
from wbik_core.kernels.math.rotations import ZERO, Vec, add, cross, dot, load, load_pose, rotate, scale, store

STENCILS = np.array([[1.0, 0.0, 0.0], [-1.0, 1.0, 0.0], [1.0, -2.0, 1.0]])  # of differences of order 0, 1 and 2


class BandedSystem(NamedTuple):
    slots: Array  # (frames, nv): each unknown's index, ascending; -1 for one that is held
    band: Array  # (unknowns, width): band[i, k] is the Hessian's entry (i + k, i)
    gradient: Array  # (unknowns,)
    row: Array  # (3, nv) scratch for one row's Jacobian; zero between rows
    indices: Array  # (3 nv,) scratch for its nonzero entries
    values: Array  # (3 nv,)


@kernel
def place_frames(tree: Tree, at: Placement, path: Array, poses: Array, screws: Array, coms: Array) -> None:
    """For `path` (frames, nq), fill `poses` (frames, bodies, 3, 4), `screws` (frames, bodies, 6) and `coms`.

    coms (frames, 1 + nv, 3), zero on entry, becomes the centre of mass and then its Jacobian's columns.
    """
    for frame in range(len(path)):
        place(tree, path[frame], at)
        center = center_of_mass(tree, at)
        for body in range(len(tree.bodies)):
            for i in range(3):
                for j in range(4):
                    poses[frame, body, i, j] = at.pose[body, i, j]
            for i in range(6):
                screws[frame, body, i] = at.screw[body, i]
        if at.load[0, 3] > 0.0:
            store(center, coms[frame, 0], 0)
            for body in range(1, len(tree.bodies)):
                column = coms[frame, 1 + tree.bodies[body]["column"]]
                store(add(load(column, 0), scale(1.0 / at.load[0, 3], subtree_momentum(at, body))), column, 0)


@inline
def _accumulate(system: BandedSystem, count: int, residual: float, weight: float) -> None:
    band, indices, values = system.band, system.indices, system.values
    for i in range(count):
        first, weighted = indices[i], weight * values[i]
        system.gradient[first] += weighted * residual
        for j in range(i, count):
            band[first, np.uint64(indices[j] - first)] += weighted * values[j]


@inner
def _add_row(system: BandedSystem, frame: int, span: int, residual: float, weight: float, damping: float) -> None:
    """Add `system.row`, which covers `span` frames from `frame` on, and clear it. Its unknowns get `damping`."""
    count, row, slots = 0, system.row, system.slots
    for k in range(span):
        for column in range(row.shape[1]):
            if row[k, column] != 0.0:
                if slots[frame + k, column] >= 0:
                    system.indices[count], system.values[count] = slots[frame + k, column], row[k, column]
                    system.band[slots[frame + k, column], 0] += damping
                    count += 1
                row[k, column] = 0.0
    _accumulate(system, count, residual, weight)


@inline
def _add_wrench(tree: Tree, screws: Array, body: int, force: Vec, torque: Vec, row: Array) -> None:
    """row (nv,) += J^T w, for a wrench w on `body` about the world's origin."""
    while body > 0:
        row[tree.bodies[body]["column"]] += dot(force, load(screws[body], 0)) + dot(torque, load(screws[body], 3))
        body = tree.bodies[body]["parent"]


@kernel
def add_projections(
    system: BandedSystem, tree: Tree, poses: Array, screws: Array, bodies: Array, vectors: Array, targets: Array
) -> None:
    """Rows u . v - c, where v is a point or a direction fixed in a body.

    `vectors` (k, 4) are homogeneous, in `bodies` (k,). `targets` (frames, k, 5) holds u, c and the weight.
    """
    for frame in range(len(poses)):
        for k in range(len(bodies)):
            if targets[frame, k, 4] > 0.0:
                rotation, origin = load_pose(poses[frame, bodies[k]])
                v, u = rotate(rotation, load(vectors[k], 0)), load(targets[frame, k], 0)
                v = add(v, scale(vectors[k, 3], origin))
                force = u if vectors[k, 3] else ZERO
                _add_wrench(tree, screws[frame], bodies[k], force, cross(v, u), system.row[0])
                _add_row(system, frame, 1, dot(u, v) - targets[frame, k, 3], targets[frame, k, 4], 0.0)


@kernel
def add_wrenches(
    system: BandedSystem,
    tree: Tree,
    screws: Array,
    places: Array,
    wrenches: Array,
    residuals: Array,
    weights: Array,
    curvature: float,
) -> None:
    """Rows whose Jacobian is J1^T w1 + J2^T w2.

    `places` (n, 2, 2) holds each term's frame and body; the second frame is the first or the next.
    `wrenches` (n, 2, 6) are forces, then torques about the world's origin.
    Each row damps its unknowns by `curvature` |w r|, which stands in for its second derivatives.
    """
    for n in range(len(places)):
        for term in range(2):
            frame, wrench = places[n, term, 0], wrenches[n, term]
            row = system.row[frame - places[n, 0, 0]]
            _add_wrench(tree, screws[frame], places[n, term, 1], load(wrench, 0), load(wrench, 3), row)
        _add_row(
            system,
            places[n, 0, 0],
            1 + places[n, 1, 0] - places[n, 0, 0],
            residuals[n],
            weights[n],
            curvature * abs(weights[n] * residuals[n]),
        )


@kernel
def add_rows(system: BandedSystem, frames: Array, jacobians: Array, residuals: Array, weights: Array) -> None:
    """Rows with any Jacobian (n, 3, nv) in three `frames` (n, 3). Each of those is the one before it, or the next."""
    for n in range(len(frames)):
        for k in range(3):
            for column in range(system.row.shape[1]):
                system.row[frames[n, k] - frames[n, 0], column] += jacobians[n, k, column]
        _add_row(system, frames[n, 0], 1 + frames[n, 2] - frames[n, 0], residuals[n], weights[n], 0.0)


@kernel
def add_com_differences(system: BandedSystem, coms: Array, residuals: Array, weights: Array) -> None:
    """Rows on the second differences of the centre of mass. `residuals` and `weights` are (frames - 2, 3)."""
    # These rows fill the band, and their unknowns are consecutive: without `_add_row`'s indices the sums vectorise.
    x, y, z = np.empty_like(system.values), np.empty_like(system.values), np.empty_like(system.values)
    for frame in range(len(residuals)):
        count, last = 0, 0
        for k in range(3):
            for column in range(system.row.shape[1]):
                if system.slots[frame + k, column] >= 0:
                    x[count], y[count], z[count] = scale(STENCILS[2, k], load(coms[frame + k, 1 + column], 0))
                    count, last = count + 1, system.slots[frame + k, column]
        for i in range(count):
            slot = last + 1 - count + i
            a, b, c = weights[frame, 0] * x[i], weights[frame, 1] * y[i], weights[frame, 2] * z[i]
            system.gradient[slot] += dot((a, b, c), load(residuals[frame], 0))
            band, xs, ys, zs = system.band[slot], x[i:], y[i:], z[i:]
            for j in range(count - i):
                band[j] += a * xs[j] + b * ys[j] + c * zs[j]


@kernel
def add_differences(system: BandedSystem, order: int, residuals: Array, weights: Array) -> None:
    """Rows on each coordinate's differences in time. `residuals` and `weights` are (frames - order, nv)."""
    for frame in range(len(residuals)):
        for column in range(residuals.shape[1]):
            if weights[frame, column] > 0.0:
                count = 0
                for k in range(order + 1):
                    if system.slots[frame + k, column] >= 0:
                        system.indices[count] = system.slots[frame + k, column]
                        system.values[count] = STENCILS[order, k]
                        count += 1
                _accumulate(system, count, residuals[frame, column], weights[frame, column])
