"""Compile, or load from the cache, every kernel that single-shot queries use."""

import numpy as np

from wbik_core.collision.shapes import CollisionShapes
from wbik_core.constraints.self_collision import SelfCollision
from wbik_core.model.robot import Robot
from wbik_core.motion.timing import Timing
from wbik_core.pose.chain.solver import PoseSolver
from wbik_core.pose.learned.examples import new_model
from wbik_core.pose.learned.training import initial_weights
from wbik_core.pose.whole_body.solver import WholeBodySolver
from wbik_core.solver.warmup import PENDULUM
from wbik_core.tasks.frame import FrameTask


def warm_up_queries() -> None:
    robot = Robot(PENDULUM)
    q, solver = robot.configuration(), PoseSolver(robot, tip="bob")
    solver.solve({"bob": solver.forward(q)})
    solver.solve(solver.forward(q), method="dls")
    model = new_model(robot, ["bob"], None, None)
    model.weights = initial_weights(model, np.random.default_rng(0))
    model.sample(solver.forward(q))
    collision = SelfCollision(shapes=CollisionShapes({"bob": np.ones((1, 7))}))
    PoseSolver(robot, tip="bob", constraints=[collision]).solve(solver.forward(q))
    Timing(np.arange(3.0)[:, None], np.ones(1), np.ones(1))
    WholeBodySolver(robot, [FrameTask("bob")], constraints=[collision]).solve(seed=q)
