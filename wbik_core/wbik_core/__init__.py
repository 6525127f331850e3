"""Whole-body inverse kinematics with strict priorities.

The public names are listed in `__init__.pyi`. Each is imported on first use, so that a program which only
solves does not wait for the libraries of planning, playback and simulation.
"""

import ast
from importlib import import_module
from pathlib import Path
from typing import Any

_MODULES = {
    alias.name: str(statement.module)
    for statement in ast.parse(Path(__file__).with_suffix(".pyi").read_bytes()).body
    if isinstance(statement, ast.ImportFrom)
    for alias in statement.names
}
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        globals()[name] = getattr(import_module(_MODULES[name]), name)
    else:  # such as `wbik_core.transforms`, which importing the public names makes an attribute
        for module in _MODULES.values():
            if module.split(".")[1] == name:
                import_module(module)
    if name not in globals():
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
