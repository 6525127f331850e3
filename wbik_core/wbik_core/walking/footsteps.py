"""Footsteps: along a route, at a velocity, to a stop, or given and checked.

A planar pose is `x y yaw`. The walking frame is the planar pose midway between the ankles of a robot that stands with
its feet side by side. Each step moves that frame, and puts one foot beside it.
"""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from wbik_core.arrays import Array
from wbik_core.errors import InputError
from wbik_core.transforms import as_vector
from wbik_core.walking.biped import Biped

SIDES = ("left", "right")
MAX_STEPS = 2000
NEAR = np.array([2e-3, 2e-3, 5e-3])  # metres and radians that are not worth a step
LONGEST, WIDEST, HIGHEST, MOST_TURN = 0.6, 0.65, 0.3, 0.8  # of a given footstep: in leg lengths, and radians


class Footstep(NamedTuple):
    """Where a foot lands, level: the point of its sole under the ankle, and its heading."""

    side: str  # "left" or "right"
    x: float
    y: float
    yaw: float = 0.0
    z: float = 0.0

    @classmethod
    def at(cls, side: str, pose: Array) -> "Footstep":
        """From the 4x4 pose of a sole."""
        x, y, yaw = planar(pose).tolist()
        return cls(side, x, y, yaw, float(pose[2, 3]))

    @property
    def foot(self) -> int:
        """0 for the left, and 1 for the right."""
        return SIDES.index(self.side)

    def pose(self) -> Array:
        return spatial((self.x, self.y, self.yaw), self.z)


class Footing(NamedTuple):
    """Where both feet are, and which landed last; None if the robot stands."""

    left: Footstep
    right: Footstep
    last: str | None = None

    @classmethod
    def at(cls, soles: Sequence[Array]) -> "Footing":
        """Of a robot that stands on soles with these 4x4 poses."""
        return cls(Footstep.at("left", soles[0]), Footstep.at("right", soles[1]))

    def after(self, step: Footstep) -> "Footing":
        return Footing(step, self.right, step.side) if step.foot == 0 else Footing(self.left, step, step.side)

    def other(self, side: str) -> Footstep:
        return self.right if side == "left" else self.left

    def middle(self) -> Array:
        """The planar pose between the ankles."""
        left, right = self.left, self.right
        return np.array([(left.x + right.x) / 2, (left.y + right.y) / 2, left.yaw + wrapped(right.yaw - left.yaw) / 2])

    def frame(self, biped: Biped) -> Array:
        """The walking frame."""
        if self.last is None:
            return self.middle()
        step = self.left if self.last == "left" else self.right
        return moved(np.array(step[1:4]), (0.0, -_sign(step.side) * biped.step_width / 2, 0.0))


def wrapped(angle: float) -> float:
    return math.remainder(angle, math.tau)


def planar(pose: Array) -> Array:
    """The `x y yaw` of a 4x4 pose."""
    return np.array([pose[0, 3], pose[1, 3], math.atan2(pose[1, 0], pose[0, 0])])


def spatial(pose: Sequence[float] | Array, z: float = 0.0) -> Array:
    """The 4x4 pose of `x y yaw` at a height."""
    cos, sin = math.cos(pose[2]), math.sin(pose[2])
    return np.array([[cos, -sin, 0, pose[0]], [sin, cos, 0, pose[1]], [0, 0, 1, z], [0, 0, 0, 1]])


def moved(pose: Array, change: Sequence[float] | Array) -> Array:
    """A planar pose after a change in its own axes."""
    cos, sin, (x, y, turn) = math.cos(pose[2]), math.sin(pose[2]), change
    return np.array([pose[0] + cos * x - sin * y, pose[1] + sin * x + cos * y, pose[2] + turn])


def relative(pose: Array, target: Array) -> Array:
    """The change that `moved` needs to take `pose` to `target`."""
    cos, sin, (x, y, turn) = math.cos(pose[2]), math.sin(pose[2]), target - pose
    return np.array([cos * x + sin * y, cos * y - sin * x, wrapped(turn)])


def steps_along(biped: Biped, footing: Footing, route: Iterable[Array]) -> list[Footstep]:
    """The steps that take the walking frame through planar poses, and end with the feet side by side."""
    steps, frame = list[Footstep](), footing.frame(biped)
    for target in route:
        while (np.abs(left := relative(frame, target)) > NEAR).any():
            if len(steps) >= MAX_STEPS:
                raise InputError(f"the walk takes more than {MAX_STEPS} steps")
            side = _next_side(biped, footing, left)
            change = _led(left / max(math.ceil(biped.step_count(left) - 0.02), 1), side)
            change = np.where((np.abs(change) > np.abs(left)) | (np.abs(left) <= NEAR), left, change)
            frame = moved(frame, change)
            steps.append(_beside(biped, frame, side, footing))
            footing = footing.after(steps[-1])
    return steps + closing_steps(biped, footing)


def step_change(biped: Biped, velocity: Array) -> Array:
    """The walking frame's mean change in a step, at a velocity `vx vy yaw_rate` that is scaled down to the gait."""
    change = np.zeros(3)
    for _ in range(8):  # a step's duration depends on its length
        change = velocity * biped.duration(change[0])
        change /= max(biped.step_count(change), 1.0)
    return change


def steps_at(biped: Biped, footing: Footing, velocity: Array, count: int) -> list[Footstep]:
    """`count` steps at a velocity in the walking frame, and then a stop."""
    steps, change = list[Footstep](), step_change(biped, velocity)
    for _ in range(count):
        side = _next_side(biped, footing, change)
        x, y, turn = _led(change, side)
        frame = moved(moved(footing.frame(biped), (0, 0, turn / 2)), (x, y, turn / 2))
        steps.append(_beside(biped, frame, side, footing))
        footing = footing.after(steps[-1])
    return steps + closing_steps(biped, footing)


def closing_steps(biped: Biped, footing: Footing) -> list[Footstep]:
    """The step that brings the feet side by side, if they are on one level and not side by side already."""
    if footing.last is None or abs(footing.left.z - footing.right.z) > NEAR[0]:
        return []
    behind = footing.other(footing.last)
    step = _beside(biped, footing.frame(biped), behind.side, footing)
    return [step] if (np.abs(relative(np.array(behind[1:4]), np.array(step[1:4]))) > NEAR / 10).any() else []


def checked_footsteps(given: Iterable[Footstep]) -> list[Footstep]:
    """A copy of footsteps that have sides and finite numbers."""
    steps = list[Footstep]()
    for number, entry in enumerate(given, start=1):
        if number > MAX_STEPS:
            raise InputError(f"there are more than {MAX_STEPS} footsteps")
        if not (isinstance(entry, Footstep) and entry.side in SIDES):
            raise InputError(f"footstep {number} must be a Footstep whose side is 'left' or 'right', not {entry!r}")
        steps.append(Footstep(entry.side, *as_vector(entry[1:], 4, f"footstep {number}").tolist()))
    return steps


def checked_steps(biped: Biped, footing: Footing, given: Iterable[Footstep]) -> list[Footstep]:
    """A copy of footsteps of which each is in reach of the other foot and clear of it."""
    steps = checked_footsteps(given)
    for number, step in enumerate(steps, start=1):
        if problem := _problem(biped, footing.other(step.side), step):
            raise InputError(f"footstep {number}, of the {step.side} foot, {problem}")
        footing = footing.after(step)
    return steps


def _problem(biped: Biped, stance: Footstep, step: Footstep) -> str:
    length, (x, y, turn) = biped.leg_length, relative(np.array(stance[1:4]), np.array(step[1:4]))
    for what, value, most, unit in (
        ("ahead of or behind", x, LONGEST * length, "m"),
        ("beside", y, WIDEST * length, "m"),
        ("above or below", step.z - stance.z, HIGHEST * length, "m"),
        ("turned from", turn, MOST_TURN, "rad"),
    ):
        if abs(value) > most:
            return f"is {abs(value):.2f} {unit} {what} the other; the most is {most:.2f}"
    corners = biped.centers[step.foot] + biped.half_sizes[step.foot] * [(1, 1), (1, -1), (-1, 1), (-1, -1)]
    across = y + corners @ (math.sin(turn), math.cos(turn)) - biped.centers[stance.foot, 1]
    return "crosses or touches the other" * bool((_sign(step.side) * across).min() <= biped.half_sizes[stance.foot, 1])


def _sign(side: str) -> float:
    return 1.0 if side == "left" else -1.0


def _next_side(biped: Biped, footing: Footing, change: Array) -> str:
    """The feet alternate. From standing, the one on the side that the robot goes or turns to starts."""
    if footing.last:
        return footing.other(footing.last).side
    return "left" if change[1] / biped.side_step + change[2] / biped.step_turn >= 0 else "right"


def _led(change: Array, side: str) -> Array:
    """A step's share of a mean change: the leading foot goes sideways and turns for both, so the feet never cross."""
    return np.array([change[0], *(2 * part if part * _sign(side) > 0 else 0.0 for part in change[1:])])


def _beside(biped: Biped, frame: Array, side: str, footing: Footing) -> Footstep:
    x, y, yaw = moved(frame, (0.0, _sign(side) * biped.step_width / 2, 0.0)).tolist()
    return Footstep(side, x, y, yaw, footing.other(side).z)
