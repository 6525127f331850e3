"""The human's pose, rebuilt with the robot's proportions: the targets of live tracking."""

from typing import NamedTuple

import numpy as np

from wbik_core.arrays import Array
from wbik_core.retarget.human.model import HumanModel
from wbik_core.retarget.parts import UP, about_y, cross, frame_from, unit
from wbik_core.retarget.robot.humanoid import HumanoidModel
from wbik_core.retarget.tracking.targets import body_targets

NEAR_FLOOR = 0.1  # in leg lengths: from here down, a foot levels its roll


class ScaledTargets(NamedTuple):
    """The targets of the robot's parts, in its world. Each array starts with an axis of frames."""

    center: Array  # (3,) between the hips
    pelvis: Array  # (3, 3)
    chest: Array  # (3, 3)
    directions: Array  # (4, 2, 3) of each limb's upper and lower segment
    head: Array  # (3, 3)
    hands: Array  # (2, 3, 3)
    ankles: Array  # (2, 3)
    feet: Array  # (2, 3): yaw, pitch and roll, in that order
    heights: Array  # (2,) of each sole's lowest point


def scale_targets(
    human: HumanModel, humanoid: HumanoidModel, scale: float, at: Array, heads: Array | None, heights: Array
) -> ScaledTargets:
    """The segments keep their directions, so a foot stands where the robot's own leg would put it.

    Args:
        scale: The robot's metres for one of the human's legs.
        at: (frames, bodies, 3), as `HumanModel.place` gives them.
        heads: (frames, 3, 3), or None for a head that moves with the chest.
        heights: (frames, 2) of the soles above the floor, in leg lengths.
    """
    pelvis, chest, directions, _, hands, _ = body_targets(human, at, heads)
    hips = at[:, human.limbs[:2, 0]]
    feet = _foot_angles(human, at, pelvis, directions[:, :2, 1], heights)
    lengths = np.array([humanoid.limbs[side].lengths for side in range(2)])
    legs = np.einsum("tlsi,ls->tli", directions[:, :2], lengths)
    legs += pelvis[:, None, :, 1] * np.array([[0.5], [-0.5]]) * humanoid.hip_width
    rises = scale * heights + np.transpose(
        [list(map(sole.drop, feet[:, side, 1].tolist())) for side, sole in enumerate(humanoid.soles)]
    )
    bearing = np.exp((heights.min(axis=1, keepdims=True) - heights) / 0.02)
    center = scale * hips.mean(axis=1)
    center[:, 2] = np.sum(bearing * (rises - legs[..., 2]), axis=1) / bearing.sum(axis=1)
    ankles = center[:, None] + legs
    ankles[..., 2] = rises

    return ScaledTargets(
        center, pelvis, chest, directions, chest if heads is None else heads, hands, ankles, feet, scale * heights
    )


def _foot_angles(human: HumanModel, at: Array, pelvis: Array, shins: Array, heights: Array) -> Array:
    """A foot lies along the line to its toe. It has the shin's roll in the air, and none near the floor."""
    nearness = np.clip(1 - heights / NEAR_FLOOR, 0.0, 1.0)[..., None]
    upward = nearness * UP - (1.1 - nearness) * shins
    toes = unit(at[:, human.soles[:, 1]] - at[:, human.soles[:, 0]])
    has_toe = human.soles[:, 0] != human.soles[:, 1]
    toes = np.where(has_toe[:, None], toes, cross(pelvis[:, None, :, 1], upward))
    # When the toe points straight down its own heading is noise, and the pelvis's takes over.
    steep = np.clip(2.5 * np.abs(toes[..., 2:]) - 1.5, 0.0, 1.0)
    left = (1 - steep) * unit(cross(upward, toes)) + steep * pelvis[:, None, :, 1]
    flat = np.radians([human.mapping.left_foot_pitch or 0.0, human.mapping.right_foot_pitch or 0.0]) * has_toe
    frames = frame_from(0, toes, 1, left) @ about_y(-flat)
    # The heading is that of the foot's left axis, which stays level however far the foot pitches.
    x, y = frames[..., 0], frames[..., 1]
    yaw = np.arctan2(-y[..., 0], y[..., 1])
    pitch = np.arctan2(-x[..., 2], x[..., 0] * np.cos(yaw) + x[..., 1] * np.sin(yaw))
    return np.stack([yaw, pitch, np.arcsin(np.clip(y[..., 2], -1.0, 1.0))], axis=-1)
