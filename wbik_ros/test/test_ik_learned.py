"""The IK server gives each query the learned model that fits it."""

import numpy as np
import pytest
from geometry_msgs.msg import PoseStamped
from ik_requests import CAPS, FEET, HANDS, assert_at, configuration, model

import wbik_core as wbik
from wbik_core.config.schema import Config
from wbik_core.pose.learned.examples import new_model, new_whole_body_model
from wbik_core.pose.learned.training import initial_weights
from wbik_msgs.msg import IKOptions, IKTarget
from wbik_ros.ik_server.move_group import PositionIKQuery, compute_ik
from wbik_ros.ik_server.node import SCHEMA
from wbik_ros.ik_server.planning_scene import PlanningScene
from wbik_ros.ik_server.query import IKQuery
from wbik_ros.messages import pose_message


def scene_with(robot, folder, *models):
    for index, each in enumerate(models):
        each.weights = initial_weights(each, np.random.default_rng(0))
        each.save(folder / f"{index}.npz")
    paths = [str(folder / f"{index}.npz") for index in range(len(models))]
    return PlanningScene(robot, Config({"learned_models": paths}, SCHEMA), None)


def test_a_query_takes_the_model_of_its_joints(tmp_path):
    robot, _ = model("g1", "floating")
    scene = scene_with(robot, tmp_path, new_model(robot, None, None, "left_arm"), new_whole_body_model(robot, None))

    def chosen(links, **options):
        targets = [IKTarget(link=link, hold=True) for link in links]
        return IKQuery(scene, targets, IKOptions(**options), robot.configuration()).solver.model

    assert chosen(HANDS[:1], group="left_arm").describe() == scene.models[0].describe()
    assert chosen([*FEET, *HANDS], move_base=True) is scene.models[1]
    assert chosen(HANDS[1:]) is None


def test_compute_ik_uses_a_model_inside_narrower_safety_limits(tmp_path):
    robot, judge = model("pr2")
    scene, group = scene_with(robot, tmp_path, new_model(robot, None, None, "right_arm")), robot.group("right_arm")
    bent = robot.configuration({"r_elbow_flex_joint": -1.0, "r_wrist_flex_joint": -1.0})
    goal = judge.pose(bent, group.tips[0])
    query = PositionIKQuery(group_name="right_arm", pose_stamped=PoseStamped(pose=pose_message(goal)))
    assert_at(judge, configuration(robot, compute_ik(scene, CAPS, query, "").joint_state), group.tips[0], goal)


def test_another_robots_model_stops_the_server_from_starting(tmp_path):
    with pytest.raises(wbik.InputError, match="trained for robot 'panda'"):
        scene_with(model("ur5")[0], tmp_path, new_model(model("panda")[0], None, None, "arm"))
