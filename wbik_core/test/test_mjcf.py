"""MJCF models, judged by MuJoCo."""

import itertools
import json
import math
import pickle

import mujoco
import numpy as np
import pinocchio as pin
import pytest
import trimesh
from mjcf_models import mjcf, mujoco_state, random_mjcf, worst_disagreement
from scipy.spatial import cKDTree

import wbik_core as wbik
from wbik_core.cli import main
from wbik_core.model.geometry import solids_of

ARM = """<body name="upper" pos="0 0 1"><joint name="shoulder" range="-90 90"/><geom/>
  <body name="lower" pos="1 0 0"><joint name="elbow" ref="30"/><geom/><site name="tip" pos="1 0 0"/>
    <body name="finger"><joint name="grip" type="slide"/><geom/></body></body></body>"""


@pytest.fixture
def load(tmp_path):
    def load(text, **options):
        (tmp_path / "robot.xml").write_text(text)
        return wbik.Robot.from_mjcf(tmp_path / "robot.xml", **options)

    return load


@pytest.mark.parametrize("seed", range(10))
def test_random_models_agree_with_mujoco(load, seed):
    rng = np.random.default_rng(seed)
    text = random_mjcf(rng, free=seed % 2 == 1)
    robot, model = load(text), mujoco.MjModel.from_xml_string(text)
    assert (robot.base, len(robot.mimics)) == (("fixed", "floating")[seed % 2], 2)
    assert [closure.kind for closure in robot.loop_closures] == ["connect"] * 2 + ["weld"] * 2 + ["connect", "weld"]
    for each in (robot, pickle.loads(pickle.dumps(robot)), wbik.Robot(robot.description.text, base=robot.base)):
        assert worst_disagreement(each, model, rng) < 1e-7


@pytest.mark.parametrize("seed", range(3))
def test_the_mass_matrix_is_mujocos(load, seed):
    rng = np.random.default_rng(seed)
    text = random_mjcf(rng, free=False).replace("<default>", '<default><joint armature="0.02"/>')
    robot, model = load(text), mujoco.MjModel.from_xml_string(text)
    q, convert = rng.uniform(-1, 1, robot.nq), robot.pinocchio_map()
    assert list(convert.model.names)[1:] == [model.joint(index).name for index in range(model.njnt)]
    acceleration, force = rng.normal(size=model.nv), np.zeros(model.nv)
    mujoco.mj_mulM(model, mujoco_state(robot, model, q), force, acceleration)
    matrix = pin.crba(convert.model, convert.model.createData(), convert.to_configuration(q))
    np.testing.assert_allclose((np.triu(matrix) + np.triu(matrix, 1).T) @ acceleration, force, atol=1e-8)


def test_limits_references_efforts_and_exclusions(load):
    rest = """<actuator><motor joint="shoulder" gear="50" ctrlrange="-2 2"/>
      <position joint="elbow" ctrlrange="-1 1" forcerange="-7 7"/></actuator>
      <contact><exclude body1="finger" body2="upper"/></contact>"""
    robot = load(mjcf(ARM, rest), limits={"elbow": {"max_velocity": 2}})
    assert robot.limits.upper.tolist() == pytest.approx([math.pi / 2, math.inf, math.inf])
    assert robot.limits.velocity.tolist() == [math.inf, 2, math.inf]
    assert [robot.description.joints[name].effort for name in robot.joint_names] == [100, 7, math.inf]
    assert robot.configuration().tolist() == pytest.approx([0, math.pi / 6, 0])
    assert robot.frame_pose(robot.configuration(), "tip")[:3, 3] == pytest.approx([2, 0, 1])
    assert robot.disabled_pairs == {frozenset(("finger", "upper"))}
    assert not robot.has_collision_matrix


def test_a_scene_with_a_floating_robot_a_ball_joint_and_a_keyframe(load):
    limb = ARM.replace('type="slide"', 'type="ball"').replace('name="tip"', 'name="finger"')
    others = (
        '<geom type="plane" size="1 1 1"/><body name="cube"><freejoint/><geom/></body><body name="goal" mocap="true"/>'
    )
    text = mjcf(
        f'{others}<body name="trunk" pos="0 0 2"><freejoint/><geom/>{limb}</body>',
        """<keyframe><key name="home" qpos="0 0 0 1 0 0 0  1 2 3 0.6 0 0 0.8  0.1 0.2  0.5 0.1 0.7 0.5"/></keyframe>
        <equality><weld name="drag" body1="goal" body2="lower"/></equality>""",
    )
    robot, model = load(text), mujoco.MjModel.from_xml_string(text)
    assert (robot.root_link, robot.loop_closures) == ("trunk", ())
    assert robot.joint_names == ["shoulder", "elbow", "grip_x", "grip_y", "grip_z"]
    assert all(any(word in warning for warning in robot.warnings) for word in ("cube, goal", "'drag'", "finger_site"))
    assert worst_disagreement(robot, model, np.random.default_rng(0)) < 1e-7
    data = mujoco.MjData(model)
    mujoco.mj_resetDataKeyframe(model, data, 0)
    mujoco.mj_kinematics(model, data)
    expected = np.c_[data.body("finger").xmat.reshape(3, 3), data.body("finger").xpos]
    np.testing.assert_allclose(robot.frame_pose(robot.configuration("home"), "finger")[:3], expected, atol=1e-9)
    assert load(text, root="cube").link_names == ["cube"]


@pytest.mark.parametrize("degrees", [5, 60, 170])
def test_a_ball_joints_three_joints_stay_inside_its_range_and_reach_it(load, degrees):
    text = mjcf(f'<body><joint name="ball" type="ball" range="0 {degrees}"/><geom/></body>')
    robot, model = load(text), mujoco.MjModel.from_xml_string(text)
    grid = itertools.product(*np.linspace(robot.limits.lower, robot.limits.upper, 5).T)
    angles = [2 * math.acos(min(abs(mujoco_state(robot, model, q).qpos[0]), 1)) for q in grid]
    assert max(angles) == pytest.approx(math.radians(degrees))


def test_the_actuated_joint_leads_and_tendons_couple(load):
    rest = """<actuator><motor joint="shoulder"/></actuator>
      <tendon><fixed name="t"><joint joint="grip" coef="2"/><joint joint="elbow" coef="1"/></fixed></tendon>
      <equality><joint joint1="shoulder" joint2="elbow" polycoef="0.1 2 0 0 0"/><tendon tendon1="t"/></equality>"""
    robot = load(mjcf(ARM, rest))
    assert robot.joint_names == ["shoulder"]
    assert worst_disagreement(robot, mujoco.MjModel.from_xml_string(mjcf(ARM, rest)), np.random.default_rng(0)) < 1e-7


def test_an_equality_of_one_joint_fixes_it(load):
    robot = load(mjcf(ARM, '<equality><joint joint1="elbow" polycoef="0.2 0 0 0 0"/></equality>'))
    assert robot.limits.lower[1] == robot.limits.upper[1] == pytest.approx(math.pi / 6 + 0.2)


@pytest.mark.parametrize(
    ("text", "named"),
    [
        (
            mjcf(ARM, '<equality><joint name="cam" joint1="grip" joint2="elbow" polycoef="0 1 1 0 0"/></equality>'),
            "cam",
        ),
        (mjcf(ARM.replace("<geom/>", "<goem/>")), "robot.xml: MuJoCo cannot compile it.*goem"),
        (mjcf(ARM)[:-20], "robot.xml: MuJoCo cannot compile it"),
        (mjcf(""), "no <body>"),
    ],
)
def test_what_cannot_be_represented_is_refused_by_name(load, text, named):
    with pytest.raises(wbik.ModelError, match=named):
        load(text)


def test_meshes_are_where_mujoco_puts_them_and_may_be_missing(load, tmp_path):
    (tmp_path / "assets").mkdir()
    corners = np.random.default_rng(0).normal(size=(12, 3)) + 3
    trimesh.convex.convex_hull(corners).export(tmp_path / "assets/part.stl")
    geoms = '<geom type="mesh" mesh="part" pos="0 1 0" euler="0 0 90"/><geom type="ellipsoid" size=".1 .2 .3"/>'
    rest = '<compiler meshdir="assets"/><asset><mesh file="part.stl" scale="0.1 0.1 0.2"/></asset>'
    text = mjcf(ARM.replace("<geom/>", geoms, 1), rest)
    mesh, ellipsoid = solids_of(load(text), "upper", "collision", [])
    points = mesh.triangles().reshape(-1, 3) @ mesh.origin[:3, :3].T + mesh.origin[:3, 3]
    expected = (corners * (0.1, 0.1, 0.2))[:, [1, 0, 2]] * (-1, 1, 1) + (0, 1, 0)
    assert cKDTree(expected).query(points)[0].max() < 1e-6
    assert ellipsoid.triangles().max(axis=(0, 1)) == pytest.approx([0.1, 0.2, 0.3], rel=0.01)
    assert "upper" in wbik.CollisionShapes.fit(load(text)).capsules

    (tmp_path / "assets/part.stl").unlink()
    robot, missing = load(text), []
    assert len(solids_of(robot, "upper", "collision", missing)) == 1
    assert "part.stl is missing" in missing[0]
    assert "wrong without their meshes: upper" in robot.warnings[1]


def test_an_mjcf_file_works_where_a_urdf_does(tmp_path, capsys):
    (tmp_path / "arm.xml").write_text(
        f"<mujoco><worldbody>{ARM}</worldbody></mujoco>".replace("<geom", '<geom size="1"')
    )
    (path := tmp_path / "SCENE.XML").write_bytes(
        b'\xef\xbb\xbf<!-- <robot> -->\r\n<mujoco><include file="arm.xml"/></mujoco>'
    )
    assert wbik.Robot.from_urdf(path).joint_names == ["shoulder", "elbow", "grip"]
    assert main(["ik", str(path), "--tip", "tip", "--pose", "1", "1", "1", "--json"]) == 0
    q = json.loads(capsys.readouterr().out)["q"]
    data = mujoco_state(
        wbik.Robot.from_mjcf(path), mujoco.MjSpec.from_string((tmp_path / "arm.xml").read_text()).compile(), q
    )
    assert data.site("tip").xpos == pytest.approx([1, 1, 1], abs=1e-4)
    with pytest.raises(wbik.ModelError, match="from_mjcf"):
        wbik.Robot.from_string(mjcf(ARM))
