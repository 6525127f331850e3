"""Measurements, goals and a time go in; commands and a status come out."""

import copy
import math
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from wbik_core.arrays import Array
from wbik_core.control.goals import Action, Follower, Goal
from wbik_core.control.measurements import Measurements, listing
from wbik_core.control.motion import Motion
from wbik_core.control.nearest import Nearest
from wbik_core.control.replanning import Replanner
from wbik_core.control.schedule import Schedule
from wbik_core.control.settings import ControlSettings
from wbik_core.control.stance import Stance
from wbik_core.control.status import Command, ControlStatus, Notices, Refusing, State, TaskView, TickSummary
from wbik_core.control.surroundings import ObstacleChange, Surroundings
from wbik_core.control.world import Lookup, World
from wbik_core.errors import ConfigError, InputError, UnknownNameError, WbikError
from wbik_core.files import PathLike
from wbik_core.solver.backends import load_backends
from wbik_core.solver.solver import Solver
from wbik_core.solver.step import Step
from wbik_core.tasks.task import Task

IGNORED = (
    "no joint follows the commands: is the robot's controller active? With interpolation_method none, or on Humble "
    "with an update_rate not above this rate, a trajectory controller needs stamp_trajectories"
)
UNSTAMPED = "the stamps of joint_states do not agree with this clock, so trajectories go unstamped"


class Controller:
    """Drives a robot with a `Solver`. Call `tick` once every `solver.dt`.

    Each command is integrated from the last one, never from the measurement, so tracking error
    cannot add up. Measurements decide where it starts, how far ahead it may get and when it stops.
    Inputs that are refused raise a `WbikError`, change nothing and are counted in the status.

    Args:
        solver: With the robot, the tasks and the limits. Stopping is smooth only under acceleration
            limits. A target that a task has now is the one it gets at every enabling.
        settings: See `ControlSettings`.
        lookup: Finds frames that are no part of the robot.
    """

    def __init__(
        self, solver: Solver, settings: ControlSettings | None = None, *, lookup: Lookup | None = None
    ) -> None:
        self.solver, self.robot = solver, solver.robot
        self.settings = settings = settings or ControlSettings()
        robot, names = self.robot, np.array(self.robot.joint_names)
        free = [name for name in robot.joint_names if name not in robot.locked]
        self.commanded = free if settings.commanded is None else list(settings.commanded)
        sent = np.isin(np.arange(len(names)), [robot.joint_index(name) for name in self.commanded])
        base_moves = settings.base.feet or settings.base.commanded
        solver.lock([*names[~sent], *["base"] * (not base_moves)])
        defaults = (robot.configuration() if solver.rest is None else solver.rest)[robot.joint_start :]
        self._measurements = Measurements(robot, settings, sent | np.isin(names, free), defaults)
        self._world = World(robot, settings, lookup)
        self._followers = {
            name: Follower(name, task, robot, self._world, settings) for name, task in solver.tasks.items()
        }
        self._stance = Stance(robot, solver.tasks.values(), settings.base.feet, self._world)
        self._surroundings = Surroundings(solver.collision, self._world)
        self.nearest = Nearest(robot, solver.collision) if solver.collision else None
        self._feet = {foot: self._tasks_on(foot) for foot in settings.base.feet}
        for foot, followers in self._feet.items():
            if not followers:
                raise ConfigError(f"the foot {foot!r} needs a frame task, or a position task, to keep it planted")

        self._planner = Replanner(solver, self._followers.values(), settings)
        self._enabled, self._starts_itself, self._restarts = False, settings.start_enabled, False
        self._motion, self._notices, self._last_tick = Motion(solver, settings, sent), Notices(), -math.inf
        self.state, self.reason = State.WAITING, "no tick yet"
        self.refused, self.last_refusal = 0, ""

    @staticmethod
    def from_config(file: PathLike, *, lookup: Lookup | None = None, **parameters: Any) -> "Controller":
        """The controller that the node would make from a parameter file.

        Args:
            file: A path or a `package://` URL. A bare name that is no file here, such as "g1.yaml", is a shipped one.
            parameters: Values that override the file's: `rate=100`, or `limits={"max_velocity": 1.0}`.
        """
        from wbik_core.config.build import load_controller  # which imports this module

        return load_controller(file, parameters, lookup)

    @property
    def moving(self) -> bool:
        return self._motion.moving

    @property
    def schedule(self) -> Schedule | None:
        """The latest commands with their times, while trajectories are stamped and the robot's clock agrees."""
        schedule = self._motion.schedule
        return schedule if schedule and schedule.synchronized else None

    def rehearse(self) -> None:
        """Load, import and allocate now what the first tick and the first status would. Call it before them."""
        load_backends()
        solver = self.solver
        q = self.robot.configuration() if solver.rest is None else solver.rest
        copy.deepcopy(solver).step(q)
        with self._surroundings.aside():  # what rests on the ground is decided where the robot really starts
            solver.step(q, only=())
            self._planner.rehearse(q)
            if self.nearest:
                self.nearest.at(q)
        self._stance.polygon(q)

    def measure_joints(
        self, now: float, names: Sequence[str], positions: Sequence[float], *, stamp: float | None = None
    ) -> None:
        """Take the positions of some joints, in any order. A message that comes out of order is only counted."""
        self._watch_clock(now)
        with self.refusing():
            if not self._measurements.update(now, names, positions, stamp):
                self._count_refusal("passed over joint_states that came out of order")
        if stamp and self._motion.schedule:
            self._motion.schedule.note_stamp(now, stamp)

    def measure_base(
        self, now: float, pose: Array, *, frame: str = "", link: str = "", stamp: float | None = None
    ) -> None:
        """Take odometry: the 4x4 pose of `link` (the root link) in `frame` (the world)."""
        self._watch_clock(now)
        with self.refusing("the odometry"):
            self._world.take_odometry(now, pose, frame.removeprefix("/"), link.removeprefix("/"), stamp)

    def set_goals(self, now: float, goals: Sequence[Goal], contacts: Mapping[str, bool] | None = None) -> None:
        """Take goals, and changes to which links carry weight, that belong together: all of them, or none."""
        self._watch_clock(now)
        active, checked = self._stance.active, []
        if contacts:
            with self.refusing("the contacts"):
                self._running()
                active = self._stance.check(contacts)
        for goal in goals:
            with self.refusing(f"the goal for {goal.task!r}"):
                if goal.task not in self._followers:
                    raise UnknownNameError("task", goal.task, self._followers)
                follower = self._followers[goal.task]
                if goal.action in (Action.SET, Action.DISABLE) and self._stance.carries(follower.link, active):
                    raise InputError(f"{follower.link!r} carries weight; release its contact first")
                checked.append(follower.check(goal, self._running(), now))
        if contacts:
            for link in set(active) - set(self._stance.active):
                for follower in self._tasks_on(link):
                    follower.accept(Goal(follower.name, action=Action.ENABLE), None, now)
                    follower.hold()
            self._stance.apply(active)
        for goal, result in zip(goals, checked, strict=True):
            self._followers[goal.task].accept(goal, result, now)

    def set_obstacles(self, now: float, changes: Sequence[ObstacleChange]) -> None:
        """Add, move or remove obstacles: all of them, or none. They stay through disabling and enabling."""
        self._watch_clock(now)

        def pose_of(frame: str) -> Array:
            if self._world.is_world(frame):
                return np.eye(4)
            if (q := self._motion.q) is None and (problem := self._input_problem(now)):
                raise InputError(f"the frame {frame!r} is not known yet: {problem}")
            return self._world.pose_of(frame, self._world.stand(self._measurements.positions) if q is None else q, now)

        obstacles = None
        for change in changes:
            with self.refusing(f"the obstacle {change.name!r}"):
                obstacles = self._surroundings.after(obstacles, change, pose_of)
        if obstacles is not None:
            self._surroundings.take(obstacles)

    def enable(self, now: float) -> None:
        """Start from the measured state, with no goals. Raises if that is not known or not allowed."""
        self._watch_clock(now)
        if self._enabled:
            return
        if problem := "it is still stopping" * self.moving or self._input_problem(now) or self._start(now):
            raise WbikError(f"cannot enable: {problem}")
        self._enabled, self._starts_itself = True, False

    def disable(self) -> None:
        """Brake to a stop, then send nothing more."""
        self._enabled = self._starts_itself = False

    def go_to_rest(self, now: float) -> None:
        """Drop the goals, and move to the rest posture along a planned path. The next goal ends that.

        The feet, the balance and the other inequalities hold on the way. The status tells how it goes.
        """
        self._watch_clock(now)
        with self.refusing("the rest posture"):
            self._running()
        self._planner.go_to_rest()

    def tick(self, now: float) -> Command | None:
        """The next command, or None when there is nothing to send. However late it is called, it moves one dt."""
        self._watch_clock(now)
        silence = now - self._last_tick
        if paused := self.settings.state_timeout + self.solver.dt < silence < math.inf:
            self._planner.interrupt()
            self._motion.rest()  # the robot has long since stopped at the last command
            self._notices.post("tick", f"{silence:.1f} s without a tick: the node was held up or the clock leapt", now)
        self._last_tick = now
        problem = self._input_problem(now)
        if self._starts_itself and not problem:
            self._enabled, self._starts_itself = True, False
        if self._enabled and not problem:
            problem = (
                self._start(now)
                if self._motion.q is None
                else self._gap_problem(now, paused or self._restarts or self.state is not State.ACTIVE)
            )
        if self._enabled and not problem and self._restarts:
            problem = "the clock went back" if self.moving else self._start(now, self._motion.q)
        if self._enabled and not problem:
            return self._advance(now)
        self._planner.interrupt()
        if self._enabled:
            self.state, self.reason = State.HOLDING, problem
        elif problem and self._motion.q is None:
            self.state, self.reason = State.WAITING, problem
        else:
            self.state, self.reason = State.DISABLED, "disabled"
        return self._brake(now) if self.moving else None

    def status(self, now: float) -> ControlStatus:
        """The state after the last tick. It costs about as much as a tick."""
        status = ControlStatus(self.state, self.reason, self.refused, self.last_refusal, self._measurements.stale(now))
        q, world = self._motion.q, self._world
        if q is None or not (self._enabled or self.moving):
            return status
        gaps, status.step = self._motion.gaps(self._measurements.positions), self._motion.step
        status.gap, status.contacts = float(gaps.max(initial=0.0)), list(self._stance.active)
        status.lagging_joints = self._named(gaps > 0.9 * self.settings.max_gap)
        reasons = [self.reason]
        if status.lagging_joints and self.state is State.ACTIVE:
            reasons.append(f"waiting for {listing(status.lagging_joints)} to follow")
        if self.state is State.ACTIVE and self._motion.ignored(self._measurements.positions, now):
            reasons.append(IGNORED)
        if self._motion.schedule and not self.schedule:
            reasons.append(UNSTAMPED)
        if self._stance.unloading and self.state is State.ACTIVE:
            reasons.append(f"taking the weight off {listing(sorted(self._stance.unloading))}")
        status.reason = "; ".join(filter(None, reasons))
        status.tasks = {
            name: TaskView(follower.task.priority, follower.goal is not None, follower.target_in_world(q))
            for name, follower in self._followers.items()
        }
        status.base = world.from_model @ self.robot.frame_pose(q, self.robot.root_link)
        if self.robot.mass:
            status.center_of_mass = (world.from_model @ [*self.robot.center_of_mass(q), 1.0])[:3]
        status.support_polygon = self._stance.polygon(q)
        if self.nearest:
            nearest = self.nearest.at(q)
            status.clearance, status.nearest_pair = nearest.distance, list(nearest.pair)
        return status

    def glance(self) -> TickSummary:
        """What is cheap to know after a tick that gave a command."""
        motion = self._motion
        assert motion.step
        has_goal = [follower.goal is not None for follower in self._followers.values()]
        return TickSummary(motion.step, self._stance.active, has_goal, motion.starts, motion.rests)

    def measured_base(self, now: float) -> Array | None:
        """The root link's 4x4 pose in the world, by the measurements; None while they are not good."""
        if self._input_problem(now):
            return None
        joints, last = self._measurements.positions, self._motion.q
        q = self._world.stand(joints) if last is None else self._world.measured(last, joints)
        return np.asarray(self._world.from_model @ self.robot.frame_pose(q, self.robot.root_link))

    def notify(self, now: float, kind: str, text: str) -> None:
        """Tell of something in `reason` for the next two seconds, in place of the last notice of that kind."""
        self._notices.post(kind, text, now)

    def refusing(self, what: str = "") -> AbstractContextManager[None]:
        """Count a refusal in the status, and pass it on with `what` named."""
        return Refusing(what, self._count_refusal)

    def _count_refusal(self, text: str) -> None:
        self.refused, self.last_refusal = self.refused + 1, text

    def _watch_clock(self, now: float) -> None:
        if not math.isfinite(now):
            raise InputError("the time is not finite")
        if now < self._last_tick:
            self._measurements.forget()
            self._world.forget()
            self._motion.shift_clock(now - self._last_tick)
            self._restarts, self._last_tick, self._notices = True, now, Notices()
            if not self.moving:
                self._motion.q = None
            self._notices.post("restart", "restarted: the clock went back", now)

    def _running(self) -> Array:
        """The last command, if goals can be taken."""
        if not self._enabled or self._motion.q is None or self._restarts:
            raise InputError("the controller is not running" if self._enabled else "the controller is disabled")
        return self._motion.q

    def _input_problem(self, now: float) -> str:
        return self._measurements.problem(now) or self._world.problem(now)

    def _start(self, now: float, last: Array | None = None) -> str:
        """Start from the measured state, or from the `last` command while the robot follows that. Or say why not."""
        positions = self._measurements.positions if last is None else last[self.robot.joint_start :]
        joints = self._motion.within_limits(positions)
        outside = np.abs(joints - positions)
        if too_far := self._named(outside > self.settings.max_gap):
            return f"too far outside their limits: {listing(too_far)}"
        self._motion.start(q := self._world.stand(joints), now, outside)
        self._restarts = False
        self._planner.restart(q)
        self._stance.restart()
        for follower in self._followers.values():
            follower.restart()
        return ""

    def _gap_problem(self, now: float, resuming: bool) -> str:
        """Once at rest, start again where the robot is if it is no longer where it was sent."""
        heard = self._measurements
        if (strayed := self._motion.strayed(heard.positions, heard.news(), resuming=resuming)) is None:
            return ""
        away = listing(self._named(strayed))
        if self.moving and not self._restarts:  # with the clock, a simulator or a bag has gone back too
            return f"far from their commands: {away}"
        self._motion.rest()
        self._motion.q = None
        if not self._restarts:
            self._notices.post("restart", f"restarted from the measured state: {away} moved", now)
        return self._start(now)

    def _advance(self, now: float) -> Command | None:
        measured, dt = self._measurements.positions, self.solver.dt
        q = self._motion.take(measured)
        self._world.follow(q, measured, dt)
        try:
            self._surroundings.follow_world()
            self._stance.update(q)
            for follower in self._followers.values():
                if follower.goal and follower.link not in self._stance.unloading:
                    follower.update(q, now, dt, self._notices)
            self.solver.plant(self._planted_tasks())
            step = self._motion.advance(now, self._planner)
        except Exception as error:  # a user's task can raise anything, and the robot must still stop
            self.state, self.reason = State.HOLDING, f"the solver failed: {type(error).__name__}: {error}"
            self._planner.interrupt()
            return self._brake(now)
        if step.failure:
            self.state, self.reason = State.HOLDING, f"the solver failed: {step.failure}"
        else:
            self.state, self.reason = (
                State.ACTIVE,
                "; ".join(filter(None, (self._planner.text, self._notices.text(now)))),
            )
        return self._command(step, now)

    def _brake(self, now: float) -> Command | None:
        return self._command(self._motion.brake(self._standing_tasks), now)

    def _planted_tasks(self) -> list[Task]:
        return [each.task for foot in self._world.planted for each in self._feet[foot] if each.goal is None]

    def _standing_tasks(self, q: Array) -> list[Task]:
        """Those that keep the feet planted and the balance."""
        tasks = self._planted_tasks()
        return [*tasks, self._stance.balance] if self._stance.balance and self._stance.balanced(q) else tasks

    def _command(self, step: Step, now: float) -> Command | None:
        if (command := self._motion.command(step, now)) is None:
            self.state, self.reason = State.HOLDING, "the solver left a limit"
        return command

    def _named(self, mask: Array) -> list[str]:
        return [self.robot.joint_names[index] for index in np.flatnonzero(mask)]

    def _tasks_on(self, link: str) -> list[Follower]:
        return [follower for follower in self._followers.values() if follower.link == link]
