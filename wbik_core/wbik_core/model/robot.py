"""The robot: names, limits, groups and kinematics."""

import fnmatch
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from wbik_core.arrays import Array
from wbik_core.errors import InputError, ModelError, UnknownNameError
from wbik_core.files import PathLike, read_yaml
from wbik_core.kernels.math import kinematics
from wbik_core.model.limits import BaseLimits, joint_limits
from wbik_core.model.locate import EXAMPLE_ROBOTS, read_description, resolve
from wbik_core.model.srdf import Group, Semantics, parse_srdf
from wbik_core.model.tree import Frame, build_tree
from wbik_core.model.urdf import parse_urdf
from wbik_core.transforms import as_offset, as_pose, as_vector, inverse, quaternion_of

MAX_JOINTS = 1000
BASES = {"fixed": kinematics.FIXED, "planar": kinematics.PLANAR, "floating": kinematics.FLOATING}
_BASE_NAMES = {"fixed": (), "planar": ("x", "y", "yaw"), "floating": ("x", "y", "z", "rx", "ry", "rz")}


class Robot:
    """A kinematic model. It never changes, so solvers and threads can share one.

    A configuration `q` is the base (`x y z qx qy qz qw` if floating, `x y yaw` if planar, nothing
    if fixed), then one number for each of `joint_names`. A velocity is the base's twist in the
    world frame, linear first, then the joints. Units are SI.

    Args:
        urdf: The URDF's text. `from_urdf` takes a path instead.
        base: "fixed", "planar" or "floating".
        srdf: An SRDF's path, URL or text, for groups and named states.
        package_dirs: Where to look for `package://` URLs before the ROS workspace.
        locked: Joints that solvers leave where they are. They stay in `q`. "finger_*" names several.
        limits: Limit overrides: the path of a MoveIt joint_limits.yaml, or a mapping like it.
        soft_limits: Keep inside each joint's <safety_controller> range too.
        base_limits: Limits of a planar or floating base; it has none by default.
        path: Where the URDF came from, to find meshes near it.
    """

    def __init__(
        self,
        urdf: str | bytes,
        *,
        base: str = "fixed",
        srdf: PathLike | None = None,
        package_dirs: Sequence[PathLike] | PathLike = (),
        locked: Iterable[str] = (),
        limits: Mapping[str, Any] | PathLike | None = None,
        soft_limits: bool = False,
        base_limits: BaseLimits | None = None,
        path: Path | None = None,
    ) -> None:
        if base not in BASES:
            raise UnknownNameError("base", base, BASES)
        self.base, self.path, self.package_dirs = base, path, _folders(package_dirs, path)
        self.description = parse_urdf(urdf)
        self.name, self.root_link = self.description.name, self.description.root
        movable = [joint for joint in self.description.joints.values() if joint.type != "fixed"]
        if len(movable) > MAX_JOINTS:
            raise ModelError(f"<robot> has more than {MAX_JOINTS} movable joints")
        self.joint_names = [joint.name for joint in movable if joint.mimic is None]
        self.mimics = {joint.name: joint.mimic for joint in movable if joint.mimic}
        self.link_names = list(self.description.links)
        self._indices = {name: index for index, name in enumerate(self.joint_names)}

        self.tree, self._frames = build_tree(self.description, self.joint_names, BASES[base])
        self.joint_start = kinematics.joint_start(self.tree.base)
        self.nq, self.nv = (size + len(self.joint_names) for size in (self.joint_start, self.tree.base))
        self.velocity_names = [f"base/{name}" for name in _BASE_NAMES[base]] + self.joint_names
        self.mass = float(self.tree.bodies["mass"][1:].sum())

        self.locked = tuple(name for pattern in locked for name in self._matching(pattern))
        if limits is not None and not isinstance(limits, Mapping):
            limits = read_yaml(resolve(limits, self.package_dirs))
        self.limits, self.jerk_limits = joint_limits(self.description, self.joint_names, limits or {}, soft_limits)
        self.base_limits = base_limits or BaseLimits()

        semantics = Semantics() if srdf is None else parse_srdf(self._srdf_text(srdf), self.description)
        self.groups, self.states, self.disabled_pairs = semantics.groups, semantics.states, semantics.disabled_pairs
        self.warnings = self.description.warnings + semantics.warnings

    @classmethod
    def from_urdf(cls, path: PathLike, *, xacro_args: Mapping[str, str] | None = None, **options: Any) -> "Robot":
        """Load a URDF or xacro file by path or `package://` URL, or an example robot by name ("g1")."""
        if example := EXAMPLE_ROBOTS.get(path.lower() if isinstance(path, str) else ""):
            path, options["srdf"] = example.urdf, options.get("srdf") or example.srdf
        folders = _folders(options.get("package_dirs", ()), None)
        file = resolve(path, folders).absolute()
        if not file.exists() and str(path).isidentifier():
            raise UnknownNameError("robot", path, EXAMPLE_ROBOTS)
        try:
            return cls(read_description(file, _folders(folders, file), xacro_args), path=file, **options)
        except ModelError as error:
            raise ModelError(f"{file.name}: {error}") from error

    @classmethod
    def from_string(cls, urdf: str | bytes, **options: Any) -> "Robot":
        """Load a URDF from its text."""
        return cls(urdf, **options)

    def __repr__(self) -> str:
        return f"<Robot {self.name!r}: {len(self.joint_names)} joints, {self.base} base>"

    def joint_index(self, name: str) -> int:
        """A joint's place in `joint_names`. Add `joint_start` for its place in a configuration."""
        if name in self.mimics:
            raise InputError(f"joint {name!r} mimics {self.mimics[name].leader!r}; name that one instead")
        if name not in self._indices:
            raise UnknownNameError("joint", name, self.joint_names)
        return self._indices[name]

    def group(self, name: str) -> Group:
        if name not in self.groups:
            raise UnknownNameError("group", name, self.groups)
        return self.groups[name]

    def frame(self, link: str, offset: ArrayLike | None = None) -> Frame:
        """Where a link, or a tool `offset` from it, sits in `tree`."""
        if link not in self._frames:
            raise UnknownNameError("link", link, self.link_names)
        frame = self._frames[link]
        return frame if offset is None else Frame(frame.body, frame.offset @ as_offset(offset, "the offset"))

    def configuration(
        self, joints: Mapping[str, float] | str | None = None, *, base_pose: ArrayLike | None = None
    ) -> Array:
        """A configuration from joint positions by name, or from an SRDF state ("ready", or "arm/ready").

        The other joints are zero, moved inside their limits. `base_pose` is a 4x4 pose or a position.
        """
        if isinstance(joints, str):
            if joints not in self.states:
                raise UnknownNameError("state", joints, self.states)
            joints = self.states[joints]
        q = np.zeros(self.nq)
        q[self.joint_start :] = np.clip(0.0, self.limits.lower, self.limits.upper)
        for name, position in (joints or {}).items():
            q[self.joint_start + self.joint_index(name)] = as_vector([position], 1, f"the position of {name!r}")[0]
        self.set_base_pose(q, as_offset(base_pose, "base_pose"))
        return q

    def set_base_pose(self, q: Array, pose: Array) -> None:
        """Write as much of a 4x4 pose into `q` as the base can take."""
        pose = as_pose(pose, "the base pose")
        if self.base == "floating":
            q[:3], q[3:7] = pose[:3, 3], quaternion_of(pose)
        elif self.base == "planar":
            q[:2], q[2] = pose[:2, 3], np.arctan2(pose[1, 0], pose[0, 0])

    def checked(self, q: ArrayLike, what: str = "the configuration") -> Array:
        """A copy of `q` that is known to be a configuration of this robot."""
        result = as_vector(q, self.nq, what)
        if self.base == "floating" and not 1e-12 < result[3:7] @ result[3:7] < 1e12:
            raise InputError(f"the base quaternion of {what} must have a length near one")
        return result

    def joint_positions(self, q: ArrayLike) -> dict[str, float]:
        """Every movable joint's position by name, in the URDF's order, mimic joints included."""
        positions = dict(zip(self.joint_names, self.checked(q)[self.joint_start :].tolist(), strict=True))
        positions |= {name: ratio * positions[leader] + shift for name, (leader, ratio, shift) in self.mimics.items()}
        return {name: positions[name] for name in self.description.joints if name in positions}

    def integrate(self, q: ArrayLike, velocity: ArrayLike, dt: float) -> Array:
        """`q` after moving at `velocity` for `dt` seconds. Limits are not applied."""
        result = self.checked(q)
        kinematics.integrate(self.tree.base, result, as_vector(velocity, self.nv, "the velocity") * dt, result)
        return result

    def placement(self, q: ArrayLike) -> kinematics.Placement:
        """Where all the bodies of `tree` are."""
        at = kinematics.new_placement(self.tree)
        kinematics.place_all(self.tree, self.checked(q), at)
        return at

    def frame_poses(self, q: ArrayLike, links: Iterable[str]) -> list[Array]:
        """The 4x4 world poses of several links, for the cost of one."""
        bodies, poses = self.placement(q).pose, []
        for body, offset in map(self.frame, links):
            poses.append(pose := offset.copy())
            pose[:3] = bodies[body] @ offset
        return poses

    def frame_pose(self, q: ArrayLike, link: str, *, reference: str | None = None) -> Array:
        """A link's 4x4 pose in the world, or in the link `reference`."""
        if reference is None:
            return self.frame_poses(q, [link])[0]
        origin, pose = self.frame_poses(q, [reference, link])
        return np.asarray(inverse(origin) @ pose)

    def frame_jacobian(self, q: ArrayLike, link: str, *, offset: ArrayLike | None = None) -> Array:
        """The (6, nv) map from a velocity to the link origin's linear, then angular, velocity in the world."""
        jacobian = np.zeros((6, self.nv))
        kinematics.frame_jacobian(self.tree, self.placement(q), *self.frame(link, offset), jacobian)
        return jacobian

    def center_of_mass(self, q: ArrayLike) -> Array:
        """The centre of mass in the world. Links that are fixed to the world do not count."""
        self.require_mass()
        return np.asarray(self.placement(q).load[0, :3] / self.mass)

    def com_jacobian(self, q: ArrayLike) -> Array:
        """The (3, nv) map from a velocity to that of the centre of mass."""
        self.require_mass()
        jacobian = np.zeros((3, self.nv))
        kinematics.com_jacobian(self.tree, self.placement(q), jacobian)
        return jacobian

    def require_mass(self) -> None:
        if self.mass <= 0:
            raise ModelError(f"robot {self.name!r} has no centre of mass: no moving link has an <inertial>")

    def _matching(self, pattern: str) -> list[str]:
        names = fnmatch.filter(self.joint_names, pattern) if "*" in pattern else []
        return names or [self.joint_names[self.joint_index(pattern)]]

    def _srdf_text(self, srdf: PathLike) -> str | bytes:
        if isinstance(srdf, str) and "<" in srdf:
            return srdf
        return read_description(resolve(srdf, self.package_dirs), self.package_dirs, None)


def _folders(package_dirs: Sequence[PathLike] | PathLike, file: Path | None) -> list[PathLike]:
    """The user's package folders, then those around the file, where its own package usually is."""
    given = list(package_dirs) if isinstance(package_dirs, list | tuple) else [Path(str(package_dirs))]
    return [*given, *(file.parents if file else ())]
