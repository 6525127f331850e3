"""The IK server's round trip beside that of an empty service

Both servers are processes with the same main loop, and one Python client calls them in turn over
DDS. The queries are the single-shot scene's on the Panda.
"""

import sys
import tempfile
import time
from collections import defaultdict
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from rclpy.node import Node
from sensor_msgs.msg import JointState
from std_srvs.srv import Empty

from wbik_bringup.plan import plan_ik_server
from wbik_core.transforms import quaternion_of
from wbik_msgs.msg import IKTarget
from wbik_msgs.srv import SolveIK, SolveIKBatch
from wbik_ros import spin
from wbik_ros.messages import pose_message
from wbik_tests.bench.table import table
from wbik_tests.graph import Graph
from wbik_tests.pose_scenes import EXAMPLE_ARMS, SingleShot

CALLS, BATCH, BATCHES = 2000, 10_000, 5
TYPES = {"/empty": Empty, "/wbik_ik_server/solve": SolveIK, "/wbik_ik_server/solve_batch": SolveIKBatch}


def _empty_server() -> Node:
    node = Node("empty_server")
    node.create_service(Empty, "/empty", lambda _, response: response)
    return node


def _requests(scene: SingleShot, types: dict[str, Any]) -> list[tuple[str, Any]]:
    seed, link = JointState(name=scene.robot.joint_names, position=scene.seed.tolist()), scene.arm.tip
    requests = []
    for pose in map(pose_message, scene.poses[:CALLS]):
        requests.append(("/empty", Empty.Request()))
        requests.append(("/wbik_ik_server/solve", SolveIK.Request(targets=[IKTarget(link=link, pose=pose)], seed=seed)))
        if moveit := types.get("/wbik_ik_server/compute_ik"):
            requests.append(("/wbik_ik_server/compute_ik", moveit.Request()))
            query = requests[-1][1].ik_request
            query.group_name, query.ik_link_name, query.pose_stamped.pose = "arm", link, pose
            query.robot_state.joint_state = seed
    numbers = [float(number) for pose in scene.poses for number in (*pose[:3, 3], *quaternion_of(pose))]
    batch = SolveIKBatch.Request(targets=[IKTarget(link=link)], poses=numbers, seed=seed)
    return requests + [("/wbik_ik_server/solve_batch", batch)] * BATCHES


def _succeeded(response: Any) -> bool:
    return bool(response.error_code.val == 1 if hasattr(response, "error_code") else getattr(response, "success", True))


def run() -> str:
    scene, types, trips = SingleShot(EXAMPLE_ARMS[0], BATCH), dict(TYPES), defaultdict(list)
    if find_spec("moveit_msgs"):
        types["/wbik_ik_server/compute_ik"] = import_module("moveit_msgs.srv").GetPositionIK
    with tempfile.TemporaryDirectory() as folder, Graph(Path(folder)) as graph:
        graph.run(plan_ik_server({"urdf": scene.arm.model}))
        graph.run([sys.executable, "-m", __name__])
        clients = {name: graph.node.create_client(kind, name) for name, kind in types.items()}
        graph.until(lambda: all(client.service_is_ready() for client in clients.values()))
        graph.spin(1.0)
        for name, request in _requests(scene, types):
            start = time.perf_counter()
            future = clients[name].call_async(request)
            graph.until(future.done)
            trips[name].append((time.perf_counter() - start, _succeeded(future.result())))
    rows, empty = [], np.median(trips["/empty"], axis=0)[0]
    for name, (times, successes) in ((name, np.transpose(each)) for name, each in trips.items()):
        label = name.rpartition("/")[2] + (f", {BATCH:,} poses" if name.endswith("batch") else "")
        median, worst = np.percentile(times, [50, 99])
        rows.append(
            [
                label,
                f"{100 * successes.mean():.1f}",
                f"{1e3 * median:.2f}",
                f"{1e3 * worst:.2f}",
                f"{median / empty:.1f}",
            ]
        )
    return table(["service", "succeeded, %", "median, ms", "p99, ms", "median / empty"], rows)


if __name__ == "__main__":
    sys.exit(spin.run(_empty_server))
