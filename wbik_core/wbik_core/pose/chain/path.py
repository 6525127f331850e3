"""The motion between the answers of `PoseSolver.solve_path`: its checks, and its timing."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from wbik_core.arrays import Array
from wbik_core.constraints.constraint import Constraint
from wbik_core.constraints.self_collision import SelfCollision, with_held_masses
from wbik_core.errors import InputError
from wbik_core.model.robot import Robot
from wbik_core.motion.coordinates import levers
from wbik_core.motion.timing import TimedPath, Timing
from wbik_core.pose.avoidance import rest_on_ground, worst_pair
from wbik_core.pose.result import Cause
from wbik_core.solver.limits import PerJoint, dof_table

RESOLUTION = 0.004  # metres that any link moves, at most, between two checked configurations
SPACING, MOST_SAMPLES = 0.004, 200_000  # radians between the samples that are timed
MAX_POINTS = 1_000_000


class Curve:
    """A cubic through configurations, by their distance in joint space. Between two, each joint stays between them."""

    def __init__(self, q: Array) -> None:
        from scipy.interpolate import PchipInterpolator

        self.places = np.r_[0.0, np.cumsum(np.linalg.norm(np.diff(q, axis=0), axis=1) + 1e-9)]
        self._spline, self._range = PchipInterpolator(self.places, q), (q.min(axis=0), q.max(axis=0))

    def __call__(self, places: Array) -> Array:
        return np.asarray(np.clip(self._spline(places), *self._range))


def first_fault(
    robot: Robot, q: Array, constraints: Sequence[Constraint], deviation: Callable[[int, Array], float], most: float
) -> tuple[int, Cause, str] | None:
    """The first edge, by the index of its end, on which a constraint is violated or the tool strays over `most`.

    Both the straight edge and the `Curve` are checked. `deviation` takes that index and a configuration.
    """
    if len(q) < 2 or (not constraints and most == math.inf):
        return None
    curve, reach, loaded = Curve(q), levers(robot), with_held_masses(robot, constraints)
    moving = np.isin(np.arange(robot.nv), np.flatnonzero(np.ptp(q, axis=0)) - robot.nq + robot.nv)
    scenes = [(each, each.new_scene(robot, moving)) for each in constraints if isinstance(each, SelfCollision)]
    others = [each for each in constraints if not isinstance(each, SelfCollision) and each.one_sided]
    for collision, scene in scenes:
        scene.update(collision.obstacles, q[0])
        rest_on_ground(robot, collision, scene.tables, q[0])
        held = [each for each in collision.obstacles.values() if each.attached_to]
        reach += max((np.linalg.norm(each.pose[:3, 3]) + np.linalg.norm(each.dimensions()) for each in held), default=0)
    for index in range(1, len(q)):
        shares = np.linspace(0, 1, 3 + int(reach @ np.abs(q[index] - q[index - 1]) / RESOLUTION))[1:-1]
        straight = q[index - 1] + shares[:, None] * (q[index] - q[index - 1])
        for between in (*straight, *curve(np.interp(shares, (0, 1), curve.places[index - 1 : index + 1]))):
            for collision, scene in scenes:
                if scene.depth(between) > collision.tolerance:
                    return (
                        index,
                        Cause.COLLISION,
                        f"on the way to it, {worst_pair(robot, collision, scene.tables, between)}",
                    )
            for other in others:
                if (depth := np.max(other.error(loaded, between))) > other.tolerance:
                    return (
                        index,
                        Cause.CONSTRAINT,
                        f"on the way to it, constraint {other.name!r} is violated by {depth:.3g}",
                    )
            if most < math.inf and (away := deviation(index, between)) > most:
                return index, Cause.MAX_DISTANCE, f"on the way to it, the tool is {1e3 * away:.2f} mm off its line"
    return None


def time_curve(
    robot: Robot, q: Array, dt: float, max_velocity: PerJoint, max_acceleration: PerJoint
) -> tuple[Array, TimedPath]:
    """When the quickest pass along the `Curve` is at each configuration, and that pass every `dt`.

    The samples' own differences are checked, and the whole is slowed until they keep the limits.
    """
    if len(q) < 2 or not np.ptp(q, axis=0).any():
        return np.zeros(len(q)), TimedPath(np.zeros(len(q[:1])), q[:1].copy())
    limits = dof_table(robot, 1.0, max_velocity, max_acceleration, ())[robot.tree.base :]
    curve, start = Curve(q), robot.joint_start
    count = int(min(max(curve.places[-1] / SPACING, 4 * len(q)), MOST_SAMPLES))
    places = np.linspace(0, curve.places[-1], count)
    timing, stretch = Timing(curve(places)[:, start:], limits["max_step"], limits["max_change"]), 1.0
    while True:
        if (steps := math.ceil(stretch * timing.duration / dt)) > MAX_POINTS:
            raise InputError(f"the timed path would have over {MAX_POINTS} configurations; use a longer dt")
        samples = [timing.parameter(time) for time in np.linspace(0, timing.duration, steps + 1).tolist()]
        path = curve(np.array(samples) * places[1])
        path[[0, -1]] = q[[0, -1]]
        moves = np.diff(path[:, start:], axis=0, prepend=path[:1, start:], append=path[-1:, start:])
        speed, change = np.abs(moves) / limits["max_step"], np.abs(np.diff(moves, axis=0)) / limits["max_change"]
        if (excess := max(speed.max() / dt, math.sqrt(change.max()) / dt)) <= 1.0:
            passes = np.interp(curve.places, places, timing.times) * steps * dt / timing.duration
            return passes, TimedPath(dt * np.arange(steps + 1), path)
        stretch *= 1.002 * excess
