"""Joint positions merged by name from any number of publishers."""

import math
from collections.abc import Sequence

import numpy as np

from wbik_core.arrays import Array
from wbik_core.control.conflicts import LEAST_GAP, Conflicts
from wbik_core.control.settings import ControlSettings
from wbik_core.errors import InputError
from wbik_core.kernels import FLAW, HEARD, STAMP, take_readings
from wbik_core.model.robot import Robot

SAME_CLOCK = 10.0  # a stamp further than this many seconds from now is on another clock, and says nothing of age
REORDERING = 1.0  # a stamp further back than this is a publisher that restarted, not a message out of order
STEADY = 0.5  # seconds that a joint must go without a jump before it is believed
MAX_ORDERS = 64  # lists of joint names whose match is kept
FLAWS = (
    "",
    "the readings are not finite",
    "they come out of order",
    "they arrive late",
    "their arrays differ in length",
)
_NOT_FINITE, _OUT_OF_ORDER, _LATE, _MISMATCHED = range(1, len(FLAWS))


def heard_at(now: float, stamp: float | None, settings: ControlSettings) -> float:
    """When a reading was taken: at its stamp if that can be trusted, else on arrival."""
    return min(now, stamp) if stamp and settings.use_stamps and abs(now - stamp) < SAME_CLOCK else now


class Measurements:
    """The latest good position of each joint, and when it was heard.

    Args:
        required: Which joints must be heard.
        defaults: The positions of those that never are.

    Attributes:
        notes: (4, joints): what is known of each latest reading, in the rows of `kernels.joint_checks`.
    """

    def __init__(self, robot: Robot, settings: ControlSettings, required: Array, defaults: Array) -> None:
        self._names, self._settings, self._required = np.array(robot.joint_names), settings, required
        self._continuous = np.array([robot.description.joints[name].type == "continuous" for name in robot.joint_names])
        self._speeds = robot.limits.velocity
        self._matches: dict[tuple[str, ...], Array] = {}
        self.positions = defaults.copy()
        self.forget()

    _heard = property(lambda self: self.notes[HEARD])
    _stamps = property(lambda self: self.notes[STAMP])
    _flaws = property(lambda self: self.notes[FLAW])  # in FLAWS

    def forget(self) -> None:
        self.notes = np.zeros((4, len(self.positions)))
        self._conflicts = Conflicts(self._speeds)
        self._jumped = np.full(len(self.positions), -math.inf)
        self._heard[:] = self._stamps[:] = -math.inf
        self._newest = -math.inf  # no stamp is later
        self._sound_until = -math.inf  # there is no problem before then, so no need to look

    def update(self, now: float, names: Sequence[str], positions: Sequence[float], stamp: float | None) -> bool:
        """Take one message, and return whether it was in order.

        Unknown names, NaN and readings older than the last are passed over.
        """
        match, settings = self._match(tuple(names)), self._settings
        if len(names) != len(positions):
            self._flaws[match[1]] = _MISMATCHED
            raise InputError(f"joint_states has {len(names)} names and {len(positions)} positions")
        values, heard = np.array(positions, float).reshape(len(names)), heard_at(now, stamp, settings)
        self._conflicts.readings.append((now, match, values))
        marks = float(heard), float(stamp or -math.inf), float(_LATE * (now - heard > settings.state_timeout))
        ordered = stamp and settings.use_stamps
        in_order = not (ordered and marks[1] < self._newest)
        if not (steady := in_order and self._take(values, match, min(LEAST_GAP, settings.max_gap), marks)):
            self._conflicts.last_leap = now
        if steady or (in_order and self._take(values, match, settings.max_gap, marks)):
            self._newest = max(self._newest, marks[1])
            if heard + settings.state_timeout < self._sound_until:
                self._sound_until = -math.inf
            return True
        values, joints = values[match[0]], match[1]
        good = finite = np.abs(values) < 1e9
        if ordered:
            behind = self._stamps[joints] - stamp
            good = finite & ((behind <= 0) | (behind > REORDERING))
        self._flaws[joints], joints = np.where(finite, _OUT_OF_ORDER, _NOT_FINITE), joints[good]
        values = self._after_leap(now, joints, values[good])
        self._take(values, np.array([np.arange(len(joints)), joints]), math.inf, marks)
        self._newest, self._sound_until = float(self._stamps.max(initial=-math.inf)), -math.inf
        return bool((good == finite).all())

    def missing(self) -> list[str]:
        return self._named(np.isinf(self._heard))

    def stale(self, now: float) -> list[str]:
        return self._named(self._heard < now - self._settings.state_timeout)

    def conflicting(self, now: float) -> list[str]:
        """The joints for which two sources seem to give different positions."""
        return self._named(self._conflicts.mask(now))

    def problem(self, now: float) -> str:
        """Why the measurements cannot be relied on, or nothing."""
        if now < self._sound_until:
            return ""
        if stale := self.stale(now):
            if missing := self.missing():
                return f"no position heard for {listing(missing)}"
            flaw = FLAWS[int(self._flaws[self._required & (self._heard < now - self._settings.state_timeout)].max())]
            return f"joint_states are stale or late for {listing(stale)}" + f": {flaw}" * bool(flaw)
        if jumping := self._named(self._jumped > now - STEADY):
            return f"joint_states jump for {listing(jumping)}"
        self._sound_until = self._heard[self._required].min(initial=math.inf) + self._settings.state_timeout
        return ""

    def _take(self, values: Array, match: Array, most: float, marks: tuple[float, float, float]) -> bool:
        return take_readings(values, match, float(most), marks, self.positions, self.notes)

    def _after_leap(self, now: float, joints: Array, values: Array) -> Array:
        """Undo a driver's wrapping of continuous joints, and note what no motion explains."""
        known, change = np.isfinite(self._heard[joints]), values - self.positions[joints]
        change = np.where(known & self._continuous[joints], (change + math.pi) % math.tau - math.pi, change)
        elapsed = np.clip(now - self._heard[joints], 1e-9, self._settings.state_timeout)
        possible = self._settings.max_gap + self._speeds[joints] * elapsed
        self._jumped[joints[known & (np.abs(change) > possible)]] = now
        return np.where(known & self._continuous[joints], self.positions[joints] + change, values)

    def _named(self, mask: Array) -> list[str]:
        mask &= self._required
        return self._names[mask].tolist() if mask.any() else []

    def _match(self, names: tuple[str, ...]) -> Array:
        """(2, n): the places of the names that are known, and their joints."""
        if (match := self._matches.get(names)) is None:
            if len(self._matches) >= MAX_ORDERS:
                self._matches.clear()
            index = {name: joint for joint, name in enumerate(self._names)}
            pairs = [(entry, index[name]) for entry, name in enumerate(names) if name in index]
            match = self._matches[names] = np.array(pairs, dtype=np.int64).reshape(-1, 2).T.copy()
        return match


def listing(names: Sequence[str]) -> str:
    return ", ".join(names[:8]) + (f" and {len(names) - 8} more" if len(names) > 8 else "")
