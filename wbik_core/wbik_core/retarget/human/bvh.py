"""Read BVH files."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from wbik_core.arrays import Array
from wbik_core.errors import InputError
from wbik_core.retarget.human.clip import MAX_BODIES, Clip

_MOTION = re.compile(r"\bMOTION\s+Frames\s*:\s*(\d{1,9})\s+Frame\s+Time\s*:\s*(\S+)", re.IGNORECASE)
_CHANNELS = [axis + kind for kind in ("position", "rotation") for axis in "xyz"]
_KEYWORDS = ("{", "}", "offset", "channels")


@dataclass
class _Joint:
    name: str
    parent: int
    offset: Array = field(default_factory=lambda: np.zeros(3))
    channels: list[tuple[int, int]] = field(default_factory=list)  # an index into _CHANNELS, and its column


def parse_bvh(text: str, fps: float | None = None) -> Clip:
    """The clip in a BVH file's text. An End Site becomes a body named after its joint, with "_end"."""
    motion = _MOTION.search(text)
    if not motion:
        raise InputError("this is not BVH: the lines MOTION, Frames: and Frame Time: are missing")
    joints = _hierarchy(text[: motion.start()])
    values = _frames(text, motion.end(), int(motion[1]), sum(len(joint.channels) for joint in joints))
    if fps is None:
        period = _number(motion[2], "Frame Time")
        if not period > 0:
            raise InputError(f"the Frame Time must be above zero, not {motion[2]}")
        fps = round(1 / period) if abs(1 / period - round(1 / period, 0)) < 5e-4 / period else 1 / period
    positions, rotations = _place(joints, values)
    return Clip(positions, fps, [joint.name for joint in joints], [joint.parent for joint in joints], rotations)


def _hierarchy(text: str) -> list[_Joint]:
    words: Iterator[str] = iter(re.findall(r"[{}]|[^\s{}]+", text))
    joints: list[_Joint] = []
    inside, columns = [-1], 0
    for word in words:
        key = word.lower()
        if key in ("root", "joint", "end"):
            name = " ".join(iter(lambda: next(words, "{"), "{"))
            if len(joints) >= MAX_BODIES:
                raise InputError(f"there are more than {MAX_BODIES} joints")
            joints.append(_Joint(f"{joints[inside[-1]].name}_end" if key == "end" and joints else name, inside[-1]))
            inside.append(len(joints) - 1)
        elif len(inside) == 1 or key not in _KEYWORDS[1:]:
            if key != "hierarchy":
                raise InputError(
                    f"unexpected {word[:40]!r} " + (f"after joint {joints[-1].name!r}" if joints else "at the start")
                )
        elif key == "}":
            inside.pop()
        elif key == "offset":
            joint = joints[inside[-1]]
            joint.offset = np.array([_number(next(words, ""), f"the OFFSET of {joint.name!r}") for _ in range(3)])
        else:
            joint, count = joints[inside[-1]], next(words, "")
            channels = [next(words, "").lower() for _ in range(int(count))] if count in list("0123456") else [count]
            if not set(channels) <= set(_CHANNELS):
                raise InputError(f"the CHANNELS of {joint.name!r} must be a count up to 6, then such as Xrotation")
            joint.channels = [(_CHANNELS.index(channel), columns + i) for i, channel in enumerate(channels)]
            columns += len(channels)
    if len(inside) > 1 or not columns:
        raise InputError("the HIERARCHY has a { that is never closed, or no joint with channels")
    return joints


def _number(word: str, what: str) -> float:
    try:
        if abs(value := float(word)) < 1e9 and (value == 0 or abs(value) > 1e-300):
            return value
    except ValueError:
        pass
    raise InputError(f"{what} must be a number, not {word[:40]!r}")


def _frames(text: str, start: int, count: int, width: int) -> Array:
    lines = [line for line in text[start:].splitlines() if line and not line.isspace()]
    if len(lines) != count or not count:
        raise InputError(f"the header announces {count} frames, and {len(lines)} follow")
    try:
        values = np.loadtxt(lines, ndmin=2, comments=None)
    except ValueError as error:
        raise InputError(f"each frame must be {width} numbers: {str(error).partition(';')[0]}") from error
    if values.shape[1] != width:
        raise InputError(f"the joints have {width} channels, and a frame has {values.shape[1]} numbers")
    if not np.isfinite(values).all():
        raise InputError(f"frame {np.argmin(np.isfinite(values).all(axis=1))} is not finite")
    return values


def _positions_add(joints: list[_Joint], values: Array) -> bool:
    """Whether position channels add to the offsets. Most exporters have them replace the offsets instead.

    Only bones tell: the hips under a dummy root may be anywhere.
    """
    pairs = [
        (values[0, column], joint.offset[kind])
        for joint in joints
        for kind, column in joint.channels
        if kind < 3 and joint.parent >= 0 and np.ptp(values[:, column]) < 0.1 * abs(joint.offset[kind])
    ]
    votes = [np.sign(abs(value - offset) - abs(value)) for value, offset in pairs]
    return bool(sum(votes) > 0)


def _place(joints: list[_Joint], values: Array) -> tuple[Array, Array]:
    """Every joint's position (frames, joints, 3) and rotation (frames, joints, 3, 3) in the world."""
    positions, rotations = np.empty((len(joints), len(values), 3)), np.empty((len(joints), len(values), 3, 3))
    added = _positions_add(joints, values)
    for index, joint in enumerate(joints):
        rotation, shift = rotations[index], np.tile(joint.offset, (len(values), 1))
        rotation[:] = np.eye(3) if joint.parent < 0 else rotations[joint.parent]
        for kind, column in joint.channels:
            if kind < 3:
                shift[:, kind] = values[:, column] + added * joint.offset[kind]
            else:  # a turn about one of the joint's own axes mixes the other two
                angle, a, b = (
                    np.radians(values[:, column, None]),
                    rotation[..., (kind + 1) % 3],
                    rotation[..., (kind + 2) % 3],
                )
                cos, sin = np.cos(angle), np.sin(angle)
                a[:], b[:] = cos * a + sin * b, cos * b - sin * a
        if joint.parent >= 0:
            shift = positions[joint.parent] + np.einsum("tij,tj->ti", rotations[joint.parent], shift)
        positions[index] = shift
    return positions.swapaxes(0, 1), rotations.swapaxes(0, 1)
