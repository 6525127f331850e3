"""The collision constraint, for steps as long as those between frames."""

import copy
import math
from typing import Any

from wbik_core.arrays import Array
from wbik_core.collision.scene import CollisionScene
from wbik_core.constraints.self_collision import SelfCollision
from wbik_core.kernels.collision.broad_phase import bound_gaps, make_handle, new_balls
from wbik_core.model.robot import Robot

BACKING = 0.03  # metres by which a step may part a pair


class DiscreteCollision(SelfCollision):
    """Collision rows for the pairs that are near at the start of a step. Call `measure` before each step.

    `SelfCollision` covers all that a step could reach, and shortens the step until it is safe. At a human's speed
    that is nearly every pair, and the robot lags. Here a step may enter a margin, and later steps leave it again.
    """

    preference = True  # as the tasks of a foot do

    def __init__(self, robot: Robot, scene: CollisionScene) -> None:
        super().__init__(gain=math.inf, max_speed=BACKING)
        self.tolerance = math.inf  # a step's status knows only of the shapes as they were before it
        own = new_balls(robot.tree, copy.deepcopy(scene.scene), robot.nq)
        self._balls, groups = make_handle(own), own.scene.groups.copy()
        groups["stop"] = groups["start"]  # so the solver leaves the shapes where `measure` has put them
        self.scene = own.scene._replace(groups=groups)

    def measure(self, q: Array) -> bool:
        """Whether q keeps every margin."""
        return bound_gaps(self._balls, q) > -5e-4

    def bind(self, *_: Any) -> Any:
        return self

    def watch(self, free: Array) -> Any:
        """All its solvers share one scene, so it is its own `CollisionScene`."""
        return self

    def update(self, *_: Any) -> None:
        """Its obstacles never change."""
