"""OptIK and TRAC-IK on one chain. It runs in their own environment, and times their calls alone."""

import json
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import optik
import pytracik


def _timed(solve: Callable[[Any], Any], goals: list[Any], read: Callable[[Any], Any]) -> dict[str, Any]:
    times, answers = [], []
    for goal in goals:
        start = time.perf_counter()
        answer = solve(goal)
        times.append(time.perf_counter() - start)
        answers.append(read(answer))
    return {"times": times, "answers": answers}


def _optik_robot(path: str, root: str, tip: str) -> Any:
    """OptIK has no continuous joints, so those get a whole turn to either side."""
    urdf = ElementTree.parse(path)
    for joint in urdf.findall("joint[@type='continuous']"):
        joint.set("type", "revolute")
        for limit in joint.findall("limit"):
            joint.remove(limit)
        ElementTree.SubElement(joint, "limit", lower=str(-2 * np.pi), upper=str(2 * np.pi), effort="1", velocity="1")
    with tempfile.NamedTemporaryFile(suffix=".urdf") as file:
        urdf.write(file.name)
        return optik.Robot.from_urdf_file(file.name, root, tip)


class Chain:
    def __init__(self, request: dict[str, Any]) -> None:
        path, root, tip, timeout, tolerance = (request[key] for key in ("path", "root", "tip", "timeout", "tolerance"))
        self.seed = request["seed"]
        self.optik = _optik_robot(path, root, tip)
        self.optik.set_parallelism(1)
        self.config = optik.SolverConfig(solution_mode="speed", max_time=timeout, tol_f=tolerance**2)
        # TRAC-IK's tolerance is for each axis, and this binding misreads <safety_controller> limits.
        per_axis = tolerance / 3**0.5
        self.trac_ik = pytracik.TRAC_IK(root, tip, Path(path).read_text(), timeout, per_axis, pytracik.SolveType.Speed)
        widest = float(np.finfo(np.float32).max)  # which it takes to mean a continuous joint
        pytracik.set_joint_limits(self.trac_ik, *np.clip(request["limits"], -widest, widest))

    def race(self, matrices: list[Any], poses: list[Any]) -> dict[str, Any]:
        seed = np.array(self.seed)
        return {
            "OptIK": _timed(lambda goal: self.optik.ik(self.config, goal, self.seed), matrices, lambda a: a and a[0]),
            "TRAC-IK": _timed(
                lambda goal: pytracik.ik(self.trac_ik, seed, *goal), poses, lambda a: list(a[1:]) if a[0] >= 0 else None
            ),
        }


def main() -> None:
    for line in sys.stdin:
        request = json.loads(line)
        if "path" in request:
            chain = Chain(request)
        print(json.dumps(chain.race(**request) if "poses" in request else {}), flush=True)


if __name__ == "__main__":
    main()
