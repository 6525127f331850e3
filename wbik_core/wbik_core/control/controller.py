"""The controller: measurements, goals and a time go in; commands and a status come out."""

import copy
import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from wbik_core.arrays import Array
from wbik_core.attributes import Fixed
from wbik_core.collision.obstacles import load_obstacle_code
from wbik_core.constraints.closed_loop import passive_columns
from wbik_core.control.commands import CommandStream
from wbik_core.control.goals import Goal
from wbik_core.control.locomotion import Locomotion
from wbik_core.control.measurements import Measurements, listing
from wbik_core.control.nearest import Nearest
from wbik_core.control.playback.keyframes import Keyframes
from wbik_core.control.playback.player import Player
from wbik_core.control.replanning import Replanner
from wbik_core.control.schedule import Schedule
from wbik_core.control.servos import ServoCommands
from wbik_core.control.settings import ControlSettings
from wbik_core.control.status import Command, ControlStatus, Notices, Refusing, State, TaskView, TickSummary
from wbik_core.control.surroundings import ObstacleChange, Surroundings
from wbik_core.control.task_set import TaskSet
from wbik_core.control.world import Lookup, World
from wbik_core.errors import ConfigError, InputError, WbikError
from wbik_core.files import PathLike
from wbik_core.motion.motion import Motion
from wbik_core.solver.backends import load_backends
from wbik_core.solver.solver import Solver
from wbik_core.solver.step import Step
from wbik_core.walking.footsteps import Footstep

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
            limits. A target that a task has now is the one it gets at every enabling. Its tasks, constraints and
            options may be changed while it runs.
        settings: See `ControlSettings`.
        lookup: Finds frames that are no part of the robot.
    """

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

    @property
    def playing(self) -> bool:
        """Whether a motion from `play` is under way."""
        return self._player is not None

    @property
    def schedule(self) -> Schedule | None:
        """The latest commands with their times, while trajectories are stamped and the robot's clock agrees."""
        schedule = self._stream.schedule
        return schedule if schedule and schedule.synchronized else None

    def warm_up(self) -> None:
        """Load, import and allocate now what the first tick and the first status would. Call it before them."""
        load_backends()
        if self.solver.collision:
            load_obstacle_code()
        solver = self.solver
        q = self.robot.configuration() if solver.rest is None else solver.rest
        copy.deepcopy(solver).step(q)
        with self._surroundings.aside():  # what rests on the ground is decided where the robot really starts
            step = solver.step(q, only=())
            if self._servos:
                self._servos.warm_up(step)
            self._planner.warm_up(q)
            self._locomotion.warm_up(q)
            if self.nearest:
                self.nearest.at(q)
        self._stance.polygon(q)

    rehearse = warm_up  # its first name

    def measure_joints(
        self, now: float, names: Sequence[str], positions: Sequence[float], *, stamp: float | None = None
    ) -> None:
        """Take the positions of some joints, in any order. A message that comes out of order is only counted."""
        self._catch_up(now)
        with self.refusing():
            if not self._measurements.update(now, names, positions, stamp):
                self._count_refusal("passed over joint_states that came out of order")
        if stamp and self._stream.schedule:
            self._stream.schedule.note_stamp(now, stamp)

    def measure_base(
        self, now: float, pose: Array, *, frame: str = "", link: str = "", stamp: float | None = None
    ) -> None:
        """Take odometry: the 4x4 pose of `link` (the root link) in `frame` (the world)."""
        self._catch_up(now)
        with self.refusing("the odometry"):
            self._world.take_odometry(now, pose, frame.removeprefix("/"), link.removeprefix("/"), stamp)

    def measure_imu(self, now: float, quaternion: ArrayLike, *, link: str = "", stamp: float | None = None) -> None:
        """Take the orientation (xyzw) of `link` (the root link) in any frame whose z is up. It needs `servo`."""
        self._catch_up(now)
        with self.refusing("the IMU"):
            if self._servos is None:
                raise InputError("it acts through the servos' gains; set servo.stiffness")
            self._servos.take_imu(now, quaternion, link.removeprefix("/") or self.robot.root_link, stamp)

    def walk_to(self, now: float, goal: ArrayLike, *, frame: str = "") -> None:
        """Walk the point between the ankles to `x y yaw`, or to a pose, in `frame` (the world), around obstacles."""
        self._catch_up(now)
        with self.refusing("the walk's goal"):
            self._locomotion.walk_to(self._running(), now, goal, frame)

    def walk_along(self, now: float, footsteps: Iterable[Footstep], *, frame: str = "") -> None:
        """Take these footsteps, in `frame` (the world), in place of those that have not been begun."""
        self._catch_up(now)
        with self.refusing("the footsteps"):
            self._locomotion.walk_along(self._running(), now, footsteps, frame)

    def walk_at(self, now: float, velocity: ArrayLike) -> None:
        """Walk at `vx vy yaw_rate` in the robot's heading, scaled down to the gait, until it times out or is zero."""
        self._catch_up(now)
        with self.refusing("the walking velocity"):
            self._running()
            self._locomotion.walk_at(now, velocity)

    def stop_walking(self) -> None:
        """Come to a stop with the feet side by side."""
        self._locomotion.stop()

    def set_goals(self, now: float, goals: Sequence[Goal], contacts: Mapping[str, bool] | None = None) -> None:
        """Take goals, and changes to which links carry weight, that belong together: all of them, or none."""
        self._catch_up(now)
        self._tasks.set_goals(now, goals, contacts, self._running, self.stop_playing, walking=self._locomotion.busy)

    def set_obstacles(self, now: float, changes: Sequence[ObstacleChange]) -> None:
        """Add, move or remove obstacles: all of them, or none. They stay through disabling and enabling."""
        self._catch_up(now)

        def pose_of(frame: str) -> Array:
            if self._world.is_world(frame):
                return np.eye(4)
            if (q := self._stream.q) is None and (problem := self._input_problem(now)):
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
        self._catch_up(now)
        if self._enabled:
            return
        if problem := "it is still stopping" * self.moving or self._input_problem(now) or self._start(now):
            raise WbikError(f"cannot enable: {problem}")
        self._enabled, self._starts_itself = True, False

    def disable(self) -> None:
        """Brake to a stop, on both feet if it is walking, then send nothing more."""
        self._enabled = self._starts_itself = False

    def go_to_rest(self, now: float) -> None:
        """Drop the goals, and move to the rest posture along a planned path. The next goal ends that.

        The feet, the balance and the other inequalities hold on the way. The status tells how it goes.
        """
        self._catch_up(now)
        with self.refusing("the rest posture"):
            self._running()
        self._locomotion.stop()
        self.stop_playing()
        self._planner.go_to_rest()

    def play(self, now: float, motion: Motion | Keyframes, *, speed: float = 1.0) -> None:
        """Drop the goals, move to a motion's first frame and play it, with the feet planted where they are.

        The limits, the constraints and the balance hold, and it slows down where the limits need that. A goal or a
        stop ends it. Afterwards the tasks stay where it left them.
        """
        self._catch_up(now)
        with self.refusing("the motion"):
            if self.walking:
                raise InputError("the robot is walking")
            frames = Keyframes.from_motion(motion, self.robot.joint_names) if isinstance(motion, Motion) else motion
            player = Player(self.solver, self._tasks, list(self.settings.base.feet), frames, self._running(), speed)
        self._planner.cancel()
        player.release()
        self._player = player
        self._notices.post("motion", "", -math.inf)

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

    def status(self, now: float) -> ControlStatus:
        """The state after the last tick. It costs about as much as a tick."""
        status = ControlStatus(self.state, self.reason, self.refused, self.last_refusal, self._measurements.stale(now))
        q, world = self._stream.q, self._world
        if q is None or not (self._enabled or self.moving):
            return status
        gaps, status.step = self._stream.gaps(self._measurements.positions), self._stream.step
        status.gap, status.contacts = float(gaps.max(initial=0.0)), list(self._stance.active)
        status.lagging_joints = self._named(gaps > 0.9 * self.settings.max_gap)
        reasons = [self.reason]
        if status.lagging_joints and self.state is State.ACTIVE:
            reasons.append(f"waiting for {listing(status.lagging_joints)} to follow")
        if self.state is State.ACTIVE and self._stream.ignored(self._measurements.positions, now):
            reasons.append(IGNORED)
        if self._stream.schedule and not self.schedule:
            reasons.append(UNSTAMPED)
        if self._stance.unloading and self.state is State.ACTIVE:
            reasons.append(f"taking the weight off {listing(sorted(self._stance.unloading))}")
        status.reason = "; ".join(filter(None, reasons))
        status.tasks = {
            name: TaskView(tracker.task.priority, tracker.goal is not None, tracker.target_in_world(q))
            for name, tracker in self._tasks.trackers.items()
        }
        status.base = world.from_model @ self.robot.frame_pose(q, self.robot.root_link)
        if self.robot.mass:
            status.center_of_mass = (world.from_model @ [*self.solver.loaded_robot.center_of_mass(q), 1.0])[:3]
        status.support_polygon = self._stance.polygon(q)
        if self.nearest:
            nearest = self.nearest.at(q)
            status.clearance, status.nearest_pair = nearest.distance, list(nearest.pair)
        return status

    def last_tick(self) -> TickSummary:
        """A summary of the last tick that gave a command. It is much cheaper than `status`."""
        stream = self._stream
        assert stream.step
        has_goal = [tracker.goal is not None for tracker in self._tasks.trackers.values()]
        return TickSummary(stream.step, self._stance.active, has_goal, stream.starts, stream.rests)

    glance = last_tick  # its first name

    def measured_base(self, now: float) -> Array | None:
        """The root link's 4x4 pose in the world, by the measurements; None while they are not good."""
        if self._input_problem(now):
            return None
        joints, last = self._measurements.positions, self._stream.q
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
        self._revision = solver.revision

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
        heard = self._measurements
        if (strayed := self._stream.strayed(heard.positions, heard.news(), resuming=resuming)) is None:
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
