"""Retarget a frame at a time, knowing nothing of the frames to come."""

import numpy as np
from numpy.typing import ArrayLike

from wbik_core.arrays import Array
from wbik_core.errors import InputError
from wbik_core.files import PathLike
from wbik_core.model.robot import Robot
from wbik_core.motion.motion import checked_rate
from wbik_core.retarget.human.clip import LARGEST, Clip
from wbik_core.retarget.human.model import HumanModel
from wbik_core.retarget.live.stance import StanceDetector
from wbik_core.retarget.live.targets import scale_targets
from wbik_core.retarget.live.tracker import FrameTracker
from wbik_core.retarget.mapping import Mapping, completed
from wbik_core.retarget.pairing import MARGIN, as_mapping, as_robot, full_mapping, humanoid_of
from wbik_core.retarget.parts import LIMBS, length
from wbik_core.retarget.tracking.targets import hand_modes
from wbik_core.transforms import as_array

STRETCH = 1.5  # a bone that is this many times too long or too short means that the tracker has lost the human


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
        self._stance = StanceDetector(human, self._fps)

    @property
    def contacts(self) -> list[bool]:
        """Whether the robot's left and right foot stand, after the last step."""
        return [foot.stands for foot in self._tracker.feet]

    def reset(self) -> None:
        """Let the next frame be a first one: the robot jumps to it, as no real one can."""
        self._stance.reset()

    def step(self, positions: ArrayLike, rotations: ArrayLike | None = None) -> Array:
        """The robot's configuration for the next frame. A frame that is refused changes nothing.

        Args:
            positions: (bodies, 3), in the order, axes and unit of the calibration.
            rotations: (bodies, 3, 3), for the head. Without them it moves with the chest.
        """
        human, tracker = self._human, self._tracker
        at = human.place(self._checked(positions, "positions", (3,)))
        head = None if rotations is None else human.head(self._checked(rotations, "rotations", (3, 3))[None])
        joints = at[human.limbs]
        ratios = length(joints[:, 1:] - joints[:, :-1]) * human.leg_length / human.bones
        if (wrong := (ratios > STRETCH) | (ratios < 1 / STRETCH)).any():
            limb, bone = np.argwhere(wrong)[0]
            ends = " to ".join(LIMBS[limb][bone : bone + 2])
            raise InputError(f"the bone from {ends} is {ratios[limb, bone]:.2g} times its length")
        first = not self._stance.started
        stands, heights = map(np.array, self._stance.update(at))
        targets = scale_targets(human, self._humanoid, self._scale, at[None], head, heights[None])
        return (tracker.start(targets, stands) if first else tracker.follow(targets, stands[None])[0][0]).copy()

    def _checked(self, values: ArrayLike, what: str, shape: tuple[int, ...]) -> Array:
        array = as_array(values, f"the {what}")
        if array.shape[1:] != shape or len(array) < self._bodies:  # SMPL-X has more joints than are used
            raise InputError(f"the {what} must have shape {(self._bodies, *shape)}, not {array.shape}")
        if not (np.abs(array[: self._bodies]) < LARGEST).all():
            raise InputError(f"the {what} are not finite")
        return array[: self._bodies]
