"""Measure a retargeted motion."""

import math
from dataclasses import dataclass

import numpy as np

from wbik_core.arrays import Array
from wbik_core.collision.tables import survey
from wbik_core.motion.motion import Motion
from wbik_core.retarget.parts import SEGMENTS, length
from wbik_core.retarget.robot.humanoid import Humanoid
from wbik_core.retarget.tracking.foot import TOUCHING

ALLOWED = 0.001  # of slip, penetration, hovering and overlap
CHUNK = 500


@dataclass(frozen=True)
class Quality:
    """Lengths are in metres, and each is the worst of the whole motion.

    Attributes:
        foot_slip: How far a point in stance moves along the ground between two frames.
        ground_penetration: How far a sole is under the ground.
        hovering: How far the lower sole is above the ground while the human stands.
        clearance: The least distance between collision shapes that have the full margin.
        nearest_pair: The links that are that near.
        direction_errors: Each segment's mean angle from the human's, in degrees.
        peak_joint_speed: In rad/s.
        fastest_joint: The joint that reaches it.
        speed_share: The greatest share of its speed limit that any joint uses.
    """

    foot_slip: float
    ground_penetration: float
    hovering: float
    clearance: float
    nearest_pair: tuple[str, ...]
    direction_errors: dict[str, float]
    peak_joint_speed: float
    fastest_joint: str
    speed_share: float

    @property
    def direction_error(self) -> float:
        """The mean over upper arms, forearms, thighs and shins, in degrees."""
        return float(np.mean(list(self.direction_errors.values())))

    @property
    def faults(self) -> list[str]:
        """The promises that the motion does not keep."""
        excesses = {
            "a foot slips by": self.foot_slip,
            "a sole is under the ground by": self.ground_penetration,
            "the robot hovers by": self.hovering,
            f"the shapes of {' and '.join(self.nearest_pair)} overlap by": -self.clearance,
        }
        return [f"{what} {1e3 * amount:.1f} mm" for what, amount in excesses.items() if amount > ALLOWED]

    def __str__(self) -> str:
        worst = max(self.direction_errors, key=self.direction_errors.__getitem__)
        near = f"{1e3 * self.clearance:.1f} mm ({', '.join(self.nearest_pair)})" if self.nearest_pair else "not known"
        rows = {
            "foot slip": f"{1e3 * self.foot_slip:.2f} mm between frames",
            "ground penetration": f"{1e3 * self.ground_penetration:.2f} mm",
            "hovering": f"{1e3 * self.hovering:.2f} mm",
            "clearance": near,
            "limb-direction error": f"{self.direction_error:.1f} degrees ({worst}: {self.direction_errors[worst]:.1f})",
            "peak joint speed": f"{self.peak_joint_speed:.1f} rad/s ({self.fastest_joint}); "
            f"at most {self.speed_share:.0%} of any limit",
        }
        return "\n".join(f"{name:<22}{value}" for name, value in rows.items())


def measure_quality(humanoid: Humanoid, motion: Motion, directions: Array, stands: Array) -> Quality:
    """Against the human's `directions` (frames, 4, 2, 3) and stances (frames, 2)."""
    robot, q = humanoid.robot, motion.q
    poses = humanoid.poses(q, [*humanoid.feet, *(segment for limb in humanoid.limbs for segment in limb.segments)])
    slip, lowest = 0.0, np.empty((len(q), 2))
    for side, sole in enumerate(humanoid.soles):
        for first in range(0, len(q), CHUNK):
            feet = poses[first : first + CHUNK + 1, side]
            points = sole.points @ feet[:, :3, :3].swapaxes(1, 2) + feet[:, None, :3, 3]
            lowest[first : first + CHUNK + 1, side], down = points[..., 2].min(axis=1), points[..., 2] < TOUCHING
            slip = length(np.diff(points[..., :2], axis=0)).max(initial=slip, where=down[1:] & down[:-1])
    cosines = np.sum(poses[:, 2:, :3, 0] * directions.reshape(-1, 8, 3), axis=2)
    errors = np.degrees(np.arccos(np.clip(cosines, -1, 1))).mean(axis=0)
    speeds = np.abs(np.diff(q[:, robot.joint_start :], axis=0)).max(axis=0, initial=0.0) * motion.fps
    return Quality(
        float(slip),
        max(-float(lowest.min()), 0.0),
        float(lowest.min(axis=1).max(initial=0.0, where=stands.any(axis=1))),
        *_clearance(humanoid, q),
        dict(zip(SEGMENTS, errors.tolist(), strict=True)),
        float(speeds.max()),
        robot.joint_names[np.argmax(speeds)],
        float(np.max(speeds / robot.limits.velocity)),
    )


def _clearance(humanoid: Humanoid, q: Array) -> tuple[float, tuple[str, ...]]:
    """Shapes that overlap by design count only by how much nearer they come than they may."""
    if humanoid.collision is None or not len((pairs := humanoid.collision.pairs).scene.pairs):
        return math.inf, ()
    scene, margin = pairs.scene, humanoid.collision.margin
    distances = survey(humanoid.robot, scene, q, 0.1)[0] + margin - scene.pairs["margin"]
    both = scene.group_pairs[np.searchsorted(scene.group_pairs["stop"], np.argmin(distances), side="right")]
    return float(distances.min()), (pairs.links[both["first"]], pairs.links[both["second"]])
