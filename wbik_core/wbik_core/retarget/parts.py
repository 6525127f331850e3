"""The parts that a human and a humanoid have in common, and small geometry on arrays of vectors."""

import re

import numpy as np

from wbik_core.arrays import Array

SIDES = ("left", "right")
LEG, ARM = ("hip", "knee", "ankle"), ("shoulder", "elbow", "wrist")
PARTS = [*(f"{side}_{part}" for side in SIDES for part in (*LEG, "foot", *ARM, "hand", "thumb")), "head"]
LIMBS = [[f"{side}_{part}" for part in limb] for limb in (LEG, ARM) for side in SIDES]  # legs first, left first
SEGMENTS = [
    f"{side} {segment}" for pair in (("thigh", "shin"), ("upper arm", "forearm")) for side in SIDES for segment in pair
]
LEGS, ARMS = slice(0, 2), slice(2, 4)  # of LIMBS
# The regions of the body that can be in contact.
REGIONS = [*(f"{side} {part}" for part in ("foot", "hand", "knee", "elbow") for side in SIDES), "seat", "back", "head"]
FEET, HANDS = slice(0, 2), slice(2, 4)  # of REGIONS
LEG_PER_ARM = 1.55  # a human's length from hip to ankle, for 1 from shoulder to wrist
UP = np.array([0.0, 0.0, 1.0])
_NEXT, _PREVIOUS = np.array([1, 2, 0]), np.array([2, 0, 1])  # axes


def words_of(name: str) -> list[str]:
    """The words of a name in lower case, without a prefix such as "mixamorig:"."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name.rpartition(":")[2])]


def leftness(*names: str) -> int:
    """How many of these names say left, less how many say right."""
    words = [word for name in names for word in words_of(name)]
    return sum(word in ("l", "left") for word in words) - sum(word in ("r", "right") for word in words)


def length(vectors: Array) -> Array:
    return np.asarray(np.sqrt(np.einsum("...i,...i", vectors, vectors)))


def unit(vectors: Array) -> Array:
    return np.asarray(vectors / np.maximum(length(vectors), 1e-12)[..., None])


def cross(a: Array, b: Array) -> Array:
    """`np.cross`, at a fifth of its cost for a single frame."""
    return np.asarray(a.take(_NEXT, -1) * b.take(_PREVIOUS, -1) - a.take(_PREVIOUS, -1) * b.take(_NEXT, -1))


def frame_from(axis: int, along: Array, other: int, towards: Array) -> Array:
    """Rotations (..., 3, 3) whose column `axis` is `along`, and whose column `other` is nearest to `towards`."""
    first, sign = unit(along + 1e-11), 1.0 if (other - axis) % 3 == 1 else -1.0
    third = unit(cross(first, towards + np.array([1e-9, -2e-9, 3e-9])))
    result = np.empty((*third.shape, 3))
    result[..., axis], result[..., other], result[..., 3 - axis - other] = first, cross(third, first), sign * third
    return result


def about_y(angle: Array) -> Array:
    """Rotations (..., 3, 3) that tip the x axis down by `angle`."""
    result = np.zeros((*np.shape(angle), 3, 3))
    result[..., 0, 0] = result[..., 2, 2] = np.cos(angle)
    result[..., 0, 2], result[..., 2, 0], result[..., 1, 1] = np.sin(angle), -np.sin(angle), 1.0
    return result


def nearest_axis(vector: Array) -> Array:
    index = np.argmax(np.abs(vector))
    return np.asarray(np.eye(3)[index] * np.sign(vector[index]))
