"""Walks that are planned ahead. Pinocchio judges the motions, and MuJoCo whether the robot stays up."""

import math

import numpy as np
import pytest

import wbik_core as wbik
from wbik_core.cli import main
from wbik_core.motion.motion import load_motion
from wbik_core.testing import Judge, pose_error
from wbik_core.walking.biped import Biped
from wbik_core.walking.footsteps import Footing, checked_steps, relative, steps_along
from wbik_core.walking.pendulum import stopping_plan
from wbik_tests.needs import DATA, needs_data

FEET, HAND = ["left_ankle_roll_link", "right_ankle_roll_link"], "left_wrist_yaw_link"
pytestmark = pytest.mark.filterwarnings("ignore::wbik_core.constraints.self_collision.GeometryWarning")


@pytest.fixture(scope="module")
def g1():
    return wbik.Robot.from_urdf("g1", base="floating")


def between_ankles(robot, q):
    left, right = (Judge(robot).pose(q, foot) for foot in FEET)
    return np.append((left + right)[:2, 3] / 2, math.atan2((left + right)[1, 0], (left + right)[0, 0]))


def stairs(rise, count):
    boxes = {
        f"stair {n}": wbik.Box((1.0, 0.8, rise * n), pose=(0.39 + 0.28 * n, 0, rise * n / 2))
        for n in range(1, count + 1)
    }
    feet = (("left", 0.1), ("right", -0.1))
    return boxes, [wbik.Footstep(side, 0.28 * n, y, z=rise * n) for n in range(1, count + 1) for side, y in feet]


def test_the_command_writes_a_walk_that_ends_at_the_goal_and_stays_up_on_an_imperfect_robot(g1, tmp_path):
    goal, file = np.random.default_rng(5).uniform(-1.2, 1.2, 3), tmp_path / "walk.npz"
    assert (
        main(
            [
                "walk",
                "--robot",
                "g1",
                "--to",
                *map(str, goal),
                *["--servo", "500", "10", "--fps", "60", "-o"],
                str(file),
            ]
        )
        == 0
    )
    motion = load_motion(file)
    assert between_ankles(g1, motion.q[0]) == pytest.approx((0, 0, 0), abs=1e-4)
    assert between_ankles(g1, motion.q[-1]) == pytest.approx(goal, abs=3e-3)
    assert abs(motion.q[-1] - motion.q[-2]).max() == abs(motion.q[1] - motion.q[0]).max() == 0
    for scale in (0.9, 1.1):
        report = wbik.simulate_motion(motion, g1, mass_scale=scale, delay=0.01)
        assert report.fell_at is None
        assert between_ankles(g1, report.q[-1]) == pytest.approx(goal, abs=0.1)


def test_the_zmp_stays_inside_while_a_hand_follows_a_moving_target(g1):
    hand, targets = wbik.PositionTask(HAND, reference="pelvis"), []

    def watch(time, _):
        swing = 0.05 * (1 - math.cos(4 * time))
        hand.target = start + np.array([swing, swing / 2, 2 * swing])
        targets.append(hand.target)

    start = g1.frame_pose(Biped(g1).standing_posture(), HAND, reference="pelvis")[:3, 3] + 0.0
    motion = wbik.plan_walk(g1, velocity=(0.2, 0.0, 0.2), seconds=2.0, tasks=[hand], watch=watch, fps=50)
    report, judge = wbik.check_motion(motion, g1, strict=True), Judge(g1)
    assert report.passed, str(report)
    heights = [judge.pose(q, HAND, "pelvis")[2, 3] for q in motion.q]
    assert np.ptp(heights) == pytest.approx(0.2, abs=0.01)
    assert between_ankles(g1, motion.q[-1])[::2] == pytest.approx((0.4, 0.4), abs=0.12)


def test_a_held_load_is_carried_along_and_counts_in_the_balance(g1):
    loaded, hand = g1.replace(payloads=[(HAND, 3.0)]), wbik.FrameTask(HAND)
    motion, judge = wbik.plan_walk(loaded, (0.3, -0.1, 0.0), tasks=[hand], servo=(500, 10), fps=50), Judge(g1)
    assert max(pose_error(*(judge.pose(q, HAND, "pelvis") for q in motion.q[[0, -1]]))) < 1e-3
    assert wbik.check_motion(motion, loaded, strict=True).passed


def test_stairs(g1):
    boxes, steps = stairs(0.08, 2)
    motion = wbik.plan_walk(g1, footsteps=steps, obstacles=boxes, fps=50)
    report = wbik.check_motion(motion, g1, strict=True)
    assert report.passed, str(report)
    rise = Judge(g1).pose(motion.q[-1], FEET[1]) - Judge(g1).pose(motion.q[0], FEET[1])
    assert rise[::2, 3] == pytest.approx((0.56, 0.16), abs=1e-3)
    assert {each.surface for each in motion.contacts} == {"ground", "terrain"}


def test_random_routes_give_footsteps_that_are_in_reach_never_cross_and_end_at_the_goal(g1):
    rng, biped = np.random.default_rng(0), Biped(g1)
    start = Footing.at(biped.soles(biped.standing_posture()))
    for _ in range(60):
        route, footing = rng.uniform(-1, 1, (3, 3)) * (2, 2, 7) * 10.0 ** rng.integers(-2, 1), start
        for step in checked_steps(biped, start, steps_along(biped, start, route)):
            assert step.side != footing.last
            footing = footing.after(step)
        assert abs(relative(footing.middle(), route[-1])).max() < 5e-3


def test_a_stopping_plan_leaves_the_pendulum_at_rest():
    rng = np.random.default_rng(1)
    com, velocity, zmp, end = rng.normal(0, 0.1, (4, 2))
    plan = stopping_plan(zmp, end, 0.7, 3.5, com, velocity)
    for time in np.arange(0.5e-4, 0.7, 1e-4):
        com, velocity = com + 1e-4 * velocity, velocity + 1e-4 * 3.5**2 * (com - plan.at(time)[0])
    assert np.r_[com - end, velocity] == pytest.approx(np.zeros(4), abs=2e-3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "one of"),
        ({"to": (1, math.nan, 0)}, "not finite"),
        ({"to": (1e9, 0, 0)}, "more than 200 m"),
        ({"velocity": (1, 0, 0), "seconds": 1e9}, "at most"),
        ({"to": (1, 0, 0), "servo": (0, 10)}, "above zero"),
        ({"footsteps": [wbik.Footstep("left", 0.9, 0.1)]}, "footstep 1, of the left foot, is 0.90 m ahead"),
        ({"footsteps": [wbik.Footstep("left", 0.1, -0.1)]}, "crosses"),
        ({"to": (1, 0, 0), "gait": wbik.Gait(step_time=0.1)}, "slower steps"),
        ({"to": (1, 0, 0), "obstacles": {"pillar": wbik.Sphere(0.2, pose=(1, 0, 0.8))}}, "too near to 'pillar'"),
        ({"velocity": (1, 0, 0), "seconds": 5, "obstacles": {"ball": wbik.Sphere(0.2, pose=(1, 0, 0.2))}}, "'ball'"),
    ],
)
def test_what_cannot_be_walked_is_refused_with_its_cause(g1, options, message):
    with pytest.raises(wbik.InputError, match=message):
        wbik.plan_walk(g1, **options)


def test_a_footstep_file_as_a_spreadsheet_saves_it(tmp_path, capsys):
    clean, saved = tmp_path / "clean.csv", tmp_path / "saved.CSV"
    clean.write_text("left,0.1,0.1\nright,0.1,-0.1,-0.2\n")
    saved.write_bytes(b'\xef\xbb\xbfSide, Y ,X,Yaw,\r\n\r\n"Left",1e-1,0.1,,\r\nRIGHT,-0.1,0.1,-0.2,  # last\r\n')
    for file in (clean, saved):
        assert main(["walk", "--robot", "g1", "--footsteps", str(file), "-o", f"{file}.npz"]) == 0
    assert np.array_equal(load_motion(f"{clean}.npz").q, load_motion(f"{saved}.npz").q)
    clean.write_text("left;0.1;0.1\n")
    assert main(["walk", "--robot", "g1", "--footsteps", str(clean), "-o", f"{clean}.npz"]) == 2
    assert "line 1" in capsys.readouterr().err


@needs_data
def test_t1_walks_with_no_code_of_its_own():
    robot = wbik.Robot.from_urdf(DATA / "robots/booster_t1.urdf", base="floating")
    report = wbik.simulate_motion(wbik.plan_walk(robot, (0.8, 0.3, 0.6), servo=(500, 10), fps=100), robot)
    assert report.passed, str(report)


@needs_data
def test_a_robot_with_no_ankle_roll_is_told_why_it_cannot_walk():
    with pytest.raises(wbik.ModelError, match="ankle roll"):
        wbik.plan_walk(wbik.Robot.from_urdf(DATA / "robots/h1.urdf", base="floating"), (1, 0, 0))
