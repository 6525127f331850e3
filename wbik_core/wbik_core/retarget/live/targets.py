"""The human's pose, rebuilt with the robot's proportions: the targets of live tracking."""

from typing import NamedTuple

import numpy as np

from wbik_core.arrays import Array
from wbik_core.kernels import foot_angles
from wbik_core.retarget.human.model import HumanModel
from wbik_core.retarget.robot.humanoid import HumanoidModel
from wbik_core.retarget.tracking.targets import body_targets

_LEFTWARD = np.array([[0.5], [-0.5]])  # each hip, in hip widths from the middle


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
    flat = np.radians([human.mapping.left_foot_pitch or 0.0, human.mapping.right_foot_pitch or 0.0])
    hips, feet = at[:, human.limbs[:2, 0]], np.empty((len(at), 2, 3))
    foot_angles(np.ascontiguousarray(at), human.soles, flat, pelvis.copy(), directions, heights.copy(), feet)
    lengths = np.array([humanoid.limbs[side].lengths for side in range(2)])
    legs = np.einsum("tlsi,ls->tli", directions[:, :2], lengths)
    legs += pelvis[:, None, :, 1] * _LEFTWARD * humanoid.hip_width
    rises = scale * heights + np.transpose(
        [list(map(sole.drop, feet[:, side, 1].tolist())) for side, sole in enumerate(humanoid.soles)]
    )
    bearing = np.exp((heights.min(axis=1, keepdims=True) - heights) / 0.02)
    center = 0.5 * scale * (hips[:, 0] + hips[:, 1])
    center[:, 2] = np.sum(bearing * (rises - legs[..., 2]), axis=1) / bearing.sum(axis=1)
    ankles = center[:, None] + legs
    ankles[..., 2] = rises

    return ScaledTargets(
        center, pelvis, chest, directions, chest if heads is None else heads, hands, ankles, feet, scale * heights
    )
