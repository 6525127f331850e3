"""Optimise all the frames of a motion together, by Gauss-Newton steps on penalties that grow stiff.

The cost is the objective's rows, plus the accelerations of the joints and of the centre of mass. The penalties are
contacts, clearances, joint limits and free fall. Since every frame sees those around it, a contact's arrival is
spread over time, and does not jolt the body.
"""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d, minimum_filter1d

from wbik_core.arrays import Array
from wbik_core.retarget.parts import REGIONS
from wbik_core.retarget.reference import PreparedClip
from wbik_core.retarget.robot.humanoid import HumanoidModel
from wbik_core.retarget.tracking.contact_revision import (
    MISSED,
    contact_gaps,
    supports,
    with_support,
    without_missed,
    without_worst,
)
from wbik_core.retarget.tracking.contact_rows import add_clearances, add_no_slip, add_self_clearances, add_slip_bounds
from wbik_core.retarget.tracking.contact_schedule import (
    CONTACT_RANGE,
    SWING_CLEARANCE,
    TOUCHING,
    ContactSchedule,
    allowed_octants,
    contact_points,
    near_scene,
    schedule_contacts,
)
from wbik_core.retarget.tracking.motion_rows import add_center_of_mass, add_limits, add_regularization, within_limits
from wbik_core.retarget.tracking.objective import Objective
from wbik_core.retarget.tracking.retraction import retract_limbs
from wbik_core.retarget.tracking.slips import find_slips
from wbik_core.solver.trajectory import TrajectoryStep, integrate_path, path_kinematics

TAKE_OFF = 0.3  # seconds before and after a flight in which the force may be anything that pushes
# The force with which a region is pulled to its surface, while it may still be given up, and after that.
PULLS = np.array([10.0 if name.endswith("foot") else 4.0 if name.endswith("hand") else 1.0 for name in REGIONS])
FINAL_PULL = 100.0
# Radians or metres: a frame is done after a shorter step from within the tolerances, and from outside them.
SETTLED, STALLED = 0.03, 0.001
FAILED, ATTEMPTS = 2.0, 4  # tolerances at which a contact is released for another attempt, and how many are made
WINDOW, LOOK_AHEAD = 1500, 2.0  # frames that are optimised together, and seconds more that they see


class Iteration(NamedTuple):
    """The settings of one iteration."""

    stiffness: float  # the weight of a squared metre of a penalty
    reach: float  # metres over which a bound that holds still damps
    damping: float
    contacts: bool = True
    pulls: Array = np.full(len(REGIONS), FINAL_PULL)
    exact: bool = False
    contact_range: float = CONTACT_RANGE
    limit_share: float = 0.985  # of the limits of velocity and acceleration
    relaxation: float = 1.0  # the share of the step that is taken
    longest_step: float = 0.4  # radians or metres


SHAPING = [Iteration(30.0, 0.003, damping, contacts=False) for damping in (0.03, 0.01, 0.01)]
SOFT = [Iteration(stiffness, 0.002, 0.01, pulls=PULLS) for stiffness in (10.0, 30.0, 100.0)]
FIRM = [Iteration(stiffness, 0.002, 0.01, pulls=PULLS) for stiffness in (300.0, 1e3)]
STIFF = [Iteration(1e3, 0.001, 0.02), Iteration(3e3, 0.001, 0.02), Iteration(1e4, 5e-4, 0.03)]
RETURNING = [Iteration(100.0, 0.006, 0.01, pulls=PULLS, longest_step=0.1)] * 12 + STIFF  # of a retracted limb
FINAL = [
    Iteration(min(3e4 * 1.5**k, 1e5), 3e-4, 0.05 * 1.5**k, exact=True, contact_range=2 * MISSED, relaxation=0.93**k)
    for k in range(14)
]


class MotionOptimizer:
    """The optimiser for one clip. For an upper body alone, the base and the legs are held.

    Args:
        smoothing: A factor on the costs of acceleration; it lowers the cutoff frequency by its fourth root.
    """

    def __init__(
        self, humanoid: HumanoidModel, reference: PreparedClip, objective: Objective, fps: float, smoothing: float
    ) -> None:
        self._humanoid, self._scene, self._objective = humanoid, reference.scene, objective
        self._fps, self._smoothing, contacts = fps, smoothing, reference.contacts
        self._flight = contacts.flight if contacts else np.zeros(len(reference.at), bool)
        self._near_flight = maximum_filter1d(self._flight, 1 + 2 * round(TAKE_OFF * fps))
        self._spread = 1 + 2 * max(2, round(0.15 * fps))  # frames that move around one that is off
        self._free, self.schedule = humanoid.free if contacts else humanoid.free_upper, None
        if contacts:
            planned = contacts.touching, contacts.surfaces, contacts.normals, contacts.pivoting
            self.schedule = schedule_contacts(humanoid.regions, *planned, fps)

    def optimize(self, path: Array) -> Array:
        """The best motion (frames, nq) near `path`. Contacts that the robot cannot make leave `schedule`."""
        path = path.copy()
        for start in range(0, len(path), WINDOW):
            stop = min(start + WINDOW + round(LOOK_AHEAD * self._fps), len(path))
            self._optimize_window(path, start, stop)
            if stop == len(path):
                break
        return within_limits(self._humanoid, path, self._fps)

    def _optimize_window(self, path: Array, start: int, stop: int) -> None:
        frames = np.arange(max(start - 2, 0), stop)
        movable = frames >= start
        for stages, last in ((SHAPING + SOFT, False), (FIRM, True)):
            for stage in stages:
                self._iterate(path, frames, movable, stage)
            if self.schedule:
                self._revise_contacts(path, frames, movable, last)
        for stage in STIFF:
            self._iterate(path, frames, movable, stage)
        active = movable
        for attempt in range(ATTEMPTS):
            stages = [stage._replace(limit_share=stage.limit_share - 0.03 * attempt) for stage in FINAL]
            moved = self._converge(path, frames, movable, active, stages)
            if attempt == ATTEMPTS - 1:
                break
            seen, violations = maximum_filter1d(moved, 5), np.zeros((len(frames), len(REGIONS) + 1))
            violations[moved] = self._linearize(path, frames[seen], moved[seen], stages[-1])[1][moved[seen]]
            if not (failing := violations.max(axis=1) > FAILED).any():
                break
            if self.schedule:
                released = without_worst(self.schedule.take(frames), violations[:, :-1], failing)
                self._store_contacts(path, frames, movable, released, settled=True)
            active = maximum_filter1d(failing, 2 * self._spread + 1) & movable
            touching = self.schedule.touching[frames] if self.schedule else None
            path[frames], moved = retract_limbs(self._humanoid, path[frames], failing, touching, movable, self._fps)
            moved = maximum_filter1d(moved, self._spread) & movable
            seen, active = maximum_filter1d(moved, 5), active | moved
            for stage in RETURNING * bool(moved.any()):
                self._iterate(path, frames[seen], moved[seen], stage)

    def _converge(self, path: Array, frames: Array, movable: Array, active: Array, stages: list[Iteration]) -> Array:
        """Take stiff steps around the frames that are still off, with the others held. Returns those that moved."""
        moved = active
        for stage in stages:
            seen, unsettled = maximum_filter1d(active, 5), np.zeros_like(active)
            found, sizes = self._iterate(path, frames[seen], active[seen], stage)
            moved = moved | active
            unsettled[seen] = active[seen] & (sizes > np.where(found.max(axis=1) > 1, STALLED, SETTLED))
            if not (active := maximum_filter1d(unsettled, self._spread) & movable).any():
                break
        return moved

    def _iterate(self, path: Array, frames: Array, movable: Array, stage: Iteration) -> tuple[Array, Array]:
        """Take one step in place. Returns the violations before it, and its size (frames,)."""
        step, violations = self._linearize(path, frames, movable, stage)
        steps = step.solve()
        sizes = np.abs(steps).max(axis=1)
        shares = stage.relaxation * minimum_filter1d(stage.longest_step / np.maximum(sizes, stage.longest_step), 5)
        shares = gaussian_filter1d(shares, 1.0, mode="nearest", truncate=2.0)
        path[frames] = integrate_path(path[frames], steps * shares[:, None])
        return violations, sizes

    def _linearize(self, path: Array, frames: Array, movable: Array, stage: Iteration) -> tuple[TrajectoryStep, Array]:
        """The rows at these frames of the path, and their violations.

        Those are (frames, regions + 1), in tolerances: of each region's contact, and then of all the rest.
        """
        humanoid, q, fps, stiffness = self._humanoid, path[frames], self._fps, stage.stiffness
        step = TrajectoryStep(humanoid.robot, q, movable[:, None] & self._free)
        violations = np.zeros((len(frames), len(REGIONS) + 1))
        bodies, vectors, targets, approach = self._objective
        targets, others = targets[frames], violations[:, -1]
        targets[:, approach, 4] *= not stage.contacts
        step.add_projections(bodies, vectors, targets)
        # Differences across a gap in `frames` involve only frames that are held, and must not count as violations.
        moving = [movable, movable[1:] | movable[:-1], movable[2:] | movable[1:-1] | movable[:-2]]
        add_regularization(step, humanoid, q, fps, stage.damping, self._smoothing)
        add_limits(step, humanoid, q, fps, stiffness, stage.reach, stage.limit_share, moving, others)
        if self.schedule and humanoid.robot.mass > 0 and len(q) > 2:
            flights = self._flight[frames[1:-1]], self._near_flight[frames[1:-1]]
            add_center_of_mass(step, *flights, fps, stiffness, self._smoothing, moving[2], others)
        poses = step.kinematics.poses
        if stage.contacts and humanoid.self_proximity:
            add_self_clearances(
                step, humanoid.self_proximity.near(poses, 6 * stage.reach), stiffness, stage.reach, others
            )
        if stage.contacts and self.schedule:
            regions, schedule = humanoid.regions, self.schedule.take(frames)
            hits = self._hits(frames, poses, schedule, stage)
            points = contact_points(regions, schedule, hits)
            add_clearances(step, regions, schedule, hits, points, stiffness, stage.reach, stage.pulls, violations)
            points[~maximum_filter1d(movable, 3)] = -1
            add_no_slip(
                step, regions, schedule, self._scene.poses[frames], hits, points, stiffness * fps / 30, violations
            )
            if stage.exact:
                slips = find_slips(regions, self._scene, frames, poses, hits, 0.7 * TOUCHING)
                add_slip_bounds(step, slips, schedule.pivoting, stiffness, violations)
        return step, violations

    def _hits(self, frames: Array, poses: Array, schedule: ContactSchedule, stage: Iteration) -> Array:
        """The robot's points near the scene. A region that holds is looked for from farther away."""
        wanted, cutoff = np.where(schedule.holding, schedule.surfaces, -1), SWING_CLEARANCE + 5 * stage.reach
        return near_scene(
            self._humanoid.regions, self._scene, frames, poses, wanted, (cutoff, stage.contact_range), stage.exact
        )

    def _revise_contacts(self, path: Array, frames: Array, movable: Array, last: bool) -> None:
        """Add support where the planned contacts give none. The `last` time, also drop those that are not made."""
        assert self.schedule
        regions, schedule = self._humanoid.regions, self.schedule.take(frames)
        poses = path_kinematics(self._humanoid.robot, path[frames]).poses
        gaps = contact_gaps(regions, schedule, self._hits(frames, poses, schedule, FIRM[-1]))
        lacking = np.asarray(supports(schedule).any(axis=1)) & ~(supports(schedule) & (gaps < MISSED)).any(axis=1)
        if last:
            schedule = without_missed(schedule, gaps, self._fps)
            lacking &= ~supports(schedule).any(axis=1)
        if lacking.any():
            cutoffs = np.full((3, lacking.sum(), len(regions.hulls.links)), CONTACT_RANGE)
            hits = self._scene.near(regions.hulls, frames[lacking], poses[lacking], cutoffs, exact=False)
            hits["frame"] = np.flatnonzero(lacking)[hits["frame"]]
            schedule = with_support(regions, schedule, hits, lacking)
        if last or lacking.any():
            self._store_contacts(path, frames, movable, schedule, settled=last)

    def _store_contacts(
        self, path: Array, frames: Array, movable: Array, schedule: ContactSchedule, settled: bool
    ) -> None:
        """Adopt a schedule's contacts. If they are `settled`, choose the body that makes each."""
        assert self.schedule
        regions, fps = self._humanoid.regions, self._fps
        planned = schedule.touching, schedule.surfaces, schedule.normals, schedule.pivoting
        schedule = schedule_contacts(regions, *planned, fps)
        if settled:
            hits = self._hits(frames, path_kinematics(self._humanoid.robot, path[frames]).poses, schedule, FIRM[-1])
            schedule = schedule_contacts(regions, *planned, fps, allowed_octants(regions, schedule, hits, fps))
        for whole, part in zip(self.schedule, schedule, strict=True):
            whole[frames[movable]] = part[movable]
