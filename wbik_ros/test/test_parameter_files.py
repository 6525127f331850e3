"""The core's reader of parameter files, judged by what an rclpy node reads."""

import random

import pytest
import rclpy
from rclpy.signals import SignalHandlerOptions

from wbik_core.config.parameter_file import read_parameter_file
from wbik_core.errors import ConfigError

NODES = ["/wbik", "/left/wbik", "/right/wbik", "/left/on/wbik", "/left/camera", "/wbik/wbik"]
TWO_ARMS = """
/left/wbik: {ros__parameters: {rate: 100}}
right: {wbik: {ros__parameters: {rate: 500}}}
/camera/**: {ros__parameters: {rate: 30}}
"""


@pytest.fixture(scope="module")
def read_by_rclpy():
    context = rclpy.Context()
    rclpy.init(args=[], context=context, domain_id=86, signal_handler_options=SignalHandlerOptions.NO)
    participant = rclpy.create_node("keeps_dds_running", context=context)

    def read(path, name):
        namespace, _, name = name.rpartition("/")
        node = rclpy.create_node(
            name,
            namespace=namespace,
            context=context,
            cli_args=["--ros-args", "--params-file", str(path)],
            automatically_declare_parameters_from_overrides=True,
            start_parameter_services=False,
            enable_rosout=False,
        )
        values = {key: parameter.value for key, parameter in node.get_parameters_by_prefix("").items()}
        node.destroy_node()
        return {key: value for key, value in values.items() if not key.startswith(("use_sim", "start_type"))}

    yield read
    participant.destroy_node()
    context.shutdown()


def random_file(rng):
    """Sections with wildcards, nested and repeated names, and parameters that are nested, dotted and repeated."""
    lines = []

    def parameters(indent):
        for _ in range(rng.randint(1, 3)):
            key = rng.choice(["rate", "max_gap", "limits: {max_velocity", "base.rate", "tasks: {on.gain"])
            lines.append(f"{indent}{key}: {rng.randrange(1000)}{'}' * ('{' in key)}")

    def section(indent):
        parts = rng.choices(["left", "right", "on", "wbik", "*", "**", "**"], k=rng.choice([0, 1, 1, 1, 2]))
        nested = len(indent) < 4 and parts and rng.random() < 0.4
        parts += [] if nested else [rng.choice(["wbik", "wbik", "camera", "*", "**"])]
        name = "/" * (not indent and rng.random() < 0.7) + "/".join(parts)
        lines.append(f'{indent}"{name}":' if name.startswith("*") else f"{indent}{name}:")
        if nested:
            for _ in range(rng.randint(1, 2)):
                section(indent + "  ")
        else:
            lines.append(f"{indent}  ros__parameters:")
            parameters(indent + "    ")

    for _ in range(rng.randint(1, 7)):
        section("")
    return "\n".join(lines) + "\n"


def test_each_node_reads_what_rclpy_gives_it(tmp_path, read_by_rclpy):
    rng, path = random.Random(0), tmp_path / "parameters.yaml"
    for _ in range(80):
        path.write_text(text := random_file(rng))
        for node in rng.sample(NODES, 3):
            if expected := read_by_rclpy(path, node):
                assert read_parameter_file(path, node) == expected, (node, text)
            else:
                with pytest.raises(ConfigError, match="has no parameters for"):
                    read_parameter_file(path, node)


def test_a_name_without_a_namespace_must_mean_one_node(tmp_path):
    path = tmp_path / "parameters.yaml"
    path.write_text(TWO_ARMS)
    assert [read_parameter_file(path, node) for node in ("/left/wbik", "right/wbik")] == [{"rate": 100}, {"rate": 500}]
    with pytest.raises(ConfigError, match="/left/wbik and /right/wbik; say which"):
        read_parameter_file(path)
    path.write_text(TWO_ARMS.replace("right: {wbik", "right: {other"))
    assert read_parameter_file(path) == {"rate": 100}
    with pytest.raises(ConfigError, match="'/wbik', only for /left/wbik, /right/other"):
        read_parameter_file(path, "/wbik")
    path.write_text(TWO_ARMS + "/**/wbik: {ros__parameters: {max_gap: 0.1}}")
    assert read_parameter_file(path) == {"max_gap": 0.1}
