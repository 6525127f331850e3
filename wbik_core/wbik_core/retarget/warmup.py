"""Compile, or load from the cache, the kernels that only retargeting uses."""

import numpy as np

from wbik_core.collision.obstacles import Sphere
from wbik_core.collision.shapes import CollisionShapes
from wbik_core.constraints.discrete_collision import DiscreteCollision
from wbik_core.constraints.self_collision import SelfCollision
from wbik_core.model.robot import Robot
from wbik_core.solver.warmup import PENDULUM


def warm_up_retargeting() -> None:
    robot = Robot(PENDULUM)
    q, collision = robot.configuration(), SelfCollision(shapes=CollisionShapes({"bob": np.ones((1, 7))}))
    watch = collision.bind(robot).watch(np.ones(robot.nv, bool))
    watch.update({"ball": Sphere(0.1)}, q)
    DiscreteCollision(robot, watch).measure(q)
