"""Which parts of the robot's surface touch the scene in each frame, and how far the others keep from it."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import distance_transform_edt, maximum_filter1d

from wbik_core.arrays import Array
from wbik_core.collision.link_hulls import OCTANTS
from wbik_core.motion.contacts import intervals
from wbik_core.retarget.parts import REGIONS
from wbik_core.retarget.robot.regions import ContactRegions
from wbik_core.retarget.scene import GROUND, OBJECT, TERRAIN, ContactScene

TOUCHING = 0.002  # metres: a point that is this near a surface must not move along it
CLEARANCE, SWING_CLEARANCE = 0.004, 0.012  # of what does not touch, and of a foot in the air
CONTACT_RANGE = 0.3  # metres within which a contact's surface is looked for
LIFT_TIME = 0.08  # seconds in which a region's clearance grows to that of a swinging foot


class ContactSchedule(NamedTuple):
    """Each array starts with an axis of frames."""

    touching: Array  # (regions,)
    holding: Array  # (regions,): whether it must not slip: it touches, or is just leaving or arriving
    surfaces: Array  # (regions,): the kind of surface of its nearest contact in time
    normals: Array  # (regions, 3): of that surface
    pivoting: Array  # (regions,)
    clearances: Array  # (octants,) from the surface of its region's contact; zero where it may touch

    def take(self, frames: Array | slice) -> "ContactSchedule":
        return ContactSchedule(*(array[frames] for array in self))


def schedule_contacts(
    regions: ContactRegions,
    touching: Array,
    surfaces: Array,
    normals: Array,
    pivoting: Array,
    fps: float,
    allowed: Array | None = None,
) -> ContactSchedule:
    """`allowed` (frames, octants) are those that may touch when their region does; by default, all."""
    touching, owners = touching & regions.present, regions.of_octant
    ramps, surfaces, normals = np.full(touching.shape, SWING_CLEARANCE), surfaces.copy(), normals.copy()
    clearances = np.full((len(touching), len(owners)), CLEARANCE)
    for region in np.flatnonzero(regions.present):
        own, most = owners == region, SWING_CLEARANCE if REGIONS[region].endswith("foot") else CLEARANCE
        clearances[:, own] = most
        if not touching[:, region].any():
            continue
        apart, (nearest,) = distance_transform_edt(~touching[:, region], return_indices=True)
        share = np.minimum(apart / (fps * LIFT_TIME), 1.0)
        ramps[:, region] = SWING_CLEARANCE * share**2 * (3 - 2 * share)
        surfaces[:, region], normals[:, region] = surfaces[nearest, region], normals[nearest, region]
        least = 0.0 if allowed is None else CLEARANCE * ~allowed[nearest][:, own]
        clearances[:, own] = np.maximum(np.minimum(ramps[:, region], most)[:, None], least)
    return ContactSchedule(touching, ramps < 1.6 * TOUCHING, surfaces, normals, pivoting & touching, clearances)


def near_scene(
    regions: ContactRegions,
    scene: ContactScene,
    frames: Array,
    poses: Array,
    wanted: Array,
    cutoffs: tuple[float, float],
    exact: bool,
) -> Array:
    """The hits within the first of the `cutoffs` of the scene, for the bodies' `poses` in these `frames`.

    `wanted` (frames, regions) is the kind of surface that a region should touch, or -1. That one is searched for
    within the second.
    """
    ranges = np.full((3, len(frames), len(regions.hulls.links)), cutoffs[0])
    members = (regions.of_octant.reshape(-1, OCTANTS, 1) == np.arange(len(REGIONS))).any(axis=1).T.astype(float)
    for kind in (GROUND, TERRAIN, OBJECT):
        ranges[kind][(wanted == kind) @ members > 0] = cutoffs[1]
    return scene.near(regions.hulls, frames, poses, ranges, exact)


def contact_points(regions: ContactRegions, schedule: ContactSchedule, hits: Array) -> Array:
    """(frames, regions): the index in `hits` of the point on which each holding region stands, or -1."""
    frames, region = hits["frame"], regions.of_octant[hits["first"]]
    fits = (region >= 0) & schedule.holding[frames, region] & on_own_surface(regions, schedule, hits)
    fits &= schedule.clearances[frames, hits["first"]] < CLEARANCE
    # A wall beside the planned surface is not where the region should come to rest.
    askew = np.einsum("ni,ni->n", hits["normal"], schedule.normals[frames, region]) < 0.3
    candidates = np.flatnonzero(fits)
    candidates = candidates[np.argsort(-(hits["distance"] + 0.05 * askew)[candidates])]
    result = np.full(schedule.touching.shape, -1)
    result[frames[candidates], region[candidates]] = candidates  # the last, which is the nearest, stays
    return result


def on_own_surface(regions: ContactRegions, schedule: ContactSchedule, hits: Array) -> Array:
    """Whether each hit is on what its region touches. The ground and the terrain count as one."""
    planned = schedule.surfaces[hits["frame"], regions.of_octant[hits["first"]]]
    return np.asarray((hits["second"] == OBJECT) == (planned == OBJECT))


def allowed_octants(regions: ContactRegions, schedule: ContactSchedule, hits: Array, fps: float) -> Array:
    """(frames, octants): for each contact the rigid body that is nearest most often, and for a pivot one corner of it.

    Holding one point of a rigid body, and its rotation about the normal, then holds all that touches.
    """
    points, bodies = contact_points(regions, schedule, hits), regions.hulls.bodies
    allowed = np.ones(schedule.clearances.shape, bool)
    pivoting = maximum_filter1d(schedule.pivoting, 1 + 2 * round(LIFT_TIME * fps / 3), axis=0) & schedule.touching
    for flags, labels in ((schedule.touching, bodies), (pivoting, regions.corners)):
        for region, column in enumerate(flags.T):
            own = np.flatnonzero(regions.of_octant == region)
            for start, stop in intervals(column):
                found = points[start:stop, region]
                if (found >= 0).any():
                    commonest = np.bincount(labels[hits["first"][found[found >= 0]]]).argmax()
                    allowed[start:stop, own] &= labels[own] == commonest
    return allowed
