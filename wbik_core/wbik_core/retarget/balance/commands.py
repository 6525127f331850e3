"""The set points with which position servos follow a balanced motion."""

import numpy as np
import pinocchio as pin

from wbik_core.arrays import Array
from wbik_core.model.robot import Robot
from wbik_core.motion.derivatives import accelerations, velocities
from wbik_core.motion.measure.dynamics import Dynamics
from wbik_core.motion.measure.surfaces import Touch
from wbik_core.retarget.balance.footing import SupportSchedule


def servo_commands(
    robot: Robot, q: Array, fps: float, footing: SupportSchedule, stiffness: Array, damping: Array
) -> Array:
    """(frames, joints): position + (torque + damping * velocity) / stiffness, inside the joints' limits."""
    dynamics, resting = Dynamics(robot, mounted=False), np.pad(q, ((1, 1), (0, 0)), mode="edge")
    model, speeds, changes = dynamics.map.model, velocities(resting, fps)[1:-1], accelerations(resting, fps)[1:-1]
    bodies = [model.frames[model.getFrameId(each.link, pin.FrameType.BODY)].parentJoint for each in footing.frames]
    torques = np.zeros_like(q[:, 7:])
    for frame, patches in enumerate(footing.patches):
        dynamics.place(q[frame])
        supports = {
            bodies[column]: Touch(points, np.tile(footing.normals[frame, column], (len(points), 1)), 0 * points[:, 2])
            for column, points in patches.items()
        }
        torques[frame] = dynamics.loads(speeds[frame], changes[frame], supports).torques
    damping = damping + np.array([robot.description.joints[name].damping for name in robot.joint_names])
    torques = np.clip(torques, -dynamics.efforts, dynamics.efforts)
    return np.asarray(np.clip(q[:, 7:] + (torques + damping * speeds[:, 6:]) / stiffness, *robot.limits[:2]))
