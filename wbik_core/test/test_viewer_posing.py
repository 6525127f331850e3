"""Posing a robot, with no page. Pinocchio judges the poses and every figure of the panel."""

import copy
import re

import numpy as np
import pytest
from scipy.spatial import ConvexHull
from small_robots import ARM

import wbik_core as wbik
from wbik_core.pose.options import METHODS
from wbik_core.solver.step import Status
from wbik_core.testing import Judge, pose_error
from wbik_core.viewer.comparison import compare_solvers
from wbik_core.viewer.readout import readout
from wbik_core.viewer.session import SLIDERS, WHOLE_BODY, InteractiveSession, default_parameters

HAND, OTHER_HAND, FOOT, OTHER_FOOT = "left_rubber_hand", "right_rubber_hand", "left_ankle_roll", "right_ankle_roll"
FEET = [f"{FOOT}_link", f"{OTHER_FOOT}_link"]
SOLE = np.array([(-0.05, 0.025, -0.035), (-0.05, -0.025, -0.035), (0.12, 0.03, -0.035), (0.12, -0.03, -0.035)])


@pytest.fixture(scope="module")
def judge(g1):
    return Judge(g1)


@pytest.fixture(scope="module")
def untouched(g1):
    return InteractiveSession(default_parameters(g1), g1)


@pytest.fixture
def humanoid(untouched):
    return copy.deepcopy(untouched)


@pytest.fixture
def arm():
    parameters = {"tasks.tip.type": "position", "tasks.tip.link": "tip", "rest_posture.elbow": 1.0}
    return InteractiveSession(parameters, wbik.Robot.from_string(ARM))


def play(session, seconds):
    for _ in range(round(20 * seconds)):
        session.advance(0.05)
    return session.snapshot()


def move(session, name, *by):
    """Drag a target by so much from where it is drawn, and return where to."""
    session.drag(name, goal := wbik.make_pose(by) @ session.snapshot().tasks[name].target)
    return goal


def tip_of(arm):
    return Judge(arm.robot, ARM).pose(arm.q, "tip")[:3, 3]


def sole_corners(judge, q):
    """(8, 3): the undersides of the spheres at the corners of G1's feet."""
    return np.vstack([SOLE @ pose[:3, :3].T + pose[:3, 3] for pose in judge.poses(q, FEET)])


def assert_true(snapshot, judge):
    """Each limb's error, the support and the balance are those of the pose, and only a sound pose is green."""
    for name, link in {HAND: HAND, OTHER_HAND: OTHER_HAND, FOOT: FEET[0], OTHER_FOOT: FEET[1]}.items():
        if (task := snapshot.tasks[name]).target is not None:
            distance, angle = pose_error(judge.pose(snapshot.q, link), task.target)
            shown = [float(number) for number in re.fullmatch(r"(\S+) mm  (\S+)°", task.error).groups()]
            assert shown == pytest.approx([1e3 * distance, np.degrees(angle)], abs=0.06)
            assert task.status is not Status.CONVERGED or distance < 1.1e-4
            assert snapshot.status is not Status.CONVERGED or distance < 1.1e-4
    corners, center = sole_corners(judge, snapshot.q), judge.center_of_mass(snapshot.q)
    touching = corners[np.abs(corners[:, 2]) < 0.00301]
    assert all(np.linalg.norm(touching - corner, axis=1).min() < 1e-4 for corner in snapshot.polygon)
    inside = (
        -(ConvexHull(touching[:, :2], qhull_options="QJ").equations @ [*center[:2], 1]).max()
        if len(touching) > 2
        else -1
    )
    assert snapshot.balance == pytest.approx(inside, abs=1e-3) if inside > 0 else (snapshot.balance or -1) < 0
    if inside < 0 or corners[:, 2].min() < -0.004 or snapshot.clearance < -0.02:
        assert snapshot.status is Status.FAILED


def test_a_hand_follows_its_target_and_the_feet_stay(humanoid, judge):
    hand, *feet = judge.poses(humanoid.q, [HAND, *FEET])
    goal = move(humanoid, HAND, 0.1, 0.05, 0.15)
    snapshot = play(humanoid, 2)
    for now, wanted in zip(judge.poses(snapshot.q, [HAND, *FEET]), [goal, *feet], strict=True):
        assert max(pose_error(now, wanted)) < 1e-3
    assert_true(snapshot, judge)
    assert (snapshot.headline, list(snapshot.contacts)) == ("converged", FEET)
    assert snapshot.tasks["posture"].error.endswith(" rad")
    humanoid.reset()
    assert max(pose_error(judge.pose(play(humanoid, 0.5).q, HAND), hand)) < 1e-3


def test_a_foot_is_lifted_only_once_the_weight_is_off_it(humanoid, judge):
    down, other = judge.poses(humanoid.q, FEET)
    move(humanoid, FOOT, 0, 0, 0.08)
    for _ in range(60):
        humanoid.advance(0.05)
        height = judge.pose(humanoid.q, FEET[0])[2, 3] - down[2, 3]
        assert height < 1e-3 or abs(judge.center_of_mass(humanoid.q)[1] - other[1, 3]) < 0.035
    assert height == pytest.approx(0.08, abs=1e-3)
    for request in (lambda: move(humanoid, OTHER_FOOT, 0, 0, 0.08), lambda: humanoid.set_priority(OTHER_FOOT, None)):
        with pytest.raises(wbik.WbikError, match="no foot would be left"):
            request()
    humanoid.set_priority("posture", 7)
    assert [humanoid.snapshot().tasks[name].priority for name in (FOOT, HAND, "posture")] == [0, 2, 7]
    humanoid.drag(FOOT, down)
    assert list(play(humanoid, 2).contacts) == humanoid.feet.stance.active == FEET
    assert [humanoid.tasks[name].priority for name in (FOOT, HAND, "posture")] == [0, 2, 7]


@pytest.mark.parametrize("by", [(0, 0, -0.06), (0, -0.3, 0), (1.5, 0, -0.2), (0.1, 0.05, 0.004)])
def test_a_dragged_foot_stays_out_of_the_floor_and_leaves_the_other_alone(humanoid, judge, by):
    other = judge.pose(humanoid.q, FEET[1])
    move(humanoid, FOOT, *by)
    for _ in range(14):
        snapshot = play(humanoid, 0.25)
        assert sole_corners(judge, snapshot.q)[:, 2].min() > -1e-3
        assert max(pose_error(judge.pose(snapshot.q, FEET[1]), other)) < 1e-3
    assert_true(snapshot, judge)
    assert snapshot.balance > 0


def test_a_hand_stops_at_the_floor(humanoid, judge):
    humanoid.set_priority(OTHER_HAND, None)
    move(humanoid, HAND, 0, 0.1, -1.2)
    assert judge.pose(play(humanoid, 4).q, HAND)[2, 3] > 0


def test_feet_in_the_air_are_no_support(humanoid, judge):
    humanoid.set_priority(FOOT, None)
    move(humanoid, HAND, 0, 0, 0.9)
    snapshot = play(humanoid, 3)
    assert list(snapshot.contacts) == FEET[1:]
    assert_true(snapshot, judge)
    humanoid.reset()
    humanoid.set_mode(SLIDERS)
    for side in ("left", "right"):
        humanoid.set_joint(f"{side}_knee_joint", 1.5)
    assert_true(snapshot := humanoid.snapshot(), judge)
    assert sole_corners(judge, snapshot.q)[:, 2].min() == pytest.approx(0, abs=1e-4)
    assert snapshot.headline.startswith("it would fall")


def test_a_method_admits_to_moving_the_other_hand(humanoid, judge):
    humanoid.set_mode("dls")
    move(humanoid, HAND, 0.1, 0, 0.1)
    move(humanoid, OTHER_HAND, 0.15, 0.05, 0.1)
    assert_true(snapshot := play(humanoid, 0.05), judge)
    assert snapshot.tasks[HAND].status is snapshot.status is Status.OUT_OF_REACH


def test_solvers_are_compared_from_one_start_and_a_mode_keeps_the_target(humanoid, judge):
    with pytest.raises(wbik.WbikError, match="move the target"):
        compare_solvers(humanoid)
    goal, other = move(humanoid, HAND, 0.05, 0.05, 0.1), judge.pose(humanoid.q, OTHER_HAND)
    before = play(humanoid, 1).q
    outcomes = compare_solvers(humanoid)
    assert np.array_equal(humanoid.q, before)
    assert "orientation" in outcomes.pop("fabrik").attempt.refusal
    for mode, outcome in outcomes.items():
        errors = pose_error(judge.pose(outcome.attempt.q, HAND), goal)
        assert (outcome.error, outcome.angle) == pytest.approx(errors, abs=1e-6)
        assert outcome.disturbance == pytest.approx(
            pose_error(judge.pose(outcome.attempt.q, OTHER_HAND), other)[0], abs=1e-4
        )
        assert outcome.solved == (errors[0] <= 1e-4 and errors[1] <= 1e-3)
        assert outcome.attempt.iterations > 0
        if mode in ("lm", "dls", "pseudoinverse"):
            humanoid.set_mode(mode)
            assert play(humanoid, 0.05).headline.startswith(f"{mode}: solved after {outcome.attempt.iterations} ")
    for mode in (SLIDERS, WHOLE_BODY):
        humanoid.set_mode(mode)
    assert max(pose_error(judge.pose(play(humanoid, 1).q, HAND), goal)) < 1e-3


def test_a_collision_is_named_as_the_cause(humanoid):
    move(humanoid, HAND, *(humanoid.snapshot().tasks[OTHER_HAND].tool - humanoid.snapshot().tasks[HAND].tool))
    headline = play(humanoid, 4).headline
    assert headline.startswith(f"{HAND} is blocked by")
    assert re.search(r"left_\w+ against right_\w+", headline)


def test_switching_avoidance_on_frees_an_arm_from_any_depth(humanoid, judge):
    rng, robot, freed = np.random.default_rng(0), humanoid.robot, 0
    while freed < 8:
        humanoid.collision.enabled = False
        humanoid.reset()
        for joint in ("shoulder_pitch", "shoulder_roll", "shoulder_yaw", "elbow"):
            index = robot.joint_index(name := f"left_{joint}_joint")
            humanoid.set_joint(name, rng.uniform(robot.limits.lower[index], robot.limits.upper[index]))
        if (snapshot := play(humanoid, 0.05)).clearance < -0.1:
            assert "overlap by" in snapshot.headline
            assert_true(snapshot, judge)
            humanoid.collision.enabled, freed = True, freed + 1
            snapshot = play(humanoid, 3)
            assert "overlap" not in snapshot.headline
            assert snapshot.clearance > -0.01  # the shapes of the shoulder overlap a little by design


def test_a_planned_path_goes_around_what_blocks_the_solver(panda):
    wall = {"shape": "box", "dimensions": [0.5, 0.04, 0.6], "pose": [0.55, 0.2, 0.3]}
    session = InteractiveSession(default_parameters(panda) | {"obstacles": {"wall": wall}}, panda)
    name, task = next(iter(session.limb_ik.limbs.items()))
    goal = session.snapshot().tasks[name].target
    for goal[:3, 3] in ((0.5, -0.1, 0.3), (0.5, 0.5, 0.3)):
        session.drag(name, goal)
        snapshot = play(session, 2)
    assert "against wall" in snapshot.headline
    session.plan()
    (path,) = session.snapshot().paths
    assert path[-1] == pytest.approx(goal[:3, 3], abs=1e-3)
    while (snapshot := play(session, 0.1)).headline == "following a planned path":
        assert snapshot.clearance > 0
    assert max(pose_error(Judge(panda).pose(play(session, 0.1).q, task.link), goal)) < 1e-3


def test_a_task_that_is_switched_off_and_on_keeps_its_target(humanoid):
    rest = humanoid.tasks["posture"].target.copy()
    move(humanoid, HAND, 0.1, 0.1, 0.2)
    for priority in (None, 5):
        play(humanoid, 0.5)
        humanoid.set_priority("posture", priority)
    play(humanoid, 0.1)
    assert np.array_equal(humanoid.tasks["posture"].target, rest)


def test_priorities_decide_a_conflict_and_a_task_can_be_switched_off():
    tasks = {name: {"type": "position", "link": "tip"} for name in "ab"}
    session = InteractiveSession({"tasks": tasks, "rest_posture.elbow": 1.0}, wbik.Robot.from_string(ARM))
    goals = {"a": (1.5, 0.5, 0), "b": (1.2, 0.9, 0)}
    for name, goal in goals.items():
        session.drag(name, wbik.make_pose(goal))
    for first, second in ("ab", "ba"):
        session.set_priority(first, 0)
        session.set_priority(second, 1)
        assert play(session, 2).headline == f"{second} is blocked by task {first}"
        assert tip_of(session) == pytest.approx(goals[first], abs=1e-3)
    session.set_priority("b", None)
    assert not play(session, 2).tasks["b"].draggable
    assert tip_of(session) == pytest.approx(goals["a"], abs=1e-3)
    with pytest.raises(wbik.WbikError, match="cannot be moved"):
        session.drag("b", np.eye(4))


@pytest.mark.parametrize("method", METHODS)
def test_each_method_follows_a_target_and_admits_a_miss(arm, method):
    arm.set_mode(method)
    arm.drag("tip", wbik.make_pose((1.3, 0.9, 0)))
    assert play(arm, 0.05).headline.startswith(f"{method}: solved")
    assert tip_of(arm) == pytest.approx((1.3, 0.9, 0), abs=1e-3)
    arm.drag("tip", wbik.make_pose((3, 0, 0)))
    assert "no solution" in play(arm, 0.05).headline


def test_a_method_that_cannot_serve_a_pose_says_so(panda):
    session = InteractiveSession({"tasks.hand.link": "panda_hand_tcp", "rest_posture.panda_joint4": -2.0}, panda)
    session.set_mode("fabrik")
    start = session.q.copy()
    move(session, "hand", 0.03, 0, 0)
    assert "orientation" in play(session, 0.05).headline
    assert np.array_equal(session.q, start)
    session.limb_ik.position_only = True
    assert not np.array_equal(play(session, 0.05).q, start)


def test_sliders_stop_at_the_limits_and_the_solver_takes_over_in_place(arm):
    arm.set_mode(SLIDERS)
    arm.set_joint("elbow", 7.0)
    assert arm.q[1] == 3
    assert ">elbow<" in readout(arm.robot, arm.snapshot())
    arm.set_joint("elbow", -0.5)
    arm.set_mode(WHOLE_BODY)
    assert play(arm, 0.5).q == pytest.approx([0, -0.5], abs=1e-4)


def test_under_random_use_every_figure_is_true_and_the_limits_hold(humanoid, judge):
    rng, refused = np.random.default_rng(0), 0
    for _ in range(150):
        name = str(rng.choice(list(humanoid.tasks)))
        number = rng.choice([np.nan, 1e6, *rng.uniform(-1, 1, 6)])
        target = humanoid.snapshot().tasks[name].target
        pose = wbik.make_pose(rng.normal(0, 0.1, 3)) @ (np.eye(4) if target is None else target)
        pose[0, 3] += number / 4
        action, *arguments = [
            (humanoid.drag, name, pose),
            (humanoid.set_priority, name, [None, 0, 1, 2][rng.integers(4)]),
            (humanoid.set_joint, str(rng.choice(humanoid.robot.joint_names)), 2 * number),
            (humanoid.set_mode, str(rng.choice([WHOLE_BODY, WHOLE_BODY, WHOLE_BODY, SLIDERS, "lm"]))),
            (setattr, humanoid.collision, "enabled", bool(rng.integers(2))),
            (humanoid.reset,),
        ][rng.choice(6, p=(0.5, 0.15, 0.07, 0.15, 0.08, 0.05))]
        try:
            action(*arguments)
        except wbik.WbikError:
            refused += 1
        assert_true(snapshot := play(humanoid, 0.15), judge)
        assert judge.excess(snapshot.q) < 1e-9
        assert "nan" not in readout(humanoid.robot, snapshot)
    assert 0 < refused < 80
