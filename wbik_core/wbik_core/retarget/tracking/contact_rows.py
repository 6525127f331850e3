"""The rows that keep a trajectory on its contacts, out of the scene and out of itself.

Each is a stiff penalty. A function adds its rows to a step, and raises `violations` to the residuals, in tolerances.
For the scene that is (frames, regions + 1), whose last column is for what is not in contact; else it is (frames,).
"""

import numpy as np
from scipy.spatial.transform import Rotation

from wbik_core.arrays import Array
from wbik_core.retarget.parts import REGIONS, cross, frame_from, length
from wbik_core.retarget.robot.regions import ContactRegions
from wbik_core.retarget.scene import OBJECT
from wbik_core.retarget.tracking.contact_schedule import CLEARANCE, ContactSchedule, on_own_surface
from wbik_core.retarget.tracking.slips import Slips, to_local
from wbik_core.solver.trajectory import TrajectoryStep

CURVATURE, SLIP_CURVATURE = 0.25, 0.05  # metres, about a link's length; those of slips in a row mostly cancel
TOLERANCE = 3e-4  # metres
# An object is often a rough scan, on which stiff rows would make the point of contact jump between iterations.
OBJECT_TOLERANCE, OBJECT_STIFFNESS = 1.5e-3, 2e4
ROLLING_RESISTANCE = 10.0  # the weight of a squared radian that a grip or a pivot rolls between frames
ROLLING_RADIUS = 0.005  # metres of slip for a radian of change in that, as damping
MOST_SLIP, SLIP_FORCE = 4e-4, 300.0  # metres for any touching point, and the greatest force that holds it to that
OBJECT_GAP = 5e-4  # about as far as a grip then presses in
RESTING_GAP = 1e-4  # half way into what a simplified hull leaves out
SLIP_STIFFNESS = 10.0  # times that of a gap: the force along a surface adds up over a contact's frames
# The radius in metres at which a turn about the normal counts as slip. Knees, elbows and the trunk are round.
PATCH_RADII = np.array([0.15 if name.endswith("foot") else 0.05 if name.endswith("hand") else 0.01 for name in REGIONS])


def one_sided(gaps: Array, stiffness: Array | float, reach: Array | float) -> tuple[Array, Array]:
    """The residuals and weights for gaps that must not be negative.

    One that is positive only damps motion across it, less and less over `reach`. Otherwise a bound that is active
    would be dropped whenever rounding leaves it just satisfied, and the iterations would cycle.
    """
    return np.minimum(gaps, 0.0), stiffness * np.exp(-np.maximum(gaps, 0.0) / reach)


def add_clearances(
    step: TrajectoryStep,
    regions: ContactRegions,
    schedule: ContactSchedule,
    hits: Array,
    points: Array,
    stiffness: float,
    reach: float,
    pulls: Array,
    violations: Array,
) -> None:
    """Keep every hit outside its clearance, and bring the contacts' `points` (frames, regions) to their surfaces.

    `pulls` (regions,) bound the force with which a contact is pulled to its surface. A frame's nearest contact, which
    must carry the body, and a grip get the greatest.
    """
    region = regions.of_octant[hits["first"]]
    # A region may touch only the surface that it rests on, and not a wall beside that, along which it could slip.
    resting = np.vstack([hits["normal"], np.zeros(3)])[points[hits["frame"], region]]
    own = on_own_surface(regions, schedule, hits) & (
        (np.sum(hits["normal"] * resting, axis=1) > 0.5) | ~resting.any(axis=1)
    )
    clearances = np.where(own, schedule.clearances[hits["frame"], hits["first"]], CLEARANCE)
    frames, touching = np.nonzero(schedule.touching & (points >= 0))
    held, forces, bodies = points[frames, touching], pulls[touching], regions.hulls.bodies[hits["first"]]
    carrying = np.full((len(points), regions.hulls.bodies.max() + 1), -1)
    carrying[frames, bodies[held]] = held
    # A body that is held by one region cannot slip, so its parts in another region may touch too.
    other = carrying[hits["frame"], bodies]
    alike = (hits["second"] == hits["second"][other]) & (np.sum(hits["normal"] * hits["normal"][other], axis=1) > 0.5)
    clearances[(other >= 0) & (region != region[other]) & alike] = 0.0
    gaps = hits["distance"] - clearances - np.where(hits["second"] == OBJECT, OBJECT_GAP, RESTING_GAP)
    stiffnesses = np.where(hits["second"] == OBJECT, min(stiffness, OBJECT_STIFFNESS), stiffness)
    residuals, weights = one_sided(gaps, stiffnesses, reach)
    lowest = np.full(len(points), np.inf)
    np.minimum.at(lowest, frames, gaps[held])
    forces[(gaps[held] == lowest[frames]) | (hits["second"][held] == OBJECT)] = pulls.max()
    residuals[held], weights[held] = gaps[held], np.minimum(stiffnesses[held], forces / np.maximum(gaps[held], 1e-12))
    columns = np.where(schedule.touching[hits["frame"], region], region, -1)
    tolerances = np.where(hits["second"] == OBJECT, OBJECT_TOLERANCE, TOLERANCE + 0.15 * clearances)
    np.maximum.at(violations, (hits["frame"], columns), np.abs(residuals) / tolerances)
    used = weights > 1e-3 * stiffnesses
    used[held] = True
    _add_normal_rows(step, hits[used], np.column_stack([bodies, 0 * bodies])[used], residuals[used], weights[used])


def add_self_clearances(step: TrajectoryStep, hits: Array, stiffness: float, reach: float, violations: Array) -> None:
    residuals, weights = one_sided(hits["distance"] - 2 * TOLERANCE, stiffness, reach)
    np.maximum.at(violations, hits["frame"], -residuals / (2.5 * TOLERANCE))
    _add_normal_rows(step, hits, np.column_stack([hits["first"], hits["second"]]), residuals, weights)


def _add_normal_rows(step: TrajectoryStep, hits: Array, bodies: Array, residuals: Array, weights: Array) -> None:
    wrenches = _wrenches(hits["point"], hits["normal"])[:, None] * [[1.0], [-1.0]]
    step.add_wrenches(np.column_stack([hits["frame"]] * 2), bodies, wrenches, residuals, weights, CURVATURE)


def add_no_slip(
    step: TrajectoryStep,
    regions: ContactRegions,
    schedule: ContactSchedule,
    surface_poses: Array,
    hits: Array,
    points: Array,
    stiffness: float,
    violations: Array,
) -> None:
    """Between two frames, hold the material point that touches, and the turn about the normal unless it pivots.

    The point moves over the link as it rolls, so heel strikes and toe-offs need no model of their own.
    """
    same = schedule.surfaces[1:] == schedule.surfaces[:-1]
    first, region = np.nonzero((points[1:] >= 0) & (points[:-1] >= 0) & same)
    if not len(first):
        return
    frames = np.column_stack([first, first + 1])
    ends = _patch_centers(regions, hits, points)[points[frames, region[:, None]]]
    bodies = regions.hulls.bodies[ends["first"][:, [0, 0]]]
    links, surfaces = step.kinematics.poses[frames, bodies], surface_poses[frames, ends["second"]]
    material = to_local(links, ends["point"]).mean(axis=1, keepdims=True)
    world = np.einsum("nkij,nkj->nki", links[..., :3], material) + links[..., 3]
    normals = np.einsum("nkji,nkj->ni", surfaces[..., :3], ends["normal"])
    axes = frame_from(2, normals, 0, np.array([1.0, 0.37, 0.11]))  # in the surface's frame
    slips = np.einsum("ni,nij->nj", np.diff(to_local(surfaces, world), axis=1)[:, 0], axes)[:, :2]
    relative = surfaces[..., :3].swapaxes(2, 3) @ links[..., :3]
    turns = Rotation.from_matrix(relative[:, 1] @ relative[:, 0].swapaxes(1, 2), assume_valid=True).as_rotvec()
    radii = PATCH_RADII[region] * ~schedule.pivoting[frames, region[:, None]].any(axis=1)
    spins, on_object = np.sum(turns * axes[..., 2], axis=1), ends["second"][:, 0] == OBJECT
    tolerances = TOLERANCE * (1 + on_object[:, None])
    np.maximum.at(
        violations, (frames, region[:, None]), np.maximum(length(slips), radii * np.abs(spins))[:, None] / tolerances
    )

    placed = (surfaces[..., :3] @ axes[:, None]) * np.array([-1.0, 1.0])[:, None, None]
    weights = np.full(len(first), SLIP_STIFFNESS * stiffness)
    for axis in range(2):
        step.add_wrenches(frames, bodies, _wrenches(world, placed[..., axis]), slips[:, axis], weights, SLIP_CURVATURE)
    torques = np.concatenate([np.zeros_like(world), placed[..., 2]], axis=2)
    step.add_wrenches(frames, bodies, torques, spins, weights * radii**2, SLIP_CURVATURE)
    # Rolling moves the point of contact, which the rows above take as fixed. So it is damped.
    # A grip and a pivot also resist it.
    resistance = ROLLING_RESISTANCE * (on_object | (radii == 0))
    totals = resistance + weights * ROLLING_RADIUS**2
    for axis in range(2):
        torques = np.concatenate([np.zeros_like(world), placed[..., axis]], axis=2)
        step.add_wrenches(
            frames, bodies, torques, np.sum(turns * axes[..., axis], axis=1) * resistance / totals, totals
        )


def add_slip_bounds(step: TrajectoryStep, slips: Slips, pivoting: Array, stiffness: float, violations: Array) -> None:
    """Bound the slip of every other touching point. A link that rolls fast moves those that are beside the held one.

    `pivoting` (frames, regions) are left out, since all of a pivot's points but one must slip.
    """
    sizes = length(slips.displacements)
    over = (sizes > MOST_SLIP) & ~pivoting[slips.frames, slips.regions[:, None]].any(axis=1)
    slips, sizes = Slips(*(array[over] for array in slips)), sizes[over]
    np.maximum.at(violations, (slips.frames, slips.regions[:, None]), (sizes[:, None] - MOST_SLIP / 2) / TOLERANCE)
    along = slips.displacements / sizes[:, None]
    forces = np.einsum("nkij,nj->nki", slips.surfaces[..., :3], along) * [[-1.0], [1.0]]
    weights = np.minimum(3 * stiffness, SLIP_FORCE / sizes)
    bodies = np.column_stack([slips.bodies] * 2)
    step.add_wrenches(slips.frames, bodies, _wrenches(slips.points, forces), sizes - MOST_SLIP, weights, SLIP_CURVATURE)


def _patch_centers(regions: ContactRegions, hits: Array, points: Array) -> Array:
    """The hits, with each of the contacts' `points` and its normal averaged over those that touch beside it.

    The nearest point alone would jump between the corners of a face that lies flat.
    """
    region, bodies = regions.of_octant[hits["first"]], regions.hulls.bodies[hits["first"]]
    owners = np.where(region >= 0, points[hits["frame"], region], -1)
    own = np.flatnonzero((owners >= 0) & (bodies == bodies[owners]) & (hits["second"] == hits["second"][owners]))
    owners, result = owners[own], hits.copy()
    depths = np.where(hits["second"][own] == OBJECT, OBJECT_TOLERANCE, TOLERANCE)
    weights = np.exp(-np.abs(hits["distance"][own] - hits["distance"][owners]) / depths)
    totals, held = np.bincount(owners, weights, len(hits)), np.unique(owners)
    for field in ("point", "normal"):
        sums = [np.bincount(owners, weights * column, len(hits)) for column in hits[field][own].T]
        result[field][held] = np.column_stack(sums)[held] / totals[held, None]
    return result


def _wrenches(points: Array, forces: Array) -> Array:
    return np.concatenate([forces, cross(points, forces)], axis=-1)
