"""A motion's figures and contacts along its time, as HTML."""

import math
from html import escape

import numpy as np

from wbik_core.arrays import Array
from wbik_core.motion.contacts import intervals
from wbik_core.solver.step import Status
from wbik_core.viewer.playback import Playback
from wbik_core.viewer.readout import color
from wbik_core.viewer.snapshot import COLORS, CONTACT
from wbik_core.viewer.tracks import Track, printed

COLUMNS = 300  # of a plot; each shows the least and the greatest value in its span
STYLE = """<style>
.wbik-timeline, .wbik-cursor {font-size: 11px; margin: 0 12px; font-variant-numeric: tabular-nums; user-select: none}
.wbik-timeline {cursor: col-resize; padding-bottom: 8px}
.wbik-timeline p, .wbik-cursor p {margin: 0; height: 17px; line-height: 19px; white-space: pre; overflow: hidden}
.wbik-timeline svg {display: block; width: 100%; height: 26px; background: #f1f3f5}
.wbik-timeline path {fill: none; stroke-width: 1.3; vector-effect: non-scaling-stroke; stroke-linejoin: round}
.wbik-timeline .contact {height: 15px; line-height: 15px; margin-bottom: 2px; background: #f1f3f5; position: relative}
.wbik-timeline .contact svg {position: absolute; height: 100%; background: none}
.wbik-timeline span {color: #868e96}
.wbik-cursor {height: 0; position: relative; z-index: 1; pointer-events: none}
.wbik-cursor p {text-align: right; margin-bottom: 26px}
.wbik-cursor b {font-weight: 600; background: white; padding-left: 0.4em}
</style>"""


def timeline(playback: Playback, slider: str, play: str) -> str:
    """The part that stays the same. `slider` and `play` are the ids of those controls, for the page's script."""
    rows, last = [], max(playback.frames - 1, 1)
    for link, flags in playback.contacts.items():
        rows.append(f'<p class="contact">{_svg(_bands(flags, last, CONTACT))} {escape(link)}</p>')
    for track in playback.tracks.values():
        figure = track.figure
        limit = "" if math.isinf(figure.limit) else f", limit {printed(figure, figure.limit).split()[0]}"
        worst = f"worst {track.text(track.worst).split()[0]}{limit}"
        rows.append(f"<p>{escape(figure.label)} <span>{escape(worst)}</span></p>{_plot(track, last)}")
    data = f'data-slider="{escape(slider)}" data-play="{escape(play)}" data-duration="{playback.duration}"'
    return f'{STYLE}<div class="wbik-timeline" {data}>{"".join(rows)}</div>'


def cursor(playback: Playback) -> str:
    """What lies over the timeline: a line at the frame, and each figure's value there."""
    frame, height = playback.frame, 43 * len(playback.tracks) + 17 * len(playback.contacts)
    values = [
        f'<p style="{color(_alert(track)) if track.past_limit[frame] else ""}"><b>{escape(track.text(frame))}</b></p>'
        for track in playback.tracks.values()
    ]
    line = f"position: absolute; top: 0; left: {frame / max(playback.frames - 1, 1):.2%}; height: {height}px"
    marks = f'<div style="{line}; border-left: 1px solid #212529"></div>'
    spacer = f'<div style="height: {17 * len(playback.contacts)}px"></div>'
    return f'<div class="wbik-cursor">{spacer}{"".join(values)}{marks}</div>'


def _alert(track: Track) -> Status:
    return Status.OUT_OF_REACH if track.figure.grace else Status.FAILED


def _svg(content: str) -> str:
    return f'<svg viewBox="0 -8 {COLUMNS} 116" preserveAspectRatio="none">{content}</svg>'


def _bands(flags: Array, last: int, tint: tuple[int, int, int]) -> str:
    """A band for each run of frames, at least a column wide."""
    columns = np.zeros(COLUMNS + 1, bool)
    for start, stop in intervals(flags):
        first, end = (np.clip(np.array([start, stop]) - 0.5, 0, last) * COLUMNS / last).astype(int)
        columns[first : max(end, first + 1)] = True
    return "".join(
        f'<rect x="{start}" y="-8" width="{stop - start}" height="116" fill="rgb{tint}" opacity="0.3"/>'
        for start, stop in intervals(columns)
    )


def _plot(track: Track, last: int) -> str:
    """Its scale includes zero and the limit, so that what is far inside the limit looks so."""
    values, limit = track.values, track.figure.limit
    marks = [values.min(), values.max(), 0.0, *[limit] * math.isfinite(limit)]
    top, span = max(marks), max(marks) - min(marks)
    columns, starts = np.unique(np.arange(len(values)) * COLUMNS // last, return_index=True)
    low, high = (100 * (top - side.reduceat(values, starts)) / span for side in (np.minimum, np.maximum))
    line = "L".join(f"{x} {a:.0f}V{b:.0f}" for x, a, b in zip(columns, low, high, strict=True))
    parts = [_bands(track.past_limit, last, COLORS[_alert(track)]), f'<path d="M{line}" stroke="#1c7ed6"/>']
    if math.isfinite(limit):
        parts.append(
            f'<path d="M0 {100 * (top - limit) / span:.0f}H{COLUMNS}" stroke="#868e96" stroke-dasharray="4 3"/>'
        )
    return _svg("".join(parts))
