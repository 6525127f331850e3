"""`wbik retarget`: its outputs, and folders of clips."""

import json
import pickle

import numpy as np
import pytest
from distributed import LocalCluster
from rosbags.highlevel import AnyReader

import wbik_core as wbik
from wbik_core.cli import main
from wbik_core.retarget import load_motion, retarget, retarget_folder
from wbik_core.testing import Judge
from wbik_tests.bench.retarget_human import bvh_text, walk
from wbik_tests.bench.retarget_judge import judge_of

TEXT = bvh_text(walk(0.5))


@pytest.fixture
def clips(tmp_path):
    (tmp_path / "clips" / "more").mkdir(parents=True)
    for name, text in {"a.bvh": TEXT, "bad.bvh": TEXT[:-50], "more/b.v2.BVH": TEXT}.items():
        (tmp_path / "clips" / name).write_text(text)
    return tmp_path / "clips"


@pytest.fixture
def robot():
    return judge_of("G1").robot


def statuses(outcomes):
    return [outcome.status for outcome in outcomes]


def test_the_command_writes_the_same_motion_in_every_format(clips, robot, tmp_path, capsys):
    outputs = [word for suffix in ("csv", "pkl", "npz", "rosbag") for word in ("-o", str(tmp_path / f"out.{suffix}"))]
    mapping = ["--save-mapping", str(tmp_path / "mapping.yaml")]
    assert main(["retarget", str(clips / "a.bvh"), "--robot", "g1", *outputs, *mapping]) == 0
    printed = capsys.readouterr().out
    assert printed.startswith((tmp_path / "mapping.yaml").read_text())
    assert all(
        word in printed for word in ("contact slip", "penetration", "clearance", "direction error", "joint speed")
    )

    result = retarget(clips / "a.bvh", robot)
    q = result.motion.q
    assert q.shape == (16, 36)
    np.testing.assert_array_equal(np.loadtxt(tmp_path / "out.csv", delimiter=","), q)
    content = pickle.loads((tmp_path / "out.pkl").read_bytes())
    assert set(content) == {"fps", "root_pos", "root_rot", "dof_pos", "local_body_pos", "link_body_list"}
    np.testing.assert_array_equal(np.hstack([content[key] for key in ("root_pos", "root_rot", "dof_pos")]), q)
    with np.load(tmp_path / "out.npz") as arrays:
        assert (arrays["format_version"], arrays["fps"], content["fps"]) == (1, 30, 30)
        assert arrays["joint_names"].tolist() == list(robot.joint_names)
    for suffix in ("npz", "csv"):
        np.testing.assert_array_equal(load_motion(tmp_path / f"out.{suffix}").q, q)

    result.save(tmp_path / "out.rosbag")  # over the one that is there
    with AnyReader([tmp_path / "out.rosbag"]) as reader:
        bag = {each.topic: reader.deserialize(data, each.msgtype) for each, _, data in reader.messages()}
    joints, base = bag["/joint_trajectory"], bag["/base_trajectory"]
    assert (joints.joint_names, base.joint_names) == (list(robot.joint_names), ["pelvis"])
    np.testing.assert_array_equal([point.positions for point in joints.points], q[:, 7:])
    assert joints.points[0].time_from_start.sec >= 3
    assert {f"/{name}_controller/joint_trajectory" for name in ("legs", "waist", "arms")} < set(bag)
    assert not joints.points[-1].velocities.any()
    assert [point.transforms[0].rotation.w for point in base.points] == q[:, 6].tolist()


@pytest.mark.parametrize(
    ("clip", "options", "message"),
    [
        ("bad.bvh", ["-o", "keep.csv"], "each frame must be"),
        ("a.bvh", ["-o", "keep.csv", "-o", "out.txt"], "must end in"),
        ("a.bvh", ["-o", "keep.csv", "--fps", "0"], "fps must be"),
        ("a.bvh", ["-o", "nowhere/out.csv"], "no folder"),
        ("a.bvh", ["--save-mapping", "a.bvh"], "the clip itself"),
        ("absent.bvh", [], "cannot read"),
        (".", ["-o", "."], "another folder"),
        (".", ["-o", "out", "--format", "xls"], "xls"),
    ],
)
def test_a_refusal_names_its_cause_and_loses_nothing(clip, options, message, clips, capsys, monkeypatch):
    monkeypatch.chdir(clips)
    (clips / "keep.csv").write_text("mine")
    assert main(["retarget", clip, "--robot", "g1", *options]) == 2
    assert message in capsys.readouterr().err
    assert ((clips / "keep.csv").read_text(), (clips / "a.bvh").read_text()) == ("mine", TEXT)


def test_a_file_of_shapes_may_be_in_a_package_and_an_edit_counts(clips, robot, tmp_path, monkeypatch):
    (package := tmp_path / "share" / "my_shapes").mkdir(parents=True)
    monkeypatch.setenv("ROS_PACKAGE_PATH", str(package.parent))
    links, url = ["left_ankle_roll_link", "right_ankle_roll_link"], "package://my_shapes/shapes.yaml"
    for radius in (0.01, 0.02):
        wbik.CollisionShapes({link: np.array([[0, 0, 0, 0, 0, 0, radius]]) for link in links}).save(
            package / "shapes.yaml"
        )
        result, judge = retarget(clips / "a.bvh", robot, shapes=url), Judge(robot)
        nearest = min(np.linalg.norm(judge.pose(q, *links)[:3, 3]) for q in result.motion.q)
        assert result.quality.clearance == pytest.approx(nearest - 2 * radius)
    (clips / "more" / "b.v2.BVH").write_text("")  # it fails at once, and only after the shapes are read
    assert statuses(retarget_folder(clips / "more", robot, tmp_path / "out", shapes=url)) == ["failed"]


@pytest.mark.parametrize(
    "bad", ["#N/A,0,1,0,0,0,1,2", "#REF!," * 7 + "#REF!", "0,0,1,0,0,0,1,#DIV/0!", "###,0,1,0,0,0,1,2", "#NV"]
)
@pytest.mark.parametrize("place", [0, 1])
def test_a_row_with_a_spreadsheet_error_is_refused_and_a_comment_is_not(bad, place, tmp_path):
    rows, file = ["0,0,1,0,0,0,1,0.1  # at rest", "0,0,1,0,0,0,1,0.3"], tmp_path / "a.csv"
    file.write_text("\n".join(["# x,y,z,qx,qy,qz,qw,knee", "#made by hand", *rows]))
    assert load_motion(file).q[:, 7].tolist() == [0.1, 0.3]
    file.write_text("\n".join([*rows[:place], bad, *rows[place:]]))
    with pytest.raises(wbik.InputError, match="must be numbers"):
        load_motion(file)


def test_a_trainers_format_is_solved_at_its_rate_for_a_clip_and_a_folder(clips, tmp_path):
    outputs = ["-o", str(tmp_path / "a.mjlab.npz"), "-o", str(tmp_path / "a.npz")]
    assert main(["retarget", str(clips / "more/b.v2.BVH"), "--robot", "g1", *outputs]) == 0
    outputs = ["-o", str(tmp_path / "out"), "--format", "mjlab"]
    assert main(["retarget", str(clips / "more"), "--robot", "g1", *outputs]) == 0
    motion = load_motion(tmp_path / "a.npz")
    assert motion.fps == 50
    for name in ("a.mjlab.npz", "out/b.v2.mjlab.npz"):
        with np.load(tmp_path / name) as arrays:
            np.testing.assert_allclose(arrays["joint_pos"], motion.q[:, 7:], atol=1e-6)


def test_a_pickle_is_never_read(tmp_path):
    with pytest.raises(wbik.InputError, match="could run code"):
        load_motion(tmp_path / "motion.pkl")


def test_a_folder_goes_past_a_bad_clip(clips, robot, tmp_path, capsys):
    assert main(["retarget", str(clips), "--robot", "g1", "-o", str(tmp_path / "out"), "--jobs", "2"]) == 1
    printed = capsys.readouterr()
    assert "2 done, 0 kept from before, 1 failed" in printed.out
    assert "bad.bvh: " in printed.out
    assert "[3/3]" in printed.err
    np.testing.assert_array_equal(
        load_motion(tmp_path / "out/more/b.v2.csv").q, retarget(clips / "a.bvh", robot).motion.q
    )
    report = [json.loads(line) for line in (tmp_path / "out/report.jsonl").read_text().splitlines()]
    assert {entry["clip"]: entry["status"] for entry in report}["bad.bvh"] == "failed"


def test_a_cluster_runs_the_same_job_and_it_resumes(clips, robot, tmp_path):
    out = tmp_path / "out"
    local = {"host": "127.0.0.1", "protocol": "tcp://", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, threads_per_worker=2, processes=False, **local) as cluster:

        def run(**options):
            return statuses(retarget_folder(clips, robot, out, dask=cluster.scheduler_address, **options))

        assert run() == ["done", "failed", "done"]
        np.testing.assert_array_equal(load_motion(out / "a.csv").q, retarget(clips / "a.bvh", robot).motion.q)
        with (out / "report.jsonl").open("a") as report:
            report.write('{"clip": "cut short')
        (clips / "bad.bvh").write_text(TEXT)
        (out / "a.csv").unlink()
        assert run() == ["done", "done", "kept"]
        assert run() == ["kept"] * 3
        assert run(fps=20) == ["done"] * 3
        assert len(load_motion(out / "a.csv").q) == 11


def test_a_file_from_an_interrupted_run_with_other_options_is_not_kept(clips, robot, tmp_path, monkeypatch):
    def in_process(todo, *_):
        for name, work in todo.items():
            answer = work()
            if interrupted:  # the file is written, and its entry in the report is not
                raise KeyboardInterrupt
            yield name, answer

    monkeypatch.setattr("wbik_core.retarget.dataset._run", in_process)
    folder, out, interrupted = clips / "more", tmp_path / "out", False
    assert statuses(retarget_folder(folder, robot, out)) == ["done"]
    interrupted = True
    with pytest.raises(KeyboardInterrupt):
        retarget_folder(folder, robot, out, fps=60)
    interrupted = False
    assert statuses(retarget_folder(folder, robot, out)) == ["done"]
    assert len(load_motion(out / "b.v2.csv").q) == 16
    assert statuses(retarget_folder(folder, robot, out, smoothing=2)) == ["done"]
