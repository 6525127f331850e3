"""Near points between a robot's links and the ground, a mesh or each other, in every frame of a trajectory.

A link is its convex hull, whose vertices are grouped in the eight octants of its bounding box. Each octant reports
its own nearest point, so that a face that rests on a surface gets a point near each corner.
"""

import math
from typing import NamedTuple

import numpy as np

from wbik_core.arrays import Array
from wbik_core.kernels._numba.jit import inline, inner, kernel
from wbik_core.kernels.collision.distances import segment_to_segment
from wbik_core.kernels.math.rotations import (
    ZERO,
    Pose,
    Vec,
    add,
    compose,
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
from wbik_core.kernels.trajectory.mesh_distance import MeshTree, box_distance_squared, part_distance, part_extent

OCTANTS = 8
EDGE_RESOLUTION = 5e-4  # metres along an edge of the mesh
SHORT_EDGE = 0.03  # metres: the normal of a shorter one, as in a scan, says little about the way out
EDGE_RANGE = 0.02  # edges farther than this from a hull are left to its vertices

# `first` is an octant or a capsule's body, and `second` the other capsule's body. The normal points towards `first`.
HIT = np.dtype(
    [("frame", "i8"), ("first", "i8"), ("second", "i8"), ("distance", "f8"), ("point", "f8", 3), ("normal", "f8", 3)]
)


class HullTables(NamedTuple):
    bodies: Array  # (hulls,)
    frames: Array  # (hulls, 3, 4): each bounding box's centre and axes in its body. What follows is in that frame
    halves: Array  # (hulls, 3): its half-lengths
    vertices: Array  # (n, 3)
    vertex_starts: Array  # (8 hulls + 1,): each octant's vertices
    planes: Array  # (m, 4): outward normals and offsets
    plane_starts: Array  # (hulls + 1,)


class CapsuleTables(NamedTuple):
    capsules: Array  # (n, 7): two ends in the body, and a radius
    groups: Array  # (groups, 3): a body, and its capsules' start and stop
    balls: Array  # (groups, 4): a centre in the body and a radius that enclose them
    group_pairs: Array  # (k, 4): two groups, and their pairs' start and stop
    pairs: Array  # (m, 2) capsules
    margins: Array  # (m,)


@inline
def _record(out: Array, count: int, where: tuple[int, int, int], distance: float, point: Vec, normal: Vec) -> int:
    """Write a hit if there is room, and count it either way."""
    if count < len(out):
        hit = out[count]
        hit["frame"], hit["first"], hit["second"], hit["distance"] = where[0], where[1], where[2], distance
        store(point, hit["point"], 0)
        store(normal, hit["normal"], 0)
    return count + 1


@inline
def _support(hulls: HullTables, octant: int, direction: Vec) -> Vec:
    """The octant's vertex that is least along a direction."""
    least, best = math.inf, ZERO
    for index in range(hulls.vertex_starts[octant], hulls.vertex_starts[octant + 1]):
        vertex = load(hulls.vertices[index], 0)
        if dot(vertex, direction) < least:
            least, best = dot(vertex, direction), vertex
    return best


@kernel
def ground_hits(hulls: HullTables, poses: Array, cutoffs: Array, out: Array) -> int:
    """The octants that are nearer to z = 0 than `cutoffs` (frames, hulls). Returns how many there are."""
    count = 0
    for frame in range(len(poses)):
        for hull in range(len(hulls.bodies)):
            pose = compose(load_pose(poses[frame, hulls.bodies[hull]]), load_pose(hulls.frames[hull]))
            up, cutoff = pose[0][2], cutoffs[frame, hull]
            if pose[1][2] - dot((abs(up[0]), abs(up[1]), abs(up[2])), load(hulls.halves[hull], 0)) >= cutoff:
                continue
            for octant in range(OCTANTS * hull, OCTANTS * (hull + 1)):
                point = transform(pose, _support(hulls, octant, up))
                if point[2] < cutoff and hulls.vertex_starts[octant] < hulls.vertex_starts[octant + 1]:
                    count = _record(out, count, (frame, octant, 0), point[2], point, (0.0, 0.0, 1.0))
    return count


@inline
def _keep_nearer(nearest: Array, distance: float, point: Vec, normal: Vec) -> None:
    if distance < nearest[0]:
        nearest[0] = distance
        store(point, nearest, 1)
        store(normal, nearest, 4)


@inner
def _vertices_to_part(
    hulls: HullTables,
    octant: int,
    mesh: MeshTree,
    part: int,
    pose: Pose,
    vertex: Vec,
    exact: bool,
    stack: Array,
    nearest: Array,
) -> None:
    """Lower `nearest` (7,) to the octant's nearest vertex. `pose` is the hull's in the mesh's frame.

    It descends the distance's gradient from vertex to vertex, starting at `vertex`. With `exact`,
    it then tries all that could be inside.
    """
    start, stop = hulls.vertex_starts[octant], hulls.vertex_starts[octant + 1]
    if start == stop:
        return
    distance = 0.0
    for _ in range(3):
        distance, normal = part_distance(mesh, part, transform(pose, vertex), stack)
        _keep_nearer(nearest, distance, transform(pose, vertex), normal)
        following = _support(hulls, octant, rotate(transpose(pose[0]), normal))
        if following == vertex or distance - norm(sub(following, vertex)) > nearest[0]:
            break
        vertex, distance = following, distance - norm(sub(following, vertex))
    for index in range(start, stop if exact else start):
        other = load(hulls.vertices[index], 0)
        if distance - norm(sub(other, vertex)) < min(nearest[0], 0.0):
            vertex = other
            distance, normal = part_distance(mesh, part, transform(pose, vertex), stack)
            _keep_nearer(nearest, distance, transform(pose, vertex), normal)


@inner
def _edge_to_hull(hulls: HullTables, hull: int, a: Vec, b: Vec, cutoff: float) -> tuple[float, Vec, Vec]:
    """The least, along the segment ab, of the greatest height over the hull's planes; the point; the outward normal.

    That height is convex along the segment, so its slope is bisected. Over `cutoff` it may be infinite.
    """
    along, low, high = sub(b, a), 0.0, 1.0
    for axis in range(3):  # clip to the bounding box
        reach, slope = hulls.halves[hull, axis] + max(cutoff, 0.0), along[axis] + 1e-300
        enters, leaves = (-reach - a[axis]) / slope, (reach - a[axis]) / slope
        low, high = max(low, min(enters, leaves)), min(high, max(enters, leaves))
    before, after, size = ZERO, ZERO, norm(along)
    while low <= high:
        point, height, normal = add(a, scale(0.5 * (low + high), along)), -math.inf, ZERO
        beyond = cutoff + 0.5 * (high - low) * size
        for index in range(hulls.plane_starts[hull], hulls.plane_starts[hull + 1]):
            over = dot(load(hulls.planes[index], 0), point) + hulls.planes[index, 3]
            if over > height:
                height, normal = over, load(hulls.planes[index], 0)
                if height > beyond:
                    return math.inf, ZERO, ZERO
        if dot(normal, along) < 0.0:
            low, before = 0.5 * (low + high), normal
        else:
            high, after = 0.5 * (low + high), normal
        if (high - low) * size < EDGE_RESOLUTION:
            # At a ridge of the hull, the blend of its two faces' normals that is perpendicular to the segment.
            blend = sub(scale(dot(after, along), before), scale(dot(before, along), after))
            return height, point, scale(1.0 / norm(blend), blend) if norm(blend) > 1e-9 * size else normal
    return math.inf, ZERO, ZERO


@inline
def _octant_of(p: Vec) -> int:
    return 4 * (p[0] > 0.0) + 2 * (p[1] > 0.0) + (p[2] > 0.0)


@inner
def _highest_plane(hulls: HullTables, hull: int, p: Vec, enough: float) -> tuple[Vec, float]:
    """The normal and offset of the hull's plane that p is farthest above, or of the first at over `enough`."""
    height, best = -math.inf, 0
    for index in range(hulls.plane_starts[hull], hulls.plane_starts[hull + 1]):
        over = dot(load(hulls.planes[index], 0), p) + hulls.planes[index, 3]
        if over > height:
            height, best = over, index
            if height > enough:
                break
    return load(hulls.planes[best], 0), hulls.planes[best, 3]


@inner
def _facing_plane(hulls: HullTables, hull: int, p: Vec, ridge: Vec) -> tuple[float, Vec]:
    """The greatest height of p over the hull's planes that face against `ridge`, and that plane's normal."""
    height, best = -1e300, ridge
    for index in range(hulls.plane_starts[hull], hulls.plane_starts[hull + 1]):
        normal = load(hulls.planes[index], 0)
        over = dot(normal, p) + hulls.planes[index, 3]
        if over > height and dot(normal, ridge) < -0.3:
            height, best = over, normal
    return height, best


@inner
def _edges_to_hull(
    hulls: HullTables, hull: int, mesh: MeshTree, part: int, pose: Pose, cutoff: float, stack: Array, nearest: Array
) -> None:
    """Lower `nearest` (8, 7) to the part's convex edges, which can enter a hull between its vertices."""
    back, half = invert(pose), load(hulls.halves[hull], 0)
    stack[0], size = part, 1
    while size:
        size -= 1
        node = stack[size]
        low, high = load(mesh.boxes[node], 0), load(mesh.boxes[node], 3)
        center, radius = transform(back, scale(0.5, add(low, high))), 0.5 * norm(sub(high, low))
        x, y, z = center
        outside = max(abs(x) - half[0], 0.0), max(abs(y) - half[1], 0.0), max(abs(z) - half[2], 0.0)
        if norm(outside) > cutoff + radius:
            continue
        if mesh.nodes[node, 0] >= 0:
            stack[size], stack[size + 1] = mesh.nodes[node, 0], mesh.nodes[node, 0] + 1
            size += 2
            continue
        facing, offset = _highest_plane(hulls, hull, center, cutoff + 0.5 * radius)  # it rules out most of the edges
        for index in range(mesh.nodes[node, 1], mesh.nodes[node, 2]):
            for edge in range(3):
                if not mesh.ridges[index, edge]:
                    continue
                a = transform(back, load(mesh.triangles[index], 3 * edge))
                b = transform(back, load(mesh.triangles[index], 3 * ((edge + 1) % 3)))
                bound = min(cutoff, nearest[_octant_of(a), 0]) if _octant_of(a) == _octant_of(b) else cutoff
                if min(dot(facing, a), dot(facing, b)) + offset >= bound:
                    continue
                height, p, outward = _edge_to_hull(hulls, hull, a, b, bound)
                ridge = rotate(back[0], load(mesh.normals[index, 3 + edge], 0))
                # Leaving by a face that is turned away would take the hull into the mesh.
                if height < 0.0 and dot(outward, ridge) > -0.3 and norm(sub(b, a)) > SHORT_EDGE:
                    height, outward = _facing_plane(hulls, hull, p, ridge)
                normal = scale(-1.0, rotate(pose[0], outward))
                if height < bound and dot(outward, ridge) < 0.0:
                    _keep_nearer(nearest[_octant_of(p)], height, add(transform(pose, p), scale(height, normal)), normal)


@inner
def _interior_to_part(
    hulls: HullTables, hull: int, mesh: MeshTree, part: int, pose: Pose, stack: Array, nearest: Array
) -> None:
    """Lower `nearest` (8, 7) to points on the hull's longest axis that are inside the part.

    A corner of the mesh can pass right through a thin hull, such as a sole, with no vertex or edge inside the other.
    """
    x, y, z = load(hulls.halves[hull], 0)
    axis = (x, 0.0, 0.0) if x >= max(y, z) else (0.0, y, 0.0) if y >= z else (0.0, 0.0, z)
    for index in range(-3, 4):
        p = scale(index / 4, axis)
        distance, normal = part_distance(mesh, part, transform(pose, p), stack)
        if distance < 0.0:
            facing, offset = _highest_plane(hulls, hull, p, 0.0)
            height = dot(facing, p) + offset
            if height < 0.0:
                below = sub(p, scale(1e-6, rotate(transpose(pose[0]), normal)))
                _keep_nearer(nearest[_octant_of(below)], distance + height, transform(pose, p), normal)


@kernel
def mesh_hits(
    hulls: HullTables, poses: Array, mesh: MeshTree, mesh_poses: Array, cutoffs: Array, exact: bool, out: Array
) -> int:
    """As `ground_hits`, for each part of a mesh at `mesh_poses` (frames, 3, 4)."""
    count, stack, nearest = 0, np.empty(64, np.int64), np.empty((OCTANTS, 7))
    for frame in range(len(poses)):
        world = load_pose(mesh_poses[frame])
        for hull in range(len(hulls.bodies)):
            pose = compose(load_pose(poses[frame, hulls.bodies[hull]]), load_pose(hulls.frames[hull]))
            pose, cutoff = compose(invert(world), pose), cutoffs[frame, hull]
            reach = cutoff + norm(load(hulls.halves[hull], 0))
            for part in range(len(mesh.interiors)):
                if box_distance_squared(mesh.interiors[part], pose[1]) > reach * reach:
                    continue
                distance, guess = part_distance(mesh, part, pose[1], stack)
                if distance > reach:
                    continue
                # The part is behind a plane with the normal `guess`, so an octant well in front of that is not near.
                limit = part_extent(mesh, part, guess) - dot(guess, pose[1]) + cutoff
                inward, is_near = rotate(transpose(pose[0]), guess), False
                for k in range(OCTANTS):
                    nearest[k, 0] = cutoff
                    vertex = _support(hulls, OCTANTS * hull + k, inward)
                    if dot(vertex, inward) < limit:
                        _vertices_to_part(hulls, OCTANTS * hull + k, mesh, part, pose, vertex, exact, stack, nearest[k])
                        is_near = True
                if not is_near:
                    continue
                _edges_to_hull(hulls, hull, mesh, part, pose, min(cutoff, EDGE_RANGE), stack, nearest)
                if distance < 0.75 * max(hulls.halves[hull, 0], hulls.halves[hull, 1], hulls.halves[hull, 2]):
                    _interior_to_part(hulls, hull, mesh, part, pose, stack, nearest)
                for k in range(OCTANTS):
                    if nearest[k, 0] < cutoff:
                        point, normal = transform(world, load(nearest[k], 1)), rotate(world[0], load(nearest[k], 4))
                        count = _record(out, count, (frame, OCTANTS * hull + k, 0), nearest[k, 0], point, normal)
    return count


@kernel
def capsule_hits(tables: CapsuleTables, poses: Array, cutoff: float, out: Array) -> int:
    """The pairs of capsules that are less than `cutoff` outside their margins, with that gap as the distance."""
    count, capsules, groups = 0, tables.capsules, tables.groups
    placed, centers = np.empty((len(capsules), 10)), np.empty((len(groups), 3))  # ends, middle and reach
    widest = np.full(len(tables.group_pairs), -math.inf)
    for k in range(len(widest)):
        for pair in range(tables.group_pairs[k, 2], tables.group_pairs[k, 3]):
            widest[k] = max(widest[k], tables.margins[pair] + cutoff)
    for frame in range(len(poses)):
        for group in range(len(groups)):
            pose = load_pose(poses[frame, groups[group, 0]])
            store(transform(pose, load(tables.balls[group], 0)), centers[group], 0)
            for index in range(groups[group, 1], groups[group, 2]):
                a, b = transform(pose, load(capsules[index], 0)), transform(pose, load(capsules[index], 3))
                store(a, placed[index], 0)
                store(b, placed[index], 3)
                store(scale(0.5, add(a, b)), placed[index], 6)
                placed[index, 9] = 0.5 * norm(sub(a, b)) + capsules[index, 6]
        for k in range(len(widest)):
            one, other = tables.group_pairs[k, 0], tables.group_pairs[k, 1]
            apart = norm(sub(load(centers[one], 0), load(centers[other], 0)))
            if apart - tables.balls[one, 3] - tables.balls[other, 3] > widest[k]:
                continue
            for pair in range(tables.group_pairs[k, 2], tables.group_pairs[k, 3]):
                i, j = tables.pairs[pair, 0], tables.pairs[pair, 1]
                between = sub(load(placed[i], 6), load(placed[j], 6))
                reach = placed[i, 9] + placed[j, 9] + tables.margins[pair] + cutoff
                if reach < 0.0 or dot(between, between) > reach * reach:
                    continue
                distance, point, normal = segment_to_segment(
                    load(placed[i], 0), load(placed[i], 3), load(placed[j], 0), load(placed[j], 3)
                )
                gap = distance - capsules[i, 6] - capsules[j, 6] - tables.margins[pair]
                if gap < cutoff:
                    count = _record(out, count, (frame, groups[one, 0], groups[other, 0]), gap, point, normal)
    return count
