"""The server's defaults and limits."""

from dataclasses import dataclass

from builtin_interfaces.msg import Duration

from wbik_core.errors import InputError, WbikError
from wbik_ros.conversions import seconds

MAX_TARGETS = 32
MAX_CONSTRAINTS = 100
MAX_FK_LINKS = 10_000
BATCH_TIMEOUT = 0.005  # for each query of a batch on a chain, unless the request says otherwise


class UnsupportedError(WbikError):
    """The request makes sense, and the server cannot honour it."""


class BusyError(UnsupportedError):
    """Too many slow requests are waiting."""


class WouldWaitError(Exception):
    """The request needs something that takes long to prepare, and was given a scene that may not wait."""


@dataclass(frozen=True, kw_only=True)
class RequestLimits:
    """The server's default and longest timeouts, and its limits on batches and on slow requests."""

    default_timeout: float = 0.05
    max_timeout: float = 5.0
    max_batch_size: int = 100_000
    max_batch_time: float = 10.0
    batch_threads: int = 1
    workers: int = 2
    max_queue: int = 64

    def timeout(self, asked: Duration, default: float | None = None) -> float:
        """A request's timeout in seconds: the default for zero, and never more than the cap."""
        if seconds(asked) < 0:
            raise InputError("the timeout is negative")
        return min(seconds(asked) or default or self.default_timeout, self.max_timeout)
