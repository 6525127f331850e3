"""Robots and messages that the tests of the IK server share."""

from functools import cache

import numpy as np
from builtin_interfaces.msg import Duration
from sensor_msgs.msg import JointState

import wbik_core as wbik
from wbik_core.config.schema import MODEL, Config
from wbik_core.testing import Judge, pose_error
from wbik_ros.ik_server.limits import RequestLimits
from wbik_ros.ik_server.planning_scene import PlanningScene

HANDS, FEET = ([f"{side}_{link}_link" for side in ("left", "right")] for link in ("wrist_yaw", "ankle_roll"))
G1_GROUPS = f"""<robot name="g1">
  <group name="left_arm"><chain base_link="torso_link" tip_link="{HANDS[0]}"/></group>
  <group name="upper_body">{"".join(f'<chain base_link="pelvis" tip_link="{hand}"/>' for hand in HANDS)}</group>
</robot>"""
CAMERA = wbik.make_pose((0.5, -0.2, 0.3), (0.1, 0.2, 0.3, 0.9))  # the one frame that TF knows
CAPS = RequestLimits(default_timeout=5.0)  # a busy machine must not fail a query that has a solution
BRIEF = Duration(nanosec=20_000_000)


@cache
def model(name, base="fixed"):
    robot = wbik.Robot.from_urdf(name, base=base, srdf=G1_GROUPS if name == "g1" else None)
    return robot, Judge(robot)


def new_scene(name, base="fixed", parameters=None, **frames):
    def lookup(frame):
        if frame not in (known := {"camera": CAMERA, **frames}):
            raise wbik.WbikError(f"TF has no frame {frame!r}")
        return known[frame]

    robot, judge = model(name, base)
    return PlanningScene(robot, Config(parameters or {}, MODEL), lookup), robot, judge


def joint_state(robot, q):
    return JointState(name=robot.joint_names, position=np.asarray(q, float)[robot.joint_start :].tolist())


def configuration(robot, joints, base_pose=None):
    positions = {
        name: value for name, value in zip(joints.name, joints.position, strict=True) if name not in robot.mimics
    }
    return robot.configuration(positions, base_pose=base_pose)


def assert_at(judge, q, link, pose):
    assert max(pose_error(judge.pose(q, link), pose)) <= 1e-5
    assert judge.excess(q) == 0
