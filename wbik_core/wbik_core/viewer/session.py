"""A robot that follows dragged targets, or joint sliders. It knows nothing of the page."""

import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import yaml

from wbik_core.arrays import Array
from wbik_core.config.build import build_controller, rest_configuration
from wbik_core.config.schema import Config, flatten
from wbik_core.config.starter import starter_config
from wbik_core.control.stance import Stance
from wbik_core.control.world import World
from wbik_core.errors import InputError, ModelError, UnknownNameError, WbikError
from wbik_core.model.robot import Robot
from wbik_core.pose.options import METHODS
from wbik_core.solver.step import Status, Step, TaskReport
from wbik_core.tasks.frame import FrameTask
from wbik_core.tasks.position import PositionTask
from wbik_core.transforms import as_pose, as_vector, inverse
from wbik_core.viewer.limb_ik import LimbIK
from wbik_core.viewer.snapshot import Snapshot, TaskState, error_text, locate, placed_tasks

WHOLE_BODY, SLIDERS = "whole body", "joint sliders"
MODES = (WHOLE_BODY, SLIDERS, *METHODS)
LIFTED = 0.01  # a foot this far above where it started carries no weight
LONGEST_ADVANCE = 0.1  # seconds; a slow machine runs slow instead of falling behind


def default_parameters(robot: Robot) -> dict[str, Any]:
    """What `wbik init` writes, but quick enough to keep up with a mouse, and clear of itself."""
    values = flatten(yaml.safe_load(starter_config(robot, {}))["/**/wbik"]["ros__parameters"])
    values |= {"limits.max_velocity": 4.0, "limits.max_acceleration": 60.0, "collision.enabled": True}
    return values | ({"base.commanded": True} if "base.commanded" in values else {})


class InteractiveSession:
    """The solver that a controller with these parameters would have, on an ideal robot that follows it exactly.

    Requests that are refused raise a `WbikError` and change nothing.
    """

    def __init__(self, parameters: Mapping[str, Any], robot: Robot) -> None:
        self.robot, self.notes, config = robot, list(robot.warnings), Config(parameters)
        try:  # the shapes are shown even where they are not avoided
            controller = build_controller(Config({**parameters, "collision.enabled": True}), robot)
        except WbikError as error:
            if not isinstance(error.__cause__, ModelError) or config.names("obstacles"):
                raise
            controller = build_controller(Config({**parameters, "collision.enabled": False}), robot)
            self.notes.append(f"collisions are not checked: {error.__cause__}")
        self.solver, self.tasks, self.collision = (
            controller.solver,
            controller.solver.tasks,
            controller.solver.collision,
        )
        if self.collision:
            self.collision.enabled = config["collision.enabled"]
        self.placed = placed_tasks(self.tasks)
        self._world = World(robot, controller.settings, None)
        self._stance = Stance(robot, self.tasks.values(), controller.settings.base.feet, self._world, self.solver)
        self._start = self._world.stand(rest_configuration(config, robot)[robot.joint_start :])
        self._first_targets = {name: task.target for name, task in self.tasks.items()}
        self._floor = {link: robot.frame_pose(self._start, link)[2, 3] for link in self._stance.active}
        self._limbs = {name: task for name, task in self.placed.items() if isinstance(task, FrameTask | PositionTask)}
        self.limb_ik, self.mode = LimbIK(robot), WHOLE_BODY
        self._goals: dict[str, Array] = {}  # dragged poses, each in its task's reference
        self._step: Step | None = None
        self._unsimulated = self._tick_time = 0.0  # seconds
        self.reset()

    def reset(self) -> None:
        """Back to the first pose and the first targets. Priorities and switches stay."""
        self.q = self._start.copy()
        self._stance.restart()
        self._hold()
        for name, target in self._first_targets.items():
            self.tasks[name].target = target

    def set_mode(self, mode: str) -> None:
        """One of `MODES`. The robot stays where it is."""
        if mode not in MODES:
            raise UnknownNameError("mode", mode, MODES)
        both_methods, self.mode = {mode, self.mode} <= set(METHODS), mode
        if not both_methods:
            self._hold()

    def set_priority(self, name: str, priority: int | None) -> None:
        """None switches the task off. One that is switched on holds where it is."""
        task, active = self.tasks[name], self._stance.active
        if priority is not None:
            self._stance.restart()  # it renumbers the levels while a foot is up
            task.priority = priority
            self._stance.apply(active)
        if task.enabled != (priority is not None):
            task.enabled = priority is not None
            task.hold()
            self._goals.pop(name, None)

    def set_joint(self, name: str, position: float) -> None:
        index, limits = self.robot.joint_index(name), self.robot.limits
        position = as_vector([position], 1, f"the position of {name!r}")[0]
        self.q[self.robot.joint_start + index] = np.clip(position, limits.lower[index], limits.upper[index])

    def drag(self, name: str, pose: Array) -> None:
        """Put a task's target at a pose in the world."""
        if not self._draggable(name):
            raise InputError(f"the target of {name!r} cannot be moved now")
        task, pose = self.placed[name], as_pose(pose, f"the target of {name!r}")
        if (
            self.mode == WHOLE_BODY
            and name in self._limbs
            and task.link in self._floor
            and self._is_up(task.link, pose)
        ):
            self._stance.apply(self._stance.check({task.link: False}))
        self._goals[name] = inverse(task.reference_pose(self.robot, self.q)) @ pose

    def advance(self, seconds: float) -> None:
        """Take as many whole-body steps as fit in the time, or have a method solve for what has changed."""
        for name, goal in self._goals.items() if self.mode in METHODS else ():
            self.q = self.limb_ik.solve(name, self.placed[name], self.mode, self.q, goal)
        if self.mode != WHOLE_BODY:
            return
        self._follow_goals()
        self._unsimulated += min(seconds, max(LONGEST_ADVANCE, self.solver.dt))
        times = []
        while self._unsimulated >= self.solver.dt:
            self._unsimulated -= self.solver.dt
            start = time.perf_counter()
            self._step = self.solver.step(self.q)
            times.append(time.perf_counter() - start)
            self.q = self._step.q.copy()
        if times:
            self._tick_time = float(np.median(times))

    def snapshot(self) -> Snapshot:
        robot, q = self.solver.loaded_robot, self.q.copy()
        snapshot = Snapshot(q, "forward kinematics", polygon=self._stance.polygon(q))
        reports: dict[str, TaskReport] = {}
        if self.mode == WHOLE_BODY and self._step:
            reports, snapshot.status, snapshot.tick_time = self._step.tasks, self._step.status, self._tick_time
            snapshot.headline = self._step.message.partition("; at their limits")[0]
            if self._stance.unloading:
                snapshot.headline, snapshot.status = (
                    f"taking the weight off {', '.join(self._stance.unloading)}",
                    Status.MOVING,
                )
        elif self.mode in METHODS:
            reports = {name: self.limb_ik.report(name) for name in self._limbs if self.tasks[name].enabled}
            snapshot.headline, snapshot.status, snapshot.tick_time = self.limb_ik.outcome
        snapshot.tasks = {name: self._state(name, reports[name]) for name in self.tasks if name in reports}
        if robot.mass and robot.base != "fixed":
            snapshot.center_of_mass = robot.center_of_mass(q)
        if self.collision:
            snapshot.clearance, snapshot.nearest_pair, _ = self.collision.clearance(q)
        return snapshot

    def _state(self, name: str, report: TaskReport) -> TaskState:
        robot, q, task = self.solver.loaded_robot, self.q, self.tasks[name]
        state = TaskState(task.priority, report.status, error_text(task, *report))
        if name not in self.placed or not task.enabled:
            return state
        placed = self.placed[name]
        held = placed.pose(robot, q) if placed.target is None else placed.target_pose()
        target, tool = locate(placed, robot, q, placed.reference_pose(robot, q) @ self._goals.get(name, held))
        return state._replace(target=target, tool=tool, draggable=self._draggable(name))

    def _draggable(self, name: str) -> bool:
        offered = self.placed if self.mode == WHOLE_BODY else self._limbs if self.mode in METHODS else {}
        return name in offered and self.tasks[name].enabled

    def _follow_goals(self) -> None:
        """A foot waits until the weight is off it, and carries weight again once it is down."""
        stance = self._stance
        stance.update(self.q)
        for name, goal in self._goals.items():
            if not (name in self._limbs and self._limbs[name].link in stance.unloading):
                self.tasks[name].target = goal
        for link in set(self._floor) - set(stance.active):
            poses = [self.robot.frame_pose(self.q, link)]
            poses += [
                goal for name, goal in self._goals.items() if name in self._limbs and self._limbs[name].link == link
            ]
            if not any(self._is_up(link, pose) for pose in poses):
                stance.apply(stance.check({link: True}))

    def _is_up(self, link: str, pose: Array) -> bool:
        return bool(pose[2, 3] > self._floor[link] + LIFTED)

    def _hold(self) -> None:
        self._goals, self._step, self._unsimulated = {}, None, self.solver.dt
        self.solver.reset()
        self.limb_ik.reset()
        for task in self.tasks.values():
            task.hold()
        for link in self._floor:
            if self._is_up(link, self.robot.frame_pose(self.q, link)):
                with suppress(InputError):  # the last foot stays a contact, wherever the sliders have put it
                    self._stance.apply(self._stance.check({link: False}))
