"""A snapshot in words, as HTML. Names come from users' files, so all of them are escaped."""

import math
from collections.abc import Sequence
from html import escape

from wbik_core.model.robot import Robot
from wbik_core.solver.step import Status
from wbik_core.viewer.snapshot import COLORS, Snapshot, joints_at_limits

# The readout is written anew each second. If that stops, as when the program is killed, `silent` covers it.
STYLE = """<style>
.wbik {font-size: 0.84em; padding: 0.2em 0.9em 0.7em; font-variant-numeric: tabular-nums; position: relative}
.wbik table {width: 100%; border-collapse: collapse; table-layout: fixed; margin-top: 0.5em}
.wbik td, .wbik th, .wbik p {padding: 0.12em 0; margin: 0; overflow: hidden; text-overflow: ellipsis; white-space: pre}
.wbik th {color: #868e96; font-weight: 450; text-align: left}
.wbik .number {text-align: right}
.wbik .headline {font-weight: 600; white-space: normal; overflow-wrap: anywhere; min-height: 5.4em; line-height: 1.15;
  padding: 0.35em 0.7em; border-radius: 0.4em; display: flex; align-items: center;
  background: color-mix(in srgb, currentColor 10%, white)}
.wbik .note {white-space: normal; overflow-wrap: anywhere; color: #868e96; margin-top: 0.4em}
.wbik .silent {position: absolute; inset: 0; padding: 1.6em; background: #fffe; font-weight: 600; color: #e03131;
  visibility: hidden; animation: wbik-silent 0s 5s forwards}
@keyframes wbik-silent {to {visibility: visible}}
</style>"""


def panel(*parts: str, name: str = "status") -> str:
    """A block of the side panel, in its style."""
    return f'{STYLE}<div class="wbik wbik-{name}">{"".join(parts)}</div>'


def headline(text: str, status: Status) -> str:
    return f'<p class="headline" style="{color(status)}">{escape(text)}</p>'


def note(text: str, status: Status | None = None) -> str:
    return f'<p class="note" style="{color(status) if status else ""}">{escape(text)}</p>'


def color(status: Status) -> str:
    return f"color: rgb{COLORS[status]}"


def readout(robot: Robot, snapshot: Snapshot, notes: Sequence[str] = (), second: int = 0) -> str:
    """The status panel's HTML. Only a long headline or a refusal changes its height, and so moves the controls."""
    parts = [headline(snapshot.headline, snapshot.status)]
    parts += [note(f"Refused: {snapshot.notice}", Status.FAILED)] if snapshot.notice else []
    if snapshot.tasks:
        parts.append(
            '<table><tr><th width="44%">task</th><th width="17%">priority</th><th class="number">error</th></tr>'
        )
        parts += [
            f'<tr title="{escape(task.detail or task.status.replace("_", " "))}">'
            f'<td><span style="{color(task.status)}">●</span> {escape(name)}</td>'
            f'<td>{task.priority}</td><td class="number">{escape(task.error)}</td></tr>'
            for name, task in snapshot.tasks.items()
        ]
        parts.append("</table>")
    parts.append("<table>")
    parts += [
        f'<tr><th width="29%">{escape(label)}</th><td title="{escape(value)}">{escape(value)}</td></tr>'
        for label, value in _measurements(robot, snapshot).items()
    ]
    parts += ["</table>", *map(note, notes)]
    return panel(*parts, f'<div class="silent" data-second="{second}">The program does not answer.</div>')


def _measurements(robot: Robot, snapshot: Snapshot) -> dict[str, str]:
    rows = {}
    if (inside := snapshot.balance) is not None:
        where = f"{1e3 * abs(inside):.0f} mm {'inside' if inside >= 0 else 'outside'} the"
        rows["balance"] = f"{where} support polygon" if snapshot.zmp is None else f"ZMP {where} polygon"
    elif snapshot.contacts is not None and snapshot.center_of_mass is not None:
        rows["balance"] = "no support"
    if snapshot.contacts is not None:
        rows["contacts"] = ", ".join(link.removesuffix("_link") for link in snapshot.contacts) or "none"
    if math.isfinite(snapshot.clearance):
        rows["clearance"] = f"{round(1e3 * snapshot.clearance)} mm"
        rows["nearest pair"] = "\n".join(snapshot.nearest_pair)
    rows["at a limit"] = ", ".join(joints_at_limits(robot, snapshot.q)) or "no joint"
    if snapshot.tick_time is not None:
        rows["tick"] = f"{1e3 * snapshot.tick_time:.2f} ms"
    return rows
