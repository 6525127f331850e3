"""The orientations of a human's trunk, limbs, hands and head, which the robot's follow."""

from typing import NamedTuple

import numpy as np

from wbik_core.arrays import Array
from wbik_core.retarget.human.model import HumanModel
from wbik_core.retarget.parts import SIDES, UP, about_y, frame_from, unit


class BodyTargets(NamedTuple):
    """In the robot's world, with x forwards and z up for an upright body. Each array starts with an axis of frames."""

    pelvis: Array  # (3, 3)
    chest: Array  # (3, 3)
    directions: Array  # (4, 2, 3) of each limb's upper and lower segment
    head: Array | None  # (3, 3)
    hands: Array  # (2, 3, 3), with x along the hand, or else the forearm, and z towards the thumb
    hand_modes: list[str]  # what the clip gives of each hand: "pose", "direction", or "" for nothing


def body_targets(human: HumanModel, at: Array, heads: Array | None) -> BodyTargets:
    """From the joints `at` (frames, bodies, 3), as `HumanModel.place` gives them, and the head's rotations."""
    joints = at[:, human.limbs]
    hips, shoulders = joints[:, :2, 0], joints[:, 2:, 0]
    trunk, upright = (shoulders - hips).sum(axis=1), about_y(-np.radians(human.mapping.trunk_lean or 0.0))
    pelvis = frame_from(1, hips[:, 0] - hips[:, 1], 2, trunk) @ upright
    chest = frame_from(2, trunk, 1, shoulders[:, 0] - shoulders[:, 1]) @ upright
    hands = np.stack([_hand(human, side, at) for side in SIDES], axis=1)
    return BodyTargets(pelvis, chest, unit(np.diff(joints, axis=2)), heads, hands, hand_modes(human))


def hand_modes(human: HumanModel) -> list[str]:
    known = human.bodies
    return [
        "" if f"{side}_hand" not in known else "pose" if f"{side}_thumb" in known else "direction" for side in SIDES
    ]


def _hand(human: HumanModel, side: str, at: Array) -> Array:
    elbow, wrist = (at[:, human.bodies[f"{side}_{part}"]] for part in ("elbow", "wrist"))
    knuckle, thumb = (human.bodies.get(f"{side}_{part}") for part in ("hand", "thumb"))
    along = wrist - elbow if knuckle is None else at[:, knuckle] - wrist
    return frame_from(0, along, 2, UP if thumb is None else at[:, thumb] - wrist)
