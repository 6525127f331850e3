"""A link's collision or visual geometry with its mesh files found and read, and the sole of a foot."""

import hashlib
import math
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from wbik_core.arrays import Array
from wbik_core.errors import ModelError
from wbik_core.model.elements import TriangleMesh
from wbik_core.model.locate import resolve
from wbik_core.model.robot import Robot

MAX_MESH_BYTES = 256 * 2**20
SIDES = 24  # of the prism that stands in for a cylinder
SOLE_DEPTH = 0.003  # what is this near a foot's lowest point touches the ground


@dataclass(frozen=True)
class Solid:
    """A `Geometry` whose mesh, if it has one, is a file that exists."""

    kind: str  # "sphere", "box", "cylinder", "capsule" or "mesh"
    size: tuple[float, ...]  # a radius; three lengths; a radius and a length; a mesh's scale
    origin: Array
    file: Path | None = None
    color: tuple[float, ...] | None = field(default=None, compare=False)  # red, green, blue, alpha from 0 to 1

    @property
    def material(self) -> Any:
        """Deprecated: use `color`."""
        from lxml.builder import E

        return self.color and E.material(E.color(rgba=" ".join(map(str, self.color))))

    def digest(self) -> str:
        """A hash of the shape and its mesh, independent of the file's name and of `origin`."""
        content = self.file.read_bytes() if self.file else b""
        return hashlib.sha256(repr((self.kind, self.size)).encode() + content).hexdigest()[:24]

    def triangles(self) -> Array:
        """(n, 3, 3) in the solid's own frame, of a surface that encloses a box, a cylinder or a mesh."""
        import trimesh

        if self.kind == "box":
            return np.array(trimesh.creation.box(self.size).triangles)
        if self.kind == "cylinder":
            around = self.size[0] / math.cos(math.pi / SIDES)
            return np.array(trimesh.creation.cylinder(around, self.size[1], sections=SIDES).triangles)
        try:
            triangles = np.array(self.scene(skip_materials=True).to_mesh().triangles) * self.size
        except Exception as error:  # each format's reader has exceptions of its own
            raise ModelError(f"cannot read the mesh {self.file}: {error}") from error
        if not (len(triangles) and np.isfinite(triangles).all()):
            raise ModelError(f"the mesh {self.file} has no triangles, or numbers that are not finite")
        return triangles

    def scene(self, **options: Any) -> Any:
        """A mesh's file as a trimesh scene, in metres and not yet scaled. It raises whatever the reader does."""
        import trimesh

        scene = trimesh.load_scene(str(self.file), process=False, **options)
        return scene.convert_units("meters") if str(self.file).lower().endswith(".dae") and scene.units else scene


def solids_of(robot: Robot, link: str, tag: str, warnings: list[str]) -> list[Solid]:
    """A link's "collision" or "visual" solids. Those whose meshes are missing are left out, with a warning."""
    robot.frame(link)
    owner, solids = robot.description.links[link], []
    if tag in owner.geometry_errors:
        raise ModelError(owner.geometry_errors[tag])
    for shape in {"collision": owner.collisions, "visual": owner.visuals}[tag]:
        file = None
        if shape.mesh and not (file := _find_mesh(robot, shape.mesh)):
            warnings.append(f"link {link!r}: the mesh {shape.mesh} is missing, so it is not checked for collisions")
            continue
        solids.append(Solid(shape.kind, shape.size, shape.origin.copy(), file, shape.color))
    return solids


def sole_points(robot: Robot, link: str) -> Array:
    """Up to four points (n, 3) at the corners of a foot's underside, which is towards its -z.

    A bare frame, such as a sole link, has the geometry of the link that it is fixed to.
    """
    fixed = {joint.child: joint.parent for joint in robot.description.joints.values() if joint.type == "fixed"}
    owner = link
    while not (solids := solids_of(robot, owner, "collision", [])) and owner in fixed:
        owner = fixed[owner]
    placement = robot.frame_pose(robot.configuration(), owner, reference=link)
    solids = [replace(solid, origin=placement @ solid.origin) for solid in solids]
    if not solids:
        raise ModelError(f"link {link!r} has no collision geometry to find a sole in; give its contact points")
    if len(solids) == 1 and solids[0].kind == "sphere":
        return solids[0].origin[None, :3, 3]  # a ball touches under its centre, however it rolls
    points = np.vstack([_lowest_candidates(solid) for solid in solids])
    points = points[points[:, 2] < points[:, 2].min() + SOLE_DEPTH]
    spread = (points[:, :2] - points[:, :2].mean(axis=0)) / (np.ptp(points[:, :2], axis=0) + 1e-9)
    return np.asarray(points[np.unique(np.argmax(spread @ [[1, -1, -1, 1], [1, 1, -1, -1]], axis=0))])


def _lowest_candidates(solid: Solid) -> Array:
    rotation, center = solid.origin[:3, :3], solid.origin[:3, 3]
    if solid.kind in ("sphere", "capsule"):
        reach = rotation[:, 2] * sum(solid.size[1:]) / 2
        return np.array([center - reach, center + reach]) - (0, 0, solid.size[0])
    return np.asarray(solid.triangles().reshape(-1, 3) @ rotation.T + center)


def _find_mesh(robot: Robot, location: str | TriangleMesh) -> Path | None:
    if isinstance(location, TriangleMesh):
        return location.file()
    try:
        path = (robot.path.parent if robot.path else Path()) / resolve(location, robot.package_dirs)
    except ModelError:
        return None
    if path.is_file() and path.stat().st_size > MAX_MESH_BYTES:
        raise ModelError(f"the mesh {path} is larger than {MAX_MESH_BYTES >> 20} MiB")
    return path if path.is_file() else None
