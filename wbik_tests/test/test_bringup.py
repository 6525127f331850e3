"""The demo and the launch file, as a user starts them."""

import sys

import pytest

from wbik_core.solver.warmup import PENDULUM
from wbik_msgs.msg import Status
from wbik_tests.needs import needs


def test_the_demo_ends_by_itself_with_a_summary_and_a_plot(graph, monkeypatch):
    monkeypatch.setenv("WBIK_DEMO_DOMAIN_ID", str(graph.context.get_domain_id()))
    plot = graph.folder / "plots" / "demo.png"
    process = graph.run([sys.executable, "-m", "wbik_bringup.demo", "--seconds", "2", "--plot", str(plot)])
    assert process.wait(200) == 0, graph.log.read_text()
    assert "0 commands rejected" in graph.log.read_text()
    assert "Traceback" not in graph.log.read_text()
    assert plot.read_bytes().startswith(b"\x89PNG")


@needs("launch_ros", "ros2launch")
@pytest.mark.parametrize("robot", ["g1", "talos", "own", "hardware"])
def test_ros2_launch(graph, robot):
    (graph.folder / "arm.urdf").write_text(PENDULUM)
    (graph.folder / "arm.yaml").write_text("/**/wbik:\n  ros__parameters:\n    tasks.tip.link: bob\n")
    own = [f"config:={graph.folder}/arm.yaml", f"urdf:={graph.folder}/arm.urdf"]
    arguments = {"own": own, "hardware": ["sim:=false"]}.get(robot, [f"robot:={robot}"])
    statuses = graph.record(Status, "/wbik/status")
    graph.run(["ros2", "launch", "--noninteractive", "wbik_bringup", "humanoid.launch.py", *arguments])
    wanted = Status.WAITING if robot == "hardware" else Status.ACTIVE
    graph.until(lambda: len(statuses) > 10 and statuses[-1].state == wanted)
    assert ("wbik_sim" in graph.node.get_node_names()) == (robot != "hardware")
