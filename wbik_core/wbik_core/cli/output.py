"""Tables and JSON, as several commands print them."""

import json
import math
from collections.abc import Iterable, Sequence
from typing import Any

from wbik_core.arrays import Array
from wbik_core.transforms import quaternion_of


def pose_fields(pose: Array) -> dict[str, list[float]]:
    return {"position": pose[:3, 3].tolist(), "quaternion": quaternion_of(pose).tolist()}


def finite_or_none(value: float) -> float | None:
    """JSON has no infinity."""
    return float(value) if math.isfinite(value) else None


def fixed(value: float) -> str:
    """Six decimals, and no negative zero."""
    return f"{round(value, 6) + 0.0: .6f}"


def print_json(content: Any) -> None:
    print(json.dumps(content, indent=2, allow_nan=False))


def print_table(rows: Iterable[Sequence[str]], indent: str = "") -> None:
    table = list(rows)
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for row in table:
        print(indent + "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())
