"""The clearance along a motion."""

from wbik_core.arrays import Array
from wbik_core.collision.scene import Clearance, CollisionScene
from wbik_core.constraints.self_collision import SelfCollision
from wbik_core.model.robot import Robot


class Nearest:
    """`SelfCollision.clearance` with a scene of its own, whose culling is quickest along a single motion."""

    def __init__(self, robot: Robot, collision: SelfCollision) -> None:
        self._robot, self._collision = robot, collision
        self._scene: CollisionScene | None = None

    def at(self, q: Array) -> Clearance:
        self._scene = self._collision.updated(self._scene or self._collision.new_scene(self._robot), q)
        return self._scene.clearance(q)
