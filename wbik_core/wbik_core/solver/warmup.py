"""Compile, or load from the cache, every kernel that a solver uses."""

import numpy as np

from wbik_core.constraints.self_collision import SelfCollision
from wbik_core.constraints.shapes import CollisionShapes
from wbik_core.model.robot import Robot
from wbik_core.solver.solver import Solver
from wbik_core.tasks.frame import FrameTask

PENDULUM = """
<robot name="pendulum">
  <link name="base"/>
  <link name="bob"><inertial><mass value="1"/></inertial></link>
  <joint name="pivot" type="continuous"><parent link="base"/><child link="bob"/></joint>
</robot>
"""


def warm_up() -> None:
    """The kernels do not depend on the robot, so the smallest one will do."""
    robot = Robot(PENDULUM)
    q, task = robot.configuration(), FrameTask("bob")
    shapes = CollisionShapes({"bob": np.ones((1, 7))})
    Solver(robot, [task], constraints=[SelfCollision(shapes=shapes)]).step(q)
    task.jacobian(robot, q)
    robot.frame_jacobian(q, "bob")
    robot.com_jacobian(q)
