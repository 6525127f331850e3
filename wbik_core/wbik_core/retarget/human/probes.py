"""Spheres at a human's joints that stand in for the body's surface, and its centre of mass. Lengths are in legs."""

import numpy as np

from wbik_core.arrays import Array
from wbik_core.retarget.parts import LIMBS, REGIONS, SIDES, length, unit

# Each sphere's region and radius, for a leg of 1. Those of the feet are calibrated where the clip shows them flat.
_PROBES = [
    *((f"{side} foot", radius) for side in SIDES for radius in (0.08, 0.02)),  # ankle, toe
    *((f"{side} hand", radius) for side in SIDES for radius in (0.045, 0.03, 0.015)),  # wrist, knuckle, fingers
    *((f"{side} knee", 0.065) for side in SIDES),
    *((f"{side} elbow", 0.05) for side in SIDES),
    *[("seat", 0.11)] * 2,  # hips
    *[("back", 0.08)] * 2,  # shoulders
    ("back", 0.13),  # chest
    ("head", 0.11),
]
PROBE_REGIONS = np.array([REGIONS.index(region) for region, _ in _PROBES])
PROBE_RADII = np.array([radius for _, radius in _PROBES])
# The share of the mass at each joint of a leg and of an arm. The head's is counted at the shoulders.
_MASSES = np.array([(0.17, 0.075, 0.03)] * 2 + [(0.185, 0.025, 0.015)] * 2)
SPAN = 0.033  # seconds over which velocities are taken


def probe_positions(bodies: dict[str, int], positions: Array) -> Array:
    """(frames, probes, 3), from the joints' `positions` (frames, bodies, 3) and each part's body."""

    def at(part: str, otherwise: str = "") -> Array:
        return positions[:, bodies[part if part in bodies else otherwise]]

    points = [at(f"{side}_{part}", f"{side}_ankle") for side in SIDES for part in ("ankle", "foot")]
    for side in SIDES:
        wrist, knuckle = at(f"{side}_wrist"), at(f"{side}_hand", f"{side}_wrist")
        points += [
            wrist,
            knuckle,
            wrist + np.minimum(1.6 * length(knuckle - wrist), 0.18)[:, None] * unit(knuckle - wrist),
        ]
    points += [at(f"{side}_{part}") for part in ("knee", "elbow", "hip", "shoulder") for side in SIDES]
    seat, neck = (points[-4] + points[-3]) / 2, (points[-2] + points[-1]) / 2
    head = unit(at("head") - neck if "head" in bodies else neck - seat)
    return np.stack([*points, 0.7 * neck + 0.3 * seat, neck + 0.25 * head], axis=1)


def center_of_mass(bodies: dict[str, int], positions: Array) -> Array:
    """(frames, 3), with an average adult's distribution of mass."""
    joints = positions[:, [[bodies[part] for part in limb] for limb in LIMBS]]
    return np.asarray(np.einsum("tlji,lj->ti", joints, _MASSES / _MASSES.sum()))


def rate_of_change(values: Array, rate: float, *, back: bool = True, ahead: bool = True) -> Array:
    """The finite difference of `values` (frames, ...) over `SPAN` before each frame, after it, or both."""
    reach = max(1, round(SPAN * rate))
    before = np.clip(np.arange(len(values)) - back * reach, 0, max(len(values) - 1 - (back + ahead) * reach, 0))
    after = np.minimum(before + (back + ahead) * reach, len(values) - 1)
    seconds = np.maximum(after - before, 1).reshape(-1, *[1] * (values.ndim - 1)) / rate
    return np.asarray((values[after] - values[before]) / seconds)


def rest_speeds(points: Array, rate: float) -> Array:
    """The speeds of `points` (frames, ..., 3) just before or just after each frame, whichever is less."""
    before, after = rate_of_change(points, rate, ahead=False), rate_of_change(points, rate, back=False)
    return np.asarray(np.minimum(length(before), length(after)))
