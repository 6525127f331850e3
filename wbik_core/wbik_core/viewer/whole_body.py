"""The motion of a posed robot under the whole-body solver: to its targets, out of a collision, or along a path."""

import time

import numpy as np

from wbik_core.arrays import Array
from wbik_core.control.blockers import Blockers
from wbik_core.errors import InputError
from wbik_core.motion.coordinates import difference
from wbik_core.planning.planner import PathPlanner, Plan
from wbik_core.solver.solver import Solver
from wbik_core.solver.step import Step
from wbik_core.tasks.task import Task
from wbik_core.viewer.feet import Feet
from wbik_core.viewer.figures import Limb, overlaps

RETREAT_SPEED, RETREAT_GAIN = 1.5, 5.0  # rad/s or m/s; 1/s
RETREAT_TIME = 4.0  # the most seconds
PLANNING_TIME = 3.0  # seconds, for which the page stands still


class WholeBodyMotion:
    """Steps a solver through simulated time.

    Contacts that overlap deeply can push a limb in opposite directions, so that avoidance alone never frees it. So a
    robot that is in collision when avoidance takes over first moves towards its starting posture, until it is clear.

    Attributes:
        step: The last one; None after a restart.
        retreat: The seconds that are left for backing out of a collision; zero if it is not doing so.
        tick_time: The median seconds of the latest steps.
    """

    def __init__(self, solver: Solver, feet: Feet) -> None:
        self._solver, self._feet, self._now = solver, feet, 0.0
        self.tick_time = 0.0
        self.restart()

    def restart(self) -> None:
        """Start from rest, as after a jump of the configuration."""
        self._solver.reset()
        self.step: Step | None = None
        self._unsimulated, self._avoided, self.retreat = self._solver.dt, False, 0.0
        self.forget_blockers()

    def forget_blockers(self) -> None:
        self._blockers = Blockers(self._solver)

    def blockers(self) -> dict[str, list[str]]:
        """What blocks each stalled task, as far as that is known yet."""
        if self.step is None or self.retreat:
            return {}
        wanted = [name for name, task in self._solver.tasks.items() if not task.preference]
        while self._blockers.advance(self._now, self.step, wanted):
            pass
        return self._blockers.of(self.step)

    def advance(self, q: Array, seconds: float) -> Array:
        """Take as many steps as fit in the time."""
        solver, collision, times = self._solver, self._solver.collision, []
        avoids = bool(collision and collision.enabled)
        if collision and avoids != self._avoided:
            self._avoided, self.retreat = avoids, RETREAT_TIME * (avoids and overlaps(collision.clearance(q)))
        self._unsimulated, self._now = self._unsimulated + seconds, self._now + seconds
        while self._unsimulated >= solver.dt:
            self._unsimulated -= solver.dt
            began = time.perf_counter()
            self.step = self._back_out(q) if self.retreat else solver.step(q)
            times.append(time.perf_counter() - began)
            q = self.step.q.copy()
        self.tick_time = float(np.median(times)) if times else self.tick_time
        return q

    def plan(self, q: Array) -> Plan:
        """A path on which the limbs get to their targets, and the feet and the inequalities hold."""
        solver, kept = self._solver, self._standing()
        goals = [task for task in solver.tasks.values() if task.enabled and isinstance(task, Limb) and task not in kept]
        if not goals:
            raise InputError("there is no limb to plan a path for")
        limits = {name: getattr(solver, name) for name in ("max_velocity", "max_acceleration", "max_jerk", "locked")}
        planner = PathPlanner(
            solver.robot, kept, constraints=solver.constraints, dt=solver.dt, rest=solver.rest, **limits
        )
        if not (plan := planner.plan(q, goals, timeout=PLANNING_TIME)):
            raise InputError(f"no path: {plan.message}")
        return plan

    def _standing(self) -> list[Task]:
        tasks = {name: task for name, task in self._solver.tasks.items() if task.enabled and not task.preference}
        return [task for name, task in tasks.items() if name in self._feet.links or task.one_sided]

    def _back_out(self, q: Array) -> Step:
        solver, collision = self._solver, self._solver.collision
        assert collision
        velocity = RETREAT_GAIN * difference(solver.robot, q, self._feet.start)
        velocity *= RETREAT_SPEED / max(np.abs(velocity).max(), RETREAT_SPEED)
        collision.enabled = False
        try:
            step = solver.follow(q, velocity, keep=self._standing())
        finally:
            collision.enabled = True
        nearest = collision.clearance(step.q)
        self.retreat = max(self.retreat - solver.dt, 0.0) if nearest.distance < nearest.margin else 0.0
        return step
