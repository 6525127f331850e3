"""A controller's moving from place to place: walking, and going to where the hands' goals are in reach."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from wbik_core.arrays import Array
from wbik_core.control.reaching import Reaching
from wbik_core.control.settings import ControlSettings
from wbik_core.control.status import Notices
from wbik_core.control.task_set import TaskSet
from wbik_core.control.walking import Walking
from wbik_core.control.world import World
from wbik_core.errors import ConfigError, InputError
from wbik_core.solver.solver import Solver
from wbik_core.solver.step import Step
from wbik_core.transforms import as_finite, as_offset, as_vector
from wbik_core.walking.footsteps import Footstep, checked_footsteps, spatial

LEVEL = 0.1  # radians by which a goal or a footstep may be tilted


class Locomotion:
    """`Walking` and `Reaching`, as far as the settings turn them on. Orders arrive in any frame."""

    def __init__(self, solver: Solver, settings: ControlSettings, tasks: TaskSet, world: World) -> None:
        base, self._world = settings.base, world
        if settings.walking.enabled and len(base.feet) != 2:
            raise ConfigError("walking needs two links in base.feet")
        if base.move_to_reach and not (settings.walking.enabled or (base.commanded and solver.robot.base == "planar")):
            raise ConfigError("base.move_to_reach needs walking.enabled, or a planar base that is commanded")
        self._walking = Walking(solver, settings, tasks, world) if settings.walking.enabled else None
        self._reaching = Reaching(solver, tasks, world, self._walking) if base.move_to_reach else None
        self._parts = [each for each in (self._reaching, self._walking) if each]

    @property
    def stepping(self) -> bool:
        """Whether a walk is under way, which must be finished before the robot can stop."""
        return self._walking is not None and self._walking.stepping

    @property
    def busy(self) -> bool:
        return bool((self._walking and self._walking.busy) or (self._reaching and self._reaching.text))

    @property
    def text(self) -> str:
        return (self._reaching and self._reaching.text) or (self._walking and self._walking.text) or ""

    @property
    def shares(self) -> Array | None:
        """Each foot's share of the weight, during a walk."""
        pattern = self._walking.walker.pattern if self._walking else None
        return pattern.shares if pattern and self.stepping else None

    @property
    def footsteps(self) -> list[Footstep]:
        """Those that are planned and have not landed, in the model frame."""
        pattern = self._walking.walker.pattern if self._walking else None
        return list(pattern.steps) if pattern and self.stepping else []

    def warm_up(self, q: Array) -> None:
        if self._walking:
            self._walking.walker.warm_up()
        if self._reaching:
            self._reaching.warm_up(q)

    def restart(self) -> None:
        for each in self._parts:
            each.restart()

    def walk_at(self, now: float, velocity: ArrayLike) -> None:
        self._walker().walk_at(now, velocity := as_vector(velocity, 3, "vx vy yaw_rate"))
        self._leave_goals(bool(velocity.any()))

    def walk_to(self, q: Array, now: float, goal: ArrayLike, frame: str) -> None:
        walking = self._walker()
        numbers = as_finite(goal, "its pose")
        pose = spatial(numbers) if numbers.shape == (3,) else as_offset(numbers, "its pose")
        walking.walk_to(q, level(self._world.pose_of(frame.removeprefix("/"), q, now) @ pose))
        self._leave_goals()

    def walk_along(self, q: Array, now: float, footsteps: Iterable[Footstep], frame: str) -> None:
        walking, origin = self._walker(), self._world.to_model @ self._world.pose_of(frame.removeprefix("/"), q, now)
        steps = [Footstep.at(each.side, level(origin @ each.pose())) for each in checked_footsteps(footsteps)]
        walking.walk_along(q, steps)
        self._leave_goals()

    def stop(self, *, frozen: bool = False) -> None:
        """Drop the orders. With `frozen` the controller itself is stopping, and keeps the goals for later."""
        if self._walking:
            self._walking.stop(frozen=frozen)
        if self._reaching and frozen:
            self._reaching.restart()
        self._leave_goals(not frozen)

    def step(self, q: Array, last: Step | None, now: float, notices: Notices) -> Step | None:
        """The step from q while the robot goes somewhere, else None."""
        for each in self._parts:
            if step := each.step(q, last, now, notices):
                return step
        return None

    def finish_step(self, q: Array, now: float, notices: Notices) -> Step | None:
        """The next step towards a stop on both feet, if a walk is under way."""
        return self._walking.step(q, None, now, notices) if self._walking and self.stepping else None

    def _walker(self) -> Walking:
        if self._walking is None:
            raise InputError("walking is off; set walking.enabled")
        return self._walking

    def _leave_goals(self, leaves: bool = True) -> None:
        if self._reaching and leaves:
            self._reaching.leave_goals()


def level(pose: Array) -> Array:
    """The same 4x4 pose, if it is level."""
    if pose[2, 2] < np.cos(LEVEL):
        raise InputError(f"its z axis must be vertical, within {LEVEL} rad")
    return pose
