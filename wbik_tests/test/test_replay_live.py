"""Bags and the live node: one recorded from outside it, and one played to it."""

import numpy as np
from geometry_msgs.msg import PoseStamped
from rclpy.serialization import serialize_message
from rclpy.time import Time
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import JointState
from trajectory_msgs.msg import JointTrajectory

from wbik_core.transforms import make_pose
from wbik_msgs.msg import Status, TaskStatus
from wbik_ros.bags.definitions import typestore
from wbik_ros.bags.writer import writing_bag
from wbik_ros.cdr.types import type_name
from wbik_ros.messages import pose_message
from wbik_ros.replay.run import replay
from wbik_ros.replay.testing import assert_replay
from wbik_tests.bags import shipped
from wbik_tests.graph import Rig
from wbik_tests.replaying import COMMANDS, GOALS, STATES, arm_config, arm_run, at

TYPES = {STATES: JointState, GOALS: PoseStamped, COMMANDS: JointTrajectory, "/wbik/status": Status}


def arm_rig(graph, **changes):
    return Rig(graph, "panda", dict.fromkeys(shipped("panda")) | arm_config() | changes)


def test_a_recording_made_from_outside_replays_within_two_ticks_of_motion(graph):
    """As `ros2 bag record` makes it: log times are those of arrival, so a goal may fall to the next tick."""
    rig, entries = arm_rig(graph, rate=25, start_enabled=False, **{"limits.max_velocity": 0.5}), []
    for topic, kind in TYPES.items():

        def keep(message, info, topic=topic):
            entries.append((info["received_timestamp"], topic, type_name(message), serialize_message(message)))

        graph.node.create_subscription(kind, topic, keep, 10_000)
    rig.start_controller()
    rig.start_sim(rate=100)
    publisher = graph.publisher(PoseStamped, GOALS)
    graph.until(lambda: publisher.get_subscription_count() == 2 and graph.node.count_publishers(COMMANDS))
    rig.status_when(lambda status: status.state == Status.DISABLED)
    graph.until(lambda: {STATES, "/wbik/status"} <= {entry[1] for entry in entries})
    assert rig.enable().success
    graph.until(lambda: len(rig.commands["arm_controller"]) > 10)
    publisher.publish(PoseStamped(pose=pose_message(make_pose((0.35, 0.2, 0.4), (1, 0, 0, 0)))))
    rig.status_when(lambda status: status.tasks[0].has_goal and status.tasks[0].state == TaskStatus.CONVERGED)

    with writing_bag(bag := graph.folder / "bag") as writer:
        for time, topic, name, data in sorted(entries):
            writer.write(topic, name, time, data)
    options = {"config": rig.file, "expect": bag, "tolerance": 2 * 0.5 / 25}
    assert_replay(bag, **options)
    assert not replay(bag, parameters={"limits.max_velocity": 0.4}, **options).passed


def test_playback_under_simulated_time_with_a_pause_and_a_loop(graph):
    rig = arm_rig(graph, use_sim_time=True)
    rig.start_controller()
    publishers = {topic: graph.publisher(TYPES[topic], topic) for topic in (STATES, GOALS)}
    clock, sent = graph.publisher(Clock, "/clock"), rig.commands["arm_controller"]
    recorded = np.array([message.points[-1].positions for topic, _, message in arm_run() if topic == COMMANDS])

    def play(start, end):
        """Like a player, but as slowly as the node needs. Returns the last command."""
        for topic, time, message in arm_run():
            if topic in publishers and at(start) <= time < at(end):
                publishers[topic].publish(bytes(typestore().serialize_cdr(message, message.__msgtype__)))
            elif topic == COMMANDS and at(start) <= time < at(end):
                before = len(sent)
                clock.publish(Clock(clock=Time(nanoseconds=time).to_msg()))
                if time > at(0.1):
                    graph.until(lambda before=before: len(sent) > before)
                else:
                    rig.status_when(lambda s, time=time: Time.from_msg(s.header.stamp).nanoseconds == time)
        return sent[-1].points[-1].positions

    assert rig.status_when(lambda status: True).state == Status.WAITING
    for loop in range(2):
        first = len(sent)
        np.testing.assert_allclose(play(0, 1.005), recorded[100], atol=0.02)
        assert ("the clock went back" in rig.active().reason) == bool(loop)
        paused = len(sent), len(rig.statuses)
        graph.until(lambda paused=paused: len(rig.statuses) > paused[1] + 15)  # longer than state_timeout
        assert (len(sent), rig.statuses[-1].state) == (paused[0], Status.ACTIVE)
        np.testing.assert_allclose(play(1.005, 1.505), recorded[150], atol=0.02)
        path = rig.path("arm_controller")[first:]
        np.testing.assert_allclose(path[0], recorded[0], atol=0.02)
        assert np.abs(np.diff(path, axis=0)).max() <= 1.5 / 100 + 1e-9
    assert np.abs(recorded[150] - recorded[0]).max() > 0.1
