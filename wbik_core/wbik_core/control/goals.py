"""Goals: checking them, and turning them into a task's target at every tick."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from wbik_core.arrays import Array
from wbik_core.control.jogging import Jog
from wbik_core.control.measurements import heard_at
from wbik_core.control.settings import ControlSettings
from wbik_core.control.status import Notices
from wbik_core.control.world import World
from wbik_core.errors import InputError
from wbik_core.kernels import displace, move_towards, pose_differs
from wbik_core.model.robot import Robot
from wbik_core.tasks.frame import FrameTask
from wbik_core.tasks.orientation import OrientationTask
from wbik_core.tasks.position import PositionTask
from wbik_core.tasks.posture import PostureTask
from wbik_core.tasks.spatial import PointTask, SpatialTask
from wbik_core.tasks.task import Task
from wbik_core.transforms import as_vector, inverse, make_pose

JOGGED = FrameTask, PositionTask, OrientationTask  # the tasks that take a twist alone
STREAM_GAP = 0.2  # goals closer in time than this are one motion, and a goal's velocity holds this long
FLOOD = 3.0  # goals a tick, as a running mean
JITTER = 0.005, 0.02  # a target that stays this near, in metres or its own unit and in radians, stands still
FARTHEST = 1e6  # no number in a goal may be larger


class Action(IntEnum):
    SET = 0  # follow this goal, and switch the task on
    HOLD = 1  # drop the goal and stay
    ENABLE = 2
    DISABLE = 3


@dataclass(frozen=True)
class Goal:
    """A command for one task. A task reads only the fields that it has a use for."""

    task: str
    position: ArrayLike | None = None
    quaternion: ArrayLike | None = None  # xyzw
    frame: str = ""  # the world, a link or an outside frame
    twist: ArrayLike | None = None  # in that frame, linear first; with no position and no quaternion, it jogs the tool
    joints: Mapping[str, float] | None = None
    joint_velocities: Mapping[str, float] | None = None
    values: ArrayLike | None = None
    stamp: float | None = None
    lifetime: float = 0.0  # seconds; 0 means the task's goal_timeout
    action: int = Action.SET  # or 1 to drop the goal and stay, 2 to switch the task on, 3 to switch it off


class CheckedGoal(NamedTuple):
    """A validated goal, as arrays."""

    value: Array  # a 4x4 pose, or plain numbers
    velocity: Array | None
    in_world: bool = False  # else it is in the task's own terms
    jogs: bool = False  # the value is where the tool is, and the velocity alone is followed


class GoalTracker:
    """Turns one task's goals into its target. It interpolates a stream, so that its steps do not reach the joints.

    Attributes:
        moves: Counts the times that the target has moved by more than JITTER, or been dropped.
    """

    def __init__(self, name: str, task: Task, robot: Robot, world: World, settings: ControlSettings) -> None:
        self.name, self.task, self._robot, self._world, self._settings = name, task, robot, world, settings
        self.link: str | None = task.link if isinstance(task, FrameTask | PositionTask) else None
        self._on_at_start, self._home = task.enabled, task.target
        plain = isinstance(task, SpatialTask) and not task.reference and (task.reference_offset == np.eye(4)).all()
        self._in_plain_world = plain and not world.external  # so that goals need no conversion
        self.goal: CheckedGoal | None = None
        self._arrived = self._taken = self._expires = -math.inf
        self._interval = self._glide = self._inflow = 0.0
        self._news = 0  # goals since the last update
        self._value = np.zeros(0)
        self.moves, self._anchor, self._compared = 0, np.zeros(0), self._value
        self._twist: Array | None = None  # the one that the task was last given
        self._jog: Jog | None = None

    def restart(self) -> None:
        """As at enabling: no goal, and the configured target if there is one."""
        self.hold()
        self.task.enabled, self.task.target = self._on_at_start, self._home

    def hold(self) -> None:
        self.goal, self._arrived, self._inflow = None, -math.inf, 0.0
        self.moves, self._anchor = self.moves + 1, np.zeros(0)
        self._jog = None
        self.task.hold()

    def check(self, goal: Goal, q: Array, now: float) -> CheckedGoal | None:
        """Raise if the goal cannot be followed; change nothing. A goal that only switches gives None."""
        if goal.action not in range(len(Action)):
            raise InputError(f"unknown action {goal.action}")
        if not goal.lifetime >= 0:
            raise InputError("its lifetime is negative")
        if goal.action != Action.SET:
            return None
        if not self.task.takes_goals:
            raise InputError("the task takes no goal")
        if goal.stamp and heard_at(now, goal.stamp, self._settings) + self._lifetime(goal) < now:
            raise InputError("its lifetime was over when it arrived")
        checked = self._spatial(goal, q, now) if isinstance(self.task, SpatialTask) else self._plain(goal, q)
        numbers = checked.value.ravel().tolist() + ([] if checked.velocity is None else checked.velocity.tolist())
        if max(map(abs, numbers), default=0.0) > FARTHEST:
            raise InputError(f"it has a number over {FARTHEST:g}")
        return checked

    def accept(self, goal: Goal, checked: CheckedGoal | None, now: float) -> None:
        if checked is None:
            if goal.action != Action.ENABLE or not self.task.enabled:
                self.hold()
            if goal.action != Action.HOLD:
                self.task.enabled = goal.action == Action.ENABLE
            return
        self.moves += self.goal is None
        self._jog = self._jog if checked.jogs else None
        interval, self._news = now - self._arrived, self._news + 1
        if self.goal and self.goal[2:] == checked[2:] and interval < STREAM_GAP:
            self._interval += 0.2 * (interval - self._interval) if self._interval else interval
        else:
            self._interval, self._value = 0.0, checked.value
        self._glide = self._settings.goal_smoothing * self._interval
        taken = heard_at(now, goal.stamp, self._settings)
        self._arrived, self._taken = now, taken if now - taken < STREAM_GAP else now
        self.goal, self._expires = checked, now + self._lifetime(goal)
        if not self.task.enabled:
            self.task.enabled = True

    def update(self, q: Array, now: float, dt: float, notices: Notices) -> None:
        """Set the task's target, from its goal, for the step that starts now."""
        assert self.goal
        if self.goal.jogs:
            return self._follow_twist(q, now, dt, notices)
        if now > self._expires:
            notices.post(f"goal {self.name}", f"the goal for {self.name} has expired", now)
            return self.hold()
        self._inflow, self._news = self._inflow + 0.05 * (min(self._news, 2 * FLOOD) - self._inflow), 0
        if self._inflow > FLOOD:
            notices.post(f"goal {self.name}", f"goals for {self.name} flood in; each tick follows the newest", now)
        goal, age, is_pose = self.goal, now - self._taken, isinstance(self.task, SpatialTask)
        velocity = goal.velocity if age < STREAM_GAP else None
        if velocity is not None:
            self._extrapolate(goal.value, velocity * age, is_pose)
        elif self._glide > dt:
            self._interpolate(goal.value, dt, is_pose)
        else:
            self._value = goal.value
        if (self._settings.planner or self._settings.base.move_to_reach) and self._value is not self._compared:
            self._note_move(is_pose)
        if isinstance(self.task, SpatialTask):
            self._set_target(self.task, q, velocity)
        else:
            self.task.target, self.task.velocity = self._value, velocity

    def target_in_world(self, q: Array) -> Array | None:
        """The target as a 4x4 pose in the world, if it is a pose or a point."""
        task = self.task
        if not isinstance(task, SpatialTask) or task.target is None:
            return None
        if self._in_plain_world:
            return task.target_pose()
        return np.asarray(self._world.from_model @ task.reference_pose(self._robot, q) @ task.target_pose())

    def _follow_twist(self, q: Array, now: float, dt: float, notices: Notices) -> None:
        task, goal, live = self.task, self.goal, now <= self._expires
        assert isinstance(task, SpatialTask)
        assert goal
        assert goal.velocity is not None
        tool = task.pose(self._robot, q)
        self._jog = jog = self._jog or Jog(task, tool, halts=self._settings.jog_halts)
        jog.advance(tool, goal.velocity * live, dt)
        if jog.halted and goal.velocity.any():
            notices.post(f"goal {self.name}", f"{self.name} is held back by a limit", now)
        task.target, task.velocity, self._twist = jog.target, task.velocity_from_twist(jog.twist), jog.twist
        self.moves += 1  # so that no path is planned
        if not (live or jog.moving):
            self.hold()

    def _note_move(self, is_pose: bool) -> None:
        value = self._compared = self._value
        anchor = self._anchor
        if value.shape != anchor.shape or (
            pose_differs(value, anchor, *JITTER) if is_pose else (np.abs(value - anchor) > JITTER[0]).any()
        ):
            self.moves, self._anchor = self.moves + 1, value

    def _extrapolate(self, goal: Array, change: Array, is_pose: bool) -> None:
        self._value = goal.copy() if is_pose else goal + change
        if is_pose:
            displace(self._value, change)

    def _interpolate(self, goal: Array, dt: float, is_pose: bool) -> None:
        """One tick along the straight line and the shortest turn."""
        value, share, self._glide = self._value, dt / self._glide, self._glide - dt
        self._value = value.copy() if is_pose else value + share * (goal - value)
        if is_pose:
            move_towards(self._value, goal, share)

    def _set_target(self, task: SpatialTask, q: Array, twist: Array | None) -> None:
        assert self.goal
        pose = self._value
        if self.goal.in_world and not self._in_plain_world:
            carry = inverse(task.reference_pose(self._robot, q)) @ self._world.to_model
            pose, twist = carry @ pose, None if twist is None else _turned(carry, twist)
        task.target = pose
        if twist is None or twist is not self._twist:
            task.velocity, self._twist = None if twist is None else task.velocity_from_twist(twist), twist

    def _lifetime(self, goal: Goal) -> float:
        if isinstance(self.task, JOGGED) and _is_jog(goal):
            return goal.lifetime or self._settings.jog_timeout
        return goal.lifetime or self._settings.goal_timeouts.get(self.name) or math.inf

    def _spatial(self, goal: Goal, q: Array, now: float) -> CheckedGoal:
        task, frame = self.task, goal.frame.removeprefix("/")
        assert isinstance(task, SpatialTask)
        if _is_jog(goal):
            if not isinstance(task, JOGGED):
                raise InputError("only a frame, position or orientation task takes a twist alone")
            reference = self._world.from_model @ task.reference_pose(self._robot, q)
            axes = inverse(reference) @ self._world.pose_of(frame, q, now)
            return CheckedGoal(
                task.pose(self._robot, q), _turned(axes, as_vector(goal.twist, 6, "its twist")), jogs=True
            )
        turns = not isinstance(task, PointTask)
        if turns and goal.quaternion is None:
            raise InputError("it has no quaternion")
        position: Any = (0, 0, 0) if turns and not task.shape[0] else goal.position
        pose = make_pose(position, goal.quaternion if turns else None, what="the goal")
        twist = None if goal.twist is None else as_vector(goal.twist, 6, "its twist")
        in_world = frame != task.reference
        if in_world and self._world.is_world(frame):
            return CheckedGoal(pose, twist, True)
        origin = self._world.pose_of(frame, q, now) if in_world else inverse(task.reference_offset)
        return CheckedGoal(origin @ pose, None if twist is None else _turned(origin, twist), in_world)

    def _plain(self, goal: Goal, q: Array) -> CheckedGoal:
        task, robot = self.task, self._robot
        if not isinstance(task, PostureTask):
            known = task.current(robot, q) if task.target is None else task.target
            if known is None or goal.values is None:
                raise InputError("the task takes no goal" if known is None else "it has no values")
            return CheckedGoal(as_vector(goal.values, np.size(known), "its values").reshape(np.shape(known)), None)
        if not goal.joints:
            raise InputError("it names no joint")
        before = self.goal.value if self.goal else task.positions(robot, q)
        value = as_vector(task.by_name(robot, goal.joints, before), len(before), "its posture")
        rates = goal.joint_velocities and task.by_name(robot, goal.joint_velocities, np.zeros(len(before)))
        return CheckedGoal(value, as_vector(rates, len(before), "its velocity") if goal.joint_velocities else None)


def _is_jog(goal: Goal) -> bool:
    return goal.twist is not None and goal.position is None and goal.quaternion is None


def _turned(pose: Array, twist: Array) -> Any:
    return (twist.reshape(2, 3) @ pose[:3, :3].T).reshape(6)
