"""What the robot should look like in each frame, as weighted rows u . v = c on its links' axes and points."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d

from wbik_core.arrays import Array
from wbik_core.retarget.human.model import HumanModel
from wbik_core.retarget.parts import FEET, HANDS, UP, about_y, cross, frame_from, length, unit
from wbik_core.retarget.reference import PreparedClip
from wbik_core.retarget.robot.humanoid import HumanoidModel, LinkFrame
from wbik_core.retarget.scene import GROUND, OBJECT, TERRAIN
from wbik_core.retarget.tracking.targets import BodyTargets

# Weights, against 1 for a squared radian of a segment's direction. Those of points are for a squared metre.
PELVIS, CHEST, END, SWING_FOOT = 0.4, 0.7, 0.2, 0.06  # END is a hand or the head
FLAT_FOOT, ROLLING_FOOT = 10.0, 0.3
CENTER, CENTER_HEIGHT = 2.0, 0.05
FOOTHOLD, HANDHOLD, APPROACH = 6.0, 15.0, 30.0
FLAT, PIVOT_PITCH = np.radians([5.0, 5.0])  # a human's foot that pitches less is flat; a robot's pivots at least so
NEAR_SURFACE, NEAR_TERRAIN = 0.1, 0.3  # in legs: a foot levels its roll; it goes where the human's does
BLEND, REACHING = 0.05, 0.15  # seconds over which weights change, and by which a hand aims ahead of its contact


class Objective(NamedTuple):
    """The arguments of `TrajectoryStep.add_projections`."""

    bodies: Array  # (rows,)
    vectors: Array  # (rows, 4)
    targets: Array  # (frames, rows, 5)
    approach: Array  # (rows,): those that bring regions to their surfaces, until the contacts' own rows do


class _Rows:
    def __init__(self, humanoid: HumanoidModel, frames: int) -> None:
        self._robot, self._frames, self._rows = humanoid.robot, frames, list[tuple[int, Array, Array, bool]]()

    def add(
        self, frame: LinkFrame, column: int, along: Array, value: Array, weight: Array | float, approach: bool = False
    ) -> None:
        """The row along . v = value, where v is a column of the frame's pose: an axis, or with 3 the origin."""
        (body, offset), target = self._robot.frame(*frame), np.empty((self._frames, 5))
        target[:, :3], target[:, 3], target[:, 4] = along, value, np.where(np.less(weight, 1e-4), 0.0, weight)
        self._rows.append((body, offset[:, column], target, approach))

    def vector(self, frame: LinkFrame, column: int, targets: Array, weight: Array | float) -> None:
        for axis in range(3):
            self.add(frame, column, np.eye(3)[axis], targets[:, axis], weight)

    def rotation(self, frame: LinkFrame, targets: Array, weight: Array | float) -> None:
        """Two axes, which weigh a rotation about either by `weight` * 0.75, and one about the third by twice that."""
        self.vector(frame, 0, targets[..., 0], 0.75 * weight)
        self.vector(frame, 2, targets[..., 2], 0.75 * weight)

    def objective(self) -> Objective:
        bodies, vectors, targets, approach = zip(*self._rows, strict=True)
        return Objective(np.array(bodies), np.array(vectors), np.stack(targets, axis=1), np.array(approach))


def build_objective(humanoid: HumanoidModel, reference: PreparedClip, fps: float) -> Objective:
    """The segments keep the human's directions. Feet and hands also keep their places near terrain or an object."""
    human, _, at, scale, body, scene, contacts, _ = reference
    rows = _Rows(humanoid, len(at))
    rows.rotation(humanoid.chest, body.chest, CHEST)
    if humanoid.head and body.head is not None:
        rows.rotation(humanoid.head, body.head, END)
    for index, limb in humanoid.limbs.items():
        for segment, direction in zip(limb.segments, body.directions[:, index].swapaxes(0, 1), strict=True):
            rows.vector(segment, 0, direction, 1.0)
    for side, hand in enumerate(humanoid.hands):
        if hand and body.hand_modes[side] == "pose":
            rows.rotation(hand, body.hands[:, side], END)
        elif hand and body.hand_modes[side]:
            rows.vector(hand, 0, body.hands[:, side, :, 0], END)
    if contacts is None:
        return rows.objective()

    def blended(values: Array) -> Array:
        return np.asarray(gaussian_filter1d(values.astype(float), BLEND * fps, axis=0, mode="nearest"))

    rows.rotation(humanoid.pelvis, body.pelvis, PELVIS)
    centers = scale * at[:, human.limbs[:2, 0]].mean(axis=1)
    for axis in range(3):
        rows.add(humanoid.pelvis, 3, np.eye(3)[axis], centers[:, axis], CENTER if axis < 2 else CENTER_HEIGHT)
    touching, normals = contacts.touching, contacts.normals
    upward = unit(blended(np.where(touching[..., None], normals, np.where(normals[..., 2:] > 0.9, normals, UP))))

    for side, foot in enumerate(humanoid.feet):
        normal, stands, pivots = upward[:, side], touching[:, side], blended(contacts.pivoting[:, side])
        nearness = np.where(stands, 1.0, np.clip(1 - contacts.heights[:, FEET][:, side] / NEAR_SURFACE, 0.0, 1.0))
        rotations, flatness, sole_down = _foot_rotations(human, at, body, side, normal, nearness, pivots)
        rows.rotation(foot, rotations, SWING_FOOT)
        planted = stands * blended(stands) * sole_down
        weights = planted * (ROLLING_FOOT + FLAT_FOOT * flatness), planted * (ROLLING_FOOT + FLAT_FOOT * (1 - pivots))
        for column in range(1 + humanoid.rolls[side]):
            rows.add(foot, column, normal, np.sum(normal * rotations[..., column], axis=1), weights[column])
        ankles = scale * at[:, human.soles[side, 0]]
        ankles += (humanoid.soles[side].drop(0.0) - scale * human.levels[side, 0]) * normal
        near = np.clip(1.5 - 1.5 * scene.distances(TERRAIN, ankles[:, None])[0][:, 0] / (scale * NEAR_TERRAIN), 0, 1)
        _add_place(rows, foot, ankles, normal, FOOTHOLD * blended(near), blended(stands))

    for side, palm in enumerate(humanoid.palms):
        normal, holds = upward[:, HANDS][:, side], touching[:, HANDS][:, side]
        elbow, wrist = at[:, human.limbs[2 + side, 1:]].swapaxes(0, 1)
        along = body.hands[:, side, :, 0]
        if not body.hand_modes[side] and (hand := humanoid.hands[side]):  # it lies on the surface, and points ahead
            ahead = unit(wrist - elbow) + body.chest[..., 0] + body.chest[..., 2]
            along = unit(ahead - np.sum(ahead * normal, axis=1, keepdims=True) * normal)
            rows.vector(hand, 0, along, END * blended(maximum_filter1d(holds, 1 + 2 * round(BLEND * fps))))
        held = holds & (contacts.surfaces[:, HANDS][:, side] != GROUND)
        weight = HANDHOLD * blended(maximum_filter1d(held, 1 + 2 * round(REACHING * fps)))
        weight *= 1 + (contacts.surfaces[:, HANDS][:, side] == OBJECT)
        _add_place(rows, palm, scale * (wrist + 0.08 * along), normal, weight, blended(holds))
    return rows.objective()


def _add_place(rows: _Rows, frame: LinkFrame, points: Array, normals: Array, weight: Array, touching: Array) -> None:
    """Hold a point along a surface. Across it, a contact takes over."""
    tangents = frame_from(2, normals, 0, np.array([1.0, 0.37, 0.11]))
    for axis, share in enumerate((1.0, 1.0, (1 - touching) ** 2)):
        rows.add(frame, 3, tangents[..., axis], np.sum(tangents[..., axis] * points, axis=1), share * weight)
    rows.add(frame, 3, normals, np.sum(normals * points, axis=1), touching * np.maximum(weight, 0.1 * APPROACH), True)


def _foot_rotations(
    human: HumanModel, at: Array, body: BodyTargets, side: int, normals: Array, nearness: Array, pivots: Array
) -> tuple[Array, Array, Array]:
    """A foot lies along the line to its toe. It has the shin's roll in the air, and none near a surface.

    Also returns how flat it is, and how much its sole faces the surface, each from 0 to 1.
    """
    (ankle, toe), shin, left = at[:, human.soles[side]].swapaxes(0, 1), body.directions[:, side, 1], body.pelvis[..., 1]
    has_toe = human.soles[side, 0] != human.soles[side, 1]
    flat_pitch = (
        np.radians((human.mapping.right_foot_pitch if side else human.mapping.left_foot_pitch) or 0.0) * has_toe
    )
    standing = np.clip(-3 * np.sum(shin * normals, axis=1) - 1, 0.0, 1.0) * nearness
    ahead = (
        unit(toe - ankle)
        if has_toe
        else unit(cross(left, standing[:, None] * normals - (1.1 - standing[:, None]) * shin))
    )
    # A pointed foot is in line with the shin, which then says nothing of its roll, and the pelvis takes over.
    own = cross(-shin, ahead)
    own += np.clip(1 - 2 * length(own), 0.05, 1.0)[:, None] * left
    free = frame_from(0, ahead, 1, own) @ about_y(-flat_pitch)
    sole_down = np.clip(2 * np.sum(free[..., 2] * normals, axis=1), 0.0, 1.0)

    level = cross(normals, ahead)
    steep = np.clip(2 - 3.3 * length(level), 0.0, 1.0)[:, None]
    level = (1 - steep) * unit(level) + steep * free[..., 1]
    level = frame_from(2, normals, 1, level)
    pitch = np.arctan2(-np.sum(ahead * normals, axis=1), np.sum(ahead * level[..., 0], axis=1)) - flat_pitch
    pitch = np.sign(pitch) * np.clip(1.25 * (np.abs(pitch) - FLAT), 0.0, np.abs(pitch))
    pitch = np.where(pitch > -FLAT, np.maximum(pitch, pitch + pivots * (PIVOT_PITCH - pitch)), pitch)
    share = (nearness * sole_down)[:, None, None]
    blend = share * (level @ about_y(pitch)) + (1 - share) * free
    return frame_from(0, blend[..., 0], 1, blend[..., 1]), np.exp(-np.abs(pitch) / (FLAT / 2)), sole_down
