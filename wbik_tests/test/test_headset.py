"""Teleoperation from a head and two hands, on an ideal robot that Pinocchio measures, and as nodes over DDS."""

import numpy as np
import pytest
from geometry_msgs.msg import PoseArray, PoseStamped, TransformStamped, TwistStamped
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import Joy
from std_msgs.msg import String
from trajectory_msgs.msg import JointTrajectory

import wbik_core as wbik
from wbik_bringup.plan import NodePlan, find_config, plan_nodes
from wbik_core.cli import main
from wbik_core.control.world import mean_pose
from wbik_core.retarget import HeadsetTeleoperator, Reading, TrackerRecorder, load_motion, load_recording, replay
from wbik_core.retarget.teleop.filtering import PoseFilter
from wbik_core.retarget.teleop.headset import FROM_OPENXR
from wbik_core.testing import Judge, pose_error
from wbik_core.transforms import make_pose
from wbik_ros.description import LATCHED
from wbik_ros.messages import pose_message, transform_message
from wbik_tests.bench.retarget_human import Style, bvh_text, raise_arm
from wbik_tests.graph import Rig
from wbik_tests.hands import gestures
from wbik_tests.needs import needs

RATE = 60
BRISK = {"rate": 100, "limits": {"max_velocity": 4.0, "max_acceleration": 40.0}}
WRISTS = {"left": (0.2, 0.14, 0.63), "right": (0.2, -0.14, 0.63)}  # in the operator's height


def pose(position, rotation_vector=(0, 0, 0)):
    return make_pose(position, Rotation.from_rotvec(rotation_vector).as_quat())


def ease(time, start, length=1.0):
    return (1 - np.cos(np.pi * np.clip((time - start) / length, 0, 1))) / 2


def session(seconds, change=lambda time, part, pose: pose, height=1.75, room=None, extra=()):
    """An operator who stands with bent elbows and engages at 1 s. `change` moves a part, or drops it with None."""
    readings = [Reading(1.0, "clutch", side, True) for side in WRISTS]
    for time in np.arange(0, seconds, 1 / RATE):
        for part, place in {"head": (0, 0, 0.936), **WRISTS}.items():
            if (seen := change(time, part, pose(np.multiply(place, height)))) is not None:
                readings.append(Reading(time, "pose", part, seen if room is None else room(seen)))
    return sorted([*readings, *extra], key=lambda reading: reading.time)


class Run:
    def __init__(self, robot, readings, parameters=BRISK, **settings):
        self.teleop = HeadsetTeleoperator.from_config(find_config(robot), parameters, **{"fingers": False} | settings)
        self.controller, self.ticks = self.teleop.controller, list(replay(readings, self.teleop))
        self.robot = self.controller.robot
        self.judge = Judge(self.robot)

    def pose(self, time, link="right"):
        tick = self.ticks[min(round(time / self.controller.solver.dt), len(self.ticks) - 1)]
        q = self.robot.configuration(dict(zip(self.robot.joint_names, tick.joints, strict=True)), base_pose=tick.base)
        return self.judge.pose(
            q, self.controller.solver.tasks[self.teleop.tasks[link]].link if link in WRISTS else link
        )

    def moved(self, start, end, link="right"):
        return (self.pose(end, link) - self.pose(start, link))[:3, 3]


def lift(time, part, seen):
    """The right hand rises and rolls from 1.5 to 2.5 s."""
    share = ease(time, 1.5) * (part == "right")
    return pose(seen[:3, 3] + share * np.array([-0.02, -0.03, 0.1]), (0.3 * share, 0, 0))


@pytest.mark.parametrize("robot", ["g1", "g1_upper_body", "talos", "tiago_dual", "panda"])
def test_engaging_moves_nothing_and_then_the_hand_follows(robot):
    run = Run(robot, session(3.2, lift))
    assert max(pose_error(run.pose(0.5), run.pose(1.5))) < 2e-3
    np.testing.assert_allclose(run.moved(0.5, 3.2), run.teleop.scale * np.array([-0.02, -0.03, 0.1]), atol=3e-3)
    turn = Rotation.from_matrix(run.pose(3.2)[:3, :3] @ run.pose(0.5)[:3, :3].T).as_rotvec()
    np.testing.assert_allclose(turn, (0.3, 0, 0), atol=0.03)
    assert not run.controller.refused


def test_the_operators_size_place_and_axes_do_not_matter():
    def scaled(height):
        return lambda time, part, seen: pose(seen[:3, 3] + (0, 0, 0.06 * height * ease(time, 1.5) * (part == "right")))

    def openxr(seen):
        return FROM_OPENXR.T @ pose((3, -2, 0), (0, 0, 2.5)) @ seen @ FROM_OPENXR

    short = Run("g1", session(3.5, scaled(1.5), 1.5), align=True)
    tall = Run("g1", session(3.5, scaled(2.0), 2.0, openxr), align=True, axes="openxr")
    assert (short.teleop.operator.height, tall.teleop.operator.height) == pytest.approx((1.5, 2.0))
    assert max(pose_error(short.pose(3.5), tall.pose(3.5))) < 2e-3
    assert max(np.linalg.norm(short.moved(time, time + 0.1)) for time in np.arange(0.9, 3, 0.1)) < 0.06
    elbow, shoulder = (short.pose(3.5, f"right_{link}_link")[:3, 3] for link in ("elbow", "shoulder_roll"))
    assert elbow[2] < shoulder[2] - 0.12


def test_a_released_hand_stays_and_goes_on_from_there():
    def reach(time, part, seen):
        return pose(
            seen[:3, 3]
            + (0, 0, 0.08 * (ease(time, 1.2, 0.5) - ease(time, 2.2, 0.5) + ease(time, 3.2, 0.5)) * (part != "head"))
        )

    run = Run(
        "g1_upper_body",
        session(4.2, reach, extra=[Reading(2.0, "clutch", "right", False), Reading(3.0, "clutch", "right", True)]),
    )
    assert np.linalg.norm(run.moved(2.0, 3.2)) < 2e-3
    assert run.moved(1, 4.2)[2] == pytest.approx(2 * run.moved(1, 4.2, "left")[2], abs=3e-3)


@pytest.mark.parametrize("fault", ["dropout", "jump", "nan", "late", "spike"])
def test_a_fault_holds_that_hand_and_resuming_is_smooth(fault):
    def faulty(time, part, seen):
        seen = pose(seen[:3, 3] + (0, 0, 0.15 * ease(time, 1.2, 1.5) * (part != "head")))
        if part != "right" or not 1.7 < time < (1.72 if fault == "spike" else 2.2):
            return seen
        return {"nan": seen * np.nan, "jump": pose((0.5, 0, 0.5)), "spike": pose((1, 1, 1))}.get(fault)

    late = [Reading(time, "pose", "right", pose((0.3, -0.2, 1.4)), time - 0.3) for time in np.arange(1.7, 2.2, 0.02)]
    run = Run("g1_upper_body", session(3.6, faulty, extra=late * (fault == "late")))
    if fault != "spike":
        assert np.linalg.norm(run.moved(1.9, 2.2)) < 2e-3 < 0.02 < run.moved(1.9, 2.2, "left")[2]
    assert max(np.linalg.norm(run.moved(time, time + 0.02)) for time in np.arange(1, 3.5, 0.02)) < 0.008
    if fault != "jump":  # after which the hand is engaged anew
        assert run.moved(1, 3.6)[2] == pytest.approx(run.moved(1, 3.6, "left")[2], abs=2e-3)
    refusals = {text for tick in run.ticks for text in tick.refusals}
    assert refusals == {"nan": {"the right pose: it is not finite"}, "late": {"the right pose: it is 300 ms late"}}.get(
        fault, set()
    )


def test_the_filter_quiets_a_still_hand_and_does_not_lag_a_moving_one():
    rng, times = np.random.default_rng(0), np.arange(1, 5, 1 / 90)
    for amplitude, bound in ((0.0, 0.8e-3), (0.2, 1.5e-3)):
        track, errors = PoseFilter(0.1), []
        for time in times:
            true = np.array([amplitude * np.sin(4 * time), 0, 0])
            track.add(time, pose(true + rng.normal(0, 1e-3, 3)))
            errors.append(track.at(time)[:3, 3] - true)
        assert np.std(errors[30:], axis=0).max() < bound


def test_the_head_drives_crouch_lean_and_gaze():
    def stoop(time, part, seen):
        share = ease(time, 1.2)
        return pose(seen[:3, 3] + share * np.array([0.15, 0, -0.2]), (0, 0, 0.6 * share * (part == "head")))

    run = Run("g1", session(4.0, stoop))
    assert run.moved(1, 4, "left_shoulder_roll_link")[2] == pytest.approx(-0.2 * run.teleop.scale, abs=0.03)
    assert 0.2 < run.pose(4, "torso_link")[0, 2] < 0.5
    assert np.linalg.norm(run.moved(1, 4, "left_ankle_roll_link")) < 1e-3
    simulation = wbik.Simulation(
        run.robot,
        run.robot.configuration(
            dict(zip(run.robot.joint_names, run.ticks[0].joints, strict=True)), base_pose=run.ticks[0].base
        ),
    )
    for tick in run.ticks:
        simulation.step(tick.joints, 0.01)
    assert simulation.q[2] == pytest.approx(run.ticks[-1].base[2, 3], abs=0.03)
    run = Run("tiago_dual", session(4.0, lambda time, part, seen: stoop(time, part, seen) if part == "head" else seen))
    gaze = (run.pose(4, "head_2_link") @ np.linalg.inv(run.pose(0, "head_2_link")))[:3, 0]
    assert np.arctan2(gaze[1], gaze[0]) == pytest.approx(0.6, abs=0.05)
    assert run.moved(1, 4, "torso_lift_link")[2] < -0.02  # where its shoulders near the column


def test_an_operator_who_walks_away_does_not_drag_the_hands():
    run = Run(
        "g1",
        session(5.0, lambda time, _, seen: pose((2 * ease(time, 1.2, 3), 0, 0), (0, 0, 2 * ease(time, 1.2, 3))) @ seen),
    )
    assert np.linalg.norm(run.moved(1, 5)) < 0.2


def test_the_stick_drives_a_base_with_its_hands_and_times_out():
    stick = [Reading(time, "stick", "", (1.0, 1.0, 0.5)) for time in np.arange(1.5, 4.0, 0.05)]
    run = Run("tiago_dual", session(7.0, extra=[Reading(1.2, "clutch", "left", False), *stick]))
    base = run.pose(7, "base_footprint")
    assert base[0, 3] > 0.3
    assert base[1, 0] > 0.4
    assert np.linalg.norm(run.moved(6.5, 7, "base_footprint")) < 2e-3
    for side in WRISTS:
        assert pose_error(np.linalg.inv(base) @ run.pose(7, side), run.pose(0.5, side))[0] < 0.01
    asked = [tick.command.velocity for tick in Run("g1_upper_body", session(5.5, extra=stick)).ticks]
    np.testing.assert_allclose(
        [asked[300], [each for each in asked if each is not None][-1]], [(0.3, 0.3, 2 / 9), (0, 0, 0)]
    )
    assert asked[100] is asked[-1] is None


def test_fingers_and_triggers_close_a_gripper_while_it_is_engaged():
    keypoints, pinched = gestures(2, seed=0, fingers=1)
    pinch = [Reading(time, "keypoints", "right", keypoints[pinched == 1][0]) for time in np.arange(0, 2, 1 / 30)]
    triggers = [Reading(1.1, "trigger", "right", 0.0), Reading(2.5, "trigger", "right", 0.5)]
    opening = [
        tick.joints[-1] for tick in Run("panda", session(3.0, extra=[*pinch[-12:], *triggers]), fingers=True).ticks
    ]
    assert [opening[index] for index in (100, 150, 199, 290)] == pytest.approx([0, 0.04, 0, 0.02], abs=1e-3)


def test_bad_input_is_refused_by_name():
    teleop = HeadsetTeleoperator.from_config("g1_upper_body.yaml")
    for call, why in (
        (lambda: teleop.set_pose(0.0, "lft", np.eye(4)), "did you mean 'left'"),
        (lambda: teleop.set_pose(0.0, "head", [0, 0, 1]), "the head pose: it must be 4x4"),
        (lambda: teleop.set_pose(0.0, "left", [0] * 7), "the left pose: the quaternion of it is zero"),
        (lambda: teleop.set_keypoints(0.0, "left", np.zeros((3, 3))), "the left keypoints: they must have shape"),
        (lambda: teleop.set_stick(0.0, [np.nan] * 3), "the stick is not finite"),
        (lambda: teleop.set_trigger("left", 1.0), "has no gripper"),
        (lambda: HeadsetTeleoperator(teleop.controller, axis="ros"), "did you mean 'axes'"),
        (lambda: HeadsetTeleoperator(teleop.controller, hands={"left": "torso"}), "unknown task on an arm"),
    ):
        with pytest.raises(wbik.WbikError, match=why):
            call()
    run = Run("g1_upper_body", session(2.6, lift, room=lambda seen: pose((0, 0, -1.6)) @ seen))
    assert "origin is not on the floor" in run.teleop.status(2.6)
    assert np.linalg.norm(run.moved(0, 2.6)) < 1e-6


def test_a_recording_replays_to_the_same_motion(tmp_path):
    readings, file = session(2.5, lift), tmp_path / "run.jsonl"
    recorder = TrackerRecorder(file, {"scale": 0.5})
    for reading in readings:
        recorder.add(reading)
    recorder.close()
    with pytest.raises(wbik.InputError, match="exists"):
        TrackerRecorder(file, {})
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n\r\n") + b'{"time": 2.5, "ki')
    assert len(load_recording(file)[1]) == len(readings)
    assert main(["teleop", str(file), "--config", "g1_upper_body.yaml", "-o", str(tmp_path / "run.npz")]) == 0
    direct = Run("g1_upper_body", readings, {}, scale=0.5).ticks[::4]
    np.testing.assert_allclose(load_motion(tmp_path / "run.npz").q[:, 7:], [tick.joints for tick in direct], atol=1e-9)
    file.write_text('{"format_version": 1, "settings": {}}\n{"time": 0, "kind": "jump"}\n')
    with pytest.raises(wbik.InputError, match="line 2"):
        load_recording(file)


def test_a_clip_plays_in_place_of_a_headset_and_is_recorded(graph):
    (clip := graph.folder / "raise.bvh").write_text(bvh_text(raise_arm(), Style(up="z", unit=1.0)))
    controller, *_, headset, tracker = plan_nodes(tracker=str(clip))
    rig = Rig(graph, changes=controller.parameters | {"rate": 50})
    rig.start_controller()
    rig.start_sim(rate=50)
    rig.active()
    headset.parameters |= {"rate": 30, "timeout": 1.0, "record": str(graph.folder / "run.jsonl")}
    statuses = graph.record(String, "/wbik_headset/status", LATCHED)
    graph.run(headset)
    graph.run(tracker)
    graph.until(lambda: any("left following" in status.data for status in statuses))
    graph.until(
        lambda: np.diff([rig.pose(f"{side}_wrist_yaw_link", "pelvis")[2, 3] for side in ("right", "left")])[0] > 0.12
    )
    assert not rig.statuses[-1].refused
    assert {reading.kind for reading in load_recording(graph.folder / "run.jsonl")[1]} == {"pose", "clutch"}


@pytest.mark.parametrize("source", ["topic", pytest.param("tf", marks=needs("tf2_ros"))])
def test_an_arm_follows_a_wrist_a_joystick_keypoints_and_twists(graph, source):
    rig = Rig(graph, "panda", {"rate": 50})
    rig.start_controller()
    rig.start_sim(rate=50)
    frames = {"frames.right": "wrist", "tracker_frame": "room"} if source == "tf" else {}
    graph.run(NodePlan("wbik_ros", "headset", [], {"config": str(rig.file), "rate": 30, "timeout": 1.0} | frames))
    rig.active()
    statuses = graph.record(String, "/wbik_headset/status", LATCHED)
    fingers = graph.record(JointTrajectory, "/right_hand_controller/joint_trajectory")
    joy, points = graph.publisher(Joy, "/joy"), graph.publisher(PoseArray, "/right_keypoints")
    hand = PoseArray(poses=[pose_message(pose(each)) for each in gestures(1, seed=0)[0][0]])
    if source == "tf":
        from tf2_ros import TransformBroadcaster

        send = TransformBroadcaster(graph.node).sendTransform
    else:
        send = graph.publisher(PoseStamped, "/right_pose").publish
    heights, goal = [1.0], [1.0]

    def publish():
        heights.append(min(heights[-1] + 0.005, goal[0]))
        wrist = pose((0, 0, heights[-1]))
        message = (
            TransformStamped(child_frame_id="wrist", transform=transform_message(wrist))
            if frames
            else PoseStamped(pose=pose_message(wrist))
        )
        message.header.frame_id, message.header.stamp = "room", graph.node.get_clock().now().to_msg()
        send(message)
        points.publish(hand)
        joy.publish(Joy(buttons=[0, 0, 0, 0, 0, 1]))

    timer = graph.node.create_timer(1 / 30, publish)
    graph.until(lambda: statuses and "right following" in statuses[-1].data and fingers and all(rig.commands.values()))
    start, goal[0] = rig.pose("panda_hand_tcp"), 1.1
    graph.until(lambda: np.linalg.norm((rig.pose("panda_hand_tcp") - start)[:3, 3] - (0, 0, 0.1)) < 0.003)
    graph.until(lambda: fingers[-1].points[0].positions[0] > 0.03)
    graph.node.destroy_timer(timer)
    graph.until(lambda: "right released" in statuses[-1].data)

    twist, jog = TwistStamped(), graph.publisher(TwistStamped, "/wbik/jog/hand")
    twist.twist.linear.y = 0.1
    graph.node.create_timer(0.05, lambda: jog.publish(twist))
    graph.until(lambda: (rig.pose("panda_hand_tcp") - start)[1, 3] > 0.05)
    assert not rig.statuses[-1].refused


@pytest.mark.parametrize("robot", ["g1", "talos"])
def test_the_stick_walks_a_humanoid_whose_hands_go_on_following(robot):
    def change(time, part, seen):
        return pose(seen[:3, 3] + (0, 0, 0.1 * ease(time, 3.0) * (part == "right")))

    stick = [Reading(time, "stick", "", (0.7, 0.0, 0.4)) for time in np.arange(1.5, 4.5, 0.05)]
    run = Run(robot, session(10.0, change, extra=stick))
    root, feet = run.robot.root_link, run.controller.settings.base.feet
    assert run.moved(0, 10, root)[0] > 0.3
    assert not run.controller.walking
    assert not run.controller.refused
    for side, rise in (("left", 0.0), ("right", 0.1 * run.teleop.scale)):
        before, after = (
            np.linalg.inv(mean_pose([run.pose(time, foot) for foot in feet])) @ run.pose(time, side) for time in (1, 10)
        )
        np.testing.assert_allclose((after - before)[:3, 3], (0, 0, rise), atol=0.015)
        assert max(np.linalg.norm(run.moved(time, time + 0.05, side)) for time in np.arange(1, 10, 0.05)) < 0.04
