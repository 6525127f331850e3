"""Long sequences of reachable goals through a `Controller` and a perfect robot. Pinocchio judges every figure."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pinocchio as pin

import wbik_core as wbik
from wbik_bringup.plan import find_config, shipped_configs
from wbik_core.arrays import Array
from wbik_core.cli import main
from wbik_core.testing import Judge, pose_error
from wbik_core.transforms import quaternion_of

SPREAD, CROUCH = 0.8, 0.1  # a humanoid's goals: radians of the upper body from rest, and metres of the pelvis below it
MET = 1e-3, 1e-2  # metres, radians
LAST = 0.5  # the seconds at the end of a goal in which shaking is looked for
MOVING = 0.01  # rad/s: a slower joint has no direction to reverse


def config_file(robot: str, folder: Path) -> Path:
    """The shipped config of that name, or else the one that `wbik init` writes for the robot."""
    if robot in shipped_configs():
        return find_config(robot)
    file = folder / f"{Path(robot).stem}.yaml"
    if not file.exists():
        main(["init", robot, "-o", str(file)])
    return file


class SequenceOutcome(NamedTuple):
    """How one goal went."""

    error: float  # of the worse hand, at the end
    angular_error: float
    seconds: float  # until it was met for good
    reversals: int  # of the joint that has most, over the LAST seconds
    speed: float  # of the fastest joint, at the end
    foot_slip: float
    tilt: float  # the most that the root link leans from upright
    twist: float  # the most that it turns from where the feet point
    planned: bool = False

    @property
    def met(self) -> bool:
        return self.error <= MET[0] and self.angular_error <= MET[1]

    @property
    def shakes(self) -> bool:
        return self.reversals > 2


@dataclass
class Scene:
    """A robot at rest, and the links that get goals."""

    judge: Judge
    rest: Array
    hands: list[str]
    turns: bool  # whether the hands' rotations count
    feet: list[str]
    dt: float

    def goals_at(self, q: Array) -> list[Array]:
        return self.judge.poses(q, self.hands)

    def standing(self, joints: Array) -> Array:
        """The configuration with these joints whose first foot is where it is at rest."""
        q = self.judge.robot.configuration()
        q[len(q) - len(joints) :] = joints
        if self.feet:
            base = self.judge.pose(self.rest, self.feet[0]) @ np.linalg.inv(self.judge.pose(q, self.feet[0]))
            q[:7] = pin.SE3ToXYZQUAT(pin.SE3(base))
        return q

    def outcome(self, path: Array, goals: Sequence[Array]) -> SequenceOutcome:
        """Judge the joints' positions (ticks, joints) on the way to these poses. It looks at every fourth tick."""
        judge, count, rows = self.judge, len(self.hands), []
        planted = judge.poses(self.rest, self.feet)
        for joints in path[::-4][::-1]:
            poses = judge.poses(self.standing(joints), [*self.hands, *self.feet, judge.robot.root_link])
            errors = np.max([pose_error(*both) for both in zip(poses, goals, strict=False)], axis=0)
            slip = max((pose_error(*both)[0] for both in zip(poses[count:], planted, strict=False)), default=0.0)
            root = poses[-1]
            twist = np.arctan2(root[1, 0] - root[0, 1], root[0, 0] + root[1, 1])
            rows.append([errors[0], errors[1] * self.turns, slip, np.arccos(min(root[2, 2], 1.0)), abs(twist)])
        table, velocity = np.array(rows), np.diff(path[-round(LAST / self.dt) :], axis=0) / self.dt
        seconds = 4 * self.dt * (np.flatnonzero((table[:, :2] > MET).any(axis=1)).max(initial=-1) + 1)
        reversals = max(np.count_nonzero(np.diff(np.sign(joint[np.abs(joint) > MOVING]))) for joint in velocity.T)
        (error, angular_error), (slip, tilt, twist) = table[-1, :2], table[:, 2:].max(axis=0)
        return SequenceOutcome(
            error, angular_error, seconds, int(reversals), np.abs(velocity[-1]).max(), slip, tilt, twist
        )


class Session:
    """A controller from a parameter file, and a robot that is always where it was last sent."""

    def __init__(self, file: Path, **parameters: Any) -> None:
        self.controller = controller = wbik.Controller.from_config(file, start_enabled=True, **parameters)
        self.robot, solver = controller.robot, controller.solver
        assert solver.rest is not None
        self.path, self.now = [solver.rest[self.robot.joint_start :]], 1.0
        self.run(solver.dt)
        feet, rest = list(controller.settings.base.feet), controller.last_tick().step.q.copy()
        self.tasks = {
            name: task
            for name, task in solver.tasks.items()
            if isinstance(task, wbik.FrameTask | wbik.PositionTask) and task.link not in feet
        }
        links = [str(task.link) for task in self.tasks.values()]
        turns = all(isinstance(task, wbik.FrameTask) for task in self.tasks.values())
        if solver.collision:
            solver.collision.clearance(rest)  # its first call decides which links rest on a ground
        self.scene = Scene(Judge(self.robot), rest, links, turns, feet, solver.dt)

    def run(self, seconds: float) -> list[str]:
        """Returns the controller's reason at each tick."""
        controller, reasons = self.controller, []
        for _ in range(round(seconds / controller.solver.dt)):
            self.now += controller.solver.dt
            controller.measure_joints(self.now, self.robot.joint_names, self.path[-1])  # type: ignore[arg-type]
            command = controller.tick(self.now)
            self.path.append(self.path[-1] if command is None else command.positions)
            reasons.append(controller.reason)
        return reasons

    def send(self, goals: Sequence[Array]) -> None:
        named = zip(self.tasks, goals, strict=True)
        self.controller.set_goals(self.now, [wbik.Goal(name, pose[:3, 3], quaternion_of(pose)) for name, pose in named])

    def follow(self, goals: Sequence[Array], seconds: float) -> SequenceOutcome:
        self.send(goals)
        reasons = self.run(seconds)
        outcome = self.scene.outcome(np.array(self.path[-len(reasons) :]), goals)
        return outcome._replace(planned=any("planned path" in reason for reason in reasons))

    def reachable(self, rng: np.random.Generator, crouch: float = CROUCH, lean: float = 0.0) -> list[Array]:
        """The hands' poses at a random configuration that is clear of collisions, and balanced if it stands."""
        collision = self.controller.solver.collision
        while True:
            q = self._random_stance(rng, crouch, lean) if self.scene.feet else self._random_arm(rng)
            if q is not None and (not collision or (nearest := collision.clearance(q)).distance >= nearest.margin):
                return self.scene.goals_at(q)

    def unreachable(self, rng: np.random.Generator) -> list[Array]:
        """Poses with any rotation, 1 to 2 m from the hands' rest."""
        shifts = rng.normal(size=(len(self.tasks), 3))
        shifts *= rng.uniform(1, 2, (len(shifts), 1)) / np.linalg.norm(shifts, axis=1, keepdims=True)
        homes = self.scene.goals_at(self.scene.rest)
        return [wbik.make_pose(home[:3, 3] + by, rng.normal(size=4)) for home, by in zip(homes, shifts, strict=True)]

    def limit_excess(self, max_velocity: float, max_acceleration: float) -> float:
        """How far all commands so far are past a position, velocity or acceleration limit, in radians."""
        path, dt, judge = np.array(self.path), self.scene.dt, self.scene.judge
        position = np.maximum(judge.lower - path, path - judge.upper)
        velocity = np.abs(np.diff(path, axis=0)) - np.minimum(judge.velocity, max_velocity) * dt
        acceleration = np.abs(np.diff(path, 2, axis=0)) - max_acceleration * dt**2
        return float(max(position.max(), velocity.max(), acceleration.max(), 0.0))

    def _random_arm(self, rng: np.random.Generator) -> Array:
        free = np.isin(self.robot.joint_names, self.robot.locked, invert=True)
        return np.where(free, self.scene.judge.random_configuration(rng), self.scene.rest)

    def _random_stance(self, rng: np.random.Generator, crouch: float, lean: float) -> Array | None:
        """The upper body at random, over a lowered, leaning pelvis that keeps the centre of mass as it is at rest."""
        robot, scene, judge = self.robot, self.scene, self.scene.judge
        q, planted = scene.rest.copy(), judge.poses(scene.rest, scene.feet)
        legs = np.any([judge.jacobian(q, foot).any(axis=0) for foot in scene.feet], axis=0)
        upper = ~legs[6:] & np.isin(robot.joint_names, robot.locked, invert=True)
        low, high = np.maximum(q[7:] - SPREAD, judge.lower), np.minimum(q[7:] + SPREAD, judge.upper)
        q[7:][upper], q[2] = rng.uniform(low, high)[upper], q[2] - rng.uniform(0, crouch)
        q = robot.integrate(q, np.eye(robot.nv)[4], rng.uniform(0, lean)) if lean else q
        legs[2:6] = False
        axes = 2 if np.count_nonzero(legs[6:]) >= 12 else 1  # legs with no ankle roll cannot shift the weight sideways
        for _ in range(20):
            errors = [
                np.r_[goal[:3, 3] - pose[:3, 3], pin.log3(goal[:3, :3] @ pose[:3, :3].T)]
                for goal, pose in zip(planted, judge.poses(q, scene.feet), strict=True)
            ]
            error = np.concatenate([*errors, (judge.center_of_mass(scene.rest) - judge.center_of_mass(q))[:axes]])
            if np.abs(error).max() < 1e-9:
                return q if judge.excess(q) == 0 else None
            rows = np.vstack([*(judge.jacobian(q, foot) for foot in scene.feet), judge.com_jacobian(q)[:axes]])
            q = robot.integrate(q, np.linalg.lstsq(rows * legs, error, rcond=1e-6)[0], 1.0)
        return None
