"""The poses and velocities of a robot's links along a motion."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from wbik_core.arrays import Array
from wbik_core.model.elements import Mimic
from wbik_core.model.robot import Robot


class LinkState(NamedTuple):
    """One link in each frame, in the world."""

    position: Array  # (frames, 3)
    rotation: Rotation
    linear: Array  # (frames, 3) velocity of its origin
    angular: Array  # (frames, 3)

    def velocity_at(self, point: Array) -> Array:
        """(frames, 3) of a point (3,), or (frames, 3), that is given in the link's frame and fixed to it."""
        return np.asarray(self.linear + np.cross(self.angular, self.rotation.apply(np.array(point))))


def joint_states(robot: Robot, name: str, q: Array, velocity: Array) -> tuple[Array, Array]:
    """The positions and velocities (frames,) of a joint, which may mimic another."""
    leader, multiplier, offset = robot.mimics.get(name) or Mimic(name, 1.0, 0.0)
    index = robot.joint_index(leader)
    return multiplier * q[:, 7 + index] + offset, multiplier * velocity[:, 6 + index]


def link_states(robot: Robot, q: Array, velocity: Array) -> dict[str, LinkState]:
    """Every link's state, depth first, for a motion's `q` (frames, 7 + joints) and velocities (frames, 6 + joints)."""
    states = {robot.root_link: LinkState(q[:, :3], Rotation.from_quat(q[:, 3:7]), velocity[:, :3], velocity[:, 3:6])}
    for joint in robot.description.descending:
        parent = states[joint.parent]
        rotation = parent.rotation * Rotation.from_matrix(np.array(joint.origin[:3, :3]))
        lever, sliding, turning = parent.rotation.apply(np.array(joint.origin[:3, 3])), 0.0, 0.0
        if joint.type != "fixed":
            position, speed = (each[:, None] for each in joint_states(robot, joint.name, q, velocity))
            axis = rotation.apply(np.array(joint.axis))
            if joint.type == "prismatic":
                lever, sliding = lever + position * axis, speed * axis
            else:
                rotation, turning = rotation * Rotation.from_rotvec(position * joint.axis), speed * axis
        linear = parent.linear + np.cross(parent.angular, lever) + sliding
        states[joint.child] = LinkState(parent.position + lever, rotation, linear, parent.angular + turning)
    return states
