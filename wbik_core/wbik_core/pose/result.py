"""What single-shot queries return."""

from dataclasses import dataclass
from enum import Enum

from wbik_core.arrays import Array
from wbik_core.motion.timing import TimedPath


class Cause(str, Enum):
    """The likely reason for a failure."""

    OUT_OF_REACH = "out_of_reach"  # no joint values would do, even without limits
    JOINT_LIMITS = "joint_limits"
    MAX_DISTANCE = "max_distance"  # there is a solution, further from the seed, or from a path's line, than was allowed
    COLLISION = "collision"  # solutions were found, and none could be moved clear
    CONSTRAINT = "constraint"  # the same for a constraint other than collision
    REJECTED = "rejected"  # solutions were found, and `accept` refused them all
    TIMEOUT = "timeout"  # there is a solution, which the search did not get to


@dataclass(slots=True, eq=False)
class PoseResult:
    """The answer to one query. It is true if `q` may be used: a solution, or an approximation that was asked for."""

    success: bool  # every target is within its tolerances and every moved joint within its limits
    q: Array  # the whole robot; after a failure, the best attempt
    names: tuple[str, ...]  # the tips, or the tasks
    position_errors: list[float]  # metres, one for each of `names`
    orientation_errors: list[float]  # radians
    attempts: int
    iterations: int
    timed_out: bool  # the clock ended the search, so the same query may give another answer next time
    approximate: bool = False
    cause: Cause | None = None
    limiting_joints: tuple[str, ...] = ()
    message: str = "solved"

    def __bool__(self) -> bool:
        return self.success or self.approximate

    @property
    def position_error(self) -> float:
        """The largest of `position_errors`."""
        return max(self.position_errors)

    @property
    def orientation_error(self) -> float:
        """The largest of `orientation_errors`."""
        return max(self.orientation_errors)

    @property
    def errors(self) -> dict[str, tuple[float, float]]:
        """Each target's distance and angle from its goal, by name."""
        return dict(zip(self.names, zip(self.position_errors, self.orientation_errors, strict=True), strict=True))


@dataclass(slots=True, eq=False)
class BatchResult:
    """The answers to n queries, as arrays."""

    success: Array  # (n,) of bool
    q: Array  # (n, nq); a row that failed holds its best attempt
    position_errors: Array  # (n, tips)
    orientation_errors: Array  # (n, tips)
    attempts: Array  # (n,)
    iterations: Array  # (n,)
    timed_out: Array  # (n,) of bool


@dataclass(slots=True, eq=False)
class PathResult:
    """A path in joint space, as far as it could be followed. It is true if that is to the end."""

    q: Array  # (poses reached, nq)
    position_errors: Array  # (poses reached, tips)
    orientation_errors: Array
    failure: PoseResult | None  # the best attempt at the pose where the path breaks, and why
    times: Array | None = None  # (poses reached,) when `timed` passes each of them
    timed: TimedPath | None = None  # if a `dt` was given

    def __bool__(self) -> bool:
        return self.success

    @property
    def success(self) -> bool:
        return self.failure is None

    @property
    def broken_at(self) -> int | None:
        """The index of the first pose that cannot be reached from the one before it."""
        return None if self.failure is None else len(self.q)
