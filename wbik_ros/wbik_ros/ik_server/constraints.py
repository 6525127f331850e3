"""MoveIt's kinematic constraints, as tests that a solution must pass."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from geometry_msgs.msg import Pose, Quaternion, Vector3
from shape_msgs.msg import SolidPrimitive

import wbik_core as wbik
from wbik_core.arrays import Array
from wbik_core.transforms import as_vector, inverse, rotation_vector
from wbik_ros.conversions import pose_matrix, xyz
from wbik_ros.ik_server.planning_scene import PlanningScene

SLACK = 1e-12
Predicate = Callable[[Array], bool]

_INSIDE: dict[int, tuple[int, Callable[[Array, Array], bool]]] = {
    SolidPrimitive.BOX: (3, lambda point, size: bool((np.abs(point) <= size / 2).all())),
    SolidPrimitive.SPHERE: (1, lambda point, size: bool(math.hypot(*point) <= size[0])),
    SolidPrimitive.CYLINDER: (
        2,
        lambda point, size: bool(abs(point[2]) <= size[0] / 2 and math.hypot(*point[:2]) <= size[1]),
    ),
}


class JointRange(NamedTuple):
    """A joint's position lies within tolerances of a value."""

    joint: str
    position: float
    below: float
    above: float

    def bounds(self, robot: wbik.Robot, near: float) -> tuple[float, float]:
        """The allowed positions; for a continuous joint, those on the turn nearest `near`."""
        lower, upper = self.position - self.below, self.position + self.above
        if robot.description.joints[self.joint].type != "continuous":
            return lower, upper
        if upper - lower >= math.tau:
            return -math.inf, math.inf
        shift = math.tau * round((near - 0.5 * (lower + upper)) / math.tau)
        return lower + shift, upper + shift

    def test(self, scene: PlanningScene) -> Predicate:
        robot = scene.robot
        if self.joint not in robot.mimics:
            robot.joint_index(self.joint)
        if not (math.isfinite(self.position) and self.below >= 0 and self.above >= 0):
            raise wbik.InputError(f"the constraint on {self.joint!r} needs a position and tolerances from zero up")

        def passes(q: Array) -> bool:
            position = robot.joint_positions(q)[self.joint]
            lower, upper = self.bounds(robot, position)
            return lower - SLACK <= position <= upper + SLACK

        return passes


class PositionRegion(NamedTuple):
    """A point of a link lies inside one of the shapes."""

    link: str
    frame: str
    offset: Vector3
    shapes: Sequence[SolidPrimitive]
    poses: Sequence[Pose]

    def test(self, scene: PlanningScene) -> Predicate:
        what, locate = f"the position constraint on {self.link!r}", scene.locator(self.frame)
        scene.robot.frame(self.link)
        if not 1 <= len(self.shapes) == len(self.poses):
            raise wbik.InputError(f"{what} needs at least one primitive, and a pose for each")
        if any(shape.type not in _INSIDE for shape in self.shapes):
            raise wbik.InputError(f"{what} may have only boxes, spheres and cylinders")
        offset = np.append(as_vector(xyz(self.offset), 3, f"the offset of {what}"), 1.0)
        parts = [
            (inverse(pose_matrix(pose, what)), as_vector(shape.dimensions, size, f"the dimensions of {what}"), inside)
            for shape, pose in zip(self.shapes, self.poses, strict=True)
            for size, inside in [_INSIDE[shape.type]]
        ]

        def passes(q: Array) -> bool:
            point = inverse(locate(q)) @ scene.robot.frame_pose(q, self.link) @ offset
            return any(inside((into @ point)[:3], size) for into, size, inside in parts)

        return passes


class OrientationTolerance(NamedTuple):
    """A link's rotation away from an orientation is within tolerances.

    It is measured as intrinsic xyz angles, or as a rotation vector in the axes of `frame`, as MoveIt does since Jazzy.
    """

    link: str
    frame: str
    orientation: Quaternion
    tolerances: tuple[float, float, float]
    as_rotation_vector: bool

    def test(self, scene: PlanningScene) -> Predicate:
        what, locate = f"the orientation constraint on {self.link!r}", scene.locator(self.frame)
        scene.robot.frame(self.link)
        wanted = pose_matrix(Pose(orientation=self.orientation), what)
        if np.isnan(self.tolerances).any():
            raise wbik.InputError(f"a tolerance of {what} is not a number")

        def passes(q: Array) -> bool:
            turn = (locate(q) @ wanted)[:3, :3].T @ scene.robot.frame_pose(q, self.link)[:3, :3]
            angles = wanted[:3, :3] @ rotation_vector(turn) if self.as_rotation_vector else _intrinsic_xyz(turn)
            return bool((np.abs(angles) <= np.abs(self.tolerances) + SLACK).all())

        return passes


KinematicConstraint = JointRange | PositionRegion | OrientationTolerance


def _intrinsic_xyz(r: Array) -> Array:
    return np.arctan2([-r[1, 2], r[0, 2], -r[0, 1]], [r[2, 2], math.hypot(r[0, 0], r[0, 1]), r[0, 0]])
