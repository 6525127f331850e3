"""Finger retargeting, judged by Pinocchio and Coal."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import wbik_core as wbik
from wbik_core.retarget import HandRetargeter, load_clip, retarget
from wbik_core.retarget.hands.keypoints import clip_keypoints, wrist_axes
from wbik_core.testing import Judge
from wbik_tests.hands import HANDS, HandJudge, gestures, keypoints_of
from wbik_tests.needs import DATA, needs_data

OPEN = keypoints_of(np.zeros((5, 3)))


@cache
def run():
    return gestures(12, seed=7)


def settled(hand, keypoints):
    return [hand.step(keypoints) for _ in range(10)][-1]


@pytest.mark.parametrize("name", HANDS)
def test_pinches_close_and_fingers_never_overlap(name):
    robot = wbik.Robot.from_urdf(HANDS[name][0])
    hand = HandRetargeter(robot, wrist=HANDS[name][1])
    judge, indices = HandJudge(*HANDS[name], hand.fingertips), [robot.joint_index(joint) for joint in hand.joint_names]
    keypoints, pinched = run()
    order = np.r_[np.arange(len(keypoints)), np.random.default_rng(0).integers(len(keypoints), size=100)]  # then leaps
    for count, frame in enumerate(order):
        joints = hand.step(keypoints[frame])
        assert (robot.limits.lower[indices] <= list(joints.values())).all()
        assert (robot.limits.upper[indices] >= list(joints.values())).all()
        if count % 2:
            overlap, gap = judge.contact(joints, pinched[frame])
            assert overlap < 1e-3
            assert gap < 3e-3 or count >= len(keypoints)
    assert judge.contact(settled(hand, OPEN), 1)[1] > 0.04
    assert hand.side == "right"


def test_no_finger_stays_curled_in_a_hand_that_opens_after_leaps():
    hand = HandRetargeter(wbik.Robot.from_urdf(HANDS["Ability"][0]), wrist=HANDS["Ability"][1])
    keypoints, rng, opened = run()[0], np.random.default_rng(0), settled(hand, OPEN)
    for _ in range(60):
        for frame in rng.integers(len(keypoints), size=30):
            hand.step(keypoints[frame])
        assert settled(hand, OPEN) == pytest.approx(opened, abs=0.1)


def test_each_finger_follows_its_own():
    hand = HandRetargeter(*HANDS["Allegro"])
    judge = HandJudge(*HANDS["Allegro"], hand.fingertips)
    assert list(hand.fingertips) == ["link_15.0", "link_3.0", "link_7.0", "link_11.0"]
    for finger in (1, 2, 3):
        before, angles = judge.tips(settled(hand, OPEN)), np.zeros((5, 3))
        angles[finger] = 0, 0.5, 0.7
        moved = np.linalg.norm(judge.tips(settled(hand, keypoints_of(angles))) - before, axis=1)
        assert moved[finger] > 0.08
        assert np.delete(moved, finger).max() < 0.005


def test_the_frame_size_side_and_layout_of_the_keypoints_do_not_matter():
    keypoints = run()[0][45]
    expected = list(settled(HandRetargeter(*HANDS["Dex3"]), keypoints).values())
    webxr = np.insert(keypoints, [5, 9, 13, 17], 0.01, axis=0)
    moved = 0.8 * Rotation.random(random_state=1).apply(keypoints) + (3, -2, 1)
    for variant in (moved, keypoints * (1, -1, 1), webxr, np.vstack([keypoints[9] / 2, webxr]), keypoints.tolist()):
        np.testing.assert_allclose(list(settled(HandRetargeter(*HANDS["Dex3"]), variant).values()), expected, atol=1e-3)
    left = HandRetargeter(HANDS["Dex3"][0], "left_wrist_yaw_link")
    assert left.side == "left"
    np.testing.assert_allclose(np.abs(list(settled(left, keypoints).values())), np.abs(expected), atol=0.1)


@pytest.mark.parametrize(
    ("name", "wrist", "jaws"),
    [
        ("panda", "panda_hand", ("panda_leftfinger", "panda_rightfinger")),
        ("pr2", "r_gripper_palm_link", ("r_gripper_l_finger_tip_link", "r_gripper_r_finger_tip_link")),
    ],
)
def test_a_gripper_opens_with_the_thumb_and_the_index(name, wrist, jaws):
    robot = wbik.Robot.from_urdf(name)
    hand, judge = HandRetargeter(robot, wrist), Judge(robot)
    keypoints, pinched = run()

    def opening(joints):
        return np.linalg.norm(judge.pose(robot.configuration(joints), *jaws)[:3, 3])

    openings = np.array([opening(hand.step(frame)) for frame in keypoints[::3]])
    assert np.corrcoef(openings, np.linalg.norm(keypoints[::3, 8] - keypoints[::3, 4], axis=1))[0, 1] > 0.95
    assert opening(hand.step(keypoints[pinched == 1][0])) == pytest.approx(opening(hand.close(1.0)))
    assert opening(hand.close(0.0)) > opening(hand.close(1.0)) + 0.07


def test_velocity_limits_and_locks_hold():
    hand = HandRetargeter(wbik.Robot.from_urdf(HANDS["Allegro"][0], locked="joint_0.0"), "palm_link")
    path = [list(hand.step(frame, 0.01, max_velocity=2.0).values()) for frame in run()[0][::10]]
    assert np.abs(np.diff(path, axis=0)).max() == pytest.approx(0.02)
    assert "joint_0.0" not in hand.joint_names


@pytest.mark.parametrize(
    ("keypoints", "why"),
    [(OPEN[:20], "shape"), (OPEN * np.nan, "not finite"), (OPEN * 1e3, "in metres"), (OPEN * (1, 0, 0), "no hand")],
)
def test_bad_keypoints_are_refused_and_change_nothing(keypoints, why):
    hand, other = HandRetargeter(*HANDS["Dex3"]), HandRetargeter(*HANDS["Dex3"])
    with pytest.raises(wbik.InputError, match=why):
        hand.step(keypoints)
    assert hand.step(OPEN) == other.step(OPEN)


def test_a_link_without_fingers_is_refused():
    with pytest.raises(wbik.ModelError, match="carries 0 joints"):
        HandRetargeter("g1", "left_wrist_yaw_link")


@needs_data
def test_offline_retargeting_follows_a_clips_fingers():
    clip = load_clip(DATA / "bvh" / "rokoko_mixamo_dance.bvh").frames(slice(100, 200))
    robot = wbik.Robot.from_urdf(HANDS["Dex3"][0], base="floating")
    fist = np.array(clip.positions)
    for finger in ("Index", "Middle"):  # the right hand's curl onto their knuckles as the clip goes on
        bodies = [clip.names.index(f"RightHand{finger}{joint}") for joint in ("1", "2", "3", "3_end")]
        axis = wrist_axes(clip_keypoints(clip, "RightHand"), "right")[:, :, 1] * np.linspace(0, 0.9, len(fist))[:, None]
        for joint, body in enumerate(bodies[:-1]):
            for later in bodies[joint + 1 :]:
                fist[:, later] = fist[:, body] + Rotation.from_rotvec(axis).apply(fist[:, later] - fist[:, body])
    result = retarget(replace(clip, positions=fist), robot)
    bends = {
        side: sum(
            np.abs(result.motion.q[:, 7 + robot.joint_index(f"{side}_hand_index_{joint}_joint")]) for joint in (0, 1)
        )
        for side in ("left", "right")
    }
    assert bends["right"][-1] > bends["right"][0] + 1.0
    assert np.ptp(bends["left"]) < 0.5
    assert "14 joints follow the human's fingers" in result.mapping.notes
    assert not any("stay at rest" in note for note in result.mapping.notes)
