"""What can be taken away from the viewer: the pose, a config and keyframes. And typed targets."""

import copy
import json

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from small_robots import ARM

import wbik_core as wbik
from wbik_core.cli.arguments import read_configuration
from wbik_core.motion.motion import load_motion
from wbik_core.testing import Judge, pose_error
from wbik_core.viewer.exports import config_file, joints_text, motion_file, pose_file, read_target, target_text
from wbik_core.viewer.keyframes import FPS, KeyframeList
from wbik_core.viewer.session import InteractiveSession, default_parameters, starter_parameters

HAND, FOOT, FEET = "left_rubber_hand", "left_ankle_roll", ["left_ankle_roll_link", "right_ankle_roll_link"]


@pytest.fixture(scope="module")
def untouched(g1):
    return InteractiveSession(default_parameters(g1), g1)


@pytest.fixture
def humanoid(untouched):
    return copy.deepcopy(untouched)


def move(session, name, *by):
    session.drag(name, wbik.make_pose(by) @ session.snapshot().tasks[name].target)
    for _ in range(40):
        session.advance(0.1)


def test_the_copied_and_the_downloaded_pose_put_the_hand_on_its_target(humanoid, g1):
    move(humanoid, HAND, 0.15, 0.1, -0.25)
    saved = json.loads(pose_file(humanoid))
    copied = read_configuration(g1, joints_text(g1, humanoid.q).split(), "the pose")
    copied[:7], target = saved["base"], wbik.make_pose(saved["targets"][HAND][:3], saved["targets"][HAND][3:])
    for q in (copied, np.array(saved["q"]), g1.configuration(saved["joints"], base_pose=saved["base"])):
        assert max(pose_error(Judge(g1).pose(q, HAND), target)) < 1e-3


def test_a_joint_at_its_limit_is_not_rounded_past_it(g1):
    q = np.r_[g1.configuration()[:7], g1.limits.upper]
    assert Judge(g1).excess(read_configuration(g1, joints_text(g1, q).split(), "the pose")) <= 0


def test_the_saved_config_has_the_chosen_priorities_and_the_gentle_limits(humanoid, g1, tmp_path):
    move(humanoid, FOOT, 0, 0, 0.08)  # which shifts the levels for as long as it is up
    for name, priority in {"torso": None, "com": 6, HAND: 3}.items():
        humanoid.set_priority(name, priority)
    humanoid.collision.enabled = False
    (tmp_path / "g1.yaml").write_bytes(config_file(humanoid, {"urdf": "g1"} | starter_parameters(g1)))
    solver = wbik.Controller.from_config(tmp_path / "g1.yaml").solver
    assert list(solver.tasks) == list(humanoid.tasks)
    assert [solver.tasks[name].priority for name in (FOOT, "com", HAND, "right_rubber_hand")] == [0, 6, 3, 2]
    assert [name for name, task in solver.tasks.items() if not task.enabled] == ["torso"]
    assert (solver.max_velocity, solver.collision.obstacles, len(solver.collision.pairs.watched)) == (1, {}, 4)


def test_keyframes_give_a_motion_that_passes_the_check(humanoid, g1, tmp_path):
    keyframes, judge = KeyframeList(g1, humanoid.feet.soles), Judge(g1)
    with pytest.raises(wbik.WbikError, match="no keyframe"):
        keyframes.motion()
    keyframes.insert(0, humanoid.q, 1.0)
    for index, name in enumerate((HAND, "right_rubber_hand"), 1):
        move(humanoid, name, 0.1, 0, -0.25)
        keyframes.insert(index, humanoid.q, 1.5)
    (tmp_path / "motion.npz").write_bytes(motion_file(keyframes.motion()))
    motion = load_motion(tmp_path / "motion.npz")
    assert motion.q[[0, 75, 150]] == pytest.approx(np.array([each.q for each in keyframes.keyframes]))
    assert [(each.link, each.start, each.stop) for each in motion.contacts] == [(foot, 0, 151) for foot in FEET]
    feet = np.array([judge.poses(q, FEET) for q in motion.q])
    assert np.ptp(feet, axis=0).max() < 2e-4
    assert wbik.check_motion(motion, g1).faults == []


def test_between_keyframes_the_weight_is_off_a_foot_before_it_lifts_and_until_it_lands(humanoid, g1):
    keyframes = KeyframeList(g1, humanoid.feet.soles)
    keyframes.insert(0, humanoid.q, 3.0)
    for index, by in enumerate([(0.05, 0, 0.08), (0.05, 0, -0.08)], 1):
        move(humanoid, FOOT, *by)
        keyframes.insert(index, humanoid.q, 3.0)
    report = wbik.check_motion(keyframes.motion(), g1)
    assert (report.faults, report.warnings) == ([], [])


def test_a_keyframe_comes_as_late_as_the_velocity_limits_need():
    robot = wbik.Robot.from_string(ARM)
    keyframes = KeyframeList(robot, InteractiveSession({"tasks.tip.link": "tip"}, robot).feet.soles)
    for index, q in enumerate(np.random.default_rng(0).uniform(-3, 3, (4, 2))):
        keyframes.insert(index, q, 0.1)
    motion = keyframes.motion()
    assert (motion.q[:, :7] == (0, 0, 0, 0, 0, 0, 1)).all()
    assert 1.5 < np.abs(np.diff(motion.q[:, 7:], axis=0)).max() * FPS <= 2
    for seconds in (0, np.nan, 1e9):
        with pytest.raises(wbik.WbikError, match="must be from"):
            keyframes.insert(0, q, seconds)


def test_a_target_reads_back_as_it_is_shown():
    upright = Rotation.from_euler("xyz", [(0.3, np.pi / 2, 0.1), (0.3, -np.pi / 2, 2)])
    for rotation in (*Rotation.random(50, random_state=0), *upright):
        pose = wbik.make_pose((0.1234, -2, 0), rotation.as_quat())
        assert max(pose_error(read_target(target_text(pose), np.eye(4)), pose)) < 3e-4
    assert np.array_equal(read_target(" [1e-3, \N{MINUS SIGN}2;\t+3] ", pose)[:3], np.c_[pose[:3, :3], (1e-3, -2, 3)])
    assert read_target("0 0 0 0 0 90", pose) == pytest.approx(read_target("0 0 0 0 0 0.707107 0.707107", pose))


@pytest.mark.parametrize("text", ["", "1 2", "0,1 0,2", "1 2 nan", "1 2 1e999", "1 2 z", "1 2 3 0 0 0 0"])
def test_a_bad_target_is_refused(text):
    with pytest.raises(wbik.WbikError, match="target"):
        read_target(text, np.eye(4))
