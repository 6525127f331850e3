"""Use a bag as a regression test."""

from typing import TYPE_CHECKING, Any

from wbik_core.extras import importing
from wbik_core.files import PathLike

if TYPE_CHECKING:
    from wbik_ros.replay.result import ReplayResult


def assert_replay(bag: PathLike, **options: Any) -> "ReplayResult":
    """Replay a bag, and raise an AssertionError with the summary if a check fails.

    `options` are the fields of `ReplayOptions`.
    """
    __tracebackhide__ = True
    with importing("bags"):
        from wbik_ros.replay.run import replay
    result = replay(bag, **options)
    if not result.passed:
        raise AssertionError(result.summary())
    return result
