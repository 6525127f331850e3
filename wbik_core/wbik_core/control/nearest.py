"""The clearance along a motion."""

import numpy as np

from wbik_core.arrays import Array
from wbik_core.collision.scene import Clearance, CollisionScene
from wbik_core.constraints.self_collision import SelfCollision
from wbik_core.model.robot import Robot


class Nearest:
    """`SelfCollision.clearance` with a watch of its own, which is quickest while it follows a single motion."""

    def __init__(self, robot: Robot, collision: SelfCollision) -> None:
        self._robot, self._collision = robot, collision
        self._watch: CollisionScene | None = None

    def at(self, q: Array) -> Clearance:
        self._watch = self._watch or self._collision.watch(np.ones(self._robot.nv, bool))
        self._watch.update(self._collision.obstacles, q)
        return self._watch.clearance(q)
