"""The peers' whole-body ticks. It runs in a peer's own environment, and imports only that peer.

Each is set up as near to the four levels as it allows, with position and velocity limits.
"""

import json
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

FEET, TORSO, POSTURE = 1e4, 1e-3, 1e-5  # weights of squared errors, against 1 for the hands
Request = dict[str, Any]


def with_floating_base(request: Request) -> str:
    joint = f'<joint name="float" type="floating"><parent link="world"/><child link="{request["root"]}"/></joint>'
    lenient = '<mujoco><compiler balanceinertia="true" boundmass="1e-6" boundinertia="1e-9"/></mujoco>'
    return str(request["urdf"].replace("</robot>", f'<link name="world"/>{joint}{lenient}</robot>'))


class Peer:
    order: list[int]  # where wbik's entries of a configuration are in the peer's

    def target(self, pose: Any) -> Any:
        """A 4x4 pose as the peer takes it. This is not timed."""
        return pose

    def tick(self, left: Any, right: Any) -> Any:
        """Set the targets, solve and integrate. Returns the configuration."""
        raise NotImplementedError

    def ticks(self, targets: list[Any]) -> dict[str, Any]:
        times, path = [], []
        for left, right in [[self.target(np.array(pose)) for pose in both] for both in targets]:
            start = time.perf_counter()
            q = self.tick(left, right)
            times.append(time.perf_counter() - start)
            path.append(np.array(q)[self.order].tolist())
        return {"times": times, "path": path}

    def place(self, request: Request, base: list[int], joints: list[int], size: int) -> Any:
        """The first configuration, given where the base's entries and the joints are."""
        self.order, q = [*base, *joints], np.zeros(size)
        q[self.order] = [*request["base"], *request["joints"].values()]
        return q


class Placo(Peer):
    """Feet and centre of mass hard, the rest weighted."""

    def __init__(self, request: Request) -> None:
        import placo

        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "robot.urdf").write_text(request["urdf"])
            if request["pairs"]:
                Path(folder, "collisions.json").write_text(json.dumps(request["pairs"]))
            self.robot = robot = placo.RobotWrapper(folder, 0 if request["pairs"] else placo.Flags.ignore_collisions)
        joints = list(map(robot.get_joint_offset, request["joints"]))
        robot.state.q = self.place(request, list(range(7)), joints, robot.model.nq)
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
        solver.add_orientation_task(request["torso"], torso).configure("torso", "soft", TORSO)
        posture = solver.add_joints_task()
        posture.set_joints(request["joints"])
        posture.configure("posture", "soft", POSTURE)
        if request["pairs"]:
            solver.add_regularization_task(0.1)
            avoid = solver.add_avoid_self_collisions_constraint()
            avoid.configure("collision", "hard", 1.0)
            avoid.self_collisions_margin, avoid.self_collisions_trigger = request["margin"], request["margin"] + 0.03
        self._state = robot.state

    def tick(self, left: Any, right: Any) -> Any:
        self.hands[0].T_world_frame, self.hands[1].T_world_frame = left, right
        self.solver.solve(True)
        self.robot.update_kinematics()
        return self._state.q


class Weighted(Peer):
    """mink and Pink: all weighted, on DAQP."""

    options: dict[str, Any] = {"safety_break": False}

    def add_tasks(self, request: Request, library: Any, configuration: Any, **frame_options: str) -> None:
        def frame(link: str, position: float, rotation: float) -> Any:
            return library.FrameTask(link, position_cost=position**0.5, orientation_cost=rotation**0.5, **frame_options)

        self.library, self.configuration, self.dt = library, configuration, request["dt"]
        self.tasks = [frame(hand, 1.0, 1.0) for hand in request["hands"]]
        self.tasks += [*(frame(foot, FEET, FEET) for foot in request["feet"]), frame(request["torso"], 0.0, TORSO)]
        self.tasks += [library.tasks.ComTask(cost=FEET**0.5), self.posture()]
        for task in self.tasks:
            task.set_target_from_configuration(configuration)

    def posture(self) -> Any:
        raise NotImplementedError

    def tick(self, left: Any, right: Any) -> Any:
        self.tasks[0].set_target(left)
        self.tasks[1].set_target(right)
        velocity = self.library.solve_ik(self.configuration, self.tasks, self.dt, "daqp", **self.options)
        self.configuration.integrate_inplace(velocity, self.dt)
        return self.configuration.q


class Mink(Weighted):
    def __init__(self, request: Request) -> None:
        import mink
        import mujoco

        self.model = model = mujoco.MjModel.from_xml_string(with_floating_base(request))
        joints = [model.joint(name).qposadr[0] for name in request["joints"]]
        q = self.place(request, [0, 1, 2, 4, 5, 6, 3], joints, model.nq)
        speeds = dict(zip(request["joints"], request["speeds"], strict=True))
        self.options = self.options | {"limits": [mink.ConfigurationLimit(model), mink.VelocityLimit(model, speeds)]}
        self.add_tasks(request, mink, mink.Configuration(model, q), frame_type="body")

    def posture(self) -> Any:
        return self.library.PostureTask(self.model, cost=POSTURE**0.5)

    def target(self, pose: Any) -> Any:
        return self.library.SE3.from_matrix(pose)


class Pink(Weighted):
    def __init__(self, request: Request) -> None:
        import pink
        import pinocchio

        model, self.pose = pinocchio.buildModelFromXML(request["urdf"], pinocchio.JointModelFreeFlyer()), pinocchio.SE3
        joints = [model.joints[model.getJointId(name)].idx_q for name in request["joints"]]
        q = self.place(request, list(range(7)), joints, model.nq)
        self.add_tasks(request, pink, pink.Configuration(model, model.createData(), q))

    def posture(self) -> Any:
        return self.library.PostureTask(cost=POSTURE**0.5)

    def target(self, pose: Any) -> Any:
        return self.pose(pose)


class Oink(Peer):
    """Four strict levels, without the centre of mass, for which it has no task."""

    def __init__(self, request: Request) -> None:
        from roboplan import core
        from roboplan import optimal_ik as ik

        self.scene = scene = core.Scene("robot", core.loadUrdfSceneDescriptionFromXml(with_floating_base(request)))
        joints = scene.getJointPositionIndices(list(request["joints"])).tolist()
        self.q = q = self.place(request, list(range(7)), joints, 7 + len(joints))
        scene.setJointPositions(q)
        self.solver = solver = ik.Oink(scene)

        def frame(link: str, **options: Any) -> Any:
            goal = core.CartesianConfiguration("", link, scene.forwardKinematics(q, link))
            return ik.FrameTask(solver, scene, goal, ik.FrameTaskOptions(**options))

        self.tasks = [frame(hand, priority=2) for hand in request["hands"]] + [frame(foot) for foot in request["feet"]]
        self.tasks.append(frame(request["torso"], position_cost=0.0, task_gain=0.1, priority=3))
        weights, speeds = np.r_[np.zeros(6), np.ones(len(joints))], np.full(solver.num_variables, 1e3)
        self.tasks.append(ik.ConfigurationTask(solver, q, weights, ik.ConfigurationTaskOptions(0.02, priority=4)))
        speeds[np.array(joints) - 1] = request["speeds"]
        self.limits = [ik.PositionLimit(solver), ik.VelocityLimit(solver, request["dt"], speeds)]
        self.step = np.zeros(solver.num_variables)

    def target(self, pose: Any) -> Any:
        return np.asfortranarray(pose)

    def tick(self, left: Any, right: Any) -> Any:
        self.tasks[0].setTargetFrameTransform(left)
        self.tasks[1].setTargetFrameTransform(right)
        self.solver.solveIk(self.scene, self.tasks, self.limits, [], self.step, 1e-6)
        self.q = self.scene.integrate(self.q, self.step)
        self.scene.setJointPositions(self.q)
        return self.q


PEERS: dict[str, Any] = {"PlaCo": Placo, "mink": Mink, "Pink": Pink, "OInK": Oink}


def main() -> None:
    for line in sys.stdin:
        request = json.loads(line)
        if "urdf" in request:
            peer = PEERS[request["solver"]](request)
        print(json.dumps(peer.ticks(request["targets"]) if "targets" in request else {}), flush=True)


if __name__ == "__main__":
    main()
