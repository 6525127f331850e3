"""What a robot should do to play a motion where it stands: a path from its present configuration, and its timing."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.ndimage import gaussian_filter1d, minimum_filter1d
from scipy.spatial.transform import Rotation

from wbik_core.arrays import Array
from wbik_core.control.playback.keyframes import Keyframes
from wbik_core.motion.derivatives import pose_matrices
from wbik_core.solver.solver import Solver
from wbik_core.solver.trajectory import path_kinematics

RATE = 30.0  # samples a second of the motion's own time
SPEED_SHARE, ACCELERATION_SHARE = 0.8, 0.5  # of the solver's limits; the rest is for corrections
PACE_TIME = 0.2  # seconds over which the pace changes
LEAST_APPROACH, APPROACH_SPEED = 1.0, 1.0  # seconds; the greatest speed on the way to the first frame, in rad/s
LEAST_PACE = 1e-3
STEP = 0.05  # metres by which the distance between two feet changes in a step
SWAY = 0.15  # the share of the support polygon, about its middle, in which the centre of mass may follow the motion
ANKLE_PULL = 0.4  # how far that middle is from the polygon's centre towards the ankles, which servos hold best


class Reference:
    """The approach to a motion's first frame, and then the motion, slowed where the solver's limits need that.

    Args:
        q: Where the robot is.
        feet: The links that stay where they are. With none, the base stays too.
        polygon: (n, 3): the support polygon's corners, anticlockwise; if empty, the centre of mass stays.
        speed: A factor on the motion's pace.

    Attributes:
        approach, duration: Seconds until the first frame, and until the last.
        steps: Whether the motion moves its feet, which the reference does not.
    """

    def __init__(
        self, solver: Solver, keyframes: Keyframes, q: Array, feet: Sequence[str], polygon: Array, speed: float
    ) -> None:
        robot, self.steps = solver.loaded_robot, False
        self._robot, base = robot, robot.tree.base
        joints, bases = keyframes.sampled(robot, q[robot.joint_start :], RATE)
        dofs = solver.dofs[base:]
        joints = np.where(dofs["locked"], q[robot.joint_start :], np.clip(joints, dofs["lower"], dofs["upper"]))
        path = np.hstack([np.tile(q[: robot.joint_start], (len(joints), 1)), joints])
        first, centers = np.r_[q, 0.0, 0.0], np.zeros((len(path), 2))
        if feet:
            path[:, :7] = self._bases(path, bases, q, feet)
        if feet and robot.mass:
            first[-2:] = centers[:] = robot.center_of_mass(q)[:2]
        if feet and len(polygon) > 2:
            ankles = np.mean(robot.frame_poses(q, feet), axis=0)[:2, 3]
            middle = (1 - ANKLE_PULL) * polygon[:, :2].mean(axis=0) + ANKLE_PULL * ankles
            centers = _confined(path_kinematics(robot, path).coms[:, 0, :2], polygon[:, :2], middle)
        free, self._first, dt = dofs["locked"] == 0, first, solver.dt
        limits = SPEED_SHARE * dofs["max_step"][free] / dt, ACCELERATION_SHARE * dofs["max_change"][free] / dt**2
        distances = np.abs(joints[0] - q[robot.joint_start :])[free]
        needs = np.r_[1.875 * distances / np.minimum(limits[0], APPROACH_SPEED), np.sqrt(5.8 * distances / limits[1])]
        self.approach = float(needs.max(initial=LEAST_APPROACH))  # the factors are a quintic's peaks
        times = _times(joints[:, free], *limits, speed)
        self._path, self.duration = PchipInterpolator(times, np.hstack([path, centers])), self.approach + times[-1]

    def at(self, time: float) -> tuple[Array, Array]:
        """The configuration, whose quaternion may need normalising, and the centre of mass's x and y."""
        row = self._path(min(max(time, self.approach), self.duration) - self.approach)
        if (share := time / self.approach) < 1:
            row = self._first + share**3 * (10 - 15 * share + 6 * share**2) * (row - self._first)
        return row[:-2], row[-2:]

    def _bases(self, path: Array, bases: Array | None, q: Array, feet: Sequence[str]) -> Array:
        """The base (samples, 7) for which each sample's feet best match the robot's.

        A motion with a base of its own is only moved and turned about the vertical, so that it keeps its tilt.
        """
        robot, path = self._robot, path.copy()
        path[:, :7] = (0, 0, 0, 0, 0, 0, 1) if bases is None else bases
        path[:, 3:7] /= np.linalg.norm(path[:, 3:7], axis=1, keepdims=True)
        bodies = path_kinematics(robot, path).poses
        own = np.stack([bodies[:, body] @ offset for body, offset in map(robot.frame, feet)], axis=1)
        planted = np.array(robot.frame_poses(q, feet))[:, :3]
        spans = np.linalg.norm(own[:, :, None, :, 3] - own[:, None, :, :, 3], axis=3)
        self.steps = bool(np.ptp(spans, axis=0).max() > STEP)
        middles, middle = own[..., 3].mean(axis=1), planted[..., 3].mean(axis=0)
        if len(feet) < 3:  # soles, whose rotations count; more feet are points
            fits = np.einsum("kij,nklj->nil", planted[..., :3], own[..., :3])
        else:
            fits = np.einsum("ki,nkj->nij", planted[..., 3] - middle, own[..., 3] - middles[:, None])
        if bases is None:
            left, _, right = np.linalg.svd(fits)
            left[..., 2] *= np.linalg.det(left @ right)[:, None]
            turns = Rotation.from_matrix(left @ right)
        else:
            yaws = np.arctan2(fits[:, 1, 0] - fits[:, 0, 1], fits[:, 0, 0] + fits[:, 1, 1])
            turns, middles[:, 2] = Rotation.from_rotvec(np.outer(yaws, (0, 0, 1))), own[..., 2, 3].min(axis=1)
        rotations = (turns * Rotation.from_matrix(pose_matrices(path)[:, :3, :3])).as_quat()
        signs = np.cumprod(np.where(np.sum(rotations * np.vstack([q[3:7], rotations[:-1]]), axis=1) < 0, -1, 1))
        return np.hstack([middle + turns.apply(path[:, :3] - middles), rotations * signs[:, None]])


def _confined(points: Array, corners: Array, middle: Array) -> Array:
    """The points (n, 2), drawn smoothly towards `middle` until they are in the polygon scaled by SWAY about it."""
    sides = np.roll(corners, -1, axis=0) - corners
    normals = np.column_stack([sides[:, 1], -sides[:, 0]])
    room = SWAY * np.maximum(np.sum(normals * (corners - middle), axis=1), 1e-9)
    shares = np.linalg.norm(np.maximum((points - middle) @ normals.T / room, 0.0), 4, axis=1)
    return np.asarray(middle + (points - middle) / (1 + shares[:, None] ** 4) ** 0.25)


def _times(joints: Array, speeds: Array, accelerations: Array, speed: float) -> Array:
    """When each sample (samples, joints) is due: at `speed` times its own pace, or slower, from rest to rest."""
    resting = np.pad(joints, ((1, 1), (0, 0)), mode="edge")
    rates, changes = np.abs(np.gradient(joints, axis=0)) * RATE, np.abs(np.diff(resting, 2, axis=0)) * RATE**2
    slowness = np.hstack([rates / speeds, np.sqrt(changes / accelerations)]).max(axis=1, initial=1 / speed)
    width = math.ceil(PACE_TIME * RATE)
    paces = minimum_filter1d(np.maximum(1 / slowness, LEAST_PACE), 2 * width + 1, mode="nearest")
    paces = gaussian_filter1d(paces, width / 2, mode="nearest", truncate=2.0)
    return np.r_[0.0, np.cumsum(2 / RATE / (paces[1:] + paces[:-1]))]
