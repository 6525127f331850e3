"""The trainers' files, read as their loaders read them and judged by MuJoCo; and the bag, as a controller plays it."""

import pickle
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import mujoco
import numpy as np
import pytest
import yaml
from rosbags.highlevel import AnyReader
from scipy.interpolate import CubicHermiteSpline
from scipy.spatial.transform import Rotation

import wbik_core as wbik
from wbik_core.cli import main
from wbik_core.retarget import Motion, load_motion, save_motion
from wbik_tests.mujoco_robot import MujocoRobot, smooth_motion
from wbik_tests.needs import DATA, needs_data

CONFIGS = Path(__file__).resolve().parents[2] / "wbik_bringup" / "config"
# As Isaac Lab lists them; a name with no side stands for itself, and one with "*" for the left and then the right.
ISAAC_G1 = """*_hip_pitch waist_yaw *_hip_roll waist_roll *_hip_yaw waist_pitch *_knee *_shoulder_pitch *_ankle_pitch
    *_shoulder_roll *_ankle_roll *_shoulder_yaw *_elbow *_wrist_roll *_wrist_pitch *_wrist_yaw"""
ISAAC_T1 = """AAHead_yaw *_Shoulder_Pitch Waist Head_pitch *_Shoulder_Roll *_Hip_Pitch *_Elbow_Pitch *_Hip_Roll
    *_Elbow_Yaw *_Hip_Yaw *_Knee_Pitch *_Ankle_Pitch *_Ankle_Roll"""
MJCF = """<mujoco><compiler angle="radian"/><default><geom size="0.05" pos="0.1 0 0.02"/></default><worldbody>
<body name="trunk"><freejoint/><geom/><site name="imu"/>
  <body name="zebra" pos="0 0.2 0" euler="0.3 0 0.2"><geom/>
    <joint name="z1" axis="0 1 0" pos="0.02 0 0.03" range="-1 1"/><joint name="z2" type="slide" range="-1 1"/>
    <body name="tip" pos="0.1 0.1 0"/>
  </body>
  <body pos="0 -0.2 0"><geom/><joint name="a1" axis="1 0 0" range="-1 1"/></body>
</body></worldbody></mujoco>"""


@pytest.fixture(scope="module")
def g1():
    return wbik.Robot.from_urdf("g1", base="floating")


def expanded(pattern, sides):
    return list(dict.fromkeys(word.replace("*", side) for word in pattern.split() for side in sides))


def exported(motion, robot, path, **options):
    save_motion(motion, path, robot=robot, **options)
    with np.load(path) as arrays:
        return dict(arrays)


def assert_bodies_are_mujocos(arrays, frame, twin, bodies, kind):
    """`kind` is mjOBJ_BODY for velocities at the centres of mass, and mjOBJ_XBODY for those at the origins."""
    twists = np.zeros((len(bodies), 6))
    for body, twist in zip(bodies, twists, strict=True):
        mujoco.mj_objectVelocity(twin.model, twin.data, kind, body, twist, 0)
    np.testing.assert_allclose(arrays["body_pos_w"][frame], twin.data.xpos[bodies], atol=1e-5)
    np.testing.assert_allclose(np.abs(np.sum(arrays["body_quat_w"][frame] * twin.data.xquat[bodies], axis=1)), 1, 1e-6)
    np.testing.assert_allclose(arrays["body_ang_vel_w"][frame], twists[:, :3], atol=2e-5)
    np.testing.assert_allclose(arrays["body_lin_vel_w"][frame], twists[:, 3:], atol=2e-5)


@pytest.mark.parametrize("name", ["g1", "talos", "mjcf"])
def test_mjlabs_columns_are_mujocos_own(name, tmp_path):
    (tmp_path / "robot.xml").write_text(MJCF)
    robot = wbik.Robot.from_urdf(tmp_path / "robot.xml" if name == "mjcf" else name, base="floating")
    motion, twin = smooth_motion(robot, 50.0, 150), MujocoRobot(robot)
    arrays = exported(motion, robot, tmp_path / "a.mjlab.npz")
    assert arrays["fps"].tolist() == [50]
    assert (np.sum(arrays["body_quat_w"][1:] * arrays["body_quat_w"][:-1], axis=2) > 0.9).all()
    for frame in range(1, 149, 21):
        twin.place(motion, frame)
        np.testing.assert_allclose(arrays["joint_pos"][frame], twin.data.qpos[7:], atol=1e-6)
        np.testing.assert_allclose(arrays["joint_vel"][frame], twin.data.qvel[6:], atol=1e-6)
        assert_bodies_are_mujocos(arrays, frame, twin, list(range(1, twin.model.nbody)), mujoco.mjtObj.mjOBJ_XBODY)


def test_beyondmimics_columns_are_in_isaac_labs_order(g1, tmp_path):
    motion, twin = smooth_motion(g1, 50.0, 30), MujocoRobot(g1)
    arrays = exported(motion, g1, tmp_path / "a.BeyondMimic.NPZ")
    joints = [twin.model.joint(f"{name}_joint") for name in expanded(ISAAC_G1, ("left", "right"))]
    for frame in (1, 17):
        twin.place(motion, frame)
        for key, values, shift in (("joint_pos", twin.data.qpos, 1), ("joint_vel", twin.data.qvel, 0)):
            np.testing.assert_allclose(arrays[key][frame], [values[j.dofadr[0] + shift] for j in joints], atol=1e-6)
        assert_bodies_are_mujocos(arrays, frame, twin, [1, *(j.bodyid[0] for j in joints)], mujoco.mjtObj.mjOBJ_BODY)


@needs_data
def test_isaac_labs_order_holds_for_t1(tmp_path):
    robot = wbik.Robot.from_urdf(DATA / "robots/booster_t1.urdf", base="floating")
    arrays = exported(smooth_motion(robot, 50.0, 3), robot, tmp_path / "a.beyondmimic.npz")
    assert arrays["joint_names"].tolist() == expanded(ISAAC_T1, ("Left", "Right"))
    assert arrays["body_names"][:5].tolist() == ["Trunk", "H1", "AL1", "AR1", "Waist"]


def test_holosomas_rows_are_mujocos_state(g1, tmp_path):
    motion, twin = smooth_motion(g1, 50.0, 30), MujocoRobot(g1, fused=False)
    arrays = exported(motion, g1, tmp_path / "a.holosoma.npz")
    assert arrays["body_names"].tolist() == [twin.model.body(index).name for index in range(twin.model.nbody)]
    assert "object_pos_w" not in arrays
    twin.place(motion, 9)
    np.testing.assert_allclose(np.abs(arrays["joint_pos"][9]), np.abs(twin.data.qpos), atol=1e-9)
    np.testing.assert_allclose(arrays["joint_vel"][9], twin.data.qvel, atol=1e-9)
    heavy = np.flatnonzero(twin.model.body_mass)  # MuJoCo puts the centre of a body with no mass anywhere
    chosen = {key: value[:, heavy] for key, value in arrays.items() if value.ndim == 3}
    assert_bodies_are_mujocos(chosen, 9, twin, heavy, mujoco.mjtObj.mjOBJ_BODY)


@needs_data
def test_holosomas_own_file_comes_back_from_its_joints(g1, tmp_path):
    with np.load(DATA / "scenes/sub3_largebox_003_g1_reference.npz") as file:
        theirs = dict(file)
    q = theirs["joint_pos"][:, [0, 1, 2, 4, 5, 6, 3, *range(7, 36)]]
    poses = np.hstack([theirs["object_pos_w"], theirs["object_quat_w"][:, [1, 2, 3, 0]]])
    ours = exported(Motion(50, theirs["joint_names"].tolist(), q, object_poses=poses), g1, tmp_path / "a.holosoma.npz")
    assert {key: (value.ndim, value.dtype.kind) for key, value in ours.items()} == {
        key: (value.ndim, value.dtype.kind) for key, value in theirs.items()
    }
    # Their angular velocity is zero for turns of under a milliradian.
    for key in ("object_pos_w", "object_lin_vel_w", "object_ang_vel_w"):
        np.testing.assert_allclose(ours[key][1:-1], theirs[key][1:-1], atol=0.025 if "ang" in key else 1e-3)
    np.testing.assert_allclose(ours["joint_vel"][:, 6:], theirs["joint_vel"][:, 6:], atol=1e-3)
    links = ["world", "pelvis", *(g1.description.joints[name].child for name in g1.joint_names)]
    a, b = ([each["body_names"].tolist().index(link) for link in links] for each in (ours, theirs))
    errors = np.abs(ours["body_pos_w"][:, a] - theirs["body_pos_w"][:, b]).max(axis=(0, 2))
    assert errors[:14].max() < 1e-4
    assert errors.max() < 0.011  # their G1 is of a revision whose waist joints are 10 mm away
    assert np.abs(np.sum(ours["body_quat_w"][:, a] * theirs["body_quat_w"][:, b], axis=2)).min() > 1 - 1e-5


def test_gmrs_bodies_are_in_the_root_links_frame(g1, tmp_path):
    motion, twin = smooth_motion(g1, 30.0, 10), MujocoRobot(g1, fused=False)
    save_motion(motion, tmp_path / "a.pkl", robot=g1)
    content = pickle.loads((tmp_path / "a.pkl").read_bytes())
    assert content["link_body_list"] == [twin.model.body(index).name for index in range(1, twin.model.nbody)]
    for local, joints in zip(content["local_body_pos"], content["dof_pos"], strict=True):
        twin.data.qpos = np.r_[0, 0, 0, 1, 0, 0, 0, joints]
        mujoco.mj_kinematics(twin.model, twin.data)
        np.testing.assert_allclose(local, twin.data.xpos[1:], atol=1e-6)


def test_another_rate_is_resampled_to_the_policys(g1, tmp_path):
    slow = smooth_motion(g1, 30.0, 61)
    slow.q[::2, 3:7] *= -1
    coarse = exported(slow, g1, tmp_path / "a.mjlab.npz")
    exact = exported(smooth_motion(g1, 50.0, 101), g1, tmp_path / "b.mjlab.npz")
    np.testing.assert_allclose(coarse["body_pos_w"], exact["body_pos_w"], atol=3e-3)
    assert (np.abs(coarse["joint_pos"] - np.mean(g1.limits[:2], axis=0)) <= np.ptp(g1.limits[:2], axis=0) / 2).all()
    assert len(exported(slow, g1, tmp_path / "c.mjlab.npz", fps=100)["joint_pos"]) == 201
    assert len(exported(replace(slow, q=slow.q[:1]), g1, tmp_path / "d.holosoma.npz")["joint_vel"]) == 1


@pytest.mark.parametrize("name", ["beyondmimic", "mjlab", "holosoma"])
def test_a_trainers_file_can_be_read_back_if_it_names_its_joints(name, g1, tmp_path):
    motion = smooth_motion(g1, 50.0, 5)
    arrays = exported(motion, g1, tmp_path / f"a.{name}.npz")
    assert main(["export", str(tmp_path / f"a.{name}.npz"), "--robot", "g1", "-o", str(tmp_path / "a.npz")]) == 0
    back = load_motion(tmp_path / "a.npz")
    back.q[:, 3:7] *= np.sign(back.q[:, 6:7] * motion.q[:, 6:7])
    np.testing.assert_allclose(back.q, motion.q, atol=1e-6)
    del arrays["joint_names"]
    np.savez(tmp_path / "bare.npz", **arrays)
    with pytest.raises(wbik.InputError, match="no joint_names"):
        load_motion(tmp_path / "bare.npz")


def test_a_mimic_joint_gets_a_column(tmp_path):
    robot = wbik.Robot.from_urdf("panda", base="floating")
    arrays = exported(smooth_motion(robot, 50.0, 5), robot, tmp_path / "a.mjlab.npz")
    assert arrays["joint_pos"].shape == (5, 9)
    np.testing.assert_array_equal(arrays["joint_vel"][:, 7], arrays["joint_vel"][:, 8])


def read_bag(path):
    with AnyReader([path]) as reader:
        return {each.topic: reader.deserialize(data, each.msgtype) for each, _, data in reader.messages()}


def seconds(points):
    return np.array([point.time_from_start.sec + 1e-9 * point.time_from_start.nanosec for point in points])


def gentle(robot, frames=90):
    """It begins and ends at speed, and its joints touch their stops."""
    motion = smooth_motion(robot, 30.0, frames)
    return replace(motion, fps=min(30.0, 4 * robot.limits.velocity.min()))


@pytest.mark.parametrize("name", ["g1", "talos"])
@pytest.mark.parametrize("given", [False, True])
def test_each_controller_accepts_its_message_and_plays_it_smoothly_from_any_pose(name, given, tmp_path):
    robot, file = wbik.Robot.from_urdf(name, base="floating"), CONFIGS / f"{name}_ros2_control.yaml"
    motion = gentle(robot)
    save_motion(motion, tmp_path / "a.rosbag", robot=robot, controllers=file if given else None)
    bag, nodes = read_bag(tmp_path / "a.rosbag"), yaml.safe_load(file.read_text())
    controllers = {key: node["ros__parameters"]["joints"] for key, node in nodes.items() if key.endswith("_controller")}
    assert len(bag) == len(controllers) + 2 == 5
    for controller, joints in controllers.items():
        message, own = bag[f"/{controller}/joint_trajectory"], list(map(robot.joint_index, joints))
        times, (lower, upper, velocity) = seconds(message.points), (limit[own] for limit in robot.limits[:3])
        positions, speeds = (np.array([getattr(p, key) for p in message.points]) for key in ("positions", "velocities"))
        assert message.joint_names == joints
        assert all(a < b for a, b in pairwise([0, *times]))
        assert not speeds[[0, -1]].any()
        np.testing.assert_array_equal(positions, motion.q[:, 7:][:, own])
        np.testing.assert_array_equal(times, seconds(bag["/base_trajectory"].points))
        np.testing.assert_allclose(np.diff(times)[20:-20], 1 / motion.fps, atol=1e-8)
        for start in (lower, upper):
            spline = CubicHermiteSpline([0, *times], [start, *positions], [0 * start, *speeds])
            approach, played = np.linspace(0, times[0], 200), np.linspace(times[0], times[-1], 5000)
            assert np.abs(spline(approach, 1)).max() <= 1.0
            assert ((spline(played) >= lower - 1e-12) & (spline(played) <= upper + 1e-12)).all()
            assert (np.abs(spline(played, 1)) <= velocity).all()
            assert np.abs(spline(played, 2)).max() < 60


def test_a_motion_from_rest_to_rest_keeps_its_timing(g1, tmp_path):
    q = np.tile(g1.configuration(), (51, 1))
    q[:, 10] = 0.5 - 0.5 * np.cos(np.linspace(0, 2 * np.pi, 51))
    save_motion(Motion(50, g1.joint_names, q), tmp_path / "a.rosbag")
    bag = read_bag(tmp_path / "a.rosbag")
    assert set(bag) == {"/joint_trajectory", "/base_trajectory"}
    np.testing.assert_allclose(np.diff(seconds(bag["/joint_trajectory"].points)), 0.02, atol=1e-8)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["-o", "a.rosbag"], "left_knee_joint is past its speed limit in frame 2"),
        (["-o", "a.rosbag", "--controllers", "typo.yaml"], "did you mean 'waist_roll_joint'"),
        (["-o", "a.rosbag", "--controllers", str(CONFIGS / "panda_ros2_control.yaml")], "no trajectory controller"),
        (["-o", "a.csv", "--controllers", "typo.yaml"], "is for a .rosbag"),
        (["-o", "a.mjlab"], "must end in"),
        (["-o", "a.npz", "--fps", "50"], "would lose its contacts"),
        (["-o", "motion.npz"], "the motion itself"),
        (["-o", "a.mjlab.npz", "--robot", "talos"], "only one of the motion and robot"),
    ],
)
def test_a_refusal_names_its_cause_and_writes_nothing(options, message, g1, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    q = np.tile(g1.configuration(), (4, 1))
    q[2:, 10] = 2.0
    save_motion(Motion(30, g1.joint_names, q), "motion.npz")
    Path("typo.yaml").write_text("/**: {waist: {ros__parameters: {joints: [waist_yaw_joint, waist_rol_joint]}}}")
    assert main(["export", "motion.npz", "--robot", "g1", *options]) == 2
    assert message in capsys.readouterr().err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["motion.npz", "typo.yaml"]


@pytest.mark.parametrize(
    "row",
    [
        "0.5;0;1;0;0;0;1;-2e-1",
        "0,5;0;1;0;0;0;1;-0,2;;",
        "0,5\t0\t1\t0\t0\t0\t1\t-0,2",
        "0.5,0,1,0,0,0,1,-0.2,",
        "0.5,\t0,\t1,\t0,\t0,\t0,\t1,\t-0.2\t# a; b",
    ],
)
def test_a_csv_is_read_as_spreadsheets_save_it(row, tmp_path):
    (tmp_path / "a.csv").write_text(f"{row}\r\n;;\r\n{row}\r\n", "utf-8-sig")
    assert load_motion(tmp_path / "a.csv").q.tolist() == [[0.5, 0, 1, 0, 0, 0, 1, -0.2]] * 2


def test_the_command_converts_a_csv(g1, tmp_path):
    motion = smooth_motion(g1, 25.0, 26)
    save_motion(motion, tmp_path / "a.csv")
    output = tmp_path / "a.holosoma.npz"
    assert main(["export", str(tmp_path / "a.csv"), "--robot", "g1", "--csv-fps", "25", "-o", str(output)]) == 0
    with np.load(output) as arrays:
        turned = Rotation.from_quat(arrays["joint_pos"][::2, [4, 5, 6, 3]]) * Rotation.from_quat(motion.q[:, 3:7]).inv()
        np.testing.assert_allclose(arrays["joint_pos"][::2, 7:], motion.q[:, 7:], atol=1e-12)
    assert turned.magnitude().max() < 1e-9
