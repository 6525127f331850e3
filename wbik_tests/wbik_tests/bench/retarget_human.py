"""A made-up human whose every position is known, and BVH files of it in the styles that exporters write."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from wbik_core.arrays import Array
from wbik_core.retarget import Clip

FPS = 60
BONE, ANKLE, BALL = 0.43, 0.08, 0.14  # a thigh or shin, the ankle's height, and how far the toe joint is ahead of it
_TRUNK = {
    "Hips": ("", (0, 0, 0)),
    "Spine": ("Hips", (0, 0, 0.1)),
    "Chest": ("Spine", (0, 0, 0.2)),
    "Neck": ("Chest", (0, 0, 0.22)),
    "Head": ("Neck", (0, 0, 0.1)),
    "HeadEnd": ("Head", (0, 0, 0.15)),
}
_LIMBS = {
    "UpLeg": ("Hips", (0, 0.1, 0)),
    "Leg": ("UpLeg", (0, 0, -BONE)),
    "Foot": ("Leg", (0, 0, -BONE)),
    "ToeBase": ("Foot", (BALL, 0, -ANKLE)),
    "ToeEnd": ("ToeBase", (0.06, 0, 0)),
    "Shoulder": ("Chest", (0, 0.04, 0.16)),
    "Arm": ("Shoulder", (0, 0.15, 0)),
    "ForeArm": ("Arm", (0, 0, -0.29)),
    "Hand": ("ForeArm", (0, 0, -0.26)),
    "HandEnd": ("Hand", (0, 0, -0.1)),
}
# Each body's parent and offset, with x forwards, z up and the arms hanging. Those that end in "End" are End Sites.
SKELETON = _TRUNK | {
    side + name: (parent if parent in _TRUNK else side + parent, (x, sign * y, z))
    for side, sign in (("Left", 1), ("Right", -1))
    for name, (parent, (x, y, z)) in _LIMBS.items()
}


class Human(NamedTuple):
    positions: dict[str, Array]  # (frames, 3) of each body, in metres
    rotations: dict[str, Rotation]  # in the world
    stands: Array  # (frames, 2)


@dataclass(frozen=True)
class Style:
    up: str = "y"
    unit: float = 0.01  # metres
    orders: tuple[str, ...] = ("ZXY",)  # taken by the joints in turn
    root_offset: bool = False
    dummy_root: bool = False
    six_channels: bool = False
    odd_rest: bool = False  # every bone has random axes
    calibration: bool = False  # frame 0 is the rest pose
    name: str = "{name}"  # may use {name} and {index}


def walk(seconds: float = 3.0, turn: float = 0.0, step: float = 0.0) -> Human:
    """At 0.7 m/s, pushing off over the toes, while turning at `turn` rad/s and rising by `step` metres a step."""
    t, period, speed, stance = np.arange(round(seconds * FPS) + 1) / FPS, 1.2, 0.7, 0.62

    def along(time: Array, aside: float) -> Array:
        bend = turn or 1e-6
        radius, angle = speed / bend, bend * time
        return np.column_stack([(radius - aside) * np.sin(angle), radius - (radius - aside) * np.cos(angle), 0 * time])

    toes, feet, stands = [], [], []
    for aside, offset in ((0.1, 0.3), (-0.1, 0.8)):
        cycle, phase = np.divmod(t / period + offset, 1)
        swing = np.clip((phase - stance) / (1 - stance), 0, 1)
        place = (cycle + _smooth(swing) - offset + stance / 2) * period + BALL / speed
        level = step * (2 * (cycle + _smooth(1.5 * swing)) - 2 * offset + 1.6)
        toes.append(along(place, aside) + np.outer(level + 0.09 * np.sin(np.pi * swing), (0, 0, 1)))
        pitch = 0.5 * _smooth((phase - stance + 0.2) / 0.2) * (1 - _smooth(swing))
        feet.append(_turns("ZY", turn * place, pitch))
        stands.append(phase <= stance)
    sway = 0.35 * np.cos(2 * np.pi * (t / period + 0.3))
    arms = [(sign * sway, 0.25 + 0 * t, 0.5 + 0 * t, 0 * t) for sign in (1, -1)]
    hips = along(t, 0) + np.outer(0.885 + step * (2 * t / period + 0.3), (0, 0, 1))
    return _posed(hips, turn * t, 0.05 + 0 * t, toes, feet, arms, np.array(stands).T)


def stairs(step: float) -> tuple[Human, Array]:
    """A walk from the floor up steps, and their least and greatest corners (steps, 2, 3)."""
    boxes = [[(0.42 * index - 0.54, -0.5, 0), (0.42 * index - 0.12, 0.5, step * index)] for index in range(1, 7)]
    return walk(2.6, step=step), np.array(boxes)


def pirouette() -> Human:
    """Rise on the left toe, and turn once about it."""
    t = np.arange(3 * FPS + 1) / FPS
    zero, yaw, rise = 0 * t, 2 * np.pi * _smooth((t - 0.7) / 1.6), _smooth(t / 0.6) * _smooth((3 - t) / 0.6)
    toe, turn = np.column_stack([BALL + zero, 0.1 + zero, zero]), _turns("Z", yaw)
    hips = toe + turn.apply(np.column_stack([0.1 * rise - BALL, 0.08 * rise - 0.1, 0.9 + 0.04 * rise]))
    toes = [toe, toe + turn.apply(np.column_stack([zero, zero - 0.2, 0.25 * rise]))]
    arms, stands = [(zero, 0.6 + zero, 0.5 + zero, zero)] * 2, np.column_stack([t >= 0, rise == 0])
    return _posed(hips, yaw, zero, toes, [_turns("ZY", yaw, 0.5 * rise)] * 2, arms, stands)


def sit() -> Human:
    """Sit still on a chair for a second."""
    zero = np.zeros(FPS + 1)
    toes = [np.column_stack([0.56 + zero, aside + zero, zero]) for aside in (0.12, -0.12)]
    hips, arms = np.column_stack([zero, zero, 0.53 + zero]), [(zero, 0.25 + zero, 1.3 + zero, zero)] * 2
    return _posed(hips, zero, zero, toes, [_turns("Z", zero)] * 2, arms, np.ones((len(zero), 2), bool))


def carry() -> tuple[Human, Array, Array]:
    """Rise from a half squat with a box between the hands. Also its poses (frames, 7) and its size (3,)."""
    rise = _smooth(np.arange(FPS + 1) / FPS)
    arms = [(-0.6 + 0 * rise, 0.05 + 0 * rise, 0.9 + 0 * rise, 0 * rise)] * 2
    human = _in_place(0.72 + 0.2 * rise, 0.3 * (1 - rise), arms, 0 * rise)
    left, right = human.positions["LeftHandEnd"], human.positions["RightHandEnd"]
    size = np.array([0.25, np.linalg.norm(left[0] - right[0]) - 0.06, 0.25])
    return human, np.hstack([(left + right) / 2, human.rotations["Hips"].as_quat()]), size


def jump(seconds: float = 0.5) -> Human:
    """Crouch, fly for this long, and land."""
    t = np.abs(np.arange(round((1.5 + seconds) * FPS) + 1) / FPS - 0.75 - seconds / 2)  # from the apex
    flight = np.maximum(9.81 / 2 * (seconds**2 / 4 - t**2), 0)
    crouch = 0.2 * np.sin(np.pi * np.clip((t - seconds / 2) / 0.5, 0, 1))
    return _in_place(0.92 + flight - crouch, 1.5 * crouch, [(-2 * crouch, 0.3 + 0 * t, 0.5 + 0 * t, 0 * t)] * 2, flight)


def hug() -> Human:
    """Squat, while the forearms swing through each other and into the trunk."""
    depth = _smooth(np.arange(2 * FPS + 1) / FPS / 1.5)
    arms = [(-0.5 * depth, 0.3 * (1 - depth), 0.4 + 1.3 * depth, 1.5 * depth)] * 2
    return _in_place(0.92 - 0.3 * depth, 0.5 * depth, arms, 0 * depth)


def raise_arm() -> Human:
    """Stand, and raise the left arm straight ahead in the second half second."""
    lift = _smooth(np.arange(2 * FPS + 1) / FPS * 2 - 1)
    arms = [(-angle, 0.3 + 0 * lift, 0.4 + 0 * lift, 0 * lift) for angle in (1.4 * lift, 0 * lift)]
    return _in_place(0.92 + 0 * lift, 0 * lift, arms, 0 * lift)


def as_clip(human: Human) -> Clip:
    """In metres, with z up."""
    names = list(SKELETON)
    parents = [names.index(parent) if parent else -1 for parent, _ in SKELETON.values()]
    return Clip(np.stack([human.positions[name] for name in names], axis=1), FPS, names, parents)


def bvh_text(human: Human, style: Style | None = None) -> str:
    style, rng, count = style or Style(), np.random.default_rng(0), len(human.stands)
    axes = Rotation.from_matrix(np.roll(np.eye(3), "zxy".index(style.up), axis=0))
    own = {name: Rotation.from_quat(rng.normal(size=4)) if style.odd_rest else axes for name in SKELETON}
    turned = {name: axes * rotation * own[name].inv() for name, rotation in human.rotations.items()}
    lines, columns = ["HIERARCHY"], []

    def write(name: str) -> None:
        (parent, offset), index = SKELETON[name], list(SKELETON).index(name)
        offset = own[parent].apply(offset) / style.unit if parent else np.array([3.0, 9.0, 4.0]) * style.root_offset
        keyword = "JOINT" if parent or style.dummy_root else "ROOT"
        title = "End Site" if name.endswith("End") else f"{keyword} {style.name.format(name=name, index=index)}"
        lines.extend([title, "{", "OFFSET " + " ".join(f"{value:.9g}" for value in offset)])
        if not name.endswith("End"):
            order, moves = style.orders[index % len(style.orders)], style.six_channels or not parent
            channels = [f"{axis}position" for axis in "XYZ"] * moves + [f"{axis}rotation" for axis in order]
            lines.append(f"CHANNELS {len(channels)} {' '.join(channels)}")
            shift = np.tile(offset, (count, 1)) if parent else axes.apply(human.positions[name]) / style.unit
            angles = (turned[parent].inv() * turned[name] if parent else turned[name]).as_euler(order, degrees=True)
            before = [np.tile(offset, (1, 1)), np.zeros((1, 3))]
            parts = [
                np.vstack([first] * style.calibration + [rest])
                for first, rest in zip(before, (shift, angles), strict=True)
            ]
            columns.extend(parts[not moves :])
        for child in (child for child, (above, _) in SKELETON.items() if above == name):
            write(child)
        lines.append("}")

    if style.dummy_root:
        lines += ["ROOT Reference", "{", "OFFSET 0 0 0", "CHANNELS 3 Xposition Yposition Zposition"]
        columns.append(np.zeros((count + style.calibration, 3)))
    write("Hips")
    lines += ["}"] * style.dummy_root + ["MOTION", f"Frames: {len(columns[0])}", f"Frame Time: {1 / FPS:.7f}"]
    return "\n".join(lines + [" ".join(f"{value:.9g}" for value in row) for row in np.hstack(columns)]) + "\n"


def _smooth(share: Array) -> Array:
    return np.asarray((1 - np.cos(np.pi * np.clip(share, 0, 1))) / 2)


def _turns(axes: str, *angles: Array) -> Rotation:
    return Rotation.from_euler(axes, np.column_stack(angles))


def _in_place(height: Array, lean: Array, arms: Sequence[tuple[Array, ...]], lift: Array) -> Human:
    zero = 0 * height
    toes = [np.column_stack([BALL + zero, aside + zero, lift]) for aside in (0.12, -0.12)]
    hips, stands = np.column_stack([-0.3 * lean, zero, height]), np.column_stack([lift == 0] * 2)
    return _posed(hips, zero, lean, toes, [_turns("Z", zero)] * 2, arms, stands)


def _posed(
    hips: Array,
    yaw: Array,
    lean: Array,
    toes: list[Array],
    feet: list[Rotation],
    arms: Sequence[tuple[Array, ...]],
    stands: Array,
) -> Human:
    """Each arm is its swing backwards, its spread, its elbow's bend and its twist inwards."""
    trunk = _turns("ZY", yaw, lean)
    rotations = {"Hips": trunk, "Head": _turns("Z", yaw)}
    for side, sign, toe, foot, arm in zip(("Left", "Right"), (1, -1), toes, feet, arms, strict=True):
        reach = hips + trunk.apply((0, 0.1 * sign, 0)) - toe + foot.apply((BALL, 0, -ANKLE))
        span = np.linalg.norm(reach, axis=1, keepdims=True)
        forward = np.cross(trunk.apply((0, 1, 0)), reach)
        forward /= np.linalg.norm(forward, axis=1, keepdims=True)
        leg = Rotation.from_matrix(np.stack([forward, np.cross(reach / span, forward), reach / span], axis=2))
        bend, upper = np.arccos(span[:, 0] / (2 * BONE)), trunk * _turns("YXZ", arm[0], sign * arm[1], -sign * arm[3])
        limb = {"UpLeg": leg * _turns("Y", -bend), "Leg": leg * _turns("Y", bend), "Foot": foot}
        limb |= {"Arm": upper, "ForeArm": upper * _turns("Y", -arm[2])}
        rotations |= {side + name: rotation for name, rotation in limb.items()}
    positions = {"Hips": hips}
    for name, (parent, offset) in list(SKELETON.items())[1:]:
        rotations.setdefault(name, rotations[parent])
        positions[name] = positions[parent] + rotations[parent].apply(offset)
    return Human(positions, rotations, stands)
