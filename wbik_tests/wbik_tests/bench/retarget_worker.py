"""The baseline: two weighted mink solves a frame, with joint limits as the only constraint, in the manner of GMR."""

import json
import sys
import time
from typing import Any
from xml.etree import ElementTree

import mink
import mujoco
import numpy as np

# The costs of position and of rotation in each stage. A segment's twist is free, since the clip's is not given.
COSTS = {"pelvis": [(100, 10), (100, 5)], "foot": [(100, 10), (100, 50)], "chest": [(0, 10), (0, 10)]}
SEGMENT = [(0, (0, 10, 10)), (10, (0, 5, 5))]
DAMPING, ITERATIONS, PROGRESS, SETTLING = 0.5, 10, 1e-3, 20


def build(urdf: str, tools: list[Any]) -> Any:
    """The robot without its geometry, on a free joint, with a site for each tool."""
    root = ElementTree.fromstring(urdf)
    for parent in [root, *root.findall("link")]:
        for element in [child for child in parent if child.tag in ("visual", "collision", "mujoco")]:
            parent.remove(element)
    spec = mujoco.MjSpec.from_string(ElementTree.tostring(root, encoding="unicode"))
    spec.compiler.fusestatic, spec.compiler.balanceinertia = False, True
    spec.compiler.boundmass = spec.compiler.boundinertia = 1e-6
    spec.worldbody.first_body().add_freejoint()
    for index, (_, link, offset) in enumerate(tools):
        pose = mink.SE3.from_matrix(np.array(offset))
        spec.body(link).add_site(name=str(index), pos=pose.translation(), quat=pose.rotation().wxyz)
    return spec.compile()


def follow(urdf: str, tools: list[Any], joints: list[str], rest: list[float], targets: list[Any]) -> dict[str, Any]:
    model = build(urdf, tools)
    columns = [0, 1, 2, 4, 5, 6, 3, *(model.joint(name).qposadr[0] for name in joints)]
    start = np.zeros(model.nq)
    start[columns] = rest
    configuration, limits, dt = mink.Configuration(model, start), [mink.ConfigurationLimit(model)], model.opt.timestep
    stages = [
        [
            mink.FrameTask(str(index), "site", *COSTS.get(kind, SEGMENT)[stage], lm_damping=1)
            for index, (kind, *_) in enumerate(tools)
        ]
        for stage in range(2)
    ]
    goals, path = [[mink.SE3.from_matrix(pose) for pose in frame] for frame in np.array(targets)], []

    def error(tasks: list[Any]) -> float:
        return float(np.linalg.norm(np.concatenate([task.compute_error(configuration) for task in tasks])))

    def solve(frame: list[Any]) -> None:
        for tasks in stages:
            for task, goal in zip(tasks, frame, strict=True):
                task.set_target(goal)
            after = error(tasks)
            for _ in range(ITERATIONS):
                velocity = mink.solve_ik(configuration, tasks, dt, "daqp", damping=DAMPING, limits=limits)
                configuration.integrate_inplace(velocity, dt)
                before, after = after, error(tasks)
                if before - after < PROGRESS:
                    break

    for _ in range(SETTLING):
        solve(goals[0])
    began = time.process_time()
    for frame in goals:
        solve(frame)
        path.append(configuration.q[columns].tolist())
    return {"seconds": time.process_time() - began, "path": path}


if __name__ == "__main__":
    for line in sys.stdin:
        print(json.dumps(follow(**json.loads(line))), flush=True)
