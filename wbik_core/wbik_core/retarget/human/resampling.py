"""Filter a clip's noise, and take its values at another rate without adding roughness."""

import math

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.linalg import solveh_banded
from scipy.ndimage import gaussian_filter1d

from wbik_core.arrays import Array

NOISE = 0.002  # of the body's size: at 30 frames a second, this much noise is filtered from CUTOFF on
CUTOFF = 7.0  # Hz
LEAST_RATE = 23.0  # with fewer frames a second, fast motion cannot be told from noise


def denoised(positions: Array, rate: float, smoothing: float) -> Array:
    """`positions` (frames, bodies, 3) after a Whittaker filter whose strength grows with the variance of their noise.

    The noise is estimated from the median sixth difference, so a clean capture is returned as it is.
    """
    count, sample = len(positions), positions[:2000]
    if count < 12 or rate < LEAST_RATE:
        return positions
    noise = np.median(np.abs(np.diff(sample, 6, axis=0))) / (0.6745 * math.comb(12, 6) ** 0.5)
    size = np.median(np.linalg.norm(np.ptp(sample, axis=1), axis=1))
    strength = smoothing * min(noise / (NOISE * size + 1e-300), 10.0) ** 2 * 30 / rate
    if strength < 0.05:
        return positions
    stencil, band = np.array([1.0, -2.0, 1.0]), np.zeros((3, count))
    for offset, start in ((0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (2, 0)):
        band[offset, start : start + count - 2] += stencil[start] * stencil[start + offset]
    band *= strength * (rate / (2 * np.pi * CUTOFF)) ** 4
    band[0] += 1.0
    return np.asarray(solveh_banded(band, positions.reshape(count, -1), lower=True).reshape(positions.shape))


def resample(values: Array, stride: float, count: int) -> Array:
    """`values` (frames, ...) at the `count` fractional frames 0, stride, 2 stride...

    Frequencies that a longer stride would alias are filtered out first. A spline then leaves no corners.
    """
    if len(values) == 1:
        return np.repeat(values, count, axis=0)
    if stride > 1.5:  # an odd reflection keeps the velocity at the ends
        reach = min(round(stride) + 1, len(values) - 1)
        padded = np.pad(values, [(reach, reach)] + [(0, 0)] * (values.ndim - 1), mode="reflect", reflect_type="odd")
        values = gaussian_filter1d(padded, 0.5 * stride, axis=0, mode="nearest", truncate=2.0)[reach:-reach]
    places = np.minimum(np.arange(count) * stride, len(values) - 1)
    if np.array_equal(places, places.round()):
        return values[places.astype(int)]
    columns = values.reshape(len(values), -1).T
    splined = [
        CubicSpline(np.arange(len(values)), part.T)(places)
        for part in np.array_split(columns, 1 + columns.size // 10**6)
        if len(part)
    ]
    return np.hstack(splined).reshape(count, *values.shape[1:])
