"""A floating robot as MuJoCo reads it, to judge motions by."""

from xml.etree import ElementTree

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from wbik_core.arrays import Array
from wbik_core.model.robot import Robot
from wbik_core.motion.motion import Motion


def smooth_motion(robot: Robot, fps: float, frames: int) -> Motion:
    """Seeded sine waves inside the limits, on a base that tumbles high above the ground."""
    rng, times = np.random.default_rng(0), np.arange(frames)[:, None] / fps
    waves = np.sin(rng.uniform(1, 3, robot.nv) * times + rng.uniform(0, 6, robot.nv))
    lower, upper = np.clip(robot.limits[:2], -2, 2)
    joints = (lower + upper) / 2 + (upper - lower) / 2 * waves[:, 6:]
    q = np.hstack([waves[:, :3] + np.array([0, 0, 5]), Rotation.from_rotvec(2 * waves[:, 3:6]).as_quat(), joints])
    return Motion(fps, robot.joint_names, q)


class MujocoRobot:
    """`fused` merges the links that fixed joints join, as MuJoCo and Isaac Lab do by default."""

    def __init__(self, robot: Robot, fused: bool = True) -> None:
        urdf = ElementTree.fromstring(robot.description.text)
        for parent in (urdf, *urdf.findall("link")):
            for element in list(parent):
                if element.tag in ("visual", "collision", "mujoco"):
                    parent.remove(element)
        spec = mujoco.MjSpec.from_string(ElementTree.tostring(urdf, "unicode"))
        spec.body(robot.root_link).add_freejoint()
        spec.compiler.fusestatic = fused
        self.model = spec.compile() if robot.description.source_urdf else mujoco.MjModel.from_xml_path(str(robot.path))
        self.data = mujoco.MjData(self.model)
        self.dofs = np.array([self.model.joint(name).dofadr[0] for name in robot.joint_names])

    def qpos(self, q: Array) -> Array:
        qpos = np.zeros(self.model.nq)
        qpos[:7], qpos[self.dofs + 1] = q[[0, 1, 2, 6, 3, 4, 5]], q[7:]
        return qpos

    def place(self, motion: Motion, frame: int) -> Array:
        """Set the state of an inner frame by MuJoCo's own differences, and return the acceleration."""
        before, now, after = map(self.qpos, motion.q[frame - 1 : frame + 2])
        back, forth = np.zeros((2, self.model.nv))
        mujoco.mj_differentiatePos(self.model, back, 1 / motion.fps, before, now)
        mujoco.mj_differentiatePos(self.model, forth, 1 / motion.fps, now, after)
        self.data.qpos, self.data.qvel = now, (back + forth) / 2
        mujoco.mj_forward(self.model, self.data)
        return (forth - back) * motion.fps

    def inverse_dynamics(self, motion: Motion, frame: int) -> Array:
        self.data.qacc, forces = self.place(motion, frame), np.zeros(self.model.nv)
        mujoco.mj_rne(self.model, self.data, 1, forces)
        return forces
