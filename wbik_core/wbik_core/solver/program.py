"""Keep a kernel `Problem` up to date with a list of tasks and constraints."""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any

import numba
import numpy as np

from wbik_core.arrays import Array
from wbik_core.collision.scene import CollisionScene
from wbik_core.constraints.constraint import Constraint
from wbik_core.constraints.self_collision import SelfCollision, with_held_masses
from wbik_core.errors import InputError
from wbik_core.kernels.hierarchy import step as kernels
from wbik_core.kernels.hierarchy.bounds import ROW_BRAKING
from wbik_core.kernels.hierarchy.problem import ERRORS_AND_JACOBIANS, SOLVE_QP, Problem, make_handle, new_problem
from wbik_core.kernels.rows.registry import kernel_index
from wbik_core.model.limbs import find_trunk
from wbik_core.model.robot import Robot
from wbik_core.solver.backends import Backend, solve_level
from wbik_core.solver.callback import Callback
from wbik_core.solver.levels import arrange
from wbik_core.tasks.rows import Rows, Slot
from wbik_core.tasks.task import Task

MAX_ROWS = 100_000
LEVER = 0.25  # metres from a joint to a shape, for deciding how early a pair needs a row to brake


class _Entry:
    """A task or a constraint, its slot, and what was last written there."""

    __slots__ = ("enabled", "has_no_target", "pinned", "polled", "revision", "slot", "source", "target", "velocity")

    def __init__(self, source: Any, slot: Slot) -> None:
        self.source, self.slot = source, slot
        self.revision, self.has_no_target = -1, False
        self.polled = False  # it has a velocity, or its last update raised
        self.enabled: bool | None = None
        self.target: Any = None
        self.velocity: bytes | None = b""
        self.pinned: Any = None  # the handle that keeps the address of its collision tables valid


class TaskProgram:
    """The rows of tasks and constraints in a `Problem`. They know nothing of it, so each can serve several solvers.

    Args:
        dofs: The table of limits, which is shared and not copied.
        swept: Give rows to the pairs of shapes that a step could reach, and not only to those inside their margins.
        holding: The constraints whose held objects count in the centre of mass; by default `constraints`.

    Attributes:
        sources: The tasks, then the constraints.
        scenes: This program's scene for each collision constraint, by its index in `sources`.
    """

    def __init__(
        self,
        robot: Robot,
        tasks: Sequence[Task],
        constraints: Sequence[Constraint],
        dofs: Array,
        q: Array,
        dt: float,
        *,
        swept: bool = True,
        backends: Sequence[Backend] = (),
        holding: Sequence[Constraint] | None = None,
    ) -> None:
        self.robot, self.sources = robot, list[Rows]([*tasks, *constraints])
        self._dt, self._swept, self._backends = dt, swept, backends
        self.scenes: dict[int, CollisionScene] = {}
        self._holding = [
            each for each in (constraints if holding is None else holding) if isinstance(each, SelfCollision)
        ]
        self._loaded, self._loaded_at = (
            with_held_masses(robot, self._holding),
            [each.revision for each in self._holding],
        )
        for task in tasks:
            if task.kind is None and task.target is None:
                task.target = task.current(self._loaded, q)
        self._only: Collection[Task] | None = None
        self._planted: Collection[Task] = ()
        self._guided = False
        self._handle: Any = None
        self._step: Callable[[Array, Array], int] | None = None
        self._allocate([source.rows(robot, q) for source in self.sources], dofs)
        self.problem.state["dt"] = dt

    def __getstate__(self) -> dict[str, Any]:
        addressed = "_entries", "_handle", "_step", "callback"
        return {name: value for name, value in vars(self).items() if name not in addressed}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._connect()

    @property
    def handle(self) -> Any:
        """The problem as the kernels take it. Ask for it after `refresh`, which may replace it."""
        if self._handle is None:
            self._handle = make_handle(self.problem)
        return self._handle

    @property
    def step(self) -> Callable[[Array, Array], int]:
        """The step kernel on this problem. It takes contiguous float64 arrays, and does not check that they are."""
        if self._step is None:
            dispatcher: Any = kernels.step
            vector = numba.float64[::1]
            self._step = partial(dispatcher.compile((numba.typeof(self.handle), vector, vector)), self.handle)
        return self._step

    def check(self) -> None:
        """Raise if a task or a constraint names what the robot lacks."""
        for entry in self._entries:
            self._describe(entry)
            if isinstance(task := entry.source, Task) and task._target is not None:
                task.write_target(self.robot, entry.slot)

    def plant(self, tasks: Collection[Task]) -> None:
        """Rank these tasks above collision avoidance, from the next `refresh` on."""
        self._planted, self._arranged = tasks, False

    def refresh(self, q: Array, only: Collection[Task] | None = None, guided: bool = False) -> None:
        """Write what has changed in the sources. With `only`, other tasks are off, or just measured if `guided`."""
        if only != self._only or guided != self._guided:
            self._only, self._guided, self._arranged = only, guided, False
        if self._holding and (revisions := [each.revision for each in self._holding]) != self._loaded_at:
            self._take_held_masses(revisions)
        for entry in self._entries:
            source = entry.source
            if source.revision != entry.revision or entry.polled or source._velocity is not None:
                if not self._update(entry, q):
                    return self.refresh(q, only, guided)
            elif source._target is not entry.target and self._runs(source):
                self._retarget(entry, q)
        if not self._arranged:
            infos = [entry.slot.info for entry in self._entries]
            running = arrange(self.problem, self.sources, infos, only, self._planted, guided)
            self._in_python = {i: self._unmasked(i) for i in running if self.sources[i]._runs_in_python()}
            self.problem.state["python_tasks"], self._arranged = bool(self._in_python), True
        return None

    def _runs(self, source: Rows) -> bool:
        """False for a task that `only` leaves out. It is not read, so a broken one cannot prevent a stop."""
        return self._only is None or self._guided or not isinstance(source, Task) or source in self._only

    def _update(self, entry: _Entry, q: Array) -> bool:
        """Take up one source's settings, target and velocity. False if the problem had to be allocated anew."""
        source = entry.source
        if not self._runs(source):
            return True
        if source.revision != entry.revision:
            index = self._entries.index(entry)
            if source.kind is not None and (shape := source.rows(self.robot, q)) != self._shapes[index]:
                self._resize(index, shape)
                return False
            self._revise(index, entry, q)
        entry.polled = isinstance(source, Task)
        if entry.polled:
            awaits_target = entry.target is None and source.enabled and not entry.has_no_target
            if awaits_target or source._target is not entry.target:
                self._retarget(entry, q)
            self._feed_forward(entry)
            entry.polled = entry.velocity is not None
        return True

    def _allocate(self, shapes: list[tuple[int, int]], dofs: Array) -> None:
        self._shapes, sizes = shapes, np.array(shapes, dtype=np.int64).reshape(-1, 2)
        if sizes.sum() > MAX_ROWS:
            raise InputError(f"the tasks have more than {MAX_ROWS} rows")
        tree = self._loaded.tree._replace(bodies=self._loaded.tree.bodies.copy())  # held masses are written into it
        self.problem: Problem = new_problem(tree, dofs, len(shapes), int(sizes.sum()))
        records = self.problem.tasks
        records["stop"] = np.cumsum(sizes.sum(axis=1))
        records["split"] = records["stop"] - sizes[:, 1]
        records["start"] = records["split"] - sizes[:, 0]
        self._arranged, self._in_python = False, dict[int, Array]()
        self._connect()

    def _resize(self, index: int, shape: tuple[int, int]) -> None:
        state = self.problem.state
        self._allocate([*self._shapes[:index], shape, *self._shapes[index + 1 :]], self.problem.dofs)
        self.problem.state[:] = state
        self.problem.state["callback"] = self.callback.address

    def _connect(self) -> None:
        """Make what a copy cannot share: the views of the problem's arrays, and the addresses that it holds."""
        records, rows = self.problem.tasks, self.problem.rows
        self._entries: list[_Entry] = []
        for index, (source, shape) in enumerate(zip(self.sources, self._shapes, strict=True)):
            span = slice(records["start"][index], records["start"][index] + sum(shape))
            slot = Slot(records[index], rows.info[span], rows.jacobian[span], records["target"][index])
            self._entries.append(_Entry(source, slot))
        for index, scene in self.scenes.items():
            self._pin(self._entries[index], scene)
        self._handle = self._step = None
        self.callback = Callback(self._serve)
        self.problem.state["callback"] = self.callback.address

    def _take_held_masses(self, revisions: list[int]) -> None:
        if (loaded := with_held_masses(self.robot, self._holding)) is not self._loaded:
            self.problem.tree.bodies[:] = loaded.tree.bodies
        self._loaded, self._loaded_at = loaded, revisions

    def _revise(self, index: int, entry: _Entry, q: Array) -> None:
        """Take up a source's changed settings. Obstacles may change at every step, and leave the levels as they are."""
        source = entry.source
        if collides := isinstance(source, SelfCollision):
            q = self.robot.checked(q)
            if index not in self.scenes:
                self.scenes[index] = source.bind(self.robot, q).new_scene(self.robot, self.problem.dofs["locked"] == 0)
            self.scenes[index] = source.updated(self.scenes[index], q)
            self._pin(entry, self.scenes[index])
        self._arranged &= collides and entry.enabled == source.enabled
        self._describe(entry)

    def _pin(self, entry: _Entry, scene: CollisionScene) -> None:
        """Point a collision constraint's record to its scene's tables."""
        record, dofs = entry.slot.record, self.problem.dofs
        if not record["tables"]:
            change = ROW_BRAKING * LEVER * dofs["max_change"][dofs["locked"] == 0].min(initial=np.inf)
            record["swept"], record["braking"] = self._swept, 0.5 / change
        entry.pinned, record["tables"] = scene.pinned

    def _describe(self, entry: _Entry) -> None:
        source, (record, info, jacobian, _) = entry.source, entry.slot
        record["kind"], record["preference"] = kernel_index(source.kind), source.preference
        record["constraint"] = isinstance(source, Constraint)
        record["cartesian"], record["places"] = source.cartesian, source.places_link
        record["keeps_jacobian"] = source.constant_jacobian or isinstance(source, SelfCollision)
        record["gain"] = min(1.0, source.gain * self._dt)
        record["max_step"] = source.max_speed * self._dt, source.max_angular_speed * self._dt
        record["tolerance"] = source.tolerance, source.angular_tolerance
        record["one_sided"] = info["one_sided"] = source.one_sided
        info["weight"] = 1.0
        if source.constant_jacobian:
            jacobian[...] = 0.0
        source.describe(self.robot, entry.slot)
        placed = source.places_link and not source.preference
        record["on_arm"] = placed and record["body"] in find_trunk(self.robot).arms
        info["share"] = getattr(source, "weight", 1.0) * info["weight"]
        entry.revision, entry.enabled = source.revision, source.enabled

    def _retarget(self, entry: _Entry, q: Array) -> None:
        task, slot = entry.source, entry.slot
        if task._target is None and task.enabled:
            task.target = task.current(self._loaded, self.robot.checked(q))
            slot.record["ran"], entry.has_no_target = 0, task._target is None
        elif entry.target is None and isinstance(task._target, dict) and not slot.record["ran"]:
            slot.info["target"] = task.current(self.robot, self.robot.checked(q))  # for joints that it leaves out
        try:
            if task._target is not None:
                task.write_target(self.robot, slot)
        except BaseException:
            task._target = entry.target  # the last good target stands
            raise
        entry.target = task._target

    def _feed_forward(self, entry: _Entry) -> None:
        """Write a task's velocity, which may have been edited in place."""
        task = entry.source
        if (content := None if task._velocity is None else task._velocity.tobytes()) != entry.velocity:
            if content is not None:
                task.check_velocity(task._velocity)
                task.write_velocity(self.robot, entry.slot)
            entry.slot.record["fed_forward"], entry.velocity = content is not None, content

    def _unmasked(self, index: int) -> Array:
        """The rows that a source's `error` returns."""
        slot = self._entries[index].slot
        used = (slot.info["share"] > 0) | (self.sources[index].kind is None)
        return np.asarray(slot.record["start"] + np.flatnonzero(used))

    def _serve(self) -> str:
        """Do what the kernel requests. Returns what is wrong, or nothing."""
        problem, state = self.problem, self.problem.state[0]
        if state["request"] == SOLVE_QP:
            return solve_level(problem, self._backends)
        first, last = state["requested"]
        for index in problem.order[first:last].tolist():
            if index in self._in_python and (flaw := self._evaluate(index, state["request"] == ERRORS_AND_JACOBIANS)):
                return flaw
        return ""

    def _evaluate(self, index: int, derive: bool) -> str:
        """Write the rows of a source that runs in Python, but not those that it masks."""
        source, rows, table = self.sources[index], self._in_python[index], self.problem.rows
        name = "margin" if isinstance(source, Constraint) else "error"
        parts = [(name, source.error, table.error), ("Jacobian", source.jacobian, table.jacobian)]
        for what, method, out in parts[: 1 + bool(derive)]:
            value = np.array(method(self._loaded, self.problem.q.copy()), dtype=float, ndmin=out.ndim)
            shape = (len(rows), *out.shape[1:])
            if value.shape != shape:
                raise InputError(f"the {what} of {source._label()} has shape {value.shape}, not {shape}")
            if not np.isfinite(value).all():
                return f"the {what} of {source._label()} is not finite"
            out[rows] = value
        return ""
