"""The narrow phase: the signed distance between two placed shapes of any kinds, and the points where they are near."""

import math
from typing import Any

from wbik_core.kernels._numba.jit import inline, inner
from wbik_core.kernels.collision.clouds import shape_to_cloud
from wbik_core.kernels.collision.convex import gjk, hull_to_hull, segment_placement, vertices_of
from wbik_core.kernels.collision.distances import Nearest, segment_to_ground, segment_to_segment
from wbik_core.kernels.collision.tables import CAPSULE, CLOUD, CONVEX, GROUND, MAX_CONTACTS, CollisionTables
from wbik_core.kernels.math.rotations import (
    Pose,
    Vec,
    add,
    compose,
    cross,
    dot,
    invert,
    load,
    load_pose,
    norm,
    rotate,
    scale,
    store,
    sub,
    transform,
    transpose,
)

MIN_TILT, MAX_TILT = 0.005, 0.05  # radians; see `_add_corners`
DISTINCT = 0.005  # metres between two contacts of a pair


@inline
def _pose(tables: CollisionTables, shape: Any) -> Pose:
    return load_pose(tables.groups[shape["group"]]["pose"])


@inner
def _placement(tables: CollisionTables, first: Any, second: Any) -> Pose:
    """The map of the first shape's hull into the second's frame."""
    if first["kind"] == CAPSULE:
        return compose(invert(_pose(tables, second)), segment_placement(load(first["ends"], 0), load(first["ends"], 3)))
    return compose(invert(_pose(tables, second)), _pose(tables, first))


@inner
def _cloud_distance(tables: CollisionTables, first: Any, cloud: Any, cutoff: float, keep: bool) -> float:
    return shape_to_cloud(
        tables, first, cloud, compose(invert(_pose(tables, first)), _pose(tables, cloud)), cutoff, keep
    )


@inner
def _nearest(tables: CollisionTables, first: Any, second: Any) -> Nearest:
    """From a capsule or a hull to a hull or the ground, in the world, radii aside."""
    pose = _pose(tables, second)
    if first["kind"] == CAPSULE and second["kind"] == GROUND:
        return segment_to_ground(load(first["ends"], 0), load(first["ends"], 3), pose)
    distance, point, normal = hull_to_hull(tables, first, _placement(tables, first, second), second)
    return distance, transform(pose, point), rotate(pose[0], normal)


@inline
def _between_capsules(first: Any, second: Any) -> Nearest:
    a, b, c, d = load(first["ends"], 0), load(first["ends"], 3), load(second["ends"], 0), load(second["ends"], 3)
    distance, point, normal = segment_to_segment(a, b, c, d)
    return distance - first["radius"] - second["radius"], point, normal


@inline
def _between_spheres(first: Any, second: Any) -> float:
    """The distance between two shapes' bounding spheres."""
    a, b, c, d = load(first["ends"], 0), load(first["ends"], 3), load(second["ends"], 0), load(second["ends"], 3)
    distance: float = 0.5 * norm(sub(add(a, b), add(c, d))) - first["extent"] - second["extent"]
    return distance


@inline
def signed_distance(tables: CollisionTables, first: Any, second: Any, cutoff: float) -> float:
    """Between two surfaces, negative if they overlap. Over `cutoff`, it may be a lower bound that is over it."""
    if second["kind"] == CAPSULE:
        return _between_capsules(first, second)[0]
    bound, radii = _between_spheres(first, second), float(first["radius"] + second["radius"])
    if bound > cutoff:
        return bound
    if second["kind"] == CLOUD:
        return _cloud_distance(tables, first, second, cutoff + radii, False) - radii
    return _nearest(tables, first, second)[0] - radii


@inline
def _store_contact(contact: Any, distance: float, point: Vec, normal: Vec) -> None:
    contact[0] = distance
    store(point, contact, 1)
    store(normal, contact, 4)


@inner
def _add_corners(tables: CollisionTables, first: Any, second: Any, cutoff: float) -> int:
    """Add the corners of the patch over which two hulls face each other to their one contact. Returns the count.

    One contact would let a box rock on a table. The first hull is lifted clear, and tilted four ways by a shear
    along the normal, x + normal (lift + slope . (x - contact)). The nearest points are then those corners.
    """
    pose, (linear, shift), distance = _pose(tables, second), _placement(tables, first, second), tables.contacts[0, 0]
    contact, normal = (
        transform(invert(pose), load(tables.contacts[0], 1)),
        rotate(transpose(pose[0]), load(tables.contacts[0], 4)),
    )
    tilt = min(max((cutoff - distance) / (first["extent"] + 1e-9), MIN_TILT), MAX_TILT)
    slope = cross(normal, rotate(linear, (0.48, 0.6, 0.64)))  # askew to the sides of a box
    slope, count = scale(tilt / (norm(slope) + 1e-30), slope), 1
    lift = max(-distance, 0.0) + 2.0 * tilt * first["extent"] + 1e-4
    for _ in range(4):
        slope = cross(normal, slope)
        row = rotate(transpose(linear), slope)
        sheared = (
            add(linear[0], scale(normal[0], row)),
            add(linear[1], scale(normal[1], row)),
            add(linear[2], scale(normal[2], row)),
        )
        origin = add(shift, scale(lift + dot(slope, sub(shift, contact)), normal))
        _, v, point = gjk(tables, vertices_of(first), (sheared, origin), second)
        raised, new = lift + dot(slope, sub(point, contact)), True
        point = transform(pose, sub(point, scale(raised, normal)))
        for i in range(count):
            new &= norm(sub(point, load(tables.contacts[i], 1))) > DISTINCT
        if new:
            _store_contact(
                tables.contacts[count], max(dot(v, normal) - raised, distance), point, load(tables.contacts[0], 4)
            )
            count += 1
    return count


@inner
def _solid_contacts(tables: CollisionTables, first: Any, second: Any, cutoff: float) -> tuple[float, int]:
    """`find_contacts` where the second shape is no capsule."""
    contacts, radii, count = tables.contacts, first["radius"] + second["radius"], 0
    if second["kind"] == CLOUD:
        distance, pose = _cloud_distance(tables, first, second, cutoff + radii, True), _pose(tables, first)
        for i in range(MAX_CONTACTS):
            if contacts[i, 0] < math.inf:
                point, normal = transform(pose, load(contacts[i], 1)), rotate(pose[0], load(contacts[i], 4))
                _store_contact(contacts[count], contacts[i, 0], point, normal)
                count += 1
    else:
        distance, point, normal = _nearest(tables, first, second)
        if distance <= cutoff + radii:
            _store_contact(contacts[0], distance, point, normal)
            count = _add_corners(tables, first, second, cutoff + radii) if first["kind"] == CONVEX else 1
    for i in range(count):
        contacts[i, 0] -= radii
    return distance - radii, count


@inline
def find_contacts(tables: CollisionTables, first: Any, second: Any, cutoff: float) -> tuple[float, int]:
    """The `signed_distance` of two shapes, and how many rows of `tables.contacts` it filled; none beyond `cutoff`.

    A contact is a signed distance between the surfaces, a point on the line along which it is measured, and the
    direction in which the first shape moves away; both in the world.
    """
    if second["kind"] == CAPSULE:
        distance, point, normal = _between_capsules(first, second)
        if distance > cutoff:
            return distance, 0
        _store_contact(tables.contacts[0], distance, point, normal)
        return distance, 1
    bound = _between_spheres(first, second)
    return (bound, 0) if bound > cutoff else _solid_contacts(tables, first, second, cutoff)
