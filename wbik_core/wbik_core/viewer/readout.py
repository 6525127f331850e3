"""A snapshot in words, as HTML. Names come from users' files, so all of them are escaped."""

import math
from collections.abc import Sequence
from html import escape

from wbik_core.model.robot import Robot
from wbik_core.solver.step import Status
from wbik_core.viewer.snapshot import COLORS, Snapshot, joints_at_limits

STYLE = """<style>
.wbik {font-size: 0.84em; padding: 0.2em 0.9em 0.7em; font-variant-numeric: tabular-nums}
.wbik table {width: 100%; border-collapse: collapse; table-layout: fixed; margin-top: 0.5em}
.wbik td, .wbik th, .wbik p {padding: 0.12em 0; margin: 0; overflow: hidden; text-overflow: ellipsis; white-space: pre}
.wbik th {color: #868e96; font-weight: 450; text-align: left}
.wbik .number {text-align: right}
.wbik .headline {font-weight: 600; white-space: normal; height: 3.4em; padding: 0 0.7em; border-radius: 0.4em;
  display: flex; align-items: center; line-height: 1.15; background: color-mix(in srgb, currentColor 10%, white)}
.wbik .note {white-space: normal; overflow-wrap: anywhere; color: #868e96; margin-top: 0.4em}
</style>"""


def readout(robot: Robot, snapshot: Snapshot, notes: Sequence[str] = ()) -> str:
    """The status panel's HTML. Its height stays the same as the robot moves, so the controls under it stay put."""
    headline, status = (snapshot.notice, Status.FAILED) if snapshot.notice else (snapshot.headline, snapshot.status)
    parts = [f'<p class="headline" title="{escape(headline)}" style="{_color(status)}">{escape(headline)}</p>']
    if snapshot.tasks:
        parts.append(
            '<table><tr><th width="44%">task</th><th width="15%">priority</th><th class="number">error</th></tr>'
        )
        parts += [
            f'<tr title="{task.status}"><td><span style="{_color(task.status)}">●</span> {escape(name)}</td>'
            f'<td>{task.priority}</td><td class="number">{escape(task.error)}</td></tr>'
            for name, task in snapshot.tasks.items()
        ]
        parts.append("</table>")
    parts.append("<table>")
    parts += [
        f'<tr><th width="27%">{label}</th><td title="{escape(value)}">{escape(value)}</td></tr>'
        for label, value in _measurements(robot, snapshot).items()
    ]
    parts += ["</table>", *(f'<p class="note">{escape(note)}</p>' for note in notes)]
    return f'{STYLE}<div class="wbik">{"".join(parts)}</div>'


def _measurements(robot: Robot, snapshot: Snapshot) -> dict[str, str]:
    rows = {}
    if (inside := snapshot.balance) is not None:
        rows["balance"] = f"{1e3 * abs(inside):.0f} mm {'inside' if inside >= 0 else 'outside'} the support polygon"
    if math.isfinite(snapshot.clearance):
        rows["clearance"] = f"{1e3 * snapshot.clearance:.0f} mm"
        rows["nearest pair"] = "\n".join(snapshot.nearest_pair)
    rows["at a limit"] = ", ".join(joints_at_limits(robot, snapshot.q)) or "no joint"
    if snapshot.tick_time is not None:
        rows["tick"] = f"{1e3 * snapshot.tick_time:.2f} ms"
    return rows


def _color(status: Status) -> str:
    return f"color: rgb{COLORS[status]}"
