"""What walking needs to know of a robot's legs and soles, and the gait that suits their size."""

import math
from collections.abc import Sequence
from dataclasses import astuple, dataclass, fields
from numbers import Real

import numpy as np

from wbik_core.arrays import Array
from wbik_core.errors import InputError, ModelError
from wbik_core.model.geometry import sole_points, upright_axes
from wbik_core.model.limbs import Limb, find_feet, find_knee, find_limbs, joint_origin
from wbik_core.model.robot import Robot
from wbik_core.pose.standing import starting_posture
from wbik_core.transforms import inverse, make_pose

GRAVITY = 9.81
EXTENSION = 0.97  # the share of its straight length to which a leg stretches
BACKWARDS = 0.75  # of a step's length
QUICK = 0.68  # the share of the step time that a step on the spot takes
ARM_SPREAD = 0.2  # radians by which hanging arms are lifted off the hips


@dataclass(frozen=True, kw_only=True)
class Gait:
    """The size and timing of steps. A field that is None is scaled from the length L of a leg, hip to ankle.

    Attributes:
        step_time: Seconds from one landing to the next, of a full step; shorter steps are quicker. It is
            2.85 sqrt(L / g) on soles as narrow as 0.1 L, and down to 0.7 of that on wider ones, which sway faster.
        double_support: The share of that time on both feet.
        step_length: How far a step advances, in metres; 0.41 L, and less with that time.
            Backwards it is three quarters of that.
        side_step: How far the leading foot steps out sideways; 0.18 L.
        step_turn: How far the leading foot turns out, in radians.
        step_width: Between the ankles; 0.31 L, or more for wide soles.
        step_height: How high a foot is lifted; 0.05 L.
    """

    step_time: float | None = None
    double_support: float = 0.28
    step_length: float | None = None
    side_step: float | None = None
    step_turn: float = 0.45
    step_width: float | None = None
    step_height: float | None = None

    def __post_init__(self) -> None:
        for field, value in zip(fields(self), astuple(self), strict=True):
            least, most = GAIT_RANGES[field.name]
            if value is not field.default and not (isinstance(value, Real) and least <= float(value) <= most):
                raise InputError(f"the gait's {field.name} must be from {least:g} to {most:g}, not {value!r}")


GAIT_RANGES = {
    "step_time": (0.1, 10.0),
    "double_support": (0.05, 0.9),
    "step_length": (0.01, 2.0),
    "side_step": (0.01, 2.0),
    "step_turn": (0.02, 1.0),
    "step_width": (0.01, 2.0),
    "step_height": (0.002, 1.0),
}


class Biped:
    """A robot's two legs, left then right, and its gait with every field filled in.

    A sole's frame is on the ground under the ankle, with x forward and z up.

    Args:
        feet: The feet's links, in any order. By default they are found from the shape of the tree.

    Attributes:
        links: The feet's links.
        joints: The joints of both legs.
        offsets: Each sole's 4x4 frame in its link.
        patches: Each sole's corners (n, 3) in its link.
        centers, half_sizes: (2, 2): the middle of each sole in its frame, and half of its length and width.
        leg_length: From the hip to the ankle when the knee is straight, in metres.
    """

    def __init__(self, robot: Robot, gait: Gait | None = None, feet: Sequence[str] = ()) -> None:
        robot.require_mass()
        self.robot, q = robot, robot.configuration()
        self._legs, self.links = _find_legs(robot, feet)
        self.joints = [name for leg in self._legs for name in leg.joints]
        self.patches, self.offsets, corners = [sole_points(robot, link) for link in self.links], [], []
        for leg, link, patch in zip(self._legs, self.links, self.patches, strict=True):
            axes, ankle = upright_axes(robot, link), robot.description.joints[leg.joints[-1]].child
            under = robot.frame_pose(q, ankle, reference=link)[:3, 3] @ axes[:3, :3]
            self.offsets.append(axes @ make_pose((*under[:2], (patch @ axes[:3, :3])[:, 2].min())))
            corners.append((patch @ axes[:3, :3] - under)[:, :2])
        self.centers = np.array([(each.max(axis=0) + each.min(axis=0)) / 2 for each in corners])
        self.half_sizes = np.array([np.ptp(each, axis=0) / 2 for each in corners])
        self._measure_leg(q)
        gait, length = gait or Gait(), self.leg_length
        pace = min(max(math.sqrt(0.05 * length / (self.half_sizes[0, 1] + 1e-9)), 0.7), 1.0)
        self.step_time = gait.step_time or 2.85 * pace * math.sqrt(length / GRAVITY)
        self.double_support, self.step_turn = gait.double_support, gait.step_turn
        self.step_length, self.side_step = gait.step_length or 0.41 * pace * length, gait.side_step or 0.18 * length
        soles = 2 * float(self.half_sizes[0, 1] - self.centers[0, 1])  # the width at which they touch
        self.step_width = gait.step_width or max(0.31 * length, soles + 0.1 * length)
        self.step_height = gait.step_height or 0.05 * length
        if self.step_width <= soles or max(self.step_length, self.side_step + self.step_width) > length:
            raise InputError(f"the gait does not fit soles {soles:.2f} m wide on legs {length:.2f} m long")

    def require_walking(self) -> None:
        """Raise, with the reason, if the robot cannot walk on flat soles."""
        name, count = self.robot.name, min(len(leg.joints) for leg in self._legs)
        if count < 6:
            raise ModelError(
                f"robot {name!r} cannot walk on flat soles: a leg has {count} joints, and needs 6. With no ankle roll, "
                "a sole tips as the weight moves sideways, so the robot must be balanced by where it steps"
            )
        if self.half_sizes.min() < 0.01 * self.leg_length:
            raise ModelError(f"robot {name!r} cannot walk: its soles are points or lines, with no room for the ZMP")

    def step_count(self, change: Array) -> float:
        """The steps that a change `x y yaw` in the robot's heading takes. Every other one can go aside or turn."""
        length = self.step_length * (1.0 if change[0] > 0 else BACKWARDS)
        return math.hypot(change[0] / length, 2 * change[1] / self.side_step, 2 * change[2] / self.step_turn)

    def duration(self, advance: float) -> float:
        """The seconds of a step that advances so far.

        A robot on compliant ankles sways, and stepping can pump that sway: slow steps on the spot do, and so do
        quick long ones.
        """
        return self.step_time * (QUICK + (1 - QUICK) * min(abs(advance) / (BACKWARDS * self.step_length), 1.0))

    def seconds(self, change: Array) -> float:
        """About how long a change `x y yaw` in the robot's heading takes.

        A long way ahead and aside at once counts double: its half-length steps pump the sway, so routes turn first.
        """
        count = self.step_count(change)
        diagonal = change[0] > 2 * self.step_length and count > 1.1 * change[0] / self.step_length
        return (1 + bool(diagonal)) * count * self.duration(change[0] / (count or 1.0))

    def soles(self, q: Array) -> list[Array]:
        """The 4x4 poses of the soles in the world."""
        return [pose @ each for pose, each in zip(self.robot.frame_poses(q, self.links), self.offsets, strict=True)]

    def root_height(self, stride: float) -> float:
        """The root link's height over the lower sole, at which both legs reach ankles this far apart along a step."""
        reach = 0.66 * max(stride, self.step_length, 1.5 * self.side_step)  # the hips are not midway as a foot lands
        return self._slack + math.sqrt(max((EXTENSION * self.leg_length) ** 2 - reach**2, (0.6 * self.leg_length) ** 2))

    def standing_posture(self) -> Array:
        """A configuration with bent knees and the arms off the hips, standing at the origin and facing +x."""
        robot = self.robot
        arms = [limb for limb in find_limbs(robot) if limb not in self._legs]
        q = starting_posture(robot, self._legs, arms, self.patches)
        for arm in arms:
            columns = np.array([robot.joint_index(name) for name in arm.joints[:3]])
            hand, shoulder = robot.frame_pose(q, arm.tip, reference=robot.root_link), joint_origin(robot, arm.joints[1])
            outwards = np.sign(shoulder[1]) * robot.frame_jacobian(q, arm.tip)[1, 6 + columns]
            if abs(hand[1, 3]) < abs(shoulder[1]) + 0.1 * self.leg_length and hand[2, 3] < shoulder[2]:
                best = np.argmax(np.abs(outwards))
                q[7 + columns[best]] += ARM_SPREAD * np.sign(outwards[best])
        q[7:] = np.clip(q[7:], robot.limits.lower, robot.limits.upper)
        left, right = self.soles(q)
        left[:3, 3] = (left[:3, 3] + right[:3, 3]) / 2
        robot.set_base_pose(q, inverse(left) @ robot.frame_pose(q, robot.root_link))
        return q

    def _measure_leg(self, q: Array) -> None:
        """Find the leg's length between its highest and its lowest pitch joint, and the rest of the root's height."""
        robot, leg, q = self.robot, self._legs[0], q.copy()
        knee, q[7 + robot.joint_index(find_knee(robot, leg, q)[0])] = find_knee(robot, leg, q)
        axes = np.abs(robot.frame_jacobian(q, leg.tip)[4, 6:])
        pitching = [name for name in leg.joints if axes[robot.joint_index(name)] > 0.7] or [knee]
        links = [robot.description.joints[name].child for name in (pitching[0], pitching[-1])]
        hip, ankle = (pose[:3, 3] for pose in robot.frame_poses(q, links))
        self.leg_length = float(np.linalg.norm((hip - ankle)[::2]))
        if self.leg_length < 0.02:
            raise ModelError(
                f"the legs of robot {robot.name!r} have no hip, knee and ankle that pitch about its y axis"
            )
        self._slack = float(-hip[2] + (inverse(self.soles(q)[0]) @ [*ankle, 1.0])[2])


def _find_legs(robot: Robot, feet: Sequence[str]) -> tuple[list[Limb], list[str]]:
    """The legs and their feet's links, left first."""
    if robot.base != "floating":
        raise ModelError(f"robot {robot.name!r} needs a floating base to walk")
    limbs = find_limbs(robot)
    if feet:
        ends = {robot.frame(limb.tip).body: limb for limb in limbs}
        pairs = [(ends[body], foot) for foot in feet if (body := robot.frame(foot).body) in ends]
    else:
        pairs = [(leg, leg.tip) for leg in find_feet(robot, limbs)]
    if len(pairs) != 2:
        raise ModelError(f"only a biped can walk, and {len(pairs)} legs were found on robot {robot.name!r}")
    pairs.sort(key=lambda pair: -joint_origin(robot, pair[0].joints[-1])[1])
    return [leg for leg, _ in pairs], [foot for _, foot in pairs]
