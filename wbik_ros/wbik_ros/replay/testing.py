"""Make a bag a test."""

from typing import TYPE_CHECKING, Any

from wbik_core.extras import importing
from wbik_core.files import PathLike

if TYPE_CHECKING:
    from wbik_ros.replay.result import Result


def assert_replay(bag: PathLike, **options: Any) -> "Result":
    """Replay a bag, and fail the test with the summary if a check fails. `options` are the fields of `Options`."""
    __tracebackhide__ = True
    with importing("bags"):
        from wbik_ros.replay.run import replay
    result = replay(bag, **options)
    if not result.passed:
        raise AssertionError(result.summary())
    return result
