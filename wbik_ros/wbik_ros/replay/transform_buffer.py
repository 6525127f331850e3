"""A TF buffer for replay. It gives the answers of tf2's `BufferCore`, and needs no ROS."""

import math
from bisect import bisect_left, bisect_right
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from wbik_core.arrays import Array
from wbik_core.errors import InputError
from wbik_core.transforms import blend, inverse, make_pose
from wbik_ros.conversions import xyz, xyzw

CACHE_TIME = 10 * 10**9  # nanoseconds of history that tf2 keeps for each frame
_STAMP = attrgetter("stamp")


class TransformSample(NamedTuple):
    """A frame's pose in its parent. `stamp` is in nanoseconds, and zero for a static transform."""

    stamp: int
    parent: str
    position: tuple[float, ...]
    quaternion: tuple[float, ...]


class TransformBuffer:
    """The recent history of each frame, from the TFMessages of a bag."""

    def __init__(self, world_frame: str) -> None:
        self._world = world_frame
        self._history: dict[str, list[TransformSample]] = {}  # by child frame, oldest first
        self._static: set[str] = set()

    def add(self, _: float, message: Any, *, static: bool = False) -> None:
        """Store the transforms of a TFMessage. Like tf2, it drops invalid ones and those older than its history."""
        for entry in message.transforms:
            child, parent = entry.child_frame_id.removeprefix("/"), entry.header.frame_id.removeprefix("/")
            position, quaternion = xyz(entry.transform.translation), xyzw(entry.transform.rotation)
            is_valid = 0 < math.hypot(*quaternion) < math.inf and not any(map(math.isnan, position))
            if not (child and parent and child != parent and is_valid):
                continue
            if static or child in self._static:
                self._history[child] = []
                (self._static.add if static else self._static.remove)(child)
            stamp = 0 if static else entry.header.stamp.sec * 10**9 + entry.header.stamp.nanosec
            _insert(self._history.setdefault(child, []), TransformSample(stamp, parent, position, quaternion))

    def clear(self) -> None:
        """Forget all but the static frames."""
        self._history = {child: self._history[child] for child in self._static}

    def lookup(self, frame: str) -> tuple[Array, float]:
        """The frame's (4, 4) pose in the world frame at the latest common time, and that time in seconds.

        The latest common time is the oldest of the newest stamps on the path between the two frames. It is zero if
        the whole path is static. Each transform on the path is interpolated at that time.
        """
        up, down = self._path(frame, 0)
        time = min((stamp for child in up + down if (stamp := self._history[child][-1].stamp)), default=0)
        up, down = self._path(frame, time)
        whole, nanoseconds = divmod(time, 10**9)
        return inverse(self._compose(down, time)) @ self._compose(up, time), whole + 1e-9 * nanoseconds

    def _path(self, frame: str, time: int) -> tuple[list[str], list[str]]:
        """The frames from `frame`, and those from the world frame, up to their nearest common ancestor."""
        up, down = self._ancestors(frame, time), self._ancestors(self._world, time)
        common = next((name for name in up if name in down), None)
        if common is None:
            when = f" at {time * 1e-9:.3f} s, the time of the oldest of their newest stamps" if time else ""
            raise InputError(f"no transforms in the bag so far join it to {self._world!r}{when}")
        return up[: up.index(common)], down[: down.index(common)]

    def _ancestors(self, frame: str, time: int) -> list[str]:
        chain = {frame: None}
        while (samples := self._samples(frame, time)) and (frame := samples[0].parent) not in chain:
            chain[frame] = None
        return list(chain)

    def _samples(self, frame: str, time: int) -> list[TransformSample]:
        """The sample at a time, or the two around it, or none if it would take extrapolation. Zero is the newest."""
        history = self._history.get(frame, [])
        if not history or not time or frame in self._static:
            return history[-1:]
        if not history[0].stamp <= time <= history[-1].stamp:
            return []
        if time == history[0].stamp != history[-1].stamp:
            return history[:1]
        after = bisect_right(history, time, key=_STAMP)
        samples = history[after - 1 : after + 1]
        return samples if samples[0].stamp < time and samples[0].parent == samples[1].parent else samples[:1]

    def _compose(self, chain: list[str], time: int) -> Array:
        pose = np.eye(4)
        for frame in chain:
            samples = self._samples(frame, time)
            ends = [make_pose(s.position, s.quaternion, what=f"the transform of {frame!r}") for s in samples]
            if len(ends) == 2:
                ends = [blend(ends[0], ends[1], (time - samples[0].stamp) / (samples[1].stamp - samples[0].stamp))]
            pose = ends[0] @ pose
        return pose


def _insert(history: list[TransformSample], sample: TransformSample) -> None:
    """Insert a sample by its stamp, after dropping those that are more than `CACHE_TIME` older than the newest."""
    oldest = history[-1].stamp - CACHE_TIME if history else sample.stamp
    del history[: bisect_left(history, oldest, key=_STAMP)]
    index = bisect_right(history, sample.stamp, key=_STAMP)
    if sample.stamp >= oldest and sample not in history[bisect_left(history, sample.stamp, key=_STAMP) : index]:
        history.insert(index, sample)
