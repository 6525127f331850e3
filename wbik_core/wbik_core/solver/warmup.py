"""Compile, or load from the cache, every kernel that a solver uses."""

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
    Solver(robot, [task]).step(q)
    task.jacobian(robot, q)
    robot.frame_jacobian(q, "bob")
    robot.com_jacobian(q)
