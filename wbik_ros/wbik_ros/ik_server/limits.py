"""The server's defaults and limits, which keep one request from holding up the next for long."""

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


@dataclass(frozen=True, kw_only=True)
class RequestLimits:
    """The server's default and longest timeouts, and its limits on a batch."""

    default_timeout: float = 0.05
    max_timeout: float = 5.0
    max_batch_size: int = 100_000
    max_batch_time: float = 10.0
    batch_threads: int = 1

    def timeout(self, asked: Duration, default: float | None = None) -> float:
        """A request's timeout in seconds: the default for zero, and never more than the cap."""
        if seconds(asked) < 0:
            raise InputError("the timeout is negative")
        return min(seconds(asked) or default or self.default_timeout, self.max_timeout)
