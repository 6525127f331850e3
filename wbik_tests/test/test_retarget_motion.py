"""What a retargeted motion promises, judged by Pinocchio and coal."""

import re
from dataclasses import replace

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import wbik_core as wbik
from wbik_core.retarget import Clip, LiveRetargeter, load_clip, retarget
from wbik_core.retarget.human.bvh import parse_bvh
from wbik_tests.bench.retarget_human import Style, as_clip, bvh_text, hug, jump, raise_arm, walk
from wbik_tests.bench.retarget_judge import human_at, judge_of
from wbik_tests.needs import DATA, needs_data

HUMANS = {"walk": walk(2.5, turn=0.5), "jump": jump(), "hug": hug()}
CLIPS = {name: parse_bvh(bvh_text(human, Style(up="z", unit=1.0))) for name, human in HUMANS.items()}
ROBOTS = ["G1", "Talos", pytest.param("H1", marks=needs_data), pytest.param("T1", marks=needs_data)]


def checked(judge, q, human, fps=30.0, stands=None, every=3):
    verdict = judge.verdict(q, human, fps, stands)
    assert max(verdict.penetration, verdict.slip, verdict.stance_slip, verdict.hovering) < 1e-3, verdict
    assert verdict.excess == 0
    assert verdict.speed_share <= 1
    assert not any(judge.contacts(q[::every]))
    return verdict


def lowest(judge, q):
    return np.min([sole[..., 2].min(axis=1) for sole in judge.soles(q)], axis=0)


@pytest.mark.parametrize("motion", HUMANS)
@pytest.mark.parametrize("name", ROBOTS)
def test_the_promises_hold_and_it_looks_like_the_clip(name, motion):
    judge = judge_of(name)
    result = retarget(CLIPS[motion], judge.robot)
    q, quality = result.motion.q, result.quality
    verdict = checked(judge, q, human_at(CLIPS[motion], len(q)), stands=HUMANS[motion].stands[::2])
    assert verdict.error < 10
    assert not quality.faults
    assert quality.direction_error == pytest.approx(verdict.error, abs=4)  # the judge puts the joints at link origins
    assert quality.speed_share == pytest.approx(verdict.speed_share)


@needs_data
@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("G1", "cmu_02_06_bend_scoop"),
        ("G1", "fair_wave_hello"),
        ("Talos", "cmu_02_05_punch"),
        ("T1", "rokoko_mixamo_dance"),
    ],
)
def test_public_clips(name, file):
    judge, clip = judge_of(name), load_clip(DATA / "bvh" / f"{file}.bvh")
    q = retarget(clip, judge.robot).motion.q
    assert checked(judge, q, human_at(clip, len(q), first=int(file.startswith("cmu"))), every=4).error < 10


def test_the_motion_does_not_depend_on_the_number_of_threads():
    paths = []
    for threads in (1, 2):
        with threadpool_limits(threads):
            paths.append(retarget(CLIPS["walk"], judge_of("G1").robot).motion.q)
    np.testing.assert_array_equal(*paths)


def test_a_flight_stays_one_and_heels_roll():
    judge = judge_of("G1")
    result = retarget(CLIPS["jump"], judge.robot)
    heights, flying = lowest(judge, result.motion.q), ~HUMANS["jump"].stands[::2, 0]
    assert (heights[flying][1:-1] > 0.01).all()
    assert heights.max() == pytest.approx(9.81 / 32, abs=0.05)  # half a second of free fall, whatever the robot's size
    assert not result.contacts[flying][1:-1].any()

    result = retarget(CLIPS["walk"], judge.robot)
    heel = np.ptp(judge.soles(result.motion.q)[0][..., 2], axis=1)
    assert heel[result.contacts[:, 0]].max() > 0.05


def test_a_floor_that_drifts_does_not_lift_the_robot():
    judge, clip = judge_of("G1"), CLIPS["walk"]
    drift = np.linspace(0, 0.25, len(clip.positions))[:, None, None] * (0, 0, 1)
    q = retarget(replace(clip, positions=clip.positions + drift), judge.robot).motion.q
    assert lowest(judge, q).max() < 1e-3


def test_noisy_and_hurried_clips_keep_the_promises():
    judge, rng = judge_of("G1"), np.random.default_rng(0)
    for clip in CLIPS.values():
        noisy = clip.positions + rng.normal(scale=0.005, size=clip.positions.shape)
        clip = replace(clip, positions=noisy, fps=clip.fps * rng.uniform(1, 2.5))
        q = retarget(clip, judge.robot).motion.q
        checked(judge, q, human_at(clip, len(q)), stands=np.zeros((len(q), 2), bool))


@pytest.mark.parametrize("fps", [12.5, 50, 144])
def test_other_rates_interpolate(fps):
    judge, clip = judge_of("G1"), CLIPS["walk"]
    q = retarget(clip, judge.robot, fps=fps).motion.q
    assert len(q) == int(2.5 * fps) + 1
    assert checked(judge, q, human_at(clip, len(q), fps), fps, every=20).error < 5
    assert (np.abs(np.diff(q, axis=0)).max(axis=1) > 1e-3).all()


def test_the_first_frame_is_solved_wherever_the_clip_starts():
    judge, clip = judge_of("G1"), CLIPS["hug"].frames(slice(-1, None))
    clip = replace(clip, positions=clip.positions * (-1, -1, 1) + (40, -7, 3))
    q = retarget(clip, judge.robot).motion.q
    assert len(q) == 1
    q, human = np.repeat(q, 5, axis=0), np.repeat(human_at(clip, 1), 5, axis=0)
    assert checked(judge, q, human, stands=np.ones((5, 2), bool)).error < 15


@pytest.mark.parametrize("motion", HUMANS)
def test_live_keeps_the_promises_without_looking_ahead(motion):
    judge, clip = judge_of("G1"), CLIPS[motion]
    live = LiveRetargeter(judge.robot, CLIPS["hug"].frames(slice(1)))
    q = np.array([live.step(frame) for frame in clip.positions[::2]])
    stands = HUMANS[motion].stands[::2]
    assert checked(judge, q, human_at(clip, len(q)), stands=stands & np.roll(stands, 2, axis=0)).error < 10
    assert (lowest(judge, q).max() > 0.1) == (motion == "jump")


def test_live_refuses_a_bad_frame_and_goes_on_unchanged():
    frames, robot = CLIPS["hug"].positions[::2], judge_of("G1").robot
    live, twin = (LiveRetargeter(robot, CLIPS["hug"].frames(slice(1))) for _ in range(2))
    for frame in frames[:10]:
        for bad, message in ((frame * np.nan, "not finite"), (frame[1:], "shape"), (0 * frame, "times its length")):
            with pytest.raises(wbik.InputError, match=message):
                live.step(bad)
        np.testing.assert_array_equal(live.step(frame), twin.step(frame))
    assert live.contacts == [True, True]
    live.reset()
    assert live.step(frames[0] + (5, 0, 0))[0] > 3


def test_a_walk_is_smooth_even_from_a_noisy_capture():
    robot, clip = judge_of("G1").robot, CLIPS["walk"]
    noisy = clip.positions + np.random.default_rng(0).normal(scale=0.004, size=clip.positions.shape)
    for each in (clip, replace(clip, positions=noisy)):
        figures = wbik.check_motion(retarget(each, robot, fps=50).motion, robot).figures
        assert 0.3 < figures["ground_force"].min() < figures["ground_force"].max() < 1.8
        assert figures["acceleration"].max() < 150


def test_acceleration_limits_hold_with_the_contacts(tmp_path):
    judge, entry = judge_of("G1"), "{has_acceleration_limits: true, max_acceleration: 20}"
    (tmp_path / "l.yaml").write_text(
        "joint_limits:" + "".join(f"\n  {name}: {entry}" for name in judge.robot.joint_names)
    )
    q = retarget(CLIPS["walk"], wbik.Robot.from_urdf("g1", base="floating", limits=tmp_path / "l.yaml")).motion.q
    checked(judge, q, human_at(CLIPS["walk"], len(q)), every=20)
    assert 15 < np.abs(np.diff(q[:, 7:], 2, axis=0)).max() * 30**2 <= 20


def test_a_long_clip_has_no_seams(monkeypatch):
    monkeypatch.setattr("wbik_core.retarget.tracking.optimizer.WINDOW", 40)
    judge, clip = judge_of("G1"), as_clip(walk(5.0, turn=0.3))
    q = retarget(clip, judge.robot).motion.q
    checked(judge, q, human_at(clip, len(q)), every=30)
    assert np.abs(np.diff(q[:, 7:], 2, axis=0)).max() * 30**2 < 150


@pytest.mark.parametrize("order", [1, -1])
def test_arms_that_circle_overhead_end_as_they_began(order):
    clip = CLIPS["hug"].frames(slice(1))
    keys = np.array([(0, 0.2, -1), (0, 0.2, -1), (0, 1, 0), (0, 0.15, 1), (1, 0.15, 0), (0, 0.2, -1), (0, 0.2, -1)])
    upper = np.column_stack([np.interp(np.arange(181) / 30, range(7), key[::order]) for key in keys.T])
    upper /= np.linalg.norm(upper, axis=1, keepdims=True)
    lower = upper + 0.4 * np.cross(upper, (0, 1, 0)) + 0.4 * np.abs(upper[:, 1:2]) * (1, 0, 0)
    positions, body = np.repeat(clip.positions, len(upper), axis=0), clip.names.index
    for side, mirror in (("Left", (1, 1, 1)), ("Right", (1, -1, 1))):
        elbow = positions[:, body(side + "ForeArm")] = positions[:, body(side + "Arm")] + 0.28 * upper * mirror
        for name, reach in (("Hand", 0.25), ("Hand_end", 0.33)):
            positions[:, body(side + name)] = elbow + reach * lower * mirror
    result = retarget(replace(clip, positions=positions, rotations=None, fps=30), judge_of("G1").robot)
    np.testing.assert_allclose(result.motion.q[-1], result.motion.q[0], atol=0.15)
    assert result.quality.direction_error < 6


def test_knees_and_elbows_bend_the_right_way_under_placeholder_limits():
    robot = judge_of("G1").robot
    text = re.sub(r'lower="[^"]*" upper="[^"]*"', 'lower="-3.14" upper="3.14"', robot.description.text)
    loose = wbik.Robot.from_string(re.sub(r"<(visual|collision)>.*?</\1>", "", text, flags=re.S), base="floating")
    columns = [7 + robot.joint_index(f"left_{name}_joint") for name in ("knee", "elbow")]
    found, wanted = (retarget(CLIPS["walk"], each).motion.q[:, columns] for each in (loose, robot))
    np.testing.assert_allclose(found, wanted, atol=0.25)


@pytest.mark.parametrize("how", ["asked", "no legs", "no legs or names", "fixed robot"])
def test_an_upper_body_alone(how):
    judge, clip = judge_of("G1"), as_clip(raise_arm())
    robot, human = judge.robot, human_at(clip, 61)
    if how.startswith("no legs"):
        kept = [index for index, name in enumerate(clip.names) if not re.search("Leg|Foot|Toe", name)]
        names = None if "names" in how else [clip.names[index] for index in kept]
        clip = Clip(clip.positions[:, kept], clip.fps, names, [-1, *map(kept.index, clip.parents[kept][1:])])
    if how == "fixed robot":
        pattern = r'<(link|joint) name="\w*(hip|knee|ankle)\w*".*?</\1>|<(visual|collision)>.*?</\3>'
        robot = wbik.Robot.from_string(re.sub(pattern, "", robot.description.text, flags=re.S), base="floating")
    result = retarget(clip, robot, upper_body=how == "asked")
    q = np.tile(judge.robot.configuration(), (61, 1))
    q[:, [*range(7), *(7 + judge.robot.joint_index(name) for name in robot.joint_names)]] = result.motion.q
    assert not np.ptp(q[:, :19], axis=0).any()
    ours, theirs = (np.diff(joints[:, :, 3:6], axis=2) for joints in (judge.positions(q), human))
    cosines = np.sum(ours * theirs, axis=3) / np.linalg.norm(ours, axis=3) / np.linalg.norm(theirs, axis=3)
    assert cosines.min() > np.cos(np.radians(10))
    assert not result.quality.faults


def test_a_readers_notes_are_printed_and_cost_no_frame():
    result = retarget(replace(CLIPS["hug"].frames(slice(9)), notes=["a remark"]), judge_of("G1").robot)
    assert len(result.motion.q) == 5
    assert "a remark" in result.mapping.notes
