"""The checks on every tick of a replay."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from wbik_core.arrays import Array
from wbik_core.control.commands import AT_REST
from wbik_core.errors import ConfigError, UnknownNameError
from wbik_core.tasks.spatial import SpatialTask
from wbik_core.walking.biped import Biped
from wbik_ros.replay.options import PerTask
from wbik_ros.replay.setup import ReplaySetup
from wbik_ros.replay.trace import Envelope, TickBlock, TickCollector

ROUNDING = 1e-6  # the share by which a difference of commands may pass a limit


class CheckResult(NamedTuple):
    """One check's verdict, and its worst value."""

    name: str
    passed: bool | None  # None if no limit was given, so that it only measures
    message: str
    time: float | None = None  # of the first failure, in seconds from the start of the bag
    culprit: str = ""  # the joint, task, foot or pair of shapes that failed first


Check = CheckResult  # its released name


class LimitCheck:
    """Watches that named quantities stay under their limits, or over them with `least`.

    Args:
        limits: One for each name; NaN where there is none.
        settle: For how many seconds on end a limit may be passed.
        needed: Whether it fails if it has a limit and never gets a value.
    """

    def __init__(
        self,
        name: str,
        unit: str,
        curves: Envelope,
        limits: Array | float,
        *,
        least: bool = False,
        settle: float = 0.0,
        needed: bool = True,
    ) -> None:
        self._needed = needed
        self.name, self.unit, self.curves, self._settle = name, unit, curves, settle
        self.limits, self._sign = np.broadcast_to(limits, len(curves.names)), -1.0 if least else 1.0
        self._since = np.full(len(curves.names), math.inf)  # when each one's present excess began
        self._worst = -math.inf, 0.0, ""
        self.failure: CheckResult | None = None

    def add(self, time: Array, values: Array, culprits: Array | None = None) -> None:
        """`values` has a row for each time, with NaN for what does not count. `culprits` names each row's cause."""
        if not values.size:
            return

        def name(row: int, column: int) -> str:
            return self.curves.names[column] if culprits is None else str(culprits[row])

        self.curves.add(time, values)
        signed = np.where(np.isnan(values), -math.inf, self._sign * values)
        row, column = divmod(int(signed.argmax()), signed.shape[1])
        if signed[row, column] > self._worst[0]:
            self._worst = float(signed[row, column]), float(time[row]), name(row, column)
        over = signed > self._sign * self.limits
        for row in range(len(time)) if over.any() and not self.failure else ():
            self._since = np.where(over[row], np.minimum(self._since, time[row]), math.inf)
            if (late := time[row] - self._since >= self._settle).any():
                column = int(np.where(late, signed[row], -math.inf).argmax())
                self._fail(float(time[row]), name(row, column), values[row, column], self.limits[column])
                break
        self._since[~over[-1]] = math.inf

    def result(self) -> CheckResult | None:
        """None if there was nothing to measure and nothing was asked."""
        value, time, culprit = self._worst
        asked = not np.isnan(self.limits).all()
        if value == -math.inf:
            return CheckResult(self.name, False, "there was nothing to measure") if asked and self._needed else None
        worst = f"worst {self._sign * value:.3g} {self.unit}, {culprit} at {time:.3f} s"
        if self.failure:
            return self.failure._replace(message=f"{self.failure.message}; {worst}")
        return CheckResult(self.name, asked or None, worst)

    def _fail(self, time: float, name: str, value: float, limit: float) -> None:
        side, lasting = "over" if self._sign > 0 else "under", f" for {self._settle:g} s" * bool(self._settle)
        message = f"first at {time:.3f} s: {name}, {value:.4g} {self.unit}, {side} {limit:.4g}{lasting}"
        self.failure = CheckResult(self.name, False, message, time, name)


class ReplayChecks:
    """All the checks of a replay: joint limits, from the commands themselves; task errors, foot slip and clearance."""

    def __init__(self, setup: ReplaySetup, collector: TickCollector) -> None:
        options, config, limits, duration = setup.options, setup.config, setup.robot.limits, setup.bag.duration
        joints, self._dt = setup.controller.commanded, setup.controller.solver.dt
        self._joints = own = np.array([setup.robot.joint_index(name) for name in joints])
        self._lower, self._upper = limits.lower[own], limits.upper[own]
        speed = np.minimum(limits.velocity[own], config["limits.max_velocity"] or math.inf)
        acceleration = np.minimum(limits.acceleration[own], config["limits.max_acceleration"])
        if (walking := setup.controller.settings.walking).enabled:
            legs = np.isin(joints, Biped(setup.robot, feet=setup.controller.settings.base.feet).joints)
            speed[legs] = np.maximum(speed, np.minimum(limits.velocity[own], walking.max_velocity))[legs]
            most = np.minimum(limits.acceleration[own], walking.max_acceleration)
            acceleration[legs] = np.maximum(acceleration, most)[legs]
        if setup.controller.settings.servo:  # set points also carry the torques, so their differences are no speeds
            speed[:] = acceleration[:] = math.nan
        self._last = np.full((2, len(own)), math.nan)  # the last tick's positions and velocities
        self._spatial = np.array([isinstance(task, SpatialTask) for task in setup.controller.solver.tasks.values()])
        self.commands = Envelope(joints, duration)

        def bound(name: str, unit: str, names: list[str], limit: Array | float) -> LimitCheck:
            return LimitCheck(name, unit, Envelope(names, duration), limit, needed=False)

        self._position = bound("position limits", "rad or m outside", joints, 0.0)
        self._velocity = bound("velocity limits", "rad/s or m/s", joints, speed * (1 + ROUNDING))
        self._acceleration = bound(
            "acceleration limits", "rad/s² or m/s²", joints, acceleration * (1 + ROUNDING) + AT_REST / self._dt
        )
        self._errors = []
        for name, unit, given in (
            ("task error", "m", options.max_error),
            ("angular task error", "rad", options.max_angular_error),
        ):
            task_limits, named = _task_limits(given, collector.tasks)
            curves = Envelope(collector.tasks, duration)
            self._errors.append((LimitCheck(name, unit, curves, task_limits, settle=options.settle), named))
        self._slip = bound("foot slip", "m", collector.feet, options.max_slip)
        if options.min_clearance is not None and not setup.controller.solver.collision:
            raise ConfigError("min_clearance needs a config with collision.enabled")
        least = math.nan if options.min_clearance is None else options.min_clearance
        self._clearance = LimitCheck("clearance", "m", Envelope(["the nearest pair"], duration), least, least=True)
        self.bounds = [self._position, self._velocity, self._acceleration, *(b for b, _ in self._errors)]
        self.bounds += [self._slip, self._clearance]

    def add(self, block: TickBlock) -> None:
        time, positions = block.time, block.positions[:, self._joints]
        self.commands.add(time, positions)
        outside = np.maximum(np.maximum(self._lower - positions, positions - self._upper), 0.0)
        outside[~np.isfinite(positions)] = math.inf
        self._position.add(time, np.where(block.sent[:, None], outside, math.nan))
        velocity = np.diff(positions, axis=0, prepend=self._last[:1]) / self._dt
        velocity[~block.continues] = math.nan
        self._velocity.add(time, np.abs(velocity))
        self._acceleration.add(time, np.abs(np.diff(velocity, axis=0, prepend=self._last[1:])) / self._dt)
        self._last = np.array([positions[-1], velocity[-1]])
        for part, (bound, named) in enumerate(self._errors):
            bound.add(time, np.where(named | (block.has_goal & self._spatial), block.errors[:, :, part], math.nan))
        self._slip.add(time, block.slip)
        self._clearance.add(time, block.clearance, block.nearest)


def _task_limits(given: PerTask | None, tasks: list[str]) -> tuple[Array, Array]:
    """Each task's limit, and whether it was named. The name "" stands for all the others."""
    limits = dict(given) if isinstance(given, Mapping) else {"": math.nan if given is None else given}
    for name in limits.keys() - {"", *tasks}:
        raise UnknownNameError("task", name, tasks)
    return np.array([limits.get(name, limits.get("", math.nan)) for name in tasks]), np.isin(tasks, list(limits))
