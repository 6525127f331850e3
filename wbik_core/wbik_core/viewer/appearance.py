"""Each link's appearance: its visual geometry, else its collision geometry, else a stick figure."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import trimesh

from wbik_core.arrays import Array
from wbik_core.errors import ModelError
from wbik_core.model.geometry import Solid, solids_of
from wbik_core.model.robot import Robot
from wbik_core.transforms import make_pose

Color = tuple[int, int, int]

LINK_COLOR: Color = (190, 195, 203)
JOINT_COLOR: Color = (70, 90, 125)
STICK = 0.014  # a stick's radius, as a share of the robot's size


class Visual(NamedTuple):
    """One drawn solid of a link."""

    solid: Solid
    color: Color | None  # the URDF's; None leaves it to the mesh


@dataclass
class Appearance:
    """The solids that are drawn for each link of a robot, and notes on what had to be replaced."""

    robot: Robot
    visuals: dict[str, list[Visual]] = field(init=False)  # by link, for those that have any
    size: float = field(init=False)  # the diagonal of a box around the links' origins, in metres
    notes: list[str] = field(init=False)

    def __post_init__(self) -> None:
        robot, missing = self.robot, list[str]()
        origins = np.array(robot.frame_poses(robot.configuration(), robot.link_names))[:, :3, 3]
        self.size, self.notes = max(float(np.linalg.norm(np.ptp(origins, axis=0))), 0.2), []
        self.visuals = {}
        for link in robot.link_names:
            absent: list[str] = []
            try:
                solids = solids_of(robot, link, "visual", absent)
                if not solids:
                    solids = solids_of(robot, link, "collision", absent)
            except ModelError as error:
                solids, absent = [], [str(error)]
            missing += [link] * bool(absent)
            self.visuals[link] = [Visual(solid, _rgb(solid.color)) for solid in solids]
        bare = not any(self.visuals.values())
        for link in robot.link_names if bare else missing:
            self.visuals[link] = self.visuals[link] + self.sticks(link)
        self.visuals = {link: visuals for link, visuals in self.visuals.items() if visuals}
        if missing:
            self.notes.append(f"{len(missing)} links lack meshes and are drawn as sticks, such as {missing[0]}")

    def sticks(self, link: str) -> list[Visual]:
        """A rod to each joint that hangs from the link, and a drum on the axis of the one that moves it."""
        radius, visuals = STICK * self.size, []
        for joint in self.robot.description.joints.values():
            if joint.parent == link and (length := float(np.linalg.norm(end := joint.origin[:3, 3]))) > 1e-4:
                visuals.append(Visual(Solid("capsule", (radius, length), along(end, end / 2)), LINK_COLOR))
            if joint.child == link and joint.type != "fixed":
                visuals.append(Visual(Solid("cylinder", (1.6 * radius, 3 * radius), along(joint.axis)), JOINT_COLOR))
        return visuals

    def meshes(self, link: str) -> dict[Color, trimesh.Trimesh]:
        """A link's surfaces in its own frame, one for each colour. An unreadable mesh gets a note."""
        try:
            parts = [part for visual in self.visuals[link] for part in _parts(visual)]
        except Exception as error:  # each format's reader has exceptions of its own
            self.notes.append(f"{link} is drawn as sticks, since its mesh cannot be read: {error}")
            parts = [part for visual in self.sticks(link) for part in _parts(visual)]
        by_color: dict[Color, list[trimesh.Trimesh]] = {}
        for color, mesh in parts:
            by_color.setdefault(color, []).append(mesh)
        return {color: joined(meshes) for color, meshes in by_color.items()}


def along(direction: Array, center: Any = (0, 0, 0)) -> Array:
    """A pose at `center` whose z axis is along `direction`."""
    return np.asarray(make_pose(center) @ trimesh.geometry.align_vectors((0, 0, 1), direction))


def joined(meshes: list[trimesh.Trimesh]) -> trimesh.Trimesh:
    """One mesh with no repeated vertex: an STL file lists each about six times."""
    vertices, faces = trimesh.util.append_faces([mesh.vertices for mesh in meshes], [mesh.faces for mesh in meshes])
    return trimesh.Trimesh(vertices, faces)


def capsule_mesh(capsules: Array) -> trimesh.Trimesh:
    """The surface of (n, 7) capsules."""
    meshes = []
    for capsule in capsules:
        span, middle = capsule[3:6] - capsule[:3], (capsule[:3] + capsule[3:6]) / 2
        length = float(np.linalg.norm(span))
        pose = along(span, middle) if length > 1e-9 else make_pose(middle)
        meshes.append(_primitive("capsule", (capsule[6], length)).apply_transform(pose))
    return joined(meshes)


def _primitive(kind: str, size: tuple[float, ...]) -> Any:
    if kind == "box":
        return trimesh.creation.box(size)
    if kind == "cylinder":
        return trimesh.creation.cylinder(size[0], size[1], sections=32)
    return trimesh.creation.capsule(max(sum(size[1:]), 1e-6), max(size[0], 1e-6), count=(10, 10))


def _parts(visual: Visual) -> list[tuple[Color, trimesh.Trimesh]]:
    """As in RViz, a mesh's own colours come before the URDF's."""
    solid, color = visual.solid, visual.color or LINK_COLOR
    if solid.kind != "mesh":
        return [(color, _primitive(solid.kind, solid.size).apply_transform(solid.origin))]
    meshes = [mesh for mesh in solid.scene().dump() if isinstance(mesh, trimesh.Trimesh) and len(mesh.faces)]
    if not meshes:
        raise ModelError(f"{solid.file and solid.file.name} has no triangles")
    placement = solid.origin @ np.diag([*solid.size, 1.0])
    return [
        (
            _own_color(mesh) or color,
            trimesh.Trimesh(mesh.vertices, mesh.faces, process=False).apply_transform(placement),
        )
        for mesh in meshes
    ]


def _own_color(mesh: Any) -> Color | None:
    """A texture counts as its mean."""
    if (material := getattr(mesh.visual, "material", None)) is None:
        return None
    image = getattr(material, "baseColorTexture", None) or getattr(material, "image", None)
    red, green, blue = image.convert("RGB").resize((1, 1)).getpixel((0, 0)) if image else material.main_color[:3]
    return int(red), int(green), int(blue)


def _rgb(rgba: tuple[float, ...] | None) -> Color | None:
    if rgba is None:
        return None
    red, green, blue = np.clip(rgba[:3], 0, 1) * 255
    return int(red), int(green), int(blue)
