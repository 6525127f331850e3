"""A replay's result as JUnit XML, and as one HTML file with its plots inside."""

import math
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np
from jinja2 import Environment, PackageLoader

from wbik_core.arrays import Array
from wbik_core.files import PathLike, replacing
from wbik_ros.replay.result import VERDICTS, ReplayResult
from wbik_ros.replay.trace import BUCKETS, Envelope

HEIGHT = 100  # of a plot's own coordinates; its width is BUCKETS
MAX_LINES = 6  # in one plot; beyond that only the greatest value is drawn


class Plot(NamedTuple):
    """One chart of the HTML report."""

    title: str
    lines: list[tuple[str, str]]  # a name and an SVG path
    bottom: str
    top: str
    limit: float | None  # its height in the plot
    failure: float | None  # its place along the plot


def printable(text: str) -> str:
    """Text without control characters, which names in a bag can hold and neither XML nor a terminal should get."""
    return "".join(letter if letter.isprintable() or letter == "\n" else ascii(letter)[1:-1] for letter in text)


def write_junit(result: ReplayResult, path: PathLike) -> None:
    checks, name = [check for check in result.checks if check.passed is not None], printable(result.bag.name)
    counts = {"tests": str(len(checks)), "failures": str(sum(not check.passed for check in checks)), "errors": "0"}
    root = ElementTree.Element("testsuites", counts)
    suite = ElementTree.SubElement(root, "testsuite", counts, name=name, time=f"{result.elapsed:.3f}")
    for check in checks:
        case = ElementTree.SubElement(suite, "testcase", name=check.name, classname=f"wbik.replay.{name}")
        if not check.passed:
            ElementTree.SubElement(case, "failure", message=printable(check.message)).text = printable(check.message)
    ElementTree.SubElement(suite, "system-out").text = printable(result.summary())
    ElementTree.indent(root)
    with replacing(path) as temporary:
        ElementTree.ElementTree(root).write(temporary, encoding="utf-8", xml_declaration=True)


def write_html(result: ReplayResult, path: PathLike) -> None:
    measures = []
    for bound in result.bounds:
        curves, shared = bound.curves, np.unique(bound.limits.round(9))
        lines = [(name, *_column(curves, name)) for name in curves.names]
        lines = [line for line in lines if not np.isnan(line[2]).all()]
        if len(lines) > MAX_LINES:
            greatest = np.fmax.reduce(curves.high, axis=1)
            lines = [("the greatest of all", greatest, greatest)]
        if lines and (
            bound.failure or np.nanmax(np.abs(curves.high)) or (bound is result.bounds[0] and result.expected)
        ):
            failure = bound.failure and (bound.failure.time or 0.0) / curves.duration
            limit = float(shared[0]) if len(shared) == 1 else math.nan
            measures.append(_plot(f"{bound.name}, {bound.unit}", lines, limit=limit, failure=failure, from_zero=True))
    joints = []
    for name in result.commanded.names:
        lines = [("replay", *_column(result.commanded, name))]
        joints.append(_plot(name, lines + ([("expected", *_column(result.expected, name))] if result.expected else [])))
    environment = Environment(loader=PackageLoader("wbik_ros.replay", "."), autoescape=True, trim_blocks=True)
    page = environment.get_template("report.html").render(
        result=result, measures=measures, joints=joints, verdicts=VERDICTS, width=BUCKETS, height=HEIGHT
    )
    with replacing(path) as temporary:
        temporary.write_text(page, encoding="utf-8", errors="backslashreplace")


def _column(curves: Envelope, name: str) -> tuple[Array, Array]:
    index = curves.names.index(name)
    return curves.low[:, index], curves.high[:, index]


def _plot(
    title: str,
    lines: list[tuple[str, Array, Array]],
    *,
    limit: float = math.nan,
    failure: float | None = None,
    from_zero: bool = False,
) -> Plot:
    """Each line passes through the least and the greatest value of each span, so that no peak is lost."""
    values = np.concatenate([*(side for line in lines for side in line[1:]), [limit, 0.0 if from_zero else math.nan]])
    values = values[np.isfinite(values)]
    bottom, top = (float(values.min()), float(values.max())) if values.size else (0.0, 0.0)
    top = max(top, bottom + (1e-9 if from_zero else 1e-3))

    def height(value: float) -> float:
        return round(HEIGHT * (top - value) / (top - bottom), 1)

    paths = []
    for name, low, high in lines:
        known = np.flatnonzero(~np.isnan(low)).tolist()
        joined = np.diff(known, prepend=-math.inf) <= max(1, 2 * BUCKETS / max(len(known), 1) - 2)
        steps = (
            f"{'L' if j else 'M'}{x} {height(low[x])}V{height(high[x])}" for x, j in zip(known, joined, strict=True)
        )
        paths.append((name, "".join(steps)))
    level = height(limit) if math.isfinite(limit) else None
    lowest, highest = (f"{round(value, 12) + 0.0:.3g}" for value in (bottom, top))
    return Plot(title, paths, lowest, highest, level, None if failure is None else failure * BUCKETS)
