"""Read an MJCF file from MuJoCo's compiled model, so that defaults, includes and angle units are MuJoCo's job.

Bodies and named sites become links. A joint's position is its `qpos`. A `Description` has one joint a link, at the
link's origin, so a body with several joints, or with one away from its origin, gets a massless link for each.
"""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from wbik_core.arrays import Array
from wbik_core.errors import ModelError, suggestion
from wbik_core.extras import importing
from wbik_core.model.description import Description
from wbik_core.model.elements import Joint, Keyframe, Link, unused_name
from wbik_core.model.formats.mjcf_equalities import read_couplings, read_loop_closures
from wbik_core.model.formats.mjcf_geometry import compile_mjcf, pose_of, read_geometry
from wbik_core.transforms import inverse, make_pose, rotation_from_vector


def read_mjcf(path: Path, root: str | None = None) -> Description:
    """`root` names the top-level body that is the robot. By default it is the one with the most joints."""
    with importing("mjcf"):
        import mujoco

    warnings = list[str]()
    model, missing_meshes = compile_mjcf(mujoco, path, warnings)
    bodies = _robot_bodies(mujoco, model, root, warnings)
    tree = _TreeBuilder(mujoco, model, bodies, warnings)
    geometry = read_geometry(mujoco, model, bodies, missing_meshes)
    links = {name: replace(tree.links[name], **geometry[body]) for body, name in tree.link_of.items()}
    joints = read_couplings(mujoco, model, tree.joints, tree.joint_of, warnings)
    excluded = (divmod(signature, 1 << 16) for signature in model.exclude_signature.tolist())
    if tree.joint_of:
        warnings.append("MJCF has no velocity limits, so no joint has one unless the limits are overridden")
    return Description.of(
        model.names[: model.names.index(b"\0")].decode(errors="replace"),
        (tree.links | links).values(),
        joints.values(),
        loop_closures=read_loop_closures(mujoco, model, tree.link_of, warnings),
        keyframes={
            model.key(key).name or f"key_{key}": tree.keyframe(model.key_qpos[key], joints) for key in range(model.nkey)
        },
        excluded_pairs=frozenset(
            frozenset(map(tree.link_of.__getitem__, pair)) for pair in excluded if {*pair} <= {*bodies}
        ),
        base="fixed" if bodies[0] == 0 else "floating",
        warnings=tuple(warnings),
    )


def _robot_bodies(mujoco: Any, model: Any, root: str | None, warnings: list[str]) -> list[int]:
    """The ids of the robot's bodies, parents first: a free body's subtree, or the world and what is attached to it."""
    tops = {
        model.body(body).name or f"body_{body}": body for body in range(1, model.nbody) if not model.body_parentid[body]
    }
    if root is not None and root not in tops:
        raise ModelError(f"there is no top-level body {root!r}{suggestion(root, tops)} (known: {', '.join(tops)})")
    if not tops:
        raise ModelError("<worldbody> has no <body>")
    is_free = model.jnt_type == int(mujoco.mjtJoint.mjJNT_FREE)
    free = set(model.jnt_bodyid[is_free].tolist())
    counts = np.bincount(model.body_rootid[model.jnt_bodyid[~is_free]], minlength=model.nbody)
    main = tops[root] if root else max(tops.values(), key=lambda body: (counts[body], body in free))
    chosen = {main} if main in free else {0, main}
    if root is None and main not in free:
        chosen |= {body for body in tops.values() if body not in free and model.body_mocapid[body] < 0}
    if root is None and (others := [name for name, body in tops.items() if body not in chosen]):
        warnings.append(f"these bodies are not taken as part of the robot: {', '.join(others)}")
    bodies = [body for body in range(model.nbody) if model.body_rootid[body] in chosen]
    for flex in range(model.nflex):
        if np.isin(model.flex_vertbodyid[model.flex_vertadr[flex] :][: model.flex_vertnum[flex]], bodies).any():
            name = mujoco.mj_id2name(model, mujoco.mjtObj.mjOBJ_FLEX, flex)
            raise ModelError(f"flex {name!r}: deformable bodies are not supported")
    return bodies


class _TreeBuilder:
    """The links and joints of some bodies, with unique names, and without geometry or couplings."""

    def __init__(self, mujoco: Any, model: Any, bodies: list[int], warnings: list[str]) -> None:
        self.mujoco, self.model, self.warnings = mujoco, model, warnings
        self.links: dict[str, Link] = {}
        self.joints: dict[str, Joint] = {}
        self.link_of: dict[int, str] = {}  # by body id
        self.joint_of: dict[int, str] = {}  # by joint id, for hinges and slides
        self._balls: dict[int, list[str]] = {}  # the three joints of each ball joint, by its address in qpos
        self._free = int(model.jnt_qposadr[model.body_jntadr[bodies[0]]]) if bodies[0] else None
        self._link_names = {model.body(body).name for body in bodies} | {model.site(i).name for i in range(model.nsite)}
        self._joint_names = {model.joint(joint).name for joint in range(model.njnt)}
        self._efforts = _efforts(mujoco, model)
        for body in bodies:
            self._add_body(body, is_root=body == bodies[0])
        for site in map(model.site, np.flatnonzero(np.isin(model.site_bodyid, bodies))):
            if name := site.name:
                if name in self.links:
                    name = self._new_name(f"{name}_site", self._link_names)
                    warnings.append(f"site {site.name!r} has the name of a body, so its frame is called {name!r}")
                self._add_fixed(self.link_of[int(site.bodyid[0])], Link(name), pose_of(site.pos, site.quat))

    def keyframe(self, qpos: Array, joints: dict[str, Joint]) -> Keyframe:
        positions = {name: float(qpos[self.model.jnt_qposadr[joint]]) for joint, name in self.joint_of.items()}
        for address, names in self._balls.items():
            positions |= zip(names, _euler_xyz(pose_of((0, 0, 0), qpos[address : address + 4])), strict=True)
        base = None if self._free is None else pose_of(*np.split(qpos[self._free : self._free + 7], [3]))
        return Keyframe({name: value for name, value in positions.items() if not joints[name].mimic}, base)

    def _add_body(self, body: int, is_root: bool) -> None:
        model = self.model
        name = self.link_of[body] = model.body(body).name or self._new_name(f"body_{body}", self._link_names)
        axes = pose_of((0, 0, 0), model.body_iquat[body])[:3, :3]
        link = Link(
            name, float(model.body_mass[body]), model.body_ipos[body], (axes * model.body_inertia[body]) @ axes.T
        )
        if is_root:
            self.links[name] = link
            return
        parent, origin = self.link_of[model.body_parentid[body]], pose_of(model.body_pos[body], model.body_quat[body])
        own = range(model.body_jntadr[body], model.body_jntadr[body] + model.body_jntnum[body])
        steps = [(joint, model.jnt_pos[index]) for index in own for joint in self._joints_of(index)]
        for count, (joint, anchor) in enumerate(steps, 1):
            is_last = count == len(steps) and not anchor.any()
            child = link if is_last else Link(self._new_name(f"{joint.name}_frame", self._link_names))
            self.links[child.name] = child
            origin = origin @ make_pose(anchor) @ _motion(joint, -joint.reference)
            self.joints[joint.name] = replace(joint, parent=parent, child=child.name, origin=origin)
            parent, origin = child.name, inverse(make_pose(anchor))
        if parent != name:
            self._add_fixed(parent, link, origin)

    def _joints_of(self, index: int) -> list[Joint]:
        """A MuJoCo joint as one joint, or a ball joint as three, not yet attached to links."""
        model, kinds = self.model, self.mujoco.mjtJoint
        name = model.joint(index).name or self._new_name(f"joint_{index}", self._joint_names)
        dof, address, limited = model.jnt_dofadr[index], model.jnt_qposadr[index], model.jnt_limited[index]
        dynamics = {"armature": model.dof_armature, "damping": model.dof_damping, "friction": model.dof_frictionloss}
        fields: dict[str, Any] = {key: float(values[dof]) for key, values in dynamics.items()}
        if model.jnt_type[index] == kinds.mjJNT_BALL:
            names = self._balls[address] = [self._new_name(f"{name}_{axis}", self._joint_names) for axis in "xyz"]
            warning, kind = f"ball joint {name!r} is taken as the three joints {', '.join(names)}", "continuous"
            if limited and model.jnt_range[index, 1] < math.pi:
                limit = _euler_limit(model.jnt_range[index, 1])
                kind, fields = "revolute", fields | {"lower": -limit, "upper": limit}
                warning += f", each within {limit:.3g} rad, so that together they stay inside its range"
            self.warnings.append(warning)
            return [Joint(each, kind, "", "", axis=axis, **fields) for each, axis in zip(names, np.eye(3), strict=True)]
        self.joint_of[index] = name
        kind = "prismatic" if model.jnt_type[index] == kinds.mjJNT_SLIDE else "revolute" if limited else "continuous"
        fields |= {
            "axis": model.jnt_axis[index],
            "effort": float(self._efforts[index]),
            "reference": float(model.qpos0[address]),
        }
        if limited:
            fields["lower"], fields["upper"] = model.jnt_range[index].tolist()
        return [Joint(name, kind, "", "", **fields)]

    def _add_fixed(self, parent: str, link: Link, origin: Array) -> None:
        name = self._new_name(f"{link.name}_fixed", self._joint_names)
        self.links[link.name], self.joints[name] = link, Joint(name, "fixed", parent, link.name, origin)

    @staticmethod
    def _new_name(name: str, taken: set[str]) -> str:
        taken.add(name := unused_name(name, taken))
        return name


def _motion(joint: Joint, position: float) -> Array:
    """The 4x4 displacement of a joint's child at a position."""
    if joint.type == "prismatic":
        return make_pose(position * joint.axis)
    pose = np.eye(4)
    pose[:3, :3] = rotation_from_vector(position * joint.axis)
    return pose


def _euler_xyz(pose: Array) -> tuple[float, float, float]:
    """The angles with rotation = Rx(a) Ry(b) Rz(c)."""
    first = math.atan2(-pose[1, 2], pose[2, 2])
    rest = rotation_from_vector((-first, 0, 0)) @ pose[:3, :3]
    return first, math.atan2(rest[0, 2], rest[2, 2]), math.atan2(rest[1, 0], rest[1, 1])


def _euler_limit(angle: float) -> float:
    """The largest a such that Rx Ry Rz, with each angle within +-a, rotates by at most `angle`.

    The rotation is largest at a corner of that box, where its quaternion has w = cos(a / 2)^3 - sin(a / 2)^3.
    """
    from scipy.optimize import brentq

    return float(brentq(lambda a: math.cos(a / 2) ** 3 - math.sin(a / 2) ** 3 - math.cos(angle / 2), 0, math.pi / 2))


def _efforts(mujoco: Any, model: Any) -> Array:
    """The effort limit of each joint: its `actuatorfrcrange`, and the sum of what its own actuators can give."""
    total, driven = np.zeros(model.njnt), np.zeros(model.njnt, dtype=bool)
    on_joints = np.isin(
        model.actuator_trntype, (int(mujoco.mjtTrn.mjTRN_JOINT), int(mujoco.mjtTrn.mjTRN_JOINTINPARENT))
    )
    for actuator in map(model.actuator, np.flatnonzero(on_joints)):
        force = np.abs(actuator.forcerange).max() if actuator.forcelimited[0] else math.inf
        is_motor = not (actuator.gaintype[0] or actuator.biastype[0] or actuator.dyntype[0])
        if is_motor and actuator.ctrllimited[0]:
            force = min(force, np.abs(actuator.gainprm[0] * actuator.ctrlrange).max())
        if actuator.gear[0]:
            total[actuator.trnid[0]] += force * abs(actuator.gear[0])
            driven[actuator.trnid[0]] = True
    clamp = np.where(model.jnt_actfrclimited, np.abs(model.jnt_actfrcrange).max(axis=1), math.inf)
    return np.asarray(np.minimum(clamp, np.where(driven, total, math.inf)))
