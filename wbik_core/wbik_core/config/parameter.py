"""A declared parameter, and reading a value for it."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from wbik_core.errors import ConfigError, suggestion

_TRUTH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_EXPONENT = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+")


@dataclass(frozen=True)
class Parameter:
    kind: str  # "number", "integer", "bool", "text", "numbers", "names" or "any"
    default: Any  # None leaves it to the class that takes it
    description: str
    low: float = -math.inf
    high: float = math.inf
    choices: Sequence[str] = ()

    @property
    def allowed(self) -> str:
        """The choices or the range, in words; empty if anything of its kind will do."""
        if self.choices:
            return f"one of {', '.join(self.choices)}"
        if math.isfinite(self.high):
            return f"from {self.low:g} to {self.high:g}"
        return f"at least {self.low:g}" if math.isfinite(self.low) else ""

    def read(self, key: str, value: Any) -> Any:
        """The value as its kind. YAML's own guess at the type does not matter: `200`, `200.0` and `2e2` agree."""
        try:
            result = self._convert(value)
        except (TypeError, ValueError, KeyError, OverflowError):
            wanted = {"bool": "true or false", "numbers": "a list of numbers", "names": "a list of names"}
            is_word = self.kind == "text" and isinstance(value, bool)
            hint = "; ROS reads a bare y, n, on or off as a boolean, so put it in quotes" if is_word else ""
            raise ConfigError(f"{key} must be {wanted.get(self.kind, self.kind)}, not {value!r}{hint}") from None
        if self.choices and result not in self.choices:
            raise ConfigError(f"{key} must be {self.allowed}, not {value!r}{suggestion(value, self.choices)}")
        if self.kind in ("number", "integer") and not self.low <= result <= self.high:
            raise ConfigError(f"{key} must be {self.allowed or 'a number'}, not {value!r}")
        return result

    def _convert(self, value: Any) -> Any:
        if self.kind == "any":
            return _plain(value)
        if self.kind == "bool":
            return _TRUTH[str(value).strip().lower()]
        if isinstance(value, bool | Mapping) or (self.kind == "text" and not isinstance(value, str)):
            raise TypeError
        if self.kind == "text":
            return value.strip().lower() if self.choices else value.strip()
        if self.kind == "names":
            return [name.strip() for name in ([value] if isinstance(value, str) else map(str.__str__, value)) if name]
        if self.kind == "numbers":
            return [float(entry) for entry in (value.split() if isinstance(value, str) else value)]
        number = float(value)
        if self.kind == "integer" and number != int(number):
            raise ValueError
        return int(number) if self.kind == "integer" else number


def _plain(value: Any) -> Any:
    """A value as ROS reads it from a file. YAML alone takes `1e-3` for text."""
    if isinstance(value, str):
        return (
            float(value) if re.fullmatch(r"[-+]?[\d.]*\d[\d.]*[eE][-+]?\d+", value) and value.count(".") < 2 else value
        )
    return [_plain(entry) for entry in value] if isinstance(value, list | tuple) else value


def number(default: float | None, description: str, low: float = -math.inf, high: float = math.inf) -> Parameter:
    return Parameter("number", default, description, low, high)


def positive(default: float | None, description: str) -> Parameter:
    return number(default, description, 1e-9)


def flag(default: bool | None, description: str) -> Parameter:
    return Parameter("bool", default, description)


def text(default: str | None, description: str, *choices: str) -> Parameter:
    return Parameter("text", default, description, choices=choices)


def names(description: str) -> Parameter:
    return Parameter("names", None, description)


def numbers(description: str) -> Parameter:
    return Parameter("numbers", None, description)
