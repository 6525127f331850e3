"""Judge a retargeted motion with Pinocchio and coal, from links and bones that are named here and not found by wbik."""

from functools import cache, cached_property
from itertools import combinations
from pathlib import Path
from typing import Any, NamedTuple

import coal
import numpy as np
import pinocchio as pin
from scipy.spatial import ConvexHull

from wbik_core.arrays import Array
from wbik_core.model.robot import Robot
from wbik_core.retarget import Clip
from wbik_core.testing import Judge
from wbik_tests.meshes import real_geometry
from wbik_tests.needs import DATA

SIDES = ("left", "right")
BONES = ("UpLeg", "Leg", "Foot", "Arm", "ForeArm", "Hand")  # after "Left" or "Right", in every public clip
TOUCHING = 0.001  # metres
LOW, SLOW = 0.04, 0.15  # a human's toe stands while it is this near its lowest and this slow, in leg lengths


class Subject(NamedTuple):
    urdf: str | Path
    joints: str  # the links at hip, knee, ankle, shoulder, elbow and wrist
    foot: str
    wrist: tuple[float, float, float] = (0, 0, 0)  # in its link; y is mirrored on the right
    has_meshes: bool = True


SUBJECTS = {
    "G1": Subject(
        "g1",
        "{s}_hip_roll_link {s}_knee_link {s}_ankle_pitch_link {s}_shoulder_roll_link {s}_elbow_link {s}_wrist_yaw_link",
        "{s}_ankle_roll_link",
    ),
    "Talos": Subject(
        "talos",
        "leg_{s}_3_link leg_{s}_4_link leg_{s}_5_link arm_{s}_2_link arm_{s}_4_link arm_{s}_7_link",
        "leg_{s}_6_link",
    ),
    "H1": Subject(
        DATA / "robots/h1.urdf",
        "{s}_hip_pitch_link {s}_knee_link {s}_ankle_link {s}_shoulder_roll_link {s}_elbow_link {s}_elbow_link",
        "{s}_ankle_link",
        (0.26, 0, -0.03),
        has_meshes=False,
    ),
    "T1": Subject(
        DATA / "robots/booster_t1.urdf",
        "Hip_Pitch_{S} Shank_{S} Ankle_Cross_{S} A{I}2 {s}_hand_link {s}_hand_link",
        "{s}_foot_link",
        (0, 0.2, 0),
        has_meshes=False,
    ),
}


class Verdict(NamedTuple):
    """The worst of the whole motion, in metres, but for the mean error."""

    penetration: float
    slip: float  # of a point that touches the ground in two frames running
    stance_slip: float  # of the foot's stillest point, while the human's foot clearly stands
    hovering: float  # of that foot
    excess: float  # radians past a position limit
    speed_share: float  # of a velocity limit
    error: float  # degrees between the human's and the robot's thighs, shins, upper arms and forearms
    jerk: float  # RMS over joints, in rad/s^3


class MotionJudge:
    def __init__(self, subject: Subject) -> None:
        self.subject, self.robot = subject, Robot.from_urdf(subject.urdf, base="floating")
        self.judge = Judge(self.robot)
        self.joints, self.feet = _both_sides(subject.joints), _both_sides(subject.foot)
        self.geometry: dict[str, list[Any]] = real_geometry(self.judge) if subject.has_meshes else {}
        if not subject.has_meshes:
            model = self.judge.model
            for item in pin.buildGeomFromUrdf(model, str(self.robot.path), pin.COLLISION).geometryObjects:
                self.geometry.setdefault(model.frames[item.parentFrame].name, []).append(pin.GeometryObject(item))
        clouds = [np.vstack([surface_points(item) for item in self.geometry[foot]]) for foot in self.feet]
        self._hulls = [cloud[ConvexHull(cloud).vertices] for cloud in clouds]

    def positions(self, path: Array) -> Array:
        """(frames, sides, 6, 3): the robot's hips, knees, ankles, shoulders, elbows and wrists."""
        poses = np.array([self.judge.poses(q, self.joints) for q in path]).reshape(-1, 2, 6, 4, 4)
        points, wrists = poses[..., :3, 3], np.array(self.subject.wrist) * [(1, 1, 1), (1, -1, 1)]
        points[:, :, 5] += np.einsum("tsij,sj->tsi", poses[:, :, 5, :3, :3], wrists)
        return points

    def soles(self, path: Array) -> list[Array]:
        """Each foot's surface (frames, points, 3) in the world."""
        poses = np.array([self.judge.poses(q, self.feet) for q in path]).swapaxes(0, 1)
        return [
            hull @ pose[:, :3, :3].swapaxes(1, 2) + pose[:, None, :3, 3]
            for hull, pose in zip(self._hulls, poses, strict=True)
        ]

    def verdict(self, path: Array, human: Array, fps: float = 30.0, stands: Array | None = None) -> Verdict:
        """`human` is as `human_at` gives it. `stands` (frames, 2) is taken from its toes if it is not known."""
        stands = _clear_stances(human, fps) if stands is None else stands
        penetration = slip = stance_slip = hovering = 0.0
        for sole, down in zip(self.soles(path), stands.T, strict=True):
            moved, touch = np.linalg.norm(np.diff(sole[..., :2], axis=0), axis=2), sole[..., 2] < TOUCHING
            penetration = max(penetration, -sole[..., 2].min())
            slip = moved.max(initial=slip, where=touch[1:] & touch[:-1])
            stance_slip = moved.min(axis=1).max(initial=stance_slip, where=down[1:] & down[:-1])
            hovering = sole[..., 2].min(axis=1).max(initial=hovering, where=down)
        ours, theirs = _segments(self.positions(path)), _segments(human)
        return Verdict(
            penetration,
            slip,
            stance_slip,
            hovering,
            max(map(self.judge.excess, path)),
            (np.abs(np.diff(path[:, 7:], axis=0)) * fps / self.judge.velocity).max(),
            np.degrees(np.arccos(np.clip(np.sum(ours * theirs, axis=-1), -1, 1))).mean(),
            np.sqrt(np.mean(np.diff(path[:, 7:], 3, axis=0) ** 2)) * fps**3,
        )

    def contacts(self, path: Array) -> list[list[tuple[str, str]]]:
        """For each frame, the links whose real geometry touches."""
        return [_touching(self.judge, *self._watched, q) for q in path]

    @cached_property
    def _watched(self) -> tuple[Any, Any]:
        """Every pair of shapes but those of neighbours, and those that touch as built: at zero, with the arms out."""
        model, scene = self.judge.model, pin.GeometryModel()
        items = [item for items in self.geometry.values() for item in items]
        shaped = {item.parentJoint for item in items}
        above = {joint: next((up for up in list(model.supports[joint])[-2::-1] if up in shaped), 0) for joint in shaped}
        for item in items:
            scene.addGeometryObject(item)
        for (i, a), (j, b) in combinations(enumerate(item.parentJoint for item in items), 2):
            if a != b and above[a] != b and above[b] != a:
                scene.addCollisionPair(pin.CollisionPair(i, j))
        data, postures = pin.GeometryData(scene), [self.robot.configuration() for _ in range(2)]
        for shoulder, sign in zip(self.joints[3::6], (1, -1), strict=True):
            joint = model.names[model.frames[model.getFrameId(shoulder)].parentJoint]
            postures[1][7 + self.robot.joint_names.index(joint)] = 0.5 * sign
        always = set.intersection(*(set(_touching(self.judge, scene, data, q)) for q in postures))
        for index, pair in enumerate(scene.collisionPairs):
            if _names(model, scene, pair) in always:
                data.deactivateCollisionPair(index)
        return scene, data


@cache
def judge_of(name: str) -> MotionJudge:
    return MotionJudge(SUBJECTS[name])


def human_at(clip: Clip, frames: int, fps: float = 30.0, first: int = 0) -> Array:
    """(frames, sides, 7, 3): the `BONES` and the toe, turned so that z is up, from the clip's frame `first` on."""
    bodies = [clip.names.index(side + bone) for side in ("Left", "Right") for bone in (*BONES, "ToeBase")]
    at: Array = clip.positions[first:, bodies].reshape(len(clip.positions) - first, -1)
    places = np.arange(frames) * clip.fps / fps
    at = np.column_stack([np.interp(places, np.arange(len(at)), column) for column in at.T]).reshape(frames, 2, 7, 3)
    return np.roll(at, 2 - int(np.argmax((at[:, :, 3] - at[:, :, 2]).mean(axis=(0, 1)))), axis=-1)


def leg_length(joints: Array) -> float:
    return float(np.linalg.norm(np.diff(joints[:, :, :3], axis=2), axis=3).sum(axis=2).mean())


def _clear_stances(human: Array, fps: float) -> Array:
    """Frames in which a toe is low and slow, and so it is in the two before and after."""
    toes = human[:, :, 6] / leg_length(human)
    still = np.linalg.norm(np.gradient(toes, axis=0), axis=2) * fps < SLOW
    still &= toes[..., 2] < np.quantile(toes[..., 2], 0.2, axis=0) + LOW
    still &= toes[..., 2] < toes[..., 2].min(axis=1, keepdims=True) + LOW
    padded = np.pad(still, ((2, 2), (0, 0)), mode="edge")
    return np.asarray(np.lib.stride_tricks.sliding_window_view(padded, 5, axis=0).all(axis=2))


def _segments(joints: Array) -> Array:
    bones = joints[:, :, [1, 2, 4, 5]] - joints[:, :, [0, 1, 3, 4]]
    return np.asarray(bones / np.linalg.norm(bones, axis=-1, keepdims=True))


def _both_sides(pattern: str) -> list[str]:
    return [name for side in SIDES for name in pattern.format(s=side, S=side.title(), I=side[0].upper()).split()]


def surface_points(item: Any) -> Array:
    """Points of a shape's surface, in the frame of its joint."""
    shape = item.geometry
    if isinstance(shape, coal.Sphere):
        ball = np.vstack([np.random.default_rng(0).normal(size=(400, 3)), (0, 0, -1)])
        points = shape.radius * ball / np.linalg.norm(ball, axis=1, keepdims=True)
    elif isinstance(shape, coal.Box):
        points = shape.halfSide * np.array([(x, y, z) for x in (-1, 1) for y in (-1, 1) for z in (-1, 1)])
    elif isinstance(shape, coal.Cylinder):
        rim = [(shape.radius * np.cos(a), shape.radius * np.sin(a)) for a in np.radians(np.arange(0, 360, 5))]
        points = np.array([(x, y, z * shape.halfLength) for x, y in rim for z in (-1, 1)])
    else:
        points = np.array(shape.vertices())
    return np.asarray(points @ item.placement.rotation.T + item.placement.translation)


def _names(model: Any, scene: Any, pair: Any) -> tuple[str, str]:
    first, second = (model.frames[scene.geometryObjects[i].parentFrame].name for i in (pair.first, pair.second))
    return first, second


def _touching(judge: Judge, scene: Any, data: Any, q: Array) -> list[tuple[str, str]]:
    if not pin.computeCollisions(judge.model, judge.data, scene, data, judge.configuration(q), True):
        return []
    pin.computeCollisions(judge.model, judge.data, scene, data, judge.configuration(q), False)
    results = zip(scene.collisionPairs, data.activeCollisionPairs, data.collisionResults, strict=True)
    return [_names(judge.model, scene, pair) for pair, active, result in results if active and result.isCollision()]
