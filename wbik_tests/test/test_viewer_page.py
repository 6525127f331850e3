"""The viewer in headless Chromium, from the command line and as a ROS node.

The robot is a small arm of sticks: with no graphics card, a real one's meshes take seconds a frame.
"""

import re
import signal
import socket
from urllib.parse import urlsplit

import numpy as np
import pytest
import trimesh
from geometry_msgs.msg import PointStamped
from std_msgs.msg import Bool, String
from std_srvs.srv import SetBool
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

import wbik_core as wbik
from wbik_bringup.plan import plan_nodes
from wbik_core.motion.exports import save_motion
from wbik_core.motion.motion import Motion
from wbik_core.pose.reachability.map import ReachabilityMap
from wbik_core.testing import Judge
from wbik_core.viewer.page import Page
from wbik_msgs.msg import Obstacle, ObstacleArray
from wbik_ros.conversions import xyz
from wbik_ros.description import LATCHED
from wbik_ros.messages import pose_message
from wbik_tests.browser import Tab, chromium

JOINT = """<link name="{1}"/><joint name="{1}_joint" type="{2}"><parent link="{0}"/><child link="{1}"/>
  <origin xyz="0 0 {3}"/><axis xyz="{4}"/><limit lower="-2.5" upper="2.5" velocity="4" effort="1"/></joint>"""
CHAIN = [
    ("base", "turret", "revolute", 0.1, "0 0 1"),
    ("turret", "upper", "revolute", 0.1, "0 1 0"),
    ("upper", "lower", "revolute", 0.4, "0 1 0"),
    ("lower", "tip", "fixed", 0.4, "0 1 0"),
]
ARM = f'<robot name="arm"><link name="base"/>{"".join(JOINT.format(*row) for row in CHAIN)}</robot>'
CONFIG = """/**/wbik:
  ros__parameters:
    urdf: {urdf}
    rate: 50
    state_timeout: 5.0
    tasks.tip: {{type: position, link: tip}}
    rest_posture.lower_joint: 1.5
"""
BASE, TIP = "/world/robot/0", "/world/robot/4"


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def arm(tmp_path):
    (tmp_path / "arm.urdf").write_text(ARM)
    (tmp_path / "arm.yaml").write_text(CONFIG.format(urdf=tmp_path / "arm.urdf"))
    return wbik.Robot.from_urdf(tmp_path / "arm.urdf")


def view(graph, *arguments):
    process = graph.run(["wbik", "view", *arguments, "--port", "0"])
    return process, graph.until(lambda: re.search(r"http://127\.0\.0\.1:\d+", graph.log.read_text()))[0]


def arrives(tab, node, point):
    return tab.until(lambda: np.linalg.norm(tab.pose(node)[:3, 3] - point) < 5e-3)


def test_dragging_methods_sliders_and_the_map(graph, browser, arm):
    reach = ReachabilityMap.build(arm, tip="tip", voxel=0.3, orientations=2)
    reach.save(graph.folder / "map.npz")
    process, url = view(graph, arm.path, "--config", graph.folder / "arm.yaml", "--reach", graph.folder / "map.npz")
    judge = Judge(arm)
    start = judge.pose(np.array([0, 0, 1.5]), "tip")[:3, 3]
    with Tab(browser, url) as tab:
        arrives(tab, TIP, start)
        tab.drag(0, 1, 0.15)
        arrives(tab, TIP, start + np.array([0, 0.15, 0]))

        tab.choose("Solver", "ccd")
        tab.until(lambda: "drag a target" in tab.readout())
        tab.drag(0, 2, -0.1)
        arrives(tab, TIP, start + np.array([0, 0.15, -0.1]))
        tab.until(lambda: "ccd: solved" in tab.readout())

        tab.page.get_by_role("button", name="Reset the pose").click()
        tab.choose("Solver", "joint sliders")
        tab.type("lower_joint", 2.5)
        arrives(tab, TIP, judge.pose(np.array([0, 0, 2.5]), "tip")[:3, 3])
        tab.until(lambda: re.search(r"at a limit\s+lower_joint", tab.readout()))

        assert len(tab.points(f"{BASE}/reach")) == (reach.centers[:, 1] < 1e-6).sum() < len(reach.centers)
        tab.choose("Cut along", "none")
        tab.until(lambda: len(tab.points(f"{BASE}/reach")) == len(reach.centers))
        assert tab.points(f"{BASE}/reach") == pytest.approx(reach.centers, abs=1e-6)
    assert not tab.errors
    assert {urlsplit(each).hostname for each in tab.requests} <= {"127.0.0.1", None}
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 0
    assert "Traceback" not in graph.log.read_text()


def test_a_motion_plays_and_the_slider_finds_a_frame(graph, browser, arm):
    q = np.array([[0, 0, 0.01 * frame, 0, 0, 0, 1, 0, 0.05 * frame, 0.5] for frame in range(30)])
    human = np.random.default_rng(0).uniform(size=(30, 3, 3))
    save_motion(Motion(10, arm.joint_names, q, human, np.array([-1, 0, 1]), list("abc")), graph.folder / "clip.npz")
    _, url = view(graph, arm.path, "--motion", graph.folder / "clip.npz")
    with Tab(browser, url) as tab:
        first = tab.pose(TIP)
        tab.until(lambda: not np.allclose(tab.pose(TIP), first))
        tab.page.get_by_label("Play", exact=True).click()
        tab.type("Time, s", 2)
        tab.until(lambda: "frame 21 of 30" in tab.readout())
        arrives(tab, TIP, Judge(wbik.Robot.from_urdf(arm.path, base="floating")).pose(q[20], "tip")[:3, 3])
        tab.until(lambda: np.allclose(tab.points("/world/human/joints"), human[20, 1:]))
    assert not tab.errors


def test_the_node_shows_the_measured_robot_and_sends_only_what_is_dragged(graph, browser, arm):
    urls = graph.record(String, "/wbik_viewer/url", LATCHED)
    watched = graph.record(Bool, "/wbik_viewer/watched", LATCHED)
    goals = graph.record(PointStamped, "/wbik/goals/tip")
    _, sim, _ = [graph.run(node) for node in plan_nodes(config=str(graph.folder / "arm.yaml"), viewer=True)]
    start = Judge(arm).pose(np.array([0, 0, 1.5]), "tip")[:3, 3]
    with Tab(browser, graph.until(lambda: urls)[0].data) as tab:
        tab.until(lambda: "active" in tab.readout())
        arrives(tab, TIP, start)
        graph.until(lambda: watched and watched[-1].data)
        assert not goals
        tab.drag(0, 1, 0.15)
        arrives(tab, TIP, wanted := start + np.array([0, 0.15, 0]))
        graph.until(lambda: goals and np.allclose(xyz(goals[-1].point), wanted, atol=5e-3))

        graph.call(SetBool, "/wbik/enable", SetBool.Request(data=False))
        tab.until(lambda: "disabled" in tab.readout())
        sim.terminate()
        tab.until(lambda: "no joint_states" in tab.readout())
    assert not tab.errors


def test_the_node_draws_the_obstacles_of_the_config_and_of_the_topic(graph, browser, arm):
    shapes = wbik.CollisionShapes({"tip": np.array([[0, 0, 0, 0, 0, 0, 0.03]])})
    shapes.save(graph.folder / "shapes.yaml")
    trimesh.creation.icosphere(1, 0.1).export(graph.folder / "rock.obj")
    with (graph.folder / "arm.yaml").open("a") as file:
        file.write(f"    collision: {{enabled: true, shapes: {graph.folder}/shapes.yaml}}\n")
        file.write(f"    obstacles.rock: {{shape: mesh, file: {graph.folder}/rock.obj, pose: [0.0, 0.5, 0.2]}}\n")
    urls = graph.record(String, "/wbik_viewer/url", LATCHED)
    graph.run(plan_nodes(config=str(graph.folder / "arm.yaml"), viewer=True)[-1])
    points = np.random.default_rng(0).uniform(0.5, 0.7, (50, 3))
    cloud = Obstacle(name="cloud", shape=5, dimensions=[0.01, *points.flat], pose=pose_message(np.eye(4)))
    with Tab(browser, graph.until(lambda: urls)[0].data) as tab:
        arrives(tab, "/world/obstacle0", (0, 0.5, 0.2))
        graph.publisher(ObstacleArray, "/wbik/obstacles").publish(ObstacleArray(obstacles=[cloud]))
        assert tab.points("/world/obstacle1") == pytest.approx(points, abs=1e-6)
    assert not tab.errors


def test_a_taken_port_gives_way_to_a_free_one():
    with socket.create_server(("127.0.0.1", 0)) as taken, Page("arm", port=taken.getsockname()[1]) as page:
        assert urlsplit(page.url).port != taken.getsockname()[1]


def test_another_sites_page_is_turned_away():
    from viser import __version__

    with Page("arm", port=0) as page:
        address, options = page.url.replace("http", "ws"), {"subprotocols": [f"viser-v{__version__}"], "proxy": None}
        with connect(address, origin=page.url, **options) as own:
            assert own.recv(60)
        with connect(address, origin="http://localhost:1", **options) as other, pytest.raises(ConnectionClosed):
            all(other.recv(60) for _ in range(100))
        assert other.close_code == 1008
