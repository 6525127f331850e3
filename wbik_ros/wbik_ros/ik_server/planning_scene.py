"""The robot's latest state, and a request's joints and frames relative to it."""

import copy
import math
from collections.abc import Callable
from contextlib import suppress

import numpy as np
from sensor_msgs.msg import JointState

from wbik_core.arrays import Array
from wbik_core.config.build import build_constraints, rest_configuration
from wbik_core.config.schema import Config
from wbik_core.control.surroundings import PoseOf
from wbik_core.errors import InputError, WbikError
from wbik_core.model.locate import resolve
from wbik_core.model.robot import Robot
from wbik_core.pose.learned.model import LearnedModel
from wbik_msgs.msg import ObstacleArray
from wbik_ros.ik_server.collisions import CollisionWorld
from wbik_ros.scene.state import SceneState
from wbik_ros.scene.updates import SceneUpdate, StateUpdate

Locator = Callable[[Array], Array]  # a configuration -> a frame's pose in the model frame


class FrameError(WbikError):
    """A frame is neither the model frame, nor a link, nor known to TF or the planning scene."""


class PlanningScene:
    """The robot's latest state, its constraints and the obstacles around it.

    Args:
        robot: The model.
        config: The model's parameters. The root link stands in `world_frame` as TF has it, and until then at
            the origin. That is the model frame of a floating or planar base; that of a fixed base is its root link.
        lookup: Gives a frame's newest pose in the model frame, or raises a `WbikError`.
    """

    def __init__(self, robot: Robot, config: Config, lookup: Callable[[str], Array]) -> None:
        self.robot, self._world, self._lookup = robot, config["world_frame"], lookup
        self.frame: str = robot.root_link if robot.base == "fixed" else self._world
        paths = config.values.get("learned_models") or ()
        self.models = tuple(LearnedModel.load(resolve(path, robot.package_dirs), robot) for path in paths)
        self.collisions = CollisionWorld(robot, config, SceneState(robot, self.frame, self._world))
        self.constraints = tuple(build_constraints(config, robot))
        self._indices = {name: robot.joint_start + index for index, name in enumerate(robot.joint_names)}
        self._latest, self._heard = rest_configuration(config, robot), set[str]()

    def snapshot(self, *, may_wait: bool = True) -> "PlanningScene":
        """A copy for one request, which later messages do not change. Any one thread may use it."""
        scene = copy.copy(self)
        scene._latest, scene.collisions = self._latest.copy(), copy.copy(self.collisions)
        scene.collisions.may_wait = may_wait
        return scene

    def update_joints(self, message: JointState) -> None:
        """Merge a reading by name. Publishers also send other robots' joints, and NaN for what they lack."""
        if len(message.name) == len(message.position):
            for name, position in zip(message.name, message.position, strict=True):
                if name in self._indices and math.isfinite(position):
                    self._latest[self._indices[name]] = position
                    self._heard.add(name)

    def update_scene(self, update: SceneUpdate) -> list[str]:
        """Take a PlanningScene, and return what was wrong in it. Its joints stand in for those that are not heard."""
        q = self.state(JointState(), None)
        for name in update.joints.keys() & self._indices.keys():
            q[self._indices[name]] = update.joints[name]
            if name not in self._heard:
                self._latest[self._indices[name]] = update.joints[name]
        self.collisions.moveit, problems = self.collisions.moveit.updated(update, lambda frame: self._locator(frame)(q))
        return problems

    def holding(self, state: StateUpdate, q: Array) -> "PlanningScene":
        """The scene for a request with these attached objects, whose robot is at q."""
        moveit = self.collisions.moveit.for_request(state, lambda frame: self._locator(frame)(q))
        if moveit is self.collisions.moveit:
            return self
        scene = self.snapshot(may_wait=self.collisions.may_wait)
        scene.collisions.moveit = moveit
        return scene

    def carrier(self, name: str) -> tuple[str, Array]:
        """The link that holds an attached object or its subframe, and the pose in that. Any other name is its own."""
        links, found = self.robot.description.links, self.collisions.moveit.find_frame(name)
        held = {name, name.rpartition("/")[0]} & self.collisions.moveit.attached.keys()
        return found if found and held and name not in links else (name, np.eye(4))

    def update_obstacles(self, message: ObstacleArray) -> None:
        self.collisions.update(message, self.poses_at(self.state(JointState(), None)))

    def state(self, joints: JointState, base_pose: Array | None, *, over: Array | None = None) -> Array:
        """The latest configuration, or `over`, with a request's joints and base laid over it."""
        robot, q = self.robot, (self._latest if over is None else over).copy()
        if len(joints.name) != len(joints.position):
            raise InputError(f"the state has {len(joints.name)} joint names and {len(joints.position)} positions")
        for name, position in zip(joints.name, joints.position, strict=True):
            if (index := self.index(name)) is not None:
                if not math.isfinite(position):
                    raise InputError(f"the position of {name!r} is not finite")
                q[index] = position
        if base_pose is not None:
            robot.set_base_pose(q, base_pose)
            if np.abs(robot.frame_pose(q, robot.root_link) - base_pose).max() > 1e-6:
                raise InputError(f"a {robot.base} base cannot take this pose; see the server's parameter base.type")
        elif robot.base != "fixed" and over is None:
            with suppress(WbikError):
                robot.set_base_pose(q, self._lookup(robot.root_link))
        return q

    def index(self, joint: str) -> int | None:
        """A joint's place in a configuration; None for one that is fixed or follows another."""
        if joint not in self.robot.description.joints:
            self.robot.joint_index(joint)
        return self._indices.get(joint)

    def locator(self, frame: str) -> Locator:
        """Where a frame is. One that TF does not have may be an object of the planning scene, or a subframe."""
        try:
            return self._locator(frame)
        except FrameError:
            if not (found := self.collisions.moveit.find_frame(frame.removeprefix("/"))):
                raise
        parent, pose = self._locator(found[0]), found[1]
        return lambda q: parent(q) @ pose

    def _locator(self, frame: str) -> Locator:
        """A link follows the configuration, and a TF frame is looked up once, now."""
        frame = frame.removeprefix("/")
        if frame in ("", self.frame):
            return lambda q: np.eye(4)
        if frame in self.robot.description.links:
            return lambda q: self.robot.frame_pose(q, frame)
        try:
            pose = self._lookup(frame)
        except WbikError as error:
            if frame != self._world:
                raise FrameError(f"{frame!r} is no link of the robot, and TF cannot place it: {error}") from error
            pose = np.eye(4)
        return lambda q: pose

    def poses_at(self, q: Array) -> PoseOf:
        return lambda frame: self.locator(frame)(q)

    def joint_state(self, q: Array) -> JointState:
        """Every movable joint, mimic joints included."""
        positions = self.robot.joint_positions(q)
        message = JointState(name=list(positions), position=list(positions.values()))
        message.header.frame_id = self.frame
        return message
