"""The viewer in headless Chromium, from the command line and as a ROS node."""

import json
import re
import shutil
import signal
import socket
from functools import partial
from urllib.parse import urlsplit

import numpy as np
import pytest
import trimesh
from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Path
from std_msgs.msg import String
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

import wbik_core as wbik
from wbik_bringup.plan import plan_nodes
from wbik_core.motion.exports import save_motion
from wbik_core.motion.motion import Motion, SceneMesh, load_motion
from wbik_core.pose.reachability.map import ReachabilityMap
from wbik_core.testing import Judge
from wbik_core.viewer.page import Page
from wbik_core.walking.footsteps import spatial
from wbik_msgs.msg import Obstacle, ObstacleArray, Status, TaskStatus
from wbik_ros.conversions import xyz
from wbik_ros.description import LATCHED
from wbik_ros.messages import pose_message
from wbik_tests.browser import Tab, chromium
from wbik_tests.graph import Rig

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
RIGHT_FOOT, LEFT_HAND = 1, 5  # among the handles of G1's guessed tasks


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def g1():
    return wbik.Robot.from_urdf("g1", base="floating")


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


def says(tab, pattern, block="status"):
    return tab.until(lambda: re.search(pattern, tab.readout(block)))


def node_of(robot, link):
    return f"/world/robot/{robot.link_names.index(link)}"


def test_posing_g1_and_taking_the_work_away(graph, browser, g1):
    process, url = view(graph, "g1")
    hand, judge = node_of(g1, "left_rubber_hand"), Judge(g1)
    with Tab(browser, url) as tab:
        says(tab, "converged")
        assert tab.page.title() == f"{g1.name} - wbik"
        start = tab.pose(hand)
        tab.drag(LEFT_HAND, 2, 0.1)
        for node in (hand, f"/targets/{LEFT_HAND}"):
            arrives(tab, node, start[:3, 3] + 0.1 * start[:3, 2])
        tab.press("Compare")
        says(tab, r"dls\s+[1-9]\d*\s+0\.0\s", "comparison")

        tab.type("Pose, m and °", "0.3 0.25 1.05")
        arrives(tab, hand, (0.3, 0.25, 1.05))
        tab.press("Keyframes", "tab")
        tab.press("Add")
        tab.until(lambda: tab.page.get_by_label("Keyframe", exact=True).first.input_value().startswith("1,"))
        keyframe = load_motion(shutil.copy(tab.download("Download the motion"), graph.folder / "motion.npz")).q[0]
        tab.press("Save", "tab")
        tab.page.context.grant_permissions(["clipboard-read"])
        tab.page.get_by_text("Copy the joints").click()
        assert tab.page.evaluate("navigator.clipboard.readText()").startswith("left_hip_pitch_joint=")
        for q in (keyframe, np.array(json.loads(tab.download("Download the pose").read_text())["q"])):
            assert judge.pose(q, "left_rubber_hand")[:3, 3] == pytest.approx((0.3, 0.25, 1.05), abs=5e-3)

        tab.press("Pose", "tab")
        tab.choose("left_ankle_roll", "off")
        says(tab, r"left_ankle_roll\s+0\s+off")
        tab.drag(RIGHT_FOOT, 2, 0.1)
        says(tab, "Refused.*no foot would be left")
        arrives(tab, f"/targets/{RIGHT_FOOT}", tab.pose(node_of(g1, "right_ankle_roll_link"))[:3, 3])
        assert "Refused" in tab.readout()
        tab.press("Save", "tab")
        config = shutil.copy(tab.download("Download the config"), graph.folder / "config.yaml")
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0
        tab.until(lambda: "has ended" in tab.readout() or "does not answer" in tab.readout())
    assert not tab.errors
    assert {urlsplit(each).hostname for each in tab.requests} <= {"127.0.0.1", None}
    assert "Traceback" not in graph.log.read_text()

    statuses = graph.record(Status, "/wbik/status")
    for node in plan_nodes(config=str(config)):
        graph.run(node)
    graph.until(lambda: statuses and statuses[-1].tasks)
    assert [task.name for task in statuses[-1].tasks if task.state == TaskStatus.OFF] == ["left_ankle_roll", "com"]


def test_methods_sliders_and_the_map(graph, browser, arm):
    reach = ReachabilityMap.build(arm, tip="tip", voxel=0.3, orientations=2)
    reach.save(graph.folder / "map.npz")
    _, url = view(graph, arm.path, "--config", graph.folder / "arm.yaml", "--reach", graph.folder / "map.npz")
    judge, voxels = Judge(arm), f"{BASE}/reach/voxels"
    start = judge.pose(np.array([0, 0, 1.5]), "tip")[:3, 3]
    with Tab(browser, url) as tab:
        arrives(tab, TIP, start)
        tab.choose("Solver", "ccd")
        says(tab, "drag a target")
        tab.drag(0, 2, -0.1)
        arrives(tab, TIP, start + np.array([0, 0, -0.1]))
        says(tab, "ccd: solved")

        tab.press("Reset the pose")
        tab.choose("Solver", "joint sliders")
        tab.until(lambda: tab.box("lower_joint").input_value() == "1.5")
        tab.type("lower_joint", -0.75)
        arrives(tab, TIP, judge.pose(np.array([0, 0, -0.75]), "tip")[:3, 3])

        says(tab, r"tip\s+tip\s+frame\s+base\s+voxels\s+300 mm", "reach")
        for cut in (0.35, -0.25):
            tab.type("Cut at, m", cut)
            tab.until(lambda kept=reach.centers[:, 1] < cut: len(tab.points(voxels)) == kept.sum())
        tab.click(tab.points(voxels)[0])
        point, share = says(tab, r"\((.*)\) m\s+share (\S+),", "reach").groups()
        assert reach.share_at(np.array(point.split(","), float)) == float(share)
    assert not tab.errors


def test_finding_the_bad_frames_in_a_folder_of_motions(graph, browser, g1):
    q, judge, folder = g1.configuration(), Judge(g1), graph.folder / "motions"
    q[2] = 0.035 - judge.pose(q, "left_ankle_roll_link")[2, 3]
    frames, human = np.tile(q, (30, 1)), np.random.default_rng(0).uniform(size=(30, 3, 3))
    folder.mkdir()
    save_motion(Motion(10, g1.joint_names, frames[:7]), folder / "a_sound.csv")
    frames[:, 7 + g1.joint_index("waist_yaw_joint")], frames[20, 2] = np.linspace(0, 0.3, 30), q[2] - 0.01
    box, poses = trimesh.creation.box((0.2, 0.2, 0.2)), np.tile([1.0, 0, 0, 0, 0, 0, 1], (30, 1))
    poses[:, 2], mesh = np.linspace(1, 2, 30), SceneMesh(box.vertices + np.array([0, 1, 0]), box.faces)
    scene = {"terrain": mesh, "object_mesh": mesh, "object_poses": poses}
    save_motion(Motion(10, g1.joint_names, frames, human, np.array([-1, 0, 1]), list("abc"), **scene), folder / "b.npz")
    with Tab(browser, view(graph, "g1", "--motion", folder)[1]) as tab:
        tab.page.locator(".wbik-timeline").click(position={"x": 0.5 * tab.width(".wbik-timeline"), "y": 5})
        tab.until(lambda: not tab.page.get_by_label("Play", exact=True).is_checked())
        tab.until(lambda: f"at {float(tab.box('Time, s').input_value()):.2f} s" in tab.readout())
        says(tab, "frame 1[45],")
        tab.press("Next worst")
        says(tab, "frame 20,.*penetration 10 mm")
        tab.press("+10")
        says(tab, r"frame 29,[\s\S]*ZMP \d+ mm inside")
        arrives(tab, node_of(g1, "left_rubber_hand"), judge.pose(frames[29], "left_rubber_hand")[:3, 3])
        arrives(tab, "/world/object", (1, 0, 2))
        assert tab.pose("/world/zmp")[:2, 3] == pytest.approx(judge.center_of_mass(frames[29])[:2], abs=0.01)
        assert tab.points("/world/joints") == pytest.approx(human[29])
        assert np.ptp(tab.points("/world/footsteps")[:, 0]) == pytest.approx(0.17, abs=0.01)
        assert abs(tab.points("/world/contacts")[:, 2]).max() < 2e-3
        assert tab.pose("/world/terrain") == pytest.approx(np.eye(4))
        tab.press("Next motion")
        says(tab, "frame [0-6],")
        tab.box("Time, s").click()
        tab.until(lambda: not tab.page.get_by_label("Play", exact=True).is_checked())
    assert not tab.errors


def test_the_node_shows_g1_with_its_plans_and_sends_only_what_is_dragged(graph, browser):
    urls = graph.record(String, "/wbik_viewer/url", LATCHED)
    goals = graph.record(PoseStamped, "/wbik/goals/left_hand")
    rig = Rig(graph, changes={"rate": 50, "state_timeout": 5.0, "walking.enabled": True}, record=False)
    _, sim, _ = [graph.run(node) for node in plan_nodes(config=str(rig.file), viewer=True)]
    hand, handle = node_of(rig.robot, "left_wrist_yaw_link"), 2
    with Tab(browser, graph.until(lambda: urls)[0].data) as tab:
        says(tab, "active")
        assert not goals
        start = tab.pose(hand)
        tab.drag(handle, 2, 0.1)
        arrives(tab, hand, wanted := start[:3, 3] + 0.1 * start[:3, 2])
        graph.until(lambda: goals and np.allclose(xyz(goals[-1].pose.position), wanted, atol=5e-3))

        paths = graph.record(Path, "/wbik/planned/paths/left_hand", LATCHED)
        target = wbik.make_pose((0.0, 0.0, 0.25)) @ tab.pose(hand)
        board = Obstacle(name="board", shape=Obstacle.BOX, dimensions=[0.3, 0.12, 0.02])
        board.pose = pose_message(wbik.make_pose(wanted + np.array([0.15, 0.03, 0.12])))
        graph.publisher(ObstacleArray, "/wbik/obstacles").publish(ObstacleArray(obstacles=[board]))
        send = partial(
            graph.publisher(PoseStamped, "/wbik/goals/left_hand").publish, PoseStamped(pose=pose_message(target))
        )
        end = graph.until(lambda: send() or next((path for path in paths if path.poses), None)).poses[-1].pose.position
        assert xyz(end) == pytest.approx(target[:3, 3], abs=0.01)
        tab.until(lambda: np.allclose(tab.points("/world/paths")[-1], target[:3, 3], atol=0.01))

        graph.publisher(PoseStamped, "/wbik/walk/goal").publish(PoseStamped(pose=pose_message(spatial((-1, 0, 0)))))
        tab.until(lambda: tab.points("/world/footsteps")[:, 0].min() < -0.9)
        sim.terminate()
        says(tab, "no joint_states")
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
