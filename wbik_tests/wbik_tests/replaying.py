"""A short recording of an arm, and the replay command to run on it."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from wbik_ros.replay.cli import main
from wbik_tests.bags import START, Entry, circling, shipped, write_bag

SECONDS, TICKS = 3.0, 301
COMMANDS, GOALS, STATES = "/arm_controller/joint_trajectory", "/wbik/goals/hand", "/joint_states"


def arm_config() -> dict[str, Any]:
    values = shipped("panda") | {"rate": 100}
    return {key: value for key, value in values.items() if not key.startswith(("collision.", "obstacles."))}


@cache
def arm_run() -> tuple[Entry, ...]:
    return tuple(circling(SECONDS, arm_config(), commands=True))


def at(seconds: float) -> int:
    return START + round(seconds * 1e9)


class ReplayOutcome(NamedTuple):
    code: int
    text: str  # all that it printed


class Desk:
    """A folder with the arm's config in it. `printed` returns what has been written to stdout and stderr."""

    def __init__(self, folder: Path, printed: Callable[[], tuple[str, str]]) -> None:
        self.folder, self.config, self._printed = folder, folder / "arm.yaml", printed
        self.config.write_text(yaml.safe_dump({"/**/wbik": {"ros__parameters": arm_config()}}, sort_keys=False))

    def bag(self, name: str = "bag", change: Callable[[str, int, Any], Entry | None] = lambda *entry: entry) -> Path:
        """The recording, with each entry passed through `change`. None drops it."""
        return write_bag(self.folder / name, filter(None, (change(*entry) for entry in arm_run())))

    def run(self, *arguments: object) -> ReplayOutcome:
        return ReplayOutcome(main(list(map(str, arguments))), "".join(self._printed()))

    def replay(self, bag: Path, *arguments: object) -> ReplayOutcome:
        return self.run(bag, "--config", self.config, *arguments)
