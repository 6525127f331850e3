"""The MuJoCo simulation, against Pinocchio and against closed forms."""

import json

import numpy as np
import pinocchio as pin
import pytest

import wbik_core as wbik
from wbik_core.cli import main
from wbik_core.motion.exports import save_motion
from wbik_core.motion.motion import Motion, SceneMesh, load_motion

STANDING = (0, 0, 0.792)
LINKAGE = """<mujoco><worldbody>
  <body pos="0 0 1"><joint name="a" axis="0 1 0"/><geom size="0.05" pos="0.2 0 0"/></body>
  <body pos="0 1 1"><joint name="b" axis="0 1 0"/><geom size="0.05" pos="0.2 0 0"/></body>
  <body name="held" pos="0 2 1"><joint name="c" axis="0 1 0"/><geom size="0.05" pos="0.2 0 0"/></body>
</worldbody><equality><joint joint1="b" joint2="a" polycoef="0.1 -2 0 0 0"/>
  <connect body1="held" anchor="0.3 0 0"/></equality></mujoco>"""


@pytest.fixture(scope="module")
def g1():
    return wbik.Robot.from_urdf("g1", base="floating")


@pytest.fixture(scope="module")
def arm():
    return wbik.Robot.from_urdf("ur5")


def cube(size, center=(0, 0, 0)):
    import trimesh

    mesh = trimesh.creation.box([size] * 3)
    return SceneMesh(np.array(mesh.vertices) + center, np.array(mesh.faces))


@pytest.mark.parametrize("seed", range(3))
def test_servos_sag_by_the_gravity_torque_over_the_stiffness(arm, seed):
    robot, q = arm.replace(payloads=[("tool0", 2.0)]), np.random.default_rng(seed).uniform(-2, 2, 6)
    simulation = wbik.Simulation(robot, q, stiffness=800, damping=60)
    simulation.step(q, 4.0)
    convert = robot.pinocchio_map()
    gravity = pin.computeGeneralizedGravity(
        convert.model, convert.model.createData(), convert.to_configuration(simulation.q)
    )
    assert simulation.torques == pytest.approx(gravity, abs=0.01)
    assert q - simulation.q == pytest.approx(gravity / 800, abs=1e-4)


def test_torque_is_limited_and_set_points_arrive_late(arm):
    simulation, torques = wbik.Simulation(arm, np.zeros(6), delay=0.02), []
    for _ in range(30):
        simulation.step([1, 0, 0, 0, 0, 0], 0.001)
        torques.append(simulation.torques[0])
    assert np.abs(torques[:20]).max() < 1
    assert torques[20:] == pytest.approx([arm.description.joints[arm.joint_names[0]].effort] * 10)


def test_steps_that_are_no_multiple_of_the_timestep_keep_the_time(arm):
    simulation = wbik.Simulation(arm, np.zeros(6))
    for _ in range(90):
        simulation.step(np.zeros(6), 1 / 30)
    assert simulation.time == pytest.approx(3.0)


def test_the_ground_carries_the_weight_and_the_imu_reads_the_motion(g1):
    q = g1.configuration(base_pose=(1, 2, STANDING[2], 0, 0, 0.6, 0.8))
    simulation = wbik.Simulation(g1, q, stiffness=1500, mass_scale=1.1, imu_link="torso_link")
    simulation.step(q[7:], 3.0)
    assert sum(each.force for each in simulation.contacts()) == pytest.approx((0, 0, 1.1 * 9.81 * g1.mass), abs=2)
    assert simulation.imu().linear_acceleration == pytest.approx((0, 0, 9.81), abs=0.2)
    simulation.push((0, 150, 0))
    simulation.step(q[7:], 0.5)
    before = simulation.q, simulation.velocity
    simulation.step(q[7:], 0.001)
    reading, rotation = simulation.imu(), g1.frame_pose(before[0], "torso_link")[:3, :3]
    assert simulation.tilt > 0.1
    assert wbik.make_pose(quaternion=reading.orientation)[:3, :3] == pytest.approx(rotation, abs=1e-6)
    assert rotation @ reading.angular_velocity == pytest.approx(
        g1.frame_jacobian(before[0], "torso_link")[3:] @ before[1], abs=1e-6
    )


def test_couplings_and_loops_of_an_mjcf_hold(tmp_path):
    (tmp_path / "linkage.xml").write_text(LINKAGE)
    robot = wbik.Robot.from_mjcf(tmp_path / "linkage.xml")
    simulation = wbik.Simulation(robot, robot.configuration(), stiffness=50)
    simulation.step([0.3, 0.3], 2.0)
    assert simulation.q == pytest.approx((0.3, 0.0), abs=0.03)
    assert simulation.data.joint("joint/b").qpos[0] == pytest.approx(0.1 - 2 * simulation.q[0], abs=2e-3)


def test_a_planar_base_drives_and_pushes_a_free_box():
    robot = wbik.Robot.from_urdf("tiago_dual", base="planar")
    q, box = robot.configuration(), wbik.Box((0.2, 0.2, 0.2), pose=(0.6, 0, 0.1), mass=2.0)
    simulation = wbik.Simulation(robot, q, obstacles={"box": box})
    simulation.step(q[3:], 2.0, base=(0.6, 0, 0), ramp=True)
    simulation.step(q[3:], 0.5)
    assert simulation.q[:3] == pytest.approx((0.6, 0, 0), abs=0.01)
    assert simulation.object_pose("box")[0, 3] > 0.85


@pytest.mark.parametrize("options", [{"stiffness": -1}, {"damping": [1, 2]}, {"delay": np.nan}, {"mass_error": 2}])
def test_bad_settings_are_refused(arm, options):
    with pytest.raises(wbik.InputError, match=next(iter(options))):
        wbik.Simulation(arm, np.zeros(6), **options)


def test_the_command_plays_commands_and_tells_a_fall(g1, tmp_path, capsys):
    q = np.tile(g1.configuration(base_pose=(0, 0, STANDING[2] + 0.6)), (15, 1))
    poses = np.tile([1.0, 0, 0.1, 0, 0, 0, 1], (15, 1))
    motion = Motion(30, g1.joint_names, q, terrain=cube(0.6, (0, 0, 0.3)), object_mesh=cube(0.2), object_poses=poses)
    save_motion(motion, tmp_path / "stand.npz")
    arguments = ["simulate", str(tmp_path / "stand.npz"), "--robot", "g1"]
    assert main([*arguments, "-o", str(tmp_path / "done.npz")]) == 0
    assert "The motion passes" in capsys.readouterr().out
    assert load_motion(tmp_path / "done.npz").q[-1, 2] == pytest.approx(q[0, 2], abs=0.005)
    motion.commands, motion.servo = q[:, 7:] + 0.3 * np.char.count(g1.joint_names, "ankle_pitch"), np.array([700, 9])
    save_motion(motion, tmp_path / "stand.npz")
    assert main([*arguments, "--json"]) == 1
    report = json.loads(capsys.readouterr().out)
    assert 0 <= report["fell_at"] < 1.5
    assert report["notes"][0] == "its commands went to servos of 700 Nm/rad and 9 Nm s/rad"


def test_a_motion_that_glides_or_lifts_an_object_by_magic_fails(g1):
    q = np.tile(g1.configuration(base_pose=STANDING), (30, 1))
    q[:, 0], poses = np.linspace(0, 1, 30), np.linspace([0, 1, 0.1, 0, 0, 0, 1], [0, 1, 1.0, 0, 0, 0, 1], 30)
    report = wbik.simulate_motion(Motion(30, g1.joint_names, q, object_mesh=cube(0.2), object_poses=poses), g1)
    assert [fault.partition(":")[0] for fault in report.faults] == ["base drift", "object error"]


def test_slip_is_how_far_the_feet_slide(g1):
    motion = Motion(100, g1.joint_names, np.tile(g1.configuration(base_pose=STANDING), (100, 1)))
    feet = ["left_ankle_roll_link", "right_ankle_roll_link"]

    def drag(simulation):
        for foot in feet:
            simulation.push((0, 10, 0), foot)

    report = wbik.simulate_motion(motion, g1, friction=0.05, stiffness=1500, hold=0.0, watch=drag)
    slid = np.linalg.norm(np.diff(g1.frame_positions(report.q[[0, -1]], feet), axis=0), axis=2).max()
    assert slid > 0.03
    assert report.figures["slip"].max() == pytest.approx(slid, rel=0.15)
