"""What a replay can be asked to do. The command line has an option for each field."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from wbik_core.errors import InputError
from wbik_core.files import PathLike

PerTask = float | Mapping[str, float]  # one number for each task while it has a goal, or some by name


@dataclass(frozen=True, kw_only=True)
class ReplayOptions:
    """A replay's inputs, checks and outputs."""

    config: PathLike | Mapping[str, Any]
    parameters: Mapping[str, Any] = field(default_factory=dict)  # these override the config
    urdf: PathLike | None = None
    node: str = "wbik"
    remap: Mapping[str, str] = field(default_factory=dict)
    simulate: bool = False
    lag: float = 0.01
    regular_ticks: bool = False

    expect: PathLike | None = None
    tolerance: float = 1e-3
    time_tolerance: float = 0.0
    max_error: PerTask | None = None
    max_angular_error: PerTask | None = None
    settle: float = 0.0
    max_slip: float = 1e-3
    min_clearance: float | None = None

    output: PathLike | None = None
    junit: PathLike | None = None
    report: PathLike | None = None

    def __post_init__(self) -> None:
        for name in ("lag", "tolerance", "time_tolerance", "max_error", "max_angular_error", "settle", "max_slip"):
            given = getattr(self, name)
            for value in given.values() if isinstance(given, Mapping) else [given]:
                if value is not None and not 0 <= value < math.inf:
                    raise InputError(f"{name} must be a finite number, zero or more, not {value}")
        if self.time_tolerance > 10:
            raise InputError(f"time_tolerance must be at most 10 seconds, not {self.time_tolerance}")
        if not math.isfinite(self.min_clearance or 0):
            raise InputError(f"min_clearance must be a finite number, not {self.min_clearance}")


Options = ReplayOptions  # its released name
