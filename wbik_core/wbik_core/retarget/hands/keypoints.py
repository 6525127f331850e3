"""A human hand's keypoints: the trackers' layouts, and those of a clip's skeleton.

wbik's own layout is MediaPipe's: the wrist, then four points from base to tip for each of the thumb, the index, the
middle, the ring and the little finger.
"""

import numpy as np
from numpy.typing import ArrayLike

from wbik_core.arrays import Array
from wbik_core.errors import InputError
from wbik_core.kernels import all_finite
from wbik_core.retarget.human.clip import Clip
from wbik_core.retarget.parts import cross, frame_from, leftness, length, unit, words_of
from wbik_core.transforms import as_array

WRIST, THUMB_TIP, INDEX_KNUCKLE, INDEX_TIP, MIDDLE_KNUCKLE, LITTLE_KNUCKLE = 0, 4, 5, 8, 9, 17
FINGERS = (("thumb",), ("index",), ("middle",), ("ring",), ("pinky", "little"))
LAST_BONE = 0.85  # the length of a finger's last bone, for 1 of the bone before
LARGEST_HAND = 0.5  # metres from the wrist to any keypoint

_WEBXR = np.setdiff1d(np.arange(25), [5, 10, 15, 20])  # it adds each finger's metacarpal; OpenXR, the palm before all
_LAYOUTS = {21: np.arange(21), 25: _WEBXR, 26: _WEBXR + 1}


def as_keypoints(value: ArrayLike, what: str = "the keypoints") -> Array:
    """A checked (21, 3) copy of MediaPipe's 21, WebXR's 25 or OpenXR's 26 keypoints, relative to the wrist."""
    points = as_array(value, what)
    if points.shape[1:] != (3,) or len(points) not in _LAYOUTS:
        raise InputError(
            f"{what} must have shape (21, 3) as MediaPipe's, (25, 3) as WebXR's or (26, 3) as OpenXR's, "
            f"not {points.shape}"
        )
    points = points if len(points) == len(_LAYOUTS[21]) else points[_LAYOUTS[len(points)]]
    if not all_finite(points.reshape(-1)):
        raise InputError(f"{what} are not finite")
    points -= points[WRIST].copy()
    if not 0 < (span := np.abs(points).max()) < LARGEST_HAND:
        raise InputError(f"{what} reach {span:.3g} m from the wrist, which no hand does; they must be in metres")
    return points


def wrist_axes(keypoints: Array, side: str) -> Array:
    """Rotations (..., 3, 3) of (..., 21, 3) keypoints, with x along the hand and z out of its back."""
    along = keypoints[..., MIDDLE_KNUCKLE, :] - keypoints[..., WRIST, :]
    across = keypoints[..., INDEX_KNUCKLE, :] - keypoints[..., LITTLE_KNUCKLE, :]
    return frame_from(0, along, 2, cross(along, across) * (1 if side == "right" else -1))


def clip_keypoints(clip: Clip, wrist: str) -> Array | None:
    """The (frames, 21, 3) keypoints of the hand at the body `wrist`, in the clip's unit; None if it has no fingers.

    Fingers are known by their names. A skeleton that ends at the last joints gets tips that continue each bend.
    """
    side, at = leftness(wrist), clip.positions
    points = [at[:, [clip.names.index(wrist)]]]
    for spellings in FINGERS:
        named = [(index, words_of(name)) for index, name in enumerate(clip.names) if leftness(name) == side]
        bodies = [index for index, words in named if set(spellings) & set(words) and not {"toe", "foot"} & set(words)]
        if not side or len(bodies) < 3:
            return None
        finger = at[:, bodies[-4:]]
        if finger.shape[1] == 3:
            first, second = finger[:, 1] - finger[:, 0], finger[:, 2] - finger[:, 1]
            mirrored = 2 * unit(second) * np.sum(unit(first) * unit(second), axis=1, keepdims=True) - unit(first)
            tip = finger[:, 2] + LAST_BONE * length(second)[:, None] * unit(mirrored + 0.5 * unit(second))
            finger = np.concatenate([finger, tip[:, None]], axis=1)
        points.append(finger)
    return np.concatenate(points, axis=1)
