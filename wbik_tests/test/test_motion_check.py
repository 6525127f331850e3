"""`check_motion` and `wbik check`, against closed forms and MuJoCo."""

import json
from dataclasses import replace

import mujoco
import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

import wbik_core as wbik
from wbik_core.cli import main
from wbik_core.motion.contacts import Contact
from wbik_core.motion.motion import Motion, SceneMesh
from wbik_tests.mujoco_robot import MujocoRobot, smooth_motion

G = 9.81
SOLE = np.zeros((1, 3))


def link(name, mass, geometry, at="0 0 0"):
    inertia = f'<mass value="{mass}"/><inertia ixx="0.01" iyy="0.02" izz="0.025" ixy="0" ixz="0" iyz="0"/>'
    shape = f'<collision><origin xyz="{at}"/><geometry>{geometry}</geometry></collision>' if geometry else ""
    return f'<link name="{name}"><inertial><origin xyz="{at}"/>{inertia}</inertial>{shape}</link>'


def joint(name, parent, child, at):
    limit = '<limit lower="-3" upper="3" velocity="5" effort="30"/>'
    ends = f'<parent link="{parent}"/><child link="{child}"/><origin xyz="{at}"/><axis xyz="0 1 0"/>'
    return f'<joint name="{name}" type="revolute">{ends}{limit}</joint>'


def pendulum(foot='<box size="0.4 0.2 0.1"/>', ball='<sphere radius="0.05"/>'):
    """A foot of 6 kg, whose origin is its centre, and a ball of 2 kg on two rods of 0.3 m, which stand upright."""
    parts = [link("foot", 6, foot), link("rod", 1e-6, '<sphere radius="0.01"/>', "0 0 0.15")]
    parts += [link("ball", 2, ball, "0 0 0.3"), joint("ankle", "foot", "rod", "0 0 0")]
    parts += [joint("knee", "rod", "ball", "0 0 0.3")]
    return wbik.Robot(f'<robot name="pendulum">{"".join(parts)}</robot>', base="floating")


ROBOT = pendulum()


def still(frames=5, position=(0, 0, 0.05), joints=(0, 0), **others):
    return Motion(50.0, ["ankle", "knee"], np.tile([*position, 0, 0, 0, 1.0, *joints], (frames, 1)), **others)


def box(size, center=(0, 0, 0), divisions=0):
    mesh = trimesh.creation.box(size).apply_translation(center)
    for _ in range(divisions):
        mesh = mesh.subdivide()
    return SceneMesh(np.array(mesh.vertices), np.array(mesh.faces))


def failed(report):
    return {finding.figure for finding in report.faults}


@pytest.mark.parametrize("lean", [0.0, 0.7, -1.3])
@pytest.mark.parametrize("height", [0.0, 0.4])
def test_at_rest_the_zmp_is_under_the_centre_of_mass(lean, height):
    terrain = box((1, 1, height), (3, -2, height / 2)) if height else None
    report = wbik.check_motion(still(position=(3, -2, height + 0.05), joints=(lean, 0), terrain=terrain), ROBOT)
    reach = 0.6 * np.sin(lean)
    assert report.passed
    np.testing.assert_allclose(report.forces, [(0, 0, 1)] * 5, atol=1e-9)
    np.testing.assert_allclose(report.torques[2], (-2 * G * reach, -G * reach), atol=1e-4)
    assert report.figures["torque_share"] == pytest.approx(2 * G * abs(reach) / 30, abs=1e-5)
    for name in ("zmp_margin", "mean_zmp_margin"):
        assert report.figures[name] == pytest.approx(min(0.1, 0.2 - abs(reach) / 4), abs=1e-5)


def test_a_foot_over_an_edge_is_supported_only_up_to_the_edge():
    terrain = box((1, 1, 0.3), (-0.45, 0, 0.15))  # it ends at x = 0.05
    for lean, passes in ((0.1, True), (0.6, False)):
        report = wbik.check_motion(still(position=(0, 0, 0.35), joints=(lean, 0), terrain=terrain), ROBOT)
        assert report.figures["zmp_margin"] == pytest.approx(0.05 - 0.15 * np.sin(lean), abs=1e-5)
        assert failed(report) == (set() if passes else {"mean_zmp_margin"})


def test_a_brief_imbalance_is_a_warning_unless_strict():
    motion = still(100)
    motion.q[:, 7] = 0.25 * np.exp(-(((np.arange(100) - 50) / 4) ** 2))
    report = wbik.check_motion(motion, ROBOT)
    assert report.passed
    assert "zmp_margin" in {finding.figure for finding in report.warnings}
    assert "zmp_margin" in failed(wbik.check_motion(motion, ROBOT, strict=True))


def test_free_fall_needs_no_force_and_hovering_does():
    motion, times = still(30, (0, 0, 0.5)), np.arange(30) / 50
    assert wbik.check_motion(motion, ROBOT).figures["hovering"] == pytest.approx(0.45)
    motion.q[:, 0], motion.q[:, 2] = 2 * times, 0.5 + 3 * times - G / 2 * times**2
    report = wbik.check_motion(motion, ROBOT)
    assert report.passed
    np.testing.assert_allclose(report.forces, 0, atol=1e-9)
    assert report.figures["base_acceleration"] == pytest.approx(G)
    motion.q[:, 2] -= G / 4 * times**2 - 2
    assert wbik.check_motion(motion, ROBOT).worst("ground_force").value == pytest.approx(-0.5)


@pytest.mark.parametrize("surface", ["ground", "terrain", "object"])
def test_slip_is_measured_against_the_surface_and_a_pivot_is_none(surface):
    platform, poses = box((2, 2, 0.2), (0, 0, 0.1)), np.tile([0.0, 0, 0, 0, 0, 0, 1], (6, 1))
    scene = {"ground": {}, "terrain": {"terrain": platform}, "object": {"object_mesh": platform, "object_poses": poses}}
    motion = still(6, (0.3, 0.1, 0.05 + 0.2 * (surface != "ground")), **scene[surface])
    if surface == "object":
        poses[:, 1] = 0.01 * np.arange(6)
        motion.q[:, 1] += poses[:, 1]
    motion.q[3:, :2] += (0.003, 0.004)
    report = wbik.check_motion(motion, ROBOT)
    assert report.figures["slip"] == pytest.approx([0, 0, 0, 0.005, 0, 0], abs=1e-8)
    assert str(report.faults[0]) == f"slip: 5.00 mm a frame in frame 3 (foot on the {surface})"

    motion.q[3:, :2] -= (0.003, 0.004)
    motion.q[:, 3:7] = Rotation.from_rotvec(np.outer(0.02 * np.arange(6), (0, 0, 1))).as_quat()
    for mode, slip in ((None, 0), ("pivoting", 0), ("stuck", 0.02 * np.hypot(0.2, 0.1))):
        motion.contacts = [Contact("foot", 0, 6, SOLE, mode, surface)] if mode else []
        assert wbik.check_motion(motion, ROBOT).figures["slip"][1:] == pytest.approx(slip, abs=1e-6)


def test_a_foot_that_steps_off_an_edge_does_not_slip_and_one_that_scrapes_over_it_does():
    motion = still(3, (0.19, 0, 0.35), terrain=box((1, 1, 0.3), (-0.5, 0, 0.15)))
    motion.q[1:, 0] += (0.005, 0.05)
    assert wbik.check_motion(motion, ROBOT).figures["slip"] == pytest.approx([0, 0.005, 0], abs=1e-6)


def test_a_ball_that_rolls_does_not_slip():
    robot, angles = pendulum('<sphere radius="0.05"/>'), 0.05 * np.arange(10)
    motion = still(10)
    motion.q[:, 3:7] = Rotation.from_rotvec(np.outer(angles, (0, 1, 0))).as_quat()
    assert wbik.check_motion(motion, robot).figures["slip"][1:] == pytest.approx(0.0025, abs=1e-5)
    motion.q[:, 0] = 0.05 * angles
    assert wbik.check_motion(motion, robot).figures["slip"].max() < 1e-5


def test_a_stored_contact_must_touch_and_hold():
    motion = still(position=(0, 0, 0.053), contacts=[Contact("foot", 0, 5, SOLE)])
    motion.q[:, 0] = 0.002 * np.arange(5)
    report = wbik.check_motion(motion, ROBOT)
    assert (report.worst("contact_gap").value, report.worst("slip").value) == pytest.approx((0.003, 0.002))
    poses = np.tile([0, 0, 0.77, 0, 0, 0, 1], (5, 1))
    carried = Contact("ball", 1, 3, SOLE, surface="object")
    report = wbik.check_motion(still(contacts=[carried], object_mesh=box([0.1] * 3), object_poses=poses), ROBOT)
    assert report.figures["object_gap"] == pytest.approx([0, 0.02, 0.02, 0, 0], abs=1e-6)
    assert failed(report) == {"object_gap"}


@pytest.mark.parametrize("kind", ["box", "cylinder", "mesh"])
def test_penetration_of_a_tumbling_link_is_that_of_its_lowest_point(kind, tmp_path):
    trimesh.creation.box((0.4, 0.2, 0.1)).export(tmp_path / "foot.stl")
    shapes = {"box": 'size="0.4 0.2 0.1"', "cylinder": 'radius="0.1" length="0.3"'}
    shape = shapes.get(kind, f'filename="{tmp_path}/foot.stl"')
    robot = wbik.Robot(f'<robot name="r">{link("foot", 1, f"<{kind} {shape}/>")}</robot>', base="floating")
    rng = np.random.default_rng(1)
    rotations = Rotation.from_quat(rng.normal(size=(60, 4)))
    depths = rng.choice([-0.2, -0.01, 0.003, 0.03, 0.3, 0.7], 60)
    up = np.abs(rotations.inv().apply((0, 0, 1)))
    extent = 0.1 * np.hypot(up[:, 0], up[:, 1]) + 0.15 * up[:, 2] if kind == "cylinder" else up @ (0.2, 0.1, 0.05)
    q = np.column_stack([rng.uniform(-1, 1, (60, 2)), extent - depths, rotations.as_quat()])
    expected = pytest.approx(np.maximum(depths, 0), abs=5e-5)
    assert wbik.check_motion(Motion(30, [], q), robot).figures["penetration"] == expected

    q[:, 2] += 3
    block = box((8, 8, 3), (0, 0, 1.5))
    scrambled = block._replace(faces=rng.permuted(block.faces, axis=1))
    sheet = block._replace(faces=block.faces[(block.vertices[block.faces, 2] > 2).all(axis=1)])
    for terrain in (block, scrambled, sheet):
        assert wbik.check_motion(Motion(30, [], q, terrain=terrain), robot).figures["penetration"] == expected

    turn = Rotation.from_rotvec((0.3, -0.2, 1.0))
    moved = np.column_stack([turn.apply(q[:, :3]) + np.array([1, 2, 9]), (turn * rotations).as_quat()])
    motion = Motion(30, [], moved, object_mesh=block, object_poses=np.tile([1, 2, 9, *turn.as_quat()], (60, 1)))
    assert wbik.check_motion(motion, robot).figures["object_penetration"] == expected


def test_a_corner_in_a_face_counts_and_the_space_under_a_table_does_not():
    spike = trimesh.creation.cone(0.05, 0.2)
    report = wbik.check_motion(still(position=(0, 0, 0.24), terrain=SceneMesh(spike.vertices, spike.faces)), ROBOT)
    assert report.figures["penetration"] == pytest.approx(0.01, abs=1e-6)
    assert wbik.check_motion(still(terrain=box((2, 2, 0.1), (0, 0, 0.9), divisions=2)), ROBOT).passed


@pytest.mark.parametrize("mesh", [False, True])
def test_clearance_follows_a_ball_into_the_foot(mesh, tmp_path):
    trimesh.creation.box((0.4, 0.2, 0.1)).export(tmp_path / "foot.stl")
    robot = pendulum(f'<mesh filename="{tmp_path}/foot.stl"/>') if mesh else ROBOT
    motion = still(40)
    motion.q[:, 8] = bends = np.linspace(2.0, 2.35, 40)
    x, z = 0.3 * np.sin(bends), 0.3 + 0.3 * np.cos(bends)
    expected = np.minimum(np.hypot(np.maximum(x - 0.2, 0), z - 0.05) - 0.05, 0.05)
    report = wbik.check_motion(motion, robot)
    assert expected.min() < -0.005
    assert report.figures["clearance"] == pytest.approx(expected, abs=3e-4)
    assert [finding.cause for finding in report.faults] == ["foot and ball"]


def test_joint_limits_name_the_joint_in_any_order_of_columns():
    robot = ROBOT.replace(limits=ROBOT.limits._replace(acceleration=np.array([100.0, 100.0])))
    motion = replace(still(), joint_names=["knee", "ankle"])
    motion.q[3:, 7] = 0.2
    report = wbik.check_motion(motion, robot)
    assert report.worst("speed_share")[3:] == (3, pytest.approx(2.0), "knee")
    assert report.figures["acceleration"] == pytest.approx([0, 0, 500, 500, 500])
    assert {"speed_share", "acceleration_share"} <= failed(report)
    assert wbik.check_motion(still(1, joints=(0, -3.1)), robot).worst("joint_excess").value == pytest.approx(0.1)


@pytest.fixture(scope="module")
def g1():
    return wbik.Robot.from_urdf("g1", base="floating")


def test_forces_and_torques_of_a_tumbling_g1_are_mujocos(g1):
    motion, twin = smooth_motion(g1, fps=1000.0, frames=8), MujocoRobot(g1)
    report = wbik.check_motion(motion, g1)
    for frame in range(1, 7):
        forces = twin.inverse_dynamics(motion, frame)
        np.testing.assert_allclose(report.torques[frame], forces[twin.dofs], atol=2e-3)
        np.testing.assert_allclose(report.forces[frame], forces[:3] / (g1.mass * G), atol=1e-4)


def g1_standing(robot, frames=3, **joints):
    q = np.tile(robot.configuration(joints), (frames, 1))
    q[:, 2] = 0.035 - robot.frame_pose(q[0], "left_ankle_roll_link")[2, 3]
    return Motion(30.0, robot.joint_names, q)


@pytest.mark.parametrize("feet", [["left"], ["left", "right"]])
def test_the_torques_of_a_standing_g1_and_wrenches_on_its_feet_hold_it_in_mujoco(g1, feet):
    bend = {"hip_pitch": -0.4, "knee": 0.7, "ankle_pitch": -0.3}
    joints = {f"{side}_{name}_joint": angle for side in ("left", "right") for name, angle in bend.items()}
    motion = g1_standing(g1, **joints | ({} if "right" in feet else {"right_knee_joint": 1.8}))
    report, twin = wbik.check_motion(motion, g1), MujocoRobot(g1)
    left = twin.inverse_dynamics(motion, 1)
    left[twin.dofs] -= report.torques[1]
    jacobian = np.zeros((len(feet), 2, 3, twin.model.nv))
    for side, (linear, angular) in zip(feet, jacobian, strict=True):
        mujoco.mj_jacBody(twin.model, twin.data, linear, angular, twin.model.body(f"{side}_ankle_roll_link").id)
    rows = slice(0 if "right" in feet else 6, None)  # on one foot it is out of balance, which is left on the base
    matrix = jacobian.reshape(-1, twin.model.nv).T[rows]
    wrenches = np.linalg.lstsq(matrix, left[rows], rcond=None)[0]
    np.testing.assert_allclose(matrix @ wrenches, left[rows], atol=1e-3)
    assert wrenches[2::6] == pytest.approx(g1.mass * G / len(feet), rel=0.05)
    assert failed(report) == (set() if "right" in feet else {"mean_zmp_margin"})


def test_g1s_meshes_collide_where_an_arm_swings_into_the_trunk(g1):
    assert wbik.check_motion(g1_standing(g1), g1).figures["clearance"].min() > 0.005
    report = wbik.check_motion(g1_standing(g1, left_shoulder_roll_joint=-0.4), g1)
    assert report.worst("clearance").value < -0.005
    assert "torso_link" in report.worst("clearance").cause


@pytest.mark.parametrize("depth", [-0.02, 0.0, 0.004])
def test_g1s_sole_spans_its_spheres(g1, depth):
    motion = g1_standing(g1)
    motion.q[:, 2] += 0.2 - depth
    motion.terrain = box((0.06, 1, 0.2), (0.02, 0, 0.1))  # a beam between the heels and the toes
    figures = wbik.check_motion(motion, g1).figures
    assert figures["penetration"] - figures["hovering"] == pytest.approx(depth, abs=1e-5)
    if depth >= 0:
        assert figures["zmp_margin"] == pytest.approx(0.03 - abs(g1.center_of_mass(motion.q[0])[0] - 0.02), abs=1e-4)


def test_fingers_inside_their_own_guard_are_no_collision_and_arms_in_the_hips_are():
    for name, collides in (("tiago_dual", False), ("talos", True)):
        robot = wbik.Robot.from_urdf(name)
        q = robot.configuration({"arm_left_2_joint": 0.01} if collides else {})
        report = wbik.check_motion(Motion(30, robot.joint_names, np.r_[np.eye(7)[6], q][None]), robot)
        assert ("clearance" in failed(report)) == collides


def test_a_released_file_names_its_feet_by_side(g1, tmp_path):
    motion = g1_standing(g1, right_knee_joint=1.5)
    for stands, gap in (((True, False), False), ((True, True), True)):
        arrays = {"fps": 30.0, "joint_names": motion.joint_names, "q": motion.q, "contacts": np.tile(stands, (3, 1))}
        np.savez(tmp_path / "old.npz", format_version=1, **arrays)
        causes = [finding.cause for finding in wbik.check_motion(tmp_path / "old.npz", g1).faults]
        assert ("right_ankle_roll_link off the ground" in causes) == gap


def test_a_contact_of_a_link_that_this_model_lacks_gets_a_note():
    report = wbik.check_motion(still(contacts=[Contact("toe", 0, 2, SOLE)]), ROBOT)
    assert report.passed
    assert report.notes[0].endswith("lacks them: toe")


def test_a_held_base_needs_no_ground():
    report = wbik.check_motion(still(position=(0, 0, -1), joints=(1.0, 0)), ROBOT.replace(base="fixed"))
    assert report.passed
    assert report.torques[0, 0] == pytest.approx(-2 * G * 0.6 * np.sin(1.0), abs=1e-4)


def test_the_command_prints_the_worst_frames_and_exits_with_the_verdict(tmp_path, capsys):
    (tmp_path / "robot.urdf").write_text(ROBOT.description.text)
    motion, options = still(), ["--robot", str(tmp_path / "robot.urdf"), "--base", "floating"]
    np.savez(tmp_path / "good.npz", **motion.to_arrays())
    assert main(["check", str(tmp_path / "good.npz"), *options]) == 0
    assert "The motion passes: 5 frames at 50 a second." in capsys.readouterr().out
    motion.q[:, 2] -= 0.002 * np.arange(5)
    np.savetxt(tmp_path / "bad.csv", motion.q, delimiter=",")
    assert main(["check", str(tmp_path / "bad.csv"), *options]) == 1
    assert "fault: penetration: 8.00 mm in frame 4 (foot in the ground)" in capsys.readouterr().out
    assert main(["check", str(tmp_path / "bad.csv"), *options, "--json", "--csv-fps", "20"]) == 1
    content = json.loads(capsys.readouterr().out)
    assert (content["passed"], content["fps"], content["faults"][0]["start"]) == (False, 20, 2)
    assert content["figures"]["penetration"] == pytest.approx(0.002 * np.arange(5))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"joint_names": ["ankle", "elbow"]}, "elbow, knee"),
        ({"joint_names": [], "q": np.eye(8)[[6]]}, "has 1 joints"),
        ({"q": np.full((2, 9), np.nan)}, "frame 0 is not finite"),
        ({"object_mesh": box([1] * 3)}, "no object_poses"),
        ({"object_poses": np.zeros((5, 7))}, "object's pose in frame 0"),
        ({"contacts": [Contact("foot", 0, 9, SOLE)]}, "ends after"),
    ],
)
def test_a_motion_that_does_not_fit_is_refused(change, message):
    with pytest.raises(wbik.WbikError, match=message):
        wbik.check_motion(replace(still(), **change), ROBOT)
