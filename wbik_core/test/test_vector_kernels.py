"""The hand-vectorised operations and the pose kernels, against NumPy and Pinocchio."""

import numba
import numpy as np
import pinocchio as pin
import pytest

from wbik_core import WbikError
from wbik_core.kernels._numba.simd import add_scaled, inner_product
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
