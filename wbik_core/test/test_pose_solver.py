"""One query on a chain or a tree. Pinocchio judges every answer."""

import math
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import wbik_core as wbik
from wbik_core.poses import rotation_from_vector
from wbik_core.testing import Judge, pose_error

PANDA, UR5, G1 = (wbik.Robot.from_urdf(name) for name in ("panda", "ur5", "g1"))
HANDS = ["left_wrist_yaw_link", "right_wrist_yaw_link"]
ARMS = {
    "panda": (PANDA, "panda_link0", "panda_hand"),
    "ur5": (UR5, "base_link", "tool0"),
    "g1": (G1, "torso_link", HANDS[0]),
    "so101": (wbik.Robot.from_urdf("so101"), "base_link", "gripper_frame_link"),
    "pr2": (wbik.Robot.from_urdf("pr2"), "base_link", "r_gripper_tool_frame"),
}
# Searches end by their number of attempts, so that a busy machine changes no result.
PATIENT = {"timeout": 30.0, "max_attempts": 300}


def urdf(*joints):
    """A serial arm from (type, axis, origin, tags) for each joint; its links are l0, l1 and so on."""
    parts = [f'<link name="l{i}"/>' for i in range(len(joints) + 1)]
    for i, (kind, axis, origin, tags) in enumerate(joints, 1):
        links = f'<parent link="l{i - 1}"/><child link="l{i}"/>'
        parts.append(
            f'<joint name="j{i}" type="{kind}">{links}<origin xyz="{origin}"/><axis xyz="{axis}"/>{tags}</joint>'
        )
    return f'<robot name="arm">{"".join(parts)}</robot>'


def limit(lower, upper):
    return f'<limit lower="{lower}" upper="{upper}" velocity="1" effort="1"/>'


TWO_LINKS = urdf(
    ("revolute", "0 0 1", "0 0 0", limit(-1, 1)),
    ("revolute", "0 0 1", "1 0 0", limit(-1, 1)),
    ("fixed", "0 0 1", "1 0 0", ""),
)
SLIDING_AND_MIMIC = urdf(
    ("prismatic", "1 0 0", "0 0 0", limit(-0.5, 0.5)),
    ("continuous", "0 0 1", "0 0 0.2", ""),
    ("revolute", "0 1 0", "0 0 0.1", limit(-1.5, 1.5)),
    ("revolute", "0 -1 0", "0.3 0 0", limit(-3, 3) + '<mimic joint="j3" multiplier="-0.7" offset="0.2"/>'),
    ("prismatic", "1 0 0", "0.2 0 0", limit(0, 0.3)),
    ("prismatic", "1 0 0", "0.1 0 0", limit(0, 0.3) + '<mimic joint="j5"/>'),
    ("revolute", "1 0 0", "0.1 0 0", limit(-3, 3)),
    ("revolute", "0 0 1", "0.1 0 0", limit(-2, 2)),
    ("fixed", "0 0 1", "0.1 0 0.05", ""),
)


def arm(name, **options):
    robot, root, tip = ARMS[name]
    return wbik.PoseSolver(robot, root=root, tip=tip, **options), Judge(robot)


def goals(ik, judge, count, seed=0):
    """Random configurations, each with its poses of the solver's tips."""
    rng = np.random.default_rng(seed)
    for _ in range(count):
        q = judge.random_configuration(rng)
        yield q, np.squeeze([judge.pose(q, tip, ik.root) for tip in ik.tips])


def check(ik, judge, result, poses):
    assert result.success, result.message
    assert judge.excess(result.q) == 0
    for tip, pose in zip(ik.tips, np.reshape(poses, (-1, 4, 4)), strict=True):
        errors = pose_error(judge.pose(result.q, tip, ik.root), pose)
        assert max(errors) <= 1e-5
        assert errors == pytest.approx(result.errors[tip], abs=1e-7)


@pytest.mark.parametrize("name", ARMS)
def test_reachable_poses_are_solved(name):
    ik, judge = arm(name)
    for _, pose in goals(ik, judge, 300):
        check(ik, judge, ik.solve(pose, **PATIENT), pose)


@pytest.mark.parametrize("name", ["ur5", "panda"])
def test_a_singular_zero_seed_is_no_obstacle(name):
    """Pitfall 12. The UR5 is stretched at zero, and the Panda is outside a limit."""
    ik, judge = arm(name)
    seed = np.zeros(ik.robot.nq)
    for _, pose in goals(ik, judge, 1000, seed=1):
        check(ik, judge, ik.solve(pose, seed=seed, **PATIENT), pose)


def test_no_false_success_with_sliding_and_mimic_joints():
    """Pitfall 13. Every other pose is moved at random, which puts many out of reach."""
    robot = wbik.Robot(SLIDING_AND_MIMIC)
    ik, judge, rng = wbik.PoseSolver(robot, tip="l9"), Judge(robot, SLIDING_AND_MIMIC), np.random.default_rng(2)
    failures = 0
    for index, (_, pose) in enumerate(goals(ik, judge, 1000)):
        pose[:3, 3] += rng.normal(0, 0.2, 3) * (index % 2)
        result = ik.solve(pose, timeout=30, max_attempts=100)
        if result.success or index % 2 == 0:
            check(ik, judge, result, pose)
        else:
            failures += 1
            assert result.errors["l9"] == pytest.approx(pose_error(judge.pose(result.q, "l9"), pose), abs=1e-7)
            assert judge.excess(result.q) == 0
    assert failures > 100


def test_a_pose_beyond_a_limit_fails_and_names_the_joint():
    """Pitfall 14."""
    robot = wbik.Robot(TWO_LINKS)
    result = wbik.PoseSolver(robot, tip="l3").solve(robot.frame_pose([0.2, 1.3], "l3"), **PATIENT)
    assert not result
    assert (result.cause, result.limiting_joints) == (wbik.Cause.JOINT_LIMITS, ("j2",))
    assert "j2" in result.message
    assert result.q[1] == 1


def test_neighbouring_poses_get_neighbouring_answers():
    """Pitfall 15."""
    ik, judge = arm("ur5")
    q = np.array([0.3, -1.2, 1.5, -1.0, 1.2, 0.4])
    pose = judge.pose(q, "tool0", "base_link")
    for _ in range(300):
        pose[1, 3] -= 0.001
        result = ik.solve(pose, seed=q)
        check(ik, judge, result, pose)
        assert np.abs(result.q - q).max() < 0.05
        q = result.q


@pytest.mark.parametrize("mode", ["first", "nearest", "manipulability"])
def test_a_query_has_one_answer_on_any_solver_and_thread(mode):
    ik, judge = arm("g1")
    poses = [pose for _, pose in goals(ik, judge, 60)]
    first = [ik.solve(pose, mode=mode, **PATIENT) for pose in poses]
    other, _ = arm("g1")
    with ThreadPoolExecutor(3) as pool:
        again = list(pool.map(lambda pose: other.solve(pose, mode=mode, **PATIENT), poses[::-1]))[::-1]
    assert max(result.attempts for result in first) > 1
    assert np.array_equal([result.q for result in first], [result.q for result in again])


def test_both_hands_share_the_waist():
    """Pitfall 16."""
    ik, judge = wbik.PoseSolver(G1, tips=HANDS), Judge(G1)
    assert len(ik.joint_names) == 17
    for _, poses in goals(ik, judge, 50):
        check(ik, judge, ik.solve(poses, timeout=30), poses)


def test_a_tip_without_a_pose_stays_where_the_seed_has_it():
    ik, judge, seed = wbik.PoseSolver(G1, tips=HANDS), Judge(G1), G1.configuration()
    left, right = judge.poses(seed, HANDS)
    left[:3, 3] += 0.05, 0.05, 0.1
    check(ik, judge, ik.solve({HANDS[0]: left}, seed=seed, **PATIENT), [left, right])


def test_joints_outside_the_group_stay_exactly_at_the_seed():
    """Pitfall 18. The waist lies between the root and the tip, and still does not move."""
    srdf = f'<robot name="g1"><group name="arm"><chain base_link="torso_link" tip_link="{HANDS[0]}"/></group></robot>'
    robot = wbik.Robot.from_urdf("g1", srdf=srdf, base="floating")
    ik, judge, rng = wbik.PoseSolver(robot, group="arm", root="pelvis"), Judge(robot), np.random.default_rng(3)
    moved = [robot.joint_start + robot.joint_index(name) for name in robot.group("arm").joints]
    for q, pose in goals(ik, judge, 30):
        seed = q.copy()
        seed[moved] = judge.random_configuration(rng)[moved]
        result = ik.solve(pose, seed=seed, **PATIENT)
        check(ik, judge, result, pose)
        assert np.array_equal(np.delete(result.q, moved), np.delete(seed, moved))
    assert wbik.PoseSolver(robot, group="arm").root == "torso_link"


def test_locked_and_unlisted_joints_stay():
    robot = wbik.Robot.from_urdf("panda", locked=["panda_joint3"])
    assert "panda_joint3" not in wbik.PoseSolver(robot, tip="panda_hand").joint_names
    assert wbik.PoseSolver(robot, tip="panda_hand", joints=["panda_joint3", "panda_joint5"]).joint_names == [
        "panda_joint5"
    ]


@pytest.mark.parametrize("name", ["g1", "pr2"])
def test_any_link_can_be_the_root(name):
    robot, rng = ARMS[name][0], np.random.default_rng(4)
    judge, solved = Judge(robot), 0
    pairs = (
        [("left_ankle_roll_link", HANDS[1])] if name == "g1" else [("r_gripper_l_finger_tip_link", "head_tilt_link")]
    )
    for root, tip in pairs + [map(str, rng.choice(robot.link_names, 2)) for _ in range(25)]:
        if robot.frame(root).body != robot.frame(tip).body:
            ik = wbik.PoseSolver(robot, root=root, tip=tip)
            for _, pose in goals(ik, judge, 3):
                check(ik, judge, ik.solve(pose, **PATIENT), pose)
                solved += 1
    assert solved > 40


def test_a_tool_offset_is_what_is_placed():
    tool = wbik.make_pose((0.02, 0.0, 0.15), (0.1, 0.2, 0.3, 0.9))
    ik, judge = arm("panda", offset=tool)
    for q, flange in goals(ik, judge, 20):
        assert ik.forward(q) == pytest.approx(flange @ tool)
        result = ik.solve(flange @ tool, **PATIENT)
        assert max(pose_error(judge.pose(result.q, "panda_hand") @ tool, flange @ tool)) <= 1e-5


def test_five_joints_meet_a_position_or_all_but_one_axis():
    ik, judge = arm("so101")
    rng = np.random.default_rng(5)
    for _, pose in goals(ik, judge, 100):
        spun, tumbled = pose.copy(), pose.copy()
        spun[:3, :3] = pose[:3, :3] @ rotation_from_vector((0, 0, rng.uniform(-3, 3)))
        tumbled[:3, :3] = rotation_from_vector(rng.normal(size=3))
        placed = judge.pose(ik.solve(tumbled, position_only=True, **PATIENT).q, *ik.tips)
        pointed = judge.pose(ik.solve(spun, free_axis="z", **PATIENT).q, *ik.tips)
        assert np.linalg.norm(placed[:3, 3] - pose[:3, 3]) <= 1e-5
        assert np.linalg.norm(pointed[:3, 2:] - pose[:3, 2:], axis=0).max() <= 1e-5
    assert "position alone" in ik.solve(tumbled, **PATIENT).message


def test_a_free_axis_can_start_pointing_the_other_way():
    robot = wbik.Robot(urdf(("continuous", "0 1 0", "0 0 0", ""), ("continuous", "1 0 0", "0 0 0", "")))
    result = wbik.PoseSolver(robot, tip="l2").solve(np.diag([1, -1, -1, 1]), free_axis=(0, 0, 2), **PATIENT)
    assert result.success
    assert robot.frame_pose(result.q, "l2")[2, 2] == pytest.approx(-1)


def test_a_loose_tolerance_gives_way_to_a_tight_one():
    """Five joints cannot meet these poses, and least squares would share the error between both parts."""
    ik, judge = arm("so101")
    rng = np.random.default_rng(6)
    for _, pose in goals(ik, judge, 100):
        pose[:3, :3] = pose[:3, :3] @ rotation_from_vector(rng.uniform(-0.08, 0.08, 3))
        result = ik.solve(pose, position_tolerance=1e-6, orientation_tolerance=0.2, **PATIENT)
        distance, angle = pose_error(judge.pose(result.q, *ik.tips), pose)
        assert result.success
        assert distance <= 1e-6
        assert angle <= 0.2


def test_nearest_finds_the_nearest_branch():
    ik, judge = arm("ur5")
    seed = np.array([0.1, -1.0, 1.0, 0.0, 1.0, 5.0])
    ratios = []
    for _, pose in goals(ik, judge, 50):
        result = ik.solve(pose, seed=seed, mode="nearest", **PATIENT)
        check(ik, judge, result, pose)
        ratios.append(np.linalg.norm(result.q - seed) / np.linalg.norm(ik.solve_all(pose, seed=seed)[0].q - seed))
    assert np.mean(np.isclose(ratios, 1, atol=1e-3)) >= 0.95


def test_the_modes_improve_on_a_redundant_arm():
    ik, judge = arm("panda")
    seed = PANDA.configuration("default")

    def merits(pose, mode):
        result = ik.solve(pose, seed=seed, mode=mode, **PATIENT)
        check(ik, judge, result, pose)
        return np.linalg.norm(result.q - seed), np.prod(np.linalg.svd(judge.jacobian(result.q, "panda_hand"))[1])

    table = [
        [merits(pose, mode) for mode in ("first", "nearest", "manipulability")] for _, pose in goals(ik, judge, 40)
    ]
    first, nearest, dexterous = np.transpose(table, (1, 2, 0))
    assert (nearest[0] <= first[0] + 1e-9).all()
    assert (dexterous[1] >= first[1] * 0.999).all()
    assert nearest[0].mean() < 0.95 * first[0].mean()
    assert dexterous[1].mean() > 1.1 * first[1].mean()


def test_a_continuous_joint_answers_near_its_reading():
    robot = wbik.Robot(SLIDING_AND_MIMIC)
    ik, seed = wbik.PoseSolver(robot, tip="l9"), robot.configuration({"j2": 70.0})
    for _, pose in goals(ik, Judge(robot, SLIDING_AND_MIMIC), 30):
        assert abs(ik.solve(pose, seed=seed, **PATIENT).q[1] - 70.0) <= math.pi


def test_max_distance_and_bounds_hold():
    ik, judge = arm("ur5")
    seed = np.array([0.3, -1.2, 1.5, -1.0, 1.2, 0.4])
    pose = judge.pose(seed + np.eye(6)[0], "tool0", "base_link")
    check(ik, judge, ik.solve(pose, seed=seed, max_distance=1.1, **PATIENT), pose)
    result = ik.solve(pose, seed=seed, max_distance=0.5, **PATIENT)
    assert (result.success, result.cause) == (False, wbik.Cause.MAX_DISTANCE)
    assert "shoulder_pan_joint" in result.limiting_joints
    assert np.abs(result.q - seed).max() <= 0.5 + 1e-12
    other_elbow = ik.solve(pose, seed=seed, bounds={"elbow_joint": (-3, 0)}, **PATIENT)
    check(ik, judge, other_elbow, pose)
    assert other_elbow.q[2] < 0


def test_a_seed_further_outside_a_limit_than_max_distance_has_no_answer():
    robot = wbik.Robot(TWO_LINKS)
    ik = wbik.PoseSolver(robot, tip="l3")
    assert not ik.solve(robot.frame_pose([0, 1], "l3"), seed=[0, 2], max_distance=0.5, approximate=True, **PATIENT)


def test_out_of_reach_carries_the_nearest_miss_and_is_offered_only_on_request():
    ik = wbik.PoseSolver(wbik.Robot(TWO_LINKS), tip="l3", position_only=True)
    pose = wbik.make_pose((3 * math.cos(0.5), 3 * math.sin(0.5), 0))
    plain, asked = (ik.solve(pose, approximate=approximate, **PATIENT) for approximate in (False, True))
    assert (bool(plain), plain.approximate, plain.cause) == (False, False, wbik.Cause.OUT_OF_REACH)
    assert (bool(asked), asked.approximate, asked.success) == (True, True, False)
    assert plain.q == pytest.approx([0.5, 0], abs=1e-3)
    assert plain.position_error == pytest.approx(1.0)
    assert pickle.loads(pickle.dumps(plain)).message == plain.message


def test_the_clock_ends_a_hopeless_search():
    result = arm("ur5")[0].solve(wbik.make_pose((1e99, 0, 0)), timeout=0.002)
    assert (result.success, result.timed_out) == (False, True)
    assert np.isfinite(result.q).all()


def test_the_search_goes_on_past_rejected_solutions():
    ik, judge = arm("ur5")
    seed = np.array([0.3, -1.2, 1.5, -1.0, 1.2, 0.4])
    pose = judge.pose(seed, "tool0", "base_link")
    result = ik.solve(pose, seed=seed, accept=lambda q: q[2] < 0, **PATIENT)
    check(ik, judge, result, pose)
    assert result.q[2] < 0
    for options in ({}, {"approximate": True}, {"mode": "nearest"}):
        refused = ik.solve(pose, seed=seed, accept=lambda q: False, **options, **PATIENT)
        assert (bool(refused), refused.cause) == (False, wbik.Cause.REJECTED)


def test_inputs_are_left_alone_and_may_be_laid_out_in_any_way():
    ik, judge = arm("ur5")
    _, pose = next(goals(ik, judge, 1))
    seed = np.zeros(12)[::2]
    seed.flags.writeable = False
    expected = ik.solve(pose, seed=[0] * 6, **PATIENT).q
    assert np.array_equal(ik.solve(np.asfortranarray(pose), seed=seed, **PATIENT).q, expected)
    assert ik.solve(pose.astype(np.float32), **PATIENT).success
    assert not seed.any()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"pose": np.eye(3)}, "4x4 pose"),
        ({"pose": "here"}, "must be numbers"),
        ({"pose": np.full((4, 4), np.nan)}, "'tool0' is not finite"),
        ({"pose": wbik.make_pose((1e200, 0, 0))}, "not finite"),
        ({"pose": np.diag([2, 1, 1, 1])}, "not a rotation"),
        ({"pose": {"tool": np.eye(4)}}, "did you mean 'tool0'"),
        ({"seed": np.zeros(5)}, "6 numbers"),
        ({"seed": np.full(6, np.inf)}, "seed is not finite"),
        ({"timeout": 0}, "timeout"),
        ({"timeout": math.nan}, "timeout"),
        ({"timeout": 1e9}, "at most 60"),
        ({"timout": 1}, "unknown option 'timout'"),
        ({"mode": "near"}, "did you mean 'nearest'"),
        ({"position_tolerance": -1}, "position_tolerance"),
        ({"free_axis": (0, 0, 0)}, "free_axis is zero"),
        ({"max_attempts": 0}, "max_attempts"),
        ({"bounds": {"elbow_joint": (4, 5)}}, "outside its limits"),
        ({"accept": True}, "function"),
    ],
)
def test_a_bad_query_is_refused(arguments, message):
    with pytest.raises(wbik.WbikError, match=message):
        arm("ur5")[0].solve(**{"pose": np.eye(4)} | arguments)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "name a tip or a group"),
        ({"tip": "hand"}, "unknown link"),
        ({"group": "leg"}, "unknown group"),
        ({"tip": "panda_hand", "root": "panda_link8"}, "no joint that may move"),
        ({"tips": ["panda_hand"] * 2}, "named twice"),
        ({"tips": [str(number) for number in range(33)]}, "at most 32"),
        ({"tip": 3}, "must be names"),
    ],
)
def test_a_bad_selection_is_refused(arguments, message):
    with pytest.raises(wbik.WbikError, match=message):
        wbik.PoseSolver(PANDA, **arguments)


@pytest.mark.parametrize("seed", range(60))
def test_random_arms_of_any_size_with_any_options(seed):
    rng = np.random.default_rng(seed)
    size, count = 10 ** rng.uniform(-2, 1.3), rng.choice([1, 2, 3, 4, 5, 6, 7, 9, 40])
    joints = []
    for kind in rng.choice(["revolute", "continuous", "prismatic"], count, p=[0.6, 0.2, 0.2]):
        axis = rng.normal(size=3) if seed % 2 else np.eye(3)[rng.integers(3)]
        ends = np.sort(rng.uniform(-4, 4, 2)) * (0.2 * size if kind == "prismatic" else 1)
        origin = size * rng.normal(size=3) * (rng.random(3) < 0.5)
        joints.append((kind, " ".join(map(str, axis)), " ".join(map(str, origin)), limit(*ends)))
    text = urdf(*joints)
    robot = wbik.Robot(text)
    ik, judge = wbik.PoseSolver(robot, tip=f"l{count}"), Judge(robot, text)
    for _, pose in goals(ik, judge, 10, seed):
        mode, start = str(rng.choice(["first", "nearest", "manipulability"])), rng.normal(0, 3, count)
        check(ik, judge, ik.solve(pose, seed=start, mode=mode, candidates=4, timeout=30, max_attempts=2000), pose)
        placed = ik.solve(pose, seed=start, mode=mode, candidates=4, position_only=True, **PATIENT)
        assert pose_error(judge.pose(placed.q, *ik.tips), pose)[0] <= 1e-5
        assert (placed.success, judge.excess(placed.q)) == (True, 0)
