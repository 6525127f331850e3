"""How the motion behaves at the velocity, acceleration and jerk limits, and how it ends."""

import numpy as np
import pytest
from rig import G1, PANDA, Rig
from small_robots import ARM

import wbik_core as wbik
from wbik_core.testing import Judge, pose_error
from wbik_core.transforms import displaced

DT = 0.005
HANDS, FEET = ([f"{side}_{link}_link" for side in ("left", "right")] for link in ("wrist_yaw", "ankle_roll"))


def run(solver, q, ticks, each=lambda tick: None):
    path = [np.asarray(q, float)]
    for tick in range(ticks):
        each(tick)
        path.append(solver.step(path[-1]).q)
    return np.array(path)


def peak(path, order):
    return np.abs(np.diff(path, order, axis=0)).max() / DT**order


def whole_body(robot, **options):
    hands = [wbik.FrameTask(link, priority=2) for link in HANDS]
    tasks = [*map(wbik.FrameTask, FEET), wbik.ComTask(axes="xy", priority=1), *hands]
    tasks += [wbik.OrientationTask("torso_link", priority=3), wbik.PostureTask(priority=4)]
    return wbik.Solver(robot, tasks, max_velocity=2.0, max_acceleration=10.0, **options), hands


@pytest.mark.parametrize("streamed", [False, True], ids=["a jump", "a stream that is too fast"])
@pytest.mark.parametrize("acceleration", [np.inf, 10.0])
@pytest.mark.parametrize("slow", ["shoulder_pan_joint", "elbow_joint", "wrist_3_joint"])
def test_one_slow_joint_slows_the_whole_motion(slow, acceleration, streamed):
    robot = wbik.Robot.from_urdf("ur5")
    judge, q, shift = Judge(robot), np.array([0.2, -1.2, 1.5, -1.8, -1.5, 0.3]), np.array([-0.1, 0.2, 0.1, 0, 0, 0])
    start, task = judge.pose(q, "tool0"), wbik.FrameTask("tool0")
    solver = wbik.Solver(robot, [task], max_velocity={slow: 0.15}, max_acceleration=acceleration)

    def aim(tick):
        task.target = displaced(start, shift * ((1 - np.cos(np.pi * min(tick / 200, 1))) / 2 if streamed else 1))

    path = run(solver, q, 1400, aim)
    poses, way = np.array([judge.pose(each, "tool0") for each in path[::5]]), shift[:3] / np.linalg.norm(shift)
    assert np.linalg.norm(np.cross(poses[:, :3, 3] - start[:3, 3], way), axis=1).max() < 2e-3
    assert max(pose_error(pose, start)[1] for pose in poses) < np.radians(0.5)
    assert max(pose_error(poses[-1], task.target)) < 1e-5
    assert peak(path[:, robot.joint_index(slow)], 1) == pytest.approx(0.15)


@pytest.mark.parametrize(
    ("task_options", "options"),
    [
        ({"max_speed": 0.002}, {}),
        ({"gain": 0.01}, {}),
        ({}, {"max_velocity": 0.004}),
        ({}, {"max_acceleration": 0.001}),
    ],
    ids=str,
)
def test_a_very_slow_motion_is_never_taken_for_a_stall(panda, ready, task_options, options):
    judge = Judge(panda)
    start = judge.pose(ready, "panda_hand")[:3, 3]
    task = wbik.PositionTask("panda_hand", target=start + np.array([0, 0.3, 0]), **task_options)
    solver, q = wbik.Solver(panda, [task], **{"max_acceleration": 10.0} | options), ready
    for _ in range(2000):
        step = solver.step(q)
        q = step.q
        assert step.status == "moving"
    assert judge.pose(q, "panda_hand")[1, 3] - start[1] > 0.015


def test_a_slow_joint_that_others_can_replace_does_not_slow_the_tool(panda, ready):
    judge = Judge(panda)
    goal = judge.pose(ready, "panda_hand")[:3, 3] + (0, 0.25, 0)
    task = wbik.PositionTask("panda_hand", target=goal)
    solver = wbik.Solver(panda, [task], max_velocity={"panda_joint1": 0.01}, max_acceleration=10.0)
    assert np.linalg.norm(judge.pose(run(solver, ready, 300)[-1], "panda_hand")[:3, 3] - goal) < 1e-4


@pytest.mark.parametrize("seed", range(3))
def test_a_humanoids_hand_keeps_its_line_after_a_jump(g1, standing, seed):
    judge, (solver, hands) = Judge(g1), whole_body(g1)
    start, shift = judge.pose(standing, HANDS[0]), np.random.default_rng(seed).uniform(0.02, 0.1, 3)
    q = run(solver, standing, 2)[-1]
    hands[0].target = wbik.make_pose(shift) @ start
    points = np.array([judge.pose(each, HANDS[0])[:3, 3] for each in run(solver, q, 300)]) - start[:3, 3]
    assert np.linalg.norm(np.cross(points, shift / np.linalg.norm(shift)), axis=1).max() < 1e-3
    np.testing.assert_allclose(points[-1], shift, atol=1e-4)


@pytest.mark.parametrize("twists", [False, True])
def test_two_wrists_at_a_quarter_metre_a_second_do_not_trail(g1, standing, twists):
    judge, (solver, hands) = Judge(g1), whole_body(g1)
    starts, radius, rate, q, worst = judge.poses(standing, HANDS), 0.08, 3.0, standing, 0.0
    for t in DT * np.arange(800):
        for hand, start, side in zip(hands, starts, (1, -1), strict=True):
            hand.target = wbik.make_pose(radius * np.array([0, side * np.sin(rate * t), 1 - np.cos(rate * t)])) @ start
            twist = radius * rate * np.array([0, side * np.cos(rate * t), np.sin(rate * t), 0, 0, 0])
            hand.velocity = twist if twists else None
        q = solver.step(q).q
        worst = max(worst, *(pose_error(judge.pose(q, hand.link), hand.target)[0] for hand in hands))
    assert worst < 0.01


@pytest.mark.parametrize("jerk", [20.0, 300.0, 5000.0])
def test_jerk_limits_hold_from_rest_to_rest(panda, ready, jerk):
    rng, judge, task = np.random.default_rng(0), Judge(panda), wbik.PositionTask("panda_hand")
    solver = wbik.Solver(panda, [task], max_velocity=1.5, max_acceleration=10.0, max_jerk=jerk)

    def aim(tick):
        if tick % 50 == 0 and tick < 600:
            task.target = rng.uniform(-1, 1, 3) if tick < 550 else (0.4, 0.1, 0.5)

    path = np.vstack([[ready] * 3, run(solver, ready, 2200, aim)])
    assert 0.5 * jerk < peak(path, 3) <= jerk * (1 + 1e-6)
    assert peak(path, 2) <= 10 + 1e-6
    assert peak(path, 1) <= 1.5 + 1e-9
    assert max(map(judge.excess, path)) == 0
    np.testing.assert_allclose(judge.pose(path[-1], "panda_hand")[:3, 3], task.target, atol=1e-4)


@pytest.mark.parametrize("where", ["limits.max_jerk", "limits.joints.panda_joint1.max_jerk"])
def test_a_configured_jerk_limit_holds_through_a_stop(where):
    rig = Rig(PANDA, {where: 150})
    rig.send(wbik.Goal("hand", (0.1, 0.5, 0.4), (1, 0, 0, 0)))
    rig.run(0.4)
    rig.controller.disable()
    rig.run(1)
    path = np.array([command.positions[0] for command in rig.commands])
    assert 50 < peak(np.r_[path, path[-1], path[-1]], 3) <= 150 + 1e-3 + 1e-4 / DT**2
    assert not rig.controller.moving


def test_a_moveit_jerk_limit_counts_only_while_it_is_switched_on():
    name = wbik.Robot(ARM).joint_names[0]
    limits = [
        wbik.Robot(ARM, limits={name: {"has_jerk_limits": on, "max_jerk": 7}}).jerk_limits for on in (True, False)
    ]
    assert (limits[0][0], limits[1][0]) == (7, np.inf)
    with pytest.raises(wbik.WbikError, match="max_jerk"):
        wbik.Solver(wbik.Robot(ARM), max_jerk=0)


@pytest.mark.parametrize("back", [0.01, 3.0])
@pytest.mark.parametrize("config", [PANDA, G1], ids=["panda", "g1"])
def test_a_clock_that_steps_back_brakes_inside_the_limits(config, back):
    rig = Rig(config, {"limits": {"max_velocity": 1.0}}, delay=0.05)
    rig.send(wbik.Goal("hand", (0.3, 0.4, 1.0), (0, 0, 0, 1)))
    assert peak(rig.run(0.3), 1) > 0.9
    rig.now -= back
    assert peak(rig.run(1.0)[-100:], 1) < 1e-6
    assert peak(np.array([command.positions for command in rig.commands]), 1) <= 1 + 1e-9
    assert rig.peak_acceleration() <= 10.05
    assert "the clock went back" in rig.controller.reason
    assert not rig.status().tasks["hand"].has_goal


@pytest.mark.parametrize("seed", range(8))
def test_limit_avoidance_comes_to_rest_where_it_cannot_be_met(panda, ready, seed):
    judge, rng = Judge(panda), np.random.default_rng(seed)
    q = judge.random_configuration(rng)
    joint = rng.integers(7)
    q[joint] = judge.upper[joint] - 0.1
    tasks = [
        wbik.FrameTask("panda_hand"),
        wbik.LimitAvoidanceTask(priority=1),
        wbik.PostureTask(priority=2, target=ready),
    ]
    path = run(wbik.Solver(panda, tasks, max_velocity=1.5, max_acceleration=10.0), q, 2000)
    assert peak(path[-200:], 1) < 0.01
    assert max(pose_error(judge.pose(path[-1], "panda_hand"), judge.pose(q, "panda_hand"))) < 1e-4


@pytest.mark.parametrize("shift", [(1.5, 0, 0), (0, 1.5, 0), (-1.5, 0.5, 0), (1, -1, -0.3)], ids=str)
def test_the_trunk_stays_upright_for_a_far_goal(g1, standing, shift):
    judge, leans = Judge(g1), []
    for options in ({}, {"trunk_stiffness": 0.0}):
        solver, hands = whole_body(g1, **options)
        for hand in hands:
            hand.target = wbik.make_pose(shift) @ judge.pose(standing, hand.link)
        path = run(solver, standing, 800)
        leans.append(
            max(pose_error(pose, np.eye(4))[1] for q in path[::20] for pose in judge.poses(q, ["pelvis", "torso_link"]))
        )
    assert leans[0] < np.radians(25) < leans[1]


def test_a_solver_that_is_trapped_unwinds_to_its_rest_posture_each_time():
    robot = wbik.Robot.from_urdf("panda", locked=["panda_finger_joint1"])
    judge, rest = Judge(robot), robot.configuration(PANDA["rest_posture"])
    home, rng, misses = judge.pose(rest, "panda_hand"), np.random.default_rng(1), {True: 0, False: 0}
    starts = [np.r_[judge.random_configuration(rng)[:7], 0] for _ in range(12)]
    for unwind in misses:
        tasks = [wbik.FrameTask("panda_hand", target=home), wbik.PostureTask(priority=1, target=rest)]
        solver = wbik.Solver(robot, tasks, max_velocity=2.0, max_acceleration=10.0, rest=rest, unwind=unwind)
        for q in starts:
            solver.reset()
            path = run(solver, q, 2400)
            misses[unwind] += max(pose_error(judge.pose(path[-1], "panda_hand"), home)) > 1e-3
            assert peak(path, 2) <= 10 + 1e-6
    assert misses[True] == 0 < misses[False]


def test_a_joint_range_holds_and_is_come_back_to(panda, ready):
    ranges = wbik.JointRangeTask(minimum={"panda_joint1": 0.3}, maximum={"panda_joint1": 0.6})
    posture = wbik.PostureTask(priority=1, target={"panda_joint1": 2.0})
    path = run(wbik.Solver(panda, [ranges, posture], max_acceleration=10.0), ready, 600)[:, 0]
    assert 0.599 < path[-1] <= path.max() <= 0.6 + 1e-8
    for bad in ({}, {"minimum": {"a": np.nan}}, {"minimum": {"a": 1}, "maximum": {"a": 0}}):
        with pytest.raises(wbik.WbikError):
            wbik.JointRangeTask(**bad)
