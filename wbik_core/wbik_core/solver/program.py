"""Keep a kernel `Problem` in step with a robot's limits and a list of tasks."""

from collections.abc import Collection, Sequence
from itertools import groupby
from typing import Any

import numpy as np

from wbik_core.arrays import Array
from wbik_core.collision.scene import CollisionScene
from wbik_core.constraints.self_collision import SelfCollision
from wbik_core.errors import InputError
from wbik_core.kernels.hierarchy.bounds import ROW_BRAKING
from wbik_core.kernels.hierarchy.problem import Problem, make_handle, new_problem
from wbik_core.kernels.rows import task_rows
from wbik_core.model.limbs import find_trunk
from wbik_core.model.robot import Robot
from wbik_core.tasks.task import Slot, Task

MAX_ROWS = 100_000
LEVER = 0.25  # metres from a joint to a shape, for deciding how early a pair needs a row to brake
LEAST_WEIGHT = 1e-12
PLACING = task_rows.FRAME, task_rows.POSITION


class _Link:
    """A task, and what the kernels last heard from it."""

    __slots__ = ("aimless", "enabled", "revision", "slot", "target", "task", "velocity")

    def __init__(self, task: Task, slot: Slot) -> None:
        self.task, self.slot = task, slot
        self.revision, self.aimless = -1, False  # aimless: its kind has no target
        self.enabled: bool | None = None
        self.target: Any = None
        self.velocity: Array | None = None


class TaskProgram:
    """The tasks' rows in a `Problem`. Tasks know nothing of it, so one can serve several solvers."""

    def __init__(self, robot: Robot, tasks: Sequence[Task], q: Array, dt: float, watches_motion: bool = True) -> None:
        """Without `watches_motion` the steps are those of a search, and only pairs inside their margins get rows."""
        self.robot, self.tasks, self.dt, self.watches_motion = robot, tasks, dt, watches_motion
        for task in tasks:
            if task.kind == task_rows.PYTHON and task.target is None:
                task.target = task.current(robot, q)
        shapes = np.array([task.rows(robot, q) for task in tasks], dtype=np.int64).reshape(-1, 2)
        if shapes.sum() > MAX_ROWS:
            raise InputError(f"the tasks have more than {MAX_ROWS} rows")
        self.problem: Problem = new_problem(robot.tree, robot.nv, len(tasks), int(shapes.sum()))
        records = self.problem.tasks
        records["stop"] = self._stops = np.cumsum(shapes.sum(axis=1))
        records["split"] = records["stop"] - shapes[:, 1]
        records["start"] = records["split"] - shapes[:, 0]
        self.problem.state["dt"] = dt
        self._handle: Any = None
        self._watch: CollisionScene | None = None
        self._only: Collection[Task] | None = None
        self._guided = self._replanted = False
        self._planted: Collection[Task] = ()
        self._links = self._link()

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_links": None, "_handle": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._links = self._link()  # a copy of a view is no view

    @property
    def handle(self) -> Any:
        """The problem as the kernels take it. Ask for it after `refresh`, which may replace it."""
        if self._handle is None:
            self._handle = make_handle(self.problem)
        return self._handle

    def check(self) -> None:
        """Raise if a task names what the robot lacks."""
        for link in self._links:
            self._describe(link)
            if link.task._target is not None:
                link.task.write_target(self.robot, link.slot)

    def plant(self, tasks: Collection[Task]) -> None:
        """Rank these tasks above the collision constraint, from the next `refresh` on."""
        self._planted, self._replanted = tasks, True

    def refresh(self, q: Array, only: Collection[Task] | None = None, guided: bool = False) -> None:
        """Pass on what has changed in the tasks. With `only`, the others are off; or just measured, if `guided`."""
        rearrange = only is not self._only or guided != self._guided or self._replanted
        for link in self._links:
            task = link.task
            if only is not None and not guided and task not in only and not isinstance(task, SelfCollision):
                continue  # so that a task that is broken cannot keep the robot from stopping
            if task.revision != link.revision:
                rearrange |= self._watch_for(task, link, q) if isinstance(task, SelfCollision) else True
                self._describe(link)
            if task._target is not link.target or (link.target is None and task.enabled and not link.aimless):
                self._retarget(link, q)
            if task._velocity is not link.velocity:
                self._feed_forward(link)
        if rearrange:
            self._only, self._guided, self._replanted = only, guided, False
            self._arrange()

    def evaluate_python_tasks(self, derive: bool) -> str:
        """Fill the rows of the users' tasks that the kernel asked for. Returns what is wrong, or nothing."""
        problem = self.problem
        first, last = problem.state["requested"][0]
        for index in problem.order[first:last]:
            task, record = self.tasks[index], problem.tasks[index]
            if task.kind != task_rows.PYTHON:
                continue
            rows = slice(record["start"], record["stop"])
            parts = [("error", task.error, problem.rows.error[rows])]
            parts += [("Jacobian", task.jacobian, problem.rows.jacobian[rows])] * derive
            for what, method, out in parts:
                value = np.array(method(self.robot, problem.q.copy()), dtype=float, ndmin=out.ndim)
                if value.shape != out.shape:
                    raise InputError(f"the {what} of task {task.name!r} has shape {value.shape}, not {out.shape}")
                if not np.isfinite(value).all():
                    return f"the {what} of task {task.name!r} is not finite"
                out[...] = value
        return ""

    def _link(self) -> list[_Link]:
        records, rows = self.problem.tasks, self.problem.rows
        spans = [slice(start, stop) for start, stop in zip(records["start"], self._stops, strict=True)]
        return [
            _Link(task, Slot(records[i], rows.info[span], rows.jacobian[span], records["target"][i]))
            for i, (task, span) in enumerate(zip(self.tasks, spans, strict=True))
        ]

    def _watch_for(self, task: SelfCollision, link: _Link, q: Array) -> bool:
        """Bring the scene up to date. False if obstacles are all that changed, as they may at every step."""
        dofs, q = self.problem.dofs, self.robot.checked(q)
        if self._watch is None:
            self._watch = task.bind(self.robot, q).watch(dofs["locked"] == 0)
            change = ROW_BRAKING * LEVER * dofs["max_change"][dofs["locked"] == 0].min(initial=np.inf)
            link.slot.record["numbers"][:2] = self.watches_motion, 0.5 / change
        self._watch.update(task.obstacles, q)
        if self.problem.scene is not self._watch.scene:
            self.problem, self._handle = self.problem._replace(scene=self._watch.scene), None
        was_on, link.enabled = link.enabled, task.enabled
        return was_on != task.enabled

    def _describe(self, link: _Link) -> None:
        task, record = link.task, link.slot.record
        record["kind"], record["yields"] = task.kind, task.yields
        record["gain"] = min(1.0, task.gain * self.dt)
        record["max_step"] = task.max_speed * self.dt, task.max_angular_speed * self.dt
        record["tolerance"] = task.tolerance, task.angular_tolerance
        record["one_sided"] = link.slot.info["one_sided"] = task.one_sided
        link.slot.info["weight"] = 1.0
        task.describe(self.robot, link.slot)
        placed = task.kind in PLACING and not task.yields
        record["on_arm"] = placed and record["body"] in find_trunk(self.robot).arms
        link.slot.info["share"] = task.weight * link.slot.info["weight"]
        link.revision = task.revision

    def _retarget(self, link: _Link, q: Array) -> None:
        task = link.task
        if task._target is None and task.enabled:
            task.target = task.current(self.robot, self.robot.checked(q))
            link.slot.record["seen"], link.aimless = 0, task._target is None
        elif link.target is None and isinstance(task._target, dict) and not link.slot.record["seen"]:
            link.slot.info["target"] = task.current(self.robot, self.robot.checked(q))  # for joints that it leaves out
        try:
            if task._target is not None:
                task.write_target(self.robot, link.slot)
        except BaseException:
            task._target = link.target  # the last good target stands
            raise
        link.target = task._target

    def _feed_forward(self, link: _Link) -> None:
        link.slot.record["fed_forward"] = link.task._velocity is not None
        if link.task._velocity is not None:
            link.task.write_velocity(self.robot, link.slot)
        link.velocity = link.task._velocity

    def _arrange(self) -> None:
        """Sort the tasks that are on into levels. Weights count only against those of the same level."""
        problem, tasks = self.problem, self.tasks
        avoidance = [i for i, task in enumerate(tasks) if isinstance(task, SelfCollision) and task.enabled]
        ranks = [-1 if i in avoidance else task.priority for i, task in enumerate(tasks)]
        if avoidance:
            top = min((rank for task, rank in zip(tasks, ranks, strict=True) if task.enabled and rank >= 0), default=0)
            ranks = [
                -2 if task in self._planted and rank == top else rank for task, rank in zip(tasks, ranks, strict=True)
            ]
        chosen = [self._only is None or i in avoidance or task in self._only for i, task in enumerate(tasks)]
        problem.state["collision"] = avoidance[0] if avoidance else -1
        running = sorted((i for i, task in enumerate(tasks) if task.enabled and chosen[i]), key=ranks.__getitem__)
        levels = [list(members) for _, members in groupby(running, key=ranks.__getitem__)]
        if self._guided:
            levels.append([i for i, task in enumerate(tasks) if task.enabled and not chosen[i]])
            running += levels[-1]
        problem.order[: len(running)] = running
        start = 0
        for count, members in enumerate(levels):
            infos = [self._links[i].slot.info for i in members]
            largest = max((info["share"].max(initial=LEAST_WEIGHT) for info in infos), default=1.0)
            for info in infos:
                info["weight"] = info["share"] / largest
            cartesian = any(task_rows.is_cartesian(tasks[i].kind) for i in members)
            places = any(tasks[i].kind in PLACING for i in members)
            problem.levels[["start", "stop", "cartesian", "places"]][count] = (
                start,
                start + len(infos),
                cartesian,
                places,
            )
            start += len(infos)
        problem.state["levels"], problem.state["guided"] = len(levels), self._guided
        problem.state["python_tasks"] = any(tasks[i].kind == task_rows.PYTHON for i in running)
        for i in set(range(len(tasks))) - set(running):
            record = problem.tasks[i]
            record["seen"] = record["residual"] = record["stalled"] = record["unmet"] = 0
