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


def readout(robot: Robot, shot: Snapshot, notes: Sequence[str] = ()) -> str:
    """Its height stays the same while the robot moves, so that the controls under it do not."""
    headline, status = (shot.notice, Status.FAILED) if shot.notice else (shot.headline, shot.status)
    parts = [f'<p class="headline" title="{escape(headline)}" style="{_color(status)}">{escape(headline)}</p>']
    if shot.tasks:
        parts.append(
            '<table><tr><th width="44%">task</th><th width="15%">priority</th><th class="number">error</th></tr>'
        )
        parts += [
            f'<tr title="{task.status}"><td><span style="{_color(task.status)}">●</span> {escape(name)}</td>'
            f'<td>{task.priority}</td><td class="number">{escape(task.error)}</td></tr>'
            for name, task in shot.tasks.items()
        ]
        parts.append("</table>")
    parts.append("<table>")
    parts += [
        f'<tr><th width="27%">{label}</th><td title="{escape(value)}">{escape(value)}</td></tr>'
        for label, value in _facts(robot, shot).items()
    ]
    parts += ["</table>", *(f'<p class="note">{escape(note)}</p>' for note in notes)]
    return f'{STYLE}<div class="wbik">{"".join(parts)}</div>'


def _facts(robot: Robot, shot: Snapshot) -> dict[str, str]:
    facts = {}
    if (inside := shot.balance) is not None:
        facts["balance"] = f"{1e3 * abs(inside):.0f} mm {'inside' if inside >= 0 else 'outside'} the support polygon"
    if math.isfinite(shot.clearance):
        facts["clearance"] = f"{1e3 * shot.clearance:.0f} mm"
        facts["nearest pair"] = "\n".join(shot.nearest_pair)
    facts["at a limit"] = ", ".join(joints_at_limits(robot, shot.q)) or "no joint"
    if shot.tick_time is not None:
        facts["tick"] = f"{1e3 * shot.tick_time:.2f} ms"
    return facts


def _color(status: Status) -> str:
    return f"color: rgb{COLORS[status]}"
