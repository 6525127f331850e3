"""The collision constraint, for steps as long as those between the frames of a clip."""

import copy
import math

from numpy.typing import ArrayLike

from wbik_core.arrays import Array
from wbik_core.collision.scene import Clearance, CollisionScene
from wbik_core.constraints.self_collision import SelfCollision, pairs_key
from wbik_core.errors import InputError
from wbik_core.model.robot import Robot

MAX_SEPARATION = 0.03  # metres by which one step may part a pair
TOLERANCE = 5e-4  # metres


class DiscreteCollision(SelfCollision):
    """Collision rows for the pairs that are near at the start of a step. Call `measure` before each step.

    `SelfCollision` covers all that a step could reach, and shortens the step until it is safe. At a human's speed
    that is nearly every pair, and the robot lags. Here a step may enter a margin, and later steps leave it again.

    Args:
        scene: Its pairs, margins and first obstacles. It takes a copy, which all its solvers share.
    """

    preference = True

    def __init__(self, robot: Robot, scene: CollisionScene) -> None:
        super().__init__(margin=scene.margin, gain=math.inf, max_speed=MAX_SEPARATION)
        self.tolerance = math.inf  # a step's status knows only of the shapes as they were before it
        self._scene = copy.copy(scene)
        self._scene.tables.discrete[0] = True
        self._robot, self._obstacles, self._pairs = robot, dict(scene.obstacles), {pairs_key(robot): scene.pairs}
        self._measured, self._rules = self.revision, scene.rules

    def __copy__(self) -> "DiscreteCollision":
        twin = super().__copy__()
        twin._scene = copy.copy(self._scene)
        return twin

    def clearance(self, q: ArrayLike, robot: Robot | None = None) -> Clearance:
        self.measure(q := self._bound().checked(q))
        return self._scene.clearance(q)

    def measure(self, q: Array) -> bool:
        """Place the links and the obstacles for a step from q. Returns whether q keeps every margin."""
        if self._measured != self.revision:
            self._scene.update(self._obstacles, q)
            self._measured = self.revision
        return self._scene.depth(q) < TOLERANCE

    def bind(self, robot: Robot, q: ArrayLike | None = None) -> "DiscreteCollision":
        if pairs_key(robot) not in self._pairs:
            raise InputError("a discrete collision constraint serves only the robot that it was made with")
        return self

    def new_scene(self, robot: Robot, free: Array | None = None) -> CollisionScene:
        """The one that `measure` places."""
        return self._scene
