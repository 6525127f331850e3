"""Slow requests wait for a worker, and quick ones do not."""

import threading
from dataclasses import replace

import numpy as np
import pytest
from ik_requests import CAPS, assert_at, configuration, joint_state, new_scene
from sensor_msgs.msg import JointState

import wbik_core as wbik
from wbik_msgs.msg import IKOptions, IKTarget, Obstacle
from wbik_msgs.srv import SolveIK, SolveIKBatch
from wbik_ros.ik_server.scheduler import Scheduler, Service
from wbik_ros.ik_server.services import SERVICES
from wbik_ros.messages import pose_message

Code, SOLVE = SolveIK.Response, SERVICES["~/solve"][1]


def reach(pose, **fields):
    return SolveIK.Request(targets=[IKTarget(link="panda_hand", pose=pose_message(pose))], **fields)


def test_with_every_worker_held_up_quick_requests_are_answered_and_a_full_queue_refuses():
    (scene, robot, judge), released = new_scene("panda"), threading.Event()
    scheduler = Scheduler(scene, replace(CAPS, workers=2, max_queue=3))
    slow = Service(lambda scene, *_: released.wait(60) and scene.state(JointState(), None)[0], SOLVE.refuse)
    waiting = []
    for angle in range(5):
        scene.update_joints(JointState(name=["panda_joint1"], position=[angle]))
        waiting.append(scheduler.submit(slow, None))
    refused = scheduler.submit(slow, None).result(0)
    assert (refused.code, "busy" in refused.message) == (Code.UNSUPPORTED, True)

    seed = robot.configuration({"panda_joint4": -2.0, "panda_joint6": 2.0})
    assert (
        scheduler.submit(SOLVE, reach(judge.pose(seed, "panda_hand"), seed=joint_state(robot, seed))).result(0).success
    )
    assert scheduler.submit(SOLVE, SolveIK.Request()).result(0).code == Code.BAD_REQUEST
    assert not any(future.done() for future in waiting)
    released.set()
    assert [future.result(60) for future in waiting] == [0, 1, 2, 3, 4]  # each saw the robot as it was on arrival
    assert scheduler.submit(slow, None).result(60) == 4


def test_a_fault_in_a_handler_is_answered_on_either_path():
    scheduler = Scheduler(new_scene("panda")[0], CAPS)
    for is_final in (None, lambda _: True):
        response = scheduler.submit(Service(lambda *_: 1 / 0, SOLVE.refuse, is_final), None).result(60)
        assert response.code == Code.INTERNAL_ERROR


@pytest.mark.parametrize("whole_body", [False, True])
def test_concurrent_queries_each_keep_their_own_obstacles(whole_body):
    (scene, robot, judge), rng = new_scene("panda"), np.random.default_rng(0)
    scheduler, asked = Scheduler(scene, replace(CAPS, workers=3, default_timeout=0.2)), []
    for count in range(24):
        q = np.array([0, -0.785, 0, -2.356, 0, 1.571, 0.785, 0.02]) + np.r_[rng.uniform(-0.3, 0.3, 7), 0]
        pose = judge.pose(q, "panda_hand")
        center = pose_message(pose if count % 2 else wbik.make_pose((2, 2, 2)))
        options = IKOptions(obstacles=[Obstacle(name="ball", dimensions=[0.1], pose=center)])
        request = reach(pose, seed=joint_state(robot, q), options=options)
        request.targets += [IKTarget(kind=IKTarget.POSTURE, priority=1, optional=True, hold=True)] * whole_body
        asked.append((pose, scheduler.submit(replace(SOLVE, is_final=None) if count % 3 else SOLVE, request)))
    for count, (pose, future) in enumerate(asked):
        response = future.result(120)
        assert response.code == (Code.IN_COLLISION if count % 2 else Code.SOLVED), response.message
        for solution in response.solutions:
            assert_at(judge, configuration(robot, solution.joint_state), "panda_hand", pose)


def test_a_batch_gives_causes_on_request():
    scheduler = Scheduler(new_scene("panda")[0], CAPS)
    poses = [value for x in (0.4, 3.0, 0.5) for value in (x, 0.0, 0.4, 1.0, 0.0, 0.0, 0.0)]
    request = SolveIKBatch.Request(targets=[IKTarget(link="panda_hand")], poses=poses)
    request.options.timeout.nanosec = 100_000_000
    for name, code in [("~/solve_batch", Code.NO_SOLUTION), ("~/solve_batch_with_causes", Code.OUT_OF_REACH)]:
        response = scheduler.submit(SERVICES[name][1], request).result(60)
        assert list(response.codes) == [Code.SOLVED, code, Code.SOLVED]
