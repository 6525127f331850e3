"""Retarget a frame at a time, knowing nothing of the frames to come."""

import math
from collections import deque

import numpy as np
from numpy.typing import ArrayLike

from wbik_core.arrays import Array
from wbik_core.errors import InputError
from wbik_core.files import PathLike
from wbik_core.model.robot import Robot
from wbik_core.motion.motion import checked_rate
from wbik_core.retarget.human.clip import LARGEST, Clip
from wbik_core.retarget.human.contact_detection import FALLING, LOW
from wbik_core.retarget.human.model import HumanModel
from wbik_core.retarget.human.probes import SPAN
from wbik_core.retarget.live.stance import foot_speeds, sole_heights, standing
from wbik_core.retarget.live.targets import scale_targets
from wbik_core.retarget.live.tracker import FrameTracker
from wbik_core.retarget.mapping import Mapping, completed
from wbik_core.retarget.pairing import MARGIN, as_mapping, as_robot, full_mapping, humanoid_of
from wbik_core.retarget.parts import LIMBS, length
from wbik_core.retarget.tracking.targets import hand_modes
from wbik_core.transforms import as_array

STRETCH = 1.5  # a bone that is this many times too long or too short means that the tracker has lost the human
FLOOR_TIME = 0.1  # seconds in which the floor comes to where a foot stands


class LiveRetargeter:
    """Retargets a tracked human on a flat floor, one frame at a time. The options are those of `retarget`.

    Args:
        robot: As for `retarget`.
        calibration: A frame or more of the same human, standing, from the same tracker.
        fps: The rate at which `step` is called.

    Attributes:
        mapping: What was found from the calibration.
    """

    def __init__(
        self,
        robot: Robot | PathLike,
        calibration: Clip,
        *,
        fps: float = 30.0,
        mapping: Mapping | PathLike | None = None,
        margin: float = MARGIN,
        shapes: PathLike | None = None,
    ) -> None:
        self._fps, given = checked_rate(fps, "fps"), as_mapping(mapping)
        self._humanoid = humanoid = humanoid_of(as_robot(robot), given, margin, shapes)
        completed("robot", humanoid.links, {})  # it needs legs
        self._human = human = HumanModel(calibration, given)
        self.mapping, self._bodies = full_mapping(human, humanoid, given), len(calibration.names)
        self._scale = (self.mapping.scale or 0.0) * human.leg_length
        hands = [mode if hand else "" for mode, hand in zip(hand_modes(human), humanoid.hands, strict=True)]
        self._tracker = FrameTracker(
            humanoid, self._fps, hands=hands, head=bool(humanoid.head) and human.has_head_rotation
        )
        self._reach = max(1, round(SPAN * self._fps))
        self._recent: deque[Array] = deque(maxlen=2 * self._reach + 1)
        self._floors = np.zeros(2)

    @property
    def contacts(self) -> list[bool]:
        """Whether the robot's left and right foot stand, after the last step."""
        return [foot.stands for foot in self._tracker.feet]

    def reset(self) -> None:
        """Let the next frame be a first one: the robot jumps to it, as no real one can."""
        self._recent.clear()
        self._floors[:] = 0.0

    def step(self, positions: ArrayLike, rotations: ArrayLike | None = None) -> Array:
        """The robot's configuration for the next frame. A frame that is refused changes nothing.

        Args:
            positions: (bodies, 3), in the order, axes and unit of the calibration.
            rotations: (bodies, 3, 3), for the head. Without them it moves with the chest.
        """
        human, tracker = self._human, self._tracker
        at = human.place(self._checked(positions, "positions", (3,)))
        head = None if rotations is None else human.head(self._checked(rotations, "rotations", (3, 3))[None])
        ratios = length(np.diff(at[human.limbs], axis=1)) * human.leg_length / human.bones
        if len(wrong := np.argwhere((ratios > STRETCH) | (ratios < 1 / STRETCH))):
            limb, bone = wrong[0]
            ends = " to ".join(LIMBS[limb][bone : bone + 2])
            raise InputError(f"the bone from {ends} is {ratios[limb, bone]:.2g} times its length")
        first = not self._recent
        self._recent.extend([at] * (2 * self._reach + 1 if first else 1))
        stands, heights = self._detect_stance()
        targets = scale_targets(human, self._humanoid, self._scale, at[None], head, heights[None])
        return (tracker.start(targets, stands) if first else tracker.follow(targets, stands[None])[0][0]).copy()

    def _checked(self, values: ArrayLike, what: str, shape: tuple[int, ...]) -> Array:
        array = as_array(values, f"the {what}")
        if array.shape[1:] != shape or len(array) < self._bodies:  # SMPL-X has more joints than are used
            raise InputError(f"the {what} must have shape {(self._bodies, *shape)}, not {array.shape}")
        if not (np.abs(array[: self._bodies]) < LARGEST).all():
            raise InputError(f"the {what} are not finite")
        return array[: self._bodies]

    def _detect_stance(self) -> tuple[Array, Array]:
        """Which feet stand in the newest frame, and their heights."""
        human, rate = self._human, self._fps / self._reach
        old, middle, new = (self._recent[index * self._reach][None] for index in range(3))
        rise = (new - 2 * middle + old)[0, human.limbs[:2, 0], 2].mean() * rate**2
        raw = sole_heights(human, new)
        falling = rise < FALLING and (raw - self._floors).min() > LOW / 3
        stands = standing(raw, foot_speeds(human, new, (new - middle) * rate), np.array([falling]))[0]
        stands &= not falling
        self._floors += stands * (raw[0] - self._floors) * -math.expm1(-1 / (FLOOR_TIME * self._fps))
        return stands, np.where(stands, 0.0, np.maximum(raw[0] - self._floors, 0.0))
