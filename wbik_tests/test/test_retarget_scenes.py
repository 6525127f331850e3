"""Retargeting with contacts of any link, terrain and objects. `check_motion` judges it, with Pinocchio and coal."""

from dataclasses import replace

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

import wbik_core as wbik
from wbik_core.cli import main
from wbik_core.retarget import load_motion, retarget
from wbik_tests.bench.retarget_clips import public_clips
from wbik_tests.bench.retarget_human import FPS, as_clip, carry, jump, pirouette, sit, stairs, walk
from wbik_tests.bench.retarget_judge import judge_of
from wbik_tests.needs import needs_data


@pytest.fixture
def robot():
    return judge_of("G1").robot


def checked(result, robot, error=6):
    report = wbik.check_motion(result.motion, robot)
    bounds = {"slip": 1e-3, "penetration": 2e-3, "object_penetration": 5e-3, "object_gap": 0.01, "hovering": 5e-3}
    assert not [str(report.worst(name)) for name, bound in bounds.items() if report.figures[name].max() >= bound]
    assert report.figures["clearance"].min() > 0
    assert result.quality.faults == []
    assert result.quality.direction_error < error
    return report


def heights(result, robot, link):
    return np.array([robot.frame_pose(q, link)[2, 3] for q in result.motion.q])


def save(clip, path):
    poses = {} if clip.object_poses is None else {"object_poses": clip.object_poses}
    np.savez(path, positions=clip.positions, fps=clip.fps, names=clip.names, parents=clip.parents, **poses)
    return str(path)


def test_stairs_are_climbed_in_the_clips_own_axes_and_unit(robot, tmp_path):
    human, boxes = stairs(0.15)
    into = trimesh.transformations.rotation_matrix(-np.pi / 2, (1, 0, 0)) @ np.diag([100, 100, 100, 1])  # y up, in cm
    mesh = trimesh.util.concatenate([trimesh.creation.box(bounds=box) for box in boxes]).apply_transform(into)
    (tmp_path / "stairs.OBJ").write_bytes(b"\xef\xbb\xbf" + mesh.export(file_type="obj").replace("\n", "\r\n").encode())
    clip = replace(as_clip(human), positions=as_clip(human).positions @ into[:3, :3].T)
    result = retarget(clip, robot, terrain=tmp_path / "stairs.OBJ")
    checked(result, robot)
    motion = result.motion
    placed = trimesh.transform_points(mesh.vertices, motion.scene_transform)
    np.testing.assert_allclose(
        [motion.terrain.vertices.min(axis=0), motion.terrain.vertices.max(axis=0)],
        [placed.min(axis=0), placed.max(axis=0)],
        atol=1e-6,
    )
    assert placed[:, 2].min() == pytest.approx(0, abs=1e-6)
    rise = human.positions["Hips"][-1, 2] - human.positions["Hips"][0, 2]
    assert motion.q[-1, 2] - motion.q[0, 2] == pytest.approx(100 * result.mapping.scale * rise, abs=0.04)


def test_true_size_keeps_the_terrain_as_it_is(robot):
    human, boxes = stairs(0.1)
    mesh = trimesh.util.concatenate([trimesh.creation.box(bounds=box) for box in boxes])
    result = retarget(as_clip(human), robot, terrain=(mesh.vertices, mesh.faces), true_size=True)
    checked(result, robot, error=9)
    np.testing.assert_allclose(result.motion.terrain.vertices, mesh.vertices, atol=1e-9)


@pytest.mark.parametrize("step", [0.06, 0.17])
def test_steps_are_inferred_without_a_mesh(step, robot):
    human, boxes = stairs(step)
    result = retarget(as_clip(human), robot)
    checked(result, robot)
    assert "steps are inferred" in result.mapping.notes[-1]
    soles = np.maximum(*(heights(result, robot, f"{side}_ankle_roll_link") for side in ("left", "right")))
    top = result.motion.terrain.vertices[:, 2].max()
    assert top == pytest.approx(result.mapping.scale * boxes[3, 1, 2], abs=0.01)
    assert soles.max() > top


def test_a_carried_object_stays_in_the_hands(robot, tmp_path, capsys):
    human, poses, size = carry()
    trimesh.creation.box(size).export(tmp_path / "box.stl")
    clip = save(replace(as_clip(human), object_poses=poses), tmp_path / "clip.npz")
    assert (
        main(["retarget", clip, "--robot", "g1", "--object", str(tmp_path / "box.stl"), "-o", str(tmp_path / "a.npz")])
        == 0
    )
    assert "worst limb error" in capsys.readouterr().out
    motion = load_motion(tmp_path / "a.npz")
    np.testing.assert_allclose(
        motion.object_poses[:, :3], trimesh.transform_points(poses[::2, :3], motion.scene_transform), atol=1e-3
    )
    np.testing.assert_allclose(np.ptp(motion.object_mesh.vertices, axis=0), motion.object_scale * size, atol=1e-6)
    for side in ("left", "right"):
        grips = [each for each in motion.contacts if each.surface == "object" and each.link.startswith(side)]
        assert len({frame for each in grips for frame in range(each.start, each.stop)}) > 0.9 * len(motion.q)
    figures = wbik.check_motion(motion, robot).figures
    assert figures["object_gap"].max() < 0.01
    assert figures["object_penetration"].max() < 0.005
    assert motion.figures["limb_error"].shape == (len(motion.q), 8)
    for name in ("slip", "ground_force", "zmp_margin", "torque_share"):
        np.testing.assert_array_equal(motion.figures[name], figures[name])


@needs_data
def test_an_arm_whose_geometry_has_no_hand_grips_with_its_end():
    robot, (clip, _, scene) = judge_of("H1").robot, public_clips()["sub3_largebox_003"]
    motion = retarget(clip.frames(slice(70, 100)), robot, **scene).motion
    assert {each.link for each in motion.contacts if each.surface == "object"} == {
        "left_elbow_link",
        "right_elbow_link",
    }
    assert motion.figures["missed_contact"].max() < 0.01


def test_a_pirouette_keeps_its_turn(robot):
    result = retarget(as_clip(pirouette()), robot)
    checked(result, robot)
    yaw = np.unwrap(Rotation.from_quat(result.motion.q[:, 3:7]).as_euler("ZYX")[:, 0])
    assert yaw[-1] - yaw[0] == pytest.approx(2 * np.pi, abs=0.2)
    assert "pivoting" in {contact.mode for contact in result.motion.contacts}


def test_a_long_flight_is_ballistic(robot):
    human = jump(1.3)
    report = checked(retarget(as_clip(human), robot), robot)
    flight = np.flatnonzero(~human.stands[::2, 0])[2:-2]
    assert np.abs(report.forces[flight]).max() < 0.03


def test_a_seated_human_is_upright_on_a_seat(robot):
    result = retarget(as_clip(sit()), robot)
    checked(result, robot)
    assert result.mapping.up == "z"
    assert any(contact.surface == "terrain" and "ankle" not in contact.link for contact in result.motion.contacts)


def test_a_human_who_lies_down_keeps_the_up_axis(robot):
    pose = as_clip(walk(0.0))
    turns = Rotation.from_euler("y", -np.interp(np.arange(90), [50, 80], [90, 0])[:, None], degrees=True).as_matrix()
    positions = (pose.positions - (0, 0, 0.1)) @ turns.swapaxes(1, 2) + (0, 0, 0.1)
    result = retarget(replace(pose, positions=positions @ np.roll(np.eye(3), 2, axis=1), fps=30), robot)
    assert result.mapping.up == "y"
    assert result.motion.q[0, 2] < 0.4
    assert result.motion.q[-1, 2] > 0.7


@pytest.mark.parametrize("tilt", [(20, 0), (0, -15)])
def test_a_tilted_camera_is_levelled(tilt, robot):
    clip = as_clip(walk(3.0, turn=0.3))
    tilted = replace(clip, positions=clip.positions @ Rotation.from_euler("xy", tilt, degrees=True).as_matrix().T)
    result = retarget(tilted, robot)
    assert "is levelled" in str(result.mapping)
    assert Rotation.from_quat(result.motion.q[:, 3:7]).as_matrix()[:, 2, 2].min() > np.cos(np.radians(8))


def test_a_result_that_does_not_resemble_its_clip_exits_1(tmp_path, capsys):
    floating = replace(as_clip(jump(1.0)), fps=FPS / 3)
    assert main(["retarget", save(floating, tmp_path / "slow.npz"), "--robot", "g1"]) == 1
    assert "is terrain missing" in capsys.readouterr().err

    (tmp_path / "stiff.yaml").write_text("joint_limits: {left_elbow_joint: {min_position: -1.0, max_position: -0.9}}")
    arguments = ["retarget", save(as_clip(walk(1.0)), tmp_path / "walk.npz"), "--robot", "g1"]
    assert main([*arguments, "--limits", str(tmp_path / "stiff.yaml")]) == 1
    assert "left_elbow_joint is at its position limit" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"terrain": "absent.obj"}, "cannot read"),
        ({"terrain": (np.full((3, 3), np.nan), [[0, 1, 2]])}, "finite vertices"),
        ({"terrain": (np.eye(3), [[0, 1, 3]])}, "indices of its vertices"),
        ({"object_mesh": (np.eye(3), [[0, 1, 2]])}, "object_poses"),
        ({"smoothing": -1}, "smoothing must be"),
        ({"upper_body": True, "terrain": (np.eye(3), [[0, 1, 2]])}, "without terrain"),
    ],
)
def test_a_bad_scene_is_refused(options, message, robot):
    with pytest.raises(wbik.InputError, match=message):
        retarget(as_clip(walk(0.1)), robot, **options)


@needs_data
@pytest.mark.parametrize(
    ("name", "title", "links"),
    [
        ("G1", "crawl", "knee shoulder_yaw"),
        ("H1", "getup_faceup", "ankle"),
        ("G1", "backflip", "ankle"),
        ("G1", "climb_2", "ankle hand"),
    ],
)
def test_public_clips(name, title, links):
    robot, (clip, _, scene) = judge_of(name).robot, public_clips()[title]
    result = retarget(clip.frames(slice(260)), robot, **scene)
    checked(result, robot)
    assert all(any(word in contact.link for contact in result.motion.contacts) for word in links.split())
