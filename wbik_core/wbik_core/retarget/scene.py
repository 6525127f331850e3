"""The scene of a clip, in the robot's world: the ground z = 0, terrain on it, and a moving object."""

from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from wbik_core.arrays import Array
from wbik_core.collision.link_hulls import LinkHulls
from wbik_core.collision.surface import Surface
from wbik_core.errors import InputError
from wbik_core.files import PathLike
from wbik_core.motion.motion import SceneMesh
from wbik_core.retarget.parts import UP

GROUND, TERRAIN, OBJECT = range(3)  # as in `motion.contacts.SURFACES`
MAX_MESH_BYTES, MAX_FACES, LARGEST = 256 * 2**20, 2_000_000, 1e9


def read_mesh(mesh: SceneMesh | PathLike) -> SceneMesh:
    """A checked mesh, from its vertices and faces, or from a file that trimesh reads (OBJ, STL, PLY, glTF)."""
    name = "the mesh" if isinstance(mesh, tuple) else f"the mesh {mesh}"
    if not isinstance(mesh, tuple):
        mesh = _load(Path(mesh))
    vertices, faces = np.array(mesh[0], float), np.array(mesh[1])
    if vertices.ndim != 2 or vertices.shape[1] != 3 or not (np.abs(vertices) < LARGEST).all():
        raise InputError(f"{name} must have finite vertices (n, 3)")
    if faces.ndim != 2 or faces.shape[1] != 3 or not 0 < len(faces) <= MAX_FACES:
        raise InputError(f"{name} must have 1 to {MAX_FACES} triangles")
    if faces.dtype.kind not in "iu" or faces.min() < 0 or faces.max() >= len(vertices):
        raise InputError(f"the faces of {name} must be indices of its vertices")
    return SceneMesh(vertices, faces.astype(np.int64))


def _load(path: Path) -> SceneMesh:
    import io

    import trimesh

    try:
        if path.stat().st_size > MAX_MESH_BYTES:
            raise InputError(f"the mesh {path} is larger than {MAX_MESH_BYTES >> 20} MiB")
        data, kind = path.read_bytes().removeprefix(b"\xef\xbb\xbf"), path.suffix[1:].lower()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    if kind == "obj":  # trimesh passes over lines that are indented, or that have tabs
        data = b"\n".join(b" ".join(line.partition(b"#")[0].split()) for line in data.splitlines())
    try:
        options = {"process": False, "skip_materials": True, "resolver": trimesh.resolvers.FilePathResolver(str(path))}
        loaded = trimesh.load_scene(io.BytesIO(data), kind, **options).to_mesh()  # type: ignore[arg-type]
    except Exception as error:  # each format's reader has exceptions of its own
        raise InputError(f"cannot read the mesh {path}: {error}") from error
    return SceneMesh(np.reshape(loaded.vertices, (-1, 3)), np.reshape(loaded.faces, (-1, 3)))


class ContactScene:
    """What the robot may touch.

    Args:
        frames: The motion's length.
        terrain: In the world.
        object_mesh, object_poses: In the object's frame, and its `x y z qx qy qz qw` (frames, 7) in the world.

    Attributes:
        poses: (frames, 3, 3, 4): the pose of the ground, the terrain and the object in each frame.
    """

    def __init__(
        self,
        frames: int,
        terrain: SceneMesh | None = None,
        object_mesh: SceneMesh | None = None,
        object_poses: Array | None = None,
    ) -> None:
        self.terrain, self.object_mesh, self.object_poses = terrain, object_mesh, object_poses
        meshes = {TERRAIN: terrain, OBJECT: object_mesh}
        self.surfaces = {kind: Surface(*mesh, grounded=kind == TERRAIN) for kind, mesh in meshes.items() if mesh}
        self.poses = np.tile(np.eye(3, 4), (frames, 3, 1, 1))
        if object_poses is not None:
            self.poses[:, OBJECT, :, :3] = Rotation.from_quat(object_poses[:, 3:]).as_matrix()
            self.poses[:, OBJECT, :, 3] = object_poses[:, :3]

    def local(self, kind: int, points: Array) -> Array:
        """World points (frames, n, 3) in a surface's frame."""
        return np.asarray((points - self.poses[:, kind, None, :, 3]) @ self.poses[:, kind, :, :3])

    def distances(self, kind: int, points: Array) -> tuple[Array, Array]:
        """Signed distances (frames, n) from points (frames, n, 3) to a surface, and its normals in the world."""
        if kind not in self.surfaces:
            heights = points[..., 2] if kind == GROUND else np.full(points.shape[:2], np.inf)
            return heights, np.broadcast_to(UP, points.shape)
        distances, normals = self.surfaces[kind].distances(self.local(kind, points))
        return distances, normals @ self.poses[:, kind, :, :3].swapaxes(1, 2)

    def near(self, hulls: LinkHulls, frames: Array, poses: Array, cutoffs: Array, exact: bool) -> Array:
        """`LinkHulls.near_ground` for every surface, whose kind is the field `second`.

        `poses` are the bodies' in these `frames`, and `cutoffs` is (3, frames, hulls), for each kind.
        """
        found = [hulls.near_ground(poses, cutoffs[GROUND])]
        for kind, surface in self.surfaces.items():
            found.append(hulls.near_surface(poses, surface, self.poses[frames, kind], cutoffs[kind], exact))
            found[-1]["second"] = kind
        return np.concatenate(found) if self.surfaces else found[0]
