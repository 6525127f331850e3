"""Approximate convex decomposition: a triangle mesh as a few convex pieces."""

import hashlib
import json
from collections.abc import Iterator
from typing import Any

import numpy as np

from wbik_core.arrays import Array
from wbik_core.cache import cache_folder
from wbik_core.collision.fitting import support_points
from wbik_core.collision.geometry import thickened
from wbik_core.errors import InputError
from wbik_core.extras import importing
from wbik_core.files import replacing

METHOD = 1  # part of the name of a cached decomposition; raise it when the result changes
MAX_PIECES = 1000
MAX_VERTICES = 256  # of a piece
FEW_TRIANGLES = 256  # an open surface with no more is taken triangle by triangle
SAMPLES = 400  # on a hull, to judge how far it is from the surface


class DecompositionError(InputError):
    """A mesh has too many pieces; or would have to be cut up, and may not be."""


def convex_pieces(vertices: Array, faces: Array, tolerance: float, decompose: bool) -> list[Array]:
    """The vertices (n, 3) of each piece. A connected part whose hull is within `tolerance` of it is one piece."""
    pieces: list[Array] = []
    for triangles, closed in _connected_parts(vertices, faces):
        hull = _enclosing_vertices(triangles.reshape(-1, 3))
        if (closed and _is_convex(triangles, tolerance)) or _hull_fits(hull, triangles, tolerance):
            pieces.append(hull)
        elif not closed and len(triangles) <= FEW_TRIANGLES:
            pieces += list(triangles)
        elif not decompose:
            raise DecompositionError("a part of the mesh is concave; give its convex pieces, as Mesh.pieces has them")
        else:
            pieces += map(_enclosing_vertices, _decomposed(triangles, tolerance))
        _check_count(len(pieces))
    return pieces


def centroid(pieces: list[Array]) -> Array:
    """The centre of the pieces' volume."""
    solids = [_hull_mesh(piece) for piece in pieces]
    return np.asarray(np.average([solid.center_mass for solid in solids], 0, [solid.volume for solid in solids]))


def _check_count(pieces: int) -> None:
    if pieces > MAX_PIECES:
        raise DecompositionError(
            f"the mesh has more than {MAX_PIECES} convex pieces; raise its tolerance, or use a PointCloud"
        )


def _connected_parts(vertices: Array, faces: Array) -> Iterator[tuple[Array, bool]]:
    """Each part's triangles (n, 3, 3), and whether it is closed.

    Closed parts stay apart even where they touch. The rest are joined where their vertices coincide, as STL needs.
    """
    labels, closed = _label(faces)
    loose = ~closed[labels]
    merged = np.unique(vertices.round(8) + 0.0, axis=0, return_inverse=True)[1].reshape(-1)
    for chosen, indices in ((faces[~loose], faces[~loose]), (faces[loose], merged[faces[loose]])):
        if len(chosen):
            labels, closed = _label(indices)
            _check_count(len(present := np.unique(labels)))
            yield from ((vertices[chosen[labels == label]], bool(closed[label])) for label in present)


def _label(faces: Array) -> tuple[Array, Array]:
    """The connected part that each face is in, and for each part whether every edge has faces on both sides."""
    from trimesh.geometry import faces_to_edges
    from trimesh.graph import connected_component_labels

    edges, count = np.sort(faces_to_edges(faces), axis=1), int(faces.max()) + 1
    labels, closed = connected_component_labels(edges, node_count=count), np.ones(count, bool)
    keys, uses = np.unique(edges @ (count, 1), return_counts=True)
    closed[labels[keys[uses % 2 == 1] // count]] = False
    return labels[faces[:, 0]], closed


def _hull_mesh(points: Array) -> Any:
    from trimesh.convex import convex_hull

    return convex_hull(thickened(points), qhull_options="Qt")


def _enclosing_vertices(points: Array) -> Array:
    """Those of the points' hull. Of a finer hull, MAX_VERTICES of them, moved outwards until they enclose it."""
    from scipy.spatial import ConvexHull

    points = thickened(points)
    points = points[ConvexHull(points).vertices]
    if len(points) <= MAX_VERTICES:
        return points
    center = points.mean(axis=0)
    whitened = np.linalg.svd(points - center, full_matrices=False)[0]
    directions = np.random.default_rng(0).normal(size=(3, 32))
    chosen = np.unique(np.argmax(whitened @ np.hstack([directions, -directions]), axis=0))
    offsets = points - center
    while True:
        planes = ConvexHull(offsets[chosen]).equations
        farthest, reach = support_points(offsets, planes[:, :3])
        excess = reach + planes[:, 3]
        added = np.setdiff1d(farthest[np.argsort(-excess)[: min(32, MAX_VERTICES - len(chosen))]], chosen)
        if not len(added):
            return np.asarray(center + offsets[chosen] * (1 + np.max(excess / -planes[:, 3])))
        chosen = np.r_[chosen, added]


def _is_convex(triangles: Array, tolerance: float) -> bool:
    """Whether a closed surface fills its hull, but for less than the volume of a cube of side `tolerance` / 2."""
    from scipy.spatial import ConvexHull

    volume = abs(np.linalg.det(triangles - triangles[0, 0]).sum()) / 6
    return bool(abs(ConvexHull(thickened(triangles.reshape(-1, 3))).volume - volume) < (tolerance / 2) ** 3)


def _hull_fits(vertices: Array, triangles: Array, tolerance: float) -> bool:
    """Whether points sampled on the hull of `vertices` are all within `tolerance` of the triangles."""
    from trimesh.triangles import closest_point

    if len(triangles) == 1 or tolerance >= np.linalg.norm(np.ptp(vertices, axis=0)):
        return True
    hull, rng = _hull_mesh(vertices), np.random.default_rng(0)
    spread = rng.choice(hull.triangles, SAMPLES, p=hull.area_faces / hull.area)
    samples = np.vstack([hull.triangles_center, np.einsum("nk,nki->ni", rng.dirichlet(np.ones(3), SAMPLES), spread)])
    low, high = triangles.min(axis=1).T - tolerance, triangles.max(axis=1).T + tolerance
    for point in samples:
        near = triangles[((low <= point[:, None]) & (point[:, None] <= high)).all(axis=0)]
        with np.errstate(all="ignore"):  # a triangle may have no area
            distances = np.linalg.norm(closest_point(near, np.tile(point, (len(near), 1))) - point, axis=1)
        if not (distances <= tolerance).any():
            return False
    return True


def _decomposed(triangles: Array, tolerance: float) -> list[Array]:
    """CoACD's pieces of one concave part. They take seconds to minutes, so they are cached by the part's content."""
    import trimesh

    digest = hashlib.sha256(repr((METHOD, tolerance)).encode() + triangles.tobytes()).hexdigest()[:24]
    file = cache_folder() / "pieces" / f"{digest}.json"
    if not file.exists():
        with importing("meshes"):
            import coacd
        mesh = trimesh.Trimesh(**trimesh.triangles.to_kwargs(triangles))
        mesh.fix_normals()
        coacd.set_log_level("off")
        parts = coacd.run_coacd(
            coacd.Mesh(mesh.vertices, mesh.faces), tolerance, real_metric=True, mcts_iterations=60, mcts_nodes=15
        )
        file.parent.mkdir(parents=True, exist_ok=True)
        with replacing(file) as temporary:
            temporary.write_text(json.dumps([corners.tolist() for corners, _ in parts]))
    return [np.array(corners) for corners in json.loads(file.read_text())]
