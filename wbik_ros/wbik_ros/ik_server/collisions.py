"""The server's collision checking: the obstacles that stand, and a constraint for each margin that is asked for."""

import copy
import threading
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

import wbik_core as wbik
from wbik_core.arrays import Array
from wbik_core.collision.link_rules import LinkRules
from wbik_core.collision.obstacles import Obstacle
from wbik_core.collision.scene import Clearance
from wbik_core.config.build import build_obstacle, rest_configuration
from wbik_core.config.schema import Config
from wbik_core.constraints.self_collision import MAX_OBSTACLES, check_totals
from wbik_core.control.surroundings import PoseOf
from wbik_core.pose.avoidance import bound, rest_on_ground
from wbik_core.transforms import inverse
from wbik_ros.conversions import obstacle_change
from wbik_ros.ik_server.limits import UnsupportedError, WouldWaitError
from wbik_ros.scene.state import SceneState

CACHED_MARGINS = 8  # constraints that are kept; choosing the pairs for one takes up to seconds


class CollisionChecker:
    """One margin's constraint, which holds the obstacles of the query in hand."""

    def __init__(self, robot: wbik.Robot, collision: wbik.SelfCollision) -> None:
        self._robot, self.collision = robot, collision
        self._scene = collision.new_scene(robot)
        self._sources: dict[str, tuple[Obstacle | None, bytes]] = {}  # each obstacle as given, and where its frame was

    def set_obstacles(
        self, changes: dict[str, wbik.ObstacleChange], rules: LinkRules, pose_of: PoseOf, seed: Array
    ) -> None:
        """Only those that differ from the last query's are placed again."""
        collision = self.collision
        for name in collision.obstacles.keys() - changes.keys():
            collision.remove(name)
            del self._sources[name]
        for name, change in changes.items():
            source = change.obstacle, b"".join(pose_of(frame).tobytes() for frame in _frames(change))
            if source != self._sources.get(name):
                collision.add(name, _placed(change, pose_of))
                self._sources[name] = source
        collision.set_link_rules(rules)
        self._scene = collision.updated(self._scene, seed)
        rest_on_ground(self._robot, collision, self._scene.tables, seed)

    def clearance(self, q: Array) -> Clearance:
        """Of the whole robot, so also of pairs that the query could not move."""
        return self._scene.clearance(q)


class CollisionWorld:
    """The obstacles that the server knows, and a `CollisionChecker` for each margin and thread.

    Shapes are fitted at the first query that needs them, so a robot without its meshes is still served.

    Attributes:
        may_wait: If False, a query that would have to wait for that raises a `WouldWaitError`.
        moveit: MoveIt's planning scene, whose objects count beside the server's own obstacles.
        lacks_scene: Says whether move_group has a scene that `moveit` has yet to get.
    """

    def __init__(self, robot: wbik.Robot, config: Config, moveit: SceneState) -> None:
        self._robot, self._config, self.moveit = robot, config, moveit
        self.lacks_scene: Callable[[], bool] = lambda: False
        self._constraints: dict[float, wbik.SelfCollision] = {}  # by margin, with the pairs chosen and no obstacles
        self._lock, self._local, self.may_wait = threading.Lock(), threading.local(), True
        self._obstacles: dict[str, wbik.ObstacleChange] = {}
        for name in config.names("obstacles"):
            obstacle = build_obstacle(config, name)
            try:
                change = wbik.ObstacleChange(name, obstacle, self._default_frame(obstacle))
                self._obstacles = self._with_changes(self._obstacles, [change])
            except wbik.WbikError as error:
                raise wbik.ConfigError(f"obstacles.{name}: {error}") from error

    def update(self, message: Any, pose_of: PoseOf) -> None:
        """Take an ObstacleArray, all of it or none. What it names is fixed where its frame is now."""
        changes = _changes(message.obstacles, message.header)
        for index, change in enumerate(changes):
            if change.obstacle:
                placed = _placed(replace(change, frame=change.frame or self._default_frame(change.obstacle)), pose_of)
                changes[index] = wbik.ObstacleChange(change.name, placed)
        self._obstacles = self._with_changes(self._obstacles, changes)

    def prepare(
        self, seed: Array, pose_of: PoseOf, margin: float = 0.0, messages: Iterable[Any] = ()
    ) -> CollisionChecker:
        """The check for one query, whose Obstacle `messages` are laid over those that stand."""
        if self.lacks_scene():
            raise UnsupportedError("move_group has not given its planning scene yet")
        if not (self.may_wait or self.moveit.is_quick()):
            raise WouldWaitError
        pose_of = cache(pose_of)
        of_scene, problems = self.moveit.obstacles(pose_of)
        if problems:
            raise UnsupportedError(f"the planning scene cannot be checked: {problems[0]}")
        obstacles = self._with_changes(of_scene | self._obstacles, _changes(messages, None))
        check = self._checker(margin or self._config["collision.margin"])
        check.set_obstacles(obstacles, self.moveit.rules, pose_of, seed)
        return check

    def _default_frame(self, obstacle: Obstacle) -> str:
        """The frame that the controller takes an obstacle's pose to be in, if none is named."""
        return obstacle.attached_to or str(self._config["world_frame"])

    def _checker(self, margin: float) -> CollisionChecker:
        checkers = vars(self._local).setdefault("checkers", {})
        if margin not in checkers:
            _remember(checkers, margin, CollisionChecker(self._robot, copy.copy(self._constraint(margin))))
        return checkers[margin]  # type: ignore[no-any-return]

    def _constraint(self, margin: float) -> wbik.SelfCollision:
        if constraint := self._constraints.get(margin):
            return constraint
        if not self.may_wait:
            raise WouldWaitError
        with self._lock:
            if margin not in self._constraints:
                _remember(self._constraints, margin, self._new_constraint(margin))
            return self._constraints[margin]

    def _new_constraint(self, margin: float) -> wbik.SelfCollision:
        robot, config, file = self._robot, self._config, self._config["collision.shapes"]
        try:
            shapes = wbik.CollisionShapes.load(file) if file else wbik.CollisionShapes.fit(robot)
            if missing := [warning for warning in shapes.warnings if "is missing" in warning]:
                raise wbik.ModelError(f"{missing[0]}; see the parameters package_dirs and collision.shapes")
            collision = wbik.SelfCollision(
                margin=margin,
                shapes=shapes,
                ignore=[pair.split() for pair in config["collision.ignore"] or ()],
                reference=rest_configuration(config, robot) if config.under("rest_posture") else None,
            )
            return bound(robot, collision)
        except (wbik.ModelError, wbik.ConfigError) as error:
            raise UnsupportedError(f"this server cannot check collisions: {error}") from error

    def _with_changes(
        self, obstacles: dict[str, wbik.ObstacleChange], changes: list[wbik.ObstacleChange]
    ) -> dict[str, wbik.ObstacleChange]:
        obstacles = dict(obstacles)
        for change in changes:
            if change.obstacle:
                self._robot.frame(change.obstacle.attached_to or self._robot.root_link)
                obstacles[change.name] = change
            elif change.name:
                obstacles.pop(change.name, None)
            else:
                obstacles.clear()
        check_totals([change.obstacle for change in obstacles.values() if change.obstacle])
        return obstacles


def _remember(kept: dict[float, Any], margin: float, value: Any) -> None:
    if len(kept) >= CACHED_MARGINS:
        del kept[next(iter(kept))]
    kept[margin] = value


def _changes(messages: Iterable[Any], header: Any) -> list[wbik.ObstacleChange]:
    changes: list[wbik.ObstacleChange] = []
    for message in messages:
        try:
            if len(changes) > 2 * MAX_OBSTACLES:
                raise wbik.InputError(f"a message may make at most {2 * MAX_OBSTACLES} changes")
            changes.append(obstacle_change(message, header or message.header))
        except wbik.WbikError as error:
            raise wbik.InputError(f"the obstacle {message.name!r}: {error}") from error
    return changes


def _frames(change: wbik.ObstacleChange) -> tuple[str, ...]:
    """Those whose poses place an obstacle."""
    holder = change.obstacle.attached_to if change.obstacle else None
    return () if change.frame in ("", holder) else (change.frame, holder or "")


def _placed(change: wbik.ObstacleChange, pose_of: PoseOf) -> Obstacle:
    """The obstacle with its pose in the model frame, or in the link that holds it."""
    obstacle = change.obstacle
    assert obstacle
    if not _frames(change):
        return obstacle
    holder = inverse(pose_of(obstacle.attached_to)) if obstacle.attached_to else np.eye(4)
    return obstacle.at(holder @ pose_of(change.frame) @ obstacle.pose)
