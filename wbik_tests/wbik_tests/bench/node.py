"""The controller node's rate, with g1.yaml, moving goals and joint_states at 500 Hz

The node, the simulated robot, the goals and this probe all share the machine. Periods are those
between the publishing times of one controller's commands.
"""

import os
import tempfile
from pathlib import Path

import numpy as np
from trajectory_msgs.msg import JointTrajectory

from wbik_bringup.plan import NodePlan
from wbik_tests.bench.table import table
from wbik_tests.graph import Graph, Rig

SECONDS = 10.0


def _cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def _measure(rate: int) -> list[object]:
    with tempfile.TemporaryDirectory() as folder, Graph(Path(folder)) as graph:
        rig = Rig(graph, "g1", {"rate": rate}, record=False)
        process = rig.start_controller()
        rig.start_sim(rate=500)
        graph.run(NodePlan("wbik_bringup", "moving_goal"))
        rig.status_when(lambda status: any(task.has_goal for task in status.tasks))
        sent: list[float] = []
        graph.node.create_subscription(
            JointTrajectory,
            rig.outputs[0].topic,
            lambda _, info: sent.append(info["source_timestamp"] * 1e-9),
            1000,
            raw=True,
        )
        graph.spin(1.0)
        sent.clear()
        before = _cpu_seconds(process.pid)
        graph.spin(SECONDS)
        share, periods = (_cpu_seconds(process.pid) - before) / SECONDS, 1e3 * np.diff(sent)
    percentiles = [f"{value:.2f}" for value in np.percentile(periods, [50, 99, 100])]
    return [rate, f"{1e3 / periods.mean():.1f}", *percentiles, f"{share:.0%}"]


def run() -> str:
    header = ["rate asked, Hz", "rate held, Hz", "median period, ms", "p99, ms", "longest, ms", "of one core"]
    return table(header, [_measure(rate) for rate in (200, 500)])
