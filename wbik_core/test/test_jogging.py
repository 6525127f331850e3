"""Twists alone as goals, judged by Pinocchio."""

import numpy as np
import pytest
from rig import G1, HAND, PANDA, Rig

import wbik_core as wbik
from wbik_core.testing import pose_error


def jog(rig, twist, seconds, frame="", link="panda_hand", reference=None):
    """Sends the twist at 50 Hz, and returns the tool's poses."""
    poses = []
    for _ in range(round(seconds / 0.02)):
        if twist is not None:
            rig.send(wbik.Goal("hand", twist=twist, frame=frame))
        rig.run(0.02)
        poses.append(rig.pose(link, reference))
    return np.array(poses)


@pytest.mark.parametrize("halts", [False, True])
@pytest.mark.parametrize("frame", ["", "panda_hand"])
def test_a_twist_moves_the_tool_in_its_frame_until_it_times_out(frame, halts):
    rig = Rig(PANDA, {"jog": {"halt_at_limits": halts}})
    start, velocity = rig.pose("panda_hand"), np.array([0.06, -0.08, 0.03])
    poses = jog(rig, [*velocity, 0, 0, 0], 1.0, frame)
    expected = start[:3, :3] @ velocity if frame else velocity
    np.testing.assert_allclose((poses[-1] - poses[24])[:3, 3] / 0.5, expected, atol=2e-3)
    assert pose_error(poses[-1], start)[1] < 5e-3
    after = jog(rig, None, 1.2)
    assert np.linalg.norm((after[-1] - poses[-1])[:3, 3]) < 0.26 * np.linalg.norm(velocity)
    assert max(pose_error(after[-1], after[-10])) < 1e-4
    assert not rig.status().tasks["hand"].has_goal
    assert rig.peak_acceleration() < 10.001


@pytest.mark.parametrize("seed", range(4))
def test_the_tool_halts_on_its_line_and_comes_back(seed):
    direction = np.random.default_rng(seed).normal(size=3)
    direction /= np.linalg.norm(direction)
    strayed = {}
    for halts in (False, True):
        rig = Rig(PANDA, {"jog": {"halt_at_limits": halts}, "rate": 100})
        start = rig.pose("panda_hand")
        path = (jog(rig, [*0.15 * direction, 0, 0, 0], 9.0) - start)[:, :3, 3]
        strayed[halts] = np.linalg.norm(np.cross(path, direction), axis=1).max()
    assert strayed[True] < 0.005 < strayed[False]
    assert np.linalg.norm(path[-1] - path[-25]) < 2e-3
    assert "hand is held back by a limit" in rig.status().reason
    back = (jog(rig, [*-0.1 * direction, 0, 0, 0], 1.5) - start)[-1, :3, 3]
    assert (path[-1] - back) @ direction > 0.08


def test_a_point_is_jogged_in_its_reference_and_a_pose_goal_takes_over():
    tasks = G1["tasks"] | {"hand": {"type": "position", "link": HAND, "reference": "torso_link", "priority": 2}}
    rig = Rig(G1 | {"tasks": tasks})
    start = rig.pose(HAND, "torso_link")
    moved = jog(rig, [0, 0, 0.1, 1, 1, 1], 1.0, "torso_link", HAND, "torso_link")[-1] - start
    np.testing.assert_allclose(moved[:3, 3], (0, 0, 0.096), atol=4e-3)
    rig.send(wbik.Goal("hand", start[:3, 3], frame="torso_link"))
    rig.run(1.5)
    assert pose_error(rig.pose(HAND, "torso_link"), start)[0] < 1e-3


@pytest.mark.parametrize(
    ("goal", "why"),
    [
        (wbik.Goal("hand", twist=[np.nan] * 6), "twist is not finite"),
        (wbik.Goal("hand", twist=[0.1] * 6, frame="nowhere"), "unknown frame"),
        (wbik.Goal("hand", twist=[0.1] * 6, stamp=99.0), "lifetime was over"),
        (wbik.Goal("com", twist=[0.1] * 6), "takes a twist alone"),
    ],
)
def test_a_bad_twist_is_refused_by_name(goal, why):
    with pytest.raises(wbik.InputError, match=why):
        Rig(G1).send(goal)
