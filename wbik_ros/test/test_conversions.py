import numpy as np
import pytest
from builtin_interfaces.msg import Time
from sensor_msgs.msg import JointState
from std_msgs.msg import Header

import wbik_core as wbik
from wbik_core.control.goals import Action
from wbik_core.control.status import State
from wbik_core.solver.step import STATUSES
from wbik_msgs.msg import Status, TaskGoal, TaskStatus
from wbik_ros.conversions import pose_matrix, posture_goal, task_goal
from wbik_ros.messages import pose_message


def test_poses_survive_the_round_trip():
    for numbers in np.random.default_rng(0).normal(size=(200, 7)):
        pose = wbik.make_pose(numbers[:3], numbers[3:])
        np.testing.assert_allclose(pose_matrix(pose_message(pose)), pose, atol=1e-12)


def test_a_goal_takes_from_its_array_what_its_own_header_leaves_out():
    outer = Header(frame_id="map", stamp=Time(sec=3, nanosec=500_000_000))
    goal = task_goal(TaskGoal(task="hand"), outer)
    assert (goal.frame, goal.stamp, goal.twist) == ("map", 3.5, None)
    assert task_goal(TaskGoal(header=Header(frame_id="tool")), outer).frame == "tool"


def test_a_posture_with_mismatched_lengths_is_refused():
    with pytest.raises(wbik.WbikError, match="2 names, 1 positions"):
        posture_goal("posture", JointState(name=["a", "b"], position=[0.0]))


def test_the_messages_constants_are_the_cores():
    assert [getattr(Status, state.name) for state in State] == list(State)
    assert [getattr(TaskGoal, action.name) for action in Action] == list(Action)
    assert [getattr(TaskStatus, status.name) for status in STATUSES] == list(range(len(STATUSES)))
