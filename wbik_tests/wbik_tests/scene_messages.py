"""MoveIt's scene messages in rosbags' types, which need no moveit_msgs; and the same shapes in coal's."""

import subprocess
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import coal
import numpy as np
import pinocchio as pin
from rosbags.interfaces import Nodetype

from wbik_core.arrays import Array
from wbik_core.testing import Judge
from wbik_ros.bags.definitions import typestore
from wbik_tests.bags import header, joint_state, make, pose
from wbik_tests.meshes import real_geometry

ADD, REMOVE, APPEND, MOVE = range(4)
HERE = np.eye(4)
PREFIX = Path(coal.__file__).parents[4]  # OctoMap's own programs are installed with coal


class Solid(NamedTuple):
    """One shape, as a message and for coal."""

    message: Any
    geometry: Any


def new(name: str, **given: Any) -> Any:
    """A message whose other fields are empty or zero."""
    store, fields = typestore(), {}
    full = name if "/msg/" in name else name.replace("/", "/msg/")
    definitions: Any = store.fielddefs[full][1]
    for field, (kind, details) in definitions:
        if kind == Nodetype.NAME:
            fields[field] = new(details)
        elif kind == Nodetype.BASE:
            fields[field] = {"string": "", "bool": False}.get(details[0], 0)
        elif details[0][0] == Nodetype.BASE and (base := details[0][1][0]) != "string":
            fields[field] = np.array(given.pop(field, ()), base)
        else:
            fields[field] = list(given.pop(field, ()))
    return store.types[full](**fields | given)


def serialized(message: Any) -> bytes:
    return bytes(typestore().serialize_cdr(message, message.__msgtype__))


def box(*size: float) -> Solid:
    return Solid(new("shape_msgs/SolidPrimitive", type=1, dimensions=size), coal.Box(*size))


def sphere(radius: float) -> Solid:
    return Solid(new("shape_msgs/SolidPrimitive", type=2, dimensions=[radius]), coal.Sphere(radius))


def cylinder(height: float, radius: float) -> Solid:
    return Solid(new("shape_msgs/SolidPrimitive", type=3, dimensions=[height, radius]), coal.Cylinder(radius, height))


def cone(height: float, radius: float) -> Solid:
    return Solid(new("shape_msgs/SolidPrimitive", type=4, dimensions=[height, radius]), coal.Cone(radius, height))


def plane(*coefficients: float) -> Solid:
    return Solid(new("shape_msgs/Plane", coef=coefficients), coal.Plane(np.array(coefficients[:3]), -coefficients[3]))


def mesh(vertices: Array, faces: Array) -> Solid:
    model = coal.BVHModelOBBRSS()
    model.beginModel(len(faces), len(vertices))
    model.addTriangles(np.array(faces, np.int64))
    model.addVertices(np.array(vertices, float))
    model.endModel()
    points = [make("geometry_msgs/Point", *vertex) for vertex in vertices.tolist()]
    triangles = [new("shape_msgs/MeshTriangle", vertex_indices=face) for face in faces]
    return Solid(new("shape_msgs/Mesh", vertices=points, triangles=triangles), model)


def collision_object(
    name: str,
    *solids: Solid,
    at: Array = HERE,
    poses: Sequence[Array] = (),
    frame: str = "world",
    operation: int = ADD,
    subframes: Mapping[str, Array] | None = None,
) -> Any:
    """`poses` are those of the first solids in the object, or with no solids those of a move."""
    message = new("moveit_msgs/CollisionObject", id=name, header=header(0, frame), pose=pose(at), operation=operation)
    for index, solid in enumerate(solids):
        kind = type(solid.message).__name__.rpartition("_")[2]
        shapes, placed = {
            "SolidPrimitive": (message.primitives, message.primitive_poses),
            "Mesh": (message.meshes, message.mesh_poses),
            "Plane": (message.planes, message.plane_poses),
        }[kind]
        shapes.append(solid.message)
        placed += map(pose, poses[index : index + 1])
    message.primitive_poses += map(pose, () if solids else poses)
    for subframe, matrix in (subframes or {}).items():
        message.subframe_names.append(subframe)
        message.subframe_poses.append(pose(matrix))
    return message


def attached(link: str, message: Any, touch_links: Iterable[str] = ()) -> Any:
    return new("moveit_msgs/AttachedCollisionObject", link_name=link, object=message, touch_links=touch_links)


def matrix(names: Sequence[str], allowed: Iterable[tuple[str, str]] = (), **defaults: bool) -> Any:
    pairs = set(map(frozenset, allowed))
    rows = [new("moveit_msgs/AllowedCollisionEntry", enabled=[{a, b} in pairs for b in names]) for a in names]
    return new(
        "moveit_msgs/AllowedCollisionMatrix",
        entry_names=names,
        entry_values=rows,
        default_entry_names=defaults,
        default_entry_values=list(defaults.values()),
    )


def octomap(data: bytes, resolution: float, binary: bool, origin: Array = HERE, kind: str = "OcTree") -> Any:
    tree = new("octomap_msgs/Octomap", id=kind, binary=binary, resolution=resolution, data=np.frombuffer(data, np.int8))
    return new("octomap_msgs/OctomapWithPose", header=header(0, "world"), origin=pose(origin), octomap=tree)


def scanned(folder: Path, rng: np.random.Generator) -> tuple[bytes, bytes, Array, Array]:
    """A map that OctoMap makes of a scan: its full and its binary data, and the boxes that it lists as occupied."""
    block = np.mgrid[:9, :8, :8].reshape(3, -1).T * 0.04 + (0.34, -0.62, 0.02)  # solid, so some leaves are large
    points = np.vstack([rng.uniform((0.2, -0.7, 0), (0.8, 0.7, 0.9), (25, 3)), block])
    np.savetxt(folder / "scan.log", points, header="NODE 0 0 0 0 0 0", comments="")
    for command in ("log2graph scan.log scan.graph", "graph2tree -i scan.graph -o map.bt -res 0.04", "bt2vrml map.bt"):
        tool, *arguments = command.split()
        libraries = {"LD_LIBRARY_PATH": f"{PREFIX}/lib:{PREFIX}/lib64"}
        subprocess.run([PREFIX / "bin" / tool, *arguments], cwd=folder, env=libraries, check=True, capture_output=True)
    lines = [line.split() for line in (folder / "map.bt.wrl").read_text().splitlines()]
    centers = [line[-3:] for line in lines if "translation" in line]
    sizes = [line[line.index("size") + 1] for line in lines if "size" in line]
    full, binary = [(folder / name).read_bytes().partition(b"\ndata\n")[2] for name in ("map.bt.ot", "map.bt")]
    return full, binary, np.array(centers, float), np.array(sizes, float)


def robot_state(*held: Any, is_diff: bool = True, joints: Mapping[str, float] | None = None) -> Any:
    state = joint_state(0, list(joints or {}), list((joints or {}).values()))
    return new("moveit_msgs/RobotState", joint_state=state, attached_collision_objects=held, is_diff=is_diff)


def scene(*objects: Any, is_diff: bool = True, tree: Any = None, **fields: Any) -> Any:
    """A PlanningScene with these objects, which may be attached ones."""
    held = [each for each in objects if hasattr(each, "link_name")]
    world = new("moveit_msgs/PlanningSceneWorld", collision_objects=[each for each in objects if hasattr(each, "id")])
    world.octomap = tree or world.octomap
    fields = {"robot_state": robot_state(*held, is_diff=is_diff)} | fields
    return new("moveit_msgs/PlanningScene", is_diff=is_diff, world=world, **fields)


def distance(one: Any, at: Array, other: Any, other_at: Array) -> float:
    """Between two of coal's geometries at 4x4 poses."""
    first, second = (coal.Transform3s(each[:3, :3].copy(), each[:3, 3].copy()) for each in (at, other_at))
    return float(coal.distance(one, first, other, second, coal.DistanceRequest(), coal.DistanceResult()))


def link_distance(judge: Judge, q: Array, links: Iterable[str], geometry: Any, at: Array) -> float:
    """From the real meshes of some links to one of coal's geometries."""
    pin.forwardKinematics(judge.model, judge.data, judge.configuration(q))
    items = [item for link in links for item in real_geometry(judge).get(link, ())]
    placed = [(item.geometry, (judge.data.oMi[item.parentJoint] * item.placement).homogeneous) for item in items]
    return min(distance(*each, geometry, at) for each in placed)
