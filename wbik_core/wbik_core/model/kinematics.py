"""Forward kinematics, Jacobians and the centre of mass of a description on a base."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from wbik_core.arrays import Array
from wbik_core.errors import InputError, ModelError, UnknownNameError
from wbik_core.kernels import kinematics
from wbik_core.model.description import Description
from wbik_core.model.elements import Payload
from wbik_core.model.frozen import FrozenDict
from wbik_core.model.tree import Frame, build_tree
from wbik_core.transforms import as_array, as_offset, as_pose, as_vector, inverse, quaternion_of

BASES = {"fixed": kinematics.FIXED, "planar": kinematics.PLANAR, "floating": kinematics.FLOATING}
_BASE_NAMES = {"fixed": (), "planar": ("x", "y", "yaw"), "floating": ("x", "y", "z", "rx", "ry", "rz")}


class Kinematics:
    """The part of `Robot` that lays out configurations and computes poses. Lists of names are copies."""

    def __init__(self, description: Description, base: str, payloads: Sequence[Payload]) -> None:
        if base not in BASES:
            raise UnknownNameError("base", base, BASES)
        self.description, self.base, self.payloads = description, base, tuple(payloads)
        self.name, self.root_link, self.loop_closures = description.name, description.root, description.loop_closures
        movable = [joint for joint in description.joints.values() if joint.type != "fixed"]
        self.mimics = FrozenDict({joint.name: joint.mimic for joint in movable if joint.mimic})
        self._indices = {name: index for index, name in enumerate(j.name for j in movable if j.mimic is None)}
        self.tree, self._frames = build_tree(description, self.joint_names, BASES[base], payloads)
        self.joint_start = kinematics.joint_start(self.tree.base)
        self.nq, self.nv = (size + len(self._indices) for size in (self.joint_start, self.tree.base))
        self.mass = float(self.tree.bodies["mass"][1:].sum())

    @property
    def joint_names(self) -> list[str]:
        """The movable joints that mimic no other, in the order of a configuration."""
        return list(self._indices)

    @property
    def velocity_names(self) -> list[str]:
        """The entries of a velocity: "base/x" and the like, then `joint_names`."""
        return [f"base/{name}" for name in _BASE_NAMES[self.base]] + self.joint_names

    @property
    def link_names(self) -> list[str]:
        return list(self._frames)

    def joint_index(self, name: str) -> int:
        """A joint's index in `joint_names`. Add `joint_start` for its index in a configuration."""
        if name in self.mimics:
            raise InputError(f"joint {name!r} mimics {self.mimics[name].leader!r}; name that one instead")
        if name not in self._indices:
            raise UnknownNameError("joint", name, self.joint_names)
        return self._indices[name]

    def frame(self, link: str, offset: ArrayLike | None = None) -> Frame:
        """The body of `tree` that a link is fixed to, and the pose in it of the link or of a tool `offset` from it."""
        if link not in self._frames:
            raise UnknownNameError("link", link, self.link_names)
        body, pose = self._frames[link]
        return Frame(body, pose.copy() if offset is None else pose @ as_offset(offset, "the offset"))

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
        """Every movable joint's position by name, in the model's order, mimic joints included."""
        positions = dict(zip(self.joint_names, self.checked(q)[self.joint_start :].tolist(), strict=True))
        positions |= {name: ratio * positions[leader] + shift for name, (leader, ratio, shift) in self.mimics.items()}
        return {name: positions[name] for name in self.description.joints if name in positions}

    def integrate(self, q: ArrayLike, velocity: ArrayLike, dt: float) -> Array:
        """`q` after moving at `velocity` for `dt` seconds. Limits are not applied."""
        result = self.checked(q)
        kinematics.integrate(self.tree.base, result, as_vector(velocity, self.nv, "the velocity") * dt, result)
        return result

    def placement(self, q: ArrayLike) -> kinematics.Placement:
        """The world poses and joint screws of all the bodies of `tree`."""
        at = kinematics.new_placement(self.tree)
        kinematics.place_all(self.tree, self.checked(q), at)
        return at

    def frame_poses(self, q: ArrayLike, links: Iterable[str]) -> list[Array]:
        """The 4x4 world poses of several links, for the cost of one."""
        bodies, poses = self.placement(q).pose, []
        for body, pose in map(self.frame, links):
            pose[:3] = bodies[body] @ pose
            poses.append(pose)
        return poses

    def frame_pose(self, q: ArrayLike, link: str, *, reference: str | None = None) -> Array:
        """A link's 4x4 pose in the world, or in the link `reference`."""
        if reference is None:
            return self.frame_poses(q, [link])[0]
        origin, pose = self.frame_poses(q, [reference, link])
        return np.asarray(inverse(origin) @ pose)

    def frame_positions(self, configurations: ArrayLike, links: Sequence[str]) -> Array:
        """The (n, links, 3) world positions of links at each of (n, nq) configurations, in one compiled call."""
        rows, frames = as_array(configurations, "the configurations"), [self.frame(link) for link in links]
        if rows.size and (rows.shape[1:] != (self.nq,) or not np.isfinite(rows).all()):
            raise InputError(f"the configurations must be finite and of shape (n, {self.nq}), not {rows.shape}")
        positions = np.zeros((len(rows), len(frames), 3))
        if rows.size and frames:
            bodies, points = np.array([each.body for each in frames]), np.array([each.offset[:3, 3] for each in frames])
            kinematics.trace_points(self.tree, kinematics.new_placement(self.tree), rows, bodies, points, positions)
        return positions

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
            raise ModelError(f"robot {self.name!r} has no centre of mass: no moving link has a mass (<inertial>)")
