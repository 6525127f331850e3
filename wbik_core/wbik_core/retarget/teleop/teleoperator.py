"""Turn a tracked human into goals for a controller's tasks."""

from dataclasses import replace

import numpy as np

from wbik_core.arrays import Array
from wbik_core.config.build import build_robot, build_task
from wbik_core.config.schema import Config
from wbik_core.control.goals import Goal
from wbik_core.errors import ConfigError, InputError
from wbik_core.files import PathLike
from wbik_core.retarget.human.clip import Clip
from wbik_core.retarget.live.retargeter import LiveRetargeter
from wbik_core.retarget.mapping import completed
from wbik_core.retarget.pairing import MARGIN, as_mapping, humanoid_of
from wbik_core.retarget.parts import SIDES, UP, frame_from
from wbik_core.retarget.robot.anatomy import Anatomy
from wbik_core.retarget.teleop.steps import StepFollower
from wbik_core.tasks.frame import FrameTask
from wbik_core.tasks.orientation import OrientationTask
from wbik_core.tasks.position import PositionTask
from wbik_core.tasks.posture import PostureTask
from wbik_core.transforms import inverse, make_pose, quaternion_of


class Teleoperator:
    """Retargets each frame, and asks the controller's tasks for the robot's pose in it. The feet get no goals.

    Args:
        config: The controller's. Its base is fixed, or is taken from its feet.
        fps: The rate of the frames.
        description: The URDF's text, for a config that gives none.
        calibration: Seconds for which the human is measured, standing, before the first goals.
        lifetime: Seconds after a goal at which the controller stops if no other has come.
        steps: Walk the robot to wherever the human steps. The controller needs `walking.enabled`.

    Attributes:
        tasks: Those that get goals: poses, positions, orientations and postures, but for those of the legs.
        live: None while it calibrates.
        steps: With that option, the `StepFollower`: update it from the controller's state, and send its destinations.
    """

    def __init__(
        self,
        config: Config,
        *,
        fps: float = 30.0,
        description: str = "",
        mapping: PathLike | None = None,
        calibration: float = 1.0,
        lifetime: float = 0.5,
        steps: bool = False,
    ) -> None:
        self._on_feet = bool(config["base.feet"]) and config["base.source"] in (None, "feet")
        if not (self._on_feet or config["base.type"] == "fixed"):
            raise ConfigError("teleoperation needs a controller whose base is fixed, or is taken from its feet")
        robot = build_robot(Config(config.values | {"base.type": "floating", "locked_joints": None}), description)
        self._given, self._fps, self._lifetime = as_mapping(mapping), fps, lifetime
        self._shapes, self._needed = config["collision.shapes"] or None, max(1, round(calibration * fps))
        self._humanoid = humanoid_of(robot, self._given, MARGIN, self._shapes)
        completed("robot", self._humanoid.links, {})  # live retargeting needs legs
        legs = {link for side in SIDES for link in Anatomy(robot).carried(self._humanoid.links[f"{side}_hip"])}
        self.tasks = [
            task
            for task in (build_task(config, name) for name in config.names("tasks"))
            if isinstance(task, FrameTask | PositionTask | OrientationTask | PostureTask)
            and task.enabled
            and getattr(task, "link", None) not in legs
        ]
        if not self.tasks:
            raise ConfigError("the controller has no task that a human could lead")
        self.steps = StepFollower(config, description) if steps else None
        self.live: LiveRetargeter | None = None
        self._frames: list[Clip] = []

    def calibrate(self) -> None:
        """Measure the human anew, from the next frames."""
        self.live, self._frames = None, []
        if self.steps:
            self.steps.restart()

    def follow(self, frame: Clip) -> list[Goal]:
        """The goals for a clip of one frame; none while it calibrates."""
        first = self._frames[0] if self._frames else frame
        if frame.names != first.names or (frame.rotations is None) != (first.rotations is None):
            raise InputError("the bodies are not those that were calibrated; calibrate again")
        if self.live is None:
            self._collect(frame)
            return []
        q = self.live.step(frame.positions[0], None if frame.rotations is None else frame.rotations[0])
        robot, goals = self._humanoid.robot, []
        to_world = inverse(self._stance(q) if self._on_feet else robot.frame_pose(q, robot.root_link))
        if self.steps:
            if not self.steps.follow(inverse(to_world), self.live.contacts):
                return []
            if self.steps.walking:
                return self._walking_goals(q)
            # A walk cannot start from straight legs, so the robot stands no taller than at rest.
            straighter = max((to_world @ robot.frame_pose(q, robot.root_link))[2, 3] - self.steps.height, 0.0)
            to_world = self.steps.ground @ make_pose((0.0, 0.0, -straighter)) @ to_world
        for task in self.tasks:
            if isinstance(task, PostureTask):
                joints = dict(zip(task.joint_names(robot), task.current(robot, q).tolist(), strict=True))
                joints |= {name: at for name, at in self.steps.legs.items() if name in joints} if self.steps else {}
                goals.append(Goal(task.name, joints=joints, lifetime=self._lifetime))
            else:
                pose = task.reference_offset @ task.pose(robot, q)
                pose = pose if task.reference else to_world @ pose
                goals.append(
                    Goal(task.name, pose[:3, 3], quaternion_of(pose), task.reference or "", lifetime=self._lifetime)
                )
        return goals

    def _walking_goals(self, q: Array) -> list[Goal]:
        """Those of the hands alone, which ride on the root link: the walk has the legs and the trunk."""
        assert self.steps
        robot, goals = self._humanoid.robot, []
        for task in self.tasks:
            if task.name in self.steps.hands and not isinstance(task, PostureTask):
                pose = robot.frame_pose(q, str(task.link), reference=robot.root_link) @ task.offset
                goals.append(
                    Goal(task.name, pose[:3, 3], quaternion_of(pose), robot.root_link, lifetime=self._lifetime)
                )
        return goals

    def _collect(self, frame: Clip) -> None:
        self._frames.append(frame)
        if len(self._frames) < self._needed:
            return
        frames, self._frames = self._frames, []  # so that a calibration that fails starts again
        rotations = None if frame.rotations is None else np.vstack([each.rotations for each in frames])  # type: ignore[misc]
        clip = replace(frame, positions=np.vstack([each.positions for each in frames]), rotations=rotations)
        self.live = LiveRetargeter(self._humanoid.robot, clip, fps=self._fps, mapping=self._given, shapes=self._shapes)
        self._frames = [frame]

    def _stance(self, q: Array) -> Array:
        """The controller's world as this pose has it: level, between the soles, facing as the feet do."""
        feet, soles = self._humanoid.poses(q[None], self._humanoid.feet)[0], self._humanoid.soles
        middles = [foot[:3] @ [*sole.corners.mean(axis=0), 1] for foot, sole in zip(feet, soles, strict=True)]
        stance = np.eye(4)
        stance[:3, :3], stance[:3, 3] = frame_from(2, UP, 1, feet[:, :3, 1].sum(axis=0)), np.mean(middles, axis=0)
        stance[2, 3] = min(foot[2, 3] - sole.depth(foot[2, :3]) for foot, sole in zip(feet, soles, strict=True))
        return stance
