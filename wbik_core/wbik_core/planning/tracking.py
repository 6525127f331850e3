"""Turn a geometric path into a smooth, timed reference, and follow that with a solver."""

import math

import numpy as np

from wbik_core.arrays import Array
from wbik_core.motion.coordinates import aligned, difference
from wbik_core.motion.timing import Timing
from wbik_core.planning.space import CALL_COST, PlanningSpace, Sliced
from wbik_core.tasks.spatial import SpatialTask
from wbik_core.transforms import displacement

VELOCITY, ACCELERATION = 0.95, 0.6  # the shares of the limits that the reference takes; the rest is for catching up
SAMPLES = 4  # of each span, for its timing
GAIN = 15.0  # 1/s, at which the distance from the reference closes
LAG = 0.04, 0.12  # rad or m from the reference at which it slows down, and at which it waits
PATIENCE = 0.7  # seconds of waiting after which the way counts as blocked
_BASIS = np.array([[1, 4, 1, 0], [-3, 0, 3, 0], [3, -6, 3, 0], [-1, 3, -3, 1]]) / 6  # of a uniform cubic B-spline


class PathFollower:
    """Gives the velocities that follow a cubic B-spline. The spline stays in the convex hull of its control points.

    Attributes:
        end: The configuration at which it ends.
    """

    def __init__(self, space: PlanningSpace, controls: Array, timing: Timing, end: Array) -> None:
        self._space, self._controls, self._timing, self.end = space, controls, timing, end
        self._time, self._reference, self._waited, self._lag = 0.0, self._at(0.0), 0.0, 0.0

    @property
    def duration(self) -> float:
        return self._timing.duration

    @property
    def blocked(self) -> bool:
        return self._waited > PATIENCE

    def arrived(self, within: float) -> bool:
        return self._time >= self.duration and self._lag <= within

    def samples(self, count: int) -> list[Array]:
        """Configurations along the whole path, evenly spread in time."""
        robot = self._space.robot
        return [aligned(robot, self._at(time), self.end) for time in np.linspace(0.0, self.duration, count)]

    def velocity(self, q: Array) -> Array:
        """For the step from q, which moves the reference on by one dt, or by less if q has fallen behind."""
        solver, robot, dt = self._space.solver, self._space.robot, self._space.solver.dt
        behind = difference(robot, solver.ahead(q), self._reference)
        lag, self._lag = self._lag, float(np.abs(behind).max())
        rate = min(max((LAG[1] - self._lag) / (LAG[1] - LAG[0]), 0.0), 1.0) * (self._time < self.duration)
        self._waited = self._waited + dt if rate < 0.02 and self._lag > (1 - dt) * lag else 0.0
        self._time += rate * dt
        before, self._reference = self._reference, self._at(self._time)
        return np.asarray(difference(robot, before, self._reference) / dt + min(GAIN, 0.5 / dt) * behind)

    def _at(self, time: float) -> Array:
        parameter = self._timing.parameter(time) / SAMPLES
        span = min(int(parameter), len(self._controls) - 4)
        u = parameter - span
        return np.asarray(np.array([1.0, u, u * u, u**3]) @ _BASIS @ self._controls[span : span + 4])


def make_follower(space: PlanningSpace, way: list[Array]) -> Sliced[PathFollower]:
    """The control points are evenly spread along the way, and mirrored about its ends so that the spline meets them."""
    points = np.array(way)
    along = np.r_[0.0, np.cumsum(np.linalg.norm(np.diff(points, axis=0) * space.levers, axis=1) + 1e-12)]
    places = np.interp(np.linspace(0, along[-1], 2 + int(along[-1] / space.resolution)), along, np.arange(len(way)))
    index = np.minimum(places.astype(int), len(way) - 2)
    even = points[index] + (places - index)[:, None] * (points[index + 1] - points[index])
    yield 4 * CALL_COST + even.size // 100
    travels, caps = yield from _capped_travels(space, even)
    columns = np.column_stack([even, *travels])
    controls = np.vstack([2 * columns[0] - columns[1], columns, 2 * columns[-1] - columns[-2]])
    weights = np.vander(np.arange(SAMPLES) / SAMPLES, 4, increasing=True) @ _BASIS
    spans = np.lib.stride_tricks.sliding_window_view(controls, 4, axis=0)
    samples = np.vstack([(spans @ weights.T).swapaxes(1, 2).reshape(-1, columns.shape[1]), columns[-1]])
    velocity, acceleration = np.r_[space.velocity, caps], np.r_[space.acceleration, np.full(len(caps), math.inf)]
    timing = Timing(samples, VELOCITY * velocity, ACCELERATION * acceleration)
    yield 8 * CALL_COST + samples.size // 50
    return PathFollower(space, controls[:, : space.robot.nq].copy(), timing, way[-1])


def _capped_travels(space: PlanningSpace, points: Array) -> Sliced[tuple[list[Array], list[float]]]:
    """How far each tool with a speed cap has moved, or turned, at each of the points; and those caps."""
    travels, caps = [], []
    for task in space.goals:
        if isinstance(task, SpatialTask) and task.link and min(task.max_speed, task.max_angular_speed) < math.inf:
            poses = []
            for q in points:
                poses.append(task.pose(space.robot, q))
                yield 2 * CALL_COST
            moves = np.array([np.zeros(6), *map(displacement, poses, poses[1:])]).reshape(-1, 2, 3)
            travels += list(np.cumsum(np.linalg.norm(moves, axis=2), axis=0).T)
            caps += [task.max_speed, task.max_angular_speed if task.shape[1] else math.inf]
    return travels, caps
