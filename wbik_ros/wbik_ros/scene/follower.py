"""Keep a controller's obstacles those of a planning scene. The node and a replay both do it through this."""

from contextlib import suppress
from functools import cache, partial
from typing import Any
from weakref import WeakKeyDictionary

from wbik_core.control.controller import Controller
from wbik_core.control.surroundings import ObstacleChange
from wbik_core.errors import InputError, WbikError
from wbik_ros.scene.shapes import Shape
from wbik_ros.scene.state import SceneState
from wbik_ros.scene.updates import Operation, SceneUpdate, read_scene

TOPIC = "monitored_planning_scene"


class SceneFollower:
    """Gives a controller what changes in a planning scene.

    Attributes:
        placed: The obstacles that the controller has from it.
        waiting: Whether there are changes whose frame is not known yet. Call `place` until it is.
    """

    def __init__(self, controller: Controller) -> None:
        world_frame = controller.settings.world_frame
        self._controller, self._state = controller, SceneState(controller.robot, world_frame, world_frame)
        self.placed: dict[str, ObstacleChange] = {}
        self.waiting = False

    def take_message(self, now: float, message: Any) -> None:
        self.take(now, read_scene(message))

    def take(self, now: float, update: SceneUpdate) -> None:
        """Take all of a message that is good, and then raise a `WbikError` for the first part that is not."""
        pose_of = cache(partial(self._controller.pose_of, now, joints=update.joints))
        self._state, problems = self._state.updated(update, pose_of)
        self.place(now, *problems)

    def place(self, now: float, *problems: str) -> None:
        """Hand the changes over, unless a frame that they need is not known."""
        controller, scene = self._controller, self._state
        pose_of, self.waiting = cache(partial(controller.pose_of, now)), True
        try:
            for frame in {
                controller.robot.root_link,
                *(each.frame for each in scene.world.values() if not each.problem),
            }:
                pose_of(frame)
        except WbikError as error:
            controller.notify(now, "scene", f"the planning scene is not in effect: {error}")
        else:
            self.waiting, (obstacles, unchecked) = False, scene.obstacles(pose_of)
            changes = [ObstacleChange(name) for name in self.placed if name not in obstacles]
            changes += [change for name, change in obstacles.items() if change is not self.placed.get(name)]
            controller.set_obstacles(now, changes)
            assert controller.solver.collision
            controller.solver.collision.set_link_rules(scene.rules)
            self.placed, problems = obstacles, (*problems, *unchecked)
        if problems:
            with controller.refusing("a part of the planning scene"):
                raise InputError(problems[0])


class ShapePreparer:
    """Makes the obstacles that each message will need, which takes seconds for a large mesh. Any thread may do that."""

    def __init__(self) -> None:
        self._names = WeakKeyDictionary[Shape, set[str]]()  # of the objects that have had a shape; "" if one was held

    def prepare(self, update: SceneUpdate) -> None:
        """A message that attaches or detaches an object by its name needs the shapes that earlier ones gave it."""
        needed = [(shape, False) for shape in update.octomap.shapes] if update.octomap else []
        for each in (*update.state.attached, *update.objects):
            name, shapes, held = each.object.name, each.object.shapes, each.link is not None
            if held and not shapes:
                shapes = tuple(shape for shape, names in self._names.items() if name in names)
                held = each.operation != Operation.REMOVE
            for shape in shapes:
                self._names.setdefault(shape, set()).update((name, "") if held else (name,))
                needed.append((shape, held))
        for shape, held in needed:
            with suppress(WbikError):  # it is told when the object is placed
                shape.obstacle(held)
