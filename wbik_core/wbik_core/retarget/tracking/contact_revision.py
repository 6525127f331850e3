"""Revise the human's contacts into ones that the robot can make, as the optimisation finds out which those are."""

import numpy as np
from scipy.ndimage import maximum_filter1d, minimum_filter1d

from wbik_core.arrays import Array
from wbik_core.motion.contacts import intervals
from wbik_core.retarget.human.contact_detection import SUPPORTING
from wbik_core.retarget.robot.regions import ContactRegions
from wbik_core.retarget.scene import OBJECT
from wbik_core.retarget.tracking.contact_schedule import ContactSchedule, contact_points

MISSED = 0.015  # metres: a contact that stays this far off is one that the robot cannot make
BRIEF_MISS = 0.1  # seconds: a shorter miss inside a contact is closed by force


def contact_gaps(regions: ContactRegions, schedule: ContactSchedule, hits: Array) -> Array:
    """(frames, regions): the distance from each touching region to its surface; infinite for the others."""
    gaps = np.append(hits["distance"], np.inf)[contact_points(regions, schedule, hits)]
    return np.where(schedule.touching, gaps, np.inf)


def supports(schedule: ContactSchedule) -> Array:
    """(frames, regions): the contacts with the ground or the terrain."""
    return np.asarray(schedule.touching & (schedule.surfaces != OBJECT))


def without_missed(schedule: ContactSchedule, gaps: Array, fps: float) -> ContactSchedule:
    """Drop the contacts that bounded forces did not close. A grip on the object is kept from farther off."""
    touching = schedule.touching & (gaps < np.where(schedule.surfaces == OBJECT, 3 * MISSED, MISSED))
    for own, planned in zip(touching.T, schedule.touching.T, strict=True):
        for start, stop in intervals(planned):
            for first, last in intervals(~own[start:stop]):
                inside = first > 0 and start + last < stop
                own[start + first : start + last] = inside and last - first < BRIEF_MISS * fps
    return schedule._replace(touching=touching)


def with_support(regions: ContactRegions, schedule: ContactSchedule, hits: Array, lacking: Array) -> ContactSchedule:
    """In the frames that are `lacking` support, the region that is nearest to a surface under it touches too.

    A robot's shape is not the human's: it may roll over its shoulder where the human rolls over the back.
    """
    region = regions.of_octant[hits["first"]]
    fits = lacking[hits["frame"]] & (region >= 0) & (hits["second"] != OBJECT) & (hits["normal"][:, 2] > SUPPORTING)
    fits &= ~(schedule.touching & (schedule.surfaces == OBJECT))[hits["frame"], region]
    hits = hits[fits][np.argsort(hits["distance"][fits])]
    hits = hits[np.unique(hits["frame"], return_index=True)[1]]
    result, where = ContactSchedule(*map(np.copy, schedule)), (hits["frame"], regions.of_octant[hits["first"]])
    result.touching[where], result.surfaces[where], result.normals[where] = True, hits["second"], hits["normal"]
    return result


def without_worst(schedule: ContactSchedule, residuals: Array, failing: Array) -> ContactSchedule:
    """In each `failing` frame, release the contact with the largest of the `residuals` (frames, regions).

    Where none is off, a contact that begins or ends beside the frame is shortened. The last support and a grip stay.
    """
    spare = supports(schedule) & (supports(schedule).sum(axis=1, keepdims=True) > 1)
    beside = maximum_filter1d(failing & (residuals.max(axis=1) <= 1), 3)[:, None]
    ends = ~minimum_filter1d(schedule.touching, 3, axis=0, mode="nearest")
    candidates = spare & ((failing[:, None] & (residuals > 1)) | (beside & ends))
    frames, touching = np.flatnonzero(candidates.any(axis=1)), schedule.touching.copy()
    touching[frames, np.argmax((1 + residuals) * candidates, axis=1)[frames]] = False
    return schedule._replace(touching=touching)
