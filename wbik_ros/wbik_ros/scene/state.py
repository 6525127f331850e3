"""A planning scene as it stands, and what each message does to it."""

import copy
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from wbik_core.arrays import Array
from wbik_core.collision.link_rules import NO_RULES, LinkRules
from wbik_core.control.surroundings import ObstacleChange, PoseOf
from wbik_core.errors import InputError, UnknownNameError, WbikError
from wbik_core.model.robot import Robot
from wbik_core.transforms import inverse
from wbik_ros.scene.matrix import CollisionMatrix
from wbik_ros.scene.objects import SceneObject
from wbik_ros.scene.updates import OCTOMAP, ObjectUpdate, Operation, SceneUpdate, StateUpdate, noting

MAX_OBJECTS = 10_000  # ten times what can be checked, so that a scene which was too large can recover
ON_PLANE = 0.1  # metres within which the root link's origin does not show on which side of a plane the robot is


class SceneState:
    """The objects, the matrix and the padding. Each change gives a new one, so any thread may keep and read one.

    A `pose_of` argument gives the poses of links and of frames outside the robot, all in any one frame.

    Args:
        frame: The planning frame, until a message shows it.
        world_frame: Objects stay in this frame or in the planning frame. Any other is looked up once.
    """

    def __init__(self, robot: Robot, frame: str, world_frame: str) -> None:
        self.robot, self.frame, self._world_frame = robot, frame, world_frame
        self.world: dict[str, SceneObject] = {}
        self.attached: dict[str, SceneObject] = {}
        self.frames: dict[str, Array] = {}
        self.matrix, self.rules = CollisionMatrix(), NO_RULES

    def updated(self, update: SceneUpdate, pose_of: PoseOf) -> tuple["SceneState", list[str]]:
        """The scene after a message, and what was wrong in it. As in MoveIt, a bad part does not stop the others."""
        scene, problems = self._copy(), list(update.problems)
        if update.frame and update.frame != scene.frame:
            scene.frame, scene.frames = update.frame, {}
        scene.frames |= update.frames
        scene.attached = {} if update.state.replaces else scene.attached
        for each in update.state.attached:
            with noting(problems, f"the attached object {each.object.name!r}"):
                scene._change_attached(each, pose_of)
        if update.matrix is not None and update.matrix != scene.matrix:
            allowed, checked = update.matrix.link_pairs(self.robot.link_names)
            scene.matrix, scene.rules = update.matrix, replace(scene.rules, allowed=allowed, checked=checked)
        with noting(problems, "the links"):
            scene.rules = _grown(scene.rules, update)
        scene.world = scene.world if update.is_diff else {}
        for each in update.objects:
            with noting(problems, f"the object {each.object.name!r}"):
                scene._change_world(each, pose_of)
        if update.octomap:
            scene.world.pop(OCTOMAP, None)
            if update.octomap.shapes or update.octomap.problem:
                with noting(problems, "the octomap"):
                    scene._put(scene._fixed(update.octomap, pose_of))
        for old, new in ((self.world, scene.world), (self.attached, scene.attached)):
            for name, kept in old.items():  # with its obstacles, so that a message which repeats it changes nothing
                if new.get(name, kept) is not kept and new[name].content == kept.content:
                    new[name] = kept
        return scene, problems

    def for_request(self, state: StateUpdate, pose_of: PoseOf) -> "SceneState":
        """The scene with a request's attached objects. One that it removes is gone. Raises a `WbikError`."""
        if not state.attached and not (state.replaces and self.attached):
            return self
        scene, problems = self._copy(), list[str]()
        scene.attached = {} if state.replaces else scene.attached
        for each in state.attached:
            with noting(problems, f"the attached object {each.object.name!r}"):
                if each.operation == Operation.REMOVE:
                    scene._take_off(each)
                else:
                    scene._change_attached(each, pose_of, lone_shape_is_origin=False)
            if problems:
                raise InputError(problems[0])
        return scene

    def find_frame(self, name: str) -> tuple[str, Array] | None:
        """An object's frame, a subframe "object/name" or a fixed frame: the frame that it is in, and its pose there."""
        owner, _, subframe = name.rpartition("/")
        for objects in (self.attached, self.world):
            if name in objects and not objects[name].problem:
                return objects[name].frame, objects[name].pose
            if owner in objects and subframe in objects[owner].subframes and not objects[owner].problem:
                return objects[owner].frame, objects[owner].pose @ objects[owner].subframes[subframe]
        return (self.frame, self.frames[name]) if name in self.frames else None

    def is_quick(self) -> bool:
        """Whether `obstacles` has no mesh or octomap left to prepare."""
        return all(shape.is_quick(each.held) for each in self._objects() for shape in each.shapes)

    def obstacles(self, pose_of: PoseOf) -> tuple[dict[str, ObstacleChange], list[str]]:
        """The obstacles by name, and a problem for each object that has none."""
        found, problems, links, is_behind = {}, list[str](), self.robot.link_names, partial(self._is_behind, pose_of)
        for each in self._objects():
            touching = self.matrix.touching(each.name, links)
            if each.held:
                allowed = {*self.matrix.touching(each.name, [*self.world, *self.attached])}
                allowed |= self.attached.keys() & each.touch_links
                others = [other for other in self._objects() if other.name in allowed]
                touching += (*each.touch_links, *(name for other in others for name in other.obstacle_names))
            try:
                for change in each.obstacles(touching, is_behind):
                    found[change.name] = change
            except WbikError as error:
                problems.append(f"the object {each.name!r}: {error}")
        return found, problems

    def _objects(self) -> Iterator[SceneObject]:
        yield from self.world.values()
        yield from self.attached.values()

    def _copy(self) -> "SceneState":
        scene = copy.copy(self)
        scene.world, scene.attached, scene.frames = dict(self.world), dict(self.attached), dict(self.frames)
        return scene

    def _change_world(self, update: ObjectUpdate, pose_of: PoseOf) -> None:
        given, old = _not_reserved(update.object), self.world.get(update.object.name)
        if update.operation in (Operation.ADD, Operation.APPEND):
            if not (given.shapes or given.problem):
                raise InputError("it has no shapes")
            if old and update.operation == Operation.APPEND:
                return self._put(_joined(old, self._moved(given, old.frame, pose_of)))
            self.world.pop(given.name, None)
            self._put(self._fixed(_around_lone_shape(given), pose_of))
        elif update.operation == Operation.REMOVE and (old or not given.name):
            for name in [given.name] if given.name else self.world.keys() - {OCTOMAP}:
                del self.world[name]
                self.matrix = self.matrix.without(name)
        elif update.operation == Operation.MOVE and old:
            if len(given.shape_poses) not in (0, len(old.shapes)):
                raise InputError(f"a move takes no poses of shapes, or one for each of its {len(old.shapes)}")
            moved = replace(old, frame=given.frame, pose=given.pose, shape_poses=given.shape_poses or old.shape_poses)
            self._put(self._fixed(replace(moved, problem=given.problem if old.shapes else old.problem), pose_of))
        else:
            known = update.operation in (Operation.REMOVE, Operation.MOVE)
            raise InputError("it is not in the world" if known else f"unknown operation {update.operation}")

    def _change_attached(self, update: ObjectUpdate, pose_of: PoseOf, lone_shape_is_origin: bool = True) -> None:
        given, link, old = _not_reserved(update.object), update.link or "", self.attached.get(update.object.name)
        if update.operation == Operation.REMOVE:
            for each in self._take_off(update):
                if each.name not in self.world:
                    self.world[each.name] = self._fixed(replace(each, held=False, touch_links=()), pose_of)
            return
        if update.operation not in (Operation.ADD, Operation.APPEND):
            raise InputError("it can only be added, appended to or removed")
        if link not in self.robot.description.links:
            unknown = str(UnknownNameError("link", link, self.robot.link_names))
            return self._put(SceneObject(given.name, link, held=True, problem=unknown))
        if given.shapes or given.problem:
            given = _around_lone_shape(given) if lone_shape_is_origin else given
        elif update.operation == Operation.ADD and given.name in self.world:
            given = replace(self.world[given.name], touch_links=given.touch_links)
        else:
            raise InputError("it has no shapes, and is not in the world")
        held = replace(self._moved(given, link, pose_of), held=True)
        self.world.pop(given.name, None)
        self._put(_joined(replace(old, frame=link), held) if old and update.operation == Operation.APPEND else held)

    def _take_off(self, update: ObjectUpdate) -> list[SceneObject]:
        """Remove one attached object; with no name, those of a link; with neither, all. Returns them."""
        name, link = update.object.name, update.link
        chosen = [each for each in self.attached.values() if name in ("", each.name) and link in ("", each.frame)]
        if name and not chosen:
            raise InputError(f"it is not attached to {link}" if link else "it is not attached")
        return [self.attached.pop(each.name) for each in chosen]

    def _put(self, placed: SceneObject) -> None:
        """One with a problem is kept too, so that nothing is called free of collisions without it."""
        objects = self.attached if placed.held else self.world
        if len(objects) >= MAX_OBJECTS and placed.name not in objects:
            raise InputError(f"a scene holds at most {MAX_OBJECTS} objects")
        objects[placed.name] = placed
        if placed.problem:
            raise InputError(placed.problem)

    def _fixed(self, given: SceneObject, pose_of: PoseOf) -> SceneObject:
        return given if given.frame == self._world_frame else self._moved(given, self.frame, pose_of)

    def _moved(self, given: SceneObject, frame: str, pose_of: PoseOf) -> SceneObject:
        """An object where it is now, with its pose in another frame."""
        try:
            parent, pose = self._resolve(given.frame or self.frame, pose_of)
            if parent != frame:
                pose = inverse(pose_of(frame)) @ pose_of(parent) @ pose
        except WbikError as error:
            return replace(given, problem=given.problem or str(error))
        return replace(given, frame=frame, pose=pose @ given.pose)

    def _resolve(self, frame: str, pose_of: PoseOf) -> tuple[str, Array]:
        """`find_frame` for any frame. A fixed frame is only a copy of TF's, so it counts where TF has none."""
        if frame in (self.frame, self._world_frame) or frame in self.robot.description.links:
            return frame, np.eye(4)
        found = self.find_frame(frame)
        if found and found[1] is self.frames.get(frame):
            try:
                pose_of(frame)
            except WbikError:
                return found
            found = None
        return found or (frame, np.eye(4))

    def _is_behind(self, pose_of: PoseOf, frame: str, plane: Array) -> bool:
        robot = self.robot
        heights = (inverse(pose_of(frame) @ plane) @ pose_of(robot.root_link))[2]  # of points in the root link
        if abs(heights[3]) > ON_PLANE:
            return bool(heights[3] < 0)
        middle = robot.frame_positions([robot.configuration()], robot.link_names)[0].mean(axis=0)
        return bool(heights @ [*middle, 1.0] < 0)


def _grown(rules: LinkRules, update: SceneUpdate) -> LinkRules:
    """With a message's padding and scale. Links that it does not name keep theirs."""
    padding = {link: value for link, value in {**rules.padding, **update.padding}.items() if value != 0}
    scale = {link: value for link, value in {**rules.scale, **update.scale}.items() if value != 1}
    return rules if (padding, scale) == (rules.padding, rules.scale) else replace(rules, padding=padding, scale=scale)


def _not_reserved(given: SceneObject) -> SceneObject:
    if given.name == OCTOMAP:
        raise InputError("that name is reserved")
    return given


def _around_lone_shape(given: SceneObject) -> SceneObject:
    """MoveIt takes the pose of an object's only shape for the object's, if that has none. A move then replaces it."""
    if len(given.shapes) == 1 and np.array_equal(given.pose, np.eye(4)):
        return replace(given, pose=given.shape_poses[0], shape_poses=(given.pose,))
    return given


def _joined(old: SceneObject, more: SceneObject) -> SceneObject:
    """An object with the shapes, subframes and touch links of another, which is in the same frame."""
    if old.problem or more.problem:
        return SceneObject(old.name, old.frame, held=old.held, problem=old.problem or more.problem)
    into = inverse(old.pose) @ more.pose
    return replace(
        old,
        shapes=old.shapes + more.shapes,
        shape_poses=(*old.shape_poses, *(into @ pose for pose in more.shape_poses)),
        subframes={**old.subframes, **{name: into @ pose for name, pose in more.subframes.items()}},
        touch_links=tuple(dict.fromkeys(old.touch_links + more.touch_links)),
    )
