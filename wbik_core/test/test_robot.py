import math

import numpy as np
import pytest
from small_robots import ARM, joint, random_tree, urdf

import wbik_core as wbik
from wbik_core.testing import Judge


@pytest.mark.parametrize("seed", range(12))
def test_random_trees_agree_with_pinocchio(seed):
    rng = np.random.default_rng(seed)
    text = random_tree(rng, 9)
    robot = wbik.Robot.from_string(text, base=("fixed", "planar", "floating")[seed % 3])
    judge = Judge(robot, text)
    q = judge.random_configuration(rng)
    for link in robot.link_names:
        np.testing.assert_allclose(robot.frame_pose(q, link), judge.pose(q, link), atol=1e-9)
        np.testing.assert_allclose(robot.frame_jacobian(q, link), judge.jacobian(q, link), atol=1e-9)
    np.testing.assert_allclose(robot.center_of_mass(q), judge.center_of_mass(q), atol=1e-9)
    np.testing.assert_allclose(robot.com_jacobian(q), judge.com_jacobian(q), atol=1e-9)


def test_continuous_follower_with_negative_multiplier_and_axis():
    mimic = '<mimic joint="lead" multiplier="-2" offset="0.1"/>'
    robot = wbik.Robot(
        urdf(
            "a b c tip",
            joint("lead", "a", "b"),
            joint("follow", "b", "c", "continuous", xyz="1 0 0", axis="0 0 -1", extra=mimic),
            joint("end", "c", "tip", "fixed", xyz="1 0 0"),
        )
    )
    assert robot.joint_names == ["lead"]
    total = 0.4 - (-2 * 0.4 + 0.1)
    expected = [math.cos(0.4) + math.cos(total), math.sin(0.4) + math.sin(total), 0]
    np.testing.assert_allclose(robot.frame_pose([0.4], "tip")[:3, 3], expected, atol=1e-12)
    assert robot.joint_positions([0.4]) == pytest.approx({"lead": 0.4, "follow": -0.7})
    assert robot.limits.velocity[0] == 1  # the follower's 2 rad/s, over its multiplier


def test_joints_keep_the_files_order_and_a_link_may_share_a_joints_name():
    robot = wbik.Robot(
        urdf(
            "root zeta alpha",
            joint("zeta", "root", "zeta", "prismatic", axis="1 0 0"),
            joint("alpha", "root", "alpha", "prismatic", axis="0 1 0"),
        )
    )
    assert robot.joint_names == ["zeta", "alpha"]
    q = robot.configuration({"alpha": 0.2})
    assert q.tolist() == [0, 0.2]
    step = wbik.Solver(robot, [wbik.PositionTask("zeta", target=(0.005, 0, 0))]).step(q)
    assert robot.joint_positions(step.q) == pytest.approx({"zeta": 0.005, "alpha": 0.2}, abs=1e-6)


def test_default_configuration_is_inside_the_limits(panda):
    assert panda.configuration()[3] == panda.limits.upper[3] < 0


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ('<child link="lower"/>', '<child link="lowr"/>', r"joint 'elbow'.*'lowr'.*did you mean 'lower'"),
        ('xyz="1 0 0"', 'xyz="1,0 0 0"', r"joint 'elbow': <origin xyz"),
        ('xyz="1 0 0"', 'xyz="nan 0 0"', r"joint 'elbow': <origin xyz"),
        ('lower="-3"', 'lower="4"', r"joint 'shoulder': <limit>"),
        ('axis xyz="0 0 1"', 'axis xyz="0 0 0"', r"joint 'shoulder': <axis>"),
        ('type="revolute"', 'type="revolve"', r"joint 'shoulder': unknown type"),
        ('name="elbow"', 'name="shoulder"', r"joint 'shoulder' is defined twice"),
        ("</robot>", '<link name="stray"/></robot>', r"'stray'"),
        ("</robot>", joint("back", "tip", "base") + "</robot>", r"joint 'shoulder' hangs on a loop"),
        ("</joint>", '<mimic joint="ghost"/></joint>', r"joint 'shoulder': <mimic>"),
        ("</joint>", '<mimic joint="shoulder"/></joint>', r"joint 'shoulder': <mimic>"),
        ("<limit ", "<limits ", r"joint 'shoulder': <joint> has no <limit>"),
        ("</robot>", "", r"not valid XML.*line"),
    ],
)
def test_an_invalid_urdf_is_refused_with_the_element_named(old, new, named):
    with pytest.raises(wbik.ModelError, match=named):
        wbik.Robot(ARM.replace(old, new, 1))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_as_windows_saves_it(tmp_path, encoding):
    path = tmp_path / "ARM.URDF"
    path.write_bytes(ARM.replace("\n", "\r\n\r\n").replace('"1 0 0"', '" 1E0  +0 .0 "').encode(encoding))
    assert wbik.Robot.from_urdf(path).frame_pose([0, 0], "tip")[0, 3] == 2


def test_names_in_capitals_are_read_with_a_warning():
    srdf = '<robot><Group name="arm"><Chain base_link="base" Tip_Link="tip"/></Group></robot>'
    text = ARM.replace("<origin xyz", "<Origin XYZ").replace("</robot>", "<gazebo><Joint/></gazebo></robot>")
    robot = wbik.Robot(text, srdf=srdf)
    assert robot.frame_pose([0, 0], "tip")[0, 3] == 2
    assert robot.group("arm").joints == ("shoulder", "elbow")
    named = [warning.partition(" is read")[0] for warning in robot.warnings]
    assert named == ["<Origin>", "the attribute XYZ", "<Chain>", "<Group>", "the attribute Tip_Link"]


def test_an_undeclared_encoding_is_named_as_a_cause():
    with pytest.raises(wbik.ModelError, match=r"line 2.*UTF-8"):
        wbik.Robot(ARM.replace('"test"', '"Größe"').encode("cp1252"))


def test_xacro_with_arguments_and_a_package(tmp_path):
    head = '<robot name="x" xmlns:xacro="http://www.ros.org/wiki/xacro">'
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts/links.xacro").write_text(f'{head}<link name="a"/><link name="b"/></robot>')
    path = tmp_path / "robot.urdf.xacro"
    include = '<xacro:arg name="reach" default="1"/><xacro:include filename="$(find parts)/links.xacro"/>'
    path.write_text(head + include + joint("j", "a", "b", xyz="${2 * $(arg reach)} 0 0") + "</robot>")
    assert wbik.Robot.from_urdf(path, xacro_args={"reach": "0.25"}).frame_pose([0], "b")[0, 3] == 0.5
    path.write_text(head + "<xacro:nothing/></robot>")
    with pytest.raises(wbik.ModelError, match="nothing"):
        wbik.Robot.from_urdf(path)


def test_srdf_groups_and_states():
    srdf = """<robot name="test"><virtual_joint name="v" type="floating" parent_frame="w" child_link="base"/>
      <group name="arm"><chain base_link="base" tip_link="tip"/></group>
      <group name="forearm"><joint name="elbow"/><joint name="gone"/></group>
      <group name="all"><group name="forearm"/><link name="upper"/></group>
      <group_state name="bent" group="arm">
        <joint name="elbow" value="1e-1"/><joint name="v" value="0 0 0"/>
      </group_state>
    </robot>"""
    robot = wbik.Robot(ARM, srdf=srdf)
    assert robot.group("arm") == (("shoulder", "elbow"), "base", ("tip",))
    assert robot.group("forearm") == (("elbow",), "upper", ("lower",))
    assert robot.group("all").joints == ("shoulder", "elbow")
    assert robot.configuration("bent").tolist() == robot.configuration("arm/bent").tolist() == [0, 0.1]
    assert "gone" in robot.warnings[0]


def test_moveit_joint_limits_file(tmp_path):
    path = tmp_path / "joint_limits.yaml"
    path.write_text(
        "\ufeffdefault_velocity_scaling_factor: 0.1\r\njoint_limits:\r\n"
        "  shoulder: {has_velocity_limits: true, max_velocity: 5e-1,\r\n"
        "    has_acceleration_limits: false, max_acceleration: 0}\r\n"
        "  elbow: {has_acceleration_limits: true, max_acceleration: 3, max_position: 1, has_jerk_limits: false}\r\n"
    )
    limits = wbik.Robot(ARM, limits=path).limits
    assert np.array(limits).tolist() == [[-3, -3], [3, 1], [0.5, 2], [math.inf, 3]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"limits": {"elbow": {"max_velocty": 1}}}, "did you mean 'max_velocity'"),
        ({"limits": {"elbow": {"max_velocity": 0}}}, "above zero"),
        ({"limits": {"elbow": {"min_position": 5}}}, "above its upper"),
        ({"limits": {"elbo": {}}}, "did you mean 'elbow'"),
        ({"locked": ["knee"]}, "unknown joint 'knee'"),
        ({"base": "flying"}, "unknown base"),
        ({"srdf": "/no/such.srdf"}, "cannot read"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(wbik.WbikError, match=message):
        wbik.Robot(ARM, **options)


def test_an_oversized_file_is_refused(tmp_path):
    path = tmp_path / "huge.urdf"
    path.write_bytes(b" " * (17 * 2**20))
    with pytest.raises(wbik.ModelError, match="16 MiB"):
        wbik.Robot.from_urdf(path)
