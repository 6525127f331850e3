"""Compile an MJCF file, with or without its mesh files, and read its geoms."""

from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from wbik_core.arrays import Array
from wbik_core.errors import ModelError
from wbik_core.files import read_bytes
from wbik_core.model.elements import Geometry, TriangleMesh
from wbik_core.transforms import make_pose

_SHOWN_GROUPS = 3  # MuJoCo's viewer starts with the geom groups below this one shown
_DEFAULT_RGBA = (0.5, 0.5, 0.5, 1.0)  # a geom with this colour takes its material's


def pose_of(position: ArrayLike, quaternion_wxyz: ArrayLike) -> Array:
    return make_pose(position, np.roll(quaternion_wxyz, -1))


def compile_mjcf(mujoco: Any, path: Path, warnings: list[str]) -> tuple[Any, dict[int, str]]:
    """The `MjModel`, and by geom id the mesh files that are missing. Kinematics needs no meshes, though MuJoCo does."""
    # MuJoCo chooses its parser by the suffix, and knows neither .XML nor .mjcf.
    name, text = path.with_suffix(".xml"), read_bytes(path, ModelError)
    parse = partial(mujoco.MjSpec.from_file, str(name), include={name.name: text} if name != path else None)
    try:
        try:
            return parse().compile(), {}
        except ValueError as error:
            if "Error opening file" not in str(error):
                raise
        spec = parse()
        stand_ins = _remove_missing_assets(mujoco, spec, path.parent, warnings)
        return spec.compile(), {geom.id: file for geom, file in stand_ins}
    except (ValueError, mujoco.FatalError) as error:
        raise ModelError(f"MuJoCo cannot compile it: {' '.join(str(error).split())}") from error


def _remove_missing_assets(mujoco: Any, spec: Any, folder: Path, warnings: list[str]) -> list[tuple[Any, str]]:
    """Remove textures, and put massless spheres in place of meshes that have no file. Returns those geoms and files."""
    for material in spec.materials:
        material.textures = [""] * len(material.textures)
    for texture in spec.textures:
        spec.delete(texture)
    missing = {}
    for mesh in spec.meshes:
        file = folder / spec.meshdir / (Path(mesh.file).name if spec.strippath else mesh.file)
        if mesh.file and not file.is_file():
            missing[mesh.name or file.stem] = str(file)
            spec.delete(mesh)
    stand_ins, lighter = [], set()
    for geom in spec.geoms:
        if geom.meshname in missing:
            stand_ins.append((geom, missing[geom.meshname]))
            if not geom.parent.explicitinertial and (geom.mass > 0 or (geom.mass != 0 and geom.density)):
                lighter.add(geom.parent.name)
            geom.type, geom.meshname, geom.size = mujoco.mjtGeom.mjGEOM_SPHERE, "", (1e-3, 0, 0)
    if missing:
        warnings.append(f"{len(missing)} mesh files are missing, such as {next(iter(missing.values()))}")
    if lighter:
        warnings.append(f"the inertias of these bodies are wrong without their meshes: {', '.join(sorted(lighter))}")
    return stand_ins


def read_geometry(
    mujoco: Any, model: Any, bodies: list[int], missing_meshes: dict[int, str]
) -> dict[int, dict[str, Any]]:
    """Each body's `collisions`, the geoms that can make contact, and `visuals`, those that MuJoCo shows at first.

    Planes and height fields are terrain, and are left out.
    """

    @cache
    def mesh(index: int) -> TriangleMesh:
        vertices = model.mesh_vert[model.mesh_vertadr[index] :][: model.mesh_vertnum[index]]
        return TriangleMesh(vertices, model.mesh_face[model.mesh_faceadr[index] :][: model.mesh_facenum[index]])

    result: dict[int, dict[str, Any]] = {body: {"collisions": [], "visuals": []} for body in bodies}
    paired = {*model.pair_geom1.tolist(), *model.pair_geom2.tolist()}
    for geom in map(model.geom, np.flatnonzero(np.isin(model.geom_bodyid, bodies))):
        kind = mujoco.mjtGeom(geom.type[0]).name.removeprefix("mjGEOM_").lower()
        if kind in ("plane", "hfield"):
            continue
        takes_material = geom.matid[0] >= 0 and tuple(geom.rgba) == _DEFAULT_RGBA
        color = tuple((model.mat_rgba[geom.matid[0]] if takes_material else geom.rgba).tolist())
        origin, (x, y, z) = pose_of(geom.pos, geom.quat), geom.size.tolist()
        if geom.id in missing_meshes or kind in ("mesh", "sdf"):
            shape = Geometry(
                "mesh", (1.0,) * 3, origin, missing_meshes.get(geom.id) or mesh(int(geom.dataid[0])), color
            )
        elif kind == "ellipsoid":
            shape = Geometry("mesh", (x, y, z), origin, _around_unit_sphere(), color)
        else:
            shape = Geometry(
                kind, {"sphere": (x,), "box": (2 * x, 2 * y, 2 * z)}.get(kind, (x, 2 * y)), origin, None, color
            )
        if geom.contype[0] or geom.conaffinity[0] or geom.id in paired:
            result[geom.bodyid[0]]["collisions"].append(shape)
        if geom.group[0] < _SHOWN_GROUPS and color[3] > 0:
            result[geom.bodyid[0]]["visuals"].append(shape)
    return result


@cache
def _around_unit_sphere() -> TriangleMesh:
    """A polyhedron that just encloses the unit sphere."""
    import trimesh

    sphere = trimesh.creation.icosphere(3)
    inradius = np.sum(sphere.face_normals * sphere.triangles_center, axis=1).min()
    return TriangleMesh(np.array(sphere.vertices) / inradius, np.array(sphere.faces))
