"""The controller: measurements, goals and a time go in; commands and a status come out."""

import copy
import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from wbik_core.arrays import Array
from wbik_core.collision.obstacles import load_obstacle_code
from wbik_core.control.goals import Goal
from wbik_core.control.loop import ControlLoop
from wbik_core.control.measurements import listing
from wbik_core.control.playback.keyframes import Keyframes
from wbik_core.control.playback.player import Player
from wbik_core.control.schedule import Schedule
from wbik_core.control.status import ControlStatus, PlanView, State, TaskView, TickSummary
from wbik_core.control.surroundings import ObstacleChange
from wbik_core.control.world import Lookup
from wbik_core.errors import InputError
from wbik_core.files import PathLike
from wbik_core.motion.motion import Motion
from wbik_core.solver.backends import load_backends
from wbik_core.solver.blocking import blocked_text, find_blockers
from wbik_core.tasks.spatial import SpatialTask
from wbik_core.walking.footsteps import Footstep

IGNORED = (
    "no joint follows the commands: is the robot's controller active? With interpolation_method none, or on Humble "
    "with an update_rate not above this rate, a trajectory controller needs stamp_trajectories"
)
UNSTAMPED = "the stamps of joint_states do not agree with this clock, so trajectories go unstamped"
PATH_POINTS = 24


class Controller(ControlLoop):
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
    def playing(self) -> bool:
        """Whether a motion from `play` is under way."""
        return self._player is not None

    @property
    def schedule(self) -> Schedule | None:
        """The latest commands with their times, while trajectories are stamped and the robot's clock agrees."""
        schedule = self._stream.schedule
        return schedule if schedule and schedule.synchronized else None

    def warm_up(self, *, libraries: bool = True) -> None:
        """Load, import and allocate now what the first tick and the first status would. Call it before them.

        Args:
            libraries: Also import those that only OSQP or a mesh needs. Offline, that can wait until they are used.
        """
        if libraries:
            load_backends()
        if libraries and self.solver.collision:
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
            list(find_blockers(solver, q, ()))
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
        obstacles, pose_of = None, cache(partial(self.pose_of, now))
        for change in changes:
            with self.refusing(f"the obstacle {change.name!r}"):
                obstacles = self._surroundings.after(obstacles, change, pose_of)
        if obstacles is not None:
            self._surroundings.take(obstacles)

    def pose_of(self, now: float, frame: str, joints: Mapping[str, float] | None = None) -> Array:
        """A frame's 4x4 pose in the world. Links are at the last command, with any `joints` laid over that."""
        if self._world.is_world(frame):
            return np.eye(4)
        if (q := self._stream.q) is None and (problem := self._input_problem(now)):
            raise InputError(f"the frame {frame!r} is not known yet: {problem}")
        q = self._world.stand(self._measurements.positions) if q is None else q.copy()
        for index, name in enumerate(self.robot.joint_names, self.robot.joint_start) if joints else ():
            q[index] = (joints or {}).get(name, q[index])
        return self._world.pose_of(frame, q, now)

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

    def diagnose(self, now: float) -> bool:
        """Do a short slice of the search for what blocks a stalled goal, and return whether there is more.

        `now` only spaces the searches, so it may be from any clock.
        """
        if self.state is not State.ACTIVE or self._stream.step is None or self.walking:
            return False
        wanted = [name for name, each in self._tasks.trackers.items() if each.goal and not each.task.preference]
        return self._blockers.advance(now, self._stream.step, wanted)

    def status(self, now: float, *, diagnose: bool = True) -> ControlStatus:
        """The state after the last tick. It costs about as much as a tick.

        Args:
            diagnose: Find out what blocks a goal that has stalled, which takes some milliseconds, at most twice a
                second. A loop with no time for that turns it off, and calls `diagnose` after each tick instead.
        """
        status = ControlStatus(self.state, self.reason, self.refused, self.last_refusal, self._measurements.stale(now))
        q, world, status.conflicting_joints = self._stream.q, self._world, self._measurements.conflicting(now)
        if status.conflicting_joints:
            conflict = f"two publishers of joint_states seem to disagree about {listing(status.conflicting_joints)}"
            status.reason = "; ".join(filter(None, [conflict, self.reason]))
        if q is None or not (self._enabled or self.moving):
            return status
        gaps, status.step = self._stream.gaps(self._measurements.positions), self._stream.step
        status.gap, status.contacts = float(gaps.max(initial=0.0)), list(self._stance.active)
        status.lagging_joints = self._named(gaps > 0.9 * self.settings.max_gap)
        reasons = [status.reason]
        while diagnose and self.diagnose(now):
            pass
        if status.step and self.state is State.ACTIVE and not self.walking:
            status.blocked = self._blockers.of(status.step)
            reasons += [blocked_text(name, causes) for name, causes in status.blocked.items() if causes]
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

    @property
    def plan_key(self) -> tuple[object, ...]:
        """Changes whenever `plan` does, and costs next to nothing."""
        return self._planner.follower, *self._locomotion.footsteps

    def plan(self) -> PlanView:
        """The path that is being followed, and the footsteps that are still to come."""
        to_world, paths = self._world.from_model, {}
        if follower := self._planner.follower:
            tasks = {name: each.task for name, each in self._tasks.trackers.items() if each.goal and each.link}
            configurations = follower.samples(PATH_POINTS)
            for name, task in tasks.items():
                if isinstance(task, SpatialTask) and task.link:
                    poses = np.array([self.robot.frame_pose(q, task.link) for q in configurations])
                    paths[name] = (to_world @ poses @ task.offset)[:, :3, 3]
        return PlanView(paths, [to_world @ step.pose() for step in self._locomotion.footsteps])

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
