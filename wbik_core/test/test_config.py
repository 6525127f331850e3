import numpy as np
import pytest
from rig import G1, PANDA, Rig

import wbik_core as wbik
from wbik_core.config.build import build_controller
from wbik_core.config.schema import Config, read_parameter_file


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"limits.max_velocty": 1}, "unknown parameter 'limits.max_velocty'; did you mean 'limits.max_velocity'"),
        ({"tasks.hand.priorty": 1}, "did you mean 'tasks.hand.priority'"),
        ({"controllers.arm.joint": ["a"]}, "did you mean 'controllers.arm.joints'"),
        ({"tasks.posture.link": "a"}, "unknown parameter 'tasks.posture.link'"),
        ({"tasks.hand.type": "fram"}, "did you mean 'frame'"),
        ({"tasks.hand.link": "panda_hnd"}, "tasks.hand: unknown link 'panda_hnd'"),
        ({"tasks.other.priority": 1}, "tasks.other: it needs a link"),
        ({"tasks.my-hand.link": "panda_hand"}, "part of a topic"),
        ({"tasks.hand.axes": True}, "tasks.hand.axes must be text.*quotes"),
        ({"tasks.hand.priority": 1.5}, "must be integer"),
        ({"tasks": [{"link": "a"}]}, "list of mappings"),
        ({"rate": 0}, "rate must be from 1 to 10000"),
        ({"rate": "nan"}, "rate must be"),
        ({"rate": "1,5"}, "rate must be number"),
        ({"controllers.a.joints": ["panda_joint1"], "controllers.b.joints": ["panda_joint1"]}, "in 'a' already"),
        ({"controllers.a.joints": ["panda_finger_joint2"]}, "mimics"),
        ({"base.feet": ["panda_link0"]}, "floating"),
        ({"base.type": "floating", "base.feet": ["panda_link0"]}, "needs a frame task"),
        ({"urdf": ""}, "no model"),
    ],
)
def test_a_bad_config_is_refused_with_the_key_named(change, message):
    with pytest.raises(wbik.WbikError, match=message):
        build_controller(Config(PANDA | change))


def test_a_parameter_file_as_people_save_it(tmp_path):
    path = tmp_path / "mine.yaml"
    lines = ["/other: {ros__parameters: {rate: 1}}", "", "/**/wbik:", "  ros__parameters:", "    rate: 1e2"]
    lines += ["    start_enabled: TRUE", "    backend: DAQP ", "    max_gap: 1", "    tasks.a.offset: [0, 1e-1, .5]"]
    path.write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    config = Config(read_parameter_file(path))
    values = [config[key] for key in ("rate", "start_enabled", "backend", "max_gap", "tasks.a.offset")]
    assert values == [100.0, True, "daqp", 1.0, [0.0, 0.1, 0.5]]


def test_a_section_written_twice_is_one_section_as_in_ros(tmp_path):
    path = tmp_path / "mine.yaml"
    section = "wbik:\n  ros__parameters:\n    rate: {}\n    limits: {{{}}}\n"
    path.write_text(section.format(100, "max_velocity: 0.5") + section.format(50, "soft: true"))
    assert read_parameter_file(path) == {"rate": 50, "limits.max_velocity": 0.5, "limits.soft": True}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("# 5°\nrate: 1".encode("cp1252"), "not UTF-8 text.* position 3"),
        (b"record: 2026-13-45", "not valid YAML: month"),
        (b"wbik: {ros_parameters: {rate: 1}}", "must be ros__parameters"),
    ],
)
def test_an_unreadable_parameter_file_is_refused_with_the_cause(tmp_path, content, message):
    path = tmp_path / "mine.yaml"
    path.write_bytes(content)
    with pytest.raises(wbik.ConfigError, match=message):
        read_parameter_file(path)


def test_configured_limits_reach_the_commands():
    rig = Rig(G1, {"limits": {"max_velocity": 1, "joints": {"left_elbow_joint": {"max_velocity": 0.2}}}})
    rig.send(wbik.Goal("hand", (0.5, 0.4, 1.2), (0, 0, 0, 1)))
    speeds = np.abs(np.diff(rig.run(2), axis=0)).max(axis=0) / rig.dt
    assert speeds.max() == pytest.approx(1, abs=1e-9)
    assert speeds[rig.robot.joint_index("left_elbow_joint")] == pytest.approx(0.2, abs=1e-9)


def test_a_configured_target_is_taken_at_enabling():
    rig = Rig(PANDA, {"tasks.hand.target": [0.4, 0.1, 0.5, 1, 0, 0, 0], "tasks.posture.target.panda_joint1": 0.3})
    rig.run(3)
    np.testing.assert_allclose(rig.pose("panda_hand")[:3, 3], (0.4, 0.1, 0.5), atol=1e-5)
