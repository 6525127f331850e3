"""A human's motion as it was captured: any axes, any unit."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from wbik_core.arrays import Array
from wbik_core.errors import InputError
from wbik_core.motion.motion import checked_rate
from wbik_core.transforms import as_array

MAX_BODIES, MAX_FRAMES = 1000, 2_000_000
LARGEST = 1e9
POSITIONS, RATES = ("positions", "joints"), ("fps", "mocap_frame_rate", "mocap_framerate", "frame_rate", "framerate")

# The body joints that SMPL, SMPL-H and SMPL-X share, which come first in their arrays, with their parents.
SMPL_BODY = {
    **{"pelvis": -1, "left_hip": 0, "right_hip": 0, "spine1": 0, "left_knee": 1, "right_knee": 2, "spine2": 3},
    **{"left_ankle": 4, "right_ankle": 5, "spine3": 6, "left_foot": 7, "right_foot": 8, "neck": 9},
    **{"left_collar": 9, "right_collar": 9, "head": 12, "left_shoulder": 13, "right_shoulder": 14},
    **{"left_elbow": 16, "right_elbow": 17, "left_wrist": 18, "right_wrist": 19},
}
SMPL_SIZES = (22, 24, 45, 52, 55, 73, 127, 144)


@dataclass
class Clip:
    """Where a human's joints are, frame by frame.

    Attributes:
        positions: (frames, bodies, 3).
        fps: Frames a second.
        names: Each body's name.
        parents: (bodies,): each body's parent, or -1. Without them, bodies are known by their names;
            without either, the order must be SMPL's or SMPL-X's.
        rotations: (frames, bodies, 3, 3), in the world. Only the head's is used.
        object_poses: (frames, 7): `x y z qx qy qz qw` of an object that the human handles, in the same coordinates.
        notes: What the reader assumed or left out.
    """

    positions: Array
    fps: float
    names: Any = None
    parents: Any = None
    rotations: Array | None = None
    object_poses: Array | None = None
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.positions, self.fps = as_array(self.positions, "the positions"), checked_rate(self.fps, "the clip's fps")
        shape = self.positions.shape
        if len(shape) != 3 or shape[2] != 3 or not (0 < shape[0] <= MAX_FRAMES and 0 < shape[1] <= MAX_BODIES):
            raise InputError(
                f"the positions must be (1 to {MAX_FRAMES} frames, 1 to {MAX_BODIES} bodies, 3), not {shape}"
            )
        if not isinstance(self.rotations, np.ndarray | None):
            self.rotations = as_array(self.rotations, "the rotations")
        if self.rotations is not None and np.shape(self.rotations) != (*shape, 3):
            raise InputError(f"the rotations must have shape {(*shape, 3)}, not {np.shape(self.rotations)}")
        if self.names is None and self.parents is None:
            if shape[1] not in SMPL_SIZES:
                raise InputError(f"{shape[1]} bodies are not SMPL's or SMPL-X's joints: give their names or parents")
            self.names, self.parents = list(SMPL_BODY), list(SMPL_BODY.values())
            self.positions = self.positions[:, : len(SMPL_BODY)]
            self.rotations = None if self.rotations is None else self.rotations[:, : len(SMPL_BODY)]
        count = self.positions.shape[1]
        self.names = _distinct([f"body_{index}" for index in range(count)] if self.names is None else self.names, count)
        self.parents = _checked_parents(np.full(count, -1) if self.parents is None else self.parents, count)
        good = (np.abs(self.positions) < LARGEST).all(axis=2)
        if self.rotations is not None:
            good &= np.isfinite(self.rotations).all(axis=(2, 3))
        if not good.all():
            frame, body = np.argwhere(~good)[0]
            raise InputError(f"{self.names[body]!r} is not finite, or is too far away, in frame {frame}")
        if self.object_poses is not None:
            self.object_poses = poses = as_array(self.object_poses, "the object's poses")
            if poses.shape != (shape[0], 7):
                raise InputError(f"object_poses must have shape {(shape[0], 7)}, not {poses.shape}")
            good = (np.abs(poses) < LARGEST).all(axis=1) & (np.abs(np.linalg.norm(poses[:, 3:], axis=1) - 1) < 0.01)
            if not good.all():
                raise InputError(f"object_poses is not finite, or has no unit quaternion, in frame {np.argmin(good)}")

    def frames(self, chosen: slice) -> "Clip":
        rotations = None if self.rotations is None else self.rotations[chosen]
        poses = None if self.object_poses is None else self.object_poses[chosen]
        return replace(self, positions=self.positions[chosen], rotations=rotations, object_poses=poses)

    def starts_with_calibration(self) -> bool:
        """Whether frame 0 is a pose from which the body leaps to where the motion really starts."""
        if len(self.positions) < 3:
            return False
        hops = np.linalg.norm(np.diff(self.positions[:7], axis=0), axis=2).max(axis=1)
        return bool(hops[0] > max(5 * hops[1:].max(), 0.05 * np.ptp(self.positions[1], axis=0).max()))


def first_of(arrays: Mapping[str, Array], *keys: str) -> Any:
    return next((arrays[key] for key in keys if key in arrays), None)


def frame_rate(arrays: Mapping[str, Array], fps: float | None) -> Any:
    """`fps`, or else the rate that an NPZ gives."""
    rate = first_of(arrays, *RATES) if fps is None else np.array(fps)
    if rate is None or rate.size != 1:
        raise InputError("there is no single number `fps`: add one, or give the clip's rate")
    return rate.item()


def read_positions(arrays: Mapping[str, Array], fps: float | None) -> Clip:
    """A clip from an NPZ's `positions`, `fps`, and optionally `names` and `parents`. `fps` overrides the file's."""
    if (positions := first_of(arrays, *POSITIONS)) is None:
        raise InputError(f"there is no array of joint `positions` or SMPL `poses` among {', '.join(arrays) or 'none'}")
    names, parents = first_of(arrays, "names", "joint_names"), arrays.get("parents")
    return Clip(positions, frame_rate(arrays, fps), names, parents, None, arrays.get("object_poses"))


def _distinct(names: Any, count: int) -> list[str]:
    if np.shape(names) != (count,):
        raise InputError(f"there must be a name for each of the {count} bodies")
    result: dict[str, None] = {}
    for index, name in enumerate(np.asarray(names).astype(str).tolist()):
        result[f"{name}#{index}" if name in result else name] = None
    return list(result)


def _checked_parents(given: Any, count: int) -> Array:
    parents = as_array(given, "the parents")
    parents[parents == 2**32 - 1] = -1  # as SMPL's tables have it
    if parents.shape != (count,) or not np.isin(parents, np.arange(-1, count)).all():
        raise InputError(f"the parents must be {count} indices of bodies, or -1")
    ancestors = np.append(parents, -1).astype(int)
    for _ in range(count.bit_length()):
        ancestors = ancestors[ancestors]
    if (ancestors >= 0).any():
        raise InputError("the parents form a loop")
    return parents.astype(int)
