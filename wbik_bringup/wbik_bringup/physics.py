"""The simulated robot's body in MuJoCo, with its IMU and its true pose as topics."""

import math

import numpy as np
from geometry_msgs.msg import PoseStamped, Quaternion, Vector3
from rclpy.time import Time
from sensor_msgs.msg import Imu

from wbik_core.arrays import Array
from wbik_core.collision.obstacles import PointCloud
from wbik_core.config.build import build_obstacle
from wbik_core.config.parameter import flag, number, positive, text
from wbik_core.config.schema import Config
from wbik_core.control.settings import BaseSettings, ControlSettings
from wbik_core.control.world import World
from wbik_core.model.robot import Robot
from wbik_core.sim.simulation import Simulation
from wbik_ros.messages import pose_message
from wbik_ros.parameters import ConfiguredNode

SCHEMA = {
    "physics.enabled": flag(False, "Simulate in MuJoCo, under position servos, in place of the lag."),
    "physics.stiffness": positive(None, "Of the servos, in Nm/rad; else the config's servo.stiffness, or by the mass."),
    "physics.damping": number(None, "Of the servos, in Nm s/rad; else the config's, or stiffness / 50.", 0),
    "physics.mass_error": number(None, "Each link's mass is off by a random share of up to this.", 0, 0.9),
    "physics.friction": number(None, "The coefficient of every contact.", 0, 10),
    "physics.imu_link": text(None, "The link that carries the IMU; the root link if left out."),
}
SETTLING = 1.0  # seconds that are simulated before the first reading
LONGEST_STEP = 0.05  # seconds: after a longer hold-up the simulation falls behind the clock, so that it can go on
IMU_PERIOD, POSE_PERIOD = 0.004, 0.05
FALLEN_TILT, FALLEN_HEIGHT = 1.4, 0.3  # radians, and a share of the height at which it stood


class PhysicalBody:
    """A robot that stands on the ground among its config's obstacles. One with no feet is held by its base."""

    def __init__(self, node: ConfiguredNode, setup: Config, robot: Robot, joints: Array) -> None:
        base = BaseSettings(feet=setup["base.feet"] or (), sole_offset=setup["base.sole_offset"] or (0.0, 0.0, 0.0))
        robot = robot.replace(base="fixed") if robot.base == "floating" and not base.feet else robot
        q = World(robot, ControlSettings(base=base), None).stand(joints)
        obstacles = {name: build_obstacle(setup, name) for name in setup.names("obstacles")}
        obstacles = {name: each for name, each in obstacles.items() if not isinstance(each, PointCloud)}
        options = {name: value for name, value in node.config.under("physics").items() if name != "enabled"}
        options = _configured_gains(setup, robot) | options
        self._node, self._simulation = node, Simulation(robot, q, obstacles=obstacles, **options)
        for warning in self._simulation.warnings:
            node.get_logger().warning(warning)
        self._simulation.step(joints, SETTLING)
        self._target, self._height, self._fallen = np.zeros(3), self.pose[2, 3], False  # a planar base's set point
        self._imu, self._pose = Imu(), PoseStamped()
        self._imu.header.frame_id = options.get("imu_link") or robot.root_link
        self._pose.header.frame_id, self._imu_due, self._pose_due = setup["world_frame"], -math.inf, -math.inf
        self._imus = node.create_publisher(Imu, "imu", 10)
        self._poses = node.create_publisher(PoseStamped, "~/pose", 10)

    @property
    def pose(self) -> Array:
        """The root link's 4x4 pose in the world."""
        robot = self._simulation.robot
        return robot.frame_pose(self._simulation.q, robot.root_link)

    def step(self, commands: Array, twist: Array, seconds: float) -> Array:
        """Simulate, and return the joints' positions. A planar base follows the `twist`, which is in its own axes."""
        simulation, seconds, yaw = self._simulation, min(seconds, LONGEST_STEP), self._target[2]
        if planar := simulation.robot.base == "planar":
            forward = complex(*twist[:2]) * complex(math.cos(yaw), math.sin(yaw))
            self._target += seconds * np.array([forward.real, forward.imag, twist[5]])
        simulation.step(commands, seconds, base=self._target if planar else None)
        return simulation.q[simulation.robot.joint_start :]

    def publish(self, time: int) -> None:
        """Publish what is due at this time, in nanoseconds."""
        simulation = self._simulation
        if simulation.time >= self._imu_due:
            reading, message, self._imu_due = simulation.imu(), self._imu, simulation.time + IMU_PERIOD - 1e-6
            message.header.stamp = Time(nanoseconds=time).to_msg()
            message.orientation = Quaternion(**dict(zip("xyzw", reading.orientation.tolist(), strict=True)))
            message.angular_velocity, message.linear_acceleration = (
                Vector3(**dict(zip("xyz", vector.tolist(), strict=True))) for vector in reading[1:]
            )
            self._imus.publish(message)
        if simulation.time >= self._pose_due:
            pose, self._pose_due = self.pose, simulation.time + POSE_PERIOD
            self._pose.header.stamp, self._pose.pose = Time(nanoseconds=time).to_msg(), pose_message(pose)
            self._poses.publish(self._pose)
            if not self._fallen and has_fallen(pose, self._height):
                self._fallen = True
                self._node.get_logger().error("the robot has fallen")


def _configured_gains(setup: Config, robot: Robot) -> dict[str, list[float]]:
    """Each joint's stiffness and damping, if the controller's config gives its servos."""
    if setup["servo.stiffness"] is None:
        return {}
    named = setup.under("servo.joints")
    return {
        gain: [named.get(f"{joint}.{gain}", setup[f"servo.{gain}"] or 0.0) for joint in robot.joint_names]
        for gain in ("stiffness", "damping")
    }


def has_fallen(pose: Array, standing_height: float) -> bool:
    """Whether a root link at this 4x4 pose is far lower than it stood, or lies flat."""
    return bool(pose[2, 3] < FALLEN_HEIGHT * standing_height - 1e-6 or pose[2, 2] < math.cos(FALLEN_TILT))
