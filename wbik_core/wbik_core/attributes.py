"""Attributes that either take effect or refuse, whether they are assigned or edited in place."""

import math
from collections.abc import Callable, Iterable, Mapping
from numbers import Real
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from wbik_core.errors import InputError

Check = Callable[[Any, str], Any]  # (value, what a message calls it) -> the value to store, or an InputError
C = TypeVar("C", bound=type)


class Configurable:
    """An object with `Setting`s.

    Attributes:
        revision: Counts the changes to its settings.
    """

    revision = 0

    def _label(self) -> str:
        """What a message calls this object."""
        return type(self).__name__

    def _apply(self) -> None:
        """Check the settings against each other and put them into effect. If it raises, the change is undone."""


class Setting:
    """A checked attribute of a `Configurable`. It has no `__get__`, so reading it costs nothing."""

    def __init__(self, check: Check) -> None:
        self._check = check

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    if TYPE_CHECKING:

        def __get__(self, instance: Any, owner: type | None = None) -> Any: ...

    def __set__(self, instance: Configurable, value: Any) -> None:
        name, stored = self._name, instance.__dict__
        value = self._check(value, f"{instance._label()}: {name}")
        if name not in stored:
            stored[name] = value
        elif not (
            isinstance(value, int | float | str | tuple) and type(value) is type(stored[name]) and value == stored[name]
        ):
            old, stored[name] = stored[name], value
            try:
                instance._apply()
            except BaseException:
                stored[name] = old
                raise
            instance.revision += 1


class ContainerSetting(Setting):
    """A `Setting` that may hold an array, which is read-only, or a dict, whose edits are assignments."""

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else guarded(instance.__dict__[self._name], instance, self._name)


class _AttributeDict(dict[Any, Any]):
    """A copy of a dict attribute. Editing it assigns the attribute, which may refuse."""

    def __init__(self, items: Mapping[Any, Any], owner: Any, name: str) -> None:
        super().__init__(items)
        self._owner, self._name = owner, name

    def __reduce__(self) -> Any:
        return dict, (dict(self),)


def _assigning(method: str) -> Callable[..., Any]:
    def edit(self: _AttributeDict, *arguments: Any, **keywords: Any) -> Any:
        edited = dict(self)
        result = getattr(edited, method)(*arguments, **keywords)
        setattr(self._owner, self._name, edited)
        getattr(dict, method)(self, *arguments, **keywords)
        return self if result is edited else result

    return edit


for _method in ("__setitem__", "__delitem__", "__ior__", "clear", "pop", "popitem", "setdefault", "update"):
    setattr(_AttributeDict, _method, _assigning(_method))


def guarded(value: Any, owner: Any, name: str) -> Any:
    """The value of an attribute, in a form in which an edit in place cannot go unnoticed."""
    if isinstance(value, np.ndarray):
        value.flags.writeable = False
    return _AttributeDict(value, owner, name) if type(value) is dict else value


class Fixed:
    """An attribute that only the constructor sets, or that is only an argument of it."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    if TYPE_CHECKING:

        def __get__(self, instance: Any, owner: type | None = None) -> Any: ...

    def __set__(self, instance: Any, value: Any) -> None:
        if self._name in instance.__dict__:
            raise AttributeError(f"{self._name} is fixed when a {type(instance).__name__} is made; make another")
        instance.__dict__[self._name] = value


def refusing(reason: str, names: Iterable[str]) -> Callable[[C], C]:
    """A class decorator for names that look like attributes and are none: reading or assigning one gives `reason`."""

    def refusal(name: str) -> property:
        def refuse(instance: Any, *_: Any) -> Any:
            raise AttributeError(f"a {type(instance).__name__} has no attribute {name!r}: {reason}")

        return property(refuse, refuse)

    def decorate(cls: C) -> C:
        for name in names:
            setattr(cls, name, refusal(name))
        return cls

    return decorate


def requiring(wanted: str, valid: Callable[[Any], Any]) -> Setting:
    """A setting whose values pass a test. `wanted` says which do."""

    def check(value: Any, what: str) -> Any:
        if not valid(value):
            raise InputError(f"{what} must be {wanted}, not {value!r}")
        return value

    return Setting(check)


def number_setting(low: float, high: float = math.inf) -> Setting:
    wanted = f"from {low:g} to {high:g}" if high < math.inf else "zero or more" if low == 0 else f"{low:g} or more"
    return requiring(wanted, lambda value: isinstance(value, float | Real) and low <= float(value) <= high)


def positive_setting(*, finite: bool = False) -> Setting:
    return requiring(
        "above zero",
        lambda value: isinstance(value, float | Real) and float(value) > 0 and not (finite and math.isinf(value)),
    )


def flag_setting() -> Setting:
    return requiring("True or False", lambda value: isinstance(value, bool | np.bool_))


def as_names(value: str | Iterable[str], what: str) -> tuple[str, ...]:
    """Several names, or one."""
    names = tuple(value) if isinstance(value, Iterable) and not isinstance(value, str) else (value,)
    if not all(isinstance(name, str) for name in names):
        raise InputError(f"{what} must be names, not {value!r}")
    return names


def optional(check: Check) -> Check:
    return lambda value, what: None if value is None else check(value, what)
