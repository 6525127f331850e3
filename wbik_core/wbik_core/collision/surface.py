"""A triangle mesh prepared for exact signed distances."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import ConvexHull

from wbik_core.arrays import Array
from wbik_core.errors import InputError
from wbik_core.kernels.trajectory.mesh_distance import MeshTree, point_distances

LEAF = 4  # triangles
WELD = 1e-6  # metres within which two vertices are one
FRAGMENT = 1e-3  # an open part with a smaller share of the area is a scan's debris, and is left out
SHEET = 0.3  # an open part whose mean normal is longer than this is a sheet, and faces up
BURIED = 1e-3  # metres


class Surface:
    """The union of a mesh's connected parts, which may overlap, be concave, have holes or be wound either way.

    Args:
        vertices, faces: (n, 3) in metres, and (m, 3) indices.
        grounded: Whether it is terrain on the ground z = 0. What is under an open sheet is then inside it, and
            undersides that rest on the ground or on another part are not surfaces.
    """

    def __init__(self, vertices: Array, faces: Array, *, grounded: bool = False) -> None:
        if len(_shared_edges(faces)) * 2 != faces.size:  # closed parts stay apart, even where they share corners
            welded = np.unique(np.round(vertices / WELD), axis=0, return_index=True, return_inverse=True)
            vertices, faces = vertices[welded[1]], welded[2].ravel()[faces]
        faces = faces[np.linalg.norm(_area_vectors(vertices[faces]), axis=1) > WELD**2]
        if not len(faces):
            raise InputError("the mesh has no triangle with an area")
        faces, parts = _outward_parts(vertices, faces)
        self.tree = _build_tree(vertices, faces, parts, grounded)
        if grounded:
            corners, areas = vertices[faces], _area_vectors(vertices[faces])
            kept = areas[:, 2] > -0.9 * np.linalg.norm(areas, axis=1)
            below = (0.99 * corners + 0.01 * corners.mean(axis=1, keepdims=True))[~kept] - (0, 0, BURIED)
            kept[~kept] = (np.minimum(self.distances(below)[0], below[..., 2]) > 0).any(axis=1)
            if kept.any():
                self.tree = _build_tree(vertices, faces[kept], parts[kept], grounded)

    def distances(self, points: Array) -> tuple[Array, Array]:
        """The signed distances (...) of points (..., 3), negative inside, and their gradients (..., 3)."""
        out = np.zeros((points.size // 3, 4))
        point_distances(self.tree, np.array(points, float, order="C").reshape(-1, 3), np.empty(64, np.int64), out)
        return out[:, 0].reshape(points.shape[:-1]), out[:, 1:].reshape(points.shape)


def _area_vectors(corners: Array) -> Array:
    return np.asarray(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]) / 2)


def _shared_edges(faces: Array) -> Array:
    """(k, 2): the edges that exactly two faces have, each as 3 * face + side."""
    ends = np.sort(np.stack([faces, np.roll(faces, -1, axis=1)], axis=2).reshape(-1, 2), axis=1)
    keys = ends[:, 0].astype(np.int64) * (faces.max(initial=0) + 1) + ends[:, 1]
    order = np.argsort(keys, kind="stable")
    starts, counts = np.unique(keys[order], return_index=True, return_counts=True)[1:]
    return np.asarray(order[starts[counts == 2, None] + np.arange(2)])


def _outward_parts(vertices: Array, faces: Array) -> tuple[Array, Array]:
    """The faces wound anticlockwise from outside, and each one's part. All open parts count as one."""
    count, shared = len(faces), _shared_edges(faces)
    # A graph of each face and its reverse, in which neighbours that agree in winding are joined.
    (first, second), opposed = shared.T // 3, faces.ravel()[shared[:, 0]] == faces.ravel()[shared[:, 1]]
    joined = np.r_[first, first + count], np.r_[second + count * opposed, second + count * ~opposed]
    graph = coo_array((np.ones(len(joined[0])), joined), shape=(2 * count, 2 * count))
    labels = connected_components(graph, directed=False)[1].reshape(2, count)
    parts = np.unique(labels.min(axis=0), return_inverse=True)[1]
    faces = np.where((labels[0] > labels[1])[:, None], faces[:, ::-1], faces)

    def total(values: Array) -> Array:
        return np.column_stack([np.bincount(parts, column) for column in values.reshape(count, -1).T])

    vectors, middles = _area_vectors(vertices[faces]), vertices[faces].mean(axis=1)
    sizes = np.linalg.norm(vectors, axis=1)
    areas, means = total(sizes)[:, 0], total(vectors)
    centers = total(middles * sizes[:, None]) / areas[:, None]
    volumes = total(np.sum((middles - centers[parts]) * vectors, axis=1))[:, 0]
    closed = 2 * np.bincount(parts[first], minlength=len(areas)) == 3 * np.bincount(parts)
    flat = np.abs(volumes) < 1e-6 * areas**1.5
    inward = np.where(np.abs(means[:, 2]) > SHEET * areas, means[:, 2] < 0, volumes < 0)
    as_given = total((labels[0] > labels[1]) - 0.5)[:, 0] > 0  # a wall has no inside but by its own winding
    inward = np.where(flat & (np.abs(means[:, 2]) <= SHEET * areas), as_given, inward)
    faces = np.where(inward[parts, None], faces[:, ::-1], faces)
    kept = (closed | (areas >= min(FRAGMENT * areas.sum(), areas.max())))[parts]
    return faces[kept], np.where(closed[parts], parts, -1)[kept]


def _pseudonormals(vertices: Array, faces: Array, parts: Array) -> tuple[Array, Array]:
    """`MeshTree.normals` and `MeshTree.ridges`."""

    def unit(vectors: Array) -> Array:
        return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-300))

    corners = vertices[faces]
    normals, sides = unit(_area_vectors(corners)), unit(np.roll(corners, -1, axis=1) - corners)
    angles = np.arccos(np.clip(-np.sum(sides * np.roll(sides, 1, axis=1), axis=2), -1, 1))
    owners = np.unique(faces + len(vertices) * parts[:, None], return_inverse=True)[1].reshape(faces.shape)
    at_vertices = np.zeros((owners.max() + 1, 3))
    np.add.at(at_vertices, owners, angles[..., None] * normals[:, None])
    at_edges, ridges, shared = np.repeat(normals, 3, axis=0), np.ones(faces.size, bool), _shared_edges(faces)
    one, other = normals[shared.T // 3]
    at_edges[shared[:, 0]] = at_edges[shared[:, 1]] = one + other
    ridges[shared[:, 0]] = np.sum(np.cross(one, other) * sides.reshape(-1, 3)[shared[:, 0]], axis=1) > 1e-3
    ridges[shared[:, 1]] = False
    features = np.concatenate([at_vertices[owners], at_edges.reshape(-1, 3, 3), normals[:, None]], axis=1)
    return unit(features), ridges.reshape(-1, 3)


def _build_tree(vertices: Array, faces: Array, parts: Array, grounded: bool) -> MeshTree:
    """Split each node at the median along its longest side, a whole level at a time."""
    parts = np.unique(parts, return_inverse=True)[1]
    order, corners = np.argsort(parts, kind="stable"), vertices[faces]
    middles, bounds = corners.mean(axis=1), np.hstack([corners.min(axis=1), -corners.max(axis=1)])
    stops = np.cumsum(np.bincount(parts))
    spans, nodes, boxes, count = np.column_stack([np.r_[0, stops[:-1]], stops]), [], [], 0
    while len(spans):
        padded = np.vstack([bounds[order], bounds[:1]])
        boxes.append(np.minimum.reduceat(padded, spans.ravel())[::2] * (1, 1, 1, -1, -1, -1))
        splits, count = np.diff(spans)[:, 0] > LEAF, count + len(spans)
        nodes.append(np.column_stack([np.where(splits, count + 2 * (np.cumsum(splits) - 1), -1), spans]))
        (starts, stops), axes = spans[splits].T, np.argmax(boxes[-1][splits, 3:] - boxes[-1][splits, :3], axis=1)
        owner = np.repeat(np.arange(len(starts)), stops - starts)
        places = np.arange(len(owner)) + (stops - np.cumsum(stops - starts))[owner]
        order[places] = order[places][np.lexsort([middles[order[places], axes[owner]], owner])]
        spans = np.column_stack([starts, (starts + stops) // 2, (starts + stops) // 2, stops]).reshape(-1, 2)
    interiors = boxes[0].copy()
    if grounded:
        interiors[:, 2] = -np.inf
    normals, ridges = _pseudonormals(vertices, faces, parts)
    triangles = corners[order].reshape(-1, 9).astype(float)
    clouds = [vertices[np.unique(faces[order[start:stop]])] for _, start, stop in nodes[0]]
    clouds = [cloud[ConvexHull(cloud, qhull_options="QJ").vertices] if len(cloud) > 32 else cloud for cloud in clouds]
    hulls = np.vstack(clouds).astype(float), np.cumsum([0, *map(len, clouds)])
    return MeshTree(np.vstack(boxes), np.vstack(nodes), triangles, normals[order], ridges[order], interiors, *hulls)
