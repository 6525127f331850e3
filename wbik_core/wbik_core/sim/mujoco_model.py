"""Build a MuJoCo model of a `Robot` among obstacles. Names in it have a prefix, so that none can clash."""

import math
from collections.abc import Mapping
from typing import Any

import mujoco
import numpy as np

from wbik_core.arrays import Array
from wbik_core.collision.obstacles import Box, Capsule, Ground, Mesh, Obstacle, Sphere
from wbik_core.errors import InputError, ModelError
from wbik_core.model.elements import Joint
from wbik_core.model.geometry import Solid, solids_of
from wbik_core.model.robot import Robot
from wbik_core.sim.settings import ARMATURE, SimulationSettings, effort_limits
from wbik_core.transforms import quaternion_of

ROBOT, FIXED, FREE = 1, 2, 4  # contact types
COLLISION_GROUP, VISUAL_GROUP = 3, 1  # MuJoCo hides the first of these
LEAST_MASS, LEAST_INERTIA = 1e-6, 1e-9  # MuJoCo moves no body without them
BASE_FREQUENCY = 60.0  # rad/s, of the servos that drive a planar base
PLANAR_JOINTS = ("base/x", "base/y", "base/yaw")
_GREY, _SCENERY, _OBJECT = (0.7, 0.7, 0.72, 1), (0.55, 0.62, 0.7, 1), (0.85, 0.55, 0.2, 1)
_GEOM, _JOINT = mujoco.mjtGeom, mujoco.mjtJoint


def build_model(
    robot: Robot, obstacles: Mapping[str, Obstacle], settings: SimulationSettings, visuals: bool, warnings: list[str]
) -> Any:
    """The `MjModel`. Its actuators are the robot's joints in order, then a planar base's x, y and yaw."""
    spec = mujoco.MjSpec()
    spec.compiler.degree = False
    spec.compiler.inertiafromgeom = mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_AUTO
    spec.option.timestep, spec.option.integrator = settings.timestep, mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    spec.option.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_AUTORESET)
    spec.default.geom.friction[0] = settings.friction
    bodies = _add_links(spec, robot, settings)
    _add_servos(spec, robot, settings)
    _add_couplings(spec, robot, bodies)
    for link, body in bodies.items():
        missing = list[str]()
        solids = solids_of(robot, link, "collision", missing)
        warnings += [f"link {link!r} touches nothing, since its meshes are missing"] * bool(missing and not solids)
        shown = solids_of(robot, link, "visual", []) if visuals else []
        for solid in solids:
            group = COLLISION_GROUP if shown else VISUAL_GROUP
            _add_solid(spec, body, solid, contype=ROBOT, conaffinity=0, group=group)
        for solid in shown:
            _add_solid(spec, body, solid, contype=0, conaffinity=0, group=VISUAL_GROUP)
    for name, obstacle in obstacles.items():
        _add_obstacle(spec, robot, bodies, name, obstacle)
    robot.frame(imu_link := settings.imu_link or robot.root_link)
    bodies[imu_link].add_site(name="imu", group=COLLISION_GROUP)
    spec.add_sensor(type=mujoco.mjtSensor.mjSENS_ACCELEROMETER, objtype=mujoco.mjtObj.mjOBJ_SITE, objname="imu")
    _add_lighting(spec)
    try:
        return spec.compile()
    except ValueError as error:
        raise ModelError(f"MuJoCo cannot simulate robot {robot.name!r}: {' '.join(str(error).split())}") from error


def _placed(pose: Array) -> dict[str, Array]:
    return {"pos": pose[:3, 3], "quat": np.roll(quaternion_of(pose), 1)}


def _add_links(spec: Any, robot: Robot, settings: SimulationSettings) -> dict[str, Any]:
    bodies = {robot.root_link: spec.worldbody.add_body(name=f"link/{robot.root_link}")}
    root = bodies[robot.root_link]
    if robot.base != "fixed":
        robot.require_mass()
    if robot.base == "floating":
        root.add_freejoint()
    for name, axis in zip(PLANAR_JOINTS, np.eye(3), strict=True) if robot.base == "planar" else ():
        root.add_joint(name=name, axis=axis, type=_JOINT.mjJNT_HINGE if axis[2] else _JOINT.mjJNT_SLIDE)
    for joint in robot.description.descending:
        bodies[joint.child] = bodies[joint.parent].add_body(name=f"link/{joint.child}", **_placed(joint.origin))
        if joint.type != "fixed":
            _add_joint(bodies[joint.child], joint)
    errors = np.random.default_rng(settings.seed).uniform(-1, 1, len(bodies)) * settings.mass_error
    for (name, body), factor in zip(bodies.items(), settings.mass_scale * (1 + errors), strict=True):
        link = robot.description.links[name]
        _set_inertia(body, factor * link.mass, link.center, factor * link.inertia)
    for payload in robot.payloads:
        _set_inertia(bodies[payload.link].add_body(), payload.mass, np.array(payload.center), np.zeros((3, 3)))
    return bodies


def _add_joint(body: Any, joint: Joint) -> None:
    added = body.add_joint(name=f"joint/{joint.name}", axis=joint.axis, damping=joint.damping)
    added.type = _JOINT.mjJNT_SLIDE if joint.type == "prismatic" else _JOINT.mjJNT_HINGE
    added.frictionloss, added.armature = joint.friction, joint.armature or ARMATURE
    if joint.lower < joint.upper and math.isfinite(joint.upper - joint.lower) and not joint.mimic:
        added.range = joint.lower, joint.upper


def _set_inertia(body: Any, mass: float, center: Array, inertia: Array) -> None:
    """Principal moments that no solid could have are raised until one could."""
    moments, axes = np.linalg.eigh(inertia)
    moments = np.maximum(moments, LEAST_INERTIA)
    moments[:2] += max(0.0, moments[2] * (1 + 1e-9) - moments[:2].sum()) / 2
    body.explicitinertial, body.mass, body.ipos, body.inertia = True, max(mass, LEAST_MASS), center, moments
    body.iquat = np.roll(quaternion_of(axes * np.linalg.det(axes)), 1)


def _add_servos(spec: Any, robot: Robot, settings: SimulationSettings) -> None:
    def add(joint: str, stiffness: float, damping: float) -> None:
        actuator = spec.add_actuator(target=joint, trntype=mujoco.mjtTrn.mjTRN_JOINT)
        actuator.biastype = mujoco.mjtBias.mjBIAS_AFFINE
        actuator.gainprm[0], actuator.biasprm[1:3] = stiffness, (-stiffness, -damping)

    rows = zip(robot.joint_names, *settings.servos(robot), effort_limits(robot), strict=True)
    for name, stiffness, damping, armature, effort in rows:
        joint = spec.joint(f"joint/{name}")
        joint.armature = armature
        if math.isfinite(effort):
            joint.actfrcrange = -abs(effort), abs(effort)
        add(joint.name, stiffness, damping)
    for name in PLANAR_JOINTS if robot.base == "planar" else ():
        add(name, robot.mass * BASE_FREQUENCY**2, 2 * robot.mass * BASE_FREQUENCY)


def _add_couplings(spec: Any, robot: Robot, bodies: dict[str, Any]) -> None:
    stiff = {"solref": (4 * spec.option.timestep, 1.0), "solimp": (0.99, 0.999, 0.001, 0.5, 2.0)}
    for name, (leader, multiplier, offset) in robot.mimics.items():
        names = {"name1": f"joint/{name}", "name2": f"joint/{leader}", "objtype": mujoco.mjtObj.mjOBJ_JOINT}
        spec.add_equality(type=mujoco.mjtEq.mjEQ_JOINT, **names, **stiff).data[:5] = offset, multiplier, 0, 0, 0
    for index, closure in enumerate(robot.loop_closures):
        names = {"name1": f"closure/{index}/a", "name2": f"closure/{index}/b", "objtype": mujoco.mjtObj.mjOBJ_SITE}
        other = bodies[closure.other_link] if closure.other_link else spec.worldbody
        bodies[closure.link].add_site(name=names["name1"], group=COLLISION_GROUP, **_placed(closure.offset))
        other.add_site(name=names["name2"], group=COLLISION_GROUP, **_placed(closure.other_offset))
        kind = mujoco.mjtEq.mjEQ_WELD if closure.kind == "weld" else mujoco.mjtEq.mjEQ_CONNECT
        spec.add_equality(type=kind, **names, **stiff).data[10] = 1.0  # a weld's torque scale


def _add_solid(spec: Any, body: Any, solid: Solid, **options: Any) -> None:
    options |= _placed(solid.origin) | {"rgba": solid.color or _GREY}
    if solid.kind != "mesh":
        _add_primitive(body, solid.kind, solid.size, **options)
    elif options["contype"]:
        _add_hull(spec, body, solid.triangles().reshape(-1, 3), **options)
    else:
        vertices = solid.triangles().reshape(-1, 3)
        mesh = _add_mesh(spec, body, vertices, **options)
        mesh.userface, mesh.inertia = np.arange(len(vertices)), mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL


def _add_primitive(body: Any, kind: str, size: Any, **options: Any) -> None:
    """`size` is as in `Solid`. MuJoCo takes half lengths, and none of zero."""
    halves = np.array(size, float) / 2 * (1 if kind == "box" else np.array([2, 1])[: len(size)])
    halves = np.pad(np.maximum(halves, 1e-6), (0, 3 - len(halves)))
    body.add_geom(type=getattr(_GEOM, f"mjGEOM_{kind.upper()}"), size=halves, **options)


def _add_hull(spec: Any, body: Any, points: Array, **options: Any) -> None:
    from scipy.spatial import ConvexHull

    from wbik_core.collision.geometry import thickened

    points = thickened(points)
    _add_mesh(
        spec, body, points[ConvexHull(points).vertices], **options
    ).inertia = mujoco.mjtMeshInertia.mjMESH_INERTIA_CONVEX


def _add_mesh(spec: Any, body: Any, vertices: Array, **options: Any) -> Any:
    mesh = spec.add_mesh(name=f"mesh/{len(spec.meshes)}", uservert=vertices.reshape(-1))
    body.add_geom(type=_GEOM.mjGEOM_MESH, meshname=mesh.name, **options)
    return mesh


def _add_obstacle(spec: Any, robot: Robot, bodies: dict[str, Any], name: str, obstacle: Obstacle) -> None:
    """One with a mass is free, unless a link holds it. A held one is part of the robot."""
    if obstacle.attached_to:
        robot.frame(obstacle.attached_to)
    parent = bodies[obstacle.attached_to] if obstacle.attached_to else spec.worldbody
    body = parent.add_body(name=f"obstacle/{name}", **_placed(obstacle.pose))
    if obstacle.attached_to:
        options = {"contype": ROBOT, "conaffinity": 0, "rgba": _OBJECT}
    elif obstacle.mass:
        options = {"contype": FREE, "conaffinity": ROBOT | FREE, "rgba": _OBJECT}
        body.add_freejoint()
    else:  # a base that does not float is carried, and must not rub on the ground
        carried = isinstance(obstacle, Ground) and robot.base != "floating"
        options = {"contype": FIXED, "conaffinity": FREE if carried else ROBOT | FREE, "rgba": _SCENERY}
    if isinstance(obstacle, Ground):
        body.add_geom(type=_GEOM.mjGEOM_PLANE, size=(0, 0, 1), material="ground", **options | {"rgba": (1, 1, 1, 1)})
    elif isinstance(obstacle, Sphere | Capsule | Box):
        kind = "box" if isinstance(obstacle, Box) else "sphere" if isinstance(obstacle, Sphere) else "capsule"
        _add_primitive(body, kind, obstacle.dimensions(), mass=obstacle.mass, **options)
    elif isinstance(obstacle, Mesh):
        from scipy.spatial import ConvexHull

        volumes = np.array([ConvexHull(piece).volume for piece in obstacle.pieces()])
        for piece, share in zip(obstacle.pieces(), volumes / volumes.sum(), strict=True):
            _add_hull(spec, body, piece, mass=share * obstacle.mass, **options)
    else:
        raise InputError(f"obstacle {name!r}: a {type(obstacle).__name__} has no surface to simulate")


def _add_lighting(spec: Any) -> None:
    """What only pictures need: a light, a sky and a chequered ground."""
    kinds, builtin = mujoco.mjtTexture, mujoco.mjtBuiltin
    sky = {"type": kinds.mjTEXTURE_SKYBOX, "builtin": builtin.mjBUILTIN_FLAT, "rgb1": (1, 1, 1), "rgb2": (1, 1, 1)}
    tiles = {"type": kinds.mjTEXTURE_2D, "builtin": builtin.mjBUILTIN_CHECKER, "rgb1": (0.8,) * 3, "rgb2": (0.7,) * 3}
    spec.add_texture(name="sky", width=8, height=48, **sky)
    spec.add_texture(name="ground", width=64, height=64, **tiles)
    material = spec.add_material(name="ground", texrepeat=(2, 2), texuniform=True)
    material.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = "ground"
    spec.visual.headlight.ambient, spec.visual.headlight.diffuse = (0.45,) * 3, (0.6,) * 3
