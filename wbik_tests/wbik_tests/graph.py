"""Real nodes in real processes, and a probe that talks to them over DDS."""

import fcntl
import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import rclpy
import yaml
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import QoSProfile
from rclpy.signals import SignalHandlerOptions
from std_srvs.srv import SetBool
from trajectory_msgs.msg import JointTrajectory

from wbik_bringup.plan import NodePlan, find_config
from wbik_bringup.processes import Processes
from wbik_core.arrays import Array
from wbik_core.config.build import build_outputs, build_robot, rest_configuration
from wbik_core.config.schema import Config, read_parameter_file
from wbik_core.solver.warmup import warm_up
from wbik_core.testing import Judge
from wbik_msgs.msg import Status

PATIENCE = 180.0  # only a failing test waits this long
DOMAINS = range(88, 102)


def _claim_domain() -> tuple[int, int]:
    """A domain that no other `Graph` on this machine is in, and a descriptor that holds it until it is closed."""
    for domain in DOMAINS:
        with suppress(OSError):
            lock = os.open(Path(tempfile.gettempdir()) / f"wbik-domain-{domain}.lock", os.O_CREAT | os.O_RDONLY, 0o644)
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return domain, lock
            except OSError:
                os.close(lock)
    raise RuntimeError("every test domain is in use")


class Graph(Processes):
    """A ROS domain of its own, on this machine. Everything that was started in it ends with it."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        warm_up()
        self.folder, self.log = folder, folder / "nodes.log"
        os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
        domain, self._lock = _claim_domain()
        os.environ["ROS_DOMAIN_ID"] = os.environ.get("WBIK_TEST_DOMAIN_ID", str(domain))
        os.environ["ROS_LOG_DIR"] = str(folder)
        self.context = rclpy.Context()
        rclpy.init(args=[], context=self.context, signal_handler_options=SignalHandlerOptions.NO)
        self.node = rclpy.create_node("probe", context=self.context)
        self.executor = SingleThreadedExecutor(context=self.context)
        self.executor.add_node(self.node)

    def __enter__(self) -> "Graph":
        return self

    def __exit__(self, *details: object) -> None:
        super().__exit__(*details)
        self.executor.shutdown()
        self.node.destroy_node()
        self.context.try_shutdown()
        os.close(self._lock)

    def run(self, command: NodePlan | Sequence[str]) -> subprocess.Popen[bytes]:
        """Start a node or a command, with its output going to `log`."""
        with self.log.open("ab") as log:
            return self.start(command.command() if isinstance(command, NodePlan) else command, stdout=log, stderr=log)

    def record(self, message_type: Any, topic: str, qos: QoSProfile | int = 1000) -> list[Any]:
        """A list that fills with a topic's messages while the probe spins."""
        messages: list[Any] = []
        self.node.create_subscription(message_type, topic, messages.append, qos)
        return messages

    def until(self, condition: Callable[[], Any], patience: float = PATIENCE) -> Any:
        """Spin until `condition` gives something true, and return that."""
        deadline = time.monotonic() + patience
        while not (result := condition()):
            if time.monotonic() > deadline:
                raise TimeoutError(f"still waiting; the nodes said:\n{self.log.read_text()[-3000:]}")
            self.executor.spin_once(timeout_sec=0.02)
        return result

    def spin(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        self.until(lambda: time.monotonic() >= end, seconds + PATIENCE)

    def publisher(self, message_type: Any, topic: str, qos: QoSProfile | int = 10) -> Any:
        """A publisher that has found a subscriber."""
        publisher = self.node.create_publisher(message_type, topic, qos)
        self.until(publisher.get_subscription_count)
        return publisher

    def call(self, service_type: Any, name: str, request: Any) -> Any:
        client = self.node.create_client(service_type, name)
        self.until(client.service_is_ready)
        future = client.call_async(request)
        self.until(future.done)
        self.node.destroy_client(client)
        return future.result()


class Rig:
    """The controller node with a shipped config, and all that it publishes."""

    def __init__(
        self, graph: Graph, robot: str = "g1", changes: dict[str, Any] | None = None, record: bool = True
    ) -> None:
        """A change to None drops that parameter. Without `record` the commands are not listened to."""
        self.graph = graph
        values = (
            read_parameter_file(find_config(robot)) | {"start_enabled": True, "state_timeout": 0.5} | (changes or {})
        )
        values = {key: value for key, value in values.items() if value is not None}
        self.file = graph.folder / "parameters.yaml"
        self.file.write_text(yaml.safe_dump({"/**/wbik": {"ros__parameters": values}}, sort_keys=False))
        self.config = Config(values)
        self.robot = build_robot(Config(values | {"urdf": values.get("urdf", robot)}))
        self.judge, self.outputs = Judge(self.robot), build_outputs(self.config, self.robot)
        self.rest = rest_configuration(self.config, self.robot)[self.robot.joint_start :]
        self.statuses = graph.record(Status, "/wbik/status")
        self.commands = {
            o.name: graph.record(JointTrajectory, o.topic) for o in self.outputs if record and not o.forward
        }

    def start_controller(self) -> subprocess.Popen[bytes]:
        return self.graph.run(NodePlan("wbik_ros", "controller", [str(self.file)]))

    def start_sim(self, **parameters: Any) -> subprocess.Popen[bytes]:
        return self.graph.run(
            NodePlan("wbik_bringup", "sim_robot", [], {"config": str(self.file), "rate": 200} | parameters)
        )

    def status_when(self, condition: Callable[[Any], Any]) -> Any:
        """The first status from now on that meets the condition."""
        seen = len(self.statuses)

        def look() -> Any:
            nonlocal seen
            news, seen = self.statuses[seen:], len(self.statuses)
            return next(filter(condition, news), None)

        return self.graph.until(look)

    def active(self) -> Any:
        return self.status_when(lambda status: status.state == Status.ACTIVE)

    def enable(self, on: bool = True) -> Any:
        return self.graph.call(SetBool, "/wbik/enable", SetBool.Request(data=on))

    def path(self, controller: str) -> Array:
        """Every position sent to one controller so far."""
        return np.array([message.points[-1].positions for message in self.commands[controller]])

    def configuration(self) -> Array:
        """The last commands, with the base at the origin."""
        q = self.robot.configuration()
        q[self.robot.joint_start :] = self.rest
        for output in self.outputs:
            q[self.robot.joint_start + np.array(output.indices)] = self.commands[output.name][-1].points[-1].positions
        return q

    def pose(self, link: str, reference: str | None = None) -> Array:
        """By Pinocchio, at the last commands."""
        return self.judge.pose(self.configuration(), link, reference)
