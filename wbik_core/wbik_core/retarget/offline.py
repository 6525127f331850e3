"""Retarget a whole clip."""

import time
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from wbik_core.arrays import Array
from wbik_core.errors import InputError
from wbik_core.files import PathLike
from wbik_core.model.robot import Robot
from wbik_core.motion.contacts import intervals
from wbik_core.motion.exports import save_motion
from wbik_core.motion.motion import Motion, checked_rate
from wbik_core.retarget.human.clip import MAX_FRAMES, Clip, resample, smoothed
from wbik_core.retarget.human.foot_contacts import detect_contacts, floor_heights
from wbik_core.retarget.human.readers import load_clip
from wbik_core.retarget.mapping import Mapping
from wbik_core.retarget.pairing import MARGIN, Pairing, as_mapping, as_robot, humanoid_of, pair
from wbik_core.retarget.parts import frame_from
from wbik_core.retarget.quality import Quality, measure_quality
from wbik_core.retarget.robot.humanoid import Humanoid
from wbik_core.retarget.tracking.targets import ScaledTargets, scale_targets

CHUNK = 500  # frames whose targets are laid out at a time
DESCENT = 0.04  # metres by which a foot may come down in the last thirtieth of a second of its swing


@dataclass
class Result:
    """Attributes:
    contacts: (frames, 2): whether the left and the right foot stand.
    seconds: The processor time from the clip's positions to the motion.
    """

    motion: Motion
    mapping: Mapping
    contacts: Array = field(repr=False)
    seconds: float
    _humanoid: Humanoid = field(repr=False)
    _directions: Array = field(repr=False)
    _stands: Array = field(repr=False)

    @cached_property
    def quality(self) -> Quality:
        """Measured on the motion, when first asked for."""
        return measure_quality(self._humanoid, self.motion, self._directions, self._stands)

    def summary(self) -> dict[str, Any]:
        """The quality and the mapping's notes, as JSON can hold them."""
        quality = self.quality
        extras = {"direction_error": quality.direction_error, "faults": quality.faults, "notes": self.mapping.notes}
        extras["clearance"] = quality.clearance if quality.nearest_pair else None
        return {"frames": len(self.motion.q), **vars(quality), **extras}

    def save(self, path: PathLike) -> None:
        """Write the motion in the format that the path's suffix names: .csv, .pkl, .npz or .rosbag."""
        save_motion(self.motion, path, contacts=self.contacts, root_link=self._humanoid.robot.root_link)


def retarget(
    clip: Clip | PathLike,
    robot: Robot | PathLike,
    *,
    fps: float = 30.0,
    mapping: Mapping | PathLike | None = None,
    margin: float = MARGIN,
    shapes: PathLike | None = None,
) -> Result:
    """Turn a human's motion into a humanoid's.

    Args:
        clip: A `Clip`, or the path of a BVH or NPZ file.
        robot: A `Robot` with a floating base, a URDF's path, or an example robot's name. A `Robot`
            is measured once, so pass the same one for many clips.
        fps: The rate of the result.
        mapping: A `Mapping` or its file. What it leaves out is found by itself.
        margin: Metres to keep between the robot's collision shapes.
        shapes: A file of collision shapes, in place of those fitted to the URDF.
    """
    fps, given = checked_rate(fps, "fps"), as_mapping(mapping)
    clip = clip if isinstance(clip, Clip) else load_clip(clip)
    return retarget_to(clip, humanoid_of(as_robot(robot), given, margin, shapes), given, fps)


def retarget_to(clip: Clip, humanoid: Humanoid, given: Mapping, fps: float) -> Result:
    """`retarget`, for a robot that is measured already."""
    began = time.process_time()
    skips = clip.starts_with_calibration()
    clip = clip.frames(slice(1, None)) if skips else clip
    count = int((len(clip.positions) - 1) * fps / clip.fps + 1e-3) + 1
    if count > MAX_FRAMES:
        raise InputError(f"the motion would have more than {MAX_FRAMES} frames")
    pairing = pair(clip, humanoid, given)
    actor, follower = pairing.actor, pairing.follower(fps)
    actor.mapping.notes += ["frame 0 is a calibration pose, and is left out"] * skips

    at, figure, stands = plan(pairing, clip, np.arange(count) * clip.fps / fps, fps)
    down = _with_time_to_land(figure, stands, max(1, round(fps / 30)))
    q, contacts = np.empty((count, humanoid.robot.nq)), np.empty((count, 2), bool)
    q[0], contacts[0] = follower.start(figure, stands[0]), [foot.stands for foot in follower.feet]
    for first in range(1, count, CHUNK):
        frames = slice(first, first + CHUNK)
        q[frames], contacts[frames] = follower.follow(ScaledTargets(*(array[frames] for array in figure)), down[frames])
    motion = Motion(fps, list(humanoid.robot.joint_names), q, pairing.scale * at, clip.parents, clip.names)
    motion.foot_contacts = contacts
    return Result(motion, actor.mapping, contacts, time.process_time() - began, humanoid, figure.directions, stands)


def plan(pairing: Pairing, clip: Clip, places: Array, rate: float) -> tuple[Array, ScaledTargets, Array]:
    """The human's positions, the figure and the contacts, at these fractional frames of the clip."""
    at = pairing.actor.place(resample(smoothed(clip.positions, clip.fps / rate), places))
    if (heads := pairing.actor.head(clip.rotations) if pairing.head else None) is not None:
        heads = resample(smoothed(heads, clip.fps / rate), places)
        heads = frame_from(0, heads[..., 0], 1, heads[..., 1])
    at[..., 2] -= floor_heights(pairing.actor, at, rate)[:, None]
    stands, heights = detect_contacts(pairing.actor, at, rate)
    return at, scale_targets(pairing.actor, pairing.humanoid, at, heads, heights), stands


def _with_time_to_land(figure: ScaledTargets, stands: Array, lead: int) -> Array:
    """The frames in which each foot comes down or stands. Its swing is hurried to end `lead` frames before."""
    down = stands.copy()
    for side in range(2):
        for start, stop in intervals(~stands[:, side]):
            if stop == len(stands):
                continue
            down[max(stop - lead + 1, start) : stop, side] = True
            frames = np.arange(start, stop + 1)
            hurried = np.interp(frames, [start - 1, max(stop - lead, start)], [start - 1, stop])
            figure.ankles[frames, side, :2] = resample(figure.ankles[:, side, :2], np.maximum(hurried, 0))
            highest = np.maximum((stop - frames) / lead, 1) * DESCENT
            figure.heights[frames, side] = np.minimum(figure.heights[frames, side], highest)
    return down
