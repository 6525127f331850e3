"""Playing a motion and finding its bad frames, with no page."""

import json
import re
import sys

import numpy as np
import pinocchio as pin
import pytest
from small_robots import ARM

import wbik_core as wbik
from wbik_core.motion.contacts import Contact
from wbik_core.motion.exports import save_motion
from wbik_core.motion.motion import Motion
from wbik_core.solver.step import Status
from wbik_core.testing import Judge
from wbik_core.viewer.playback import Playback
from wbik_core.viewer.results import rank_results
from wbik_core.viewer.timeline import cursor, timeline

FEET = ["left_ankle_roll_link", "right_ankle_roll_link"]


@pytest.fixture
def still(g1, standing):
    """Three seconds of G1 on the ground."""
    standing[2] -= Judge(g1).pose(standing, FEET[0])[2, 3] - 0.035
    return np.tile(standing, (90, 1))


def test_playback_matches_joints_by_name_loops_seeks_and_steps():
    robot = wbik.Robot.from_string(ARM)
    q = np.array([[frame, 0, 0, 0, 0, 0, 1, 0.1 * frame, -1] for frame in range(10)])
    human = np.arange(60.0).reshape(10, 2, 3)
    playback = Playback(robot, Motion(10, ["elbow", "shoulder"], q, human, np.array([-1, 0]), ["hips", "head"]))
    playback.advance(1.3)
    assert playback.snapshot().q == pytest.approx([3, 0, 0, 0, 0, 0, 1, -1, 0.3])
    for frames, frame in ((1, 4), (-10, 0), (10, 9)):
        playback.step(frames)
        playback.advance(0.5)
        assert playback.frame == frame
    assert np.array_equal(playback.bones(), human[9:])
    with pytest.raises(wbik.WbikError, match="no joint 'knee'"):
        Playback(robot, Motion(10, ["elbow", "knee"], q))
    with pytest.raises(wbik.WbikError, match="1 unnamed joints"):
        Playback(robot, Motion(10, [], q[:, :8]))


def test_the_jumps_visit_the_bad_frames_worst_first_whatever_the_file_claims(g1, still):
    depths = {20: 0.004, 45: 0.012, 70: 0.008}
    for frame, depth in depths.items():
        still[:, 2] -= depth * np.exp(-(((np.arange(90) - frame) / 5) ** 2))
    playback = Playback(g1, Motion(30, g1.joint_names, still, figures={"penetration": np.full(90, 1e-9)}))
    for direction, frame in ((1, 45), (1, 70), (1, 20), (-1, 70)):
        playback.next_worst(None, direction)
        snapshot = playback.snapshot()
        assert (playback.frame, snapshot.status) == (frame, Status.FAILED)
        assert f"penetration {1e3 * depths[frame]:g} mm" in snapshot.headline
    assert "8 mm" in cursor(playback)
    assert re.search(r"left_ankle_roll_link.*penetration <span>worst 12, limit 2", timeline(playback, "", ""))
    playback.seek(0)
    assert playback.snapshot().status is Status.OFF


def test_the_zmp_the_contacts_and_the_footprints_are_those_of_the_frames(g1, still):
    still[:, 7 + g1.joint_index("waist_pitch_joint")] = 0.3 * np.sin(np.arange(90) / 5)
    still[60:, 7 + g1.joint_index("left_hip_pitch_joint")] -= 0.5
    playback, judge = Playback(g1, Motion(30, g1.joint_names, still)), Judge(g1)
    assert [int(playback.contacts[foot].sum()) for foot in FEET] == [60, 90]
    for frame in (7, 24, 40):
        playback.seek(frame / 30)
        before, q, after = map(judge.configuration, still[frame - 1 : frame + 2])
        back, on = pin.difference(judge.model, before, q), pin.difference(judge.model, q, after)
        needed = pin.rnea(judge.model, judge.data, q, 15 * (back + on), 900 * (on - back))
        wrench = pin.XYZQUATToSE3(q[:7]).act(pin.Force(needed[:6]))
        snapshot = playback.snapshot()
        assert snapshot.zmp == pytest.approx(np.cross((0, 0, 1), wrench.angular) / wrench.linear[2], abs=1e-3)
        assert snapshot.balance == pytest.approx(playback.tracks["zmp_margin"].values[frame], abs=2e-3)
    for outline, pose in zip(snapshot.footsteps, judge.poses(still[0], FEET), strict=True):
        assert (outline.min(axis=0) + outline.max(axis=0)) / 2 == pytest.approx(
            pose[:3, 3] + (0.035, 0, -0.035), abs=5e-3
        )


def test_without_pinocchio_the_figures_are_the_files_own(g1, still, monkeypatch):
    monkeypatch.setitem(sys.modules, "wbik_core.motion.measure.frames", None)
    figures = {"<b>": np.arange(90), "limb_error": np.eye(90, 8, -30) * np.arange(8), "words": np.full(90, "a")}
    contacts = [Contact("<b>", 3, 9, np.zeros((1, 3)))]
    playback = Playback(g1, Motion(30, g1.joint_names, still, contacts=contacts, figures=figures))
    playback.next_worst("limb_error")
    assert (playback.frame, list(playback.tracks), playback.contacts["<b>"].sum()) == (37, ["limb_error", "<b>"], 6)
    assert "not checked" in playback.notes[0]
    assert "<b>" not in timeline(playback, "", "")


def test_a_folder_is_ranked_by_its_report_or_the_files_figures_or_a_check(g1, still, tmp_path):
    (tmp_path / "sub").mkdir()
    for name, depth in {"sound.csv": 0, "sub/sunk.CSV": 0.02, "slips.csv": 0, "odd.csv": 0}.items():
        np.savetxt(tmp_path / name, still[:5] - depth * np.eye(1, 36, 2), delimiter=",")
    stored = Motion(30, g1.joint_names, still[:5], figures={"hovering": np.full(5, 0.006)})
    for suffix in ("npz", "csv"):
        save_motion(stored, tmp_path / f"hovers.{suffix}")
    (tmp_path / "broken.npz").write_text("no archive")
    entries = [
        {"clip": "slips.bvh", "status": "done", "quality": {"foot_slip": 0.0001, "faults": []}},
        {"clip": "slips.bvh", "status": "done", "quality": {"foot_slip": 0.003, "faults": ["a contact slips"]}},
        {"clip": "odd.bvh", "status": "done", "quality": {"foot_slip": 0.0009, "faults": []}},
        {"clip": "lost.bvh", "status": "failed", "error": "it is empty"},
        [1],
    ]
    (tmp_path / "report.jsonl").write_text("\ufeff" + "\r\n".join([*map(json.dumps, entries), '{"clip": ']), "utf-8")
    results, failures = rank_results(tmp_path, g1, 30)
    assert [each.name for each in results] == ["sub/sunk.CSV", "slips.csv", "hovers.npz", "odd.csv", "sound.csv"]
    assert [each.summary for each in results[:3]] == ["penetration 20 mm", "a contact slips", "hovering 6 mm"]
    assert [each.split()[0] for each in failures] == ["lost.bvh", "broken.npz:"]
