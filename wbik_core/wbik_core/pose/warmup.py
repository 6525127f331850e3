"""Compile, or load from the cache, every kernel that single-shot queries use."""

from wbik_core.model.robot import Robot
from wbik_core.pose.solver import PoseSolver
from wbik_core.pose.whole_body import WholeBodySolver
from wbik_core.solver.warmup import PENDULUM
from wbik_core.tasks.frame import FrameTask


def warm_up_queries() -> None:
    robot = Robot(PENDULUM)
    q, solver = robot.configuration(), PoseSolver(robot, tip="bob")
    solver.solve({"bob": solver.forward(q)})
    WholeBodySolver(robot, [FrameTask("bob")]).solve(seed=q)
