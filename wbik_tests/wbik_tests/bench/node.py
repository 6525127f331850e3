"""The controller node's rate, with g1.yaml, goals for both hands at 50 Hz and joint_states at 500 Hz

The node, the simulated robot, the goals and this probe all share the machine. Periods are those between the
publishing times of one controller's commands. The delay is from the publishing of a goal, 1 mm from a hand at rest,
to that of the first command that moves towards it; half a period of it is the wait for the next tick.
"""

import os
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped
from rclpy.serialization import deserialize_message
from trajectory_msgs.msg import JointTrajectory

from wbik_bringup.plan import NodePlan
from wbik_core.arrays import Array
from wbik_tests.bench.table import table
from wbik_tests.graph import Graph, Rig

RATES, SECONDS = (100, 200, 500, 1000), 10.0
GOALS, SETTLING = 20, 0.3
KEPT = 4500  # commands that may queue for the probe; Fast DDS keeps 5,000 whatever the depth


def _cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def _stolen_seconds() -> float:
    """For how long, on average, a hypervisor has kept each core waiting."""
    return int(Path("/proc/stat").read_text().split()[8]) / os.sysconf("SC_CLK_TCK") / (os.cpu_count() or 1)


def _drain(subscription: Any) -> tuple[Array, list[bytes]]:
    """The publishing times and bytes of what has queued up. The probe sleeps while it measures."""
    taken = list(iter(lambda: subscription.handle.take_message(JointTrajectory, True), None))
    return np.array([info["source_timestamp"] * 1e-9 for _, info in taken]), [data for data, _ in taken]


def _delays(rig: Rig, commands: Any) -> list[float]:
    goal = PoseStamped(pose=next(task.target for task in rig.active().tasks if task.name == "left_hand"))
    publisher, asked = rig.graph.publisher(PoseStamped, "/wbik/goals/left_hand"), []
    sent, data = np.zeros(0), list[bytes]()
    time.sleep(1.0)
    for count, pause in enumerate(np.random.default_rng(0).uniform(SETTLING, SETTLING + 0.01, GOALS)):
        goal.pose.position.z += 1e-3 * (-1) ** count
        asked.append(time.time())
        publisher.publish(goal)
        time.sleep(pause / 2)
        times, more = _drain(commands)
        sent, data = np.append(sent, times), data + more
        time.sleep(pause / 2)
    path = np.array([deserialize_message(each, JointTrajectory).points[-1].positions for each in data])
    acceleration = np.abs(np.diff(path, 2, axis=0)).max(axis=1) * rig.config["rate"] ** 2
    moves = sent[2:][acceleration > 0.2 * rig.config["limits.max_acceleration"]]
    return [float(moves[moves > at].min(initial=np.inf) - at) for at in asked]


def _pace(pid: int, commands: Any, rate: int) -> list[str]:
    time.sleep(1.0)
    _drain(commands)
    before = np.array([_cpu_seconds(pid), _stolen_seconds()])
    time.sleep(seconds := min(SECONDS, KEPT / rate))
    shares = (np.array([_cpu_seconds(pid), _stolen_seconds()]) - before) / seconds
    periods = 1e3 * np.diff(_drain(commands)[0])
    percentiles = [f"{value:.2f}" for value in np.percentile(periods, [50, 99, 100])]
    return [
        f"{1e3 / periods.mean():.1f}",
        *percentiles,
        f"{np.mean(periods <= 1.5e3 / rate):.1%}",
        *map("{:.0%}".format, shares),
    ]


def _listen(rig: Rig) -> Any:
    return rig.graph.node.create_subscription(JointTrajectory, rig.outputs[-1].topic, lambda _: None, 2 * KEPT)


def _measure(rate: int, busy: bool = False) -> list[object]:
    with tempfile.TemporaryDirectory() as folder, Graph(Path(folder)) as graph:
        rig = Rig(graph, "g1", {"rate": rate, "busy_wait": busy}, record=False)
        process = rig.start_controller()
        rig.start_sim(rate=500)
        first, commands = rig.active().tick_time, _listen(rig)
        delay = 1e3 * np.median(_delays(rig, commands))
        graph.run(NodePlan("wbik_bringup", "moving_goal"))
        rig.status_when(lambda status: sum(task.has_goal for task in status.tasks) == 2)
        pace, ended = _pace(process.pid, commands, rate), time.time()
        rig.status_when(lambda status: status.header.stamp.sec > ended)
    ticks = [s.tick_time for s in rig.statuses if ended - min(SECONDS, KEPT / rate) < s.header.stamp.sec < ended - 1]
    return [
        "wbik, busy_wait" if busy else "wbik",
        rate,
        *pace,
        *(f"{value:.1f}" for value in (delay, 1e3 * first, 1e3 * max(ticks))),
    ]


def _floor(rate: int) -> list[object]:
    with tempfile.TemporaryDirectory() as folder, Graph(Path(folder)) as graph:
        rig = Rig(graph, "g1", {"rate": rate}, record=False)
        process = graph.run(NodePlan("wbik_tests.bench", "idle_node", [str(rig.file)]))
        rig.start_sim(rate=500)
        graph.until(
            lambda: graph.node.count_publishers("joint_states") and graph.node.count_publishers(rig.outputs[-1].topic)
        )
        return ["a bare rclpy timer", rate, *_pace(process.pid, _listen(rig), rate), "", "", ""]


def run() -> str:
    header = ["node", "rate asked, Hz", "rate held, Hz", "median period, ms", "p99, ms", "longest, ms"]
    header += ["within 1.5 periods", "of one core", "stolen"]
    header += ["goal to command, median ms", "first tick, ms", "longest tick, ms"]
    return table(
        header, [*map(_measure, RATES), *(_measure(rate, busy=True) for rate in RATES[1:]), *map(_floor, RATES[1:])]
    )
