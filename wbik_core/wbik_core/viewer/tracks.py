"""The figures of a motion frame by frame, and which frames are worst."""

import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from wbik_core.arrays import Array
from wbik_core.motion.report import FIGURES, ROUNDING, Figure

# Those of `wbik check`, and those that only retargeting can measure. It calls these faults once they last.
KNOWN = FIGURES | {
    "limb_error": Figure("limb error", "degrees", 1, 55.0),
    "trunk_error": Figure("trunk error", "degrees", 1, 40.0),
    "missed_contact": Figure("missed contact", "mm", 1e3, 0.15),
    "com_shift": Figure("centre of mass moved", "mm", 1e3),
    "balance_margin": Figure("planned ZMP margin", "mm", 1e3, 0.0, -1, grace=math.inf),
}
ZERO_SCALE = 0.05  # metres by which a limit of zero is passed at a severity of 2
APART = 0.3  # seconds between two frames that count as different places
MAX_PEAKS = 100


class Track(NamedTuple):
    """One figure's values (frames,), in SI units or shares, with the links or the joint that give each."""

    figure: Figure
    values: Array
    causes: Array | None = None

    @property
    def severity(self) -> Array:
        """(frames,): 1 at the limit, and more past it. With no limit it is the share of the greatest value, less 1."""
        figure = self.figure
        if math.isinf(figure.limit):
            return np.asarray(np.abs(self.values) / (np.abs(self.values).max() or 1.0) - 1)
        return np.asarray(1 + figure.sign * (self.values - figure.limit) / (abs(figure.limit) or ZERO_SCALE))

    @property
    def past_limit(self) -> Array:
        return np.asarray(self.figure.sign * (self.values - self.figure.limit) > ROUNDING)

    @property
    def worst(self) -> int:
        return int(np.argmax(self.severity))

    def text(self, frame: int) -> str:
        return printed(self.figure, float(self.values[frame]))


def printed(figure: Figure, value: float) -> str:
    scaled = round(value * figure.scale, 2) + 0.0
    return f"{scaled:{'.3g' if abs(scaled) < 100 else '.0f'}} {figure.unit}".strip()


def make_tracks(figures: Mapping[str, Array], causes: Mapping[str, Array]) -> dict[str, Track]:
    """The worst first. Figures that are zero throughout are left out, and so is what is no finite number."""
    tracks = {}
    for name, given in figures.items():
        if given.dtype.kind in "fiub" and given.size and np.isfinite(given).all() and given.any():
            figure = KNOWN.get(name, Figure(name, "", 1))
            values = figure.sign * (figure.sign * given.astype(float).reshape(len(given), -1)).max(axis=1)
            tracks[name] = Track(figure, values, causes.get(name))
    return dict(sorted(tracks.items(), key=lambda item: -weighted(item[1]).max()))


def weighted(track: Track) -> Array:
    """`severity` among other figures: one that is only a warning past its limit ranks under every fault."""
    severity = track.severity
    return np.where(severity > 0.9, 1 - 0.09 / np.maximum(severity, 0.9), severity) if track.figure.grace else severity


def worst_frames(tracks: Iterable[Track], fps: float) -> list[tuple[int, Track]]:
    """The worst frame of each place in the motion, worst first, with the track that makes it so."""
    if not (listed := list(tracks)):
        return []
    table = np.array([weighted(track) for track in listed])
    left, reach, peaks = table.max(axis=0), math.ceil(APART * fps), list[tuple[int, Track]]()
    while len(peaks) < MAX_PEAKS and np.isfinite(left).any():
        frame = int(left.argmax())
        peaks.append((frame, listed[table[:, frame].argmax()]))
        left[max(frame - reach, 0) : frame + reach + 1] = -math.inf
    return peaks
