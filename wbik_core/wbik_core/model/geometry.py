"""A link's collision or visual geometry with its mesh files found and read, and the sole of a foot."""

import codecs
import hashlib
import io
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
CYLINDER_SIDES = 24  # of the prism that stands in for a cylinder
SOLE_DEPTH = 0.003  # metres above a foot's lowest point within which geometry counts as its sole


@dataclass(frozen=True)
class Solid:
    """A `Geometry` whose mesh, if it has one, is a file that exists."""

    kind: str  # "sphere", "box", "cylinder", "capsule" or "mesh"
    size: tuple[float, ...]  # a radius; three lengths; a radius and a length; a mesh's scale
    origin: Array
    file: Path | None = None
    color: tuple[float, ...] | None = field(default=None, compare=False)  # red, green, blue, alpha from 0 to 1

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
            around = self.size[0] / math.cos(math.pi / CYLINDER_SIDES)
            return np.array(trimesh.creation.cylinder(around, self.size[1], sections=CYLINDER_SIDES).triangles)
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

        assert self.file
        content, kind = io.BytesIO(self.file.read_bytes().removeprefix(codecs.BOM_UTF8)), self.file.suffix[1:].lower()
        resolver = trimesh.resolvers.FilePathResolver(str(self.file))  # for its materials and textures
        scene = trimesh.load_scene(content, kind, resolver, process=False, **options)
        return scene.convert_units("meters") if kind == "dae" and scene.units else scene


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


def upright_axes(robot: Robot, link: str) -> Array:
    """The 4x4 rotation by quarter turns, in a link, whose axes are nearest the world's in the default configuration.

    It is the identity for a foot link with x forward and z up. CAD exports often have other axes.
    """
    forward, _, up = robot.frame_pose(robot.configuration(), link)[:3, :3]
    directions = np.vstack([np.eye(3), -np.eye(3)])
    z = directions[np.argmax(directions @ up)]
    x = max((each for each in directions if not each @ z), key=lambda each: each @ forward)
    axes = np.eye(4)
    axes[:3, :3] = np.column_stack([x, np.cross(z, x), z])
    return axes


def sole_points(robot: Robot, link: str) -> Array:
    """Up to four points (n, 3) at the corners of a foot's underside, in the link's frame.

    The underside is towards the -z of `upright_axes`.
    """
    q, owners, upright = robot.configuration(), _foot_solids(robot, link), upright_axes(robot, link)
    solids = [
        replace(solid, origin=upright.T @ robot.frame_pose(q, owner, reference=link) @ solid.origin)
        for owner, own in owners.items()
        for solid in own
    ]
    if not solids:
        raise ModelError(f"link {link!r} has no collision geometry to find a sole in; give its contact points")
    candidates = [_lowest_candidates(solid) for solid in solids]
    floor = min(points[:, 2].min() for points in candidates) + SOLE_DEPTH
    touching = [solid for solid, points in zip(solids, candidates, strict=True) if points[:, 2].min() < floor]
    if len(touching) == 1 and touching[0].kind == "sphere":
        return np.asarray(touching[0].origin[None, :3, 3] @ upright[:3, :3].T)  # a ball touches under its centre
    points = np.vstack([points[points[:, 2] < floor] for points in candidates])
    spread = (points[:, :2] - points[:, :2].mean(axis=0)) / (np.ptp(points[:, :2], axis=0) + 1e-9)
    corners = points[np.unique(np.argmax(spread @ [[1, -1, -1, 1], [1, 1, -1, -1]], axis=0))]
    return np.asarray(corners @ upright[:3, :3].T)


def _foot_solids(robot: Robot, link: str) -> dict[str, list[Solid]]:
    """The collision solids of a link and of the links fixed under it; for a bare frame, those of its parent."""
    fixed = {joint.child: joint.parent for joint in robot.description.descending if joint.type == "fixed"}
    owners = {link: solids_of(robot, link, "collision", [])}
    for child, parent in fixed.items():
        if parent in owners:
            owners[child] = solids_of(robot, child, "collision", [])
    return owners if any(owners.values()) or link not in fixed else _foot_solids(robot, fixed[link])


def _lowest_candidates(solid: Solid) -> Array:
    """Points (n, 3) among which are the solid's lowest."""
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
