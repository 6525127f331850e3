"""A peer that follows a sequence of goals. It runs in the peer's own environment, and imports only that peer.

Each has the position and velocity limits, and enough damping to rest. It has no acceleration limit and avoids no
collision, both of which make its work easier than wbik's.
"""

import json
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

FEET, TRUNK, POSTURE, DAMPING = 1e4, 1e-5, 1e-7, 0.1  # weights of squared errors and steps, against 1 for the hands
Request = dict[str, Any]


class Placo:
    """The feet and the centre of mass's x and y are hard."""

    def __init__(self, request: Request) -> None:
        import placo

        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "robot.urdf").write_text(request["urdf"])
            self.robot = robot = placo.RobotWrapper(folder, placo.Flags.ignore_collisions)
        self.joints, q = list(map(robot.get_joint_offset, request["joints"])), robot.state.q.copy()
        q[self.joints], q[:7] = list(request["joints"].values()), request["base"] or q[:7]
        robot.state.q = q
        robot.update_kinematics()
        for name, speed in zip(request["joints"], request["speeds"], strict=True):
            robot.set_velocity_limit(name, speed)
        self.solver = solver = placo.KinematicsSolver(robot)
        solver.dt = request["dt"]
        solver.mask_fbase(not request["feet"])
        solver.enable_joint_limits(True)
        solver.enable_velocity_limits(True)
        solver.add_regularization_task(DAMPING)
        for name in request["locked"]:
            solver.mask_dof(name)
        for foot in request["feet"]:
            solver.add_frame_task(foot, robot.get_T_world_frame(foot)).configure(foot, request["contact"], FEET, FEET)
        if request["feet"]:
            com = solver.add_com_task(robot.com_world())
            com.mask.set_axises(request["balance"])
            com.configure("com", request["contact"], FEET)
        for link in request["trunk"]:
            solver.add_orientation_task(link, robot.get_T_world_frame(link)[:3, :3]).configure(link, "soft", TRUNK)
        self.hands = [solver.add_frame_task(hand, robot.get_T_world_frame(hand)) for hand in request["hands"]]
        for task, hand in zip(self.hands, request["hands"], strict=True):
            task.configure(hand, "soft", 1.0, float(request["turns"]))
        posture = solver.add_joints_task()
        posture.set_joints(request["joints"])
        posture.configure("posture", "soft", POSTURE)

    def aim(self, goals: Any) -> None:
        for task, goal in zip(self.hands, goals, strict=True):
            task.T_world_frame = goal

    def tick(self) -> Any:
        self.solver.solve(True)
        self.robot.update_kinematics()
        return self.robot.state.q[self.joints]


class Mink:
    def __init__(self, request: Request) -> None:
        import mink
        import mujoco

        added = (
            '<mujoco><compiler balanceinertia="true" boundmass="1e-6" boundinertia="1e-9" fusestatic="false"/></mujoco>'
        )
        if request["feet"]:
            ends = f'<parent link="world"/><child link="{request["root"]}"/>'
            added += f'<link name="world"/><joint name="float" type="floating">{ends}</joint>'
        model = mujoco.MjModel.from_xml_string(request["urdf"].replace("</robot>", f"{added}</robot>"))
        self.joints, q = [model.joint(name).qposadr[0] for name in request["joints"]], model.qpos0.copy()
        q[self.joints] = list(request["joints"].values())
        if request["feet"]:
            q[[0, 1, 2, 4, 5, 6, 3]] = request["base"]

        def frame(link: str, position: float, rotation: float) -> Any:
            return mink.FrameTask(link, "body", position_cost=position**0.5, orientation_cost=rotation**0.5)

        self.mink, self.configuration, self.dt = mink, mink.Configuration(model, q), request["dt"]
        self.tasks = [frame(hand, 1.0, float(request["turns"])) for hand in request["hands"]]
        self.tasks += [frame(foot, FEET, FEET) for foot in request["feet"]]
        self.tasks += [*(frame(link, 0.0, TRUNK) for link in request["trunk"]), mink.PostureTask(model, POSTURE**0.5)]
        if request["feet"]:
            self.tasks.append(mink.ComTask(cost=[FEET**0.5 * (axis in request["balance"]) for axis in "xyz"]))
        for task in self.tasks:
            task.set_target_from_configuration(self.configuration)
        speeds = zip(request["joints"], request["speeds"], strict=True)
        limits = {name: speed * (name not in request["locked"]) for name, speed in speeds}
        self.limits = [mink.ConfigurationLimit(model), mink.VelocityLimit(model, limits)]

    def aim(self, goals: Any) -> None:
        for task, goal in zip(self.tasks, goals, strict=False):
            task.set_target(self.mink.SE3.from_matrix(goal))

    def tick(self) -> Any:
        options = {"damping": DAMPING, "safety_break": False, "limits": self.limits}
        velocity = self.mink.solve_ik(self.configuration, self.tasks, self.dt, "daqp", **options)
        self.configuration.integrate_inplace(velocity, self.dt)
        return self.configuration.q[self.joints]


def follow(peer: Any, goals: Any, ticks: int, start: Any) -> Any:
    """The joints' positions at each tick. Once it rests, or finds no step, it stays."""
    peer.aim(np.array(goals))
    path = [start]
    try:
        while len(path) <= ticks and (len(path) < 2 or np.abs(path[-1] - path[-2]).max() > 1e-8):
            path.append(np.array(peer.tick()))
    except Exception as error:  # each has exceptions of its own for a QP with no answer
        print(f"{type(error).__name__}: {error}", file=sys.stderr)
    return np.array(path[1:] + path[-1:] * (ticks + 1 - len(path)))


def main() -> None:
    for line in sys.stdin:
        request = json.loads(line)
        if "urdf" in request:
            peer = {"PlaCo": Placo, "mink": Mink}[request["solver"]](request)
            path = np.array([list(request["joints"].values())])
        else:
            path = follow(peer, request["goals"], request["ticks"], path[-1])
        print(json.dumps(path.tolist()), flush=True)


if __name__ == "__main__":
    main()
