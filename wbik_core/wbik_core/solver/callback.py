"""Calls from a kernel back into Python."""

import ctypes
import weakref
from collections.abc import Callable


class Callback:
    """A function that a kernel calls by its address. An exception cannot cross the kernel, so it is kept.

    Args:
        serve: A method that returns why it failed, or nothing. It is held weakly: a cycle would keep a discarded
            solver's arrays until the next full garbage collection.
    """

    def __init__(self, serve: Callable[[], str]) -> None:
        self._serve, self._reason = weakref.WeakMethod(serve), ""
        self.raised: BaseException | None = None
        self._pointer = ctypes.CFUNCTYPE(ctypes.c_int64)(self._call)
        self.address = ctypes.cast(self._pointer, ctypes.c_void_p).value

    def take_failure(self) -> str:
        """Why the last call failed, or nothing. It raises what a call has raised."""
        raised, reason, self.raised, self._reason = self.raised, self._reason, None, ""
        if raised:
            raise raised
        return reason

    def _call(self) -> int:
        try:
            serve = self._serve()
            assert serve
            self._reason = serve()
        except BaseException as error:
            self.raised = error
        return not (self._reason or self.raised)
