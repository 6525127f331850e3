"""The bag, the JUnit file, the report and the progress bar that a replay writes."""

import copy
import re
from xml.etree import ElementTree

import pytest
import yaml
from rclpy.serialization import deserialize_message
from rosbags.highlevel import AnyReader
from std_msgs.msg import Float64MultiArray
from trajectory_msgs.msg import JointTrajectory

from wbik_bringup.trajectory_controller import rejection
from wbik_msgs.msg import Status
from wbik_tests import bags
from wbik_tests.replaying import COMMANDS, STATES, TICKS, arm_config, arm_run

AWKWARD = "<script>&\x1b[2J"


def read(path, topic, message_type):
    """As a subscriber would: with ROS's own deserializer."""
    with AnyReader([path]) as reader:
        return [deserialize_message(bytes(d), message_type) for c, _, d in reader.messages() if c.topic == topic]


def test_ros_reads_the_output_and_a_trajectory_controller_accepts_it(desk):
    output = desk.folder / "new" / "output"
    assert desk.replay(desk.bag(), "--output", output).code == 0
    commands, statuses = read(output, COMMANDS, JointTrajectory), read(output, "/wbik/status", Status)
    assert len(commands) == TICKS
    assert not any(rejection(message, arm_config()["controllers.arm_controller.joints"], 0.0) for message in commands)
    assert len(statuses) == 61
    assert (statuses[-1].state, statuses[-1].ticks, statuses[-1].tasks[0].has_goal) == (Status.ACTIVE, TICKS, True)
    metadata = yaml.safe_load((output / "metadata.yaml").read_text())["rosbag2_bagfile_information"]
    assert (metadata["storage_identifier"], metadata["message_count"]) == ("mcap", TICKS + 61)


def test_a_forward_controller(desk):
    bag, output, forward = desk.bag(), desk.folder / "out", ("-p", "controllers.arm_controller.type:=forward")
    assert desk.replay(bag, *forward, "--output", output).code == 0
    last = read(output, "/arm_controller/commands", Float64MultiArray)[-1]
    assert list(last.data) == arm_run()[-1][2].points[-1].positions.tolist()
    assert desk.replay(bag, *forward, "--expect", output, "--tolerance", 0).code == 0


def test_no_output_replaces_a_bag_or_an_input(desk):
    bag, other = desk.bag(), desk.bag("other.mcap")
    files = {path: path.read_bytes() for path in desk.folder.rglob("*") if path.is_file()}
    for arguments in (
        ["--output", bag],
        ["--output", other],
        ["--report", bag / "bag.mcap"],
        ["--junit", desk.config],
        ["--expect", other, "--report", other],
        ["--junit", desk.folder / "same", "--report", desk.folder / "same"],
        ["--report", desk.config / "below" / "report.html"],
    ):
        assert desk.replay(bag, *arguments).code == 2, arguments
    assert {path: path.read_bytes() for path in desk.folder.rglob("*") if path.is_file()} == files


def test_junit_and_the_report_have_every_check_and_keep_names_as_text(desk):
    def rename(topic, time, message):
        if topic == STATES:
            message = bags.joint_state(time, [*message.name, AWKWARD], [*message.position, 0])
        return topic, time, message

    bag, junit, report = desk.bag("a<b>", rename), desk.folder / "junit.xml", desk.folder / "report.html"
    code, text = desk.replay(bag, "--expect", bag, "--max-error", 1e-6, "--junit", junit, "--report", report)
    assert code == 1
    assert "\x1b" not in text

    suite = ElementTree.parse(junit).find("testsuite")
    cases = {case.get("name"): case.find("failure") for case in suite.iter("testcase")}
    assert list(cases) == re.findall(r"^(?:pass|FAIL)  (.*?):", text, re.MULTILINE)
    assert (suite.get("name"), suite.get("tests"), suite.get("failures")) == ("a<b>", "6", "1")
    assert cases["task error"].get("message") in text
    assert "<script>&" in suite.findtext("system-out")

    page = report.read_text(encoding="utf-8")
    assert all(name in page for name in cases)
    assert "&lt;script&gt;" in page
    assert not re.search(r"<script|a<b>|src=|href=|url\(|nan", page)
    assert {"task error, m", "panda_joint7"} <= set(re.findall(r'<svg .* aria-label="(.*)"', page))


@pytest.mark.parametrize("terminal", [True, False])
def test_the_progress_bar_shows_on_a_terminal_only(desk, monkeypatch, terminal):
    monkeypatch.setenv("TTY_COMPATIBLE", str(int(terminal)))
    monkeypatch.setenv("TERM", "xterm")
    assert ("100%" in desk.replay(desk.bag()).text) == terminal


def test_the_report_names_its_inputs_and_puts_failures_and_the_greatest_differences_first(desk):
    offsets = {"panda_joint6": 0.2, "panda_joint1": 0.02, "panda_joint4": 0.0005}

    def shift(topic, time, message):
        if topic == COMMANDS:
            message = copy.deepcopy(message)
            for name, offset in offsets.items():
                message.points[-1].positions[message.joint_names.index(name)] += offset
        return topic, time, message

    bag, report = desk.bag(), desk.folder / "report.html"
    desk.replay(bag, "--expect", desk.bag("other", shift), "-p", "max_gap:=0.3", "--report", report)
    checks, inputs, _, differences, commands, _ = report.read_text(encoding="utf-8").split("<h2>")
    assert re.findall("<b>(pass|FAIL)</b>", checks)[:2] == ["FAIL", "pass"]
    assert all(text in inputs for text in (str(desk.config), "max_gap:=0.3", str(desk.folder / "other")))
    assert re.findall(r'aria-label="(.*)"', differences) == re.findall(r'aria-label="(.*)"', commands)[:3] == [*offsets]
    assert re.findall(r'class="limit" d="M0 (.*)H', differences) == ["99.5"] * 3
    heights = [100 - float(each) for each in re.findall(r'class="c0" d="M\d+ ([\d.]+)V', differences)]
    assert heights == pytest.approx([500 * offset for offset in offsets.values()], abs=0.1)

    assert "compared with nothing" in desk.replay(bag, "--report", report).text
    assert "Nothing was compared" in report.read_text(encoding="utf-8")
