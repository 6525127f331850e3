"""Whole-body walking: a solver that follows a `Pattern` with the legs, and its other tasks with the rest."""

import math
from collections.abc import Collection

import numpy as np

from wbik_core.arrays import Array
from wbik_core.collision.scene import CollisionScene
from wbik_core.constraints.self_collision import SelfCollision
from wbik_core.errors import InputError
from wbik_core.model.limits import BaseLimits
from wbik_core.model.robot import Robot
from wbik_core.solver.solver import Solver
from wbik_core.solver.step import Step
from wbik_core.tasks.com import ComTask
from wbik_core.tasks.frame import FrameTask
from wbik_core.tasks.spatial import SpatialTask
from wbik_core.tasks.support_polygon import SupportPolygonTask
from wbik_core.tasks.task import Task
from wbik_core.transforms import displacement
from wbik_core.walking.biped import GRAVITY, Biped
from wbik_core.walking.dynamics import BodyDynamics
from wbik_core.walking.footsteps import SIDES, Footing, Footstep, closing_steps
from wbik_core.walking.pattern import Pattern, Phase
from wbik_core.walking.route import Router
from wbik_core.walking.task_copies import TaskCopies

GAIN = 40.0  # 1/s
FOOT_WEIGHT = 2.0  # against the body's, which gives way first at a limit
MOST_LAG = 0.005  # metres or radians by which a sole, the root link or the centre of mass may be off the pattern
ZMP_WINDOW = 0.02  # seconds over which the ZMP is averaged: a jerk of the arms moves it for one tick
SWAY = 0.08  # leg lengths that a route keeps clear beyond the collision margin


class _UpperBodyCollision(SelfCollision):
    """A `SelfCollision` without the pairs that only the legs and the base move: the footsteps decide those."""

    def __init__(self, source: SelfCollision, upper: Array) -> None:
        self._source, self._upper, self.revision = source, upper, -1
        self.follow()

    def follow(self) -> None:
        if self.revision != self._source.revision:
            vars(self).update(vars(self._source), revision=self._source.revision, _scenes={})

    def new_scene(self, robot: Robot, free: Array | None = None) -> CollisionScene:
        return super().new_scene(robot, self._upper if free is None else free & self._upper)


class Walker:
    """Walks a biped, one tick at a time, while the tasks of a solver go on under the legs' own.

    It has a solver of its own, with the same constraints and a copy of each task. The soles, the centre of mass and
    the root link's height and rotation rank above all of those, and above collision avoidance. Tasks on the feet, the
    root link, the centre of mass and the balance are off.

    Args:
        max_velocity, max_acceleration: Caps for the legs' joints, in place of the solver's. The robot's limits hold.

    Attributes:
        zmp_margin: How far the whole-body ZMP was inside the soles one step earlier, at least, in metres.
        replaced: The tasks that are off while it walks.
        router: Finds routes, after `survey`.
        pattern: The walk that is under way, or the last one; None before the first.
    """

    def __init__(
        self, solver: Solver, biped: Biped, *, max_velocity: float = math.inf, max_acceleration: float = math.inf
    ) -> None:
        biped.require_walking()
        robot, dt, joints = solver.robot, solver.dt, solver.dofs[6:]
        legs = np.isin(robot.joint_names, biped.joints)
        if np.isfinite(robot.jerk_limits).any() or np.any(solver.max_jerk != math.inf):
            raise InputError("walking cannot keep jerk limits, since they delay the feet")
        if locked := [name for name in biped.joints if name in (*robot.locked, *solver.locked)]:
            raise InputError(f"walking needs the joint {locked[0]!r}, which is locked or gets no commands")
        self.biped, self._outer = biped, solver
        gain = min(GAIN, 1 / dt)
        self._feet = [
            FrameTask(link, offset=offset, name=f"{side} sole", weight=FOOT_WEIGHT, gain=gain)
            for side, link, offset in zip(SIDES, biped.links, biped.offsets, strict=True)
        ]
        self._com = ComTask(axes="xy", name="walking com", gain=gain)
        self._root = FrameTask(robot.root_link, axes="z", name="walking root", gain=gain)
        self._copies = TaskCopies(robot, solver.tasks, demotion=1)
        self.replaced = set(filter(self._replaces, solver.tasks.values()))
        self._standing, self._upper = biped.standing_posture(), np.r_[np.zeros(6, bool), ~legs]
        constraints = [
            _UpperBodyCollision(each, self._upper) if isinstance(each, SelfCollision) else each
            for each in solver.constraints
        ]
        accelerations = np.where(legs, max_acceleration, joints["max_change"] / dt**2)
        self.solver = Solver(
            robot.replace(base_limits=BaseLimits()),
            [*self._copies.of.values(), *self._feet, self._com, self._root],
            constraints=constraints,
            dt=dt,
            backend=solver.backend,
            max_velocity=dict(
                zip(robot.joint_names, np.where(legs, max_velocity, joints["max_step"] / dt), strict=True)
            ),
            max_acceleration=dict(zip(robot.joint_names, accelerations, strict=True)),
            locked=solver.locked,
            rest=solver.rest,
            unwind=False,
            trunk_stiffness=solver.trunk_stiffness,
        )
        self.solver.plant([*self._feet, self._com, self._root])
        self._dynamics = BodyDynamics(solver.loaded_robot)
        self.router = Router(robot, solver.collision, biped.seconds, sideways=True, room=SWAY * biped.leg_length)
        self.pattern: Pattern | None = None

    @property
    def walking(self) -> bool:
        return self.pattern is not None and self.pattern.phase is not Phase.DONE

    def warm_up(self) -> None:
        """Allocate now what the first step would."""
        self.start(self._standing, [self.footing(self._standing).left])
        self.step(self._standing, self._copies.of)
        self.pattern = None

    def footing(self, q: Array) -> Footing:
        """Where new footsteps start from: after those that are committed, or where the robot stands at q."""
        if self.pattern and self.walking:
            return self.pattern.committed
        return Footing.at(self.biped.soles(q))

    def survey(self, q: Array) -> None:
        """Give the router the obstacles as they are now, and the posture of q's upper body on upright legs."""
        floor, upright = min(sole[2, 3] for sole in self.biped.soles(q)), self._standing.copy()
        upright[2] += floor
        upright[7:] = np.where(self._upper[6:], q[7:], upright[7:])
        self.router.hold(upright, np.zeros(3), floor)

    def clear_steps(self, footing: Footing, steps: list[Footstep], room: float) -> tuple[list[Footstep], str]:
        """The steps until the robot would come within `room` of an obstacle, then a stop; and that obstacle's name."""
        before = self.router.nearest(footing.frame(self.biped)).distance
        for count, step in enumerate(steps):
            nearest = self.router.nearest(footing.after(step).frame(self.biped))
            if nearest.distance < min(room, before - 1e-3):
                return steps[:count] + closing_steps(self.biped, footing), nearest.pair[-1]
            footing, before = footing.after(step), nearest.distance
        return steps, ""

    def _replaces(self, task: Task) -> bool:
        robot = self.biped.robot
        if isinstance(task, SupportPolygonTask | ComTask):
            return True
        bodies = [robot.frame(link).body for link in (robot.root_link, *self.biped.links)]
        return (
            isinstance(task, SpatialTask)
            and not task.one_sided
            and robot.frame(task.link or robot.root_link).body in bodies
        )

    def start(self, q: Array, steps: list[Footstep]) -> None:
        """Begin a walk of one step or more, from rest at q."""
        robot = self._outer.loaded_robot
        root, com = robot.frame_pose(q, robot.root_link), robot.center_of_mass(q)
        self.pattern = Pattern(self.biped, self.solver.dt, self.biped.soles(q), root, com, steps, self._leg_inertia(q))
        self._velocity, self._momenta, self.zmp_margin = np.zeros(robot.nv), np.zeros((2, 3)), math.inf
        self._offset = np.zeros(2)
        self._before = com, list(self.pattern.soles), self.pattern.shares
        self._copies.forget()
        self.solver.reset()

    def step(self, q: Array, carried: Collection[Task] = ()) -> Step:
        """The next step of the walk. The frames of the `carried` tasks move along with the root link."""
        pattern, dt = self.pattern, self.solver.dt
        assert pattern
        self._copies.follow(q, carried, self.replaced)
        for constraint in self.solver.constraints:
            if isinstance(constraint, _UpperBodyCollision):
                constraint.follow()
        if self._dynamics.robot is not (loaded := self._outer.loaded_robot):
            pattern.com = pattern.com + (loaded.center_of_mass(q) - self._dynamics.robot.center_of_mass(q))[:2]
            self._dynamics = BodyDynamics(loaded)
            self._momenta = np.array(self._dynamics.momentum(q, self._velocity)[1:])
        com, *momenta = self._dynamics.momentum(q, self._velocity)
        rates, self._momenta = (momenta - self._momenta) / dt, np.array(momenta)
        self.zmp_margin, self._before = self._margin(*rates), (com, list(pattern.soles), pattern.shares)
        before, com_before = [*pattern.soles, pattern.root], pattern.com
        pattern.advance(com[2], rates[0, 2], momenta[1])
        for task, old, new in zip([*self._feet, self._root], before, [*pattern.soles, pattern.root], strict=True):
            task.target, task.velocity = old, None if new is old else displacement(old, new) / dt
        self._com.target, self._com.velocity = (*com_before, 0.0), (*((pattern.com - com_before) / dt), 0.0)
        step = self.solver.step(q)
        self._velocity = step.velocity
        return step

    def lags(self, step: Step) -> bool:
        """Whether a step has left the pattern."""
        return not step.error_table[len(self._copies.of) :][:4].max() <= MOST_LAG

    def problem(self, step: Step) -> str:
        """What is wrong with the walk after its last step, or nothing."""
        assert self.pattern
        if step.failure:
            return f"the solver failed: {step.failure}"
        if self.lags(step):
            limited = {*step.at_position_limit, *step.at_velocity_limit, *step.at_acceleration_limit}
            joints = ", ".join(name for name in self.biped.joints if name in limited)
            return "the legs cannot follow the footsteps" + f" within the limits of {joints}" * bool(joints)
        return "the ZMP leaves the soles" * (self.zmp_margin < 0)

    def _margin(self, acceleration: Array, turning: Array) -> float:
        """Of the ZMP in the soles, averaged by their shares of the weight. That area lies in the support polygon."""
        (com, soles, shares), biped = self._before, self.biped
        arm = com - shares @ [sole[:3] @ [*each, 0.0, 1.0] for sole, each in zip(soles, biped.centers, strict=True)]
        moment = arm[2] * acceleration[:2] + (turning[1], -turning[0])
        offset, foot = arm[:2] - moment / max(GRAVITY + acceleration[2], 1e-6), int(np.argmax(shares))
        self._offset = self._offset - math.expm1(-self.solver.dt / ZMP_WINDOW) * (offset - self._offset)
        return float((biped.half_sizes[foot] - np.abs(self._offset @ soles[foot][:2, :2])).min())

    def _leg_inertia(self, q: Array) -> float:
        """The `Pattern`'s b, from the angular momentum of moving both feet under a centre of mass that stays."""
        robot, biped = self._outer.loaded_robot, self.biped
        if self._dynamics.robot is not robot:
            self._dynamics = BodyDynamics(robot)
        rows = np.vstack([*(robot.frame_jacobian(q, link) for link in biped.links), robot.com_jacobian(q)[:2]])
        moving = np.isin(robot.velocity_names, ["base/x", "base/y", *biped.joints])
        sole, velocity, total = biped.soles(q)[0], np.zeros(robot.nv), 0.0
        for x, y in sole[:2, :2].T:
            velocity[moving] = np.linalg.lstsq(rows[:, moving], [x, y, 0, 0, 0, 0] * 2 + [0, 0], rcond=1e-2)[0]
            com, _, momentum = self._dynamics.momentum(q, velocity)
            total += (momentum[0] * y - momentum[1] * x) / (com[2] - sole[2, 3])
        return total / 4
