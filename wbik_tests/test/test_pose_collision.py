"""Single-shot queries keep clear of the robot and of obstacles. coal judges them, on the real meshes."""

import json
from functools import cache

import coal
import numpy as np
import pinocchio as pin
import pytest
from builtin_interfaces.msg import Duration
from geometry_msgs.msg import PoseStamped
from std_msgs.msg import Header

import wbik_core as wbik
from wbik_core.cli import main
from wbik_core.config.schema import MODEL, Config
from wbik_core.testing import Judge, pose_error
from wbik_core.transforms import quaternion_of
from wbik_msgs.msg import IKOptions, IKTarget, Obstacle, ObstacleArray
from wbik_msgs.srv import SolveIK, SolveIKBatch
from wbik_ros.ik_server.batch import solve_batch
from wbik_ros.ik_server.limits import RequestLimits, UnsupportedError
from wbik_ros.ik_server.move_group import MoveItError, PositionIKQuery, compute_ik
from wbik_ros.ik_server.planning_scene import PlanningScene
from wbik_ros.ik_server.solve import solve
from wbik_ros.messages import pose_message
from wbik_tests import scenes
from wbik_tests.collision_scenes import MARGIN, arm_pairs, g1_collision
from wbik_tests.meshes import MeshWatch, real_geometry
from wbik_tests.scenes import G1

pytestmark = pytest.mark.filterwarnings("ignore::wbik_core.constraints.self_collision.GeometryWarning")

PANDA = wbik.Robot.from_urdf("panda")
JUDGE, HAND = Judge(PANDA), "panda_hand"
READY = np.array([0, -0.785, 0, -2.356, 0, 1.571, 0.785, 0.02])
REACHING = np.array([0, 0.2, 0, -1.9, 0, 2.1, 0.785, 0.02])
GOAL = JUDGE.pose(REACHING, HAND)
ELBOW = JUDGE.pose(REACHING, "panda_link4")[:3, 3] + (0, 0.1, 0.05)  # where a ball is in its way
PATIENT = {"timeout": 30.0, "max_attempts": 60}  # attempts end a search, so that a busy machine changes no result
KEPT = MARGIN - 1e-4


def distance_to(judge, q, shape, position, links=None):
    """From the robot's meshes to a coal shape."""
    pin.forwardKinematics(judge.model, judge.data, judge.configuration(q))
    geometry, there, least = real_geometry(judge), coal.Transform3s(np.eye(3), np.array(position, float)), np.inf
    for item in (item for link in links or geometry for item in geometry[link]):
        pose = judge.data.oMi[item.parentJoint] * item.placement
        here = coal.Transform3s(pose.rotation, pose.translation)
        least = min(
            least, coal.distance(item.geometry, here, shape, there, coal.DistanceRequest(), coal.DistanceResult())
        )
    return least


def to_ball(q):
    return distance_to(JUDGE, q, coal.Sphere(0.05), ELBOW)


def assert_at(q, goal=GOAL, link=HAND, judge=JUDGE):
    assert max(pose_error(judge.pose(q, link), goal)) <= 1e-5
    assert judge.excess(q) == 0


def panda_among(tip=HAND, options=None, **obstacles):
    collision = wbik.SelfCollision(margin=MARGIN)
    for name, obstacle in obstacles.items():
        collision.add(name, obstacle)
    return wbik.PoseSolver(PANDA, tip=tip, constraints=[collision], **options or {})


@cache
def beside_the_ball():
    return panda_among(ball=wbik.Sphere(0.05, pose=ELBOW))


def test_one_attempt_steers_the_elbow_away_where_a_filter_could_only_refuse():
    ik, once = beside_the_ball(), {"seed": REACHING, "max_attempts": 1}
    assert to_ball(ik.solve(GOAL, **once, avoid_collisions=False).q) <= 0
    steered = ik.solve(GOAL, **once)
    assert steered.success
    assert_at(steered.q)
    assert KEPT <= to_ball(steered.q) < MARGIN + 0.03
    assert steered.q[7] == REACHING[7]


@pytest.mark.parametrize(
    "options",
    [
        {"mode": "nearest"},
        {"mode": "manipulability"},
        {"method": "dls"},
        {"max_distance": 1.1},
        {"bounds": {"panda_joint2": (0.1, 0.6)}},
        {"accept": lambda q: abs(q[0]) > 1},
    ],
    ids=min,
)
def test_steering_keeps_to_the_other_options(options):
    q = (result := beside_the_ball().solve(GOAL, seed=REACHING, **PATIENT, **options)).q
    assert result.success
    assert_at(q)
    assert to_ball(q) >= KEPT
    assert np.abs(q - REACHING).max() <= options.get("max_distance", np.inf)
    assert "bounds" not in options or 0.1 <= q[1] <= 0.6
    assert options.get("accept", np.any)(q)


def test_a_free_axis_and_a_tool_are_kept_while_steering():
    tool, axis = wbik.make_pose((0.02, 0, 0.1), (0.1, 0, 0, 1)), np.array([0.6, 0, 0.8])
    ik = panda_among(options={"offset": tool, "free_axis": axis}, ball=wbik.Sphere(0.05, pose=ELBOW))
    goal = GOAL @ tool @ wbik.make_pose((0, 0, 0), (*axis, 0.5))
    result = ik.solve(goal, seed=REACHING, max_attempts=1)
    reached = JUDGE.pose(result.q, HAND) @ tool
    assert (result.success, to_ball(result.q) >= KEPT) == (True, True)
    assert reached[:3, 3] == pytest.approx(goal[:3, 3], abs=1e-5)
    assert reached[:3, :3] @ axis == pytest.approx(goal[:3, :3] @ axis, abs=1e-5)


def test_every_kind_of_query_keeps_clear():
    ik, poses = beside_the_ball(), [wbik.make_pose((0.004 * step, 0, 0)) @ GOAL for step in range(8)]
    several = ik.solve_all(GOAL, seed=REACHING, count=4, **PATIENT)
    batch = ik.solve_batch(poses, seed=REACHING, threads=2, **PATIENT)
    path = ik.solve_path(poses, seed=REACHING, **PATIENT)
    assert (len(several), batch.success.all(), path.success) == (4, True, True)
    assert np.array_equal(batch.q[3], ik.solve(poses[3], seed=REACHING, **PATIENT).q)
    for q, pose in zip([*(each.q for each in several), *batch.q, *path.q], [GOAL] * 4 + poses * 2, strict=True):
        assert_at(q, pose)
        assert to_ball(q) >= KEPT


def test_a_goal_inside_an_obstacle_names_it_and_is_solved_once_it_has_moved():
    ik = panda_among(crate=wbik.Box((0.1, 0.1, 0.1), pose=GOAL[:3, 3]))
    blocked = ik.solve(GOAL, seed=READY, **PATIENT)
    assert (bool(blocked), blocked.cause) == (False, wbik.Cause.COLLISION)
    assert "and crate overlap" in blocked.message
    near = ik.solve(GOAL, seed=READY, approximate=True, **PATIENT)
    assert (near.success, near.approximate) == (False, True)
    assert distance_to(JUDGE, near.q, coal.Box(0.1, 0.1, 0.1), GOAL[:3, 3]) >= KEPT
    assert near.errors[HAND] == pytest.approx(pose_error(JUDGE.pose(near.q, HAND), GOAL))
    assert ik.solve(wbik.make_pose((3, 0, 0)), **PATIENT).cause is wbik.Cause.OUT_OF_REACH
    ik.collision.move("crate", (0, 1, 0))
    assert ik.solve(GOAL, seed=READY, **PATIENT).success


@pytest.mark.parametrize("options", [{"max_attempts": 4}, {"max_attempts": 4, "max_distance": 1.5}])
def test_the_compiled_search_answers_as_the_one_that_passes_solutions_through_python(options):
    ik, rng = panda_among(table=wbik.Ground(), ball=wbik.Sphere(0.2, pose=(0.3, 0, 0.5))), np.random.default_rng(0)
    goals = np.array([JUDGE.pose(JUDGE.random_configuration(rng), HAND) for _ in range(60)])
    batch, causes = ik.solve_batch(goals, seed=READY, timeout=30.0, threads=2, **options), set()
    for row, goal in enumerate(goals):
        one, other = (ik.solve(goal, seed=READY, timeout=30.0, **options, **more) for more in ({}, {"accept": np.any}))
        assert (one.success, one.cause, one.message, one.attempts) == (
            other.success,
            other.cause,
            other.message,
            other.attempts,
        )
        assert one.q == pytest.approx(other.q, abs=1e-6)
        assert one.position_errors == pytest.approx(other.position_errors, abs=1e-6)
        assert batch.success[row] == one.success
        assert not one.success or np.array_equal(batch.q[row], one.q)
        causes.add(one.cause)
    assert causes >= {None, wbik.Cause.COLLISION}


def test_each_seed_of_a_batch_brings_its_own_base():
    robot = wbik.Robot.from_urdf("panda", base="planar")
    collision = wbik.SelfCollision()
    collision.add("ball", wbik.Sphere(0.05, pose=GOAL[:3, 3]))
    ik = wbik.PoseSolver(robot, tip=HAND, constraints=[collision])
    away = np.random.default_rng(0).random(40) < 0.5
    seeds = np.array([[2.0 * each, 0, 0, *READY] for each in away])
    batch = ik.solve_batch(np.tile(GOAL, (40, 1, 1)), seed=seeds, timeout=30.0, max_attempts=3, threads=1)
    assert batch.success.tolist() == away.tolist()
    assert np.array_equal(batch.q[:, :3], seeds[:, :3])


def test_a_held_object_keeps_off_the_table_and_a_seed_on_it_excuses_nothing():
    ik = panda_among("panda_hand_tcp", table=wbik.Ground())
    low, high = (wbik.make_pose((0.5, 0, height), (1, 0, 0, 0)) for height in (0.01, 0.1))
    touching = ik.solve(low, seed=REACHING, avoid_collisions=False, **PATIENT).q
    assert ik.solve(low, seed=touching, **PATIENT).cause is wbik.Cause.COLLISION
    assert ik.solve(high, seed=touching, **PATIENT).success
    ik.collision.add("rod", wbik.Capsule(0.01, 0.2, attached_to="panda_hand_tcp"))
    assert "rod and table" in ik.solve(high, seed=touching, **PATIENT).message


def test_the_branches_of_a_six_joint_arm_that_go_through_the_table_are_left_out():
    robot, collision = wbik.Robot.from_urdf("ur5"), wbik.SelfCollision(margin=0.005)
    collision.add("table", wbik.Ground())
    ik, judge = wbik.PoseSolver(robot, tip="tool0", constraints=[collision]), Judge(robot)
    goal, arm = wbik.make_pose((0.5, 0.1, 0.1), (0, 1, 0, 0)), ["upper_arm_link", "forearm_link", "wrist_1_link"]
    every, clear = (ik.solve_all(goal, avoid_collisions=avoid, **PATIENT) for avoid in (False, True))
    heights = [distance_to(judge, each.q, coal.Box(9, 9, 2), (0, 0, -1), arm) for each in every + clear]
    assert min(heights[: len(every)]) <= 0
    assert min(heights[len(every) :]) >= 0.005


def test_random_goals_of_a_humanoid_s_hands():
    """Each goal comes from a configuration that is clear, and is one whose plain answer is not."""
    (robot, judge), collision, seed = scenes.load(G1), g1_collision(), scenes.standing(G1)
    ik, rng = wbik.PoseSolver(robot, tips=G1.hands, constraints=[collision]), np.random.default_rng(0)
    moved = [robot.joint_start + robot.joint_index(name) for name in ik.joint_names]
    blind, steered, patient = [], [], {"seed": seed, "timeout": 30, "max_attempts": 2000}
    while len(steered) < 10:
        source = seed.copy()
        source[moved] = judge.random_configuration(rng)[moved]
        if collision.clearance(source).distance < MARGIN:
            continue
        goals = [judge.pose(source, hand, ik.root) for hand in G1.hands]
        plain = ik.solve(goals, **patient, avoid_collisions=False).q
        if collision.clearance(plain).distance < 0:
            result = ik.solve(goals, **patient)
            assert result.success, result.message
            for hand in G1.hands:
                assert_at(result.q, judge.pose(source, hand), hand, judge)
            blind.append(plain)
            steered.append(result.q)
    assert any(MeshWatch(judge, collision.pairs.watched).watch([q], enough=1e-3) <= 0 for q in blind)
    assert MeshWatch(judge, collision.pairs.watched).watch(steered, enough=1e-3) > 0
    assert MeshWatch(judge, arm_pairs("rubber_hand")).watch(steered, enough=MARGIN) >= KEPT


@pytest.mark.parametrize("posture", [False, True])
def test_a_whole_body_query_ducks_and_stays_on_the_ground(posture):
    (robot, judge), seed = scenes.load(G1), scenes.standing(G1)
    collision = wbik.SelfCollision(margin=MARGIN, pairs=arm_pairs("rubber_hand"))
    beam = judge.pose(seed, "torso_link")[:3, 3] + (0, 0, 0.42)
    collision.add("floor", wbik.Ground(pose=(0, 0, judge.pose(seed, G1.feet[0])[2, 3] - 0.035)))
    collision.add("beam", wbik.Box((0.3, 2, 0.1), pose=beam))
    hand = wbik.PositionTask(G1.hands[0], priority=1)
    tasks = [*map(wbik.FrameTask, G1.feet), wbik.ComTask(axes="xy"), hand, *[wbik.PostureTask(priority=2)] * posture]
    whole = wbik.WholeBodySolver(robot, tasks, constraints=[collision])
    hand.target = judge.pose(seed, G1.hands[0])[:3, 3] + (0.1, -0.1, 0)
    result = whole.solve(seed=seed, position_tolerance=1e-5, orientation_tolerance=1e-5, **PATIENT)
    assert result.success, result.message
    assert judge.pose(result.q, G1.hands[0])[:3, 3] == pytest.approx(hand.target, abs=1e-5)
    for foot in G1.feet:
        assert_at(result.q, judge.pose(seed, foot), foot, judge)
    head = [distance_to(judge, q, coal.Box(0.3, 2, 0.1), beam, ["head_link", "torso_link"]) for q in (seed, result.q)]
    assert head[0] <= 0 < KEPT <= head[1]
    assert MeshWatch(judge, arm_pairs("rubber_hand")).watch([result.q], enough=MARGIN) >= KEPT

    hand.target = beam
    blocked = whole.solve(seed=seed, timeout=30, max_attempts=10)
    assert (blocked.success, blocked.cause) == (False, wbik.Cause.COLLISION)
    assert "beam" in blocked.message


def test_the_command(capsys):
    numbers = [[str(number) for number in part] for part in ([*GOAL[:3, 3], *quaternion_of(GOAL)], REACHING, ELBOW)]
    command = ["ik", "panda", "--tip", HAND, "--timeout", "1", "--pose", *numbers[0], "--seed", *numbers[1]]
    assert main([*command, "--json", "--margin", "0.03", "--obstacle", "sphere", "0.05", *numbers[2]]) == 0
    answer = json.loads(capsys.readouterr().out)
    assert to_ball(np.array(answer["q"])) >= answer["clearance"] >= 0.03
    assert main([*command, "--obstacle", "ground", "0", "0", "0.5"]) == 1
    assert "and ground 1 overlap" in capsys.readouterr().out
    for wrong, message in [("cone 1", "unknown shape"), ("box 1", "3 numbers"), ("sphere big", "must be numbers")]:
        assert main([*command, "--obstacle", *wrong.split()]) == 2
        assert message in capsys.readouterr().err


CAPS, Code = RequestLimits(default_timeout=30.0), SolveIK.Response
BALL = Obstacle(name="ball", dimensions=[0.05], pose=pose_message(wbik.make_pose(ELBOW)))
TARGET = IKTarget(link=HAND, pose=pose_message(GOAL))


def no_tf(frame):
    raise wbik.WbikError("there is no TF")


def new_scene(robot=PANDA, q=REACHING, **parameters):
    scene = PlanningScene(robot, Config(parameters, MODEL), no_tf)
    scene.update_joints(scene.joint_state(q))
    return scene


def ask(scene, *targets, **options):
    return solve(
        scene, CAPS, SolveIK.Request(targets=targets or [TARGET], options=IKOptions(max_attempts=60, **options))
    )


def answered(response):
    assert response.success, response.message
    return np.array(response.solutions[0].joint_state.position[:8])


@pytest.mark.parametrize("more", [[], [IKTarget(kind=IKTarget.POSTURE, hold=True, priority=1)]], ids=["chain", "tasks"])
def test_a_request_s_obstacles_and_clearance_are_for_it_alone(more):
    scene = new_scene()
    in_a_link = Obstacle(name="ball", dimensions=[0.05], header=Header(frame_id="panda_link4"))
    in_a_link.pose = pose_message(np.linalg.inv(JUDGE.pose(REACHING, "panda_link4")) @ wbik.make_pose(ELBOW))
    for ball, clearance in [(BALL, 0.0), (in_a_link, 0.04)]:
        response = ask(scene, TARGET, *more, obstacles=[ball], clearance=clearance)
        assert_at(answered(response))
        assert to_ball(answered(response)) >= response.solutions[0].clearance[0] >= (clearance or MARGIN)
        assert response.solutions[0].nearest_pair[1] == "ball"
    assert to_ball(answered(ask(scene, TARGET, *more, avoid_collisions=True))) <= 0
    assert not ask(scene, TARGET, *more).solutions[0].clearance
    blocked = ask(scene, TARGET, *more, obstacles=[Obstacle(name="ball", dimensions=[0.1], pose=TARGET.pose)])
    assert (blocked.code, blocked.solutions) == (Code.IN_COLLISION, [])


@pytest.mark.parametrize("path", [False, True])
def test_a_batch_gives_its_clearances(path):
    poses = [float(number) for step in range(3) for number in (*GOAL[:3, 3] + 0.004 * step, *quaternion_of(GOAL))]
    options = IKOptions(obstacles=[BALL], timeout=Duration(sec=5))
    response = solve_batch(
        new_scene(), CAPS, SolveIKBatch.Request(targets=[TARGET], poses=poses, options=options, path=path)
    )
    assert response.success
    for q, clearance in zip(np.reshape(response.positions, (3, 8)), response.clearances, strict=True):
        assert to_ball(q) >= clearance >= MARGIN


def moveit(scene, **fields):
    query = PositionIKQuery(group_name="arm", ik_link_name=HAND, pose_stamped=PoseStamped(pose=TARGET.pose), **fields)
    return np.array(compute_ik(scene, CAPS, query, "").joint_state.position[:8])


def test_compute_ik_avoids_the_obstacles_of_the_parameters_and_of_the_topic():
    scene = new_scene(obstacles={"ball": {"shape": "sphere", "dimensions": [0.05], "pose": ELBOW.tolist()}})
    assert to_ball(moveit(scene)) <= 0 < KEPT <= to_ball(moveit(scene, avoid_collisions=True))
    assert to_ball(answered(ask(scene, obstacles=[Obstacle(name="ball", action=Obstacle.REMOVE)]))) <= 0
    with pytest.raises(wbik.InputError, match="'flat'"):
        scene.update_obstacles(ObstacleArray(obstacles=[Obstacle(action=Obstacle.REMOVE_ALL), Obstacle(name="flat")]))
    assert to_ball(moveit(scene, avoid_collisions=True)) >= KEPT
    scene.update_obstacles(ObstacleArray(obstacles=[Obstacle(action=Obstacle.REMOVE_ALL)]))
    assert to_ball(moveit(scene, avoid_collisions=True)) <= 0
    scene.update_obstacles(ObstacleArray(obstacles=[BALL], header=Header(frame_id="world")))
    assert to_ball(moveit(scene, avoid_collisions=True)) >= KEPT


def test_a_server_that_lacks_a_mesh_says_that_it_cannot_check():
    srdf = '<robot><group name="arm"><chain base_link="panda_link0" tip_link="panda_hand"/></group></robot>'
    scene = new_scene(wbik.Robot(PANDA.path.read_text().replace("link3.stl", "gone.stl"), srdf=srdf))
    with pytest.raises(MoveItError, match=r"gone\.stl is missing") as refusal:
        moveit(scene, avoid_collisions=True)
    assert refusal.value.code == -22
    assert_at(moveit(scene))


def test_a_chain_that_would_carry_the_base_into_obstacles_is_refused():
    scene = new_scene(scenes.load(G1)[0], scenes.standing(G1))
    with pytest.raises(UnsupportedError, match="use move_base"):
        ask(scene, IKTarget(link=G1.hands[0], hold=True), root=G1.feet[0], obstacles=[BALL])
