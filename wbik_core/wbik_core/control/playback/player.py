"""Follow a `Reference` with a controller's solver, under its limits, its constraints and its balance."""

import math

import numpy as np

from wbik_core.arrays import Array
from wbik_core.control.playback.keyframes import Keyframes
from wbik_core.control.playback.reference import Reference
from wbik_core.control.task_set import TaskSet
from wbik_core.errors import InputError
from wbik_core.motion.coordinates import difference, normalized
from wbik_core.solver.solver import Solver
from wbik_core.solver.step import Step
from wbik_core.tasks.com import ComTask
from wbik_core.tasks.frame import FrameTask
from wbik_core.tasks.position import PositionTask
from wbik_core.tasks.posture import PostureTask
from wbik_core.tasks.task import Task
from wbik_core.transforms import as_vector, make_pose

SPEEDS = (0.05, 4.0)
GAIN = 6.0  # 1/s
LEG_WEIGHT, HEIGHT_WEIGHT = 0.1, 20.0  # against another joint's, or a radian of the base
AT_REST, SETTLING = 2e-3, 2.0  # rad/s, and the most seconds after the last frame in which to get there
NOTICEABLE = 0.1  # rad or m
UNDER_WAY = "moving to the motion's first frame", "playing the motion"  # as the status tells it
ENDED, STOPPED = "the motion has ended", "the motion has been stopped"


class Player:
    """Plays one motion with the feet planted.

    A second solver, with tasks for the feet, the centre of mass, the base and the joints, finds the velocity that
    follows the reference. The controller's solver takes as much of that as its constraints and kept tasks allow.
    Those are the feet, the inequalities, and all that ranks above the tools.

    Attributes:
        ended: Whether it has come to rest after the last frame.
    """

    def __init__(
        self, solver: Solver, tasks: TaskSet, feet: list[str], keyframes: Keyframes, q: Array, speed: float
    ) -> None:
        if not SPEEDS[0] <= as_vector([speed], 1, "its speed")[0] <= SPEEDS[1]:
            raise InputError(f"its speed must be from {SPEEDS[0]:g} to {SPEEDS[1]:g}, not {speed!r}")
        if lifted := [foot for foot in feet if foot not in tasks.stance.active]:
            raise InputError(f"the foot {lifted[0]!r} is not on the ground")
        robot, balance = solver.loaded_robot, tasks.stance.balance
        feet = feet if robot.base == "floating" else []
        polygon = balance.polygon(robot, q) if balance and balance.enabled else np.zeros((0, 3))
        self._reference = Reference(solver, keyframes, q, feet, polygon, speed)
        self._solver, self._time, self.ended = solver, 0.0, False
        moved = [robot.frame_jacobian(q, foot)[:, robot.tree.base :].any(axis=0) for foot in feet]
        self._legs: Array = np.any([np.zeros(len(robot.joint_names), bool), *moved], axis=0)
        self._guide: Solver = _guide_solver(solver, q, feet, self._legs)
        self._misses: Array = np.zeros(len(self._legs))
        self._trackers = list(tasks.trackers.values())
        self._kept = tasks.supporting()
        self._pinned = any(isinstance(task, ComTask) for task in self._kept)  # so the guide must not move it
        self._next = self._sample(0.0)

    def release(self) -> None:
        """Drop the goals of the tasks that the motion takes over from, so that they stay where they are."""
        for tracker in self._trackers:
            if tracker.task not in self._kept:
                tracker.hold()

    @property
    def text(self) -> str:
        reference = self._reference
        if self._time < reference.approach:
            return UNDER_WAY[0]
        share = min((self._time - reference.approach) / max(reference.duration - reference.approach, 1e-9), 1.0)
        quarters = math.floor(4 * share) / 4  # no finer, since each change is logged
        return f"{UNDER_WAY[1]}{', without its steps' * reference.steps}: {quarters:.0%}"

    @property
    def outcome(self) -> str:
        """How it ended, and which joint outside the legs was held back most."""
        text, worst = ENDED if self.ended else STOPPED, int(self._misses.argmax())
        missed = f"; {self._solver.robot.joint_names[worst]} was up to {self._misses[worst]:.2f} from it"
        return text + missed * bool(self._misses[worst] > NOTICEABLE)

    def step(self, q: Array) -> Step:
        robot, dt, tasks = self._solver.robot, self._solver.dt, self._guide.tasks
        (wanted, center), self._next = self._next, self._sample(self._time + dt)
        velocity, joints = difference(robot, wanted, self._next[0]) / dt, wanted[robot.joint_start :]
        tasks["posture"].target, tasks["posture"].velocity = joints, velocity[robot.tree.base :]
        if "base" in tasks:
            tasks["base"].target, tasks["base"].velocity = make_pose(wanted[:3], wanted[3:7]), velocity[:6]
        if "com" in tasks and self._pinned:
            tasks["com"].hold()
        elif "com" in tasks:
            tasks["com"].target, tasks["com"].velocity = (*center, 0.0), (*(self._next[1] - center) / dt, 0.0)
        np.maximum(self._misses, np.abs(joints - q[robot.joint_start :]) * ~self._legs, out=self._misses)
        step = self._solver.follow(q, self._guide.step(self._solver.ahead(q)).velocity, keep=self._kept)
        self._time += dt
        if (overtime := self._time - self._reference.duration) > 0:
            self.ended = bool(overtime > SETTLING or np.abs(step.velocity).max() < AT_REST)
        return step

    def _sample(self, time: float) -> tuple[Array, Array]:
        q, center = self._reference.at(time)
        return normalized(self._solver.robot, q), center


def _guide_solver(solver: Solver, q: Array, feet: list[str], legs: Array) -> Solver:
    """The solver that follows the reference. `legs` is a mask of the joints that move the feet."""
    robot = solver.loaded_robot
    robot = robot.replace(jerk_limits=np.full(len(robot.joint_names), math.inf))  # the controller's solver has them
    weights = {name: LEG_WEIGHT for name, leg in zip(robot.joint_names, legs, strict=True) if leg}
    tasks: list[Task] = [PostureTask(joint_weights=weights, gain=GAIN, priority=2)]
    tasks += [(FrameTask if len(feet) < 3 else PositionTask)(foot, name=f"foot/{foot}") for foot in feet]
    if feet:
        tasks.append(base := FrameTask(robot.root_link, name="base", axes="z" if robot.mass else "xyz", gain=GAIN))
        base.priority, base.weight, base.rotation_weight = 2, HEIGHT_WEIGHT, 1 / HEIGHT_WEIGHT
    if feet and robot.mass:
        tasks.append(ComTask(axes="xy", gain=2 * GAIN, priority=1))
    guide = Solver(
        robot,
        tasks,
        dt=solver.dt,
        max_velocity=solver.max_velocity,
        max_acceleration=solver.max_acceleration,
        locked=[*solver.locked, *["base"] * (robot.base != "fixed" and not feet)],
        unwind=False,
        trunk_stiffness=0.0,
    )
    guide.step(q)
    return guide
