"""A robot measured as a body: its segments, its soles, and frames with x forwards and z up."""

import math
import warnings
from typing import NamedTuple

import numpy as np

from wbik_core.arrays import Array
from wbik_core.collision.obstacles import Ground
from wbik_core.collision.scene import CollisionScene
from wbik_core.collision.shapes import CollisionShapes
from wbik_core.constraints.self_collision import GeometryWarning, SelfCollision
from wbik_core.errors import ConfigError
from wbik_core.model.robot import Robot
from wbik_core.retarget.parts import LIMBS, SIDES, cross, frame_from, length, nearest_axis, unit
from wbik_core.retarget.robot.anatomy import Anatomy
from wbik_core.retarget.robot.housings import ease_housings, overlooked_housings
from wbik_core.retarget.robot.sole import Sole
from wbik_core.transforms import inverse

SAMPLES = 3000  # postures of each limb, among which the first frame is searched for
REST_BEND = 0.4  # of knees and elbows, in radians


class LinkFrame(NamedTuple):
    link: str
    offset: Array  # 4x4


class LimbModel(NamedTuple):
    base: LinkFrame  # the pelvis or the chest
    columns: list[int]  # its joints down to the knee or elbow, in `joint_names`
    segments: list[LinkFrame]  # upper and lower; each starts at its joint's centre, with x along it
    lengths: Array  # (2,)


class Humanoid:
    """All that depends on the robot alone. It does not change, so clips and threads can share one.

    Attributes:
        limbs: The left leg, the right leg, the left arm and the right arm.
        feet: Frames at the ankles.
        hands: Frames with x along the fingers and z towards the thumb; None where there is no wrist.
        rolls: Whether each ankle can roll its foot flat.
        window: (2, joints): ranges that keep knees and elbows from bending backwards, and housings from touching.
        collision, balls: None if the robot has no geometry.
    """

    def __init__(self, robot: Robot, links: dict[str, str], margin: float, shapes: CollisionShapes | None) -> None:
        self.robot, self.links, self._tree = robot, links, Anatomy(robot)
        tree, joints = self._tree, [self._joints(links, parts) for parts in LIMBS]
        points = np.array(
            [
                [tree.center(upper[-3:]), tree.origin(middle), self._end(middle, lower, index < 2)]
                for index, (upper, middle, lower) in enumerate(joints)
            ]
        )
        hips, shoulders = points[:2, 0], points[2:, 0]
        self._axes = frame_from(2, nearest_axis(shoulders.sum(axis=0) - hips.sum(axis=0)), 1, hips[0] - hips[1])
        self.pelvis = self._tool(tree.fork(links["left_knee"], links["right_knee"]), hips.mean(axis=0))
        self.chest = self._tool(tree.fork(links["left_elbow"], links["right_elbow"]), shoulders.mean(axis=0))
        self.head = self._tool(links["head"], tree.origin(links["head"])) if "head" in links else None
        self.hip_width = float(length(hips[0] - hips[1]))

        self.rest, self.window = robot.configuration(), np.array([robot.limits.lower, robot.limits.upper])
        self.limbs = [self._limb(*joints[index], points[index], index < 2) for index in range(4)]
        self.leg_length = float(np.mean([limb.lengths.sum() for limb in self.limbs[:2]]))
        self.feet = [self._tool(links[f"{side}_foot"], ankle) for side, ankle in zip(SIDES, points[:2, 2], strict=True)]
        self.soles = [self._sole(foot) for foot in self.feet]
        self.rolls = [any(abs(tree.axis(link) @ self._axes[:, 0]) > 0.5 for link in leg[2]) for leg in joints[:2]]
        self.hands = [self._hand(*joints[index][1:], points[index]) for index in (2, 3)]

        ends = [*self.feet, *self.hands, self.head, *(limb.segments[1] for limb in self.limbs)]
        used = {tree.joints[link].name for end in ends if end for link in tree.moved(end.link)}
        self.unused = [name for name in robot.joint_names if name not in used]
        self._postures, self._directions = self._sample()
        fitted, shapes = shapes is None, shapes or CollisionShapes.fit(robot)
        self.collision = self._collision(margin, shapes, fitted)
        self.collision_scene = self._collision_scene(self.collision) if self.collision else None
        missing = sum("is missing" in warning for warning in shapes.warnings)
        self.notes = [f"{missing} meshes are missing, so only the URDF's other geometry is kept apart"] * bool(missing)
        self.notes += ["the robot has no geometry, so self-collision is not avoided"] * (self.collision is None)
        self.notes += ["the feet have no geometry, so their size is guessed"] * self.soles[0].guessed

    def nearest_posture(self, directions: Array) -> Array:
        """The sample whose segments point most nearly along `directions` (4, 2, 3), each in its limb's base."""
        q, start = self.rest.copy(), self.robot.joint_start
        for index, limb in enumerate(self.limbs):
            columns = start + np.array(limb.columns)
            misses = np.sum((self._directions[:, index] - directions[index]) ** 2, axis=(1, 2))
            strain = np.sum((self._postures[:, columns] - self.rest[columns]) ** 2, axis=1)
            q[columns] = self._postures[np.argmin(misses + 0.05 * strain), columns]
        return q

    def poses(self, q: Array, tools: list[LinkFrame]) -> Array:
        """(frames, tools, 4, 4) in the world, for configurations (frames, nq)."""
        frames = [self.robot.frame(*tool) for tool in tools]
        bodies, result = [frame.body for frame in frames], np.tile(np.eye(4), (len(q), len(tools), 1, 1))
        for pose, configuration in zip(result, q, strict=True):
            pose[:, :3] = self.robot.placement(configuration).pose[bodies]
        return np.asarray(result @ [frame.offset for frame in frames])

    def _joints(self, links: dict[str, str], parts: list[str]) -> tuple[list[str], str, list[str]]:
        """The joints of the hip or shoulder, the knee or elbow, and those of the ankle or wrist."""
        parts = [*parts, parts[2].replace("ankle", "foot").replace("wrist", "hand")]
        named = [links[part] for part in parts if part in links]
        for link in named:
            self.robot.frame(link)
        chain = self._tree.moved(named[-1])
        places = [chain.index(link) if link in chain else -1 for link in named[:3]]
        if places[0] < 0 or places != sorted(set(places)):
            raise ConfigError(
                f"the robot's {', '.join(parts)} must be links with movable joints, each under the one before"
            )
        return chain[places[0] : places[1]], named[1], chain[places[2] :] if len(places) > 2 else []

    def _end(self, middle: str, lower: list[str], is_leg: bool) -> Array:
        tree = self._tree
        return tree.center(lower) if is_leg or len(lower) > 1 else tree.far_end([middle, *lower][-1])

    def _tool(self, link: str, point: Array, axes: Array | None = None) -> LinkFrame:
        pose = np.eye(4)
        pose[:3, :3], pose[:3, 3] = self._axes if axes is None else axes, point
        return LinkFrame(link, inverse(self._tree.poses[link]) @ pose)

    def _limb(self, upper: list[str], middle: str, _: list[str], points: Array, is_leg: bool) -> LimbModel:
        tree, bones, column = self._tree, np.diff(points, axis=0), self._tree.column(middle)
        if length(bones).min() < 1e-3:
            raise ConfigError(f"link {middle!r} is no knee or elbow: a segment beside it has no length")
        straight, sign = tree.flexion(points[0], middle, points[2])
        low, high = self.window[:, column]
        self.window[int(sign < 0), column] = np.clip(straight, low, high)
        self.rest[self.robot.joint_start + column] = np.clip(straight + sign * REST_BEND, low, high)
        segments = [
            self._tool(link, point, frame_from(0, bone, 1, sign * tree.axis(middle)))
            for link, point, bone in zip((upper[-1], middle), points, bones, strict=False)
        ]
        return LimbModel(
            self.pelvis if is_leg else self.chest, [*map(tree.column, upper), column], segments, length(bones)
        )

    def _sole(self, foot: LinkFrame) -> Sole:
        links, ankle = self._tree.carried(foot.link), inverse(self._tree.poses[foot.link] @ foot.offset)
        return Sole(self.robot, links, [ankle @ self._tree.poses[link] for link in links], self.leg_length)

    def _hand(self, elbow: str, wrist: list[str], points: Array) -> LinkFrame | None:
        """At zero the hand lies along the forearm, with its thumb on the side to which the elbow bends."""
        if not wrist:
            return None
        forearm, sign = points[2] - points[1], self._tree.flexion(points[0], elbow, points[2])[1]
        return self._tool(
            wrist[-1], points[2], frame_from(0, forearm, 2, cross(sign * self._tree.axis(elbow), forearm))
        )

    def _sample(self) -> tuple[Array, Array]:
        """Seeded configurations, and their segments' directions (samples, 4, 2, 3) in each limb's base."""
        lower, upper = np.clip(self.window, -math.pi, math.pi)
        postures, shares = (
            np.tile(self.rest, (SAMPLES, 1)),
            np.random.default_rng(0).uniform(size=(SAMPLES, len(lower))),
        )
        postures[1:, self.robot.joint_start :] = np.clip(lower + shares[1:] * (upper - lower), *self.window)
        poses = self.poses(postures, [tool for limb in self.limbs for tool in (limb.base, *limb.segments)])
        rotations = poses[..., :3, :3].reshape(SAMPLES, 4, 3, 3, 3)
        return postures, np.einsum("nlji,nlsj->nlsi", rotations[:, :, 0], rotations[:, :, 1:, :, 0])

    def _collision(self, margin: float, shapes: CollisionShapes, fitted: bool) -> SelfCollision | None:
        """Links that are near each other even with the limbs spread get smaller margins."""
        if not shapes.capsules:
            return None
        spread = unit(np.array([[(0.0, side * out, -1.0)] * 2 for out in (0.15, 1.0) for side in (1, -1)]))
        collision, posture = SelfCollision(margin=margin, shapes=shapes), self.nearest_posture(spread)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", GeometryWarning)
            collision.bind(self.robot, posture)
        if fitted:
            pairs = collision.pairs.watched + overlooked_housings(self.robot, collision.pairs, self.unused)
            collision = SelfCollision(margin=margin, shapes=shapes, pairs=pairs).bind(self.robot, posture)
            ease_housings(self.robot, collision.pairs, posture, self.window)
        return collision

    def _collision_scene(self, collision: SelfCollision) -> CollisionScene | None:
        """The robot's own pairs, and its links against the ground. The feet have planes of their own."""
        watch = collision.watch(~np.isin(self.robot.velocity_names, [*self.unused, *self.robot.locked]))
        feet, aloft = tuple(link for foot in self.feet for link in self._tree.carried(foot.link)), self.rest.copy()
        aloft[2] = 10 * self.leg_length
        watch.update({"ground": Ground(touch_links=feet)}, aloft)
        return watch if len(watch.scene.pairs) else None
