"""Containers that refuse changes, and that still copy and pickle."""

import dataclasses
import hashlib
from collections.abc import Mapping
from typing import Any, NoReturn, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from wbik_core.arrays import Array

Key = TypeVar("Key")
Value = TypeVar("Value")


class FrozenDict(dict[Key, Value]):
    """A dict that cannot be changed. Unlike a mapping proxy, it pickles and converts to JSON."""

    def _refuse(self, *args: Any, **options: Any) -> NoReturn:
        raise TypeError("a robot's model cannot be changed in place; use dict(...) for a copy")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse  # type: ignore[assignment]

    def __reduce__(self) -> tuple[Any, ...]:
        return FrozenDict, (dict(self),)


def read_only(values: ArrayLike, dtype: Any = np.float64) -> Array:
    """A copy of an array that cannot be written to."""
    array = np.array(values, dtype=dtype, order="C")
    array.flags.writeable = False
    return array


class FrozenRecord:
    """Base of frozen dataclasses whose array, list and dict fields are frozen too, in copies as well."""

    def __post_init__(self) -> None:
        for name, value in list(vars(self).items()):
            object.__setattr__(self, name, _frozen(value))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(getattr(self, field.name) for field in dataclasses.fields(self))  # type: ignore[arg-type]


def _frozen(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return read_only(value, value.dtype)
    if isinstance(value, dict):
        return FrozenDict({key: _frozen(item) for key, item in value.items()})
    return tuple(value) if isinstance(value, list) else value


def content_hash(value: Any) -> str:
    """A hash of nested records, containers, arrays, numbers and strings that is the same in every process.

    Numbers are rounded to 1e-12. Dataclass fields with `compare=False` do not count.
    """
    return hashlib.sha256(repr(_canonical(value)).encode()).hexdigest()[:32]


def _canonical(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return hashlib.sha256((value.astype("<f8").round(12) + 0.0).tobytes()).hexdigest()
    if dataclasses.is_dataclass(value):
        return [_canonical(getattr(value, field.name)) for field in dataclasses.fields(value) if field.compare]
    if isinstance(value, Mapping):
        return _canonical(list(value.items()))
    if isinstance(value, set | frozenset):
        return sorted(map(_canonical, value))
    if isinstance(value, list | tuple):
        return list(map(_canonical, value))
    return round(float(value), 12) + 0.0 if isinstance(value, int | float) else value
