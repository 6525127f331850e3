"""Where the robot is in the world, and where the frames of goals are.

The solver works in the model frame, in which planted feet never move. With the base taken from the
feet that is the world. With odometry or TF the two drift apart, and goals are carried across at every
tick, so that noise in the base pose never makes a planted foot move.
"""

import math
from collections.abc import Callable

import numpy as np

from wbik_core.arrays import Array
from wbik_core.control.measurements import heard_at
from wbik_core.control.settings import ControlSettings
from wbik_core.errors import InputError, WbikError, suggestion
from wbik_core.model.geometry import upright_axes
from wbik_core.model.robot import Robot
from wbik_core.transforms import as_pose, best_fit, blend, inverse, make_pose

# A frame's name -> its 4x4 pose in the world and that pose's stamp (0 if static). It raises a WbikError if it has none.
Lookup = Callable[[str], tuple[Array, float]]


def mean_pose(poses: list[Array]) -> Array:
    mean = poses[0]
    for count, pose in enumerate(poses[1:], start=2):
        mean = blend(mean, pose, 1 / count)
    return mean


def ground_under(feet: list[Array]) -> Array:
    """A frame in the middle of the feet, z up. One or two are flat; more are points, which may roll."""
    if len(feet) < 3:
        return mean_pose(feet)
    points = np.array(feet)[:, :3, 3]
    up = np.linalg.svd(points - points.mean(axis=0))[2][2]
    up *= np.sign(up[2]) or 1.0
    left = np.cross(up, (1, 0, 0)) / np.linalg.norm(up[1:])
    ground = make_pose(points.mean(axis=0))
    ground[:3, :3] = np.column_stack([np.cross(left, up), left, up])
    return ground


class World:
    """The transform between the world and the solver's model frame, and the poses of the frames that goals name."""

    def __init__(self, robot: Robot, settings: ControlSettings, lookup: Lookup | None) -> None:
        self._robot, self._settings, self._lookup = robot, settings, lookup
        self._links = set(robot.link_names)
        self.external = settings.base.source in ("odometry", "tf")
        self.planted = list(settings.base.feet)
        self.from_model, self.to_model = np.eye(4), np.eye(4)
        self.forget()

    def forget(self) -> None:
        self._place = np.eye(4)  # of the ground between the soles, in the model frame
        self._reading: tuple[str, Array] | None = None  # a link, and its pose in the world
        self._heard, self._trouble = -math.inf, "no odometry has been heard"
        self._stamps: dict[str, tuple[float, float]] = {}  # each outside frame's last stamp, and when it was new

    def is_world(self, frame: str) -> bool:
        return frame in ("", self._settings.world_frame)

    def pose_of(self, frame: str, q: Array, now: float) -> Array:
        """The world pose of the world, of a link at the configuration q, or of an outside frame."""
        if self.is_world(frame):
            return np.eye(4)
        if frame in self._links:
            return np.asarray(self.from_model @ self._robot.frame_pose(q, frame))
        return self._outside(frame, now)

    def take_odometry(self, now: float, pose: Array, frame: str, link: str, stamp: float | None) -> None:
        link = link or self._robot.root_link
        self._robot.frame(link)
        origin = np.eye(4) if self.is_world(frame) else self._outside(frame, now)
        self._reading = link, origin @ as_pose(pose, "the odometry")
        self._heard, self._trouble = heard_at(now, stamp, self._settings), "the odometry is stale"

    def problem(self, now: float) -> str:
        """Why the base pose is not known, or nothing."""
        if self._settings.base.source == "tf":
            try:
                self._reading = self._robot.root_link, self._outside(self._robot.root_link, now)
            except WbikError as error:
                return f"no base pose: {error}"
        elif self.external and self._heard < now - self._settings.tf_timeout:
            return self._trouble
        return ""

    def stand(self, joints: Array) -> Array:
        """The configuration to start from. Until the robot walks, the model's origin is between the soles."""
        robot, base = self._robot, self._settings.base
        q = robot.configuration()
        q[robot.joint_start :] = joints
        self.planted = list(base.feet)
        if base.feet:
            robot.set_base_pose(q, self._place @ inverse(self._ground(q)))
        self.follow(q, joints, math.inf)
        return q

    def stay(self, q: Array) -> None:
        """Note that the robot has walked to q, so that the world stays where it is when the controller starts again."""
        self._place = self._ground(q)

    def _ground(self, q: Array) -> Array:
        robot, base = self._robot, self._settings.base
        axes = [upright_axes(robot, foot) for foot in base.feet]
        feet = [pose @ each for pose, each in zip(robot.frame_poses(q, base.feet), axes, strict=True)]
        return np.asarray(ground_under(feet) @ make_pose(base.sole_offset @ axes[0][:3, :3]))

    def measured(self, q: Array, joints: Array) -> Array:
        """The configuration of the measured `joints`, with the planted feet where q has them."""
        robot, result = self._robot, q.copy()
        result[robot.joint_start :] = joints
        if self.planted:
            planted, feet = (np.array(robot.frame_poses(each, self.planted)) for each in (q, result))
            if len(feet) < 3:
                motion = mean_pose([there @ inverse(here) for there, here in zip(planted, feet, strict=True)])
            else:
                motion = best_fit(feet[:, :3, 3], planted[:, :3, 3])
            robot.set_base_pose(result, motion @ robot.frame_pose(q, robot.root_link))
        return result

    def follow(self, q: Array, joints: Array, dt: float) -> None:
        """Move the model frame towards where the outside reading of the base puts it."""
        if self._reading is not None:
            link, reading = self._reading
            in_model = self._robot.frame_pose(self.measured(q, joints), link)
            share = -math.expm1(-self._settings.base.correction_rate * dt)
            self.from_model = blend(self.from_model @ in_model, reading, share) @ inverse(in_model)
            self.to_model = inverse(self.from_model)

    def _outside(self, frame: str, now: float) -> Array:
        try:
            if self._lookup is None:
                raise InputError("it is no link of the robot, and there is no TF")
            pose, stamp = self._lookup(frame)
        except WbikError as error:
            near = suggestion(frame, [self._settings.world_frame, *self._links - {frame}])
            raise InputError(f"unknown frame {frame!r}: {error}{near}") from error
        late = stamp and self._settings.use_stamps and now - stamp > self._settings.tf_timeout
        if late or self._frozen(frame, stamp, now):
            raise InputError(f"the transform of frame {frame!r} is stale")
        return as_pose(pose, f"the transform of frame {frame!r}")

    def _frozen(self, frame: str, stamp: float, now: float) -> bool:
        """Whether a frame's stamp has stood still for too long, which shows on any clock."""
        if self._stamps.get(frame, (None,))[0] != stamp:
            self._stamps[frame] = stamp, now
        return stamp != 0 and self._stamps[frame][1] < now - self._settings.tf_timeout
