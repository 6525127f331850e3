"""An independent judge for tests and benchmarks: the same robot in Pinocchio. Needs the `pin` package."""

import math
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pinocchio as pin

from wbik_core.arrays import Array
from wbik_core.model.robot import Robot


class Judge:
    """Answers what a `Robot` answers, from Pinocchio's reading of the URDF.

    It takes wbik's configurations and gives Jacobians in wbik's velocity convention. From the robot
    it uses only the kind of base, the order of the joints and which joint mimics which.
    """

    def __init__(self, robot: Robot, urdf: str | None = None) -> None:
        self.robot = robot
        self.urdf = urdf or Path(robot.path or "").read_text(encoding="utf-8")
        roots = {"fixed": (), "planar": (pin.JointModelPlanar(),), "floating": (pin.JointModelFreeFlyer(),)}
        self.model = pin.buildModelFromXML(self.urdf, *roots[robot.base])
        self.data = self.model.createData()
        own = {name: (index, 1.0, 0.0) for index, name in enumerate(robot.joint_names)}
        followers = {name: (own[leader][0], ratio, shift) for name, (leader, ratio, shift) in robot.mimics.items()}
        joints = {name: self.model.joints[self.model.getJointId(name)] for name in own | followers}
        self._joints = [
            (joint.idx_q, joint.idx_v, joint.nq == 2, *(own | followers)[name]) for name, joint in joints.items()
        ]
        self.lower, self.upper, self.velocity = self._limits()

    def configuration(self, q: Array) -> Array:
        """Pinocchio's configuration for one of wbik's."""
        result = pin.neutral(self.model)
        if self.robot.base == "floating":
            result[:7] = q[:7]
        elif self.robot.base == "planar":
            result[:4] = q[0], q[1], math.cos(q[2]), math.sin(q[2])
        for start, _, unbounded, index, ratio, shift in self._joints:
            position = ratio * q[self.robot.joint_start + index] + shift
            if unbounded:
                result[start : start + 2] = math.cos(position), math.sin(position)
            else:
                result[start] = position
        return np.asarray(result)

    def poses(self, q: Array, links: list[str]) -> list[Array]:
        pin.framesForwardKinematics(self.model, self.data, self.configuration(q))
        return [self.data.oMf[self._frame(link)].homogeneous for link in links]

    def pose(self, q: Array, link: str, reference: str | None = None) -> Array:
        if reference is None:
            return self.poses(q, [link])[0]
        origin, pose = self.poses(q, [reference, link])
        return np.asarray(np.linalg.inv(origin) @ pose)

    def jacobian(self, q: Array, link: str) -> Array:
        frame = self._frame(link)
        own = pin.computeFrameJacobian(self.model, self.data, self.configuration(q), frame, pin.LOCAL_WORLD_ALIGNED)
        return np.asarray(own.reshape(6, -1) @ self._velocity_map(q))

    def center_of_mass(self, q: Array) -> Array:
        return np.array(pin.centerOfMass(self.model, self.data, self.configuration(q)))

    def com_jacobian(self, q: Array) -> Array:
        own = pin.jacobianCenterOfMass(self.model, self.data, self.configuration(q))
        return np.asarray(own.reshape(3, -1) @ self._velocity_map(q))

    def random_configuration(self, rng: np.random.Generator) -> Array:
        """Uniform inside the limits; within half a turn for joints that have none."""
        quaternion = rng.normal(size=4)
        base = {
            "fixed": [],
            "planar": rng.uniform(-2, 2, 3),
            "floating": [*rng.uniform(-2, 2, 3), *quaternion / np.linalg.norm(quaternion)],
        }[self.robot.base]
        lower, upper = np.nan_to_num(self.lower, neginf=-np.pi), np.nan_to_num(self.upper, posinf=np.pi)
        return np.concatenate([np.array(base), rng.uniform(lower, upper)])

    def excess(self, q: Array) -> float:
        """How far the worst joint is outside its range."""
        joints = q[self.robot.joint_start :]
        return float(np.max(np.maximum(self.lower - joints, joints - self.upper), initial=0.0))

    def _frame(self, link: str) -> int:
        return int(self.model.getFrameId(link, pin.FrameType.BODY))

    def _limits(self) -> tuple[Array, Array, Array]:
        """The URDF's <limit> tags. Pinocchio's own position limits mix in <safety_controller>."""
        tags = {joint.get("name"): joint for joint in ElementTree.fromstring(self.urdf).findall("joint")}
        rows = []
        for name in self.robot.joint_names:
            limit = tags[name].find("limit")
            lower, upper, speed = (0 if limit is None else limit.get(key, 0) for key in ("lower", "upper", "velocity"))
            span = (-np.inf, np.inf) if tags[name].get("type") == "continuous" else (float(lower), float(upper))
            rows.append((*span, float(speed) or np.inf))
        table = np.array(rows).reshape(-1, 3)
        return table[:, 0], table[:, 1], table[:, 2]

    def _velocity_map(self, q: Array) -> Array:
        """Pinocchio's velocity for one of wbik's, as a matrix. Pinocchio's base twist is in the base's axes."""
        result = np.zeros((self.model.nv, self.robot.nv))
        if self.robot.base == "floating":
            result[:3, :3] = result[3:6, 3:6] = pin.Quaternion(np.array(q[3:7])).matrix().T
        elif self.robot.base == "planar":
            result[:3, :3] = pin.rpy.rpyToMatrix(0, 0, q[2]).T
        for _, row, _, index, ratio, _ in self._joints:
            result[row, self.robot.tree.base + index] = ratio
        return result


def pose_error(a: Array, b: Array) -> tuple[float, float]:
    """The distance and the angle between two 4x4 poses."""
    angle = np.linalg.norm(pin.log3(np.array(a[:3, :3].T @ b[:3, :3])))
    return float(np.linalg.norm(a[:3, 3] - b[:3, 3])), float(angle)
