"""What a retargeted motion promises, judged by Pinocchio and coal."""

from dataclasses import replace

import numpy as np
import pytest

import wbik_core as wbik
from wbik_core.retarget import LiveRetargeter, load_clip, retarget
from wbik_core.retarget.human.bvh import parse_bvh
from wbik_tests.bench.retarget_human import Style, bvh_text, hug, jump, walk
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
