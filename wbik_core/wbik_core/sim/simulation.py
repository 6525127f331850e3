"""A robot under position servos in MuJoCo."""

from collections import deque
from collections.abc import Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from wbik_core.arrays import Array
from wbik_core.collision.obstacles import Ground, Obstacle
from wbik_core.errors import InputError, UnknownNameError, WbikError
from wbik_core.extras import importing
from wbik_core.model.robot import Robot
from wbik_core.sim.settings import SimulationSettings
from wbik_core.transforms import as_vector, make_pose, quaternion_of

MAX_STEP = 3600.0  # seconds


class ImuReading(NamedTuple):
    """What an ideal IMU reads, as in `sensor_msgs/Imu`."""

    orientation: Array  # xyzw, in the world
    angular_velocity: Array  # in the IMU's axes
    linear_acceleration: Array  # in the IMU's axes; at rest it is 9.81 upwards


class ContactForce(NamedTuple):
    """A point at which the robot touches an obstacle. Vectors are in the world."""

    link: str
    obstacle: str
    position: Array
    force: Array  # on the robot
    sliding: Array  # the robot's velocity along the surface

    @property
    def slip_speed(self) -> float:
        return float(np.linalg.norm(self.sliding))


class DivergedError(WbikError):
    """The simulation's state is no longer finite."""


class Simulation:
    """A robot in MuJoCo, with a position servo at each joint. It starts at rest, with its set points at `q`.

    Links touch obstacles with their collision geometry, a mesh as its convex hull. They do not touch one another.

    Args:
        robot: Its base may float, be fixed, or be planar and follow set points of its own.
        q: The first configuration.
        obstacles: By name. One with a `mass` is a free object, unless it is `attached_to` a link.
        ground: Add the plane z = 0, as the obstacle "ground". A base that does not float never touches it.
        visuals: Load the visual meshes, for `render`.
        settings: The fields of `SimulationSettings`, such as `stiffness=500, damping=10, delay=0.01`.

    Attributes:
        model, data: MuJoCo's own. Bodies are called `link/NAME` and `obstacle/NAME`, and joints `joint/NAME`.
        warnings: What was left out.
    """

    def __init__(
        self,
        robot: Robot,
        q: ArrayLike,
        *,
        obstacles: Mapping[str, Obstacle] | None = None,
        ground: bool = True,
        visuals: bool = False,
        **settings: Any,
    ) -> None:
        with importing("sim"):
            import mujoco

            from wbik_core.sim.mujoco_model import build_model

        self.robot, self.settings, self.warnings = robot, SimulationSettings(**settings), list[str]()
        self.obstacles: dict[str, Obstacle] = {**({"ground": Ground()} if ground else {}), **(obstacles or {})}
        self._mujoco = mujoco
        self._renderer: Any = None
        self.model = model = build_model(robot, self.obstacles, self.settings, visuals, self.warnings)
        self.data = mujoco.MjData(model)
        joints = [model.joint(f"joint/{name}") for name in robot.joint_names]
        self._positions = np.array([joint.qposadr[0] for joint in joints], int)
        self._dofs = np.array([joint.dofadr[0] for joint in joints], int)
        self._owners = [model.body(body).name.partition("/")[2] for body in model.geom_bodyid]
        self._is_robot = model.body_rootid[model.geom_bodyid] == model.body(f"link/{robot.root_link}").id
        self.reset(q)

    def reset(self, q: ArrayLike) -> None:
        """Start again at time zero, with the robot at rest at `q` and the free objects where they began."""
        robot, data, q = self.robot, self.data, self.robot.checked(q)
        self._mujoco.mj_resetData(self.model, data)
        data.qpos[: robot.joint_start] = (
            q[[0, 1, 2, 6, 3, 4, 5]] if robot.base == "floating" else q[: robot.joint_start]
        )
        for name, position in robot.joint_positions(q).items():
            data.joint(f"joint/{name}").qpos = position
        self._mujoco.mj_normalizeQuat(self.model, data.qpos)
        data.ctrl = self._set_points = np.r_[q[robot.joint_start :], q[:3] if robot.base == "planar" else ()]
        self._in_transit = deque([self._set_points] * round(self.settings.delay / self.settings.timestep))
        self._owed = 0.0  # seconds asked for and not yet simulated
        self._mujoco.mj_forward(self.model, data)

    def step(self, commands: ArrayLike, seconds: float, *, base: ArrayLike | None = None, ramp: bool = False) -> None:
        """Send one set point a joint, and simulate `seconds`.

        Args:
            base: A planar base's set point, `x y yaw`. By default it keeps its last.
            ramp: Move the set points there steadily from the last ones, as a trajectory controller does.
        """
        count, start = len(self._dofs), self._set_points
        if not (isinstance(seconds, Real) and 0 <= seconds <= MAX_STEP):
            raise InputError(f"a step must last from 0 to {MAX_STEP:g} s, not {seconds!r}")
        if base is not None and self.robot.base != "planar":
            raise InputError("only a planar base takes a set point")
        planar = start[count:] if base is None else as_vector(base, 3, "the base's set point")
        self._set_points = end = np.concatenate([as_vector(commands, count, "the commands"), planar])
        steps = max(0, round((self._owed + seconds) / self.settings.timestep))
        self._owed += seconds - steps * self.settings.timestep
        for row in np.linspace(start if ramp else end, end, steps + 1)[1:]:
            self._in_transit.append(row)
            self.data.ctrl = self._in_transit.popleft()
            self._mujoco.mj_step(self.model, self.data)
        if not (np.abs(self.data.qvel) < 1e6).all():
            raise DivergedError(f"the simulation diverged at {self.time:.3f} s; try lower gains or a shorter timestep")

    def push(self, force: ArrayLike, link: str | None = None) -> None:
        """Apply a force, in the world's axes, at a link's centre of mass until the next `push` on that link."""
        self.robot.frame(link := link or self.robot.root_link)
        self.data.body(f"link/{link}").xfrc_applied[:3] = as_vector(force, 3, "the force")

    @property
    def time(self) -> float:
        return float(self.data.time)

    @property
    def q(self) -> Array:
        """The robot's configuration."""
        base = [0, 1, 2, 4, 5, 6, 3] if self.robot.base == "floating" else range(self.robot.joint_start)
        return np.array(self.data.qpos[[*base, *self._positions]])

    @property
    def velocity(self) -> Array:
        """The base's twist in the world, then the joints' velocities."""
        velocity = np.array(self.data.qvel[[*range(self.robot.nv - len(self._dofs)), *self._dofs]])
        if self.robot.base == "floating":
            velocity[3:6] = make_pose(quaternion=self.q[3:7])[:3, :3] @ velocity[3:6]
        return velocity

    @property
    def torques(self) -> Array:
        """What each joint's servo exerts, in Nm or N."""
        return np.array(self.data.qfrc_actuator[self._dofs])

    @property
    def tilt(self) -> float:
        """The angle between the root link's z and the world's."""
        return float(np.arccos(np.clip(self.data.body(f"link/{self.robot.root_link}").xmat[8], -1, 1)))

    def imu(self) -> ImuReading:
        site, twist, mujoco = self.data.site("imu"), np.zeros(6), self._mujoco
        mujoco.mj_objectVelocity(self.model, self.data, mujoco.mjtObj.mjOBJ_SITE, site.id, twist, 1)
        return ImuReading(quaternion_of(site.xmat.reshape(3, 3)), twist[:3], np.array(self.data.sensordata[:3]))

    def object_pose(self, name: str) -> Array:
        """An obstacle's 4x4 pose in the world."""
        if name not in self.obstacles:
            raise UnknownNameError("obstacle", name, self.obstacles)
        body = self.data.body(f"obstacle/{name}")
        return make_pose(body.xpos, np.roll(body.xquat, -1))

    def contacts(self) -> list[ContactForce]:
        """The points at which an obstacle pushes on the robot. A held obstacle counts as a link, under its own name."""
        found, wrench, data = [], np.zeros(6), self.data
        for index, (geoms, position, frame) in enumerate(
            zip(data.contact.geom, data.contact.pos, data.contact.frame, strict=True)
        ):
            self._mujoco.mj_contactForce(self.model, data, index, wrench)
            if wrench[0] > 0 and self._is_robot[geoms].any():
                sign, axes = (1 if self._is_robot[geoms[1]] else -1), frame.reshape(3, 3)
                other, own = geoms[::sign]
                sliding = axes[1:] @ (self._point_velocity(own, position) - self._point_velocity(other, position))
                force, sliding = sign * wrench[:3] @ axes, sliding @ axes[1:]
                found.append(ContactForce(self._owners[own], self._owners[other], position.copy(), force, sliding))
        return found

    def _point_velocity(self, geom: int, point: Array) -> Array:
        body = self.model.geom_bodyid[geom]
        (a, b, c, *linear), (x, y, z) = (
            self.data.cvel[body],
            point - self.data.subtree_com[self.model.body_rootid[body]],
        )
        return np.add(linear, (b * z - c * y, c * x - a * z, a * y - b * x))

    def render(
        self, width: int = 480, height: int = 360, *, azimuth: float = 140.0, distance: float | None = None
    ) -> Array:
        """A (height, width, 3) picture of bytes, centred on the robot. With no display, set MUJOCO_GL=egl."""
        mujoco, view = self._mujoco, self.model.vis.global_
        if self._renderer is None or (view.offwidth, view.offheight) != (width, height):
            view.offwidth, view.offheight = width, height
            self._renderer = mujoco.Renderer(self.model, height, width)
        camera, points = mujoco.MjvCamera(), self.data.geom_xpos[self._is_robot]
        camera.lookat = self.data.body(f"link/{self.robot.root_link}").subtree_com
        camera.distance = distance or 2.2 * max(1.0, np.ptp(points, axis=0).max())
        camera.azimuth, camera.elevation = azimuth, -12
        self._renderer.update_scene(self.data, camera)
        return np.asarray(self._renderer.render())
