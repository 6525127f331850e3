"""Which part of the human drives which part of the robot: found, printed, saved and read back."""

import math
from collections.abc import Mapping as AnyMapping
from dataclasses import dataclass, field
from typing import Any

import yaml

from wbik_core.errors import ConfigError, UnknownNameError
from wbik_core.files import PathLike, read_yaml, replacing
from wbik_core.retarget.parts import ARM, LIMBS, PARTS, SIDES

FORMAT_VERSION = 1
AXES = ("x", "y", "z", "-x", "-y", "-z")
NUMBERS = {"scale": (1e-9, 1e9), "trunk_lean": (-90, 90), "left_foot_pitch": (-90, 90), "right_foot_pitch": (-90, 90)}
NEEDED = {
    "human": [part for limb in LIMBS for part in limb],
    "robot": [f"{side}_{part}" for side in SIDES for part in ("hip", "knee", "ankle", "foot", "shoulder", "elbow")],
}
_COMMENTS = {
    "up": "the clip's axis",
    "scale": "the robot's metres for one of the clip's units",
    "trunk_lean": "degrees that the line from hips to shoulders leans forwards when upright",
    "left_foot_pitch": "degrees that the line from ankle to toe points down when the foot is flat",
}


@dataclass
class Mapping:
    """What is left out, or None, is found by itself; a part that is mapped to None is not followed.

    Attributes:
        human: The clip's body for each part, such as "left_knee".
        robot: The robot's link for each part: the one that its first joint moves, or the last of a foot, hand or head.
        up: The clip's axis that points up: "y", "-z" and so on.
        scale: The robot's metres for one of the clip's units.
        trunk_lean: Degrees that the human's line from hips to shoulders leans forwards when upright.
        left_foot_pitch, right_foot_pitch: Degrees that the line from ankle to toe points down when the foot is flat.
        notes: What could not be mapped, and what was assumed.
    """

    human: dict[str, Any] = field(default_factory=dict)
    robot: dict[str, Any] = field(default_factory=dict)
    up: str | None = None
    scale: float | None = None
    trunk_lean: float | None = None
    left_foot_pitch: float | None = None
    right_foot_pitch: float | None = None
    notes: list[str] = field(default_factory=list, compare=False)

    def __post_init__(self) -> None:
        for part in (*self.human, *self.robot):
            if part not in PARTS:
                raise UnknownNameError("part", part, PARTS)
        if self.up is not None:
            self.up = str(self.up).lower().removeprefix("+")
            if self.up not in AXES:
                raise UnknownNameError("up axis", self.up, AXES)
        for key, (low, high) in NUMBERS.items():
            if (value := getattr(self, key)) is not None:
                if not low <= (number := _as_number(value)) <= high:
                    raise ConfigError(f"{key} must be a number from {low:g} to {high:g}, not {value!r}")
                setattr(self, key, number)

    @classmethod
    def load(cls, path: PathLike) -> "Mapping":
        """Read a file that `save` wrote, and that may have been edited."""
        content = _lower_keys(read_yaml(path), ("format_version", "parts", "up", *NUMBERS), str(path))
        if _as_number(content.pop("format_version", None)) != FORMAT_VERSION:
            raise ConfigError(f"{path} must have format_version: {FORMAT_VERSION}")
        sides: dict[str, Any] = {"human": {}, "robot": {}}
        for part, entry in _lower_keys(content.pop("parts", None) or {}, PARTS, f"{path}: parts").items():
            for side, name in _lower_keys(entry or dict.fromkeys(sides), sides, f"{path}: {part}").items():
                sides[side][part] = None if name is None else str(name)
        return cls(**sides, **content)

    def save(self, path: PathLike) -> None:
        with replacing(path) as file:
            file.write_text(f"{self}\n", encoding="utf-8")

    def __str__(self) -> str:
        """The text of its file."""
        lines = [f"format_version: {FORMAT_VERSION}"]
        for key in ("up", *NUMBERS):
            if (value := getattr(self, key)) is not None:
                lines.append(f"{key}: {value}" + (f"  # {_COMMENTS[key]}" if key in _COMMENTS else ""))
        lines.append("parts:")
        for part in PARTS:
            entry = {side: names[part] for side in NEEDED if part in (names := getattr(self, side))}
            text = yaml.safe_dump(entry, default_flow_style=True, width=math.inf).strip()
            lines += [f"  {part + ':':<16}{text}"] * bool(entry)
        return "\n".join(lines + [f"# {' '.join(note.split())}" for note in self.notes])


def completed(side: str, found: dict[str, str], given: dict[str, Any], *, need_legs: bool = True) -> dict[str, str]:
    """The parts of the "human" or the "robot": those given, and those found for the rest.

    Without `need_legs`, a body that has no knee at all is an upper body.
    """
    parts = {part: name for part, name in (found | given).items() if name is not None}
    need_legs = need_legs or any(f"{each}_knee" in parts for each in SIDES)
    needed = [part for part in NEEDED[side] if need_legs or part.partition("_")[2] in ARM]
    if missing := [part for part in needed if part not in parts]:
        legs = "two legs with knees and ankles, and " * need_legs
        raise ConfigError(
            f"cannot map the {side}'s {', '.join(missing)}: it needs {legs}two arms with elbows. "
            f"If it has them, name them in a mapping file"
        )
    return parts


def _as_number(value: Any) -> float:
    try:
        return math.nan if isinstance(value, bool) else float(value)  # YAML reads 1e-3 as text
    except (TypeError, ValueError, OverflowError):
        return math.nan


def _lower_keys(content: Any, known: Any, where: str) -> dict[str, Any]:
    if not isinstance(content, AnyMapping):
        raise ConfigError(f"{where} must be a mapping with some of the keys {', '.join(known)}")
    for key in content:
        if str(key).lower() not in known:
            raise UnknownNameError(f"key in {where}:", key, known)
    return {str(key).lower(): value for key, value in content.items()}
