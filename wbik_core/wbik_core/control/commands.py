"""The stream of commands: each one is a step of the solver from the one before."""

import math
from collections.abc import Callable

import numpy as np

from wbik_core.arrays import Array
from wbik_core.control.locomotion import Locomotion
from wbik_core.control.measurements import Measurements
from wbik_core.control.playback.player import Player
from wbik_core.control.replanning import Replanner
from wbik_core.control.schedule import Schedule
from wbik_core.control.settings import ControlSettings
from wbik_core.control.status import Command, Notices
from wbik_core.errors import WbikError
from wbik_core.kernels import NEWS, checked_speed, note_gaps, write_window
from wbik_core.pose.assembly import LoopAssembler
from wbik_core.solver.solver import Solver
from wbik_core.solver.step import Step
from wbik_core.tasks.task import Task

AT_REST = 1e-4  # rad/s or m/s
DRIFT = 0.1  # of max_gap: how much further than before a joint may be from its command after a pause
NOTICEABLE, PATIENCE = 0.02, 0.5  # rad or m, and seconds, by which a robot that follows has moved
ENTRY_SPEED = 0.25  # rad/s or m/s at which a joint that starts outside its range is brought to it


class CommandStream:
    """The last command and the solver's state, from which the next command is integrated.

    Args:
        sent: A mask of the joints that get commands.
        passive: A mask of those that get none and that loops move. The solver computes their positions.

    Attributes:
        q: The last command, as a configuration; None until it has started.
        schedule: Of the latest commands, if they are stamped.
        starts, rests: How often it has started, and how often it has taken the robot to be at rest.
    """

    def __init__(self, solver: Solver, settings: ControlSettings, sent: Array, passive: Array) -> None:
        self._solver, self._robot, self._settings, self._sent = solver, solver.robot, settings, sent
        self._joints = slice(solver.robot.joint_start, None)
        self._unsent = np.flatnonzero(~sent & ~passive)
        self._max_gaps, self._window = np.where(passive, math.inf, settings.max_gap), np.zeros((2, len(sent)))
        columns = np.r_[np.zeros(solver.robot.tree.base, bool), passive]
        self._assembler = LoopAssembler(solver.robot, columns) if passive.any() else None
        limits = solver.robot.limits
        self._lower, self._upper = np.where(sent, limits.lower, -math.inf), np.where(sent, limits.upper, math.inf)
        self.q: Array | None = None
        self.step: Step | None = None
        self.moving = False
        self.starts = self.rests = 0
        self._braking: list[Task] | None = None  # the tasks that stay on while it stops
        self._entered, self._unmoved_since = -math.inf, math.inf
        self.schedule = Schedule(solver.dt, settings.lookahead) if settings.stamp_trajectories else None
        self._under_way = 0  # commands until the last one that moved has been carried out
        self._origin = np.zeros(len(sent))  # the joints at the start
        self._usual = np.zeros(len(sent))  # each joint's gap when it was last heard

    def within_limits(self, joints: Array) -> Array:
        return np.asarray(np.clip(joints, self._lower, self._upper))

    def start(self, q: Array, now: float, outside: Array) -> None:
        """Start at rest at q. The joints are `outside` from there, and get time to come."""
        q = self._assembler.assemble(q) if self._assembler else q
        self.q, self.step, self._entered = q, None, now + outside.max(initial=0.0) / ENTRY_SPEED
        self.starts, self._usual = self.starts + 1, outside.copy()
        self._origin = q[self._joints].copy()
        if self.schedule:
            self.schedule.clear()
        self.rest()

    def rest(self) -> None:
        self._solver.reset()
        self.moving, self._under_way, self.rests = False, 0, self.rests + 1

    def gaps(self, measured: Array) -> Array:
        """How far each joint is from its command."""
        assert self.q is not None
        return np.asarray(np.abs(self.q[self._joints] - measured) * self._sent)

    def ignored(self, measured: Array, now: float) -> bool:
        """Whether the commands have led away from the start for a while, and no joint has followed."""
        gap = self.gaps(measured).max(initial=0.0)
        if gap < NOTICEABLE or np.max(np.abs(measured - self._origin) * self._sent) > 0.1 * gap:
            self._unmoved_since = math.inf
        else:
            self._unmoved_since = min(self._unmoved_since, now)
        return now - self._unmoved_since > PATIENCE

    def strayed(self, heard: Measurements, *, resuming: bool) -> Array | None:
        """A mask of the joints for which the next command would be a jump, if there are any.

        After a pause a joint must be about as near as it was when it was last heard: it may sag, but not have moved.
        """
        assert self.q is not None
        most, measured = self._settings.max_gap, heard.positions
        if not resuming and note_gaps(self.q, measured, self._sent, heard.notes, 2.0 * most, self._usual):
            return None
        gaps, news = self.gaps(measured), heard.notes[NEWS] > 0
        heard.notes[NEWS] = 0.0
        away = gaps > (np.minimum(self._usual, 1.1 * most) + DRIFT * most if resuming else 2 * most)
        if away.any():
            return np.asarray(away)
        np.copyto(self._usual, gaps, where=news)
        return None

    def take(self, measured: Array) -> Array:
        """Bring the joints that get no commands to where they are, and keep the others near. Returns q."""
        assert self.q is not None
        if len(self._unsent):
            self.q[self._joints][self._unsent] = measured[self._unsent]
        write_window(measured, self._max_gaps, window := self._window)
        self._solver.set_window(window[0], window[1])
        return self.q

    def advance(
        self, now: float, planner: Replanner, locomotion: Locomotion, player: Player | None, notices: Notices
    ) -> Step:
        """The next step: the locomotion's while the robot goes somewhere, or the player's, planner's or solver's."""
        assert self.q is not None
        self._braking = None
        if now < self._entered:
            return self._solver.step(self.q, only=())
        if step := locomotion.step(self.q, self.step, now, notices):
            planner.interrupt()
            return step
        return player.step(self.q) if player else planner.step(self.q, self.step) or self._solver.step(self.q)

    def shift_clock(self, seconds: float) -> None:
        self._entered += seconds
        if self.schedule:
            self.schedule.forget()

    def brake(self, keep: Callable[[Array], list[Task]]) -> Step:
        """Slow down as fast as the limits allow. At the first step, `keep` says from q which tasks stay on."""
        assert self.q is not None
        if self._braking is None:
            self._braking = keep(self.q)
            self._solver.set_window()
        try:
            return self._solver.step(self.q, only=self._braking)
        except WbikError:  # one of those tasks is itself at fault
            return self._solver.step(self.q, only=())

    def command(self, step: Step, now: float, set_points: Array | None = None) -> Command | None:
        """Go on from a step. If it is outside a limit there is no command, and it must be started again.

        `set_points` are sent in place of the step's joint positions.
        """
        positions = step.q[self._joints] if set_points is None else set_points
        if (speed := checked_speed(positions, self._lower, self._upper, step.velocity)) == math.inf:
            self.q, self.moving = None, False
            return None
        self._under_way = (
            (self.schedule.length if self.schedule else 1) if speed > AT_REST else max(self._under_way - 1, 0)
        )
        self.q, self.step, self.moving = step.q.copy(), step, self._under_way > 0
        duration = max(self._settings.lookahead * self._solver.dt, self._entered - now)
        if self.schedule:
            self.schedule.add(now, positions, duration, speed <= AT_REST)
        return Command(positions, duration, self._base_twist(step) if self._settings.base.commanded else None)

    def _base_twist(self, step: Step) -> Array:
        robot, twist = self._robot, np.zeros(6)
        if self.moving:
            twist[[0, 1, 5] if robot.base == "planar" else slice(6)] = step.velocity[: robot.tree.base]
        return np.asarray((twist.reshape(2, 3) @ robot.frame_pose(step.q, robot.root_link)[:3, :3]).reshape(6))
