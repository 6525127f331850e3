"""Play a clip's head, wrists and fingers as a headset would report them."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.spatial.transform import Rotation, RotationSpline

from wbik_core.arrays import Array
from wbik_core.errors import InputError
from wbik_core.files import PathLike
from wbik_core.retarget.hands.keypoints import clip_keypoints, wrist_axes
from wbik_core.retarget.human.clip import Clip
from wbik_core.retarget.human.model import HumanModel
from wbik_core.retarget.human.readers import load_clip
from wbik_core.retarget.mapping import Mapping
from wbik_core.retarget.parts import SIDES, UP, cross, frame_from, length, unit
from wbik_core.retarget.teleop import operator as proportions
from wbik_core.retarget.teleop.recording import Reading, load_recording

RATE = 90.0  # frames a second
STANDING, LEAD_IN = 1.0, 2.0  # seconds of standing upright for calibration, and of moving from there to the clip
ANKLE_HEIGHT = 0.039  # in the operator's height
LEVER = 0.2  # metres: a rotation's noise moves a point this far away as much as the position's does
DROPOUT_TIME = 0.05, 0.4  # seconds
RELAXED_FOREARM = unit(np.array([1.0, 0.0, -0.5]))  # in the chest; the back of the hand is then outwards


class ClipTracker:
    """A clip's human at some height, in ROS's axes with the floor at zero. They stand upright, then act the clip.

    Args:
        height: In metres.
        speed: A factor on the clip's.

    Attributes:
        duration: Seconds in all. The clip begins at `begins`.
    """

    def __init__(self, clip: Clip, height: float = proportions.USUAL_HEIGHT, speed: float = 1.0) -> None:
        if not (proportions.HEIGHTS[0] <= height <= proportions.HEIGHTS[1] and 0.01 <= speed <= 10):
            raise InputError(
                "the height must be from {} to {} m, and the speed from 0.01 to 10".format(*proportions.HEIGHTS)
            )
        clip = clip.frames(slice(int(clip.starts_with_calibration()), None))
        human = HumanModel(clip, Mapping())
        at = human.place(clip.positions)
        trunk = (at[:, human.limbs[2:, 0]] - at[:, human.limbs[:2, 0]]).mean(axis=1)
        size = height * (proportions.SHOULDER_HEIGHT - ANKLE_HEIGHT) / (1 + np.quantile(length(trunk), 0.9))
        arms = size * at[:, human.limbs[2:]]
        chest = frame_from(2, trunk, 1, arms[:, 0, 0] - arms[:, 1, 0])
        turned = human.head(clip.rotations)
        heads = chest if turned is None else turned
        neck = arms[:, :, 0].mean(axis=1) + (proportions.NECK_HEIGHT - proportions.SHOULDER_HEIGHT) * height * unit(
            trunk
        )
        poses = {"head": (neck - heads @ proportions.NECK_IN_HEAD * height, heads)}
        self.begins = STANDING + LEAD_IN
        times = self.begins + np.arange(len(at)) / (clip.fps * speed)
        self.duration, self._keypoints = float(times[-1]), dict[str, CubicSpline]()
        for index, side in enumerate(SIDES):
            if (keypoints := clip_keypoints(clip, clip.names[human.limbs[2 + index, 2]])) is None:
                axes = chest @ _untwisted(np.einsum("tji,tj->ti", chest, arms[:, index, 2] - arms[:, index, 1]), side)
            else:
                axes = wrist_axes(keypoints := size * human.place(keypoints), side)
                self._keypoints[side] = CubicSpline(np.r_[0, times], np.r_[keypoints[:1], keypoints], bc_type="clamped")
            poses[side] = arms[:, index, 2], axes
        self._paths = {
            part: (CubicSpline(times, p), RotationSpline(times, Rotation.from_matrix(r)))
            for part, (p, r) in poses.items()
        }
        facing = frame_from(2, UP, 1, chest[0, :, 1])
        eyes = at[0, human.limbs[:2, 0]].mean(axis=0) * size * (1, 1, 0) + proportions.NECK_HEIGHT * height * UP
        self._upright = eyes - facing @ proportions.NECK_IN_HEAD * height, Rotation.from_matrix(facing)

    def poses(self, part: str, times: Array) -> Array:
        """(n, 7): the true `x y z qx qy qz qw` of the "head" or the "left" or "right" wrist."""
        inside = np.clip(times, self.begins, self.duration)
        positions, rotations = (path(inside) for path in self._paths[part])
        if part == "head":
            share = np.clip((self.begins - times) / LEAD_IN, 0, 1)[:, None]
            share = share**2 * (3 - 2 * share)
            positions += share * (self._upright[0] - positions)
            rotations = Rotation.from_rotvec(share * (self._upright[1] * rotations.inv()).as_rotvec()) * rotations
        return np.hstack([positions, rotations.as_quat()])

    def readings(self, *, noise: float = 0.0, dropouts: float = 0.0, seed: int = 0) -> Iterator[Reading]:
        """In order of time. Both clutches engage after the standing.

        Args:
            noise: The standard deviation of each coordinate, in metres.
            dropouts: How many times a second each part is lost, for 0.05 to 0.4 s.
        """
        if not (0 <= noise <= 1 and 0 <= dropouts <= 10):
            raise InputError("the noise must be from 0 to 1 m, and the dropouts from 0 to 10 a second")
        rng, times = np.random.default_rng(seed), np.arange(0.0, self.duration, 1 / RATE)
        poses, seen = {part: self.poses(part, times) for part in self._paths}, {}
        for part, pose in poses.items():
            pose[:, :3] += rng.normal(0, noise, (len(times), 3))
            shake = Rotation.from_rotvec(rng.normal(0, noise / LEVER, (len(times), 3)))
            pose[:, 3:], seen[part] = (shake * Rotation.from_quat(pose[:, 3:])).as_quat(), np.ones(len(times), bool)
            for start in rng.uniform(self.begins, self.duration, rng.poisson(dropouts * (self.duration - self.begins))):
                seen[part] &= (times < start) | (times > start + rng.uniform(*DROPOUT_TIME))
        for index, time in enumerate(times.tolist()):
            if index == round(STANDING * RATE):
                yield from (Reading(time, "clutch", side, True) for side in SIDES)
            for part in (part for part in poses if seen[part][index]):
                yield Reading(time, "pose", part, poses[part][index])
                if part in self._keypoints:
                    points = self._keypoints[part](max(time, self.begins))
                    yield Reading(time, "keypoints", part, points + rng.normal(0, noise, (21, 3)))


def load_readings(path: PathLike, **options: float) -> tuple[dict[str, Any] | None, Iterable[Reading]]:
    """A recording's settings and readings; or None and a clip's, with the options of `ClipTracker`."""
    if Path(path).suffix.lower() == ".jsonl":
        if options:
            raise InputError(f"{min(options)} is for a clip, and {path} is a recording")
        return load_recording(path)
    noise, dropouts = options.pop("noise", 0.0), options.pop("dropouts", 0.0)
    return None, ClipTracker(load_clip(path), **options).readings(noise=noise, dropouts=dropouts)


def _untwisted(forearms: Array, side: str) -> Array:
    """A wrist's axes, for a clip that has none: those of a relaxed hand, swung the shortest way to each forearm."""
    relaxed, along = (
        frame_from(0, RELAXED_FOREARM, 2, np.array([0.0, 1.0 if side == "left" else -1.0, 0.0])),
        unit(forearms),
    )
    halves = np.column_stack([cross(RELAXED_FOREARM, along), 1.0001 + along @ RELAXED_FOREARM])
    return np.asarray(Rotation.from_quat(halves).as_matrix() @ relaxed)
