"""A robot measured as a body: its segments, its contact surfaces, and frames with x forwards and z up."""

import math
import warnings
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from wbik_core.arrays import Array
from wbik_core.collision.link_hulls import SelfProximity
from wbik_core.collision.obstacles import Ground
from wbik_core.collision.scene import CollisionScene
from wbik_core.collision.shapes import CollisionShapes
from wbik_core.constraints.self_collision import GeometryWarning, SelfCollision
from wbik_core.errors import ConfigError
from wbik_core.model.robot import Robot
from wbik_core.retarget.parts import LEG_PER_ARM, LIMBS, SIDES, UP, cross, frame_from, length, nearest_axis, unit
from wbik_core.retarget.robot.anatomy import Anatomy
from wbik_core.retarget.robot.housings import ease_housings, overlooked_housings
from wbik_core.retarget.robot.regions import ContactRegions, ball
from wbik_core.retarget.robot.sole import Sole
from wbik_core.solver.trajectory import path_kinematics
from wbik_core.transforms import inverse

SAMPLES = 12_000  # postures of each limb
REST_BEND = 0.4  # of knees and elbows, in radians
PALM = 0.1  # legs from the wrist to the middle of a hand


class LinkFrame(NamedTuple):
    """A frame that is fixed to a link."""

    link: str
    offset: Array  # 4x4


class LimbModel(NamedTuple):
    """A leg or an arm, as two segments."""

    base: LinkFrame  # the pelvis or the chest
    columns: list[int]  # its joints down to the knee or elbow, in `joint_names`
    segments: list[LinkFrame]  # upper and lower; each starts at its joint's centre, with x along it
    lengths: Array  # (2,)
    links: list[str]  # the upper segment, and all that it carries


class LimbPostures(NamedTuple):
    """Random postures of one limb, indexed by where its segments point."""

    columns: Array  # of its joints, in a configuration
    joints: Array  # (samples, columns)
    strains: Array  # (samples,): the squared distance from rest
    directions: KDTree  # of the two segments' unit vectors (6,) in the limb's base


class _LimbLinks(NamedTuple):
    upper: list[str]  # those that the hip's or shoulder's joints move
    middle: str  # the knee or elbow
    lower: list[str]  # the ankle's or wrist's


class HumanoidModel:
    """All that retargeting needs to know of a robot. It does not change, so clips and threads can share one.

    Args:
        links: The link of each part that the robot has. It may lack legs.
        margin: Metres between its collision shapes.

    Attributes:
        limbs: By their index in `LIMBS`: the left and right leg, if any, and the left and right arm.
        feet: Frames at the ankles.
        hands: Frames with x along the fingers and z towards the thumb; None where there is no wrist.
        palms: The points with which the arms touch things.
        rolls: Whether each ankle can roll its foot flat.
        window: (2, joints): ranges that keep knees and elbows from bending backwards, and housings from touching.
        spread: A configuration with straight limbs, held away from the trunk.
        free, free_upper: (nv,): the coordinates that follow a whole body, and an upper body alone.
        collision, collision_scene, self_proximity: None if the robot has no geometry.
    """

    def __init__(self, robot: Robot, links: dict[str, str], margin: float, shapes: CollisionShapes | None) -> None:
        self.robot, self.links, self._tree = robot, links, Anatomy(robot)
        tree, self.has_legs = self._tree, "left_knee" in links
        chains = {index: self._chain(links, LIMBS[index]) for index in range(0 if self.has_legs else 2, 4)}
        points = {
            index: np.array([tree.center(chain.upper[-3:]), tree.origin(chain.middle), self._end(chain, index < 2)])
            for index, chain in chains.items()
        }
        shoulders = np.array([points[2][0], points[3][0]])
        hips = np.array([points[0][0], points[1][0]]) if self.has_legs else shoulders - 0.5 * UP
        self._axes = frame_from(2, nearest_axis(shoulders.sum(axis=0) - hips.sum(axis=0)), 1, hips[0] - hips[1])
        trunk = tree.fork(links["left_knee"], links["right_knee"]) if self.has_legs else robot.root_link
        self.pelvis = self._frame(trunk, hips.mean(axis=0))
        self.chest = self._frame(tree.fork(links["left_elbow"], links["right_elbow"]), shoulders.mean(axis=0))
        self.head = self._frame(links["head"], tree.origin(links["head"])) if "head" in links else None
        self.hip_width = float(length(hips[0] - hips[1]))

        self.rest, self.window = robot.configuration(), np.array([robot.limits.lower, robot.limits.upper])
        self.limbs = {index: self._limb(chain, points[index], index < 2) for index, chain in chains.items()}
        reaches = [limb.lengths.sum() for limb in self.limbs.values()]
        self.leg_length = float(np.mean(reaches[:2])) * (1.0 if self.has_legs else LEG_PER_ARM)
        legs = [0, 1] * self.has_legs
        self.feet = [self._frame(links[f"{SIDES[side]}_foot"], points[side][2]) for side in legs]
        self.soles = [self._sole(foot) for foot in self.feet]
        self.rolls = [any(abs(tree.axis(link) @ self._axes[:, 0]) > 0.5 for link in chains[i].lower) for i in legs]
        self.hands = [self._hand(chains[index], points[index]) for index in (2, 3)]
        self.palms = [self._palm(hand, self.limbs[2 + side]) for side, hand in enumerate(self.hands)]
        self.regions = self._regions(chains, points)

        upper = [self.chest, self.head, *self.palms]
        self.free, self.free_upper = self._moving([*upper, *self.feet]), self._moving(upper)
        self.unused = [name for name, free in zip(robot.joint_names, self.free[6:], strict=True) if not free]
        self.unused = [name for name in self.unused if name not in robot.locked]
        self.free[:6] = True
        self.postures = self._sample()
        outwards = [[(0.0, side * out, -1.0)] * 2 for out in (0.15, 1.0) for side in (1, -1)]
        self.spread = self.nearest_posture(unit(np.array(outwards)))
        fitted, shapes = shapes is None, shapes or CollisionShapes.fit(robot)
        self.collision = self._collision(margin, shapes, fitted)
        self.collision_scene = self._collision_scene(self.collision) if self.collision else None
        self.self_proximity = SelfProximity(robot, self.collision.pairs, self.free) if self.collision else None
        missing = sum("is missing" in warning for warning in shapes.warnings)
        self.notes = [f"{missing} meshes are missing, so only the URDF's other geometry is kept apart"] * bool(missing)
        self.notes += ["the robot has no geometry, so self-collision is not avoided"] * (self.collision is None)
        self.notes += ["the feet have no geometry, so their size is guessed"] * any(s.guessed for s in self.soles)

    def nearest_posture(self, directions: Array) -> Array:
        """The sampled configuration whose segments best match `directions` (4, 2, 3), each in its limb's base."""
        q = self.rest.copy()
        for index, postures in self.postures.items():
            misses = np.sum((postures.directions.data - directions[index].ravel()) ** 2, axis=1)
            q[postures.columns] = postures.joints[np.argmin(misses + 0.05 * postures.strains)]
        return q

    def poses(self, q: Array, frames: list[LinkFrame]) -> Array:
        """The world poses (configurations, frames, 4, 4), for configurations `q` (n, nq)."""
        placed = [self.robot.frame(*frame) for frame in frames]
        result = np.tile(np.eye(4), (len(q), len(frames), 1, 1))
        for start in range(0, len(q), 1000):
            poses = path_kinematics(self.robot, q[start : start + 1000]).poses
            result[start : start + 1000, :, :3] = poses[:, [frame.body for frame in placed]]
        return np.asarray(result @ [frame.offset for frame in placed])

    def _chain(self, links: dict[str, str], parts: list[str]) -> _LimbLinks:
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
        return _LimbLinks(chain[places[0] : places[1]], named[1], chain[places[2] :] if len(places) > 2 else [])

    def _end(self, chain: _LimbLinks, is_leg: bool) -> Array:
        tree = self._tree
        return (
            tree.center(chain.lower)
            if is_leg or len(chain.lower) > 1
            else tree.far_end([chain.middle, *chain.lower][-1])
        )

    def _frame(self, link: str, point: Array, axes: Array | None = None) -> LinkFrame:
        pose = np.eye(4)
        pose[:3, :3], pose[:3, 3] = self._axes if axes is None else axes, point
        return LinkFrame(link, inverse(self._tree.poses[link]) @ pose)

    def _flexion(self, middle: str, points: Array, is_leg: bool) -> tuple[float, float]:
        """`Anatomy.flexion`. Where the limits do not tell, a shin swings backwards and a forearm forwards or up."""
        straight, sign = self._tree.flexion(points[0], middle, points[2])
        swing = cross(self._tree.axis(middle), points[1] - points[0]) @ self._axes @ (1.0, 0.0, 0.1)
        return straight, sign or (1.0 if (swing < 0) == is_leg else -1.0)

    def _limb(self, chain: _LimbLinks, points: Array, is_leg: bool) -> LimbModel:
        tree, bones, column = self._tree, np.diff(points, axis=0), self._tree.column(chain.middle)
        if length(bones).min() < 1e-3:
            raise ConfigError(f"link {chain.middle!r} is no knee or elbow: a segment beside it has no length")
        straight, sign = self._flexion(chain.middle, points, is_leg)
        low, high = self.window[:, column]
        self.window[int(sign < 0), column] = np.clip(straight, low, high)
        self.rest[self.robot.joint_start + column] = np.clip(straight + sign * REST_BEND, low, high)
        segments = [
            self._frame(link, point, frame_from(0, bone, 1, sign * tree.axis(chain.middle)))
            for link, point, bone in zip((chain.upper[-1], chain.middle), points, bones, strict=False)
        ]
        columns = [*map(tree.column, chain.upper), column]
        return LimbModel(
            self.pelvis if is_leg else self.chest, columns, segments, length(bones), tree.carried(chain.upper[-1])
        )

    def _sole(self, foot: LinkFrame) -> Sole:
        links, ankle = self._tree.carried(foot.link), inverse(self._tree.poses[foot.link] @ foot.offset)
        return Sole(self.robot, links, [ankle @ self._tree.poses[link] for link in links], self.leg_length)

    def _hand(self, chain: _LimbLinks, points: Array) -> LinkFrame | None:
        """At zero the hand lies along the forearm, with its thumb on the side to which the elbow bends."""
        if not chain.lower:
            return None
        forearm, sign = points[2] - points[1], self._flexion(chain.middle, points, False)[1]
        thumb = cross(sign * self._tree.axis(chain.middle), forearm)
        return self._frame(chain.lower[-1], points[2], frame_from(0, forearm, 2, thumb))

    def _palm(self, hand: LinkFrame | None, arm: LimbModel) -> LinkFrame:
        (link, offset), shift = hand or arm.segments[1], np.eye(4)
        shift[0, 3] = PALM * self.leg_length if hand else arm.lengths[1]
        return LinkFrame(link, offset @ shift)

    def _regions(self, chains: dict[int, _LimbLinks], points: dict[int, Array]) -> ContactRegions:
        tree, sites, stand_ins = self._tree, dict[str, tuple[Array, list[str]]](), {}

        def site(frame: LinkFrame) -> Array:
            return np.asarray((tree.poses[frame.link] @ frame.offset)[:3, 3])

        def between(top: str, *bottoms: str) -> list[str]:
            return sorted(set(tree.carried(top)).difference(*map(tree.carried, bottoms)))

        for index, chain in chains.items():
            side, is_leg = SIDES[index % 2], index < 2
            end, name = (self.feet[index], f"{side} foot") if is_leg else (self.palms[index - 2], f"{side} hand")
            sites[name] = site(end), tree.carried(end.link)
            sites[f"{side} {'knee' if is_leg else 'elbow'}"] = (
                points[index][1],
                between(chain.upper[-1], *chain.lower[:1]),
            )
            cloud = self.soles[index].points if is_leg else ball(np.zeros(3), 0.04 * self.leg_length)
            stand_ins[name] = end.link, cloud @ end.offset[:3, :3].T + end.offset[:3, 3]
        trunk = between(self.robot.root_link, *(chain.middle for chain in chains.values()))
        arms = [link for index in (2, 3) for link in tree.carried(chains[index].upper[0])]
        legs = [link for index in chains if index < 2 for link in tree.carried(chains[index].upper[0])]
        sites["seat"] = site(self.pelvis), [link for link in trunk if link not in arms]
        sites["back"] = 0.8 * site(self.chest) + 0.2 * site(self.pelvis), [link for link in trunk if link not in legs]
        sites["head"] = (
            site(self.chest) + 0.3 * self.leg_length * self._axes[:, 2],
            [link for link in trunk if link not in arms + legs],
        )
        stand_ins["seat"] = self.pelvis.link, ball(self.pelvis.offset[:3, 3], 0.1 * self.leg_length)
        return ContactRegions(self.robot, tree, self._axes, sites, stand_ins)

    def _moving(self, ends: list[LinkFrame | None]) -> Array:
        """(nv,): the joints that move any of these frames, and are not locked."""
        tree = self._tree
        used = {tree.joints[link].name for end in ends if end for link in tree.moved(end.link)}
        return np.isin(self.robot.velocity_names, list(used - set(self.robot.locked)))

    def _sample(self) -> dict[int, LimbPostures]:
        lower, upper = np.clip(self.window, -math.pi, math.pi)
        samples, shares = np.tile(self.rest, (SAMPLES, 1)), np.random.default_rng(0).uniform(size=(SAMPLES, len(lower)))
        joints = np.clip(lower + shares[1:] * (upper - lower), *self.window)
        samples[1:, 7:] = np.where(self.free[6:], joints, self.rest[7:])
        poses = self.poses(samples, [frame for limb in self.limbs.values() for frame in (limb.base, *limb.segments)])
        rotations = poses[..., :3, :3].reshape(SAMPLES, -1, 3, 3, 3)
        directions = np.einsum("nlji,nlsj->lnsi", rotations[:, :, 0], rotations[:, :, 1:, :, 0])
        result = {}
        for (index, limb), own in zip(self.limbs.items(), directions, strict=True):
            columns = 7 + np.array(limb.columns)
            strains = np.sum((samples[:, columns] - self.rest[columns]) ** 2, axis=1)
            result[index] = LimbPostures(columns, samples[:, columns], strains, KDTree(own.reshape(SAMPLES, 6)))
        return result

    def _collision(self, margin: float, shapes: CollisionShapes, fitted: bool) -> SelfCollision | None:
        """Links that are near each other even with the limbs spread get smaller margins."""
        if not shapes.capsules:
            return None
        collision, posture = SelfCollision(margin=margin, shapes=shapes), self.spread
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", GeometryWarning)
            collision.bind(self.robot, posture)
        if fitted:
            pairs = collision.pairs.watched + overlooked_housings(self.robot, collision.pairs, self.unused)
            collision = SelfCollision(margin=margin, shapes=shapes, pairs=pairs).bind(self.robot, posture)
            ease_housings(self.robot, collision.pairs, posture, self.window)
        return collision

    def _collision_scene(self, collision: SelfCollision) -> CollisionScene | None:
        """For live tracking: the robot's own pairs, and its links against the ground but for the feet."""
        scene = collision.watch(self.free)
        feet, aloft = tuple(link for foot in self.feet for link in self._tree.carried(foot.link)), self.rest.copy()
        aloft[2] = 10 * self.leg_length
        scene.update({"ground": Ground(touch_links=feet)}, aloft)
        return scene if len(scene.tables.pairs) else None
