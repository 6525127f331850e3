"""The tasks and the state of one foot, in stance and in swing.

A foot in stance is held at the top priority, where it rolls over heel or toe without slipping. It
comes down and leaves straight up, so that nothing near the ground ever moves along it. In between
it has the priority of the other limbs, and a least height.
"""

import math

import numpy as np

from wbik_core.arrays import Array
from wbik_core.retarget.live.tasks import HeightBound, PoseTracking, StanceTracking
from wbik_core.retarget.robot.humanoid import HumanoidModel
from wbik_core.tasks.task import Task
from wbik_core.transforms import make_pose

CLEARANCE = 0.012  # metres under a swinging foot
TOUCHING = 0.002  # a sole this near the ground must not move along it
LIFT_SPEED, LANDING_SPEED = 0.36, 3.0  # m/s
FLAT = math.radians(5)  # a human's foot that pitches less than this is flat
STEEPEST = math.radians(55)
ROLL_SPEED = 4.0  # rad/s
CATCH_UP = 0.1  # seconds in which a swinging foot makes up for having been held
SWING_WEIGHT, SWING_TURN_WEIGHT = 8.0, 0.04


class FootTracker:
    """Sets the targets of one foot's tasks.

    Attributes:
        held: Whether it is landing, standing or lifting.
    """

    def __init__(self, humanoid: HumanoidModel, side: int, dt: float) -> None:
        self._humanoid, self._tool, self._sole, self._dt = humanoid, humanoid.feet[side], humanoid.soles[side], dt
        self._rolls, (link, offset) = humanoid.rolls[side], self._tool
        axes = "xyz" if self._rolls else "yz"
        self._underside = make_pose((0, 0, self._sole.corners[0, 2]))  # a foot that cannot roll flat rocks about this
        self._stance = StanceTracking(
            link, offset=offset @ self._underside, priority=0, rotation_axes=axes, axes_frame="target", enabled=False
        )
        self.swing = PoseTracking(
            link,
            offset=offset,
            priority=2,
            weight=SWING_WEIGHT,
            rotation_weight=SWING_TURN_WEIGHT,
            rotation_axes=axes,
            axes_frame="target",
        )
        corners = self._sole.corners @ offset[:3, :3].T + offset[:3, 3]
        self._planes = [
            HeightBound(link, offset=corner, normal="z", priority=1, gain=math.inf, tolerance=CLEARANCE / 4)
            for corner in corners
        ]
        self.contact_tasks: list[Task] = [self._stance, *self._planes]
        self._x = self._y = self._yaw = self._pitch = self._roll = self._height = 0.0  # while it is held
        self._pose: Array = np.eye(4)
        self._before = (0.0, 0.0, 0.0)  # the last frame's pitch, roll and height
        self.release()

    @property
    def stands(self) -> bool:
        return self.held and self._height == 0.0

    def release(self) -> None:
        """Swing, with no memory of a stance."""
        self._lag = [0.0, 0.0, 0.0, 0.0]  # x, y, yaw and pitch, from the human's scaled foot to this one
        self._switch(False)

    def update(self, q: Array, stands: bool, ankle: list[float], angles: list[float], height: float) -> None:
        """Set the targets for the frame after q, from the human's scaled foot."""
        self._lands = stands
        if stands and not self.held:
            self._hold(q)
        elif not stands and self.held and self._height >= CLEARANCE:
            x, y = self._pose[:2, 3].tolist()
            self._lag = [x - ankle[0], y - ankle[1], _wrapped(self._yaw - angles[0]), self._pitch - angles[1]]
            self._switch(False)
        if self.held:
            self._update_stance(angles[1], height)
            self.follow_roll(q)
            return
        fading = math.exp(-self._dt / CATCH_UP)
        self._lag = dx, dy, dyaw, dpitch = [fading * lag for lag in self._lag]
        z = max(height, CLEARANCE) + self._sole.drop(angles[1] + dpitch)
        self.swing.target = foot_pose(ankle[0] + dx, ankle[1] + dy, z, angles[0] + dyaw, angles[1] + dpitch, angles[2])

    def follow_roll(self, q: Array) -> None:
        """Where the ankle cannot roll, the leg decides, and the foot stands on an edge."""
        if self.held and not self._rolls:
            self._roll = _angles(self._measure(q))[2]
            self._place()

    def relax(self, q: Array) -> None:
        """For a frame that cannot be met: a foot on the ground stops rolling, and one above it drifts."""
        if not self.held:
            return
        if self._before[2] < TOUCHING:
            self._pitch = self._before[0]
            self._place()
        else:
            self._anchor(self._measure(q), self._roll)

    def _switch(self, held: bool) -> None:
        self.held = self._stance.enabled = held
        self.swing.enabled = not held
        for plane in self._planes:
            plane.target = -1.0 if held else CLEARANCE

    def _measure(self, q: Array) -> Array:
        return np.asarray(self._humanoid.robot.frame_pose(q, self._tool.link) @ self._tool.offset)

    def _hold(self, q: Array) -> None:
        """Take the foot's place on the ground from where it is now."""
        pose = self._measure(q)
        self._height = max(pose[2, 3] - self._sole.depth(pose[2, :3]), 1e-9)
        self._anchor(pose, _angles(pose)[2])
        self._switch(True)

    def _anchor(self, pose: Array, roll: float) -> None:
        (self._yaw, self._pitch, _), self._roll = _angles(pose), roll
        dx, dy = self._rolled()
        self._x, self._y = pose[0, 3] - dx, pose[1, 3] - dy
        self._place()

    def _update_stance(self, pitch: float, height: float) -> None:
        self._before, dt = (self._pitch, self._roll, self._height), self._dt
        wanted = math.copysign(min(max(1.25 * (abs(pitch) - FLAT), 0.0), abs(pitch), STEEPEST), pitch)
        self._pitch += min(max(wanted - self._pitch, -ROLL_SPEED * dt), ROLL_SPEED * dt)
        if self._lands:
            share = min(1.0, LANDING_SPEED * dt / self._height) if self._height else 1.0
            self._height, self._roll = (1 - share) * self._height, (1 - share) * self._roll
        else:
            self._height = max(
                min(self._height + 1.001 * LIFT_SPEED * dt, max(CLEARANCE, self._height)),
                min(height, self._height + 2 * LIFT_SPEED * dt),
            )
        if self._before != (self._pitch, self._roll, self._height):
            self._place()

    def _rolled(self) -> tuple[float, float]:
        """How far the ankle has moved along the ground in rolling from flat."""
        ahead, left = self._sole.advance(self._pitch), -self._sole.drop(self._pitch) * math.sin(self._roll)
        left += self._sole.corners[int(self._roll < 0), 1] * (1 - math.cos(self._roll))  # about the lower edge
        cos, sin = math.cos(self._yaw), math.sin(self._yaw)
        return ahead * cos - left * sin, ahead * sin + left * cos

    def _place(self) -> None:
        dx, dy = self._rolled()
        self._pose = foot_pose(self._x + dx, self._y + dy, self._height, self._yaw, self._pitch, self._roll)
        self._pose[2, 3] += self._sole.depth(self._pose[2, :3])
        self._stance.target = self._pose @ self._underside


def _wrapped(angle: float) -> float:
    return math.remainder(angle, 2 * math.pi)


def foot_pose(x: float, y: float, z: float, yaw: float, pitch: float, roll: float) -> Array:
    """Turned about z, then about its own x, then about its own y."""
    cy, sy, cp, sp, cr, sr = (
        math.cos(yaw),
        math.sin(yaw),
        math.cos(pitch),
        math.sin(pitch),
        math.cos(roll),
        math.sin(roll),
    )
    return np.array(
        [
            (cy * cp - sy * sr * sp, -sy * cr, cy * sp + sy * sr * cp, x),
            (sy * cp + cy * sr * sp, cy * cr, sy * sp - cy * sr * cp, y),
            (-cr * sp, sr, cr * cp, z),
            (0.0, 0.0, 0.0, 1.0),
        ]
    )


def _angles(pose: Array) -> tuple[float, float, float]:
    """The yaw, pitch and roll of `foot_pose`."""
    return (
        math.atan2(-pose[0, 1], pose[1, 1]),
        math.atan2(-pose[2, 0], pose[2, 2]),
        math.asin(min(max(pose[2, 1], -1), 1)),
    )
