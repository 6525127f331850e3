"""Replay a bag from start to end."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from wbik_core.control.controller import Controller
from wbik_core.control.status import ControlStatus, State
from wbik_core.errors import InputError
from wbik_core.files import PathLike
from wbik_ros.bags.reader import Bag
from wbik_ros.bags.writer import writing_bag
from wbik_ros.replay.checks import CheckResult, ReplayChecks
from wbik_ros.replay.expect import CommandComparison
from wbik_ros.replay.options import ReplayOptions
from wbik_ros.replay.player import BagPlayer, ReplayTick
from wbik_ros.replay.reports import write_html, write_junit
from wbik_ros.replay.result import ReplayResult
from wbik_ros.replay.setup import ReplaySetup
from wbik_ros.replay.trace import TickBlock, TickCollector

MAX_EVENTS = 200
CLEARANCE_EVERY = 50  # ticks between looks at the clearance, when no limit is set on it

Progress = Callable[[float, float], object]  # takes the seconds of the bag that are done, and their total


def replay(bag: PathLike, *, progress: Progress | None = None, **options: Any) -> ReplayResult:
    """Replay a bag with the fields of `ReplayOptions`. Bad input raises a `WbikError` and writes nothing."""
    chosen = ReplayOptions(**options)
    _check_destinations(bag, chosen)
    with ExitStack() as stack:
        setup = ReplaySetup(stack.enter_context(Bag(bag)), chosen)
        comparison = CommandComparison(stack.enter_context(Bag(chosen.expect)), setup) if chosen.expect else None
        output = None
        if chosen.output:
            from wbik_ros.replay.output import OutputBag  # the only part that needs ROS's own message classes

            output = OutputBag(stack.enter_context(writing_bag(chosen.output)), setup)
        result = _play(setup, comparison, output, progress)
        if chosen.junit:
            write_junit(result, chosen.junit)
        if chosen.report:
            write_html(result, chosen.report)
    return result


class StatusHistory:
    """Samples the status as the node publishes it, and keeps what a reader will ask about."""

    def __init__(self, controller: Controller, start: int, rate: float) -> None:
        self._controller, self._start, self._period = controller, start, round(1e9 / rate)
        self.events: list[tuple[float, str]] = []
        self.last_state: tuple[State, str] | None = None
        self.first_hold = self.first_lag = ""
        self._due = 0

    def sample(self, tick: ReplayTick) -> ControlStatus | None:
        state, at = (self._controller.state, self._controller.reason), (tick.time - self._start) * 1e-9
        if state == self.last_state and tick.time < self._due:
            return None
        if state != self.last_state and len(self.events) < MAX_EVENTS:
            self.events.append((at, ": ".join(dict.fromkeys(filter(None, (state[0].name.lower(), state[1]))))))
        self.last_state, self._due = state, tick.time + self._period
        status = self._controller.status(tick.now)
        if status.state is State.HOLDING:
            self.first_hold = self.first_hold or f"the controller held, first at {at:.3f} s: {status.reason}"
        elif status.lagging_joints:
            self.first_lag = self.first_lag or f"the measurements held the commands back, first at {at:.3f} s"
        return status


def _play(
    setup: ReplaySetup, comparison: CommandComparison | None, output: Any, progress: Progress | None
) -> ReplayResult:
    bag, controller = setup.bag, setup.controller
    collector = TickCollector(
        controller, bag.start, clearance_every=CLEARANCE_EVERY if setup.options.min_clearance is None else 1
    )
    history = StatusHistory(controller, bag.start, setup.config["status_rate"] if output else 2.0)
    checks = ReplayChecks(setup, collector)
    controller.warm_up(libraries=False)
    player, began, ticks, commands = BagPlayer(setup), time.perf_counter(), 0, 0

    def check_block(block: TickBlock | None) -> None:
        if block is None:
            return
        checks.add(block)
        if comparison:
            comparison.add(block)
        if progress:
            progress(float(block.time[-1]), bag.duration)

    for tick in player.ticks():
        ticks, commands = ticks + 1, commands + (tick.command is not None)
        status = history.sample(tick)
        if output and tick.command:
            output.add_command(tick, tick.command)
        if output and status:
            output.add_status(tick, status, ticks)
        check_block(collector.add(tick))
    check_block(collector.flush())

    notes = [*setup.notes, *filter(None, [history.first_hold])]
    if history.first_lag and not setup.options.simulate:
        notes.append(f"{history.first_lag}; --simulate has a robot follow them instead")
    if player.first_refusal:
        at, what = (player.first_refusal[0] - bag.start) * 1e-9, player.first_refusal[1]
        notes.append(f"{controller.refused} inputs were refused, first at {at:.3f} s: {what}")
    if not commands:
        raise InputError("; ".join([f"the controller never ran: {controller.reason}", *bag.damage, *notes]))
    if not comparison:
        notes.append("the commands were compared with nothing, since no expected bag was given")
    results = [CheckResult("whole bag", not bag.damage, "; ".join(bag.damage) or "it was read to its end")]
    results += filter(None, (bound.result() for bound in checks.bounds))
    results += [comparison.result()] if comparison else []
    return ReplayResult(
        bag=bag.path,
        duration=bag.duration,
        elapsed=time.perf_counter() - began,
        ticks=ticks,
        commands=commands,
        checks=results,
        notes=notes,
        events=history.events,
        bounds=[comparison.bound, *checks.bounds] if comparison else checks.bounds,
        commanded=checks.commands,
        expected=comparison.expected if comparison else None,
        options=setup.options,
    )


def _check_destinations(bag: PathLike, options: ReplayOptions) -> None:
    """Refuse at once what would fail, or destroy an input, at the end of a long run."""
    sources = (bag, options.expect, options.config, options.urdf)
    taken = [Path(path).resolve() for path in sources if isinstance(path, str | Path)]
    for given in filter(None, (options.output, options.junit, options.report)):
        path = Path(given).resolve()
        if any(path.is_relative_to(other) for other in taken):
            raise InputError(f"cannot write {given}: it is, or is inside, another file or bag of this replay")
        if path.is_dir() and given is not options.output:
            raise InputError(f"cannot write {given}: it is a folder")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"cannot write {given}: {error.strerror}") from error
        taken.append(path)
