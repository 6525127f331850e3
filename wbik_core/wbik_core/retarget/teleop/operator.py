"""A human as three tracked poses show them: their size, and where they stand and face."""

import math
from typing import NamedTuple

import numpy as np

from wbik_core.arrays import Array
from wbik_core.errors import InputError
from wbik_core.transforms import make_pose, rotation_from_vector

# An adult's proportions, in their height.
EYE_HEIGHT, SHOULDER_HEIGHT, ARM_LENGTH, HALF_SHOULDERS, HIP_TO_NECK = 0.936, 0.818, 0.332, 0.105, 0.42
NECK_IN_HEAD = np.array([-0.05, 0.0, -0.06])  # the point that the head turns about, from between the eyes
NECK_HEIGHT = EYE_HEIGHT + NECK_IN_HEAD[2]
LEAN_ARM = 0.27  # how far the neck goes forwards in a level bow: less than the trunk's length, as the hips go back
USUAL_HEIGHT = 1.75
HEIGHTS = 1.0, 2.4  # metres: an operator's
SWAY, BOB = 0.05, 0.015  # in their height: how far the neck moves, and drops, while they stand upright
TWIST = 0.4  # radians by which both the head and the hands turn before the feet are taken to


def heading(rotation: Array) -> float:
    """The yaw of a frame with x forwards and y to the left. It holds while x points straight down."""
    return math.atan2(-rotation[0, 1], rotation[1, 1])


def level_pose(position: Array, yaw: float) -> Array:
    pose = make_pose(position)
    pose[:3, :3] = rotation_from_vector((0.0, 0.0, yaw))
    return pose


class Operator(NamedTuple):
    """A calibrated human.

    Attributes:
        height: In metres.
        stance: The level 4x4 frame, in the tracker's, where their neck is while they stand upright; x is forwards.
    """

    height: float
    stance: Array

    @classmethod
    def measure(cls, head: Array, wrists: list[Array], height: float | None) -> "Operator":
        """From a standing human's 4x4 poses. The height is told by the eyes', or else by outstretched arms."""
        span = float(np.linalg.norm(wrists[0][:3, 3] - wrists[1][:3, 3])) if len(wrists) == 2 else 0.0
        guesses = head[2, 3] / EYE_HEIGHT, span / (2 * (ARM_LENGTH + HALF_SHOULDERS))
        if (height := height or next((each for each in guesses if HEIGHTS[0] <= each <= HEIGHTS[1]), None)) is None:
            raise InputError(
                f"the head is at z = {head[2, 3]:.2f} m, so the tracker's origin is not on the floor or its axes are "
                "others: give the height, or stretch both arms out to the sides"
            )
        return cls(float(height), level_pose(head[:3] @ [*NECK_IN_HEAD * height, 1.0], heading(head)))

    def neck(self, head: Array) -> Array:
        """The neck's position in the stance."""
        return np.asarray((head[:3] @ [*NECK_IN_HEAD * self.height, 1.0] - self.stance[:3, 3]) @ self.stance[:3, :3])

    def after(self, head: Array, wrists: list[Array]) -> "Operator":
        """With the stance moved, if the feet must have, by as little as explains these poses.

        A lean lowers the neck, so a neck that is far off and still high has been carried there by steps.
        """
        neck, trunk, turn = self.neck(head), HIP_TO_NECK * self.height, 0.0
        drop = min(max(-neck[2] - BOB * self.height, 0.0), trunk)
        reach, away = SWAY * self.height + math.sqrt(drop * (2 * trunk - drop)), math.hypot(neck[0], neck[1])
        if len(wrists) == 2:
            across = (wrists[0][:3, 3] - wrists[1][:3, 3]) @ self.stance[:3, :3]
            turns = heading(self.stance[:3, :3].T @ head[:3, :3]), math.atan2(-across[0], across[1])
            turn = max(min(turns) - TWIST, 0.0) + min(max(turns) + TWIST, 0.0)
        if away <= reach and not turn:
            return self
        step = neck * (1, 1, 0) * max(1 - reach / max(away, 1e-9), 0.0)
        return self._replace(stance=self.stance @ level_pose(step, turn))
