"""Every refusal that wbik makes is one of these exceptions."""

from collections.abc import Iterable
from difflib import get_close_matches


class WbikError(Exception):
    """Base class of all refusals."""


class ModelError(WbikError):
    """A robot description cannot be used; the message names the element."""


class ConfigError(WbikError):
    """A setting is missing, misspelt or out of range."""


class InputError(WbikError, ValueError):
    """A value has the wrong shape, is not finite, or is out of range."""


class UnknownNameError(WbikError, LookupError):
    """A joint, link, task or the like does not exist. Carries `kind`, `name` and `known`."""

    def __init__(self, kind: str, name: object, known: Iterable[str]) -> None:
        self.kind, self.name, self.known = kind, name, list(known)
        super().__init__(kind, name, self.known)

    def __str__(self) -> str:
        listed = ", ".join(self.known[:60]) + (", ..." if len(self.known) > 60 else "")
        return f"unknown {self.kind} {self.name!r}{suggestion(self.name, self.known)} (known: {listed or 'none'})"


def suggestion(name: object, known: Iterable[str]) -> str:
    """Return "; did you mean ...?" for the nearest known name, or nothing if none is near."""
    by_lower = {candidate.lower(): candidate for candidate in known}
    close = get_close_matches(str(name).lower()[:200], by_lower, n=1)
    return f"; did you mean {by_lower[close[0]]!r}?" if close else ""
