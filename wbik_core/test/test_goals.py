"""Goals: their frames, their timing and their refusal."""

import numpy as np
import pytest
from rig import FEET, G1, HAND, PANDA, Rig

import wbik_core as wbik
from wbik_core import Goal
from wbik_core.control.goals import Action
from wbik_core.control.status import State
from wbik_core.testing import pose_error
from wbik_core.transforms import quaternion_of

DOWN = (1, 0, 0, 0)


def goal_at(pose, **fields):
    return Goal("hand", pose[:3, 3], quaternion_of(pose), **fields)


def hand_in_world(rig):
    """The world of planted feet: on the ground between the soles."""
    soles = [rig.pose(foot) @ wbik.make_pose((0.035, 0, -0.035)) for foot in FEET]
    origin = soles[0].copy()
    origin[:3, 3] = (soles[0][:3, 3] + soles[1][:3, 3]) / 2
    return np.linalg.inv(origin) @ rig.pose(HAND)


def test_the_world_is_on_the_ground_between_the_soles():
    rig = Rig(G1)
    target = wbik.make_pose((0.3, 0.25, 0.6))
    rig.send(goal_at(target))
    rig.run(4)
    assert max(pose_error(hand_in_world(rig), target)) < 1e-4
    np.testing.assert_allclose(rig.controller.measured_base(rig.now), rig.status().base, atol=1e-4)


def test_a_goal_in_a_link_is_fixed_in_the_world_when_it_arrives():
    rig = Rig(G1)
    expected = hand_in_world(rig) @ wbik.make_pose((0.1, 0, -0.1))
    rig.send(Goal("hand", (0.1, 0, -0.1), (0, 0, 0, 1), frame=f"/{HAND}"))
    rig.run(3)
    assert max(pose_error(hand_in_world(rig), expected)) < 1e-4


@pytest.mark.parametrize("frame", ["torso_link", "world"])
def test_only_a_goal_in_the_tasks_reference_moves_with_it(frame):
    rig = Rig(G1, {"tasks.hand.reference": "torso_link"})

    def where():
        return hand_in_world(rig) if frame == "world" else rig.pose(HAND, frame)

    start, torso = where(), rig.pose("torso_link", FEET[0])
    rig.send(goal_at(start, frame=frame), Goal("posture", joints={"waist_yaw_joint": 0.5}))
    rig.run(4)
    assert pose_error(rig.pose("torso_link", FEET[0]), torso)[1] > 0.2
    assert max(pose_error(where(), start)) < 1e-4


def test_an_outside_frame_and_its_loss():
    stamp = [100.0]

    def lookup(frame):
        if frame != "table":
            raise wbik.WbikError("no such frame")
        return wbik.make_pose((0.4, 0, 0.3), (0, 0, 1, 1)), stamp[0]

    rig = Rig(PANDA, lookup=lookup)
    rig.send(Goal("hand", (0.1, 0, 0.1), DOWN, frame="table"))
    rig.run(3)
    np.testing.assert_allclose(rig.pose("panda_hand")[:3, 3], (0.4, 0.1, 0.4), atol=1e-5)
    with pytest.raises(wbik.WbikError, match="'table' is stale"):
        rig.send(Goal("hand", (0, 0, 0), DOWN, frame="table"))


def test_odometry_carries_goals_into_the_model_and_its_loss_holds():
    rig = Rig(G1, {"base.source": "odometry"}, start=False)
    placed = wbik.make_pose((3, -2, 0.035), (0, 0, 1, 1))  # of the left foot

    def odometry():
        rig.controller.measure_base(rig.now, placed @ rig.pose("pelvis", FEET[0]), frame="world", link="pelvis")

    rig.run(0.1)
    assert "odometry" in rig.controller.reason
    rig.run(0.1, odometry)
    rig.controller.enable(rig.now)
    target, stance = placed @ rig.pose(HAND, FEET[0]) @ wbik.make_pose((0.05, 0, 0.1)), rig.pose(*FEET)
    rig.send(goal_at(target))
    placed[0, 3] += 0.03  # the estimate shifts
    rig.run(3, odometry)
    assert max(pose_error(placed @ rig.pose(HAND, FEET[0]), target)) < 1e-4
    assert max(pose_error(rig.pose(*FEET), stance)) < 2e-5
    rig.run(1.5)
    assert (rig.controller.state, rig.controller.reason) == (State.HOLDING, "the odometry is stale")


def test_a_base_from_tf():
    base = wbik.make_pose((1, 2, 0), (0, 0, 1, 0))
    rig = Rig(PANDA, {"base.source": "tf"}, lookup=lambda frame: (base, 0.0))
    rig.send(Goal("hand", (0.6, 2.1, 0.4), (0, 1, 0, 0)))
    rig.run(3)
    np.testing.assert_allclose(rig.pose("panda_hand")[:3, 3], (0.4, -0.1, 0.4), atol=1e-5)


@pytest.mark.parametrize(
    ("goal", "message"),
    [
        (Goal("hand", (np.nan, 0, 0), DOWN), "goal for 'hand'.*not finite"),
        (Goal("hand", (0, 0, 0), (0, 0, 0, 0)), "goal for 'hand'.*quaternion.*zero"),
        (Goal("hand", (1e300, 0, 0), DOWN), "number over"),
        (Goal("hand", (0, 0, 0), DOWN, twist=(np.inf,) * 6), "twist"),
        (Goal("hand", (0, 0, 0), DOWN, frame="panda_lnk0"), "unknown frame 'panda_lnk0'.*did you mean"),
        (Goal("hand", (0, 0, 0), DOWN, stamp=99.0, lifetime=0.5), "lifetime"),
        (Goal("hnad", (0, 0, 0), DOWN), "unknown task 'hnad'"),
        (Goal("hand", action=9), "unknown action"),
        (Goal("posture", joints={"elbow": 0.0}), "goal for 'posture'.*'elbow'"),
        (Goal("posture", joints={"panda_joint1": np.nan}), "not finite"),
    ],
)
def test_a_bad_goal_is_refused_by_name_with_its_companions_and_the_last_good_one_stands(goal, message):
    rig = Rig(PANDA)
    rig.send(Goal("hand", (0.4, 0.1, 0.5), DOWN))
    with pytest.raises(wbik.WbikError, match=message):
        rig.send(Goal("hand", (0.2, -0.3, 0.5), DOWN), goal)
    rig.run(2)
    np.testing.assert_allclose(rig.pose("panda_hand")[:3, 3], (0.4, 0.1, 0.5), atol=1e-5)
    assert rig.status().refused == 1


def test_enabling_drops_old_goals():
    rig = Rig(PANDA)
    rig.send(Goal("hand", (0.5, 0.3, 0.3), DOWN))
    rig.run(0.2)
    rig.controller.disable()
    stopped = rig.run(1)[-1]
    rig.controller.enable(rig.now)
    assert np.abs(rig.run(1) - stopped).max() < 1e-9


def test_a_task_stops_where_it_is_when_its_goal_times_out():
    rig = Rig(PANDA, {"tasks.hand.goal_timeout": 0.5, "tasks.hand.max_speed": 0.1})
    start = rig.pose("panda_hand")
    rig.send(goal_at(wbik.make_pose((0, 0.4, 0)) @ start))
    rig.run(3)
    assert pose_error(rig.pose("panda_hand"), start)[0] == pytest.approx(0.05, abs=0.005)
    assert not rig.status().tasks["hand"].has_goal


def test_switching_a_task_off_and_on():
    rig = Rig(PANDA)
    rig.send(Goal("hand", action=Action.DISABLE), Goal("posture", joints={"panda_joint1": 0.5}))
    assert rig.run(3)[-1, 0] == pytest.approx(0.5, abs=1e-3)
    held = rig.pose("panda_hand")
    rig.send(Goal("hand", action=Action.ENABLE), Goal("posture", joints={"panda_joint1": 0.0}))
    rig.run(2)
    assert max(pose_error(rig.pose("panda_hand"), held)) < 1e-4


@pytest.mark.parametrize(("twist", "most_lag"), [(None, 0.005), ((0, 0.1, 0, 0, 0, 0), 0.001)])
def test_a_slow_stream_of_goals_gives_a_steady_speed(twist, most_lag):
    rig = Rig(PANDA)
    start, began, path = rig.pose("panda_hand"), rig.now, []
    for _ in range(100):
        rig.send(goal_at(wbik.make_pose((0, 0.1 * (rig.now - began), 0)) @ start, twist=twist))
        rig.run(0.02, each=lambda: path.append(rig.pose("panda_hand")[1, 3]))
    np.testing.assert_allclose(np.diff(path[200:]) / rig.dt, 0.1, rtol=0.05)
    assert abs(0.2 - (rig.pose("panda_hand")[1, 3] - start[1, 3])) < most_lag
