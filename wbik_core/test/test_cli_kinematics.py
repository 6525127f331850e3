"""`wbik info`, `wbik fk` and `wbik ik`."""

import io
import json

import numpy as np
import pytest
from small_robots import ARM

import wbik_core as wbik
from wbik_core.cli import main
from wbik_core.testing import Judge, pose_error

UR5 = wbik.Robot.from_urdf("ur5")
XACRO = """<robot name="wheel" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:arg name="height" default="1"/><link name="a"/><link name="b"/>
  <joint name="j" type="continuous"><parent link="a"/><child link="b"/><origin xyz="0 0 $(arg height)"/>
    <limit velocity="0" effort="1"/></joint>
</robot>"""


@pytest.fixture
def run(capsys):
    def run(command, code=0):
        assert main(command.split()) == code
        printed = capsys.readouterr()
        return printed.err if code == 2 else json.loads(printed.out) if "--json" in command else printed.out

    return run


def test_info_lists_joints_limits_frames_and_groups(run):
    facts, text = run("info panda --json"), run("info panda")
    assert facts["joints"][3] | {"name": "panda_joint4", "lower": -3.0718, "upper": -0.0698} == facts["joints"][3]
    assert facts["groups"]["arm"]["root"] == "panda_link0"
    assert facts["mimics"]["panda_finger_joint2"]["leader"] == "panda_finger_joint1"
    for word in ("panda_joint4", "-3.072", "panda_hand_tcp", "arm_and_hand"):
        assert word in text


def test_a_xacro_file_with_its_warnings_and_no_limits(run, tmp_path):
    (path := tmp_path / "wheel.xacro").write_text(XACRO)
    assert run(f"info {path} --json")["joints"][0]["upper"] is None
    assert "joint 'j' has no velocity limit" in run(f"info {path}")
    assert run(f"fk {path} --xacro-arg height:=2 --json")["poses"]["b"]["position"] == [0, 0, 2]


@pytest.mark.parametrize("joints", ["0 -1e-1 0.5 0 0 0", "shoulder_lift_joint=-0.1 elbow_joint=0.5"])
def test_fk_agrees_with_pinocchio(run, joints):
    pose = run(f"fk ur5 --joints {joints} --tip tool0 --root base --json")["poses"]["tool0"]
    assert wbik.make_pose(**pose) == pytest.approx(Judge(UR5).pose(np.array([0, -0.1, 0.5, 0, 0, 0]), "tool0", "base"))
    assert f"{pose['position'][0]:.6f}" in run(f"fk ur5 --joints {joints} --root base")


def test_ik_reaches_the_pose_in_every_branch(run):
    answer = run("ik ur5 --tip tool0 --pose 0.4 -1e-1 0.3 0 1 0 0 --all --json")
    assert answer["success"]
    assert len(answer["solutions"]) == 8
    for solution in answer["solutions"]:
        reached = Judge(UR5).pose(UR5.configuration(solution["joints"]), "tool0")
        assert max(pose_error(reached, wbik.make_pose((0.4, -0.1, 0.3), (0, 1, 0, 0)))) <= 1e-5


def test_ik_by_group_by_position_and_for_two_tips(run):
    assert "panda_joint7" in run(
        "ik panda --group arm --pose 0.4 0 0.4 3.14 0 0 --seed default --mode nearest --timeout 9"
    )
    hands = "--tip left_wrist_yaw_link right_wrist_yaw_link --pose 0.3 0.2 0.2 --pose 0.3 -0.2 0.2 0 0 0"
    robot, q = wbik.Robot.from_urdf("g1"), np.array(run(f"ik g1 {hands} --timeout 9 --json")["q"])
    assert Judge(robot).pose(q, "left_wrist_yaw_link")[:3, 3] == pytest.approx([0.3, 0.2, 0.2], abs=1e-5)


def test_no_solution_exits_with_one_and_says_why(run):
    far = "ik ur5 --tip tool0 --pose 3 0 0 --timeout 0.01"
    assert run(far, 1).startswith("no solution: out of reach")
    assert run(f"{far} --all --json", 1).keys() >= {"cause", "best_attempt", "solutions"}
    assert run(f"{far} --approximate").startswith("approximate")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("info pandas", "did you mean 'panda'"),
        ("info missing.urdf", "cannot read"),
        ("fk ur5 --joints 1 2", "2 values for the 6 joints"),
        ("fk ur5 --joints elbow_joint=nan", "not finite"),
        ("fk ur5 --tip tool", "did you mean 'tool0'"),
        ("ik ur5 --pose 1 2 3", "--tip or --group"),
        ("ik ur5 --tip tool0 --pose 1 2", "not 2 numbers"),
        ("ik ur5 --tip tool0 --pose 0 0 0 0 0 0 0", "quaternion of --pose is zero"),
    ],
)
def test_bad_input_exits_with_two_and_one_line(run, command, message):
    printed = run(command, 2)
    assert message in printed
    assert printed.count("\n") == 1


def test_a_name_that_the_terminal_cannot_show_is_escaped(tmp_path, monkeypatch):
    (tmp_path / "arm.urdf").write_text(ARM.replace('"test"', '"Größe"'), encoding="utf-8")
    monkeypatch.setattr("sys.stdout", terminal := io.TextIOWrapper(io.BytesIO(), "ascii", write_through=True))
    assert main(["info", str(tmp_path / "arm.urdf")]) == 0
    assert terminal.buffer.getvalue().startswith(rb"Gr\xf6\xdfe: 2 joints")
