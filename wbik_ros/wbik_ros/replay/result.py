"""What a replay found."""

from dataclasses import dataclass
from pathlib import Path

from wbik_ros.replay.checks import CheckResult, LimitCheck
from wbik_ros.replay.options import ReplayOptions
from wbik_ros.replay.trace import Envelope

VERDICTS = {True: "pass", False: "FAIL", None: "info"}


@dataclass
class ReplayResult:
    """A replay's checks, notes and curves."""

    bag: Path
    duration: float  # of the bag, in seconds
    elapsed: float  # seconds that the replay took, from its first tick
    ticks: int
    commands: int  # ticks that sent one
    checks: list[CheckResult]
    notes: list[str]
    events: list[tuple[float, str]]  # the first changes of state, by seconds from the start of the bag
    bounds: list[LimitCheck]
    commanded: Envelope
    expected: Envelope | None
    options: ReplayOptions | None = None

    @property
    def passed(self) -> bool:
        return all(check.passed is not False for check in self.checks)

    def check(self, name: str) -> CheckResult:
        return {check.name: check for check in self.checks}[name]

    def summary(self) -> str:
        lines = [f"{self.bag}: {self.duration:.1f} s, {self.ticks} ticks, {self.commands} with commands"]
        lines += [f"note  {note}" for note in self.notes]
        lines += [f"{VERDICTS[check.passed]}  {check.name}: {check.message}" for check in self.checks]
        verdict = "passed" if self.passed else "FAILED"
        return "\n".join([*lines, f"{verdict}, at {self.duration / self.elapsed:.1f} times real time"])


Result = ReplayResult  # its released name
