"""Balance a motion by Gauss-Newton steps over all its frames.

The cost is the change from the given motion, and that change's acceleration. The penalties are the whole-body ZMP,
the torques of the joints that carry no contact, the planted feet, the clearances and the joint limits. The robot is
at rest before the first frame and after the last, unless the motion is cut there in mid-stride. Around
frames in which other links than the feet carry weight, the dynamics are left as they are.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy.ndimage import maximum_filter1d
from scipy.spatial.transform import Rotation

from wbik_core.arrays import Array
from wbik_core.motion.contacts import Contact
from wbik_core.motion.derivatives import velocities
from wbik_core.retarget.balance.dynamics import PathDynamics
from wbik_core.retarget.balance.footing import TRANSFER, SupportSchedule
from wbik_core.retarget.robot.humanoid import HumanoidModel
from wbik_core.retarget.scene import ContactScene
from wbik_core.retarget.tracking.contact_rows import CURVATURE, TOLERANCE, add_self_clearances, one_sided
from wbik_core.retarget.tracking.contact_schedule import near_scene
from wbik_core.retarget.tracking.motion_rows import GRAVITY, add_limits, within_limits
from wbik_core.solver.trajectory import TrajectoryStep, integrate_path, path_differences

TORQUE_SHARE = 0.7  # of its effort limit that a joint may use; the rest is for its servo's corrections
LEAST_FORCE = 0.6  # weights on the ground
CUTOFF = 2.0  # Hz: a change at this frequency costs twice as much as a lasting one
BASE_WEIGHTS = (1.0, 1.0, 1.0, 3.0, 3.0, 3.0)  # of a squared metre or radian of change, against a joint's
ZMP_WEIGHT, SHARE_WEIGHT = 3e3, 30.0  # of a squared metre of the ZMP, and a squared share of a torque or the weight
POSE_WEIGHT, POSE_RADIUS = 1e6, 0.15  # of a squared metre of a held link, and the metres that a radian counts as
SWING_SHARE = 0.003  # of that weight, for a foot in the air
MOVING = 0.2  # m/s of the base
LIMIT_WEIGHT, LIMIT_SHARE = 1e5, 0.95  # the share is of the limits of velocity and acceleration
ROUGHNESS_DAMPING = 10.0  # of a step's acceleration, against that of the change
DAMPING, LONGEST_STEP = 0.3, 0.3  # radians or metres
# The share of the penalties' weights in each iteration, and the share of its step that is taken.
ITERATIONS = [(firmness, 1.0) for firmness in np.geomspace(1e-3, 1, 10)] + [(1.0, 0.85**k) for k in range(12)]
WINDOW, LOOK_AHEAD = 1500, 3.0  # frames that are optimised together, and seconds more that they see


class Balancer:
    """The optimiser for one motion `q` (frames, nq) with these contacts."""

    def __init__(
        self,
        humanoid: HumanoidModel,
        scene: ContactScene,
        q: Array,
        contacts: Sequence[Contact],
        fps: float,
        share: float,
    ) -> None:
        self._humanoid, self._scene, self._given, self._fps = humanoid, scene, q, fps
        robot, self.footing = humanoid.robot, SupportSchedule(humanoid, q, contacts, fps)
        self._dynamics = PathDynamics(robot, fps)
        speeds = np.linalg.norm(velocities(q, fps)[[0, -1], :3], axis=1)
        self._rests = self.footing.carrying[[0, -1], :2].all(axis=1) | (speeds < MOVING) | (len(q) < 3)
        links, rest = [frame.link for frame in self.footing.frames], robot.configuration()
        carries = np.array([robot.frame_jacobian(rest, link)[:, 6:].any(axis=0) for link in links])
        efforts = np.array([robot.description.joints[name].effort or math.inf for name in robot.joint_names])
        climbing = maximum_filter1d(self.footing.carrying[:, 2:].any(axis=1), 1 + 2 * round(TRANSFER * fps))
        self._efforts = np.where(self.footing.carrying @ carries | climbing[:, None], math.inf, efforts)
        frames, lines = self.footing.edges(share)
        self._edges = frames[~climbing[frames]], lines[~climbing[frames]]

    def balanced(self) -> Array:
        path = self._given.copy()
        for start in range(0, len(path), WINDOW):
            stop = min(start + WINDOW + round(LOOK_AHEAD * self._fps), len(path))
            frames = np.arange(max(start - 2, 0), stop)
            for firmness, relaxation in ITERATIONS:
                steps = self._linearize(path[frames], frames, frames >= start, firmness).solve()
                share = relaxation * LONGEST_STEP / max(np.abs(steps).max(), LONGEST_STEP)
                path[frames] = integrate_path(path[frames], share * steps)
            if stop == len(path):
                break
        return within_limits(self._humanoid, path, self._fps)

    def margins(self, path: Array) -> Array:
        """(frames,): how far the ZMP is inside the whole support polygon; zero in a frame with no support."""
        resting, (frames, lines) = np.pad(path, ((1, 1), (0, 0)), mode="edge"), self.footing.edges()
        parts = [resting[start : start + WINDOW + 2] for start in range(0, len(path), WINDOW)]
        wrenches = np.vstack([self._dynamics.linearize(part).values[:, :6] for part in parts])[frames]
        margins, least = np.full(len(path), np.inf), 0.1 * GRAVITY * self._humanoid.robot.mass
        np.minimum.at(margins, frames, np.sum(lines * wrenches, axis=1) / np.maximum(wrenches[:, 2], least))
        if len(path) > 2:
            margins[[0, -1]] = np.where(self._rests, margins[[0, -1]], margins[[1, -2]])
        return np.where(np.isfinite(margins), margins, 0.0)

    def _linearize(self, q: Array, frames: Array, movable: Array, firmness: float) -> TrajectoryStep:
        humanoid, fps, unused = self._humanoid, self._fps, np.zeros(len(q))
        step = TrajectoryStep(humanoid.robot, q, movable[:, None] & humanoid.free)
        change = path_differences(np.stack([self._given[frames], q], axis=1).reshape(2 * len(q), -1))[::2]
        weights = np.r_[BASE_WEIGHTS, np.ones(q.shape[1] - 7)]
        step.add_differences(0, change * weights / (weights + DAMPING), weights + DAMPING)
        smoothness = weights * (fps / (2 * math.pi * CUTOFF)) ** 4
        step.add_differences(
            2, np.diff(change, 2, axis=0) / (1 + ROUGHNESS_DAMPING), smoothness * (1 + ROUGHNESS_DAMPING)
        )
        stiffness, reach = LIMIT_WEIGHT * firmness, 0.001 / firmness**0.3
        add_limits(
            step, humanoid, q, fps, stiffness, reach, LIMIT_SHARE, [movable[order:] for order in range(3)], unused
        )
        self._add_poses(step, frames, POSE_WEIGHT * firmness)
        self._add_clearances(step, frames, stiffness, reach)
        self._add_dynamics(step, q, frames, firmness**0.5)
        return step

    def _add_poses(self, step: TrajectoryStep, frames: Array, weight: float) -> None:
        """Rows on the position and the rotation of each held link, in its own axes. An ankle may lack roll."""
        humanoid, footing = self._humanoid, self.footing
        for column, frame in enumerate(footing.frames):
            (body, offset), rows = humanoid.robot.frame(*frame), np.flatnonzero(footing.held[frames, column])
            if not len(rows):
                continue
            poses, targets = step.kinematics.poses[rows, body] @ offset, footing.poses[frames[rows], column, :3]
            turns = Rotation.from_matrix(poses[..., :3] @ targets[..., :3].swapaxes(1, 2)).as_rotvec()
            errors, rolls = poses[..., 3] - targets[..., 3], column >= len(humanoid.rolls) or humanoid.rolls[column]
            firm = maximum_filter1d(footing.carrying[:, column], 5)[frames[rows]] | (column >= len(humanoid.feet))
            shares = np.where(firm, 1.0, SWING_SHARE)
            places = np.column_stack([rows, rows]), np.tile([body, 0], (len(rows), 1))
            for index, axes in enumerate(np.moveaxis(targets[..., :3], 2, 0)):
                along = np.hstack([axes, np.cross(poses[..., 3], axes)]), np.sum(errors * axes, axis=1), weight
                about = np.hstack([0 * axes, axes]), np.sum(turns * axes, axis=1), weight * POSE_RADIUS**2
                for wrenches, residuals, each in (along, about)[: 1 + (rolls or index > 0)]:
                    weights = each * shares
                    step.add_wrenches(*places, np.stack([wrenches] * 2, axis=1), residuals, weights, CURVATURE)

    def _add_clearances(self, step: TrajectoryStep, frames: Array, stiffness: float, reach: float) -> None:
        """Keep the links out of one another, and those that are not held out of the scene."""
        humanoid, poses, unused = self._humanoid, step.kinematics.poses, np.zeros(len(frames))
        if humanoid.self_proximity:
            add_self_clearances(step, humanoid.self_proximity.near(poses, 6 * reach), stiffness, reach, unused)
        regions, held = humanoid.regions, np.zeros(poses.shape[:2], bool)
        for column, frame in enumerate(self.footing.frames):
            held[:, humanoid.robot.frame(frame.link).body] |= self.footing.held[frames, column]
        wanted = np.full((len(frames), len(regions.present)), -1)
        hits = near_scene(regions, self._scene, frames, poses, wanted, (6 * reach,) * 2, exact=False)
        hits["first"], hits["second"] = regions.hulls.bodies[hits["first"]], 0
        hits["distance"] -= 4 * TOLERANCE
        add_self_clearances(step, hits[~held[hits["frame"], hits["first"]]], stiffness, reach, unused)

    def _add_dynamics(self, step: TrajectoryStep, q: Array, frames: Array, firmness: float) -> None:
        """Rows for each frame, and for the rest before the motion and after it."""
        ends, weight = self._rests & (frames[[0, -1]] == (0, len(self._given) - 1)), GRAVITY * self._humanoid.robot.mass
        padded = np.pad(np.arange(len(frames)), 2 * ends, mode="edge")
        values, jacobians = self._dynamics.linearize(q[padded])
        triples = np.lib.stride_tricks.sliding_window_view(padded, 3)
        own = frames[triples[:, 1]]

        def add(rows: Array, directions: Array, gaps: Array, stiffness: float, reach: float) -> None:
            """Keep the `gaps` positive, which grow along these `directions` of the loads of these `rows`."""
            residuals, weights = one_sided(gaps, firmness * stiffness, reach)
            used = np.flatnonzero(gaps < 8 * reach)
            slopes = np.array(
                [
                    directions[i] @ jacobians[rows[i], : directions.shape[1]].reshape(directions.shape[1], -1)
                    for i in used
                ]
            )
            step.add_rows(
                triples[rows[used]], slopes.reshape(len(used), 3, values.shape[1]), residuals[used], weights[used]
            )

        starts, stops = (np.searchsorted(self._edges[0], own, side) for side in ("left", "right"))
        lines = self._edges[1][np.concatenate(list(map(np.arange, starts, stops)))] / weight
        rows = np.repeat(np.arange(len(own)), stops - starts)
        add(rows, lines, np.sum(lines * values[rows, :6], axis=1), ZMP_WEIGHT, 0.005)
        rows = np.flatnonzero(stops > starts)
        add(
            rows,
            np.tile([0, 0, 1 / weight], (len(rows), 1)),
            values[rows, 2] / weight - LEAST_FORCE,
            SHARE_WEIGHT,
            0.03,
        )
        shares = values[:, 6:] / self._efforts[own]
        rows, joints = np.nonzero(np.abs(shares) > TORQUE_SHARE / 2)
        slopes = -np.sign(shares[rows, joints]) / self._efforts[own[rows], joints]
        directions = np.eye(values.shape[1])[6 + joints] * slopes[:, None]
        add(rows, directions, TORQUE_SHARE - np.abs(shares[rows, joints]), SHARE_WEIGHT, 0.03)
