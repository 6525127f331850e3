"""A human's proportions and coordinate frame, measured from a clip."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from wbik_core.arrays import Array
from wbik_core.errors import ConfigError, UnknownNameError
from wbik_core.retarget.human.clip import Clip
from wbik_core.retarget.human.floor import STILL, axis_vector, find_up_axis, find_vertical
from wbik_core.retarget.human.probes import PROBE_RADII, SPAN, center_of_mass, probe_positions
from wbik_core.retarget.human.skeleton import find_human_parts
from wbik_core.retarget.mapping import AXES, Mapping, completed
from wbik_core.retarget.parts import LIMBS, SIDES, UP, cross, frame_from, leftness, length, unit

FRAMES = 600  # how many are looked at
# Lengths are in leg lengths, from hip to ankle, and speeds in those a second.
LOW = 0.03  # a foot this near its lowest is on the floor
UNEVEN = 0.05  # a foot whose lowest is this much above the other's never stood
UPRIGHT = math.radians(15)
STANDING_SHIN = math.radians(35)  # a foot can be flat only under a shin that is this near the vertical
FOOT_PITCH = math.radians(25)  # of the line from ankle to toe, for a human who never stands


class HumanModel:
    """A human's parts and proportions, and the map from the clip's coordinates to leg lengths above the floor.

    Attributes:
        mapping: The given one, with the human's side completed.
        limbs: (4, 3) bodies: hip, knee and ankle of each leg, then shoulder, elbow and wrist of each arm.
        bones: (4, 2): the lengths between those, in the clip's unit.
        soles: (2, 2) bodies: each foot's ankle and toe, or the ankle twice.
        levels: (2, 2): how high those are while the foot is flat on the floor.
        radii: (probes,) of the spheres of `probe_positions`.
        floor: The floor's height in the clip, in leg lengths.
    """

    def __init__(self, clip: Clip, given: Mapping, *, parts: dict[str, str] | None = None, level: bool = False) -> None:
        """`parts` are those found already. With `level`, the floor is known to be normal to one of the clip's axes."""
        parts = completed("human", find_human_parts(clip) if parts is None else parts, given.human)
        for name in parts.values():
            if name not in clip.names:
                raise UnknownNameError("body", name, clip.names)
        self.bodies = {part: clip.names.index(name) for part, name in parts.items()}
        self.limbs = np.array([[self.bodies[part] for part in limb] for limb in LIMBS])
        ankles = self.limbs[:2, 2]
        self.soles = np.array([(a, self.bodies.get(f"{side}_foot", a)) for side, a in zip(SIDES, ankles, strict=True)])
        frames = np.unique(np.linspace(0, len(clip.positions) - 1, FRAMES).astype(int))
        joints = clip.positions[frames[:, None, None], self.limbs]
        self.bones = bones = np.median(length(np.diff(joints, axis=2)), axis=0)
        if not bones.min() > 0.01 * bones.max():
            raise ConfigError(f"two of the human's {', '.join(LIMBS[np.argmin(bones) // 2])} are in one place")
        self.leg_length = float(bones[:2].sum() / 2)

        reach = max(1, round(SPAN * clip.fps))
        earlier = np.clip(frames, 0, max(len(clip.positions) - 1 - reach, 0))
        moved = clip.positions[np.minimum(earlier + reach, len(clip.positions) - 1)] - clip.positions[earlier]
        at = clip.positions[frames] / self.leg_length
        probes = probe_positions(self.bodies, at)
        speeds = length(probe_positions(self.bodies, at + moved / self.leg_length) - probes) * clip.fps / reach
        up = given.up or find_up_axis(probes, speeds, center_of_mass(self.bodies, at), at[:, self.limbs])
        first, sign = (AXES.index(up) + 1) % 3, -1.0 if up[0] == "-" else 1.0
        self._turn = np.roll(np.eye(3), -first, axis=0) * [[1.0], [sign], [sign]]
        vertical = axis_vector(up) if level else find_vertical(axis_vector(up), at[:, self.limbs], speeds[:, [0, 2]])
        tilt = Rotation.align_vectors([UP], [self._turn @ vertical])[0]
        self._turn, self.floor = tilt.as_matrix() @ self._turn, 0.0

        at, probes = self.place(clip.positions[frames]), probes @ self._turn.T
        self.levels, pitches = self._flat_feet(at, speeds[:, :4].reshape(-1, 2, 2), probes[..., 2])
        self.floor = float((self.levels - PROBE_RADII[:2]).min())
        self.levels -= self.floor
        self.radii = np.r_[self.levels.ravel(), PROBE_RADII[4:]]

        found = {
            "trunk_lean": self._lean(at[:, self.limbs]),
            "left_foot_pitch": pitches[0],
            "right_foot_pitch": pitches[1],
        }
        angles: dict[str, Any] = {
            key: round(math.degrees(angle), 1) for key, angle in found.items() if getattr(given, key) is None
        }
        self.mapping = replace(given, human=parts, up=up, notes=[], **angles)
        if (degrees := math.degrees(tilt.magnitude())) > 0.1:
            self.mapping.notes.append(f"the floor slopes by {degrees:.0f} degrees in the clip, and is levelled")
        if leftness(parts["left_knee"]) < 0 < leftness(parts["right_knee"]):
            self.mapping.notes.append(
                "the bodies named right are on the left: the clip is mirrored, and so is the robot"
            )
        self._head = None
        if clip.rotations is not None and "head" in self.bodies:
            self._head = self._head_offset(at, self._turn @ clip.rotations[frames, self.bodies["head"]])

    @property
    def has_head_rotation(self) -> bool:
        return self._head is not None

    def place(self, positions: Array) -> Array:
        """The clip's positions (..., 3) in leg lengths, with z up from the floor."""
        return np.asarray(positions @ (self._turn.T / self.leg_length) - self.floor * UP)

    def transform(self, scale: float) -> Array:
        """The 4x4 similarity of `place`, followed by a scaling."""
        result = np.eye(4)
        result[:3, :3], result[2, 3] = self._turn * scale / self.leg_length, -scale * self.floor
        return result

    def head(self, rotations: Array | None) -> Array | None:
        """The head's frames (frames, 3, 3), x forwards and z up, from all the bodies' rotations."""
        if self._head is None or rotations is None:
            return None
        return np.asarray(self._turn @ rotations[:, self.bodies["head"]] @ self._head)

    def _flat_feet(self, at: Array, speeds: Array, probe_heights: Array) -> tuple[Array, Array]:
        """`levels` and each foot's pitch, from the frames in which it rests lowest. `speeds` are (frames, 2, 2)."""
        levels, pitches = np.full((2, 2), np.inf), np.zeros(2)
        for side in range(2):
            foot, speed = at[:, self.soles[side]], speeds[:, side].max(axis=1)
            shin = unit(at[:, self.limbs[side, 1]] - foot[:, 0])
            stands = (shin[:, 2] > math.cos(STANDING_SHIN)) & (foot[:, 0, 2] < probe_heights.min(axis=1) + 0.3)
            if not stands.any():
                continue
            foot = foot[stands & (speed <= max(STILL, np.quantile(speed[stands], 0.15)))]
            flat = foot[foot[:, 0, 2] <= np.quantile(foot[:, 0, 2], 0.1) + LOW]
            levels[side] = np.median(flat[..., 2], axis=0)
            pitches[side] = np.median(-np.arcsin(unit(flat[:, 1] - flat[:, 0])[:, 2]))
        if np.isinf(levels).all():
            floor = np.quantile((probe_heights - PROBE_RADII).min(axis=1), 0.25)
            return floor + np.tile(PROBE_RADII[:2], (2, 1)), np.full(2, FOOT_PITCH)
        lower = int(np.argmin(levels[:, 0]))
        if levels[1 - lower, 0] > levels[lower, 0] + UNEVEN:
            levels[1 - lower], pitches[1 - lower] = levels[lower], pitches[lower]
        return levels, pitches

    def _lean(self, joints: Array) -> float:
        """The trunk's forward lean in the frames where the human stands tallest; zero if never upright."""
        trunk = unit((joints[:, 2:, 0] - joints[:, :2, 0]).sum(axis=1))
        forward = unit(cross(joints[:, 0, 0] - joints[:, 1, 0], UP))
        lean = np.arctan2(np.sum(trunk * forward, axis=1), trunk[:, 2])
        height = joints[:, 2:, 0, 2].mean(axis=1) - joints[:, :2, 2, 2].min(axis=1)
        lean = lean[(height >= np.quantile(height, 0.8)) & (np.abs(lean) < UPRIGHT)]
        return float(np.median(lean)) if len(lean) else 0.0

    def _head_offset(self, at: Array, heads: Array) -> Array:
        """Whatever the head bone's own axes, on average the head is upright and faces as the shoulders do."""
        level = frame_from(2, UP, 1, at[:, self.limbs[2, 0]] - at[:, self.limbs[3, 0]])
        trunk = unit((at[:, self.limbs[2:, 0]] - at[:, self.limbs[:2, 0]]).sum(axis=1))
        mean = np.einsum("t,tji,tjk->ik", np.maximum(trunk[:, 2], 0.01) ** 16, heads, level)
        return frame_from(2, mean[:, 2], 1, mean[:, 1])
