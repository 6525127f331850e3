"""Find where a motion does not follow its clip, and why."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from wbik_core.arrays import Array
from wbik_core.motion.contacts import intervals
from wbik_core.retarget.measurement import Measurement
from wbik_core.retarget.parts import REGIONS, SEGMENTS, length
from wbik_core.retarget.reference import PreparedClip
from wbik_core.retarget.robot.humanoid import HumanoidModel
from wbik_core.retarget.scene import OBJECT
from wbik_core.solver.trajectory import path_kinematics

# For each measure: what is reported, and what is a fault if it lasts.
SEGMENT, MEAN, TRUNK = (30.0, 55.0), (25.0, 25.0), (25.0, 40.0)  # degrees
SUPPORT, GRIP = (0.015, 0.15), (0.01, 0.01)  # metres from a surface that the human touches
HEIGHT = (0.35, 0.55)  # legs between the heights of the two pelvises
MOST_DRIFT = 0.5  # legs of the captured floor's height that may be flattened
LASTING = 0.4  # seconds


class Deviation(NamedTuple):
    start: int
    stop: int
    text: str  # what is off, by how much, and why
    is_fault: bool

    def __str__(self) -> str:
        return f"frames {self.start} to {self.stop - 1}: {self.text}"


def find_deviations(
    humanoid: HumanoidModel, reference: PreparedClip, measured: Measurement, q: Array, fps: float
) -> list[Deviation]:
    """The faults first, and then the longest."""
    errors, found = measured.figures["limb_error"], list[Deviation]()

    def add(
        values: Array, bounds: tuple[float, float], text: str, limbs: list[int] | None, lasting: float = LASTING
    ) -> None:
        for start, stop in intervals(values > bounds[0]):
            worst = start + int(values[start:stop].argmax())
            longest = max((b - a for a, b in intervals(values[start:stop] > bounds[1])), default=0)
            why = "" if limbs is None else f", since {next(_causes(humanoid, q, worst, limbs, fps, reference))}"
            found.append(
                Deviation(start, stop, text.format(values[worst]) + why, longest >= min(max(lasting * fps, 1), len(q)))
            )

    for index, name in enumerate(SEGMENTS):
        bounds = (SEGMENT[0], SEGMENT[0]) if np.median(errors[:, index]) > SEGMENT[0] else SEGMENT  # most of the time
        add(errors[:, index], bounds, f"the {name} is up to {{:.0f}} degrees off", [index // 2])
    add(
        errors[:, 0 if reference.contacts else 4 :].mean(axis=1),
        MEAN,
        "the limbs are up to {:.0f} degrees off on average",
        list(humanoid.limbs),
    )
    if contacts := reference.contacts:
        add(measured.figures["trunk_error"], TRUNK, "the trunk is up to {:.0f} degrees off", list(humanoid.limbs))
        for region, name in enumerate(REGIONS):
            limbs = [region % 4] if region < 8 else list(humanoid.limbs)
            grips = contacts.surfaces[:, region] == OBJECT
            text = f"the {name} stays up to {{:.3f}} m off the "
            add(measured.gaps[:, region] * grips, GRIP, text + "object", limbs, 0.0)
            add(
                measured.gaps[:, region] * ~grips,
                SUPPORT if region < 4 else (0.05, np.inf),
                text + "surface that the human's touches",
                limbs,
            )
        hips = reference.scale * reference.at[:, reference.human.limbs[:2, 0], 2].mean(axis=1)
        apart = length((humanoid.poses(q, [humanoid.pelvis])[:, 0, 2, 3] - hips)[:, None])
        low, high = (share * humanoid.leg_length + abs(reference.scale - humanoid.leg_length) for share in HEIGHT)
        add(
            apart * ~contacts.flight,
            (low, high),
            "the pelvis is up to {:.2f} m above or below the human's",
            list(humanoid.limbs),
        )
        unsupported = ~(contacts.touching & (contacts.surfaces != OBJECT)).any(axis=1) & ~contacts.flight
        text = "nothing in the scene carries the human, who does not fall; is terrain missing, or the frame rate wrong?"
        add(unsupported.astype(float), (0.5, 0.5), text, None)
        if reference.drift > MOST_DRIFT:
            text = f"the human rises or sinks by {reference.scale * reference.drift:.2f} m with no steps to be found"
            found.append(Deviation(0, len(q), f"{text}, and the robot does not; is terrain missing?", True))
    return sorted(found, key=lambda each: (not each.is_fault, each.start - each.stop))


def _causes(
    humanoid: HumanoidModel, q: Array, frame: int, limbs: list[int], fps: float, reference: PreparedClip
) -> Iterator[str]:
    """The constraints that are active on these limbs in a frame, most telling first."""
    robot, names = humanoid.robot, humanoid.robot.joint_names
    columns = [column for index in limbs for column in humanoid.limbs[index].columns]
    around = q[max(frame - 2, 0) : frame + 3, 7:]
    for order, kind, limit in ((1, "velocity", robot.limits.velocity), (2, "acceleration", robot.limits.acceleration)):
        shares = np.abs(np.diff(around, order, axis=0)).max(axis=0, initial=0.0) * fps**order / limit
        yield from (f"{names[column]} is at its {kind} limit" for column in columns if shares[column] > 0.95)
    if humanoid.self_proximity:
        bodies = {robot.frame(link).body for index in limbs for link in humanoid.limbs[index].links}
        links = {robot.frame(link).body: link for link in robot.link_names[::-1]}
        for hit in humanoid.self_proximity.near(path_kinematics(robot, q[frame : frame + 1]).poses, 0.002):
            if bodies & {hit["first"], hit["second"]}:
                yield f"{links[hit['first']]} would collide with {links[hit['second']]}"
    margins = np.minimum(q[frame, 7:] - humanoid.window[0], humanoid.window[1] - q[frame, 7:])
    yield from (f"{names[column]} is at its position limit" for column in columns if margins[column] < 0.01)
    yield (
        "the robot's proportions do not fit the contacts and the scene"
        if reference.contacts
        else "the robot has too few joints"
    )
