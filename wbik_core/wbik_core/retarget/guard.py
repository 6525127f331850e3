"""The collision constraint, for steps as long as those between frames."""

import copy
import math
from typing import Any

from wbik_core.constraints.self_collision import SelfCollision
from wbik_core.kernels.broad_phase import Balls, bound_gaps, make_handle
from wbik_core.kernels.jit import Array

BACKING = 0.03  # metres by which a step may part a pair


class Guard(SelfCollision):
    """Gives a step rows only for the pairs that are near at its start; `look` must find them before each step.

    A controller's constraint watches all that a step could reach, and shortens the step until it is safe.
    At a human's speed that is nearly every pair, and the robot lags. Here a step may cut into a margin,
    and the frame is mended afterwards.
    """

    yields = True  # as the tasks of a foot do

    def __init__(self, balls: Balls) -> None:
        super().__init__(gain=math.inf, max_speed=BACKING)
        self.tolerance = math.inf  # a step's status knows only of the shapes as they were before it
        own = copy.deepcopy(balls)
        self._balls, groups = make_handle(own), own.scene.groups.copy()
        groups["stop"] = groups["start"]  # so the solver leaves the shapes where `look` has put them
        self.scene = own.scene._replace(groups=groups)

    def look(self, q: Array) -> bool:
        """Whether q keeps every margin."""
        return bound_gaps(self._balls, q) > -5e-4

    def bind(self, *_: Any) -> Any:
        return self

    def watch(self, free: Array) -> Any:
        """All its solvers share one scene, so it is its own `Watch`."""
        return self

    def update(self, *_: Any) -> None:
        """Its obstacles never change."""
