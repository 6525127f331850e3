"""Build a Pinocchio geometry model from a robot's collision or visual geometry."""

import warnings
from typing import TYPE_CHECKING, Any

import numpy as np

from wbik_core.errors import UnknownNameError
from wbik_core.extras import importing
from wbik_core.model.geometry import Solid, solids_of

if TYPE_CHECKING:
    from wbik_core.model.robot import Robot


def write_geometry(robot: "Robot", model: Any, kind: str) -> Any:
    """One object for each solid, named `link_0`, `link_1` and so on, and no collision pairs. Missing meshes warn."""
    with importing("pinocchio"):
        import coal
        import pinocchio as pin

    if kind not in ("collision", "visual"):
        raise UnknownNameError("kind of geometry", kind, ("collision", "visual"))
    geometry, missing = pin.GeometryModel(), list[str]()
    for link in robot.link_names:
        frame_id = model.getFrameId(link, pin.FrameType.BODY)
        frame = model.frames[frame_id]
        for index, solid in enumerate(solids_of(robot, link, kind, missing)):
            placement, shape = frame.placement * pin.SE3(solid.origin), _shape(coal, solid)
            geometry.addGeometryObject(
                pin.GeometryObject(f"{link}_{index}", frame.parentJoint, frame_id, placement, shape)
            )
    for message in missing:
        warnings.warn(message, stacklevel=3)
    return geometry


def _shape(coal: Any, solid: Solid) -> Any:
    if solid.kind != "mesh":
        return getattr(coal, solid.kind.capitalize())(*solid.size)
    vertices, faces = np.unique(solid.triangles().reshape(-1, 3), axis=0, return_inverse=True)
    mesh = coal.BVHModelOBBRSS()
    mesh.beginModel(faces.size // 3, len(vertices))
    mesh.addVertices(vertices)
    mesh.addTriangles(faces.reshape(-1, 3).astype(np.int64))
    mesh.endModel()
    return mesh
