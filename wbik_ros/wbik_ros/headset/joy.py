"""What a `Joy` message's buttons and axes mean."""

from collections.abc import Iterator
from typing import Any

from wbik_core.config.parameter import Parameter
from wbik_core.config.schema import Config
from wbik_core.errors import InputError
from wbik_core.retarget.teleop.recording import Reading

STICK = ("forward", "sideways", "turn")


def _index(default: int, description: str) -> Parameter:
    return Parameter("integer", default, f"{description}; -1 for none.", -1, 255)


JOY = {
    "joy.left_clutch": _index(4, "The button that engages the left hand while it is held"),
    "joy.right_clutch": _index(5, "The same for the right hand"),
    "joy.left_trigger": _index(-1, "The axis that closes the left gripper, from 0 to 1"),
    "joy.right_trigger": _index(-1, "The same for the right gripper"),
    "joy.forward": _index(1, "The axis that moves the robot forwards"),
    "joy.sideways": _index(0, "The axis that moves it to its left"),
    "joy.turn": _index(3, "The axis that turns it anticlockwise"),
}


class JoyReader:
    """Turns `Joy` messages into readings. A clutch is read when its button changes, so a service can work it too."""

    def __init__(self, config: Config, sides: list[str]) -> None:
        self._indices, self._held = config.under("joy"), dict.fromkeys(sides, False)

    def readings(self, now: float, message: Any) -> Iterator[Reading]:
        """A message with no axes at all, or no buttons, says nothing about those."""
        for side in self._held:
            if message.buttons and (held := bool(self._read(message.buttons, f"{side}_clutch"))) != self._held[side]:
                self._held[side] = held
                yield Reading(now, "clutch", side, held)
        for side in self._held:
            if message.axes and self._indices[f"{side}_trigger"] >= 0:
                yield Reading(now, "trigger", side, self._read(message.axes, f"{side}_trigger"))
        if message.axes:
            yield Reading(now, "stick", "", [self._read(message.axes, name) for name in STICK])

    def release(self, now: float) -> list[Reading]:
        """Let go of the buttons, as when the joystick falls silent."""
        held, self._held = self._held, dict.fromkeys(self._held, False)
        return [Reading(now, "clutch", side, False) for side in held if held[side]]

    def _read(self, values: Any, name: str) -> float:
        if (index := self._indices[name]) >= len(values):
            raise InputError(f"joy.{name} is {index}, but the Joy message has only {len(values)} of those")
        return float(values[index]) if index >= 0 else 0.0
