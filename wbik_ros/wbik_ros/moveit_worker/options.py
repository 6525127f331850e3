"""A group's entries of kinematics.yaml, as the pose solver's options."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from wbik_core.errors import InputError
from wbik_core.pose.options import Options


def read_options(entries: Mapping[str, Any]) -> Options:
    """Entries that are None keep their defaults. The values are checked when a search is made of them."""
    given = {name: _typed(value) for name, value in entries.items() if value is not None and name != "tips"}
    if given.get("free_axis") is True:  # ROS reads an unquoted y as yes
        given["free_axis"] = "y"
    only = given.pop("position_only_ik", False)
    if only not in (True, False):
        raise InputError(f"position_only_ik must be true or false, not {only!r}")
    return Options(position_only=bool(only)).updated(given)


def _typed(value: Any) -> Any:
    """Launch files read kinematics.yaml with PyYAML, to which `1e-3` is a string."""
    if not isinstance(value, str):
        return value
    with suppress(ValueError):
        return int(value) if value.isdecimal() else float(value)
    return {"true": True, "false": False}.get(value.lower(), value.lower())
