"""Time a path under velocity and acceleration limits."""

import math

from wbik_core.arrays import Array
from wbik_core.kernels._numba.jit import inline, kernel

TURNING = 0.7  # the most of an acceleration limit that the path's curvature may take; the rest changes the speed


@inline
def _max_path_acceleration(tangent: Array, curvature: Array, squared: float, acceleration: Array) -> float:
    """The largest |s''| at the squared speed s'^2, from |q_s s'' + q_ss s'^2| <= acceleration."""
    most = math.inf
    for j in range(len(tangent)):
        most = min(most, max(acceleration[j] - abs(curvature[j]) * squared, 0.0) / (abs(tangent[j]) + 1e-12))
    return most


@kernel
def time_path(tangents: Array, curvatures: Array, velocity: Array, acceleration: Array, squared: Array) -> None:
    """squared (n,) = s'^2 along a path q(s), from rest to rest, by a forward and a backward pass.

    `tangents` and `curvatures` (n, m) are q_s and q_ss at s = 0, 1, ..., and the limits are (m,).
    """
    last = len(squared) - 1
    for i in range(last + 1):
        squared[i] = 1e30 if 0 < i < last else 0.0
        for j in range(len(velocity)):
            turning = TURNING * acceleration[j] / (abs(curvatures[i, j]) + 1e-12)
            squared[i] = min(squared[i], (velocity[j] / (abs(tangents[i, j]) + 1e-12)) ** 2, turning)
    for k in range(2 * last):
        here, there = (k, k + 1) if k < last else (2 * last - k, 2 * last - k - 1)
        gain = _max_path_acceleration(tangents[here], curvatures[here], squared[here], acceleration)
        ahead = min(squared[there], squared[here] + 2.0 * gain)
        gain = min(gain, _max_path_acceleration(tangents[there], curvatures[there], ahead, acceleration))
        squared[there] = min(squared[there], squared[here] + 2.0 * gain)
