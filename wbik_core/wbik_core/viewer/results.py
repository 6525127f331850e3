"""The motions in a folder, worst first."""

import json
import math
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from wbik_core.errors import InputError, WbikError
from wbik_core.model.robot import Robot
from wbik_core.motion.motion import load_motion, read_text
from wbik_core.viewer.playback import Playback
from wbik_core.viewer.tracks import Track, make_tracks, weighted

REPORT = "report.jsonl"  # as `wbik retarget` writes beside a folder's results
SUFFIXES = (".npz", ".csv")
MAX_FILES = 100_000
# The figure that each entry of a clip's quality is the worst of.
QUALITY = {"foot_slip": "slip", "ground_penetration": "penetration"} | {
    name: name for name in ("hovering", "clearance", "object_penetration", "speed_share", "acceleration_share")
}


class Result(NamedTuple):
    path: Path
    name: str  # inside the folder
    is_faulty: bool
    severity: float  # of its worst figure: 1 at the limit
    summary: str


def rank_results(folder: Path, robot: Robot, fps: float) -> tuple[list[Result], list[str]]:
    """The motions, and why other files or clips gave none. Of one motion in several formats, wbik's own NPZ counts.

    The figures come from the folder's report, or else from the file. A motion that has neither is checked.
    """
    entries, paths = _report(folder), dict[str, Path]()
    for count, path in enumerate(folder.rglob("*")):
        if count > MAX_FILES:
            raise InputError(f"{folder} holds more than {MAX_FILES} files")
        name = path.relative_to(folder)
        if path.suffix.lower() in SUFFIXES and not any(part.startswith(".") for part in name.parts) and path.is_file():
            stem = _clip_of(str(name), entries)
            paths[stem] = min(
                path, paths.get(stem, path), key=lambda each: (len(each.name), each.suffix.lower() != ".npz")
            )
    failures = [
        f"{entry['clip']} failed: {entry.get('error')}" for entry in entries.values() if entry["status"] == "failed"
    ]
    results = []
    for stem, path in sorted(paths.items()):
        try:
            results.append(Result(path, str(path.relative_to(folder)), *_judge(path, entries.get(stem), robot, fps)))
        except WbikError as error:
            failures.append(f"{path.name}: {error}")
    if not results:
        raise InputError("; ".join([f"there is no motion for {robot.name!r} under {folder}", *failures[:3]]))
    return sorted(results, key=lambda each: (not each.is_faulty, -each.severity)), failures


def _clip_of(name: str, entries: Mapping[str, Any]) -> str:
    """A file's name without its suffix; or without both, if it is a trainer's NPZ of a clip in the report."""
    stem = name.rpartition(".")[0]
    return shorter if stem not in entries and (shorter := stem.rpartition(".")[0]) in entries else stem


def _report(folder: Path) -> dict[str, Any]:
    """The last entry of each clip, by the name that its results have before their suffixes."""
    entries = {}
    for line in read_text(folder / REPORT).splitlines() if (folder / REPORT).is_file() else ():
        with suppress(ValueError, KeyError, TypeError):  # such as a line that a crash cut short
            entry = json.loads(line)
            entries[str(entry["clip"])] = entry | {"status": entry["status"]}
    stems: dict[str, Any] = {}
    for clip in sorted(entries):  # of two clips that differ only in their suffixes, the later keeps its own
        stems[clip if clip.rpartition(".")[0] in stems else clip.rpartition(".")[0]] = entries[clip]
    return stems


def _judge(path: Path, entry: Any, robot: Robot, fps: float) -> tuple[bool, float, str]:
    if entry and entry["status"] == "done":
        with suppress(KeyError, TypeError, ValueError, IndexError):
            quality = entry["quality"]
            worst = {figure: quality.get(key) for key, figure in QUALITY.items()}
            worst["limb_error"] = quality.get("worst_direction", [None])[-1]
            figures = {name: np.array([value], float) for name, value in worst.items() if value is not None}
            is_faulty, severity, summary = _worst(make_tracks(figures, {}))
            return (True, severity, str(quality["faults"][0])) if quality["faults"] else (is_faulty, severity, summary)
    motion = load_motion(path, fps=fps)
    return _worst(make_tracks(motion.figures, {}) or Playback(robot, motion).tracks)


def _worst(tracks: Mapping[str, Track]) -> tuple[bool, float, str]:
    for track in tracks.values():  # the first is the worst
        severity = float(weighted(track).max())
        return severity > 1, severity, f"{track.figure.label} {track.text(track.worst)}"
    return False, -math.inf, "no figures"
