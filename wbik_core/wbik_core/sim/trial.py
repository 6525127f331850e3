"""Play a motion in physics, with no feedback but the servos', and measure how the robot follows it."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from wbik_core.arrays import Array
from wbik_core.collision.obstacles import Mesh, Obstacle
from wbik_core.errors import InputError
from wbik_core.files import PathLike
from wbik_core.model.robot import Robot
from wbik_core.motion.derivatives import pose_matrices, velocities
from wbik_core.motion.motion import Motion, for_robot, load_motion
from wbik_core.sim.report import FIGURES, SimulationReport
from wbik_core.sim.settings import effort_limits
from wbik_core.sim.simulation import ContactForce, Simulation
from wbik_core.transforms import quaternion_of

SETTLE, HOLD = 0.5, 2.0  # seconds at the first set points, and at the last
FALLEN_TILT, FALLEN_DROP = 0.7, 0.4  # rad from the motion's tilt; the share of its greatest height that the base is low
LOADED = 0.05  # weights on a link, above which its sliding counts as slip
LEAST_PATH = 1.0  # metres that are added to the path's length, for the drift
MOVING = 0.2  # m/s of the base
MAX_SECONDS = 3600.0
TERRAIN_TOLERANCE = 0.005  # metres


def simulate_motion(
    motion: Motion | PathLike,
    robot: Robot,
    *,
    obstacles: Mapping[str, Obstacle] | None = None,
    object_mass: float = 1.0,
    hold: float = HOLD,
    watch: Callable[[Simulation], None] | None = None,
    **options: Any,
) -> SimulationReport:
    """Play a motion's `commands`, or else its joints, in MuJoCo. The robot starts at rest in the first frame.

    Args:
        motion: A `Motion`, or the path of its NPZ or CSV. Its terrain is simulated, and its object is free.
        robot: A fixed base stays at the origin, and a planar one follows the motion's x, y and yaw.
        obstacles: More of them, as for `Simulation`.
        object_mass: Of the motion's object, in kg.
        hold: Seconds for which the robot must stay up after the last frame.
        watch: Called at each frame, to draw or to push the robot.
        options: For `Simulation`. The servos are by default those that the motion's commands are for.
    """
    motion = for_robot(motion if isinstance(motion, Motion) else load_motion(motion), robot)
    if not (isinstance(hold, Real) and 0 <= hold + len(motion.q) / motion.fps <= MAX_SECONDS and hold >= 0):
        raise InputError(f"the hold cannot be negative, and with the motion it may last {MAX_SECONDS:g} s")
    if motion.servo is not None and options.get("stiffness") is None and options.get("damping") is None:
        options["stiffness"], options["damping"] = motion.servo
    frames = np.minimum(np.arange(len(motion.q) + round(hold * motion.fps)), len(motion.q) - 1)
    commands, poses = motion.q[:, 7:] if motion.commands is None else motion.commands, pose_matrices(motion.q)
    bases = np.column_stack([poses[:, :2, 3], np.unwrap(np.arctan2(poses[:, 1, 0], poses[:, 0, 0]))])
    start = np.r_[{"floating": motion.q[0, :7], "planar": bases[0], "fixed": ()}[robot.base], motion.q[0, 7:]]
    simulation = Simulation(robot, start, obstacles={**_scene(motion, object_mass), **(obstacles or {})}, **options)
    recorder = _Recorder(simulation, motion, poses)
    simulation.step(commands[0], SETTLE, ramp=True)
    for count, frame in enumerate(frames):
        base = bases[frame] if robot.base == "planar" else None
        simulation.step(commands[frame], (count > 0) / motion.fps, base=base, ramp=True)
        if watch:
            watch(simulation)
        if recorder.add(frame):
            return recorder.report(count / motion.fps)
    return recorder.report(None)


def _scene(motion: Motion, object_mass: float) -> dict[str, Obstacle]:
    scene: dict[str, Obstacle] = {}
    if motion.terrain:
        scene["terrain"] = Mesh(*motion.terrain, tolerance=TERRAIN_TOLERANCE)
    if motion.object_mesh and motion.object_poses is not None:
        if not object_mass:
            raise InputError("the object's mass must be above zero")
        scene["object"] = Mesh(*motion.object_mesh, pose=motion.object_poses[0], mass=object_mass)
    return scene


class _Recorder:
    """Compares a simulation with the motion that it plays, frame by frame."""

    def __init__(self, simulation: Simulation, motion: Motion, poses: Array) -> None:
        self._simulation, self._motion, self._poses, self._robot = simulation, motion, poses, simulation.robot
        steps = np.linalg.norm(np.diff(motion.q[:, :3], axis=0), axis=1)
        self._travelled, self._efforts = np.r_[0.0, np.cumsum(steps)], effort_limits(self._robot)
        self._height = (motion.q[:, 2] - min(0.0, motion.q[:, 2].min())).max()
        self._slips: dict[str, Array] = {}  # of each loaded link, since it was last unloaded
        self._saturated = np.zeros(len(self._efforts))  # seconds
        self._rows: list[dict[str, tuple[float, str]]] = []
        self._q, self._torques, self._objects = list[Array](), list[Array](), list[Array]()

    def add(self, frame: int) -> bool:
        """Measure the present state against a frame. Returns whether the robot has fallen."""
        simulation, robot, motion, planned = self._simulation, self._robot, self._motion, self._poses[frame]
        q, torques, names = simulation.q, simulation.torques, robot.joint_names
        base, joints, shares = (
            robot.frame_pose(q, robot.root_link),
            q[robot.joint_start :],
            abs(torques / self._efforts),
        )
        self._saturated = (self._saturated + 1 / motion.fps) * (shares > 0.999)
        error = (base - planned)[:3, 3] * {"floating": (1, 1, 1), "planar": (1, 1, 0), "fixed": (0, 0, 0)}[robot.base]
        tilt = float(np.arccos(np.clip(base[2, :3] @ planned[2, :3], -1, 1))) * (robot.base == "floating")
        distance, row = float(np.linalg.norm(error)), dict.fromkeys(FIGURES, (0.0, ""))
        row |= {
            "joint_error": _worst(names, np.abs(joints - motion.q[frame, 7:])),
            "base_error": (distance, ""),
            "base_drift": (distance / (LEAST_PATH + self._travelled[frame]), ""),
            "tilt_error": (tilt, ""),
            "slip": self._slip(),
            "torque_share": _worst(names, shares),
            "saturation": _worst(names, self._saturated),
        }
        if motion.object_mesh and motion.object_poses is not None:
            pose = simulation.object_pose("object")
            self._objects.append(np.r_[pose[:3, 3], quaternion_of(pose)])
            offset = pose[:3, 3] - motion.object_poses[frame, :3]  # it may stay where it is, or drift with the robot
            row["object_error"] = float(min(np.linalg.norm(offset), np.linalg.norm(offset - error))), ""
        self._rows.append(row)
        self._q.append(np.r_[base[:3, 3], quaternion_of(base), joints])
        self._torques.append(torques)
        return tilt > FALLEN_TILT or -error[2] > FALLEN_DROP * self._height

    def _slip(self) -> tuple[float, str]:
        """The link that has slid furthest under load. Its stillest point counts, so that it may roll and pivot."""
        touches, simulation = dict[str, list[ContactForce]](), self._simulation
        for contact in simulation.contacts():
            if not simulation.obstacles[contact.obstacle].mass:
                touches.setdefault(contact.link, []).append(contact)
        self._slips = {
            link: self._slips.get(link, 0.0) + min(own, key=lambda each: each.slip_speed).sliding / self._motion.fps
            for link, own in touches.items()
            if sum(np.linalg.norm(each.force) for each in own) > LOADED * 9.81 * self._robot.mass
        }
        return _worst(list(self._slips), np.array([np.linalg.norm(slip) for slip in self._slips.values()]))

    def report(self, fell_at: float | None) -> SimulationReport:
        motion, rows = self._motion, self._rows
        scene = {name: getattr(motion, name) for name in ("terrain", "object_mesh", "object_scale", "scene_transform")}
        played = Motion(motion.fps, motion.joint_names, np.array(self._q), **scene)
        played = replace(played, object_poses=np.array(self._objects)) if self._objects else played
        figures = {name: np.array([row[name][0] for row in rows]) for name in FIGURES}
        causes = {name: [row[name][1] for row in rows] for name in FIGURES}
        return SimulationReport(played, figures, causes, np.array(self._torques), fell_at, self._notes())

    def _notes(self) -> list[str]:
        motion, robot, simulation = self._motion, self._robot, self._simulation
        gains = np.median(simulation.settings.servos(robot)[:2], axis=1) if robot.joint_names else np.zeros(2)
        source = "joint positions" if motion.commands is None else "commands"
        notes = [f"its {source} went to servos of {gains[0]:g} Nm/rad and {gains[1]:g} Nm s/rad"]
        if motion.commands is not None and motion.servo is not None and not np.allclose(motion.servo, gains):
            notes.append(f"the commands were made for {motion.servo[0]:g} Nm/rad and {motion.servo[1]:g} Nm s/rad")
        speeds = np.linalg.norm(velocities(motion.q, motion.fps)[[0, -1], :3], axis=1) * (robot.base != "fixed")
        for word, speed in zip(("starts", "ends"), speeds, strict=True):
            notes += [f"the motion {word} at {speed:.1f} m/s, and the robot {word} at rest"] * bool(speed > MOVING)
        if missing := simulation.warnings:
            notes.append(missing[0] + f", as do {len(missing) - 1} more" * (len(missing) > 1))
        return notes


def _worst(names: list[str], values: Array) -> tuple[float, str]:
    return (float(values.max()), names[int(values.argmax())]) if values.any() else (0.0, "")
