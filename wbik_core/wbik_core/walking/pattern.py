"""The walking pattern: where the soles, the root link and the centre of mass are to be at each tick."""

import math
from collections import deque
from collections.abc import Callable
from enum import Enum
from itertools import islice

import numpy as np

from wbik_core.arrays import Array
from wbik_core.transforms import blend, rotation_from_vector, rotation_vector
from wbik_core.walking.biped import GRAVITY, Biped
from wbik_core.walking.footsteps import Footing, Footstep, moved, planar, relative, spatial, wrapped
from wbik_core.walking.pendulum import ZmpPlan, starting_plan, stopping_plan

PREVIEW = 4  # footsteps; the weight of a later one in the DCM is under 0.1%
DCM_GAIN = 1.6  # the ZMP's shift over the DCM's error; above 1 the error decays
START, STOP = 2.4, 2.6  # the durations of the first and the last shift of weight, in units of 1 / omega
INSET = 0.1  # of a sole's half width, by which the ZMP is planned inwards: the other foot can catch a fall that way
RISING_SPEED, RIGHTING_SPEED = 0.2, 0.5  # of the root link at the start: in leg lengths a second, and rad/s
LIFT_FIRST = 0.05, 0.3  # the share of a swing in which a foot only rises or sinks: on the level, and at a stair's edge
CLIMB = 0.55  # the share of a swing in which the hips go up a stair; any later, the rear ankle would bend too far
CLIMB_TIME = 16.0, 3.0  # a transfer and a swing take longer by these times the rise over the leg's length

Planner = Callable[[Footing], list[Footstep]]


class Phase(Enum):
    TRANSFER = "both feet are down, and the weight moves to one"
    SWING = "one foot is in the air"
    STOP = "both feet are down, and the robot comes to rest"
    DONE = "it stands"


class Pattern:
    """One walk, from standing to standing.

    The ZMP is planned through the middles of the soles. The centre of mass c is integrated from the centroidal
    dynamics, h c'' = (g + z'') (c - p) - L' / m, with the angular momentum L that the whole body really has. So the
    whole-body ZMP is p, whatever the legs and arms do; p departs from its plan as far as it must to bound the DCM.

    The plan foresees the legs' part of L as m h b (2 c' - f'), where f is the sum of the feet's positions. The point
    s = c + b (2 c - f) is then a linear inverted pendulum over p + b (2 p - f), with w^2 = g / (h (1 + 2 b)).

    Args:
        soles, root, com: The 4x4 poses of the soles and of the root link, and the centre of mass (3,), at rest.
        steps: The footsteps; one at least.
        leg_inertia: The number b.

    Attributes:
        soles, root, com: Their targets now. Of the root, the height and the rotation count; of `com`, x and y.
        shares: (2,) each foot's share of the weight.
        swinging: The index of the foot that is in the air, or None.
        steps: The footsteps that have not landed. The first is under way.
        revise: If set, it is called as each foot but the last lifts, and gives the steps that follow that one.
    """

    def __init__(
        self,
        biped: Biped,
        dt: float,
        soles: list[Array],
        root: Array,
        com: Array,
        steps: list[Footstep],
        leg_inertia: float,
    ) -> None:
        self._biped, self._dt, self._legs = biped, dt, leg_inertia
        self.soles, self.root, self.com = list(soles), root, com[:2].copy()
        self.footing = Footing.at(soles)
        self.steps = deque(steps)
        self.revise: Planner | None = None
        self.swinging: int | None = None
        self._tick, self._ticks = 0, 1  # of the phase
        self._velocity, self._momentum = np.zeros(2), np.zeros(2)
        self._heights = root[2, 3], self._root_height(self.footing)
        self._lean = rotation_vector(spatial(self.footing.middle())[:3, :3].T @ root[:3, :3])
        rise = self._heights[1] - self._heights[0]
        height = com[2] + rise - min(self.footing.left.z, self.footing.right.z)
        self._omega = math.sqrt(GRAVITY / (height * (1 + 2 * leg_inertia)))
        settling = max(abs(rise) / (RISING_SPEED * biped.leg_length), math.hypot(*self._lean) / RIGHTING_SPEED)
        shifting = max(START / self._omega, biped.step_time)
        self._begin(Phase.TRANSFER, max(shifting, settling))
        times, points = self._preview(self._ticks * dt)
        start = self._shifted(self.com)
        times, points = [0.0, times[0] / 2, *times], [start, start, *points]
        self._plan, self._time = starting_plan(times, np.array(points), self._omega, start), 0.0
        self.shares = self._shares(self.com)

    @property
    def committed(self) -> Footing:
        """The footing from which `revise` would plan."""
        footing = self.footing
        for step in islice(self.steps, 1 + (self.phase is Phase.SWING)):
            footing = footing.after(step)
        return footing if self.steps else footing._replace(last=None)

    def advance(self, height: float, vertical_acceleration: float, momentum: Array) -> None:
        """Move the targets on by one tick.

        Args:
            height, vertical_acceleration: Of the whole body's centre of mass, in the world.
            momentum: (3,) its angular momentum about that point, over its mass.
        """
        dt, omega = self._dt, self._omega
        planned, dcm = self._plan.at(self._time)
        height -= float(self.shares @ (self.footing.left.z, self.footing.right.z))
        turning = np.array([momentum[1], -momentum[0]]) / height
        error = self._shifted(self.com) + (self._velocity + self._momentum) / omega - dcm
        zmp = self._unshifted(planned + DCM_GAIN * error)
        self._velocity += dt * (GRAVITY + vertical_acceleration) / height * (self.com - zmp)
        self._velocity -= turning - self._momentum
        self.com, self._momentum = self.com + dt * self._velocity, turning
        self._time, self._tick = self._time + dt, self._tick + 1
        self._move_limbs(min(self._tick / self._ticks, 1.0))
        if self._tick >= self._ticks:
            self._next_phase()
        self.shares = self._shares(self._unshifted(self._plan.at(self._time)[0]))

    def _begin(self, phase: Phase, seconds: float) -> None:
        self.phase, self._tick, self._ticks = phase, 0, self._in_ticks(seconds)

    def _in_ticks(self, seconds: float) -> int:
        return max(round(seconds / self._dt), 1)

    def _next_phase(self) -> None:
        if self.phase is Phase.TRANSFER:
            step = self.steps[0]
            if self.revise and len(self.steps) > 1:
                landed, side = self.footing.after(step), self.steps[1].side
                later = self.revise(landed)
                if not later or later[0].side != side:  # the weight is already on its way for a step of that foot
                    later = [landed.left if side == "left" else landed.right, *later]
                self.steps = deque([step, *later])
            self.swinging, self._lifted_at, self._lean = step.foot, self.soles[step.foot], np.zeros(3)
            self._heights = self._heights[1], self._root_height(self.footing.after(step))
            self._begin(Phase.SWING, self._durations(self.footing, step)[1])
            times, points = self._preview(0.0)
            self._plan, self._time = ZmpPlan(times, np.array(points), self._omega), 0.0
        elif self.phase is Phase.SWING:
            self.footing, self.swinging = self.footing.after(self.steps.popleft()), None
            self._heights = self._heights[1], self._heights[1]
            if self.steps:
                self._begin(Phase.TRANSFER, self._durations(self.footing, self.steps[0])[0])
            else:
                self._begin(Phase.STOP, max(STOP / self._omega, self._biped.step_time))
                start, end = self._plan.at(self._time)[0], self._shifted(self._middle(self.footing))
                state = self._shifted(self.com), self._velocity + self._momentum
                self._plan, self._time = stopping_plan(start, end, self._ticks * self._dt, self._omega, *state), 0.0
        elif math.hypot(*self._velocity) < 0.01 * self._biped.leg_length or self._tick > 4 * self._ticks:
            self.phase = Phase.DONE

    def _durations(self, footing: Footing, step: Footstep) -> tuple[float, float]:
        """The seconds on both feet before a step, and of its swing. A step up or down takes longer."""
        biped = self._biped
        climb = max(abs(step.z - footing.left.z), abs(step.z - footing.right.z))
        travel = relative(np.array((footing.right if step.foot else footing.left)[1:4]), np.array(step[1:4]))[0]
        seconds = biped.duration(travel / 2) * (1.0 + np.array(CLIMB_TIME) * climb / biped.leg_length)
        seconds *= biped.double_support, 1 - biped.double_support
        transfer, swing = (self._in_ticks(each) * self._dt for each in seconds.tolist())
        return transfer, swing

    def _preview(self, lift_off: float) -> tuple[list[float], list[Array]]:
        """The times and points of the pendulum's ZMP, from the lift-off of the first step."""
        footing, times, points = self.footing, list[float](), list[Array]()
        for step in islice(self.steps, PREVIEW):
            transfer, swing = self._durations(footing, step)
            start = times[-1] + transfer if times else lift_off
            center, landed = self._center(footing.other(step.side)), footing.after(step)
            times += [start + share * swing for share in (0.0, 0.27, 0.73, 1.0)]  # the swing, as three straight lines
            points += [self._shifted(center, footing)] * 2 + [self._shifted(center, landed)] * 2
            footing = landed
        end = times[-1] + self._biped.step_time * self._biped.double_support
        return [*times, end], [*points, self._shifted(self._middle(footing), footing)]

    def _feet(self, footing: Footing | None = None) -> Array:
        if footing is None:
            return np.asarray(self.soles[0][:2, 3] + self.soles[1][:2, 3])
        return np.array([footing.left.x + footing.right.x, footing.left.y + footing.right.y])

    def _shifted(self, point: Array, footing: Footing | None = None) -> Array:
        """A centre of mass or a ZMP as the pendulum has it, with the feet there or where they are now."""
        return point + self._legs * (2 * point - self._feet(footing))

    def _unshifted(self, point: Array) -> Array:
        return (point + self._legs * self._feet()) / (1 + 2 * self._legs)

    def _center(self, step: Footstep) -> Array:
        (x, y), inset = self._biped.centers[step.foot], INSET * self._biped.half_sizes[step.foot, 1]
        return moved(np.array(step[1:4]), (x, y + (inset if step.foot else -inset), 0.0))[:2]

    def _middle(self, footing: Footing) -> Array:
        return (self._center(footing.left) + self._center(footing.right)) / 2

    def _shares(self, zmp: Array) -> Array:
        if self.swinging is not None:
            return np.array([self.swinging, 1.0 - self.swinging])
        return weight_shares(self._center(self.footing.left), self._center(self.footing.right), zmp)

    def _root_height(self, footing: Footing) -> float:
        x, y, _ = relative(footing.middle(), np.array(footing.left[1:4]))
        stride = 2 * math.hypot(x, max(y - self._biped.step_width / 2, 0.0))
        return min(footing.left.z, footing.right.z) + self._biped.root_height(stride)

    def _move_limbs(self, progress: float) -> None:
        if self.swinging is not None:
            self.soles[self.swinging] = swing_pose(self._lifted_at, self.steps[0].pose(), self._biped, progress)
        left, right = (planar(sole)[2] for sole in self.soles)
        low, high = self._heights
        climbs = self.swinging is not None and high > low + self._biped.step_height
        eased = smooth_step(progress / CLIMB if climbs else progress)
        self.root = spatial((0.0, 0.0, left + wrapped(right - left) / 2), low + eased * (high - low))
        if self._lean.any():
            self.root[:3, :3] = self.root[:3, :3] @ rotation_from_vector((1 - eased) * self._lean)


def weight_shares(left: Array, right: Array, zmp: Array) -> Array:
    """(2,) the shares of the weight on two points, by the lever rule along the line between them."""
    across = left - right
    share = min(max(float((zmp - right) @ across / (across @ across + 1e-12)), 0.0), 1.0)
    return np.array([share, 1.0 - share])


def smooth_step(progress: float) -> float:
    """The minimum-jerk curve from 0 to 1, which is constant outside them."""
    s = min(max(progress, 0.0), 1.0)
    return s**3 * (10.0 - 15.0 * s + 6.0 * s * s)


def swing_pose(start: Array, end: Array, biped: Biped, progress: float) -> Array:
    """A swinging sole's pose. It leaves and lands vertically, at no speed and no acceleration."""
    rise, (level, edge) = end[2, 3] - start[2, 3], LIFT_FIRST
    first, last = (level + (edge - level) * min(max(each / biped.step_height, 0.0), 1.0) for each in (rise, -rise))
    pose = blend(start, end, smooth_step((progress - first) / (1.0 - first - last)))
    top = max(start[2, 3], end[2, 3]) + biped.step_height
    up, down = smooth_step(2.0 * progress), smooth_step(2.0 * progress - 1.0)
    pose[2, 3] = start[2, 3] + up * (top - start[2, 3]) + down * (end[2, 3] - top)
    return pose
