"""Measure a retargeted motion frame by frame, on the robot's link hulls, and list the contacts that it makes."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from wbik_core.arrays import Array
from wbik_core.collision.link_hulls import OCTANTS
from wbik_core.motion.contacts import SURFACES, Contact, intervals
from wbik_core.retarget.parts import REGIONS, length, unit
from wbik_core.retarget.reference import PreparedClip
from wbik_core.retarget.robot.humanoid import HumanoidModel
from wbik_core.retarget.scene import OBJECT
from wbik_core.retarget.tracking.contact_schedule import TOUCHING, near_scene
from wbik_core.retarget.tracking.slips import find_slips
from wbik_core.solver.trajectory import path_kinematics

CHUNK = 1000  # frames
FAR = 0.3  # metres: a greater gap is stored as this
NEAR_SELF = 0.02  # and likewise a greater gap beyond the margin, between the robot's own shapes
SLIGHT = 1e-4  # metres of slip that are not examined further
STUCK = 0.01  # radians that a link may turn over a contact in which it is at rest


class Measurement(NamedTuple):
    figures: dict[str, Array]  # as docs/retargeting.md lists them
    gaps: Array  # (frames, regions): from each region to the surface that the human's touches; else zero
    contacts: list[Contact]
    standing: Array  # (frames, 2): whether each foot is on the ground or the terrain


def measure(humanoid: HumanoidModel, reference: PreparedClip, q: Array, fps: float) -> Measurement:
    count, body = len(q), reference.body
    segments = [segment for limb in humanoid.limbs.values() for segment in limb.segments]
    poses, errors = humanoid.poses(q, [humanoid.chest, *segments]), np.zeros((count, 8))
    followed = 8 if reference.contacts else 4
    errors[:, -followed:] = _angles(poses[:, -followed:, :3, 0], body.directions.reshape(-1, 8, 3)[:, -followed:])
    figures = {"limb_error": errors, "trunk_error": _angles(poses[:, 0, :3, 2], body.chest[..., 2])}
    figures |= {name: np.zeros(count) for name in ("slip", "penetration", "object_penetration", "hovering")}
    margin = humanoid.collision.margin if humanoid.collision else 0.0
    figures["clearance"], gaps = np.full(count, margin + NEAR_SELF), np.zeros((count, len(REGIONS)))
    touches = []
    for start in range(0, count, CHUNK):
        frames = np.arange(max(start - 1, 0), min(start + CHUNK, count))
        bodies = path_kinematics(humanoid.robot, q[frames]).poses
        if humanoid.self_proximity:
            near = humanoid.self_proximity.near(bodies, NEAR_SELF)
            np.minimum.at(figures["clearance"], frames[near["frame"]], margin + near["distance"])
        if reference.contacts:
            hits = _measure_scene(humanoid, reference, frames, bodies, figures, gaps)
            touches.append(hits[hits["frame"] >= start])
    figures["missed_contact"] = gaps.max(axis=1)
    if not reference.contacts:
        feet = [
            Contact(f.link, 0, count, s.corners @ f.offset[:3, :3].T + f.offset[:3, 3])
            for f, s in zip(humanoid.feet, humanoid.soles, strict=True)
        ]
        return Measurement(figures, gaps, feet, np.full((count, 2), humanoid.has_legs))
    hits, standing = np.concatenate(touches), np.zeros((count, 2), bool)
    regions = humanoid.regions.of_octant[hits["first"]]
    feet_down = (regions >= 0) & (regions < 2) & (hits["second"] != OBJECT)
    standing[hits["frame"][feet_down], regions[feet_down]] = True
    return Measurement(figures, gaps, _contacts(humanoid, reference, q, hits), standing)


def _angles(first: Array, second: Array) -> Array:
    return np.asarray(np.degrees(np.arccos(np.clip(np.sum(first * second, axis=-1), -1, 1))))


def _measure_scene(
    humanoid: HumanoidModel,
    reference: PreparedClip,
    frames: Array,
    bodies: Array,
    figures: dict[str, Array],
    gaps: Array,
) -> Array:
    """Fill these `frames` of the figures and the gaps, and return the hits that are contacts."""
    regions, scene, planned = humanoid.regions, reference.scene, reference.contacts
    assert planned
    touching, surfaces = planned.touching[frames] & regions.present, planned.surfaces[frames]
    hits = near_scene(regions, scene, frames, bodies, np.where(touching, surfaces, -1), (TOUCHING, FAR), exact=True)
    at, region, on_object = hits["frame"], regions.of_octant[hits["first"]], hits["second"] == OBJECT
    for name, own in (("penetration", ~on_object), ("object_penetration", on_object)):
        np.maximum.at(figures[name], frames[at[own]], -hits["distance"][own])
    nearest, least = np.full(touching.shape, FAR), np.full(len(frames), FAR)
    own = (region >= 0) & (on_object == (surfaces[at, region] == OBJECT))
    np.minimum.at(nearest, (at[own], region[own]), hits["distance"][own])
    np.minimum.at(least, at[~on_object], hits["distance"][~on_object])
    gaps[frames] = np.maximum(nearest, 0.0) * touching
    figures["hovering"][frames] = np.maximum(least, 0.0) * (touching & (surfaces != OBJECT)).any(axis=1)

    slips = find_slips(regions, scene, frames, bodies, hits, TOUCHING / 2)
    sizes, pivots = (
        length(slips.displacements),
        planned.pivoting[frames[slips.frames], slips.regions[:, None]].any(axis=1),
    )
    for index in np.flatnonzero(
        pivots & (sizes > SLIGHT)
    ):  # a pivot's slip is that of the stillest point between its own
        own = (slips.frames[:, 0] == slips.frames[index, 0]) & (slips.bodies == slips.bodies[index])
        sizes[index] = _least_norm(slips.displacements[own])
    np.maximum.at(figures["slip"], frames[slips.frames[:, 1]], sizes)
    hits = hits[hits["distance"] < TOUCHING / 2]
    hits["frame"] = frames[hits["frame"]]
    return hits


def _least_norm(vectors: Array) -> float:
    """The least norm on the segments between any two of the vectors (n, 3)."""
    starts, sides = vectors[:, None], vectors[None] - vectors[:, None]
    shares = np.clip(-np.sum(starts * sides, axis=2) / (np.sum(sides**2, axis=2) + 1e-18), 0.0, 1.0)
    return float(length(starts + shares[..., None] * sides).min())


def _relative(surfaces: Array, links: Array) -> Array:
    """The poses (n, 3, 4) of links in their surfaces' frames."""
    return np.asarray(surfaces[..., :3].swapaxes(1, 2) @ (links - surfaces * (0, 0, 0, 1)))


def _contacts(humanoid: HumanoidModel, reference: PreparedClip, q: Array, hits: Array) -> list[Contact]:
    """One for each link, kind of surface and run of frames in which they touch, split where a pivot starts or ends."""
    assert reference.contacts
    hulls, scene, result = humanoid.regions.hulls, reference.scene, []
    keys = hits["first"] // OCTANTS * len(SURFACES) + hits["second"]
    for key in np.unique(keys):
        (hull, kind), own = divmod(int(key), len(SURFACES)), hits[keys == key]
        own = own[np.argsort(own["frame"], kind="stable")]
        link, touches = hulls.links[hull], np.isin(np.arange(len(q)), own["frame"])
        pivots = reference.contacts.pivoting[:, humanoid.regions.of_octant[own["first"][0]]]
        vertices, offset = np.vstack(hulls.vertices[OCTANTS * hull :][:OCTANTS]), humanoid.robot.frame(link).offset
        for start, stop in [*intervals(touches & pivots), *intervals(touches & ~pivots)]:
            part = own[slice(*np.searchsorted(own["frame"], (start, stop)))]
            frames = np.unique(np.linspace(start, stop - 1, 20).astype(int))
            bodies = path_kinematics(humanoid.robot, q[frames]).poses[:, hulls.bodies[OCTANTS * hull]]
            normal = unit(np.einsum("nji,nj->i", scene.poses[part["frame"], kind, :, :3], part["normal"]) + 1e-12)
            placed = _relative(scene.poses[frames, kind], bodies)
            heights = normal @ placed[..., :3] @ vertices.T
            patch = vertices[(heights < heights.min(axis=1, keepdims=True) + TOUCHING / 2).any(axis=0)]
            turns = Rotation.from_matrix(placed[..., :3] @ placed[0, :, :3].T).as_rotvec()
            mode = "rolling" if length(turns).max() > STUCK else "stuck"
            mode = "pivoting" if pivots[start] or np.abs(turns @ normal).max() > 10 * STUCK else mode
            patch = (patch - offset[:3, 3]) @ offset[:3, :3]
            result.append(Contact(link, start, stop, patch, mode, SURFACES[kind], tuple(normal)))
    return sorted(result, key=lambda contact: (contact.start, contact.link))
