"""Write a motion in the formats that training code and ROS read."""

import pickle
from pathlib import Path
from typing import Any

import numpy as np

from wbik_core.arrays import Array
from wbik_core.errors import InputError, WbikError
from wbik_core.extras import importing
from wbik_core.files import PathLike, replacing
from wbik_core.motion.motion import Motion

FORMATS = ("csv", "pkl", "npz", "rosbag")
JOINT_TOPIC, BASE_TOPIC = "/joint_trajectory", "/base_trajectory"


def format_of(path: PathLike) -> str:
    """The format that a path names. Raises if it cannot be written there."""
    name = Path(path).suffix.lower()[1:].replace("pickle", "pkl")
    if name not in FORMATS:
        raise InputError(f"{path} must end in .{', .'.join(FORMATS[:-1])} or .{FORMATS[-1]}")
    if not Path(path).parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {Path(path).parent}")
    if Path(path).exists() and Path(path).is_dir() != (name == "rosbag" and _is_our_bag(Path(path))):
        raise InputError(f"cannot write {path}: something else of that name is there")
    return name


def save_motion(motion: Motion, path: PathLike, *, contacts: Array | None = None, root_link: str = "base_link") -> None:
    """Write a .csv, a .pkl as GMR's, an .npz, or a .rosbag, which is a ROS 2 bag's folder."""
    name, q = format_of(path), motion.q
    if not np.isfinite(q).all():
        raise InputError("the motion is not finite")
    with replacing(path) as file:
        if name == "csv":
            np.savetxt(file, q, fmt="%s", delimiter=",")  # every digit, or a joint at its stop could round past it
        elif name == "pkl":
            content: dict[str, Any] = {
                "fps": motion.fps,
                "root_pos": q[:, :3],
                "root_rot": q[:, 3:7],
                "dof_pos": q[:, 7:],
            }
            content = {key: _Portable(value) if np.ndim(value) else value for key, value in content.items()}
            file.write_bytes(pickle.dumps({**content, "local_body_pos": None, "link_body_list": None}, protocol=4))
        elif name == "npz":
            arrays: dict[str, Any] = motion.to_arrays() | ({} if contacts is None else {"contacts": contacts})
            with file.open("wb") as stream:
                np.savez(stream, **arrays)
        else:
            _write_bag(motion, file, root_link)
            if Path(path).exists():  # a folder can replace only an empty one
                Path(path).rename(file.with_name(f"{file.name}.old"))


class _Portable:
    """Pickles an array as a call of `numpy.array`. NumPy 2's own pickles do not load in NumPy 1."""

    def __init__(self, array: Any) -> None:
        self.array = array

    def __reduce__(self) -> tuple[Any, ...]:
        return np.array, (self.array.tolist(),)


def _is_our_bag(folder: Path) -> bool:
    return folder.is_dir() and {file.name for file in folder.iterdir()} <= {"metadata.yaml", f"{folder.name}.mcap"}


def _write_bag(motion: Motion, folder: Path, root_link: str) -> None:
    """The joints as one JointTrajectory, and the base as one MultiDOFJointTrajectory. Both start on receipt."""
    with importing("bags"):
        from rosbags.rosbag2 import StoragePlugin, Writer, WriterError
        from rosbags.typesys import Stores, get_typestore
    store = get_typestore(Stores.ROS2_JAZZY)

    def make(name: str, *fields: Any) -> Any:
        package, kind = name.split("/")
        return store.types[f"{package}/msg/{kind}"](*fields)

    q, none = motion.q, np.zeros(0)
    speeds = np.zeros_like(q[:, 7:])  # a trajectory controller refuses one that does not end at rest
    speeds[1:-1] = (q[2:, 7:] - q[:-2, 7:]) * motion.fps / 2
    joints, base = [], []
    for frame, (row, speed) in enumerate(zip(q, speeds, strict=True)):
        since = make("builtin_interfaces/Duration", *divmod(round(frame * 1e9 / motion.fps), 10**9))
        joints.append(make("trajectory_msgs/JointTrajectoryPoint", row[7:].copy(), speed, none, none, since))
        pose = make("geometry_msgs/Vector3", *row[:3]), make("geometry_msgs/Quaternion", *row[3:7])
        base.append(
            make(
                "trajectory_msgs/MultiDOFJointTrajectoryPoint", [make("geometry_msgs/Transform", *pose)], [], [], since
            )
        )
    header = make("std_msgs/Header", make("builtin_interfaces/Time", 0, 0), "world")
    messages = {
        JOINT_TOPIC: make("trajectory_msgs/JointTrajectory", header, motion.joint_names, joints),
        BASE_TOPIC: make("trajectory_msgs/MultiDOFJointTrajectory", header, [root_link], base),
    }
    try:
        with Writer(folder, version=8, storage_plugin=StoragePlugin.MCAP) as writer:
            for topic, message in messages.items():
                connection = writer.add_connection(topic, message.__msgtype__, typestore=store)
                writer.write(connection, 0, store.serialize_cdr(message, message.__msgtype__))
    except WriterError as error:
        raise WbikError(f"cannot write the bag: {error}") from error
