"""The posture of a two-armed robot's legs, trunk and neck for an operator's crouch, lean and gaze."""

import copy
import math
from typing import Any

import numpy as np

from wbik_core.arrays import Array
from wbik_core.control.controller import Controller
from wbik_core.model.limbs import find_carrier, find_head, find_limbs
from wbik_core.retarget.teleop.operator import heading
from wbik_core.retarget.teleop.roles import Roles
from wbik_core.solver.solver import Solver
from wbik_core.tasks.com import ComTask
from wbik_core.tasks.frame import FrameTask
from wbik_core.tasks.joint_range import JointRangeTask
from wbik_core.tasks.orientation import OrientationTask
from wbik_core.tasks.position import PositionTask
from wbik_core.tasks.posture import PostureTask
from wbik_core.tasks.task import Task
from wbik_core.transforms import inverse, rotation_from_rpy

DT, MOST_STEPS = 0.02, 3  # seconds in a step of the solver; steps in one update
DEEPEST, HIGHEST = 0.25, 0.15  # how far the shoulders may sink and rise, in their height
PITCH, ROLL, YAW = (-0.1, 0.8), 0.12, 0.6  # radians by which the chest may lean and turn
GAZE_SHARES = 0.5, 0.2  # of the head's yaw that the chest takes, without a neck and with one
ACCELERATION = 4.0  # rad/s^2 of the legs and the waist, so that the posture does not shake the robot
PELVIS_SHARE = 0.7  # of the chest's pitch


class BodyPosture:
    """Solves for the posture, with the feet planted, the centre of mass kept and the arms at rest.

    It uses whatever the robot has: knees or a lift for the height, a waist or hips for the lean, a neck for the gaze.

    Attributes:
        q, velocity: The posture in the robot's ground frame, and its rate of change.
        heights: How far the shoulders can sink (below zero) and rise.
    """

    def __init__(self, controller: Controller, roles: Roles) -> None:
        robot, rest, feet = roles.robot, roles.rest, controller.settings.base.feet
        self._roles, arms = roles, list(roles.arms.values())
        chest, neck = find_carrier(robot, arms[0].limb), find_head(robot, find_limbs(robot))
        held = [name for name in robot.joint_names if name not in controller.commanded or name in robot.locked]
        self._shoulders = np.mean([arm.shoulder for arm in arms], axis=0)
        middle = (inverse(robot.frame_pose(rest, chest)) @ [*self._shoulders, 1.0])[:3]
        self._height = PositionTask(chest, offset=middle, axes="z", name="height", priority=2, gain=5.0, max_speed=0.3)
        self._turns = {"chest": OrientationTask(chest, name="chest", priority=2, gain=4.0, max_angular_speed=0.7)}
        if feet:
            self._turns["pelvis"] = OrientationTask(
                robot.root_link, name="pelvis", priority=3, gain=4.0, max_angular_speed=0.5
            )
        if neck and not set(neck.joints) <= set(held):
            self._turns["head"] = OrientationTask(neck.tip, name="head", priority=3, gain=25.0)
        self._at_rest = {part: task.pose(robot, rest)[:3, :3] for part, task in self._turns.items()}
        tasks: list[Task] = [self._height, *self._turns.values()]
        tasks += [PostureTask(priority=4, target=rest, gain=3.0, max_speed=1.5)]
        for foot in feet:
            tasks.append(FrameTask(foot, priority=0) if len(feet) < 3 else PositionTask(foot, priority=0))
        if feet:
            tasks.append(ComTask(axes="xy", priority=1, gain=3.0, target=robot.center_of_mass(rest)))
        for task in controller.solver.tasks.values():
            if isinstance(task, JointRangeTask):
                tasks.append(own := copy.deepcopy(task))
                own.priority = 1
        self._feet = tasks[len(self._turns) + 2 :][: len(feet)]
        gentle = {name: ACCELERATION for name in robot.joint_names if not (neck and name in neck.joints)}
        limits: dict[str, Any] = {"max_velocity": controller.solver.max_velocity, "max_acceleration": gentle}
        locked = [*held, *["base"] * (not feet)]
        self._solver = Solver(robot, tasks, dt=DT, locked=locked, rest=rest, unwind=False, trunk_stiffness=0, **limits)
        size = self._shoulders[2] if feet else max(self._shoulders[2], 2 * arms[0].reach)
        self.heights = self._reachable(-DEEPEST * size), self._reachable(HIGHEST * size * (not feet))

    def start(self, now: float, joints: Array) -> None:
        """Begin at rest, at these joint positions."""
        self.q, self.velocity, self._time = self._roles.world.stand(joints), np.zeros(self._roles.robot.nv), now
        self._solver.reset()
        for foot in self._feet:
            foot.hold()

    def follow(self, now: float, rise: float, lean: Array, gaze: Array) -> bool:
        """Step up to now, and tell whether any step was due.

        Args:
            rise: Metres by which the shoulders are above their place at rest.
            lean: Radians forwards and to the left.
            gaze: The head's 3x3 rotation.
        """
        if not (steps := math.floor((now - self._time) / DT + 1e-6)):
            return False
        self._time += steps * DT
        pitch, roll = float(np.clip(lean[0], *PITCH)), float(np.clip(-lean[1], -ROLL, ROLL))
        yaw = float(np.clip(GAZE_SHARES["head" in self._turns] * heading(gaze), -YAW, YAW))
        turns = {"chest": rotation_from_rpy(roll, pitch, yaw), "head": gaze}
        turns["pelvis"] = rotation_from_rpy(0.0, PELVIS_SHARE * pitch, 0.0)
        for part, task in self._turns.items():
            task.target = turns[part] @ self._at_rest[part]
        self._height.target = self._shoulders + np.array([0.0, 0.0, np.clip(rise, *self.heights)])
        for _ in range(min(steps, MOST_STEPS)):
            step = self._solver.step(self.q)
            self.q, self.velocity = step.q, step.velocity
        return True

    def _reachable(self, rise: float) -> float:
        """How much of a rise the shoulders get with the trunk upright."""
        robot = self._roles.robot
        self.start(0.0, self._roles.rest[robot.joint_start :])
        self.heights = rise, rise
        for index in range(1, 50):
            self.follow(index * MOST_STEPS * DT, rise, np.zeros(2), np.eye(3))
        return float(self._height.pose(robot, self.q)[2, 3] - self._shoulders[2])
