"""A floating-base robot in MuJoCo, on a floor, with a position actuator at each joint."""

from xml.etree import ElementTree

import mujoco
import numpy as np

import wbik_core as wbik
from wbik_core.arrays import Array

TIMESTEP = 0.001
STIFFNESS, DAMPING, ARMATURE = 1500.0, 30.0, 0.02  # of each joint; its torque is capped at the URDF's effort limit


class Physics:
    """Only the URDF's primitives touch the floor; for G1 those are the spheres under its soles."""

    def __init__(self, robot: wbik.Robot, q: Array) -> None:
        urdf = ElementTree.fromstring(robot.description.text)
        for parent in (urdf, *urdf.findall("link")):
            for element in list(parent):
                if element.tag in ("visual", "mujoco") or element.find("geometry/mesh") is not None:
                    parent.remove(element)
        spec = mujoco.MjSpec.from_string(ElementTree.tostring(urdf, "unicode"))
        spec.option.timestep, spec.option.integrator = TIMESTEP, mujoco.mjtIntegrator.mjINT_IMPLICITFAST
        for geom in spec.geoms:
            geom.conaffinity = 0
        spec.body(robot.root_link).add_freejoint()
        spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=(5, 5, 0.1))
        for name in robot.joint_names:
            spec.joint(name).armature = ARMATURE
            actuator = spec.add_actuator(target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
            actuator.set_to_position(kp=STIFFNESS, kv=DAMPING)
        self.model = spec.compile()
        self.data = mujoco.MjData(self.model)
        self._joints = [self.model.joint(name).qposadr[0] for name in robot.joint_names]
        self.data.qpos[:7], self.data.qpos[self._joints] = q[[0, 1, 2, 6, 3, 4, 5]], q[7:]

    @property
    def q(self) -> Array:
        return np.array(self.data.qpos[[0, 1, 2, 4, 5, 6, 3, *self._joints]])

    def follow(self, positions: Array, seconds: float) -> None:
        self.data.ctrl[:] = positions
        mujoco.mj_step(self.model, self.data, round(seconds / TIMESTEP))
