"""The control loop: when to start, step, hold and brake."""

import math
from contextlib import AbstractContextManager

import numpy as np

from wbik_core.arrays import Array
from wbik_core.attributes import Fixed
from wbik_core.constraints.closed_loop import passive_columns
from wbik_core.control.blockers import Blockers
from wbik_core.control.commands import CommandStream
from wbik_core.control.locomotion import Locomotion
from wbik_core.control.measurements import Measurements, listing
from wbik_core.control.nearest import Nearest
from wbik_core.control.playback.player import Player
from wbik_core.control.replanning import Replanner
from wbik_core.control.servos import ServoCommands
from wbik_core.control.settings import ControlSettings
from wbik_core.control.status import Command, Notices, Refusing, State
from wbik_core.control.surroundings import Surroundings
from wbik_core.control.task_set import TaskSet
from wbik_core.control.world import Lookup, World
from wbik_core.errors import ConfigError, InputError, WbikError
from wbik_core.solver.solver import Solver
from wbik_core.solver.step import Step


class ControlLoop:
    """The state machine of a `Controller`, which adds the inputs and the status. See there for the arguments."""

    solver = Fixed()
    robot = Fixed()
    settings = Fixed()

    def __init__(
        self, solver: Solver, settings: ControlSettings | None = None, *, lookup: Lookup | None = None
    ) -> None:
        self.solver, self.robot = solver, solver.robot
        self.settings = settings = settings or ControlSettings()
        robot, names = self.robot, np.array(self.robot.joint_names)
        free = [name for name in robot.joint_names if name not in robot.locked]
        self._commanded = free if settings.commanded is None else list(settings.commanded)
        sent = np.isin(np.arange(len(names)), [robot.joint_index(name) for name in self.commanded])
        base_moves = settings.base.feet or settings.base.commanded
        driven = np.r_[np.zeros(robot.tree.base, bool), sent]
        passive = passive_columns(robot, driven, np.isin(robot.velocity_names, solver.locked))[robot.tree.base :]
        self._held = [*names[~sent & ~passive].tolist(), *["base"] * (not base_moves)]
        defaults = (robot.configuration() if solver.rest is None else solver.rest)[robot.joint_start :]
        self._measurements = Measurements(robot, settings, sent | (np.isin(names, free) & ~passive), defaults)
        self._world = World(robot, settings, lookup)
        self._tasks = TaskSet(solver, self._world, settings, self.refusing)
        self._stance, self._collision = self._tasks.stance, solver.collision
        self._surroundings = Surroundings(solver.collision, self._world)
        self._planner = Replanner(solver, settings)
        self._player: Player | None = None
        self._follow_solver()
        if self._tasks.problem:
            raise ConfigError(self._tasks.problem)
        self._locomotion = Locomotion(solver, settings, self._tasks, self._world)
        self._servos = ServoCommands(solver, settings, self._stance) if settings.servo else None
        self._enabled, self._starts_itself, self._restarts = False, settings.start_enabled, False
        self._stream = CommandStream(solver, settings, sent, passive)
        self._notices, self._last_tick = Notices(), -math.inf
        self.state, self.reason = State.WAITING, "no tick yet"
        self.refused, self.last_refusal = 0, ""

    @property
    def commanded(self) -> list[str]:
        """The joints that get commands."""
        return list(self._commanded)

    @property
    def moving(self) -> bool:
        return self._stream.moving or (self._locomotion.stepping and self._stream.q is not None)

    @property
    def walking(self) -> bool:
        """Whether the robot is on its way somewhere, or about to be."""
        return self._locomotion.busy

    def enable(self, now: float) -> None:
        """Start from the measured state, with no goals. Raises if that is not known or not allowed."""
        self._catch_up(now)
        if self._enabled:
            return
        if problem := "it is still stopping" * self.moving or self._input_problem(now) or self._start(now):
            raise WbikError(f"cannot enable: {problem}")
        self._enabled, self._starts_itself = True, False

    def disable(self) -> None:
        """Brake to a stop, on both feet if it is walking, then send nothing more."""
        self._enabled = self._starts_itself = False

    def stop_playing(self) -> None:
        """End a motion from `play` where it is."""
        if player := self._player:
            player.release()
            self._notices.post("motion", player.outcome, self._last_tick)
            self._player = None

    def tick(self, now: float) -> Command | None:
        """The next command, or None when there is nothing to send. However late it is called, it moves one dt."""
        self._catch_up(now)
        silence = now - self._last_tick
        if paused := self.settings.state_timeout + self.solver.dt < silence < math.inf:
            self._interrupt()
            self._stream.rest()  # the robot has long since stopped at the last command
            self._notices.post("tick", f"{silence:.1f} s without a tick: the node was held up or the clock leapt", now)
        self._last_tick = now
        problem = self._input_problem(now)
        if self._starts_itself and not problem:
            self._enabled, self._starts_itself = True, False
        if self._enabled and not problem:
            problem = (
                self._start(now)
                if self._stream.q is None
                else self._gap_problem(now, paused or self._restarts or self.state is not State.ACTIVE)
            )
        if self._enabled and not problem and self._restarts:
            problem = "the clock went back" if self.moving else self._start(now, self._stream.q)
        if self._enabled and not problem:
            return self._advance(now)
        self._interrupt()
        self._locomotion.stop(frozen=True)
        if self._enabled:
            self.state, self.reason = State.HOLDING, problem
        elif problem and self._stream.q is None:
            self.state, self.reason = State.WAITING, problem
        else:
            self.state, self.reason = State.DISABLED, "disabled"
        return self._brake(now) if self.moving else None

    def refusing(self, what: str = "") -> AbstractContextManager[None]:
        """Count a refusal in the status, and pass it on with `what` named."""
        return Refusing(what, self._count_refusal)

    def _count_refusal(self, text: str) -> None:
        self.refused, self.last_refusal = self.refused + 1, text

    def _interrupt(self) -> None:
        self._planner.interrupt()
        self.stop_playing()

    def _follow_solver(self) -> None:
        """Take up the solver's tasks, constraints and options as they are now."""
        solver = self.solver
        self.stop_playing()
        solver.lock([name for name in self._held if name not in solver.locked])
        self._tasks.follow_solver()
        if solver.collision is not self._collision:
            self._collision, self._surroundings = solver.collision, Surroundings(solver.collision, self._world)
        self.nearest = Nearest(self.robot, solver.collision) if solver.collision else None
        self._planner.follow_solver(list(self._tasks.trackers.values()))
        self._blockers, self._revision = Blockers(solver), solver.revision

    def _catch_up(self, now: float) -> None:
        """Notice a changed solver, and a clock that has gone back."""
        if not math.isfinite(now):
            raise InputError("the time is not finite")
        if self.solver.revision != self._revision:
            self._follow_solver()
        if now < self._last_tick:
            self._measurements.forget()
            self._world.forget()
            self._stream.shift_clock(now - self._last_tick)
            self._restarts, self._last_tick, self._notices = True, now, Notices()
            if not self.moving:
                self._stream.q = None
            self._notices.post("restart", "restarted: the clock went back", now)

    def _running(self) -> Array:
        """The last command, if goals can be taken."""
        if not self._enabled or self._stream.q is None or self._restarts:
            raise InputError("the controller is not running" if self._enabled else "the controller is disabled")
        return self._stream.q

    def _input_problem(self, now: float) -> str:
        return self._measurements.problem(now) or self._world.problem(now) or self._tasks.problem

    def _start(self, now: float, last: Array | None = None) -> str:
        """Start from the measured state, or from the `last` command while the robot follows that. Or say why not."""
        positions = self._measurements.positions if last is None else last[self.robot.joint_start :]
        joints = self._stream.within_limits(positions)
        outside = np.abs(joints - positions)
        if too_far := self._named(outside > self.settings.max_gap):
            return f"too far outside their limits: {listing(too_far)}"
        self._stream.start(q := self._world.stand(joints), now, outside)
        self._restarts = False
        self.stop_playing()
        self._planner.restart(q)
        self._locomotion.restart()
        if self._servos:
            self._servos.restart()
        self._tasks.restart()
        return ""

    def _gap_problem(self, now: float, resuming: bool) -> str:
        """Once at rest, start again where the robot is if it is no longer where it was sent."""
        if (strayed := self._stream.strayed(self._measurements, resuming=resuming)) is None:
            return ""
        away = listing(self._named(strayed))
        if self.moving and not self._restarts:  # with the clock, a simulator or a bag has gone back too
            return f"far from their commands: {away}"
        self._stream.rest()
        self._stream.q = None
        if not self._restarts:
            self._notices.post("restart", f"restarted from the measured state: {away} moved", now)
        return self._start(now)

    def _advance(self, now: float) -> Command | None:
        if self._player and self.walking:
            self.stop_playing()
        q = self._stream.take(measured := self._measurements.positions)
        self._world.follow(q, measured, self.solver.dt)
        try:
            self._surroundings.follow_world()
            self._tasks.update(q, now, self._notices)
            step = self._stream.advance(now, self._planner, self._locomotion, self._player, self._notices)
        except Exception as error:  # a user's task can raise anything, and the robot must still stop
            self.state, self.reason = State.HOLDING, f"the solver failed: {type(error).__name__}: {error}"
            self._interrupt()
            self._locomotion.stop(frozen=True)
            return self._brake(now)
        if self._player and (self._player.ended or step.failure):
            self.stop_playing()
        if step.failure:
            self.state, self.reason = State.HOLDING, f"the solver failed: {step.failure}"
        else:
            texts = self._locomotion.text, (self._player or self._planner).text, self._notices.text(now)
            self.state, self.reason = State.ACTIVE, "; ".join(filter(None, texts))
        return self._command(step, now)

    def _brake(self, now: float) -> Command | None:
        assert self._stream.q is not None
        step = self._locomotion.finish_step(self._stream.q, now, self._notices)
        return self._command(step or self._stream.brake(self._tasks.standing), now)

    def _command(self, step: Step, now: float) -> Command | None:
        set_points = None
        if self._servos:
            measured = None if self._measurements.problem(now) else self._measurements.positions
            set_points = self._servos.set_points(step, now, measured, self._locomotion.shares, self._notices)
        if (command := self._stream.command(step, now, set_points)) is None:
            self.state, self.reason = State.HOLDING, "the solver left a limit"
        return command

    def _named(self, mask: Array) -> list[str]:
        return [self.robot.joint_names[index] for index in np.flatnonzero(mask)]
