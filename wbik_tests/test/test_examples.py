"""The examples run, and do what they say. Pinocchio judges."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

from wbik_core.testing import Judge, pose_error
from wbik_tests.graph import Rig

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
TOOL, FEET = "panda_hand_tcp", ["left_ankle_roll_link", "right_ankle_roll_link"]


def script(number):
    return next(EXAMPLES.glob(f"{number:02}_*.py"))


def run(number):
    names = runpy.run_path(str(script(number)))
    return names, Judge(names["robot"])


def test_every_example_is_listed_and_has_a_test():
    scripts = sorted(EXAMPLES.glob("*.py"))
    assert all(f"({each.name})" in (EXAMPLES / "README.md").read_text() for each in scripts)
    assert [f"test_{each.stem}" for each in scripts] == [name for name in globals() if name.startswith("test_0")]


def test_01_arm_pose():
    names, judge = run(1)
    assert max(pose_error(judge.pose(names["result"].q, TOOL), names["pose"])) < 1e-4
    assert abs(names["nearby"].q - names["result"].q).max() < 0.5
    assert not names["far"]


def test_02_follow_a_circle():
    names, judge = run(2)
    for q, target in zip(names["path"], names["targets"], strict=True):
        assert max(pose_error(judge.pose(q, TOOL), target)) < 1e-3


def test_03_priorities():
    names, judge = run(3)
    for foot in FEET:
        assert max(pose_error(judge.pose(names["q"], foot), judge.pose(names["start"], foot))) < 1e-4
    assert 0.5 < judge.pose(names["q"], "left_wrist_yaw_link")[0, 3] < 1.4
    assert names["step"].tasks["hand"].status == "out_of_reach"


def test_04_custom_task():
    names, judge = run(4)
    assert abs(judge.pose(names["start"], "panda_link4")[2, 3] - 0.58) > 0.02
    assert judge.pose(names["q"], "panda_link4")[2, 3] == pytest.approx(0.58, abs=1e-3)
    assert max(pose_error(judge.pose(names["q"], TOOL), judge.pose(names["start"], TOOL))) < 1e-4


def test_05_obstacles():
    names, judge = run(5)
    path, ball = np.array([judge.pose(q, TOOL)[:3, 3] for q in names["path"]]), (0.41, 0.0, 0.23)
    assert np.linalg.norm(np.linspace(path[0], path[-1]) - ball, axis=1).min() < 0.07
    assert np.linalg.norm(path - ball, axis=1).min() > 0.07
    assert path[-1] == pytest.approx(path[0] * (1, -1, 1), abs=5e-3)


def test_06_humanoid_walk():
    names, judge = run(6)
    assert names["report"].passed, names["report"]
    ankles = np.array([[judge.pose(q, foot)[:2, 3] for foot in FEET] for q in names["report"].q[::20]])
    assert ankles[-1].mean(axis=0) == pytest.approx((1.8, 0.0), abs=0.1)
    assert (abs(ankles - (0.9, -0.1)) > (0.15, 0.2)).any(axis=2).all()  # never in the crate


def test_07_ros_client(graph):
    rig = Rig(graph)
    rig.start_sim()
    rig.start_controller()
    rig.active()
    graph.until(lambda: all(rig.commands.values()))
    before = rig.pose("left_wrist_yaw_link", FEET[0])
    client = graph.run([sys.executable, str(script(7))])
    graph.until(lambda: client.poll() is not None)
    assert client.returncode == 0, graph.log.read_text()
    graph.until(lambda: abs(rig.pose("left_wrist_yaw_link", FEET[0])[2, 3] - before[2, 3] - 0.1) < 1e-3)


def test_08_carry_a_box():
    names, judge = run(8)
    sim = names["sim"]
    assert sim.object_pose("box")[:3, 3] == pytest.approx((0.0, 1.33, 0.75), abs=0.08)
    assert sim.object_pose("box")[2, 3] == pytest.approx(0.75, abs=0.005)  # on the table
    assert judge.pose(sim.q, "pelvis")[2, 3] > 0.65
    assert judge.pose(sim.q, "pelvis")[1, 3] > 0.9
