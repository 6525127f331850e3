"""The causes that a controller's status names: what blocks a goal, and publishers that disagree."""

import numpy as np
import pytest
from rig import PANDA, Rig
from small_robots import ARM

import wbik_core as wbik
from wbik_core import Goal
from wbik_core.planning.space import finished
from wbik_core.solver.blocking import find_blockers
from wbik_core.transforms import quaternion_of


def blockers(solver, q, name):
    *_, step = solver.steps(q, 1000)
    assert name in step.out_of_reach
    return finished(find_blockers(solver, step.q, [name]))[name]


@pytest.mark.parametrize("seed", range(4))
def test_the_obstacle_in_the_way_is_named_and_a_nearer_one_behind_is_not(seed):
    robot, rng = wbik.Robot.from_string(ARM), np.random.default_rng(seed)
    q = np.array([rng.uniform(-1, 1), rng.uniform(1, 2)])
    tip, ahead = robot.frame_pose(q, "tip")[:3, 3], np.append(rng.normal(size=2), 0)
    ahead /= np.linalg.norm(ahead)
    collision = wbik.SelfCollision(shapes=wbik.CollisionShapes({"tip": np.array([[0, 0, 0, 0, 0, 0, 0.03]])}))
    collision.add("behind", wbik.Sphere(0.05, pose=wbik.make_pose(tip - 0.1005 * ahead)))
    collision.add("ahead", wbik.Sphere(0.05, pose=wbik.make_pose(tip + 0.101 * ahead)))
    solver = wbik.Solver(robot, [wbik.PositionTask("tip", target=tip + 0.06 * ahead)], constraints=[collision])
    assert blockers(solver, q, "tip") == ["tip against ahead"]


def test_limits_constraints_and_higher_tasks_are_named_and_distance_is_not():
    robot, q = wbik.Robot.from_string(ARM), np.array([0.0, 1.0])

    def causes(target, *tasks, robot=robot, **options):
        tip = wbik.PositionTask("tip", target=target, priority=1)
        return blockers(wbik.Solver(robot, [tip, *tasks], unwind=False, **options), q, "tip")

    assert causes((3, 1, 0)) == []
    tight = wbik.Robot.from_string(ARM, limits={"elbow": {"max_position": 1.2}})
    assert causes((0.8, 0.8, 0), robot=tight) == ["the limit of elbow"]
    assert causes((0.8, 0.8, 0), wbik.JointRangeTask(maximum={"elbow": 1.2})) == ["task ranges"]
    assert causes((0.8, 0.8, 0), wbik.PostureTask(joints=["elbow"])) == ["task posture"]
    fence = wbik.JointInequality({"elbow": 1.0}, maximum=1.2, name="fence")
    assert causes((0.8, 0.8, 0), constraints=[fence]) == ["constraint fence"]


def test_the_status_says_what_blocks_a_goal_until_the_way_is_free():
    box = {"shape": "box", "dimensions": [1.0, 1.0, 0.1], "pose": [0.8, 0.0, 0.25]}
    rig = Rig(PANDA, {"collision.enabled": True, "obstacles": {"table": box}})
    hand = rig.pose("panda_hand")
    rig.send(Goal("hand", (0.45, 0.0, 0.3), quaternion_of(hand)))
    rig.run(3)
    assert "hand" not in rig.controller.status(rig.now, diagnose=False).blocked
    status = rig.status()
    assert all(cause.endswith("finger against table") for cause in status.blocked["hand"])
    assert status.reason.startswith("hand is blocked by panda_")
    rig.send(Goal("hand", hand[:3, 3], quaternion_of(hand)))
    rig.run(0.5)
    assert rig.status().reason == ""


@pytest.mark.parametrize(("every", "offset"), [(1, 0.05), (20, 0.1), (20, 1.0), (2, -0.6)])
def test_two_publishers_that_disagree_are_named(every, offset):
    rig = Rig(PANDA)

    def second():
        if round(rig.now / rig.dt) % every == 0:
            rig.controller.measure_joints(rig.now, ["panda_joint1", "panda_joint3"], [rig.joints[0], offset])

    rig.run(1, second)
    status = rig.status()
    assert status.conflicting_joints == ["panda_joint3"]
    assert status.reason.startswith("two publishers of joint_states seem to disagree about panda_joint3")
    rig.run(1.1)
    assert "publishers" not in rig.status().reason


def test_noise_quick_motion_and_a_second_publisher_that_agrees_are_no_conflict():
    rig, rng = Rig(PANDA), np.random.default_rng(0)

    def second():
        rig.controller.measure_joints(rig.now, rig.robot.joint_names, rig.joints + rng.normal(0, 0.002, 8))

    for _ in range(6):
        rig.send(Goal("hand", rng.uniform((0.2, -0.5, 0.2), (0.6, 0.5, 0.8)), (1, 0, 0, 0)))
        rig.run(0.5, second)
        assert rig.status().conflicting_joints == []
