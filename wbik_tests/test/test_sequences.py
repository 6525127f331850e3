"""Sequences of goals through the controller, with the shipped configs and those of `wbik init`."""

import numpy as np
import pytest

import wbik_core as wbik
from wbik_bringup.detour import shelf_and_goal
from wbik_bringup.plan import find_config
from wbik_core.testing import pose_error
from wbik_core.transforms import quaternion_of
from wbik_tests.meshes import MeshWatch
from wbik_tests.needs import DATA, needs_data
from wbik_tests.sequences import Session, config_file

PUBLIC = [
    pytest.param(str(DATA / "robots" / f"{name}.urdf"), marks=needs_data, id=name) for name in ("h1", "booster_t1")
]
PLANNING, FOLLOWING = "planning a path", "following a planned path"


def under_a_shelf(robot="g1", **parameters):
    session = Session(find_config(robot), **parameters)
    home = session.scene.goals_at(session.scene.rest)
    shelf, goal = shelf_and_goal(home[0])
    session.controller.set_obstacles(session.now, [wbik.ObstacleChange("shelf", shelf)])
    session.run(0.2)
    return session, [goal, *home[1:]]


def run_until(session, reason, seconds=15):
    assert any(reason in session.run(0.005) for _ in range(200 * seconds))


def hands(session):
    return session.scene.goals_at(session.scene.standing(session.path[-1]))


@pytest.mark.parametrize("robot", ["g1", "talos", "panda", "ur5", *PUBLIC])
def test_goals_are_met_in_turn_and_the_rest_goals_bring_it_home(robot, tmp_path):
    session, rng = Session(config_file(robot, tmp_path)), np.random.default_rng(7)
    seconds, home = 4 if session.scene.feet else 8, session.scene.goals_at(session.scene.rest)
    reached, far = [], []
    for _ in range(2):
        reached += [session.follow(session.reachable(rng), seconds) for _ in range(5)]
        far.append(session.follow(session.unreachable(rng), seconds + 2))
        reached.append(session.follow(home, seconds))
    assert all(outcome.met for outcome in reached)
    assert not any(outcome.shakes for outcome in reached + far)
    assert max(outcome.speed for outcome in far) < 0.01
    assert max(outcome.foot_slip for outcome in reached + far) < 1e-5
    assert max(max(outcome.tilt, outcome.twist) for outcome in reached + far) < np.radians(35)
    assert session.limit_excess({"g1": 2, "talos": 2, "panda": 1.5}.get(robot, 1), 10) < 1e-12
    knees = [index for index, name in enumerate(session.robot.joint_names) if "knee" in name.lower()]
    assert np.array(session.path)[:, knees].min(initial=1) > 0.05


def test_a_hand_gets_from_under_a_shelf_to_above_it_while_the_other_stays():
    session, goals = under_a_shelf(planner={"enabled": False})
    assert session.follow(goals, 4).error > 0.15
    session, goals = under_a_shelf()
    outcome, scene = session.follow(goals, 14), session.scene
    assert (outcome.met, outcome.planned) == (True, True)
    assert outcome.foot_slip < 1e-5
    assert session.limit_excess(2, 10) < 1e-12
    path = [scene.standing(joints) for joints in session.path[::4]]
    assert max(pose_error(scene.goals_at(q)[1], goals[1])[0] for q in path) < 0.005
    assert min(session.controller.solver.collision.clearance(q).distance for q in path) > 0.019
    assert session.controller.reason == ""


def test_the_same_inputs_give_the_same_path_and_a_repeated_noisy_goal_counts_as_still():
    paths = []
    for _ in range(2):
        (session, goals), rng, reasons = under_a_shelf("g1_upper_body"), np.random.default_rng(0), set()
        for _ in range(600):
            session.send([wbik.make_pose(rng.uniform(-3e-4, 3e-4, 3)) @ goal for goal in goals])
            reasons.update(session.run(0.02))
        paths.append(session.path)
        assert {PLANNING, FOLLOWING} <= reasons
        assert pose_error(hands(session)[0], goals[0])[0] < 2e-3
    np.testing.assert_array_equal(*paths)


def test_a_goal_that_keeps_moving_is_never_planned_for():
    session, goals = under_a_shelf("g1_upper_body")
    for t in np.arange(0, 4, 0.02):
        session.send([wbik.make_pose((0.03 * np.sin(4 * t), 0.03 * np.cos(4 * t), 0)) @ goals[0], goals[1]])
        assert set(session.run(0.02)) == {""}


@pytest.mark.parametrize("phase", [PLANNING, FOLLOWING])
def test_a_new_goal_drops_the_plan(phase):
    session, goals = under_a_shelf("g1_upper_body")
    session.send(goals)
    run_until(session, phase)
    session.run(0.3 * (phase == FOLLOWING))
    session.send(home := session.scene.goals_at(session.scene.rest))
    assert session.run(0.005) == [""]
    assert session.follow(home, 6).met
    assert session.limit_excess(2, 10) < 1e-12


def test_a_path_goes_on_after_a_hold_and_around_an_obstacle_that_comes_later():
    session, goals = under_a_shelf("g1_upper_body")
    controller = session.controller
    session.send(goals)
    run_until(session, FOLLOWING)
    for _ in range(120):  # no joint states
        session.now += 0.005
        session.path.append(command.positions if (command := controller.tick(session.now)) else session.path[-1])
    assert "stale" in controller.reason
    run_until(session, FOLLOWING)
    wall = wbik.Sphere(0.03, pose=goals[0][:3, 3] + (0.0, 0.13, 0.03))
    controller.set_obstacles(session.now, [wbik.ObstacleChange("ball", wall)])
    assert session.follow(goals, 20).met
    assert session.limit_excess(2, 10) < 1e-12


def test_a_planned_path_keeps_the_tasks_speed_cap():
    session, goals = under_a_shelf("g1_upper_body", tasks={"left_hand": {"max_speed": 0.15}})
    assert session.follow(goals, 25).met
    points = [session.scene.goals_at(session.scene.standing(joints))[0][:3, 3] for joints in session.path[::10]]
    # The curvature of a step, and the braking, add a little.
    assert 0.1 < np.linalg.norm(np.diff(points, axis=0), axis=1).max() / 0.05 < 0.15 * 1.05


def test_it_says_that_a_goal_cannot_be_met_and_goes_on_once_it_can():
    session = Session(find_config("panda"))
    goal = [wbik.make_pose((0.5, 0.2, 0.3), (1, 0, 0, 0))]
    session.controller.set_obstacles(session.now, [wbik.ObstacleChange("ball", wbik.Sphere(0.1, pose=(0.5, 0.2, 0.3)))])
    assert session.follow(goal, 6).speed < 1e-4
    assert session.controller.reason == "no clear pose meets the goals"
    session.controller.set_obstacles(session.now, [wbik.ObstacleChange("ball")])
    session.run(3)
    assert pose_error(hands(session)[0], goal[0])[0] < 1e-4
    assert session.controller.reason == ""


def test_a_slow_joint_is_no_reason_to_leave_the_line(tmp_path):
    rest = {"shoulder_lift_joint": -1.2, "elbow_joint": 1.5, "wrist_1_joint": -1.8, "wrist_2_joint": -1.5}
    session = Session(
        config_file("ur5", tmp_path), rest_posture=rest, **{"limits.joints.wrist_3_joint.max_velocity": 0.05}
    )
    home = session.scene.goals_at(session.scene.rest)
    outcomes = [session.follow(goals, 14) for goals in ([wbik.make_pose((0, 0.3, 0)) @ home[0]], home)]
    assert all(outcome.met and not outcome.planned for outcome in outcomes)
    assert max(pose_error(session.scene.goals_at(q)[0], home[0])[1] for q in session.path[::10]) < 0.01


def test_small_steps_are_left_to_the_solver():
    session, rng = Session(find_config("g1")), np.random.default_rng(0)
    home = session.scene.goals_at(session.scene.rest)
    outcomes = [session.follow([wbik.make_pose(rng.uniform(0, 0.08, 3)) @ home[0], home[1]], 1.5) for _ in range(8)]
    assert all(outcome.met and not outcome.planned for outcome in outcomes)


@pytest.mark.parametrize("planner", [True, False])
@pytest.mark.parametrize("robot", ["talos", "panda", "anymal_kinova"])
def test_going_to_the_rest_posture(robot, planner):
    session, rng = Session(find_config(robot), planner={"enabled": planner}), np.random.default_rng(3)
    session.send(session.unreachable(rng))
    session.run(1.5)
    session.controller.go_to_rest(session.now)
    assert f"{FOLLOWING} to the rest posture" in session.run(8)
    np.testing.assert_allclose(session.path[-1], session.path[0], atol=2e-3)
    assert not any(view.has_goal for view in session.controller.status(session.now).tasks.values())
    assert session.limit_excess(2, 10) < 1e-12
    session.controller.disable()
    with pytest.raises(wbik.WbikError, match="disabled"):
        session.controller.go_to_rest(session.now)


@pytest.mark.parametrize("planner", [True, False])
def test_a_goal_ends_the_way_to_rest_and_the_other_hand_stays_where_it_then_is(planner):
    session, rng = Session(find_config("talos"), planner={"enabled": planner}), np.random.default_rng(0)
    session.follow(session.reachable(rng), 3)
    session.controller.go_to_rest(session.now)
    session.run(0.4)
    left, right = hands(session)
    session.controller.set_goals(session.now, [wbik.Goal("left_hand", left[:3, 3], quaternion_of(left))])
    session.run(3)
    assert max(pose_error(*both)[0] for both in zip(hands(session), (left, right), strict=True)) < 1e-3


def test_g1_squats_to_put_both_hands_near_the_floor():
    session = Session(find_config("g1"))
    down = (0, np.sqrt(0.5), 0, np.sqrt(0.5))
    assert session.follow([wbik.make_pose((0.25, y, 0.25), down) for y in (0.2, -0.2)], 8).met
    q, judge = session.scene.standing(session.path[-1]), session.scene.judge
    assert q[2] < 0.4
    assert judge.pose(q, "torso_link")[2, 2] > np.cos(np.radians(55))
    path = [session.scene.standing(joints) for joints in session.path[::40]]
    assert MeshWatch(judge, session.controller.solver.collision.pairs.watched).watch(path, enough=1e-3) > 0


def test_g1s_pelvis_goes_down_as_far_as_it_is_asked():
    off = {"enabled": False}
    tasks = {"left_hand": off, "right_hand": off, "height": {"type": "position", "link": "pelvis", "axes": "z"}}
    session = Session(find_config("g1"), tasks=tasks, **{"tasks.height.priority": 2})
    session.controller.set_goals(session.now, [wbik.Goal("height", (0, 0, 0.3))])
    session.run(4)
    assert session.scene.standing(session.path[-1])[2] == pytest.approx(0.3, abs=1e-3)


def test_from_config_finds_shipped_files_and_leaves_the_planner_off_where_it_is_not_named(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shipped = wbik.Controller.from_config("panda.yaml", rate=100, limits={"max_velocity": 0.5})
    assert (shipped.settings.planner, shipped.solver.dt, shipped.solver.dofs["max_step"][0]) == (True, 0.01, 0.005)
    (tmp_path / "panda.yaml").write_text("/**/wbik:\n  ros__parameters:\n    urdf: ur5\n    tasks.tool.link: tool0\n")
    own = wbik.Controller.from_config("panda.yaml")
    assert (own.robot.name, own.settings.planner, own.settings.stamp_trajectories) == ("ur5", False, False)
    for file, parameters, named in (("absent.yaml", {}, "absent.yaml"), ("panda.yaml", {"rat": 1}, "rate")):
        with pytest.raises(wbik.WbikError, match=named):
            wbik.Controller.from_config(file, **parameters)


@pytest.mark.parametrize("robot", ["panda", "g1"])
def test_a_goal_that_the_planner_gives_up_stays_out_of_reach_in_the_status(robot, tmp_path):
    session = Session(config_file(robot, tmp_path))
    session.send(session.unreachable(np.random.default_rng(77)))
    assert session.run(7.0)[-1] == "no clear pose meets the goals"
    assert set(session.tasks) <= set(session.controller.last_tick().step.out_of_reach)
    assert session.follow(session.scene.goals_at(session.scene.rest), 6.0).met
