"""The MoveIt plugin's answers, judged by Pinocchio: from its C++ solver alone, and through MoveIt if it is there."""

import numpy as np
import pytest

import wbik_core as wbik
from wbik_core.testing import Judge, pose_error
from wbik_tests.moveit_driver import MoveItDriver, PlanningGroup, Query, SolverDriver, program

needs_moveit = pytest.mark.skipif(not program("moveit_driver").exists(), reason="wbik_moveit was built without MoveIt")
BACKENDS = [SolverDriver, pytest.param(MoveItDriver, marks=needs_moveit)]
PANDA, UR5 = wbik.Robot.from_urdf("panda"), wbik.Robot.from_urdf("ur5")
ARM = PlanningGroup(PANDA, "panda_link0", ["panda_link8"])
JUDGE = Judge(PANDA)
MIDDLE = 0.5 * (JUDGE.lower + JUDGE.upper)


@pytest.fixture(scope="module", params=BACKENDS)
def backend(request):
    return request.param


@pytest.fixture(scope="module")
def arm(backend, tmp_path_factory):
    with backend(ARM, tmp_path_factory.mktemp("arm")) as driver:
        yield driver


def configurations(judge, count, seed=0):
    rng = np.random.default_rng(seed)
    return [judge.random_configuration(rng) for _ in range(count)]


def goal(q):
    return [JUDGE.pose(q, "panda_link8", "panda_link0")]


def assert_reached(query, answer, judge=JUDGE, tips=("panda_link8",), root="panda_link0"):
    assert answer.q is not None, answer.error
    assert judge.excess(answer.q) == 0
    for tip, pose in zip(tips, query.goals, strict=True):
        assert max(pose_error(judge.pose(answer.q, tip, root), pose)) <= 1e-5


def test_several_threads_get_the_same_right_answers_as_one(arm):
    queries = [Query(goal(q), seed) for q, seed in zip(*(configurations(JUDGE, 400, n) for n in (0, 1)), strict=True)]
    for query, alone, shared in zip(queries, arm.solve(queries), arm.solve(queries, threads=8), strict=True):
        assert_reached(query, alone)
        assert np.array_equal(alone.q, shared.q)
        assert np.array_equal(alone.q[7:], query.seed[7:])
    assert len(arm.workers()) == 1


def test_a_seed_that_is_a_solution_is_the_answer(arm):
    queries = [Query(goal(q), q) for q in configurations(JUDGE, 20)]
    for query, answer in zip(queries, arm.solve(queries), strict=True):
        assert answer.q == pytest.approx(query.seed, abs=1e-9)


def test_each_joint_keeps_its_own_consistency_limit_for_one_query(arm):
    rng, queries, limits = np.random.default_rng(2), [], []
    for q in configurations(JUDGE, 100):
        limits.append(rng.choice([0.0, 0.05, 0.5, np.inf], PANDA.nq))
        seed = q + np.minimum(limits[-1], 1.0) * rng.uniform(-0.9, 0.9, PANDA.nq) * (np.arange(PANDA.nq) < 7)
        limits[-1] += 1e-4 * (limits[-1] == 0)
        queries.append(Query(goal(q), seed, max_distances=dict(zip(PANDA.joint_names, limits[-1], strict=True))))
    for query, limit, answer in zip(queries, limits, arm.solve(queries), strict=True):
        assert_reached(query, answer)
        assert (np.abs(answer.q - query.seed) <= limit + 1e-12).all()

    near, far = dict.fromkeys(PANDA.joint_names, 0.01), Query(queries[0].goals, MIDDLE)
    outside = Query(goal(MIDDLE), JUDGE.upper + 0.1, approximate=True, max_distances=near)
    narrow, impossible, free = arm.solve([far._replace(timeout=0.01, max_distances=near), outside, far])
    assert (narrow.q, narrow.error, impossible.q, impossible.error) == (None, "", None, "")
    assert_reached(far, free)


def test_the_search_goes_on_past_solutions_that_are_not_valid(arm):
    queries = [
        Query(goal(q), MIDDLE, valid=("panda_joint3", q[2] - 0.3, q[2] + 0.3)) for q in configurations(JUDGE, 30)
    ]
    for query, answer in zip(queries, arm.solve(queries), strict=True):
        assert_reached(query, answer)
        assert query.valid[1] <= answer.q[2] <= query.valid[2]
    never = Query(goal(MIDDLE), MIDDLE, 0.02, approximate=True, valid=("panda_joint3", 9, 9))
    assert arm.solve([never])[0].q is None


def test_a_cost_chooses_among_valid_solutions(arm):
    targets = configurations(JUDGE, 20)
    plain = [Query(goal(q), MIDDLE, valid=("panda_joint1", q[0] - 1, q[0] + 1)) for q in targets]
    costed = [query._replace(cost=("panda_joint3", q[2])) for query, q in zip(plain, targets, strict=True)]
    first, best = (np.array([answer.q for answer in arm.solve(queries)]) for queries in (plain, costed))
    before, after = np.abs(first - targets)[:, 2], np.abs(best - targets)[:, 2]
    assert (after <= before).all()
    assert after.mean() < 0.3 * before.mean()
    assert (np.abs(best - targets)[:, 0] <= 1).all()


def test_a_miss_is_given_only_on_request_and_if_it_is_valid(arm):
    far = Query([wbik.make_pose((1.5, 0, 0.5), (0, 1, 0, 1))], MIDDLE, 0.02)
    asked = far._replace(approximate=True)
    plain, near, invalid = arm.solve([far, asked, asked._replace(valid=("panda_joint3", 9, 9))])
    assert (plain.q, plain.error, invalid.q) == (None, "", None)
    assert plain.seconds >= far.timeout
    assert JUDGE.excess(near.q) == 0
    assert pose_error(goal(near.q)[0], far.goals[0])[0] < 0.75


def test_bad_queries_are_refused_and_change_nothing(arm):
    good = Query(goal(MIDDLE), MIDDLE)
    bad = {
        "goal is not finite": good._replace(goals=[[np.nan, 0, 0, 0, 0, 0, 1]]),
        "a goal is not": good._replace(goals=[[1e200, 0, 0, 0, 0, 0, 1]]),
        "not finite": good._replace(seed=np.where(np.arange(PANDA.nq) == 3, np.inf, MIDDLE)),
        "consistency limit is negative": good._replace(max_distances={"panda_joint2": -1}),
        "timeout is not a number": good._replace(timeout=np.nan),
    }
    workers = arm.workers()
    for (message, _), answer in zip(bad.items(), arm.solve(list(bad.values())), strict=True):
        assert answer.q is None
        assert message in answer.error + arm.log.read_text()
    for timeout in (np.inf, 1e-9, -1.0):
        assert_reached(good, arm.solve([good._replace(timeout=timeout)])[0])
    assert arm.workers() == workers


def test_a_tree_on_a_planar_base_places_both_hands_and_not_its_fingers(backend, tmp_path):
    robot, hands = wbik.Robot.from_urdf("pr2", base="planar"), ["l_wrist_roll_link", "r_wrist_roll_link"]
    fingers = [f"{side}_gripper_{finger}_finger_tip_link" for side in "lr" for finger in "lr"]
    judge, rng, lift = Judge(robot), np.random.default_rng(0), robot.joint_start + robot.joint_index("torso_lift_joint")
    group = PlanningGroup(robot, None, fingers, end_effectors=hands, left_out=["torso_lift_joint"])
    with backend(group, tmp_path) as driver:
        assert sorted(driver.tips) == hands
        queries = []
        for q in configurations(judge, 30):
            seed = judge.random_configuration(rng)
            seed[lift] = q[lift]
            queries.append(Query(judge.poses(q, driver.tips), seed))
        for query, answer in zip(queries, driver.solve(queries), strict=True):
            assert_reached(query, answer, judge, driver.tips, None)
            assert abs(answer.q[2]) <= np.pi
            assert answer.q[lift] == query.seed[lift]


def test_mimic_joints_follow_and_a_position_needs_no_orientation(backend, tmp_path):
    robot, tip = wbik.Robot.from_urdf("pr2", base="floating"), "r_gripper_r_finger_tip_link"
    options = {"position_only_ik": "True", "position_tolerance": "1e-7", "mode": "Nearest"}
    judge, seeds = Judge(robot), configurations(Judge(robot), 20, 1)
    with backend(PlanningGroup(robot, "torso_lift_link", [tip], options), tmp_path) as driver:
        targets, flex = configurations(judge, 20), robot.joint_start + robot.joint_index("r_wrist_flex_joint")
        points = [judge.pose(q, tip, "torso_lift_link")[:3, 3] for q in targets]
        queries = [Query([wbik.make_pose(point)], seed) for point, seed in zip(points, seeds, strict=True)]
        rejected = [
            query._replace(valid=("r_wrist_flex_joint", q[flex] - 0.3, q[flex] + 0.3))
            for query, q in zip(queries, targets, strict=True)
        ]
        for point, answer in zip(points * 2, driver.solve(queries + rejected), strict=True):
            assert np.linalg.norm(judge.pose(answer.q, tip, "torso_lift_link")[:3, 3] - point) <= 1e-7
            assert judge.excess(answer.q) == 0
            for name, (leader, multiplier, offset) in robot.mimics.items():
                assert answer.variables[name] == pytest.approx(multiplier * answer.variables[leader] + offset)


@needs_moveit
def test_the_limits_are_those_of_moveit(tmp_path):
    soft = '<safety_controller soft_lower_limit="-0.5" soft_upper_limit="0.4" k_position="1" k_velocity="1"/>'
    start = '<joint name="shoulder_pan_joint" type="revolute">'
    urdf, judge = UR5.description.text.replace(start, start + soft), Judge(UR5)
    limits = {"joint_limits": {"elbow_joint": {"min_position": 0.2, "max_position": 2.0}}}
    group = PlanningGroup(UR5, "base_link", ["tool0"])
    with MoveItDriver(group, tmp_path, urdf, robot_description_planning=limits) as driver:
        queries = [Query([judge.pose(q, "tool0", "base_link")], q, 0.005) for q in configurations(judge, 200)]
        answers = np.array([answer.q for answer in driver.solve(queries) if answer.q is not None])
    assert len(answers) > 10
    assert ((answers[:, [0, 2]] >= (-0.5, 0.2)) & (answers[:, [0, 2]] <= (0.4, 2.0))).all()
