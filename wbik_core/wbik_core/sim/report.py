"""What happened when a motion was played in physics, and the verdict."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from wbik_core.arrays import Array
from wbik_core.motion.motion import Motion


class TrialFigure(NamedTuple):
    label: str
    unit: str  # as it is printed
    scale: float  # from the stored unit to that one
    warning: float = np.inf
    fault: float = np.inf


FIGURES = {
    "joint_error": TrialFigure("joint error", "mrad", 1e3, 0.2, 0.6),
    "base_error": TrialFigure("base position error", "mm", 1e3),
    "base_drift": TrialFigure("base drift", "% of the path", 100, 0.15, 0.3),
    "tilt_error": TrialFigure("tilt error", "mrad", 1e3, 0.15),
    "slip": TrialFigure("slip", "mm in one contact", 1e3, 0.02, 0.1),
    "torque_share": TrialFigure("torque", "% of its limit", 100),
    "saturation": TrialFigure("at an effort limit", "s on end", 1, 0.5),
    "object_error": TrialFigure("object error", "mm", 1e3, 0.1, 0.25),
}


@dataclass(eq=False)
class SimulationReport:
    """What `simulate_motion` measured. Its frames are the motion's, then those of the hold; a fall ends them.

    Attributes:
        motion: The simulated configurations and object poses, with the scene.
        figures: (frames,) for each of `FIGURES`, in SI units or as shares.
        causes: For each figure, the joint or the link that gives each frame its value.
        torques: (frames, joints).
        fell_at: Seconds from the first frame, or None.
        notes: What was played, and what was left out.
    """

    motion: Motion
    figures: dict[str, Array]
    causes: dict[str, list[str]]
    torques: Array
    fell_at: float | None
    notes: list[str]

    @property
    def q(self) -> Array:
        return self.motion.q

    @property
    def passed(self) -> bool:
        return not self.faults

    @property
    def faults(self) -> list[str]:
        if self.fell_at is not None:
            return [f"it falls at {self.fell_at:.2f} s"]
        return [self._worst(name) for name, figure in FIGURES.items() if self.figures[name].max() > figure.fault]

    @property
    def warnings(self) -> list[str]:
        """None after a fall, which puts every figure past its limit."""
        over = [name for name, each in FIGURES.items() if each.warning < self.figures[name].max() <= each.fault]
        return [self._worst(name) for name in over if self.fell_at is None]

    def summary(self) -> dict[str, Any]:
        """All but the motion and the torques, as JSON can hold it."""
        frames = {name: int(values.argmax()) for name, values in self.figures.items()}
        return {
            "passed": self.passed,
            "fell_at": self.fell_at,
            "frames": len(self.q),
            "fps": self.motion.fps,
            "worst": {
                name: {"value": float(self.figures[name][frame]), "frame": frame, "cause": self.causes[name][frame]}
                for name, frame in frames.items()
            },
            "faults": self.faults,
            "warnings": self.warnings,
            "notes": self.notes,
            "figures": {name: values.tolist() for name, values in self.figures.items()},
        }

    def __str__(self) -> str:
        rows = [("", "median", "worst", "", "at", "")]
        for name, figure in FIGURES.items():
            values, frame = figure.scale * self.figures[name], int(self.figures[name].argmax())
            if values.any():
                numbers = f"{np.median(values):.1f}", f"{values[frame]:.1f}"
                when = f"{frame / self.motion.fps:.2f} s"
                rows.append((figure.label, *numbers, figure.unit, when, self.causes[name][frame]))
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows] + [""]
        for title, texts in (("fault", self.faults), ("warning", self.warnings), ("note", self.notes)):
            lines += [f"{title}: {text}" for text in texts]
        seconds = (len(self.q) - 1) / self.motion.fps
        return "\n".join([*lines, f"The motion {'passes' if self.passed else 'fails'}: {seconds:.1f} s simulated."])

    def _worst(self, name: str) -> str:
        figure, frame = FIGURES[name], int(self.figures[name].argmax())
        value, cause = figure.scale * self.figures[name][frame], self.causes[name][frame]
        where = f" ({cause})" if cause else ""
        return f"{figure.label}: {value:.1f} {figure.unit} at {frame / self.motion.fps:.2f} s{where}"
