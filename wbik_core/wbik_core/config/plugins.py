"""Find a user's task or constraint class by import path or entry point.

Importing runs code, so only names from the user's own parameters come here, and never any from a bag or a message.
"""

import pkgutil
from collections.abc import Collection
from importlib.metadata import entry_points
from typing import TypeVar

from wbik_core.errors import ConfigError, suggestion

T = TypeVar("T")


def check_type_name(key: str, name: str, group: str, built_in: Collection[str]) -> None:
    """Raise unless the name is an import path, or that of an entry point in `wbik.<group>`. It imports nothing."""
    if not _is_path(name) and name not in (installed := entry_points(group=f"wbik.{group}").names):
        known = [*built_in, *sorted(installed)]
        raise ConfigError(
            f"{key} must be one of {', '.join(known)}, or a class as package.module:Class, "
            f"not {name!r}{suggestion(name, known)}"
        )


def load_class(name: str, group: str, base: type[T]) -> type[T]:
    """The subclass of `base` that a checked name stands for."""
    try:
        found = pkgutil.resolve_name(name) if _is_path(name) else entry_points(group=f"wbik.{group}")[name].load()
    except Exception as error:  # a user's module can raise anything
        raise ConfigError(f"cannot import {name}: {type(error).__name__}: {error}") from error
    if not (isinstance(found, type) and issubclass(found, base)):
        raise ConfigError(f"{name} is not a subclass of wbik.{base.__name__}")
    return found


def _is_path(name: str) -> bool:
    return "." in name or ":" in name
