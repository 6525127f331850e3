"""PlaCo's walk, in PlaCo's own environment: its footstep planner, its pattern generator and its walk tasks."""

import json
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

TIMESTEPS = 10  # of its pattern generator, in one swing


def walk(request: dict[str, Any]) -> dict[str, Any]:
    import placo

    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "robot.urdf").write_text(request["urdf"])
        robot = placo.HumanoidRobot(folder, placo.Flags.ignore_collisions)
    parameters, dt = placo.HumanoidParameters(), request["dt"]
    for name, value in request["parameters"].items():
        setattr(parameters, name, value)
    parameters.single_support_timesteps, parameters.planned_timesteps = (
        TIMESTEPS,
        2 * TIMESTEPS * (request["count"] + 4),
    )
    for name, position in request["joints"].items():
        robot.set_joint(name, position)
    robot.update_kinematics()
    solver, tasks = placo.KinematicsSolver(robot), placo.WalkTasks()
    solver.dt = dt
    tasks.initialize_tasks(solver, robot)
    posture = solver.add_joints_task()
    posture.set_joints({name: request["joints"][name] for name in request["upper"]})
    posture.configure("posture", "soft", 1.0)
    tasks.reach_initial_pose(np.eye(4), parameters.feet_spacing, parameters.walk_com_height, 0.0)
    solver.enable_velocity_limits(True)
    columns = [*range(7), *map(robot.get_joint_offset, request["joints"])]

    start, planner = time.process_time(), placo.FootstepsPlannerRepetitive(parameters)
    planner.configure(*request["step"], request["count"])
    feet = (placo.flatten_on_floor(pose) for pose in (robot.get_T_world_left(), robot.get_T_world_right()))
    supports = placo.FootstepsPlanner.make_supports(
        planner.plan(placo.HumanoidRobot_Side.left, *feet), 0.0, True, True, True
    )
    trajectory = placo.WalkPatternGenerator(robot, parameters).plan(supports, robot.com_world(), 0.0)
    path, down = [], []
    for now in np.arange(0.0, trajectory.t_end, dt):
        tasks.update_tasks_from_trajectory(trajectory, now)
        solver.solve(True)
        robot.update_kinematics()
        path.append(robot.state.q[columns].tolist())
        sides = placo.HumanoidRobot_Side.left, placo.HumanoidRobot_Side.right
        down.append([trajectory.support_is_both(now) or trajectory.support_side(now) == side for side in sides])
    return {"seconds": time.process_time() - start, "q": path, "down": down}


if __name__ == "__main__":
    for line in sys.stdin:
        print(json.dumps(walk(json.loads(line))), flush=True)
