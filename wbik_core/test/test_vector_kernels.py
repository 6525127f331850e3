"""The hand-vectorised operations and the pose kernels, against NumPy and Pinocchio."""

import numba
import numpy as np
import pinocchio as pin
import pytest
from scipy.linalg import null_space

from wbik_core import WbikError
from wbik_core.kernels._numba.simd import add_scaled, inner_product
from wbik_core.kernels.hierarchy import nullspace
from wbik_core.kernels.math import linear
from wbik_core.transforms import blend, displaced, displacement, make_pose


@numba.njit
def both(a, b):
    product = inner_product(a, b)
    add_scaled(-3, a, b)
    return product


def test_every_length_and_alignment_is_read_and_written_to_its_end_and_no_further():
    rng = np.random.default_rng(0)
    for length in range(20):
        for start in range(4):
            a, b = rng.normal(size=(2, 30))
            a[start + length :] = np.nan
            part, expected = a[start : start + length], b.copy()
            expected[1 : 1 + length] -= 3 * part
            assert part @ b[1 : 1 + length] == pytest.approx(both(part, b[1:]), abs=1e-13)
            assert b == pytest.approx(expected, abs=1e-14)


def test_a_vector_with_gaps_is_refused_when_compiling():
    with pytest.raises(numba.TypingError):
        both(np.zeros(8)[::2], np.zeros(8))


def test_poses_are_made_moved_and_blended_as_pinocchio_does():
    rng = np.random.default_rng(0)
    for _ in range(50):
        point, quaternion, change, share = (
            rng.normal(size=3),
            rng.normal(size=4),
            rng.uniform(-1.7, 1.7, 6),
            rng.random(),
        )
        start = make_pose(point, quaternion * 10.0 ** rng.integers(-3, 200))
        assert start == pytest.approx(
            pin.XYZQUATToSE3(np.r_[point, quaternion / np.linalg.norm(quaternion)]).homogeneous
        )
        end = displaced(start, change)
        assert displacement(start, end) == pytest.approx(change)
        expected = pin.SE3(pin.exp3(share * change[3:]) @ start[:3, :3], point + share * change[:3]).homogeneous
        assert blend(start, end, share) == pytest.approx(expected)


def test_an_array_of_another_shape_never_reaches_a_kernel():
    with pytest.raises(WbikError, match="shape"):
        displaced(np.eye(3), np.zeros(6))


@numba.njit
def products(matrix, rows, start, x, factors):
    product, combination = np.full(len(factors) + 1, np.nan), np.ones(len(x) + 1)
    linear.row_products(matrix, rows, start, x, product[:-1])
    linear.add_combination(matrix, rows, start, factors, combination[:-1])
    return product, combination


@numba.njit
def outer_and_cholesky(matrix, rows, factors, x, square, size):
    linear.add_outer(matrix, rows, -2.0, factors, x)
    linear.cholesky(square, size)


def sparse(rng, *shape):
    return rng.normal(size=shape) * (rng.random(shape) < rng.choice([0.0, 0.2, 1.0]))


@pytest.mark.parametrize("listed", [False, True])
def test_products_of_sparse_blocks_of_every_size_are_those_of_numpy(listed):
    rng = np.random.default_rng(0)
    for _ in range(500):
        count, length, start = rng.integers(0, 12, 3)
        rows = rng.permutation(12)[:count] if listed else np.arange(count)
        matrix, block, x, factors = (
            np.full((12, 24), np.nan),
            sparse(rng, count, length),
            sparse(rng, length),
            sparse(rng, count),
        )
        matrix[rows, start : start + length] = block
        product, combination = products(matrix, rows if listed else None, start, x, factors)
        assert product == pytest.approx([*block @ x, np.nan], nan_ok=True)
        assert combination == pytest.approx([*1 + factors @ block, 1])


def test_outer_products_and_cholesky_factors_are_those_of_numpy():
    rng = np.random.default_rng(0)
    for _ in range(300):
        size, length = rng.integers(0, 12, 2)
        rows, factors, x = rng.permutation(12)[:size], sparse(rng, size), sparse(rng, length)
        matrix, expected = np.ones((2, 12, 12))
        expected[rows, :length] -= 2 * np.outer(factors, x)
        root, square = sparse(rng, size, size), np.full((12, 12), np.nan)
        definite = root @ root.T + np.eye(size)
        square[:size, :size] = np.where(np.tri(size), definite, np.nan)
        outer_and_cholesky(matrix, rows, factors, x, square, size)
        assert matrix == pytest.approx(expected)
        factor = np.tril(square[:size, :size], -1) + np.diag(1 / square.diagonal()[:size])
        assert factor == pytest.approx(np.linalg.cholesky(definite))
        assert np.isnan(square).sum() == square.size - size**2


@pytest.mark.parametrize("trunk", [0, 2])
def test_each_level_of_a_tree_is_solved_in_the_null_space_of_those_above(trunk):
    rng = np.random.default_rng(trunk)
    for _ in range(15):
        limb_of = np.r_[np.full(trunk, -1), np.sort(rng.integers(0, 4, 13))]
        nv, limbs = len(limb_of), rng.integers(0, 4, (12, 1))
        jacobian = rng.normal(size=(12, nv)) * ((limb_of == limbs) | (limb_of < 0))
        space, free = nullspace.new_null_space(12, nv), rng.random(nv) < 0.9
        info, span, held = np.rec.fromarrays([rng.random(12)], names="weight"), space.span[0], np.eye(nv)[~free]
        nullspace.reset_basis(space, np.zeros(nv), 1.0 * free)
        for level, rows in enumerate(np.split(rng.permutation(12), 3)):
            uniform, force, move = rng.random() < 0.5, rng.normal(size=nv), np.zeros(nv)
            space.chosen[:4], span["rows"], span["damping"] = rows, 4, 0.1
            space.joint_damping[:] = rng.random(nv) * (not uniform)
            nullspace.split_basis(space, jacobian, level == 2)
            nullspace.factor_hessian(space, info, uniform)
            nullspace.apply_inverse(space, force, move)
            basis = null_space(np.vstack([held, np.zeros(nv)]))
            hessian = jacobian[rows].T * info["weight"][rows] @ jacobian[rows] + np.diag(0.1 + space.joint_damping)
            assert move == pytest.approx(basis @ np.linalg.solve(basis.T @ hessian @ basis, basis.T @ force), abs=1e-9)
            held, span["first"] = np.vstack([held, jacobian[rows]]), span["first"] + span["rank"]
        if not trunk:
            assert all(len(set(limb_of[vector[:nv] != 0])) == 1 for vector in space.basis[: span["last"]])
