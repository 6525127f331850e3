"""Lists and dicts that refuse edits, for what a collision constraint reports of its shapes and pairs."""

from typing import Any, NoReturn

import numpy as np


def _refuse(*_: Any, **__: Any) -> NoReturn:
    raise TypeError("this is what a collision constraint has found, and is read-only")


class _ReadOnlyList(list[Any]):
    __setitem__ = __delitem__ = __iadd__ = __imul__ = _refuse
    append = extend = insert = remove = pop = clear = sort = reverse = _refuse

    def __reduce__(self) -> Any:
        return list, (list(self),)


class _ReadOnlyDict(dict[Any, Any]):
    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> Any:
        return dict, (dict(self),)


def read_only(value: Any) -> Any:
    """A copy of nested lists, dicts and arrays that refuses edits. Its own copies are plain again."""
    if isinstance(value, np.ndarray):
        (value := value.copy()).flags.writeable = False
    if isinstance(value, dict):
        return _ReadOnlyDict({key: read_only(each) for key, each in value.items()})
    return _ReadOnlyList(map(read_only, value)) if isinstance(value, list) else value
