"""Retarget a whole clip."""

import time
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib.util import find_spec
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from wbik_core.arrays import Array
from wbik_core.errors import InputError
from wbik_core.files import PathLike
from wbik_core.model.robot import Robot
from wbik_core.motion.check import check_motion
from wbik_core.motion.controllers import Controllers
from wbik_core.motion.exports import format_of, save_motion
from wbik_core.motion.motion import Motion, SceneMesh, checked_rate
from wbik_core.motion.report import MotionReport
from wbik_core.retarget.balance.balancing import balance_path
from wbik_core.retarget.balance.settings import Balance
from wbik_core.retarget.deviations import find_deviations
from wbik_core.retarget.hands.offline import follow_fingers
from wbik_core.retarget.human.clip import Clip
from wbik_core.retarget.human.readers import load_clip
from wbik_core.retarget.mapping import Mapping
from wbik_core.retarget.measurement import Measurement, measure
from wbik_core.retarget.pairing import MARGIN, as_mapping, as_robot, humanoid_of
from wbik_core.retarget.quality import Quality, summarize
from wbik_core.retarget.reference import PreparedClip, RetargetOptions, prepare
from wbik_core.retarget.robot.humanoid import HumanoidModel
from wbik_core.retarget.tracking.initial_path import initial_path
from wbik_core.retarget.tracking.objective import build_objective
from wbik_core.retarget.tracking.optimizer import MotionOptimizer


@dataclass
class Result:
    """A retargeted motion, with its mapping and its quality.

    Attributes:
        contacts: (frames, 2): whether the left and the right foot stand. `motion.contacts` has those of all links.
        seconds: The processor time from the clip's positions to the motion.
    """

    motion: Motion
    mapping: Mapping
    contacts: Array = field(repr=False)
    seconds: float
    _humanoid: HumanoidModel = field(repr=False)
    _reference: PreparedClip = field(repr=False)
    _measured: Measurement = field(repr=False)

    @cached_property
    def quality(self) -> Quality:
        """The summary of `motion.figures`, made when first asked for."""
        q, fps = self.motion.q, self.motion.fps
        deviations = find_deviations(self._humanoid, self._reference, self._measured, q, fps)
        return summarize(self._humanoid, q, fps, self._measured.figures, deviations, bool(self._reference.contacts))

    def check(self) -> MotionReport:
        """`check_motion` of the motion, which adds its dynamics. A robot without legs is taken to have a fixed base."""
        robot = self._humanoid.robot
        return check_motion(self.motion, robot if self._humanoid.has_legs else robot.replace(base="fixed"))

    def summary(self) -> dict[str, Any]:
        """The quality and the mapping's notes, as JSON can hold them."""
        quality = self.quality
        extras = {"direction_error": quality.direction_error, "faults": quality.faults, "notes": self.mapping.notes}
        extras["clearance"] = quality.clearance if quality.nearest_pair else None
        return {"frames": len(self.motion.q), **vars(quality), **extras}

    def save(self, path: PathLike, *, controllers: Controllers | None = None) -> None:
        """Write the motion in the format that the path's suffix names, as `save_motion` does.

        Where Pinocchio is installed, wbik's own .npz also gets the figures of `check_motion`.
        """
        motion = self.motion
        if format_of(path) == "npz" and find_spec("pinocchio"):
            motion = replace(motion, figures=motion.figures | self.check().figures)
        save_motion(motion, path, contacts=self.contacts, robot=self._humanoid.robot, controllers=controllers)


def retarget(
    clip: Clip | PathLike,
    robot: Robot | PathLike,
    *,
    fps: float = 30.0,
    mapping: Mapping | PathLike | None = None,
    margin: float = MARGIN,
    shapes: PathLike | None = None,
    terrain: SceneMesh | PathLike | None = None,
    object_mesh: SceneMesh | PathLike | None = None,
    true_size: bool = False,
    upper_body: bool = False,
    smoothing: float = 1.0,
    balance: Balance | bool = False,
) -> Result:
    """Turn a human's motion into a humanoid's.

    Args:
        clip: A `Clip`, or the path of a file that `load_clip` reads.
        robot: A `Robot` with a floating base, a URDF's path, or an example robot's name. A `Robot`
            is measured once, so pass the same one for many clips.
        fps: The rate of the result.
        mapping: A `Mapping` or its file. What it leaves out is found by itself.
        margin: Metres to keep between the robot's collision shapes.
        shapes: A file of collision shapes, in place of those fitted to the URDF.
        terrain: What the human stands on besides the floor, in the clip's coordinates: a mesh file, or its vertices
            and faces. Without it, steps are inferred from the contacts.
        object_mesh: Likewise the object that the clip's `object_poses` move, in its own frame.
        true_size: Keep the scene's size, in a clip that is in metres. By default it is scaled with the human.
        upper_body: Follow only the trunk, arms and head, as for a clip or a robot that has no legs.
        smoothing: A factor on the cost of acceleration.
        balance: True or a `Balance`: plant the feet flat, and change the motion as little as it takes to keep the ZMP
            inside them. The motion then has `commands` for position servos. It needs Pinocchio.
    """
    fps, given = checked_rate(fps, "fps"), as_mapping(mapping)
    options = RetargetOptions.read(terrain, object_mesh, true_size, upper_body, smoothing, balance)
    clip = clip if isinstance(clip, Clip) else load_clip(clip)
    return retarget_to(clip, humanoid_of(as_robot(robot), given, margin, shapes), given, fps, options)


def retarget_to(clip: Clip, humanoid: HumanoidModel, given: Mapping, fps: float, options: RetargetOptions) -> Result:
    """`retarget`, for a robot that is measured already."""
    with threadpool_limits(1, "blas"):  # on so narrow a band, more threads only make it slower
        return _retarget(clip, humanoid, given, fps, options)


def _retarget(clip: Clip, humanoid: HumanoidModel, given: Mapping, fps: float, options: RetargetOptions) -> Result:
    began = time.process_time()
    reference = prepare(clip, humanoid, given, fps, options)
    optimizer = MotionOptimizer(humanoid, reference, build_objective(humanoid, reference, fps), fps, options.smoothing)
    follow_fingers(humanoid, reference, clip.names, path := initial_path(humanoid, reference, fps), fps)
    q = optimizer.optimize(path)
    measured, scene, bodies = measure(humanoid, reference, q, fps), reference.scene, len(clip.names)
    balanced = None
    if options.balance:
        if not reference.contacts:
            raise InputError("only a robot with legs that follow the clip can be balanced")
        balanced = balance_path(humanoid, scene, q, measured.contacts, fps, options.balance)
        q, measured = balanced.q, measure(humanoid, reference, balanced.q, fps)
        measured.figures.update(balanced.figures)
    motion = Motion(fps, list(humanoid.robot.joint_names), q, None, clip.parents, clip.names)
    motion.human_positions = reference.scale * reference.at[:, :bodies]
    motion.contacts, motion.foot_contacts, motion.figures = measured.contacts, measured.standing, measured.figures
    if balanced:
        motion.commands, motion.servo = balanced.commands, balanced.servo
    if reference.contacts:
        motion.scene_transform = reference.human.transform(reference.scale)
        motion.terrain, motion.object_mesh, motion.object_poses = scene.terrain, scene.object_mesh, scene.object_poses
        motion.object_scale = reference.mapping.scale if scene.object_mesh else None
    else:  # the human's shoulders are shown at the robot's
        shoulders = motion.human_positions[:, reference.human.limbs[2:, 0]].mean(axis=(0, 1))
        motion.human_positions += np.mean(humanoid.poses(q, [humanoid.chest])[:, 0, :3, 3], axis=0) - shoulders
    seconds = time.process_time() - began
    return Result(motion, reference.mapping, measured.standing, seconds, humanoid, reference, measured)
