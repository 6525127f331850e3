"""The summary of a retargeted motion's measurements."""

import math
from dataclasses import dataclass, field

import numpy as np

from wbik_core.arrays import Array
from wbik_core.collision.tables import distance_ranges
from wbik_core.motion.report import FIGURES
from wbik_core.retarget.deviations import Deviation
from wbik_core.retarget.parts import SEGMENTS
from wbik_core.retarget.robot.humanoid import HumanoidModel

SHOWN = 8  # deviations


@dataclass(frozen=True)
class Quality:
    """The worst of a whole motion. Lengths are in metres.

    Attributes:
        foot_slip: How far a touching point, of a foot or of any other link, moves along its surface between frames.
        ground_penetration: How far a link is inside the ground or the terrain.
        hovering: How far the robot is above them while they carry the human.
        clearance: The least distance between collision shapes that have the full margin.
        nearest_pair: The links that are that near.
        direction_errors: Each segment's mean angle from the human's, in degrees.
        peak_joint_speed: In rad/s.
        fastest_joint: The joint that reaches it.
        speed_share: The greatest share of its speed limit that any joint uses.
        object_penetration: How far a link is inside the object.
        peak_joint_acceleration, acceleration_share: In rad/s^2, and as a share of any limit.
        worst_frames: For each figure of the motion, the frame in which it is worst.
        worst_direction: The segment that is ever furthest from the human's, and that angle in degrees.
        deviations: Where the motion does not follow the clip, and why.
        mismatches: Those deviations that are so large that the motion does not resemble the clip.
        com_shift, balance_margin: Of a balanced motion: how far that moved the centre of mass, and how far the ZMP
            stays inside the support.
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
    object_penetration: float = 0.0
    peak_joint_acceleration: float = 0.0
    acceleration_share: float = 0.0
    worst_frames: dict[str, int] = field(default_factory=dict)
    worst_direction: tuple[str, float] = ("", 0.0)
    deviations: tuple[str, ...] = ()
    mismatches: tuple[str, ...] = ()
    com_shift: float | None = None
    balance_margin: float | None = None

    @property
    def direction_error(self) -> float:
        """The mean over upper arms, forearms, thighs and shins, in degrees."""
        return float(np.mean(list(self.direction_errors.values())))

    @property
    def faults(self) -> list[str]:
        """The tolerances that the motion exceeds, and where it does not resemble its clip."""
        excesses = {
            "slip": ("a contact slips by", self.foot_slip),
            "penetration": ("a link is inside the ground or the terrain by", self.ground_penetration),
            "object_penetration": ("a link is inside the object by", self.object_penetration),
            "hovering": ("the robot hovers by", self.hovering),
            "clearance": (f"the shapes of {' and '.join(self.nearest_pair)} overlap by", -self.clearance),
        }
        faults = [
            f"{what} {1e3 * size:.1f} mm{self._where(name)}"
            for name, (what, size) in excesses.items()
            if size > abs(FIGURES[name].limit)
        ]
        faults += [f"a joint accelerates at {self.acceleration_share:.0%} of its limit"] * (self.acceleration_share > 1)
        if (outside := -1e3 * (self.balance_margin or 0.0)) > 1:
            faults.append(f"the ZMP leaves the support by {outside:.0f} mm{self._where('balance_margin')}")
        return [*faults, *self.mismatches]

    def __str__(self) -> str:
        worst = max(self.direction_errors, key=self.direction_errors.__getitem__)
        near = f"{1e3 * self.clearance:.1f} mm ({', '.join(self.nearest_pair)})" if self.nearest_pair else "not known"
        segment, angle = self.worst_direction
        rows = {
            "contact slip": f"{1e3 * self.foot_slip:.2f} mm between frames{self._where('slip')}",
            "ground penetration": f"{1e3 * self.ground_penetration:.2f} mm{self._where('penetration')}",
            "hovering": f"{1e3 * self.hovering:.2f} mm{self._where('hovering')}",
            "clearance": near + self._where("clearance"),
            "limb-direction error": f"{self.direction_error:.1f} degrees ({worst}: {self.direction_errors[worst]:.1f})",
            "worst limb error": f"{angle:.1f} degrees ({segment}){self._where('limb_error')}",
            "peak joint speed": f"{self.peak_joint_speed:.1f} rad/s ({self.fastest_joint}); "
            f"at most {self.speed_share:.0%} of any limit",
            "peak acceleration": f"{self.peak_joint_acceleration:.0f} rad/s^2",
        }
        if "object_penetration" in self.worst_frames:
            rows["object penetration"] = f"{1e3 * self.object_penetration:.2f} mm{self._where('object_penetration')}"
        if self.com_shift is not None and self.balance_margin is not None:
            rows["centre of mass moved"] = f"{1e3 * self.com_shift:.0f} mm{self._where('com_shift')}"
            rows["least ZMP margin"] = f"{1e3 * self.balance_margin:.0f} mm{self._where('balance_margin')}"
        lines = [f"{name:<22}{value}" for name, value in rows.items()] + list(self.deviations[:SHOWN])
        more = len(self.deviations) - SHOWN
        return "\n".join(lines + [f"and {more} shorter deviations, which --json lists"] * (more > 0))

    def _where(self, figure: str) -> str:
        return f", in frame {self.worst_frames[figure]}" if figure in self.worst_frames else ""


def summarize(
    humanoid: HumanoidModel, q: Array, fps: float, figures: dict[str, Array], deviations: list[Deviation], legs: bool
) -> Quality:
    """`legs` says whether they follow the clip."""
    limits, errors = humanoid.robot.limits, figures["limb_error"]
    speeds, accelerations = (np.abs(np.diff(q[:, 7:], n, axis=0)).max(axis=0, initial=0.0) * fps**n for n in (1, 2))
    worst = {
        name: int(values.reshape(len(q), -1).max(axis=1).argmax()) for name, values in figures.items() if values.any()
    }
    worst |= {"clearance": int(figures["clearance"].argmin())} if humanoid.collision else {}
    balance: list[float | None] = [None, None]
    if "balance_margin" in figures:
        worst["balance_margin"] = int(figures["balance_margin"].argmin())
        balance = [float(figures["com_shift"].max()), float(figures["balance_margin"].min())]
    return Quality(
        float(figures["slip"].max()),
        float(figures["penetration"].max()),
        float(figures["hovering"].max()),
        *_clearance(humanoid, q),
        dict(list(zip(SEGMENTS, errors.mean(axis=0).tolist(), strict=True))[0 if legs else 4 :]),
        float(speeds.max()),
        humanoid.robot.joint_names[np.argmax(speeds)],
        float(np.max(speeds / limits.velocity)),
        float(figures["object_penetration"].max()),
        float(accelerations.max()),
        float(np.max(accelerations / limits.acceleration)),
        worst,
        (SEGMENTS[errors.max(axis=0).argmax()], float(errors.max())),
        tuple(map(str, deviations)),
        tuple(str(each) for each in deviations if each.is_fault),
        *balance,
    )


def _clearance(humanoid: HumanoidModel, q: Array) -> tuple[float, tuple[str, ...]]:
    """Shapes that overlap by design count only by how much nearer they come than they may."""
    if humanoid.collision is None or not len((pairs := humanoid.collision.pairs).scene.pairs):
        return math.inf, ()
    scene, margin = pairs.scene, humanoid.collision.margin
    distances = distance_ranges(humanoid.robot, scene, q, 0.1)[0] + margin - scene.pairs["margin"]
    both = scene.group_pairs[np.searchsorted(scene.group_pairs["stop"], np.argmin(distances), side="right")]
    return float(distances.min()), (pairs.links[both["first"]], pairs.links[both["second"]])
