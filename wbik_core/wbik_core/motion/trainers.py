"""A motion as the arrays that the loaders of BeyondMimic, mjlab, Holosoma and GMR read."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from wbik_core.arrays import Array
from wbik_core.extras import importing
from wbik_core.model.elements import Joint
from wbik_core.model.robot import Robot
from wbik_core.motion.derivatives import velocities
from wbik_core.motion.link_states import joint_states, link_states
from wbik_core.motion.motion import Motion

TRAINING_FPS = 50.0  # their policies' rate. They step one frame at a time, whatever the file's `fps` says.


def beyondmimic_arrays(motion: Motion, robot: Robot) -> dict[str, Any]:
    """For Isaac Lab, which merges fixed links, and takes linear velocities at the centres of mass.

    It orders the tree breadth first, and siblings by the names of their joints.
    """
    below: dict[int, list[Joint]] = {}
    for joint in sorted(_movable(robot), key=lambda joint: joint.name):
        below.setdefault(robot.frame(joint.parent).body, []).append(joint)
    joints = list(below.get(robot.frame(robot.root_link).body, []))
    for joint in joints:
        joints += below.get(robot.frame(joint.child).body, [])
    floating, centers = robot.replace(base="floating"), {}
    for link in (robot.root_link, *(joint.child for joint in joints)):
        body, offset = floating.frame(link)
        centers[link] = (floating.tree.bodies["center"][body] - offset[:3, 3]) @ offset[:3, :3]
    return _arrays(motion, robot, joints, centers, np.float32)


def mjlab_arrays(motion: Motion, robot: Robot) -> dict[str, Any]:
    """For mjlab, which has MuJoCo's depth-first order, and takes linear velocities at the bodies' origins.

    The bodies are an MJCF's own, or those that MuJoCo leaves of a URDF once it has merged the fixed links.
    """
    joints = _movable(robot)
    links = [robot.root_link, *(joint.child for joint in joints)]
    if robot.path and robot.description.source_urdf is None:
        with importing("mjcf"):
            import mujoco
        model = mujoco.MjModel.from_xml_path(str(robot.path))
        names = [model.body(index).name or f"body_{index}" for index in range(1, model.nbody)]
        links = [name for name in names if name in robot.description.links]
    return _arrays(motion, robot, joints, dict.fromkeys(links, np.zeros(3)), np.float32)


def holosoma_arrays(motion: Motion, robot: Robot) -> dict[str, Any]:
    """For Holosoma, which looks joints and bodies up by name, and takes linear velocities at the centres of mass.

    The joints follow the base as in MuJoCo's `qpos` and `qvel`, and the first body is the world.
    """
    links = [robot.root_link, *(joint.child for joint in robot.description.descending)]
    centers = {link: robot.description.links[link].center for link in links}
    arrays = _arrays(motion, robot, _movable(robot), centers, np.float64)
    twist, rotation = velocities(motion.q[:, :7], motion.fps), Rotation.from_quat(motion.q[:, 3:7])
    arrays["joint_pos"] = np.hstack([motion.q[:, :3], _wxyz(rotation), arrays["joint_pos"]])
    arrays["joint_vel"] = np.hstack([twist[:, :3], rotation.inv().apply(twist[:, 3:]), arrays["joint_vel"]])
    if "world" not in links:
        arrays["body_names"] = ["world", *links]
        for key in ("body_pos_w", "body_quat_w", "body_lin_vel_w", "body_ang_vel_w"):
            arrays[key] = np.insert(arrays[key], 0, (1, 0, 0, 0) if key == "body_quat_w" else 0, axis=1)
    if (poses := motion.object_poses) is not None:
        twist = velocities(poses, motion.fps)
        arrays |= {"object_pos_w": poses[:, :3], "object_quat_w": _wxyz(Rotation.from_quat(poses[:, 3:]))}
        arrays |= {"object_lin_vel_w": twist[:, :3], "object_ang_vel_w": twist[:, 3:]}
    return arrays


def gmr_bodies(motion: Motion, robot: Robot) -> dict[str, Any]:
    """The entries of GMR's pickle that give every link's position in the root link's frame."""
    q = np.hstack([np.tile(np.eye(7)[6], (len(motion.q), 1)), motion.q[:, 7:]])
    states = link_states(robot, q, np.zeros_like(q[:, 1:]))
    positions = np.stack([state.position for state in states.values()], axis=1)
    return {"local_body_pos": positions.astype(np.float32), "link_body_list": list(states)}


TRAINERS: dict[str, Callable[[Motion, Robot], dict[str, Any]]] = {
    "beyondmimic": beyondmimic_arrays,
    "mjlab": mjlab_arrays,
    "holosoma": holosoma_arrays,
}


def _movable(robot: Robot) -> list[Joint]:
    """Depth first. A mimic joint is an ordinary joint in a simulator."""
    return [joint for joint in robot.description.descending if joint.type != "fixed"]


def _arrays(
    motion: Motion, robot: Robot, joints: list[Joint], points: Mapping[str, Array], dtype: type
) -> dict[str, Any]:
    """The keys that all three share. `points` has each body, and where in it the linear velocity is taken."""
    velocity = velocities(motion.q, motion.fps)
    states = link_states(robot, motion.q, velocity)
    pairs = [joint_states(robot, joint.name, motion.q, velocity) for joint in joints]
    of_joints: Array = np.reshape(pairs, (-1, 2, len(velocity)))
    columns: dict[str, Any] = {
        "joint_pos": of_joints[:, 0],
        "joint_vel": of_joints[:, 1],
        "body_pos_w": [states[link].position for link in points],
        "body_quat_w": [_wxyz(states[link].rotation) for link in points],
        "body_lin_vel_w": [states[link].velocity_at(point) for link, point in points.items()],
        "body_ang_vel_w": [states[link].angular for link in points],
    }
    arrays: dict[str, Array] = {key: np.swapaxes(rows, 0, 1).astype(dtype, "C") for key, rows in columns.items()}
    rate = [int(motion.fps) if motion.fps.is_integer() else motion.fps]
    return {"fps": rate, **arrays, "joint_names": [joint.name for joint in joints], "body_names": list(points)}


def _wxyz(rotations: Rotation) -> Array:
    """(frames, 4) with the scalar first, and no change of sign from one frame to the next."""
    quaternions = rotations.as_quat()[:, [3, 0, 1, 2]]
    flips = np.r_[quaternions[0, 0], np.sum(quaternions[1:] * quaternions[:-1], axis=1)] < 0
    return np.asarray(quaternions * np.cumprod(np.where(flips, -1, 1))[:, None])
