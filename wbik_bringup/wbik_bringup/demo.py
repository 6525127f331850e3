"""Run the controller, a simulated humanoid and a moving goal as separate processes, and show how they do."""

import argparse
import os
import shlex
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import rclpy
from geometry_msgs.msg import PoseStamped
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import JointState
from std_msgs.msg import Bool, String, UInt64

from wbik_bringup.detour import Detour
from wbik_bringup.physics import has_fallen
from wbik_bringup.plan import NodePlan, find_config, plan_nodes
from wbik_bringup.processes import Processes
from wbik_bringup.tracking import Tracking
from wbik_core.arrays import Array
from wbik_core.config.schema import Config, read_parameter_file
from wbik_core.errors import WbikError
from wbik_core.extras import install_command
from wbik_core.pose.warmup import warm_up_queries
from wbik_core.solver.warmup import warm_up
from wbik_core.viewer.page import PORT
from wbik_msgs.msg import Status
from wbik_ros.conversions import pose_matrix, seconds, xyz
from wbik_ros.description import LATCHED
from wbik_ros.rclpy_internals import new_executor

HANDS = "left_hand", "right_hand"
STARTUP = 300.0  # the most seconds to wait for the robot to move
SILENCE = 60.0  # and then, for the next status in which it follows its goals


class DemoNode(Node):
    """Follows the demo's robot and controller, and prints their figures."""

    def __init__(self, tracking: Tracking, with_viewer: bool) -> None:
        super().__init__("wbik_demo")
        self.tracking, self.rejected, self.elapsed, self.rate = tracking, 0, 0.0, 0.0
        self.progress, self.reason = 0, "the controller has sent no status"  # statuses that counted; the last's reason
        self.watched = False  # whether the viewer's page is open
        self.starts: dict[str, Array] = {}  # where the hands' tasks first were
        self.detour: Detour | None = None
        self.poses: list[Array] = []  # the first and the latest true pose of the base, if there is physics
        self._joints: Any = None
        self._viewer_ready = not with_viewer  # the seconds count from when there is something to watch
        self._first: Status | None = None
        self.create_subscription(JointState, "joint_states", self._take_joints, qos_profile_sensor_data)
        self.create_subscription(PoseStamped, "wbik_sim/pose", self._take_pose, 1)
        self.create_subscription(Status, "wbik/status", self._take_status, 10)
        self.create_subscription(UInt64, "wbik_sim/rejected", lambda m: setattr(self, "rejected", m.data), LATCHED)
        self.create_subscription(String, "wbik_viewer/url", self._take_url, LATCHED)
        self.create_subscription(Bool, "wbik_viewer/watched", lambda m: setattr(self, "watched", m.data), LATCHED)

    def _take_url(self, message: String) -> None:
        print(f"\nWatch it, and drag its hands, at {message.data}\n", flush=True)
        self._viewer_ready = True

    def _take_pose(self, message: PoseStamped) -> None:
        self.poses = [*self.poses[:1], pose_matrix(message.pose)]

    @property
    def fallen(self) -> bool:
        return bool(self.poses) and has_fallen(self.poses[-1], self.poses[0][2, 3])

    def _take_joints(self, message: JointState) -> None:
        self._joints = message.position

    def _take_status(self, status: Status) -> None:
        self.reason = status.reason
        if self.detour:
            self.progress += 1
            return None if self.detour.result else self.detour.take(status)
        self.starts = self.starts or {
            task.name: pose_matrix(task.target) for task in status.tasks if task.name in HANDS
        }
        hands = [task for task in status.tasks if task.has_goal]
        if not hands or self._joints is None or not self._viewer_ready:
            return
        self._first, self.progress = self._first or status, self.progress + 1
        shown, self.elapsed = int(self.elapsed), seconds(status.header.stamp) - seconds(self._first.header.stamp)
        self.rate = (status.ticks - self._first.ticks) / max(self.elapsed, 1e-9)
        goals = {task.name: np.array(xyz(task.target.position)) for task in hands}
        self.tracking.add(self.elapsed, np.array(self._joints), goals, max(t.error for t in hands), status.tick_time)
        if int(self.elapsed) > shown:
            line = "{:4.0f} s   hand error {:5.2f} mm (commanded {:5.2f})   foot slip {:.3f} mm   tick {:.2f} ms"
            print(line.format(*self.tracking.rows[-1]), flush=True)


def wait_for(
    done: Callable[[], Any], spin: Callable[[], None], progress: Callable[[], int], reason: Callable[[], str]
) -> None:
    """Spin until it is done. `progress` must leave zero within STARTUP, and then keep growing."""
    seen, since = progress(), time.monotonic()
    while not done():
        spin()
        if progress() != seen:
            seen, since = progress(), time.monotonic()
        elif time.monotonic() > since + (SILENCE if seen else STARTUP):
            what = "stopped following its goals" if seen else f"did not start to follow its goals in {STARTUP:g} s"
            raise WbikError(": ".join(filter(None, [f"the robot {what}", reason()])))


def watch(tracking: Tracking, nodes: list[NodePlan], duration: float) -> DemoNode:
    rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
    monitor, executor = DemoNode(tracking, any(node.executable == "viewer" for node in nodes)), new_executor()
    executor.add_node(monitor)
    try:
        with Processes() as processes, suppress(KeyboardInterrupt):
            started = {node.executable: processes.start(node.command()) for node in nodes}

            def spin() -> None:
                executor.spin_once(timeout_sec=0.1)
                if ended := [name for name, process in started.items() if process.poll() is not None]:
                    raise WbikError(f"{ended[0]} has exited")
                if monitor.fallen:
                    raise WbikError("the robot has fallen")

            def spin_until(done: Callable[[], Any]) -> None:
                wait_for(done, spin, lambda: monitor.progress, lambda: monitor.reason)

            spin_until(lambda: monitor.elapsed >= duration)
            if tracking.config["collision.enabled"] and tracking.config["planner.enabled"]:
                detour = monitor.detour = Detour(monitor, monitor.starts, tracking.config["rate"])
                spin_until(lambda: detour.result)
                print(detour.result, flush=True)
            if monitor.watched and sys.stdout.isatty():
                print("The viewer is open, so the robot keeps running. Ctrl-C ends it.", flush=True)
                started["viewer"].wait()
    finally:
        executor.shutdown()
        monitor.destroy_node()
        rclpy.try_shutdown()
    return monitor


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--robot", default="g1", help="a shipped config with left_hand and right_hand tasks")
    parser.add_argument("--seconds", type=float, default=12.0, help="how long it is measured; Ctrl-C ends it sooner")
    parser.add_argument("--sim", choices=("simple", "mujoco"), default="simple", help="mujoco has physics")
    parser.add_argument("--no-viewer", action="store_true", help="do not serve the browser viewer")
    parser.add_argument(
        "--port", type=int, default=PORT, help=f"the viewer's (default: {PORT}); a free one if it is taken"
    )
    parser.add_argument("--plot", type=Path, default=Path("out/demo.png"), help="where to save the plot")
    parser.add_argument("--record", default="", metavar="DIR", help="a new folder to record the run in, as a bag")
    options = parser.parse_args()
    if not 1 <= options.seconds <= 3600:
        parser.error("--seconds must be from 1 to 3600")
    if options.port not in range(65536):
        parser.error("--port must be from 0 to 65535")
    # A domain of its own: its commands must never reach a real robot on the default one.
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    os.environ["ROS_DOMAIN_ID"] = os.environ.get("WBIK_DEMO_DOMAIN_ID", "87")
    try:
        viewer = not options.no_viewer and find_spec("viser") is not None
        if not (viewer or options.no_viewer):
            print(f"There is no browser viewer without: {install_command('viewer')}")
        sim = "mujoco" if options.sim == "mujoco" else "true"
        nodes = plan_nodes(robot=options.robot, sim=sim, record=options.record, viewer=viewer)
        for node in nodes:
            node.parameters |= {"port": options.port} if node.executable == "viewer" else {}
        nodes.append(NodePlan("wbik_bringup", "moving_goal"))
        print(
            f"ROS_DOMAIN_ID={os.environ['ROS_DOMAIN_ID']}. The first start compiles for a minute.",
            flush=True,
        )
        warm_up()
        warm_up_queries()
        tracking = Tracking(Config(read_parameter_file(find_config(options.robot))))
        monitor = watch(tracking, nodes, options.seconds)
        if not tracking.rows:
            return 130
        options.plot.parent.mkdir(parents=True, exist_ok=True)
        tracking.plot(options.plot)
    except WbikError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    print(f"\n{tracking.summary()}\n\n{monitor.rate:.1f} ticks a second; {monitor.rejected} commands rejected.")
    cause = "sag and lag; the robot stayed up in MuJoCo" if monitor.poses else "lag"
    print(f"The measured error includes the simulated joints' {cause}. Plot: {options.plot}")
    if options.record:
        bag, config = options.record, str(find_config(options.robot))
        print(
            "To replay it:", shlex.join(["python", "-m", "wbik_ros.replay", bag, "--config", config, "--expect", bag])
        )
    return int(bool(monitor.rejected or (monitor.detour and monitor.detour.result and not monitor.detour.succeeded)))


if __name__ == "__main__":
    sys.exit(main())
