"""The orientations of a human's trunk, limbs, hands and head, which the robot's follow."""

import math
from typing import NamedTuple

import numpy as np

from wbik_core.arrays import Array
from wbik_core.kernels import body_frames
from wbik_core.retarget.human.model import HumanModel
from wbik_core.retarget.parts import SIDES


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
    rotations, directions = np.empty((len(at), 4, 3, 3)), np.empty((len(at), 4, 2, 3))
    hands, lean = np.array([_hand(human, side) for side in SIDES]), math.radians(human.mapping.trunk_lean or 0.0)
    body_frames(np.ascontiguousarray(at), human.limbs, hands, lean, rotations, directions)
    return BodyTargets(rotations[:, 0], rotations[:, 1], directions, heads, rotations[:, 2:], hand_modes(human))


def hand_modes(human: HumanModel) -> list[str]:
    known = human.bodies
    return [
        "" if f"{side}_hand" not in known else "pose" if f"{side}_thumb" in known else "direction" for side in SIDES
    ]


def _hand(human: HumanModel, side: str) -> list[int]:
    """A hand's joints for `body_frames`. One with no knuckle lies along the forearm."""
    elbow, wrist, knuckle, thumb = (human.bodies.get(f"{side}_{p}", -1) for p in ("elbow", "wrist", "hand", "thumb"))
    return [elbow, wrist, wrist, thumb] if knuckle < 0 else [wrist, knuckle, wrist, thumb]
