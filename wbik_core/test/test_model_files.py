"""URDFs as urdfdom reads them, and SRDFs and joint_limits.yaml as MoveIt does."""

import math

import numpy as np
import pinocchio as pin
import pytest
import trimesh
from scipy.spatial.transform import Rotation
from small_robots import ARM, joint, random_tree, urdf

import wbik_core as wbik
from wbik_core.config.build import build_robot
from wbik_core.config.schema import Config
from wbik_core.model.geometry import solids_of
from wbik_core.testing import Judge

# Each is a replacement that leaves a URDF which urdfdom loads.
FLAWS = {
    "prefix on a tag": ("</robot>", '<gazebo reference="l1"><sensor:camera name="c"/></gazebo></robot>'),
    "prefix on an attribute": ("<limit ", '<limit drake:acceleration="5" '),
    "drake joint": ("</robot>", '<drake:joint name="ball" type="ball"><parent link="l0"/></drake:joint></robot>'),
    "declared prefix": ('<robot name="test">', '<robot name="test" xmlns:drake="http://drake.mit.edu"><drake:link/>'),
    "default namespace": ('<robot name="test"', '<robot name="test" xmlns="http://www.ros.org"'),
    "xacro tag": ("</robot>", "<gazebo><xacro:grey/></gazebo></robot>"),
    "xacro include": ("</robot>", '<xacro:include filename="$(find absent)/materials.xacro"/></robot>'),
    "hyphens in a comment": ("</link>", "</link><!-- left -- right --->"),
    "a tag in a comment": ("</link>", '</link><!-- <link name="old"> -->'),
    "ampersand in text": ("</robot>", "<gazebo><plugin>R&D &nbsp; a && b</plugin></gazebo></robot>"),
    "ampersand in an attribute": ("</robot>", '<material name="black & white"/></robot>'),
    "less-than in an attribute": ("</robot>", '<gazebo when="a < b"/></robot>'),
    "CDATA": ("</robot>", "<gazebo><![CDATA[ <link> & ]]></gazebo></robot>"),
    "blank line first": ("<?xml", "\n  <?xml"),
    "doctype": ("<robot ", "<!DOCTYPE robot><robot "),
    "comment after the end": ("</robot>", "</robot><!-- the end -- -->"),
    "broken transmission": ("</robot>", '<transmission><joint name="nothing"/><actuator/></transmission></robot>'),
    "ros2_control": ("</robot>", '<ros2_control name="x"><joint name="j0"><param/></joint></ros2_control></robot>'),
    "unknown tags and attributes": ("</joint>", '<hardware id="3"/><calibration/></joint>'),
    "stray text": ("</link>", "</link> > oops"),
    "no space between attributes": ('" type=', '"type='),
    "colour of three numbers": ("</robot>", '<material name="red"><color rgba="1 0 0"/></material></robot>'),
    "empty visual": ("</link>", "<visual/></link>"),
}


def assert_same_kinematics(robot, clean, rng):
    judge = Judge(robot, clean)
    q = judge.random_configuration(rng)
    np.testing.assert_allclose(robot.frame_poses(q, robot.link_names), judge.poses(q, robot.link_names), atol=1e-9)
    assert robot.fingerprint == wbik.Robot(clean).fingerprint or "<visual/>" in robot.description.text


@pytest.mark.parametrize("flaw", FLAWS)
def test_a_flaw_that_urdfdom_overlooks_changes_nothing(flaw, tmp_path, capfd):
    rng = np.random.default_rng(len(flaw))
    clean = random_tree(rng, 6)
    (path := tmp_path / "robot.urdf").write_text(text := clean.replace(*FLAWS[flaw], 1))
    assert text != clean
    robots = wbik.Robot.from_urdf(path), wbik.Robot.from_string(text)
    assert capfd.readouterr() == ("", "")
    assert pin.buildModelFromUrdf(str(path)).nv == pin.buildModelFromXML(clean).nv
    for robot in (*robots, wbik.Robot(robots[0].description.text)):
        assert_same_kinematics(robot, clean, rng)


@pytest.mark.parametrize("seed", range(10))
def test_several_flaws_together_load_and_a_truncated_file_does_not(seed):
    rng = np.random.default_rng(seed)
    text = clean = random_tree(rng, 6)
    for flaw in rng.permutation(list(FLAWS))[:8]:
        text = text.replace(*FLAWS[flaw], 1)
    assert_same_kinematics(wbik.Robot(text), clean, rng)
    for end in rng.integers(1, text.index("</robot>") + 8, 20):
        with pytest.raises(wbik.ModelError):
            wbik.Robot(text[:end])


def test_xacro_arguments_for_a_plain_urdf_get_a_warning():
    assert "not xacro" in wbik.Robot.from_urdf("g1", xacro_args={"hands": "true"}).warnings[-1]


def test_entities_are_not_expanded(tmp_path):
    (tmp_path / "name.txt").write_text("from_a_file")
    doctype = f'<!DOCTYPE robot [<!ENTITY name SYSTEM "{(tmp_path / "name.txt").as_uri()}">]>'
    robot = wbik.Robot(ARM.replace('<robot name="test">', doctype + '<robot name="&name;">&name;'))
    assert "from_a_file" not in robot.description.text


@pytest.mark.parametrize("version", ["1.0", "1.2"])
def test_quaternions_and_acceleration_limits_are_read(version):
    rotation = Rotation.random(random_state=0)
    text = ARM.replace('<robot name="test"', f'<robot name="test" version="{version}"')
    text = text.replace('rpy="0 0 0"', f'quat_xyzw="{" ".join(map(str, 2 * rotation.as_quat()))}"', 1)
    robot = wbik.Robot(text.replace("<limit ", '<limit acceleration="5" deceleration="4" jerk="1e2" ', 1))
    np.testing.assert_allclose(robot.frame_pose([0, 0], "tip")[:3, 3], rotation.apply([2, 0, 0]), atol=1e-12)
    assert (robot.limits.acceleration.tolist(), robot.jerk_limits.tolist()) == ([4, math.inf], [100, math.inf])
    assert len(robot.warnings) == (4 if version == "1.0" else 0)


@pytest.mark.parametrize("seed", range(8))
def test_a_mimic_joint_stays_inside_its_limits_and_warns_if_that_narrows_its_leader(seed):
    rng = np.random.default_rng(seed)
    multiplier, offset, reach = rng.choice([-1, 1]) * rng.uniform(0.2, 2), rng.uniform(-0.2, 0.2), rng.uniform(0.5, 6)
    mimic = f'<mimic joint="lead" multiplier="{multiplier}" offset="{offset}"/>'
    text = urdf("a b c", joint("lead", "a", "b"), joint("follow", "a", "c", span=(-reach, reach), extra=mimic))
    robot = wbik.Robot(text)
    lower, upper, velocity, _ = np.ravel(robot.limits)
    assert np.abs(multiplier * np.array([lower, upper]) + offset).max() <= reach + 1e-12
    assert abs(multiplier) * velocity <= 2 + 1e-12
    is_narrowed = (lower, upper, velocity) != (-3, 3, 2)
    assert ["'follow' narrow those of 'lead'" in warning for warning in robot.warnings] == [True] * is_narrowed
    widened = wbik.Robot(text, limits={"follow": {"min_position": -9, "max_position": 9, "max_velocity": 9}})
    assert (np.ravel(widened.limits)[:3].tolist(), widened.warnings) == ([-3, 3, 2], [])


@pytest.mark.parametrize("seed", range(8))
def test_collision_pairs_are_those_of_moveits_allowed_collision_matrix(seed):
    """An entry for a pair outranks a link's default, and disabling outranks enabling, whatever the file's order."""
    rng = np.random.default_rng(seed)
    names = [f"l{i}" for i in range(7)]
    defaults = set(rng.choice(names, 2))
    enabled, disabled = ([tuple(rng.permutation(names)[:2]) for _ in range(6)] for _ in range(2))
    entries = [f'<disable_default_collisions link="{link}"/>' for link in (*defaults, "absent")]
    for tag, pairs in (("enable", enabled), ("disable", [*disabled, ("l0", "absent")])):
        entries += [f'<{tag}_collisions link1="{a}" link2="{b}"/>' for a, b in pairs]
    robot = wbik.Robot(random_tree(rng, 6), srdf=f"<robot>{''.join(rng.permutation(entries))}</robot>")
    matrix = dict.fromkeys(map(frozenset, enabled), False) | dict.fromkeys(map(frozenset, disabled), True)
    everything = {frozenset((a, b)) for a in names for b in names if a != b}
    assert robot.disabled_pairs == {pair for pair in everything if matrix.get(pair, bool(pair & defaults))}
    assert "the SRDF names what the model lacks: absent" in robot.warnings


def test_an_srdf_for_another_variant_of_the_robot_loads():
    srdf = """<robot name="other"><!-- made -- by hand -->
      <virtual_joint name="base_joint" type="planar" parent_frame="odom" child_link="base"/>
      <group name="arm"><joint name="base_joint"/><chain base_link="base" tip_link="tip"/><group name="hand"/></group>
      <group name="head"><chain base_link="base" tip_link="camera"/></group>
      <group_state name="up" group="arm"><joint name="base_joint" value="0 0 0"/><joint name="elbow" value="1"/>
        <joint name="wrist" value="2"/><joint name="end" value="0"/></group_state>
      <passive_joint name="caster"/><end_effector name="e" parent_link="flange" group="hand"/>
    </robot>"""
    robot = wbik.Robot(ARM, srdf=srdf)
    assert robot.group("arm").joints == ("shoulder", "elbow")
    assert robot.configuration("up").tolist() == [0, 1]
    assert robot.warnings == ["the SRDF names what the model lacks: camera, group hand, wrist"]


LIMITS = """joint_limits:
  virtual_joint/x: {has_velocity_limits: true, max_velocity: 0.5}
  finger: {has_velocity_limits: true, max_velocity: 0.1}
  end: {has_velocity_limits: false, max_velocity: 0}
  shoulder: {max_velocity: 0.1, has_acceleration_limits: true, max_acceleration: 4e0, max_position: 1}
  elbow: {has_velocity_limits: True, max_velocity: 1.5, has_acceleration_limits: false, max_acceleration: 0,
    max_jerk: 1}
"""


@pytest.mark.parametrize(
    "head", ["", "/**:\n ros__parameters:\n", "move_group:\n ros__parameters:\n  robot_description_planning:\n"]
)
def test_joint_limits_are_read_as_moveit_reads_them_by_robot_and_by_a_config(head, tmp_path):
    (path := tmp_path / "joint_limits.yaml").write_text(head + "".join(f"   {line}\n" for line in LIMITS.splitlines()))
    config = {"robot_description": ARM, "limits.file": str(path)}
    for robot in (wbik.Robot(ARM, limits=path), build_robot(Config(config))):
        assert np.array(robot.limits).tolist() == [[-3, -3], [1, 3], [2, 1.5], [4, math.inf]]
        assert np.isinf(robot.jerk_limits).all()
        for named, warning in zip(("x, finger", "max_velocity", "max_jerk"), robot.warnings, strict=True):
            assert named in warning
    overridden = build_robot(Config(config | {"limits.joints.shoulder.max_velocity": 0.3}))
    assert overridden.limits.velocity.tolist() == [0.3, 1.5]
    with pytest.raises(wbik.WbikError, match="did you mean 'elbow'"):
        build_robot(Config(config | {"limits.joints.elbo.max_velocity": 0.3}))


@pytest.mark.parametrize(("name", "kind"), [("part.obj", "obj"), ("PART.STL", "stl_ascii"), ("part.dae", "dae")])
def test_a_mesh_as_windows_saves_it(name, kind, tmp_path):
    box = trimesh.creation.box((1, 2, 3))
    content = box.export(file_type=kind, **{"header": None} if kind == "obj" else {})
    text = content if isinstance(content, str) else content.decode()
    (tmp_path / name).write_text(text.lstrip(), encoding="utf-8-sig", newline="\r\n")
    mesh = f'<collision><geometry><mesh filename="{name}"/></geometry></collision></link>'
    (tmp_path / "arm.urdf").write_text(ARM.replace("</link>", mesh, 1))
    (solid,) = solids_of(wbik.Robot.from_urdf(tmp_path / "arm.urdf"), "base", "collision", [])
    np.testing.assert_allclose(solid.triangles(), box.triangles)
