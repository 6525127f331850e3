"""A motion as the player takes it: named columns at any times."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import PchipInterpolator

from wbik_core.arrays import Array
from wbik_core.errors import InputError
from wbik_core.model.robot import Robot
from wbik_core.motion.motion import LARGEST, Motion, checked_motion
from wbik_core.transforms import as_finite

BASE_COLUMNS = tuple(f"base/{name}" for name in ("x", "y", "z", "qx", "qy", "qz", "qw"))
MAX_POINTS, MAX_SECONDS, LEAST_INTERVAL = 100_000, 600.0, 1e-5


@dataclass(frozen=True, eq=False)
class Keyframes:
    """Positions (points, names) at increasing `times` in seconds.

    The names are joints, and may include all of `BASE_COLUMNS` for the root link's pose.
    """

    names: Sequence[str]
    times: Array
    positions: Array

    @classmethod
    def of(cls, names: Sequence[str], times: ArrayLike, positions: ArrayLike) -> "Keyframes":
        """Checked copies, with time counted from the first point."""
        times, positions = as_finite(times, "the motion's time"), as_finite(positions, "a position of the motion")
        if not (times.ndim == 1 and 0 < len(times) <= MAX_POINTS and positions.shape == (len(times), len(names))):
            raise InputError(f"a motion needs 1 to {MAX_POINTS} points, each with a position for each of its names")
        if (np.diff(times) < LEAST_INTERVAL).any() or times[-1] - times[0] > MAX_SECONDS:
            raise InputError(f"a motion's times must increase, over at most {MAX_SECONDS:g} s")
        if not names or len(set(names)) < len(names) or np.abs(positions).max() > LARGEST:
            raise InputError(f"a motion must name joints, each once, and have no position over {LARGEST:g}")
        if len(set(names) & set(BASE_COLUMNS)) not in (0, len(BASE_COLUMNS)):
            raise InputError(f"a motion with a base needs all of {', '.join(BASE_COLUMNS)}")
        return cls(list(names), times - times[0], positions)

    @classmethod
    def from_motion(cls, motion: Motion, joint_names: Sequence[str] = ()) -> "Keyframes":
        """`joint_names` are for a motion that has none, as a CSV."""
        motion = checked_motion(motion)
        names = [*BASE_COLUMNS, *(motion.joint_names or joint_names)]
        return cls.of(names, np.arange(len(motion.q)) / motion.fps, motion.q)

    def sampled(self, robot: Robot, joints: Array, rate: float) -> tuple[Array, Array | None]:
        """The robot's joints (samples, joints) and its base (samples, 7), if given, at a steady rate; at least twice.

        Joints that are not named stay at `joints`. Continuous ones do not wrap, and start within half a turn of those.
        """
        columns, base = np.tile(joints, (len(self.times), 1)), None
        for name, column in zip(self.names, self.positions.T, strict=True):
            if name not in BASE_COLUMNS and name not in robot.mimics:
                index = robot.joint_index(name)
                wraps = robot.description.joints[name].type == "continuous"
                columns[:, index] = np.unwrap(np.r_[joints[index], column])[1:] if wraps else column
        if BASE_COLUMNS[0] in self.names:
            base = self.positions[:, [self.names.index(name) for name in BASE_COLUMNS]]
            if (np.abs(np.linalg.norm(base[:, 3:], axis=1) - 1) > 0.01).any():
                raise InputError("the length of the motion's base quaternion is not 1")
            base[1:, 3:] *= np.cumprod(np.where(np.sum(base[1:, 3:] * base[:-1, 3:], axis=1) < 0, -1, 1))[:, None]
        times = np.minimum(np.arange(int(np.ceil(self.times[-1] * rate - 1e-6)) + 1) / rate, self.times[-1])

        def resample(rows: Array) -> Array:
            return np.repeat(rows[-1:], 2, axis=0) if len(times) == 1 else PchipInterpolator(self.times, rows)(times)

        return resample(columns), None if base is None else resample(base)
