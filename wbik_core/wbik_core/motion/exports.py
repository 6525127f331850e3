"""Write a motion in the formats that training code and ROS read."""

import pickle
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from wbik_core.arrays import Array
from wbik_core.errors import InputError
from wbik_core.files import PathLike, replacing
from wbik_core.model.robot import Robot
from wbik_core.motion.bag import write_bag
from wbik_core.motion.controllers import Controllers, controller_joints
from wbik_core.motion.derivatives import resampled
from wbik_core.motion.motion import Motion, checked_motion, checked_rate, for_robot
from wbik_core.motion.trainers import TRAINERS, TRAINING_FPS, gmr_bodies

# Each format's suffix.
FORMATS = {name: name for name in ("csv", "pkl", "npz", "rosbag")} | {name: f"{name}.npz" for name in TRAINERS}


def format_of(path: PathLike) -> str:
    """The format that a path names. Raises if it cannot be written there."""
    lower = Path(path).name.lower().replace(".pickle", ".pkl")
    name = next((name for name in reversed(FORMATS) if lower.endswith(f".{FORMATS[name]}")), None)
    if name is None:
        *others, last = FORMATS.values()
        raise InputError(f"{path} must end in .{', .'.join(others)} or .{last}")
    if not Path(path).parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {Path(path).parent}")
    if Path(path).exists() and Path(path).is_dir() != (name == "rosbag" and _is_our_bag(Path(path))):
        raise InputError(f"cannot write {path}: something else of that name is there")
    return name


def save_motion(
    motion: Motion,
    path: PathLike,
    *,
    robot: Robot | None = None,
    fps: float | None = None,
    controllers: Controllers | None = None,
    contacts: Array | None = None,
    root_link: str = "base_link",
) -> None:
    """Write a motion in the format that the path's suffix names, one of `FORMATS`.

    Args:
        robot: The trainers' formats need it. It also gives a pickle its bodies, and a bag its limits and controllers.
        fps: The rate to resample to. By default it is 50 for a trainer's NPZ, and else the motion's own.
        controllers: For a bag: each trajectory controller's joints, or a ros2_control parameter file.
        contacts: (frames, 2), in place of `motion.foot_contacts`.
        root_link: The name of the base in a bag, if there is no robot.
    """
    name, motion = format_of(path), motion if contacts is None else replace(motion, foot_contacts=contacts)
    motion = for_robot(motion, robot) if robot else checked_motion(motion)
    rate = (TRAINING_FPS if name in TRAINERS else motion.fps) if fps is None else checked_rate(fps, "fps")
    if rate != motion.fps:
        if name == "npz":
            raise InputError(f"{path} would lose its contacts at another rate; make the motion at {rate:g} instead")
        poses = None if motion.object_poses is None else resampled(motion.object_poses, motion.fps, rate)
        motion = Motion(rate, motion.joint_names, resampled(motion.q, motion.fps, rate), object_poses=poses)
    if name in TRAINERS and not robot:
        raise InputError(f"the {name} format holds the poses of the links, so it needs the robot")
    with replacing(path) as file:
        if name == "csv":
            np.savetxt(file, motion.q, fmt="%s", delimiter=",")  # every digit, or a joint could round past its stop
        elif name == "pkl":
            file.write_bytes(_gmr_pickle(motion, robot))
        elif name == "rosbag":
            groups = controller_joints(controllers, robot, motion.joint_names)
            write_bag(motion, file, robot.root_link if robot else root_link, groups, robot.limits if robot else None)
            if Path(path).exists():  # a folder can replace only an empty one
                Path(path).rename(file.with_name(f"{file.name}.old"))
        else:
            arrays = TRAINERS[name](motion, robot) if robot and name in TRAINERS else motion.to_arrays()
            with file.open("wb") as stream:
                np.savez(stream, **arrays)


def _gmr_pickle(motion: Motion, robot: Robot | None) -> bytes:
    q, bodies = motion.q, gmr_bodies(motion, robot) if robot else {"local_body_pos": None, "link_body_list": None}
    content = {"fps": motion.fps, "root_pos": q[:, :3], "root_rot": q[:, 3:7], "dof_pos": q[:, 7:], **bodies}
    content = {key: _Portable(value) if isinstance(value, np.ndarray) else value for key, value in content.items()}
    return pickle.dumps(content, protocol=4)


class _Portable:
    """Pickles an array as a call of `numpy.array`. NumPy 2's own pickles do not load in NumPy 1."""

    def __init__(self, array: Any) -> None:
        self.array = array

    def __reduce__(self) -> tuple[Any, ...]:
        return np.array, (self.array.tolist(), self.array.dtype.name)


def _is_our_bag(folder: Path) -> bool:
    return folder.is_dir() and {file.name for file in folder.iterdir()} <= {"metadata.yaml", f"{folder.name}.mcap"}
