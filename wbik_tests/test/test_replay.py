"""What a replay computes, and what its checks catch."""

import math
import re
import subprocess
import sys

import numpy as np
import pytest

from wbik_core.config.build import build_robot, rest_configuration
from wbik_core.config.schema import Config
from wbik_core.testing import Judge, pose_error
from wbik_core.transforms import inverse, make_pose
from wbik_ros.conversions import pose_matrix
from wbik_ros.replay.checks import LimitCheck
from wbik_ros.replay.run import replay
from wbik_ros.replay.testing import assert_replay
from wbik_ros.replay.trace import Envelope
from wbik_tests import bags
from wbik_tests.replaying import COMMANDS, GOALS, STATES, TICKS, arm_config, arm_run, at


def without(*topics):
    return lambda topic, time, message: None if topic in topics else (topic, time, message)


def test_two_runs_in_two_processes_write_the_same_bytes_and_the_recorded_commands(desk):
    bag, first, second = desk.bag(change=without(COMMANDS)), desk.folder / "1.mcap", desk.folder / "2.mcap"
    assert desk.replay(bag, "--output", first).code == 0
    command = [sys.executable, "-m", "wbik_ros.replay", bag, "--config", desk.config, "--output", second]
    assert "passed" in subprocess.run(command, check=True, capture_output=True, text=True).stdout
    assert first.read_bytes() == second.read_bytes()
    recorded = [(time, message.points[-1].positions) for topic, time, message in arm_run() if topic == COMMANDS]
    times, positions = bags.read_commands(first, COMMANDS)
    assert times.tolist() == [time for time, _ in recorded]
    assert np.array_equal(positions, [row for _, row in recorded])
    assert np.ptp(positions, axis=0).max() > 0.1


def test_it_needs_no_rclpy(desk):
    code = "import sys; sys.modules['rclpy'] = None; from wbik_ros.replay.cli import main; sys.exit(main())"
    bag = desk.bag()
    subprocess.run([sys.executable, "-c", code, bag, "--config", desk.config, "--expect", bag], check=True)


@pytest.mark.parametrize("seed", range(3))
def test_expect_names_the_first_time_and_joint_that_differ(desk, seed):
    rng = np.random.default_rng(seed)
    tick, joint = int(rng.integers(1, TICKS - 1)), int(rng.integers(7))

    def nudge(topic, time, message):
        if topic == COMMANDS and time >= at(tick / 100):
            larger_later = 0.05 * (time > at(tick / 100)) * np.eye(7)[joint - 1]
            positions = message.points[-1].positions + 0.002 * np.eye(7)[joint] + larger_later
            message = bags.trajectory(message.joint_names[::-1], positions[::-1].copy())
        return topic, time, message

    bag = desk.bag(change=nudge)
    code, text = desk.replay(bag, "--expect", bag)
    assert code == 1
    assert f"FAIL  expected commands: first at {tick / 100:.3f} s: panda_joint{joint + 1}, 0.002 " in text
    assert desk.replay(bag, "--expect", bag, "--tolerance", 0.051).code == 0


def test_an_earlier_output_passes_until_the_config_changes(desk):
    bag, golden = desk.bag(), desk.folder / "golden"
    assert desk.replay(bag, "--simulate", "--output", golden).code == 0
    assert desk.replay(bag, "--simulate", "--expect", golden, "--tolerance", 0).code == 0
    assert desk.replay(bag, "--simulate", "--expect", golden, "-p", "tasks.hand.gain:=2").code == 1


def test_the_time_tolerance_forgives_commands_that_were_logged_late(desk):
    bag = desk.bag()
    late = desk.bag("late", lambda topic, time, m: (topic, time + 25_000_000, m) if topic == COMMANDS else None)
    assert desk.replay(bag, "--expect", late, "--time-tolerance", 0.01, "--tolerance", 1e-4).code == 1
    assert desk.replay(bag, "--expect", late, "--time-tolerance", 0.03, "--tolerance", 0).code == 0


@pytest.mark.parametrize(("start", "end"), [(0.0, 1.0), (1.0, 2.0), (2.0, 4.0)])
def test_commands_that_only_one_side_sends_fail_at_any_tolerance(desk, start, end):
    def silence(topic, time, message):
        return None if topic != "/robot_description" and at(start) <= time < at(end) else (topic, time, message)

    whole, holed = desk.bag(), desk.bag("holed", silence)
    for bag, expected in ((whole, holed), (holed, whole)):
        code, text = desk.replay(bag, "--expect", expected, "--tolerance", 100, "--regular-ticks")
        assert code == 1
        assert re.search("FAIL  expected commands: first at .* (sends commands|not sent|commands end)", text)


def test_an_expected_command_that_is_not_a_number_fails(desk):
    def spoil(topic, time, message):
        bad = topic == COMMANDS and time == at(1)
        return topic, time, bags.trajectory(message.joint_names, np.full(7, math.nan)) if bad else message

    bag = desk.bag(change=spoil)
    assert "FAIL  expected commands: first at 1.000 s" in desk.replay(bag, "--expect", bag, "--tolerance", 9).text


def test_a_simulated_robot_follows_new_commands_where_the_recorded_one_holds_them_back(desk):
    rest = next(message for topic, _, message in arm_run() if topic == STATES)
    goal = make_pose((0.3, 0.35, 0.3), (1, 0, 0, 0))
    entries = [(STATES, at(t), bags.joint_state(at(t), rest.name, rest.position)) for t in np.arange(0, 3, 0.1)]
    entries.insert(1, (GOALS, at(0.05), bags.pose_goal(0, goal)))
    bag, output = bags.write_bag(desk.folder / "bag", entries), desk.folder / "output"
    limits = "--max-error", "hand=1e-3", "--max-angular-error", 1e-2, "--settle", 2.5

    code, text = desk.replay(bag, *limits)
    assert code == 1
    assert "FAIL  task error" in text
    assert "--simulate has a robot follow" in text
    assert desk.replay(bag, *limits, "--simulate", "--output", output).code == 0
    judge = Judge(build_robot(Config(arm_config())))
    q = np.append(bags.read_commands(output, COMMANDS)[1][-1], rest.position[-1])
    assert max(pose_error(judge.pose(q, "panda_hand_tcp"), goal)) < 1e-3
    assert "FAIL  task error: first at 0.050 s: hand" in desk.replay(bag, "--simulate", "--max-error", 0.01).text


def test_remapping_a_namespace_and_the_model_from_the_bag(desk):
    names = {STATES: "/driver/joints", GOALS: "/left/ik/goals/hand"}
    bag = desk.bag(change=lambda topic, time, message: (names.get(topic, "/left" + topic), time, message))
    options = "--node", "/left/ik", "--expect", bag, "--tolerance", 0, "-p", "urdf:=''"
    desk.config.write_text(desk.config.read_text().replace("/**/wbik", "/left/ik"))
    assert "try --remap joint_states:=/driver/joints" in desk.replay(bag, *options).text
    assert desk.replay(bag, *options, "--remap", "joint_states:=/driver/joints").code == 0


@pytest.mark.parametrize("tf", ["/tf", "/tf_static"])
def test_goals_in_a_frame_that_the_bags_transforms_give(desk, tf):
    room, table = make_pose((1, 2, 0), (0, 0, 1, 1)), make_pose((0.5, 0, 0.7), (1, 0, 0, 2))
    entries = [("/tf_static", at(0), bags.transforms(0, "room", "world", room))]
    for topic, time, message in arm_run():
        if topic == GOALS:
            entries.append((tf, time, bags.transforms(time, "room", "table", table)))
            message = bags.pose_goal(time, inverse(table) @ room @ pose_matrix(message.pose), "table")
        entries.append((topic, time, message))
    bag = bags.write_bag(desk.folder / "bag", entries)
    assert desk.replay(bag, "--expect", bag, "--tolerance", 1e-6).code == 0
    lost = bags.write_bag(desk.folder / "lost", entries[1:])
    code, text = desk.replay(lost, "--expect", bag)
    assert code == 1
    assert re.search("inputs were refused, first at 0.010 s: .*'table'", text)


def test_untidy_joint_states_on_another_clock_change_nothing(desk):
    rng = np.random.default_rng(0)

    def untidy(topic, time, message):
        if topic == STATES:
            order = rng.permutation(len(message.name))
            names = [*(message.name[index] for index in order), "tail"]
            message = bags.joint_state(time - at(-5), names, [*message.position[order], math.nan if time % 3 else 1])
        return topic, time, message

    bag = desk.bag(change=untidy)
    code, text = desk.replay(bag, "--expect", bag, "--tolerance", 0)
    assert code == 0
    assert "header stamps are on another clock" in text
    assert "which are ignored: tail" in text


def test_odometry_places_a_wheeled_base_and_its_twist_is_compared(tmp_path):
    config = bags.shipped("tiago_dual") | {"collision.enabled": False, "rate": 25}
    still = bags.make("geometry_msgs/Vector3", 0.0, 0.0, 0.0)
    twist = bags.make("geometry_msgs/TwistWithCovariance", bags.make("geometry_msgs/Twist", still, still), np.zeros(36))

    base = make_pose((5, 5, 0), (0, 0, 1, 1))
    pose = bags.make("geometry_msgs/PoseWithCovariance", bags.pose(base), np.zeros(36))
    odometry = bags.make("nav_msgs/Odometry", bags.header(at(0), "odom"), "base_footprint", pose, twist)
    robot = build_robot(Config(config))
    hand = Judge(robot).pose(rest_configuration(Config(config), robot), "arm_left_tool_link")
    goal = bags.pose_goal(0, base @ make_pose((0.1, 0, 0)) @ hand, "odom")
    entries = [("/odom", at(0), odometry), *(("/wbik/goals/left_hand", at(t), goal) for t in (0.1, 2))]
    ahead, golden = bags.write_bag(tmp_path / "bag", entries), tmp_path / "golden"
    assert_replay(ahead, config=config, simulate=True, max_error={"left_hand": 0.01}, settle=1.5, output=golden)
    assert_replay(ahead, config=config, simulate=True, expect=golden, tolerance=0)
    slower = {"base.max_linear_acceleration": 0.5}
    result = replay(ahead, config=config, parameters=slower, simulate=True, expect=golden)
    assert result.check("expected commands").culprit.startswith("cmd_vel")


def test_foot_slip_and_clearance_on_a_humanoid(tmp_path):
    config = bags.shipped("g1")
    entries = list(bags.circling(0.6, config))
    bag = bags.write_bag(tmp_path / "bag", entries)
    assert assert_replay(bag, config=config, min_clearance=0.001, max_slip=1e-5).check("foot slip").passed
    tight = replay(bag, config=config, min_clearance=0.5).check("clearance")
    assert (tight.passed, tight.time) == (False, 0)
    assert " and " in tight.culprit

    far = bags.pose_goal(0, make_pose((2, 0, 1)))
    bag = bags.write_bag(tmp_path / "far", [(t, time, far if "goals" in t else m) for t, time, m in entries])
    assert_replay(bag, config=config, simulate=True)
    dragged = {"tasks.left_foot.priority": 6, "tasks.right_foot.priority": 6}
    slip = replay(bag, config=config, parameters=dragged, simulate=True).check("foot slip")
    assert slip.passed is False
    assert slip.culprit in config["base.feet"]


@pytest.mark.parametrize(("step", "check"), [(9.0, "position"), (0.05, "velocity"), (0.005, "acceleration")])
def test_the_limit_checks_catch_a_faulty_controller(desk, monkeypatch, step, check):
    from wbik_core.control.controller import Controller

    bag, tick = desk.bag(), Controller.tick

    def faulty(self, now):
        command = tick(self, now)
        return command._replace(positions=command.positions + step * np.eye(8)[2] * (now > at(0.995) * 1e-9))

    monkeypatch.setattr(Controller, "tick", faulty)
    assert f"FAIL  {check} limits: first at 1.000 s: panda_joint3" in desk.replay(bag).text


@pytest.mark.parametrize("seed", range(20))
def test_a_bound_fails_at_the_same_time_however_the_ticks_are_split(seed):
    rng = np.random.default_rng(seed)
    values, patience = rng.random((60, 2)), int(rng.integers(6))
    lasting = [row for row in range(patience, 60) if (values[row - patience : row + 1] > 0.5).all(axis=0).any()]
    bound = LimitCheck("", "", Envelope(["a", "b"], 60), 0.5, settle=patience)
    for rows in np.split(np.arange(60), np.sort(rng.integers(60, size=8))):
        bound.add(rows.astype(float), values[rows])
    assert bound.result().time == min(lasting, default=None)


def test_the_pytest_helper_fails_with_the_summary(desk):
    bag = desk.bag()
    assert assert_replay(bag, config=desk.config, expect=bag, max_error=0.05).ticks == TICKS
    with pytest.raises(AssertionError, match=r"FAIL  task error: first at .* hand"):
        assert_replay(bag, config=desk.config, max_error=1e-6)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--tolerance", "nan"], "tolerance must be a finite number"),
        (["--max-error", "hnad=0.1"], "did you mean 'hand'"),
        (["--min-clearance", "0.01"], "needs a config with collision.enabled"),
        (["-p", "rat:=5"], "did you mean 'rate'"),
        (["--remap", "joint_states:=/joint_state"], "try --remap joint_states:=/joint_states"),
        (["--remap", "a:=b"], "uses neither topic"),
        (["--expect", "nowhere"], "there is no bag at nowhere"),
        (["--urdf", "nowhere.urdf"], "nowhere.urdf"),
        (["--config", "nowhere.yaml"], "nowhere.yaml"),
        (["--config", "package://wbik_bringup/config/g1_upper_body.yaml"], "never ran: no position heard for"),
    ],
)
def test_bad_input_exits_with_2_and_writes_nothing(desk, arguments, message):
    outputs = "--output", desk.folder / "out", "--junit", desk.folder / "j.xml", "--report", desk.folder / "r.html"
    code, text = desk.replay(desk.bag(), *outputs, *arguments)
    assert code == 2
    assert message in text
    assert {path.name for path in desk.folder.iterdir()} == {"arm.yaml", "bag"}


def test_a_bag_of_another_run_cannot_be_expected(desk):
    other = desk.bag("other", lambda topic, time, message: (topic, time + 10**11, message))
    code, text = desk.replay(desk.bag(), "--expect", other)
    assert code == 2
    assert "not of the same run" in text
