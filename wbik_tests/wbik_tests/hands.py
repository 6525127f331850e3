"""A modelled human hand that opens, grips and pinches, and robot hands as Pinocchio and Coal see them."""

from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pinocchio as pin
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from wbik_core.arrays import Array
from wbik_core.model.locate import resolve
from wbik_core.model.robot import Robot

ROBOTS = "package://example-robot-data/robots/"
# A model and its wrist.
HANDS = {
    "Allegro": (ROBOTS + "allegro_hand_description/urdf/allegro_right_hand.urdf", "palm_link"),
    "Dex3": (ROBOTS + "g1_description/urdf/g1_29dof_with_hand_rev_1_0.urdf", "right_hand_palm_link"),
    "Ability": (ROBOTS + "alex_description/urdf/alex_psyonic_hands.urdf", "RightPsyonicAbilityBaseLink"),
}

# A right hand of 0.18 m, with x along it, y towards the thumb and z out of its back.
_BASES = np.array([(25, 22, -8), (90, 24, 0), (92, 3, 2), (86, -16, 0), (78, -33, -3)]) * 1e-3
_BONES = np.array([(42, 33, 28), (41, 24, 22), (45, 28, 23), (42, 26, 23), (33, 19, 20)]) * 1e-3
# For each finger: its spread, then the bend of its first and its second joint. The last joint follows the second.
_LOW, _HIGH = (
    np.array([(0.0, -0.2, 0.0)] + [(-0.12, -0.1, 0.0)] * 4),
    np.array([(1.2, 0.8, 0.9)] + [(0.12, 1.4, 1.6)] * 4),
)
_FAN = 0.0, 0.08, 0.0, -0.08, -0.2
PINCH_GAP = 0.012  # between the keypoints of two fingertips that touch


def keypoints_of(angles: Array) -> Array:
    """(21, 3) for (5, 3) angles."""
    points = [np.zeros(3)]
    for finger, (spread, first, second) in enumerate(angles):
        turn = Rotation.from_euler("z", spread + _FAN[finger]).as_matrix()
        if finger == 0:
            turn = Rotation.from_euler("XZX", [-spread, 0.8, -0.8]).as_matrix()
        points.append(_BASES[finger])
        for bone, bend in zip(_BONES[finger], np.cumsum([first, second, 0.7 * second]), strict=True):
            points.append(points[-1] + bone * turn @ (np.cos(bend), 0, -np.sin(bend)))
    return np.array(points)


def pinch_angles(finger: int, rng: np.random.Generator) -> Array:
    """The thumb touches a finger, and the others are nearly open."""
    angles = _LOW + (_HIGH - _LOW) * rng.uniform((0.4, 0.05, 0.05), (0.6, 0.25, 0.25), (5, 3))
    usual = np.array([(0.8, 0.2, 0.3), (0.0, 0.7, 0.7)]) + rng.uniform(-0.1, 0.1, (2, 3))

    def residuals(x: Array) -> Array:
        angles[[0, finger]] = x.reshape(2, 3)
        points = keypoints_of(angles)
        return np.r_[
            1e3 * (points[4 * finger + 4] - points[4] - (0.8 * PINCH_GAP, 0, 0.6 * PINCH_GAP)), x - usual.ravel()
        ]

    residuals(least_squares(residuals, usual.ravel(), bounds=(_LOW[[0, finger]].ravel(), _HIGH[[0, finger]].ravel())).x)
    return angles


def gestures(count: int, seed: int, *, fingers: int = 2, noise: float = 0.001) -> tuple[Array, Array]:
    """The (frames, 21, 3) keypoints of a right hand at 30 Hz, and (frames,) the finger that is pinched, or 0.

    The hand goes from one gesture to the next in half a second, and holds each for a third. Every other one is a
    pinch with one of the first `fingers`; the rest are random.
    """
    rng, last, frames, pinched = np.random.default_rng(seed), np.zeros((5, 3)), [], []
    for index in range(count):
        finger = int(rng.integers(1, fingers + 1)) * (index % 2)
        shares = np.clip(rng.uniform() + rng.normal(0, 0.25, (5, 3)), 0, 1)
        shares[:, 0] = rng.uniform(0.2, 0.8, 5)
        goal = pinch_angles(finger, rng) if finger else _LOW + (_HIGH - _LOW) * shares
        progress = (1 - np.cos(np.pi * np.minimum(np.arange(1, 26) / 15, 1))) / 2
        frames += [keypoints_of(last + share * (goal - last)) for share in progress]
        pinched += [0] * 17 + [finger] * 8
        last = goal
    return np.array(frames) + rng.normal(0, noise, (len(frames), 21, 3)), np.array(pinched)


class HandJudge:
    """Measures a hand's fingertips, and the distances between the convex hulls of its fingers' solids."""

    def __init__(self, urdf: str | Path, wrist: str, fingertips: dict[str, Array]) -> None:
        path = resolve(urdf)
        self._model = model = pin.buildModelFromUrdf(str(path))
        self._mimics = Robot.from_urdf(path).mimics
        shapes = pin.buildGeomFromUrdf(model, str(path), pin.COLLISION, package_dirs=list(map(str, path.parents)))
        self._wrist, self._tips = model.getFrameId(wrist), {model.getFrameId(k): v for k, v in fingertips.items()}
        ends, palm = [model.frames[tip].parentJoint for tip in self._tips], model.frames[self._wrist].parentJoint
        finger_of = {joint: k for k, end in enumerate(ends) for joint in model.supports[end] if joint > palm}
        objects = {index: each for index, each in enumerate(shapes.geometryObjects) if each.parentJoint in finger_of}
        for each in objects.values():
            if hasattr(each.geometry, "buildConvexHull"):
                each.geometry = _hull(each.geometry)
        self._pairs = []
        for (i, one), (j, other) in combinations(objects.items(), 2):
            if (fingers := (finger_of[one.parentJoint], finger_of[other.parentJoint]))[0] != fingers[1]:
                shapes.addCollisionPair(pin.CollisionPair(i, j))
                self._pairs.append((*sorted(fingers), one.parentJoint in ends and other.parentJoint in ends))
        self._shapes, self._data, self._shape_data = shapes, model.createData(), shapes.createData()
        self._at_rest = np.minimum(self._distances({}), 0.0)

    def tips(self, joints: dict[str, float]) -> Array:
        """(fingers, 3) in the wrist."""
        pin.framesForwardKinematics(self._model, self._data, self._configuration(joints))
        poses = self._data.oMf
        return np.array([poses[self._wrist].actInv(poses[frame].act(point)) for frame, point in self._tips.items()])

    def contact(self, joints: dict[str, float], finger: int) -> tuple[float, float]:
        """The deepest overlap beyond that at rest, and the signed gap between the thumb's last link and a finger's."""
        distances = self._distances(joints)
        gap = min((d for d, pair in zip(distances, self._pairs, strict=True) if pair == (0, finger, True)), default=0.0)
        return max(float((self._at_rest - distances).max()), 0.0), gap

    def _distances(self, joints: dict[str, float]) -> Array:
        pin.computeDistances(self._model, self._data, self._shapes, self._shape_data, self._configuration(joints))
        return np.array([result.min_distance for result in self._shape_data.distanceResults])

    def _configuration(self, joints: dict[str, float]) -> Array:
        model = self._model
        q = np.clip(pin.neutral(model), model.lowerPositionLimit, model.upperPositionLimit)
        followers = {
            name: ratio * joints[to] + shift for name, (to, ratio, shift) in self._mimics.items() if to in joints
        }
        for name, position in (joints | followers).items():
            q[model.joints[model.getJointId(name)].idx_q] = position
        return np.asarray(q)


def _hull(mesh: Any) -> Any:
    mesh.buildConvexHull(True, "Qt")
    return mesh.convex
