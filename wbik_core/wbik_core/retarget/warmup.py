"""Compile, or load from the cache, the kernels that only retargeting uses."""

import numpy as np

from wbik_core.collision.link_hulls import LinkHulls, SelfProximity
from wbik_core.collision.obstacles import Sphere
from wbik_core.collision.shapes import CollisionShapes
from wbik_core.constraints.discrete_collision import DiscreteCollision
from wbik_core.constraints.self_collision import SelfCollision
from wbik_core.kernels import body_frames, foot_angles
from wbik_core.model.description import Description
from wbik_core.model.elements import Joint, Link
from wbik_core.model.robot import Robot
from wbik_core.motion.motion import SceneMesh
from wbik_core.retarget.hands.retargeter import HandRetargeter
from wbik_core.retarget.scene import ContactScene
from wbik_core.solver.trajectory import TrajectoryStep
from wbik_core.solver.warmup import PENDULUM
from wbik_core.transforms import make_pose


def warm_up_optimizer() -> None:
    """Those of retargeting a whole clip."""
    robot = Robot(PENDULUM, base="floating")
    path, zeros = np.tile(robot.configuration(), (3, 1)), np.zeros
    step = TrajectoryStep(robot, path, np.ones((3, robot.nv), bool))
    step.add_projections(zeros(1, int), zeros((1, 4)), zeros((3, 1, 5)))
    step.add_wrenches(zeros((1, 2), int), zeros((1, 2), int), zeros((1, 2, 6)), zeros(1), zeros(1))
    step.add_rows(zeros((1, 3), int), zeros((1, 3, robot.nv)), zeros(1), zeros(1))
    step.add_com_differences(zeros((1, 3)), zeros((1, 3)))
    step.add_differences(0, zeros((3, robot.nv)), np.ones(robot.nv))
    at, rotations, directions = zeros((1, 1, 3)), zeros((1, 4, 3, 3)), zeros((1, 4, 2, 3))
    body_frames(at, zeros((4, 3), int), zeros((2, 4), int), 0.0, rotations, directions)
    foot_angles(at, zeros((2, 2), int), zeros(2), zeros((1, 3, 3)), directions, zeros((1, 2)), zeros((1, 2, 3)))
    corners, poses = np.vstack([np.eye(3), -np.ones(3)]), step.kinematics.poses
    scene = ContactScene(3, SceneMesh(corners, np.array([(0, 1, 2), (0, 3, 1), (1, 3, 2), (2, 3, 0)])))
    scene.near(LinkHulls(robot, {"bob": corners}), np.arange(3), poses, zeros((3, 3, 1)), exact=True)
    collision = SelfCollision(shapes=CollisionShapes({"bob": np.ones((1, 7))})).bind(robot)
    SelfProximity(robot, collision.pairs, np.ones(robot.nv, bool)).near(poses, 0.0)


def warm_up_fingers() -> None:
    """Those of `HandRetargeter`, on a thumb and two fingers of one joint each."""
    bases, axis = [(0.0, 0.03, 0.0), (0.1, 0.01, 0.0), (0.1, -0.01, 0.0)], np.array([0.0, 1.0, 0.0])
    links = [Link("palm"), *(Link(str(base), 0.01, np.array([0.03, 0.0, 0.0])) for base in bases)]
    joints = [Joint(str(base), "revolute", "palm", str(base), make_pose(base), axis, 0.0, 1.5) for base in bases]
    HandRetargeter(Robot(Description.of("hand", links, joints)), "palm").step(
        0.1 * np.random.default_rng(0).random((21, 3))
    )


def warm_up_retargeting() -> None:
    """Those, and the ones of live retargeting."""
    warm_up_optimizer()
    warm_up_fingers()
    robot = Robot(PENDULUM)
    q, collision = robot.configuration(), SelfCollision(shapes=CollisionShapes({"bob": np.ones((1, 7))}))
    watch = collision.bind(robot).watch(np.ones(robot.nv, bool))
    watch.update({"ball": Sphere(0.1)}, q)
    DiscreteCollision(robot, watch).measure(q)
