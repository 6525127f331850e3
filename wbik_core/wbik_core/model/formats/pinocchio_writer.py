"""Build a Pinocchio model from a robot, and convert configurations and velocities between the two."""

import sys
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from wbik_core.arrays import Array
from wbik_core.errors import ModelError
from wbik_core.extras import importing
from wbik_core.model.elements import Joint, Mimic, unused_name
from wbik_core.model.formats.pinocchio import ROOT_JOINTS
from wbik_core.model.kinematics import Kinematics
from wbik_core.model.limits import Limits
from wbik_core.model.tree import rotation_z_to
from wbik_core.transforms import as_vector, inverse, make_pose, quaternion_of, rotation_from_rpy


def write_pinocchio(robot: Kinematics, limits: Limits) -> Any:
    """The robot as a `pinocchio.Model`, laid out as Pinocchio's own URDF parser lays one out."""
    with importing("pinocchio"):
        import pinocchio as pin

    description, model, root = robot.description, pin.Model(), 0
    model.name = robot.name
    if robot.base != "fixed":
        kind = pin.JointModelFreeFlyer() if robot.base == "floating" else pin.JointModelPlanar()
        root = model.addJoint(0, kind, pin.SE3.Identity(), unused_name("root_joint", description.joints))
    frame = model.addJointFrame(root) if root else 0
    frames = {robot.root_link: _add_link(pin, model, robot, robot.root_link, frame, pin.SE3.Identity())}
    for joint in description.descending:
        parent = model.frames[frames[joint.parent]]
        placement, rotation = parent.placement * pin.SE3(np.array(joint.origin)), pin.SE3.Identity()
        if joint.type == "fixed":
            kind = pin.FrameType.FIXED_JOINT
            frame = model.addFrame(pin.Frame(joint.name, parent.parentJoint, frames[joint.parent], placement, kind))
        else:
            own = [joint.lower, joint.upper, joint.velocity]
            bounds = own if joint.mimic else [limit[robot.joint_index(joint.name)] for limit in limits[:3]]
            # Pinocchio cannot make a continuous joint about any axis from Python, so its frame is rotated instead.
            is_rotated = joint.type == "continuous" and joint.axis.max() < 1
            rotation = pin.SE3(rotation_z_to(joint.axis)) if is_rotated else rotation
            index = _add_joint(pin, model, parent.parentJoint, placement * rotation, joint, *bounds)
            frame = model.addJointFrame(index, frames[joint.parent])
        frames[joint.child] = _add_link(pin, model, robot, joint.child, frame, rotation.inverse())
    return model


def _add_joint(
    pin: Any, model: Any, parent: int, placement: Any, joint: Joint, lower: float, upper: float, velocity: float
) -> int:
    axis, span = "XYZ"[joint.axis.argmax()] if joint.axis.max() >= 1 else "", ([lower], [upper])
    if joint.type == "continuous":  # Pinocchio keeps its cosine and sine
        kind, span = getattr(pin, f"JointModelRUB{axis or 'Z'}")(), ([-1.01] * 2, [1.01] * 2)
    elif axis:
        kind = getattr(pin, f"JointModel{joint.type[0].upper()}{axis}")()
    else:
        kind = getattr(pin, f"JointModel{joint.type.capitalize()}Unaligned")(*joint.axis.tolist())
    limits = (np.clip(each, -sys.float_info.max, sys.float_info.max) for each in ([joint.effort], [velocity], *span))
    index = model.addJoint(parent, kind, placement, joint.name, *limits)
    for key in ("armature", "damping", "friction"):
        setattr(model, key, np.r_[np.ravel(getattr(model, key))[:-1], getattr(joint, key)])
    return int(index)


def _add_link(pin: Any, model: Any, robot: Kinematics, name: str, joint_frame: int, offset: Any) -> int:
    link, frame = robot.description.links[name], model.frames[joint_frame]
    parent, placement = frame.parentJoint, frame.placement * offset
    masses = [(each.mass, each.center, np.zeros((3, 3))) for each in robot.payloads if each.link == name]
    for mass, center, inertia in [(link.mass, link.center, link.inertia), *masses]:
        # Pinocchio refuses a tensor that is not positive semidefinite, and models have those.
        moments, axes = np.linalg.eigh(inertia)
        tensor = (axes * np.maximum(moments, 1e-12 * np.abs(moments).max())) @ axes.T
        model.appendBodyToJoint(parent, pin.Inertia(mass, np.array(center), (tensor + tensor.T) / 2), placement)
    return int(model.addBodyFrame(name, parent, placement, joint_frame))


class PinocchioMap:
    """Converts between a robot's configurations and velocities and those of a Pinocchio model, by joint name.

    Pinocchio orders joints depth first, keeps a continuous joint and a planar base's yaw as a cosine and a sine, and
    gives the base's twist in the base's own axes, where wbik uses the world's. Every `q` argument is wbik's.
    """

    def __init__(self, robot: Kinematics, model: Any) -> None:
        self._robot, self._model, self._nq, self._nv = robot, model, model.nq, model.nv
        base = ROOT_JOINTS.get(model.joints[1].shortname(), "fixed") if model.njoints > 1 else "fixed"
        if base != robot.base:
            raise ModelError(f"the Pinocchio model has a {base} base, and the robot a {robot.base} one")
        self._root = np.eye(4) if base == "fixed" else model.jointPlacements[1].homogeneous
        first = 1 + (base != "fixed")
        joints = {name: joint for name, joint in list(zip(model.names, model.joints, strict=True))[first:] if joint.nv}
        if different := sorted((set(joints) - set(robot.mimics)) ^ set(robot.joint_names)):
            raise ModelError(f"only one of the robot and the Pinocchio model has the joints {', '.join(different)}")
        # Pinocchio's joint positions are `_coupling @ wbik's + _offsets`, in the order of its velocities.
        self._coupling, self._offsets = np.zeros((len(joints), len(robot.joint_names))), np.zeros(len(joints))
        for row, name in enumerate(joints):
            leader, multiplier, self._offsets[row] = robot.mimics.get(name) or Mimic(name, 1.0, 0.0)
            self._coupling[row, robot.joint_index(leader)] = multiplier
        self._starts = np.array([joint.idx_q for joint in joints.values()], dtype=int)
        self._on_circle = np.array([joint.nq == 2 for joint in joints.values()], dtype=bool)
        self._independent = np.array([list(joints).index(name) for name in robot.joint_names], dtype=int)

    @property
    def model(self) -> Any:
        return self._model

    def to_configuration(self, q: ArrayLike) -> Array:
        """Pinocchio's configuration."""
        q, result = self._robot.checked(q), np.zeros(self._nq)
        positions = self._coupling @ q[self._robot.joint_start :] + self._offsets
        result[self._starts] = np.where(self._on_circle, np.cos(positions), positions)
        result[self._starts[self._on_circle] + 1] = np.sin(positions[self._on_circle])
        if self._robot.base == "planar":
            result[:4] = q[0], q[1], np.cos(q[2]), np.sin(q[2])
        elif self._robot.base == "floating" and np.array_equal(self._root, np.eye(4)):
            result[:3], result[3:7] = q[:3], q[3:7] / np.linalg.norm(q[3:7])
        elif self._robot.base == "floating":
            pose = inverse(self._root) @ make_pose(q[:3], q[3:7])
            result[:3], result[3:7] = pose[:3, 3], quaternion_of(pose)
        return result

    def from_configuration(self, configuration: ArrayLike) -> Array:
        """wbik's configuration for Pinocchio's. Continuous joints come back within half a turn."""
        given, q = as_vector(configuration, self._nq, "Pinocchio's configuration"), np.zeros(self._robot.nq)
        positions, circles = given[self._starts], self._starts[self._on_circle]
        positions[self._on_circle] = np.arctan2(given[circles + 1], given[circles])
        q[self._robot.joint_start :] = positions[self._independent]
        if self._robot.base == "planar":
            q[:3] = given[0], given[1], np.arctan2(given[3], given[2])
        elif self._robot.base == "floating":
            self._robot.set_base_pose(q, self._root @ make_pose(given[:3], given[3:7]))
            q[3:7] *= -1 if q[3:7] @ given[3:7] < 0 else 1
        return q

    def velocity_matrix(self, q: ArrayLike) -> Array:
        """The matrix G with Pinocchio's velocity = G @ wbik's. A Jacobian becomes J @ G, and a torque G.T @ tau."""
        q, base = self._robot.checked(q), self._robot.tree.base
        matrix = np.zeros((self._nv, self._robot.nv))
        matrix[base:, base:] = self._coupling
        if self._robot.base == "floating":
            matrix[:3, :3] = matrix[3:6, 3:6] = make_pose(quaternion=q[3:7])[:3, :3].T
        elif self._robot.base == "planar":
            matrix[:3, :3] = rotation_from_rpy(0, 0, q[2]).T
        return matrix

    def to_velocity(self, q: ArrayLike, velocity: ArrayLike) -> Array:
        """Pinocchio's velocity."""
        return np.asarray(self.velocity_matrix(q) @ as_vector(velocity, self._robot.nv, "the velocity"))

    def from_velocity(self, q: ArrayLike, velocity: ArrayLike) -> Array:
        """wbik's velocity for Pinocchio's."""
        given, base = as_vector(velocity, self._nv, "Pinocchio's velocity"), self._robot.tree.base
        return np.r_[given[:base] @ self.velocity_matrix(q)[:base, :base], given[base:][self._independent]]

    def to_acceleration(self, q: ArrayLike, velocity: ArrayLike, acceleration: ArrayLike) -> Array:
        """Pinocchio's acceleration, as `rnea` takes it, for the time derivative of wbik's velocity.

        The base's linear part is R.T @ a - omega x v, with omega and v in the base's axes.
        """
        twist, result = self.to_velocity(q, velocity), self.to_velocity(q, acceleration)
        if self._robot.base == "floating":
            result[:3] -= np.cross(twist[3:6], twist[:3])
        elif self._robot.base == "planar":
            result[:2] -= twist[2] * np.array([-twist[1], twist[0]])
        return result
