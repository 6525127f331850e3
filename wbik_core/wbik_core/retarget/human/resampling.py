"""Take a clip's values at another rate, without adding roughness."""

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.ndimage import gaussian_filter1d

from wbik_core.arrays import Array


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
