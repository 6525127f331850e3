"""Starting, stopping and what the measurements may do."""

import numpy as np
import pytest
from rig import FEET, G1, HAND, PANDA, Rig
from small_robots import joint, urdf

import wbik_core as wbik
from wbik_core import Goal
from wbik_core.control.status import State
from wbik_core.testing import pose_error

FAR = Goal("hand", (0.4, 0.4, 1.2), (0, 0, 0, 1))
LIMIT = 10 + 0.05  # the last step before rest may be as large as the speed that counts as rest


def test_it_sends_nothing_until_every_joint_is_heard_and_it_is_enabled():
    rig = Rig(PANDA, start=False)
    controller, names = rig.controller, rig.robot.joint_names
    controller.measure_joints(1.0, [*names[:6][::-1], "other"], [*rig.joints[:6][::-1], 9.0])
    controller.measure_joints(1.0, names[6:7], [np.nan])
    assert controller.tick(1.0) is None
    assert (controller.state, controller.reason) == (State.WAITING, "no position heard for panda_joint7")
    with pytest.raises(wbik.WbikError, match="panda_joint7"):
        controller.enable(1.0)
    controller.measure_joints(1.0, names[6:7], rig.joints[6:7])
    assert controller.tick(1.005) is None
    assert controller.state is State.DISABLED
    controller.enable(1.005)
    np.testing.assert_allclose(controller.tick(1.01).positions, rig.joints, atol=1e-12)


def test_start_enabled():
    rig = Rig(PANDA, {"start_enabled": True}, start=False)
    assert len(rig.run(0.1)) == 20
    rig.controller.disable()
    assert len(rig.run(0.1)) == 0


def test_a_low_late_reading_causes_no_sag():
    rig = Rig(G1, bias=-0.002, delay=0.03)
    commands = rig.run(60)
    assert np.abs(commands - commands[0]).max() < 1e-9


def test_a_blocked_joint_bounds_the_gap_and_is_named_until_it_is_free():
    rig = Rig(PANDA, {"max_gap": 0.1})
    rig.follows[0] = False
    rig.send(Goal("hand", action=3), Goal("posture", joints={"panda_joint1": 1.0}))
    assert rig.run(2)[:, 0].max() <= 0.1 + 1e-9
    assert rig.status().lagging_joints == ["panda_joint1"]
    assert "panda_joint1" in rig.status().reason
    rig.follows[0] = True
    assert rig.run(4)[-1, 0] == pytest.approx(1.0, abs=1e-3)
    assert rig.status().reason == ""


@pytest.mark.parametrize("cause", ["stale", "disabled", "solver"])
def test_it_comes_smoothly_to_a_hold_with_the_feet_planted_and_says_why(cause):
    rig = Rig(G1, {"max_gap": 2})
    stance = rig.pose(*FEET)
    rig.send(FAR)
    assert np.abs(np.diff(rig.run(0.2), axis=0)).max() / rig.dt > 0.5
    if cause == "stale":
        rig.silent = True
    elif cause == "disabled":
        rig.controller.disable()
    else:
        rig.controller.solver.tasks["hand"].reference = "no_such_link"
    rig.run(1)
    assert cause in rig.controller.reason
    assert rig.controller.state is (State.DISABLED if cause == "disabled" else State.HOLDING)
    assert not rig.controller.moving
    assert rig.peak_acceleration() <= LIMIT
    assert max(pose_error(rig.pose(*FEET), stance)) < 2e-5


def test_it_goes_on_to_its_goal_when_the_state_comes_back():
    rig = Rig(PANDA)
    rig.send(Goal("hand", (0.4, 0.3, 0.4), (1, 0, 0, 0)))
    rig.silent = True
    rig.run(1)
    assert "panda_joint3" in rig.status().stale_joints
    assert len(rig.run(1)) == 0
    rig.silent = False
    rig.run(3)
    np.testing.assert_allclose(rig.pose("panda_hand")[:3, 3], (0.4, 0.3, 0.4), atol=1e-5)
    assert rig.peak_acceleration() <= LIMIT


def test_a_robot_that_turns_up_elsewhere_is_taken_from_there_without_its_goals():
    rig = Rig(PANDA)
    rig.send(FAR)
    rig.run(0.1)
    rig.silent = True
    rig.run(1)
    rig.joints[0] += 1.5
    elsewhere, rig.silent = rig.joints.copy(), False
    commands = rig.run(1.5)
    assert np.abs(commands - elsewhere).max() < 1e-9
    assert "restarted from the measured state: panda_joint1" in rig.controller.reason


def test_two_publishers_that_disagree_are_never_followed():
    rig = Rig(PANDA)
    commands = rig.run(2, each=lambda: rig.controller.measure_joints(rig.now, rig.robot.joint_names, np.zeros(8)))
    assert len(commands) == 0
    assert "joint_states jump" in rig.controller.reason


def test_late_and_reordered_readings():
    rig = Rig(PANDA)
    controller, names = rig.controller, rig.robot.joint_names
    rig.silent = True
    controller.measure_joints(rig.now, names, rig.joints, stamp=rig.now)
    controller.measure_joints(rig.now, names, rig.joints + 0.2, stamp=rig.now - 0.01)
    assert rig.status().gap < 1e-9
    rig.run(1, each=lambda: controller.measure_joints(rig.now, names, rig.joints, stamp=rig.now - 0.5))
    assert "late" in controller.reason
    rig.run(0.1, each=lambda: controller.measure_joints(rig.now, names, rig.joints, stamp=rig.now - 90))
    assert controller.state is State.ACTIVE  # stamps on another clock say nothing of age


def test_mismatched_lengths_are_refused():
    rig = Rig(PANDA)
    with pytest.raises(wbik.WbikError, match="8 names and 2 positions"):
        rig.controller.measure_joints(rig.now, rig.robot.joint_names, [0, 0])
    assert rig.status().refused == 1


def test_a_clock_that_goes_back_drops_the_goals_and_one_that_leaps_causes_no_lunge():
    rig = Rig(PANDA)
    rig.send(FAR)
    before = rig.run(0.3)[-1]
    rig.now += 5
    assert np.abs(rig.run(rig.dt)[0] - before).max() <= 10 * rig.dt**2 + 1e-12
    rig.now -= 50
    commands = rig.run(1)
    assert np.abs(commands - commands[0]).max() < 1e-9
    assert "clock" in rig.controller.reason


def test_a_start_outside_a_limit_is_never_sent_back_out():
    rig = Rig(PANDA, start=False)
    upper = rig.judge.upper[3]
    rig.joints[3] = upper + 0.5
    rig.run(0.01)
    with pytest.raises(wbik.WbikError, match="outside their limits: panda_joint4"):
        rig.controller.enable(rig.now)
    rig.joints[3] = upper + 0.05
    rig.run(0.6)
    rig.controller.enable(rig.now)
    assert rig.run(0.5)[:, 3].max() <= upper
    assert rig.commands[0].duration > 0.15


def test_a_continuous_joint_is_commanded_near_its_reading_however_the_driver_wraps_it():
    robot = wbik.Robot(urdf("base wheel", joint("spin", "base", "wheel", "continuous")))
    controller = wbik.Controller(
        wbik.Solver(robot, [wbik.FrameTask("wheel")]), wbik.ControlSettings(start_enabled=True)
    )
    for tick, reading in enumerate([7.0, 7.0, 7.0 - 2 * np.pi, 7.0 - 2 * np.pi]):
        controller.measure_joints(1 + tick * 0.005, ["spin"], [reading])
        assert controller.tick(1 + tick * 0.005).positions[0] == pytest.approx(7.0)


def test_joints_that_are_only_measured_are_worked_around():
    arm = [
        name for name in wbik.Robot.from_urdf("g1").joint_names if name.startswith(("left_sh", "left_el", "left_wr"))
    ]
    config = {**G1, "base": {}, "tasks": {"hand": {"link": HAND}}, "controllers.arm.joints": arm}
    rig = Rig(config)
    start, waist = rig.pose(HAND), rig.robot.joint_index("waist_yaw_joint")
    rig.run(1, each=lambda: rig.joints.__setitem__(waist, rig.joints[waist] + 0.001))
    rig.run(0.5)
    assert rig.joints[waist] == pytest.approx(0.2)
    assert max(pose_error(rig.pose(HAND), start)) < 1e-5


@pytest.mark.parametrize("lift", [(0.1, 0, 0.1), (0, -1, 0.5)], ids=["a step", "out of reach"])
def test_a_lifted_foot_disturbs_neither_the_planted_one_nor_the_balance(lift):
    balance = {"type": "support_polygon", "contacts": FEET, "priority": 1}
    rig = Rig(G1, {"tasks": G1["tasks"] | {"balance": balance, "com": G1["tasks"]["com"] | {"priority": 3}}})
    before, judge = rig.status(), rig.judge
    goal = Goal("right_foot", before.tasks["right_foot"].target[:3, 3] + lift, (0, 0, 0, 1))
    rig.controller.set_goals(rig.now, [goal], {FEET[1]: False})
    path = []
    rig.run(3, lambda: path.append(rig.controller.last_tick().step.q))
    assert max(pose_error(judge.pose(q, FEET[0]), judge.pose(path[0], FEET[0]))[0] for q in path) < 1e-4
    assert abs(judge.center_of_mass(path[-1])[1] - judge.pose(path[-1], FEET[0])[1, 3]) < 0.03  # over the sole
    assert rig.pose(FEET[1], FEET[0])[2, 3] > 0.05
    rig.controller.set_goals(rig.now, [], {FEET[1]: True})
    assert [view.priority for view in rig.status().tasks.values()] == [view.priority for view in before.tasks.values()]
