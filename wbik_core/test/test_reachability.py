"""Reachability maps, against a workspace that is known and against Pinocchio."""

import numpy as np
import pytest
from matplotlib.image import imread
from pose_arms import PANDA, limit, urdf
from scipy.spatial.transform import Rotation

import wbik_core as wbik
from wbik_core.cli import main
from wbik_core.pose.reachability.survey import spread_rotations
from wbik_core.testing import Judge

# Links of 0.62 and 0.29 m before a wrist that can turn any way: it reaches a shell, in every orientation.
SHELL = urdf(
    ("continuous", "0 0 1", "0 0 0", ""),
    ("continuous", "0 1 0", "0 0 0", ""),
    ("continuous", "0 1 0", "0.62 0 0", ""),
    ("continuous", "1 0 0", "0.29 0 0", ""),
    ("continuous", "0 1 0", "0 0 0", ""),
    ("continuous", "1 0 0", "0 0 0", ""),
)


@pytest.fixture(scope="module")
def shell():
    return wbik.ReachabilityMap.build(wbik.Robot(SHELL), tip="l6", voxel=0.2, orientations=12)


@pytest.fixture(scope="module")
def coarse():
    return wbik.ReachabilityMap.build(PANDA, tip="panda_hand", voxel=0.35, orientations=100, max_attempts=10)


def test_the_orientations_are_rotations_that_cover_all():
    spread = spread_rotations(200)
    assert spread @ spread.transpose(0, 2, 1) == pytest.approx(np.tile(np.eye(3), (200, 1, 1)))
    traces = np.einsum("aij,bij->ab", Rotation.random(2000, 0).as_matrix(), spread)
    assert np.arccos((traces.max(axis=1) - 1) / 2).max() < 0.7  # balls under 0.46 could not cover them


def test_the_voxels_are_those_of_the_shell(shell):
    grid = 0.2 * (np.indices((11, 11, 11)).reshape(3, -1).T - 5)
    radii = np.linalg.norm(grid, axis=1)
    assert sorted(shell.centers.round(6).tolist()) == grid[(radii > 0.33) & (radii < 0.91)].round(6).tolist()
    assert shell.share.min() == 1
    assert (shell.share_at((0.61, 0.05, 0)), shell.share_at((0, 0, 0))) == (1, 0)


def test_the_manipulability_is_that_of_the_closed_form(shell):
    """It is l1 l2 sin(elbow) times the distance from the first axis, times the wrist's, which is up to 1."""
    cosine = ((shell.centers**2).sum(axis=1) - 0.62**2 - 0.29**2) / (2 * 0.62 * 0.29)
    most = 0.62 * 0.29 * np.sqrt(1 - cosine**2) * np.hypot(*shell.centers[:, :2].T)
    assert (shell.manipulability <= most + 1e-4).all()
    assert (shell.manipulability >= 0.9 * most - 1e-4).all()


def test_a_share_predicts_random_orientations(coarse):
    poses = np.tile(np.eye(4), (150, 1, 1))
    poses[:, :3, :3] = Rotation.random(150, 1).as_matrix()
    for index in np.argsort(coarse.share)[:: len(coarse.share) // 4]:
        poses[:, :3, 3] = coarse.centers[index]
        assert coarse.can_reach(poses, max_attempts=30).mean() == pytest.approx(coarse.share[index], abs=0.15)


def test_a_yes_is_about_the_pose_and_not_its_voxel(shell, coarse):
    assert shell.share_at((0.8, 0.4, 0.09)) == 1
    assert shell.can_reach(wbik.make_pose((0.8, 0.4, 0.09))) is True
    assert shell.can_reach(wbik.make_pose((0.85, 0.4, 0.09))) is False
    judge, rng = Judge(PANDA), np.random.default_rng(0)
    assert coarse.can_reach([judge.pose(judge.random_configuration(rng), "panda_hand") for _ in range(100)]).all()


def test_a_saved_map_keeps_its_robot_limits_and_tool(tmp_path):
    text = urdf(("prismatic", "1 0 0", "0 0 0", limit(-1, 1)), ("revolute", "0 0 1", "0 0 0", limit(-3, 3)))
    robot = wbik.Robot(text, limits={"joint_limits": {"j1": {"min_position": 0.0, "max_position": 0.5}}})
    built = wbik.ReachabilityMap.build(robot, tip="l2", offset=(0, 0, 0.2), orientation_tolerance=np.inf)
    built.save(tmp_path / "map")
    loaded = wbik.ReachabilityMap.load(tmp_path / "map")
    assert (loaded.root, loaded.tip, loaded.voxel, len(loaded.share)) == ("l0", "l2", 0.1, 6)
    for name in ("centers", "share", "manipulability"):
        assert np.array_equal(getattr(loaded, name), getattr(built, name))
    assert loaded.can_reach([wbik.make_pose((x, 0, 0.2), (1, 0, 0, 0)) for x in (0.33, 0.7)]).tolist() == [True, False]


def test_a_file_that_is_no_map_is_refused(shell, tmp_path):
    shell.save(path := tmp_path / "map.npz")
    whole, content = path.read_bytes(), dict(np.load(path))
    changes = {"format version is 2": {"format_version": 2}, "share must be": {"share": [1]}, "pickle": {"urdf": None}}
    for message, change in changes.items():
        np.savez(path, **content | change)
        with pytest.raises(wbik.InputError, match=message):
            wbik.ReachabilityMap.load(path)
    for data in (b"", b"text", whole[:-99], whole[:900] + bytes(99) + whole[999:]):
        path.write_bytes(data)
        with pytest.raises(wbik.InputError, match="not a reachability map"):
            wbik.ReachabilityMap.load(path)


def test_the_command_saves_the_map_and_a_picture(tmp_path, capsys):
    command = ["reach", "panda", "--group", "arm", "--voxel", "0.3", "--orientations", "4", "-o"]
    assert main([*command, str(tmp_path / "panda.npz")]) == 0
    printed = capsys.readouterr()
    assert f"{len(wbik.ReachabilityMap.load(tmp_path / 'panda.npz').share)} voxels" in printed.out
    assert "100%" in printed.err
    assert np.ptp(imread(tmp_path / "panda.png")[..., :3], axis=2).mean() > 0.05


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "give --tip or --group"),
        ("--tip tool0 --voxel 0.001", "use larger ones"),
        ("--tip tool0 --voxel 0", "above zero"),
        ("--tip shoulder_link", "centre of no voxel"),
        ("--tip tool0 --orientations 0", "orientations"),
        ("--tip tool0 -o absent/map.npz", "cannot write"),
        ("--tip tool0 -o map.png", "map's own file"),
    ],
)
def test_a_bad_command_writes_nothing(arguments, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["reach", "ur5", *arguments.split()]) == 2
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())
