"""`PlanPath` requests, with no node."""

import numpy as np
import pytest
from builtin_interfaces.msg import Duration
from ik_requests import FEET, HANDS, joint_state, new_scene
from sensor_msgs.msg import JointState

import wbik_core as wbik
from wbik_core.testing import pose_error
from wbik_msgs.msg import IKOptions, IKTarget, Obstacle
from wbik_msgs.srv import PlanPath, SolveIK
from wbik_ros.conversions import pose_matrix, seconds
from wbik_ros.ik_server.limits import RequestLimits
from wbik_ros.ik_server.plan_path import plan_path
from wbik_ros.messages import pose_message

CAPS = RequestLimits(max_timeout=60.0)
BENT = {
    f"{side}_{name}_joint": angle
    for side in ("left", "right")
    for name, angle in {"hip_pitch": -0.3, "knee": 0.6, "ankle_pitch": -0.3, "elbow": 0.2}.items()
}
REST = BENT | {"left_shoulder_roll_joint": 0.3, "right_shoulder_roll_joint": -0.3}


@pytest.mark.parametrize("to_target", [True, False], ids=["to a target", "to joints"])
def test_a_standing_humanoid_goes_round_an_obstacle(to_target):
    scene, robot, judge = new_scene("g1", "floating", {"rest_posture": REST})
    start, raised = robot.configuration(REST), {"left_shoulder_pitch_joint": -1.5}
    goal = judge.pose(robot.configuration(REST | raised), HANDS[0])
    middle = judge.pose(robot.configuration(REST | {"left_shoulder_pitch_joint": -0.75}), HANDS[0])
    ball = Obstacle(name="ball", shape=Obstacle.SPHERE, dimensions=[0.03], pose=pose_message(middle))
    request = PlanPath.Request(
        keep=[IKTarget(link=foot, hold=True) for foot in FEET],
        support=FEET,
        options=IKOptions(move_base=True, obstacles=[ball]),
        max_velocity=1.5,
    )
    if to_target:
        request.targets = [IKTarget(link=HANDS[0], pose=pose_message(goal))]
    else:
        request.goal = JointState(name=list(raised), position=list(raised.values()))
    response = plan_path(scene, CAPS, request)
    assert (response.success, response.code) == (True, SolveIK.Response.SOLVED), response.message
    names, points = response.trajectory.joint_names, response.trajectory.points
    path = np.array(
        [
            robot.configuration(dict(zip(names, point.positions, strict=True)), base_pose=pose_matrix(base))
            for point, base in zip(points, response.base_poses, strict=True)
        ]
    )
    assert [seconds(point.time_from_start) for point in points] == pytest.approx(0.01 * np.arange(len(points)))
    assert not any(points[-1].velocities)
    assert np.abs(np.diff(path[:, 7:], axis=0)).max() <= 0.015 + 1e-9
    assert pose_error(judge.pose(path[-1], HANDS[0]), goal)[0] < 1e-4
    assert max(pose_error(judge.pose(q, foot), judge.pose(start, foot))[0] for q in path for foot in FEET) < 1e-5
    assert min(pose_error(judge.pose(q, HANDS[0]), middle)[0] for q in path) > 0.06


def test_only_the_chosen_joints_move_and_a_failure_has_no_trajectory():
    scene, robot, _ = new_scene("panda", parameters={"rest_posture": {"panda_joint4": -2.0, "panda_joint6": 2.0}})
    goal, options = JointState(name=["panda_joint1"], position=[1.0]), IKOptions(joints=["panda_joint1"])
    trajectory = plan_path(scene, CAPS, PlanPath.Request(goal=goal, options=options)).trajectory
    assert (trajectory.joint_names, trajectory.points[-1].positions[0]) == (
        ["panda_joint1"],
        pytest.approx(1, abs=1e-5),
    )
    response = plan_path(scene, CAPS, PlanPath.Request(goal=joint_state(robot, np.full(8, 9.0))))
    assert (response.success, response.code) == (False, SolveIK.Response.JOINT_LIMITS)
    assert not response.trajectory.points


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"goal": JointState()}, "one of the two"),
        ({"targets": [IKTarget(link="panda_hand")]}, "one of the two"),
        ({"goal": JointState(name=["elbow"], position=[1.0])}, "elbow"),
        ({"options": IKOptions(approximate=True)}, "approximate"),
        ({"options": IKOptions(clearance=0.1), "allow_collisions": True}, "allow_collisions"),
        ({"keep": [IKTarget(link="panda_hand", optional=True)]}, "optional"),
        ({"period": Duration(sec=1)}, "period"),
        ({"max_velocity": float("nan")}, "max_velocity"),
        ({"max_jerk": -1.0}, "max_jerk"),
    ],
)
def test_what_cannot_be_honoured_is_refused(fields, named):
    request = PlanPath.Request(**{"goal": JointState(name=["panda_joint1"], position=[1.0])} | fields)
    with pytest.raises(wbik.WbikError, match=named):
        plan_path(new_scene("panda")[0], CAPS, request)
