"""A replay's result as JUnit XML, and as one HTML file with its plots inside."""

import json
import math
import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np
from jinja2 import Environment, PackageLoader

from wbik_core.arrays import Array
from wbik_core.config.schema import flatten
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
    failed: bool = False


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
    differences = ranked_differences(result)
    environment = Environment(loader=PackageLoader("wbik_ros.replay", "."), autoescape=True, trim_blocks=True)
    page = environment.get_template("report.html").render(
        result=result,
        inputs=_inputs(result),
        checks=sorted(result.checks, key=lambda check: [False, True, None].index(check.passed)),
        measures=_measure_plots(result),
        differences=_difference_plots(result, differences),
        same=[name for name, difference in differences.items() if not difference],
        joints=_command_plots(result, differences),
        verdicts=VERDICTS,
        width=BUCKETS,
        height=HEIGHT,
    )
    with replacing(path) as temporary:
        temporary.write_text(page, encoding="utf-8", errors="backslashreplace")


def ranked_differences(result: ReplayResult) -> dict[str, float]:
    """The most by which each command differs from the expected one, greatest first. Empty if nothing was compared."""
    if result.expected is None:
        return {}
    curves = result.bounds[0].curves
    greatest = zip(curves.names, np.fmax.reduce(curves.high).tolist(), strict=True)
    return dict(sorted(((name, most) for name, most in greatest if not math.isnan(most)), key=lambda each: -each[1]))


def _inputs(result: ReplayResult) -> dict[str, str]:
    """What was replayed, and how, by label."""
    if (options := result.options) is None:
        return {"bag": str(result.bag)}
    config = "given as a mapping" if isinstance(options.config, Mapping) else os.fspath(options.config)
    overrides = flatten(options.parameters) | ({"urdf": os.fspath(options.urdf)} if options.urdf else {})
    within = f", within {options.tolerance:g} rad or m and {options.time_tolerance:g} s"
    rows = {
        "bag": str(result.bag),
        "config": config,
        "overrides": "\n".join(f"{key}:={json.dumps(value, default=str)}" for key, value in overrides.items())
        or "none",
        "remapped": "\n".join(f"{topic}:={other}" for topic, other in options.remap.items()),
        "expected bag": os.fspath(options.expect) + within if options.expect else "none",
        "robot": f"simulated, with a lag of {options.lag:g} s" if options.simulate else "as recorded",
    }
    return {label: text for label, text in rows.items() if text}


def _measure_plots(result: ReplayResult) -> list[Plot]:
    """Those that failed come first."""
    plots = []
    for bound in sorted(result.bounds, key=lambda bound: not bound.failure):
        curves, shared = bound.curves, np.unique(bound.limits.round(9))
        lines = [(name, *_column(curves, name)) for name in curves.names]
        lines = [line for line in lines if not np.isnan(line[2]).all()]
        if len(lines) > MAX_LINES:
            greatest = np.fmax.reduce(curves.high, axis=1)
            lines = [("the greatest of all", greatest, greatest)]
        is_comparison = bound is result.bounds[0] and result.expected
        if lines and (bound.failure or is_comparison or np.nanmax(np.abs(curves.high))):
            failure = bound.failure and (bound.failure.time or 0.0) / curves.duration
            limit = float(shared[0]) if len(shared) == 1 else math.nan
            plots.append(_plot(f"{bound.name}, {bound.unit}", lines, limit=limit, failure=failure, including=(0.0,)))
    return plots


def _difference_plots(result: ReplayResult, differences: dict[str, float]) -> list[Plot]:
    """On one scale, with the tolerance."""
    bound, plots = result.bounds[0], []
    for name, most in differences.items():
        if most:
            tolerance, scale = float(bound.limits[0]), (0.0, max(differences.values()))
            lines = [(f"up to {most:.3g}" + ", over the tolerance" * (most > tolerance), *_column(bound.curves, name))]
            plots.append(_plot(name, lines, limit=tolerance, including=scale)._replace(failed=most > tolerance))
    return plots


def _command_plots(result: ReplayResult, differences: dict[str, float]) -> list[Plot]:
    """Each spans as much as the one that moves most. Those that differ most come first, then those that move most."""
    curves = {"replay": result.commanded} | ({"expected": result.expected} if result.expected else {})
    lines = {name: [(label, *_column(each, name)) for label, each in curves.items()] for name in result.commanded.names}
    ranges = {name: _range([side for line in own for side in line[1:]]) for name, own in lines.items()}
    span = max(1e-3, *(top - bottom for bottom, top in ranges.values()))
    order = sorted(lines, key=lambda name: (-differences.get(name, 0.0), ranges[name][0] - ranges[name][1]))
    return [
        _plot(name, lines[name], including=[(sum(ranges[name]) + side * span) / 2 for side in (-1, 1)])
        for name in order
    ]


def _range(parts: list[Any]) -> tuple[float, float]:
    """The least and the greatest finite value of some arrays."""
    values = np.concatenate(parts)
    values = values[np.isfinite(values)]
    return (float(values.min()), float(values.max())) if values.size else (0.0, 0.0)


def _column(curves: Envelope, name: str) -> tuple[Array, Array]:
    index = curves.names.index(name)
    return curves.low[:, index], curves.high[:, index]


def _plot(
    title: str,
    lines: list[tuple[str, Array, Array]],
    *,
    limit: float = math.nan,
    failure: float | None = None,
    including: Sequence[float],
) -> Plot:
    """Each line passes through the least and the greatest value of each span, so that no peak is lost.

    The scale holds the lines, the limit and the values of `including`.
    """
    bottom, top = _range([*(side for line in lines for side in line[1:]), [limit, *including]])
    top = max(top, bottom + 1e-9)

    def height(values: Any) -> Any:
        return np.round(HEIGHT * (top - values) / (top - bottom), 1).tolist()

    paths = []
    for name, low, high in lines:
        known = np.flatnonzero(~np.isnan(low)).tolist()
        joined = np.diff(known, prepend=-math.inf) <= max(1, 2 * BUCKETS / max(len(known), 1) - 2)
        points = zip(known, joined.tolist(), height(low[known]), height(high[known]), strict=True)
        steps = (f"{'L' if joins else 'M'}{x} {start}V{end}" for x, joins, start, end in points)
        paths.append((name, "".join(steps)))
    level = height(limit) if math.isfinite(limit) else None
    lowest, highest = (f"{round(value, 12) + 0.0:.3g}" for value in (bottom, top))
    return Plot(
        title, paths, lowest, highest, level, None if failure is None else failure * BUCKETS, failure is not None
    )
