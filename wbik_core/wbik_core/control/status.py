"""What a `Controller` gives back: commands, and its status."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

from wbik_core.arrays import Array
from wbik_core.errors import InputError, WbikError
from wbik_core.solver.step import Step

NOTICE = 2.0  # seconds for which the status tells of an event


class State(IntEnum):
    WAITING = 0  # a joint or the base has not been heard yet
    DISABLED = 1
    ACTIVE = 2
    HOLDING = 3  # enabled, but stopping or stopped


class Command(NamedTuple):
    """One tick's joint positions. They are finite, and inside the position limits."""

    positions: Array  # one for each of the robot's `joint_names`; send those of the commanded joints
    duration: float  # seconds in which to get there
    base_twist: Array | None  # (6,) in the root link's own axes, if the base is commanded


class TickSummary(NamedTuple):
    """The solver's last step, and the contacts and goals that it was made with."""

    step: Step
    contacts: list[str]
    has_goal: list[bool]  # in the order of the solver's tasks
    starts: int  # changes when it starts again from the measured state
    rests: int  # changes when it takes the robot to be at rest, whatever the last commands were


class Notices:
    """Recent events that did not stop the controller; the latest of each kind."""

    def __init__(self) -> None:
        self._posted: dict[str, tuple[str, float]] = {}

    def post(self, kind: str, text: str, now: float) -> None:
        self._posted[kind] = text, now + NOTICE

    def text(self, now: float) -> str:
        if not self._posted:
            return ""
        self._posted = {kind: entry for kind, entry in self._posted.items() if now < entry[1]}
        return "; ".join(text for text, _ in self._posted.values())


class Refusing:
    """A context for checking an input: a `WbikError` is counted, and raised again with `what` named."""

    def __init__(self, what: str, count: Callable[[str], None]) -> None:
        self._what, self._count = what, count

    def __enter__(self) -> None:
        pass

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        if isinstance(error, WbikError):
            self._count(text := f"refused {self._what}: {error}" if self._what else str(error))
            raise InputError(text) from error


class TaskView(NamedTuple):
    """One task in the status."""

    priority: int
    has_goal: bool
    target: Array | None  # a 4x4 pose in the world


class PlanView(NamedTuple):
    """What the controller has planned, in the world."""

    paths: dict[str, Array]  # (n, 3): where the tool of each task with a goal passes, by the task's name
    footsteps: list[Array]  # the 4x4 poses of the soles that have yet to land


@dataclass
class ControlStatus:
    """A controller's state, and its errors, contacts and clearance."""

    state: State
    reason: str
    refused: int
    last_refusal: str
    stale_joints: list[str]
    lagging_joints: list[str] = field(default_factory=list)
    gap: float = 0.0
    step: Step | None = None  # the solver's last, while there are commands
    tasks: dict[str, TaskView] = field(default_factory=dict)
    base: Array | None = None  # the root link's commanded 4x4 pose in the world
    center_of_mass: Array | None = None
    contacts: list[str] = field(default_factory=list)
    support_polygon: list[Array] = field(default_factory=list)  # corners in the world
    clearance: float = math.inf  # between the nearest pair of shapes
    nearest_pair: list[str] = field(default_factory=list)
    blocked: dict[str, list[str]] = field(default_factory=dict)  # the causes, for each stalled task that has a goal
    conflicting_joints: list[str] = field(default_factory=list)  # two sources disagree about them
