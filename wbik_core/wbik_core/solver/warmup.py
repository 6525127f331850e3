"""Compile, or load from the cache, every kernel that a solver or a controller uses."""

import numpy as np

from wbik_core.collision.contact_map import Meshes
from wbik_core.collision.obstacles import PointCloud
from wbik_core.collision.shapes import CollisionShapes
from wbik_core.constraints.self_collision import SelfCollision
from wbik_core.kernels.joint_checks import checked_speed, note_gaps, pose_differs, take_readings, write_window
from wbik_core.model.geometry import Solid
from wbik_core.model.robot import Robot
from wbik_core.solver.solver import Solver
from wbik_core.tasks.frame import FrameTask
from wbik_core.transforms import blend, displaced, make_pose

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
    collision = SelfCollision(shapes=shapes)
    Solver(robot, [task], constraints=[collision]).step(q)
    collision.clearance(q)
    PointCloud(np.zeros((1, 3)))
    blend(displaced(pose := make_pose(), np.zeros(6)), pose, 0.5)
    joints = np.zeros(1)
    take_readings(q, np.zeros((2, 1), np.int64), 1.0, (0.0, 0.0, 0.0), joints, np.zeros((4, 1)))
    note_gaps(q, joints, np.ones(1, bool), np.zeros((4, 1)), 1.0, joints)
    write_window(joints, joints, np.zeros((2, 1)))
    pose_differs(pose, pose, 1.0, 1.0)
    checked_speed(q, joints, joints, joints)
    task.jacobian(robot, q)
    robot.frame_jacobian(q, "bob")
    robot.com_jacobian(q)
    robot.frame_positions([q], ["bob"])


def warm_up_fitting() -> None:
    """The kernel that fitting a robot's collision shapes uses."""
    box = [Solid("box", (1.0, 1.0, 1.0), make_pose())]
    Meshes(box, box).touch(make_pose()[None])
