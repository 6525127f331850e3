"""PlaCo's whole-body tick: feet and centre of mass hard, the rest weighted. It runs in PlaCo's own environment."""

import json
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import placo


class Scene:
    def __init__(self, request: dict[str, Any]) -> None:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "robot.urdf").write_text(request["urdf"])
            if request["pairs"]:
                Path(folder, "collisions.json").write_text(json.dumps(request["pairs"]))
            self.robot = robot = placo.RobotWrapper(folder, 0 if request["pairs"] else placo.Flags.ignore_collisions)
        self.names = list(request["joints"])
        for name, position in request["joints"].items():
            robot.set_joint(name, position)
        robot.set_T_world_fbase(np.array(request["base"]))
        robot.update_kinematics()
        self.solver = solver = placo.KinematicsSolver(robot)
        solver.dt = request["dt"]
        solver.enable_joint_limits(True)
        solver.enable_velocity_limits(True)
        for foot in request["feet"]:
            solver.add_frame_task(foot, robot.get_T_world_frame(foot)).configure(foot, "hard", 1.0, 1.0)
        solver.add_com_task(robot.com_world()).configure("com", "hard", 1.0)
        self.hands = [solver.add_frame_task(hand, robot.get_T_world_frame(hand)) for hand in request["hands"]]
        for task, hand in zip(self.hands, request["hands"], strict=True):
            task.configure(hand, "soft", 1.0, 1.0)
        torso = robot.get_T_world_frame(request["torso"])[:3, :3]
        solver.add_orientation_task(request["torso"], torso).configure("torso", "soft", 1e-3)
        posture = solver.add_joints_task()
        posture.set_joints(request["joints"])
        posture.configure("posture", "soft", 1e-5)
        if request["pairs"]:
            solver.add_regularization_task(0.1)
            avoid = solver.add_avoid_self_collisions_constraint()
            avoid.configure("collision", "hard", 1.0)
            avoid.self_collisions_margin, avoid.self_collisions_trigger = request["margin"], request["margin"] + 0.03

    def ticks(self, targets: list[Any]) -> dict[str, Any]:
        (left, right), robot, times, path = self.hands, self.robot, [], []
        for left_pose, right_pose in [(np.array(left_pose), np.array(right_pose)) for left_pose, right_pose in targets]:
            start = time.perf_counter()
            left.T_world_frame = left_pose
            right.T_world_frame = right_pose
            self.solver.solve(True)
            robot.update_kinematics()
            times.append(time.perf_counter() - start)
            path.append(robot.state.q.copy())
        order = [*range(7), *map(robot.get_joint_offset, self.names)]
        return {"times": times, "path": np.array(path)[:, order].tolist()}


def main() -> None:
    for line in sys.stdin:
        request = json.loads(line)
        if "urdf" in request:
            scene = Scene(request)
        print(json.dumps(scene.ticks(request["targets"]) if "targets" in request else {}), flush=True)


if __name__ == "__main__":
    main()
