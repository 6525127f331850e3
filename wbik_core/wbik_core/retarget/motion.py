"""A robot's motion, and reading the files that hold one."""

import io
import math
import zipfile
import zlib
from dataclasses import dataclass
from numbers import Real
from pathlib import Path

import numpy as np

from wbik_core.arrays import Array
from wbik_core.errors import InputError
from wbik_core.files import PathLike

FORMAT_VERSION = 1
MAX_FILE_BYTES = 2**30


@dataclass
class Motion:
    """Configurations of a robot with a floating base, at a steady rate.

    Attributes:
        fps: Frames a second.
        joint_names: The robot's joints, in the URDF's order. Empty if the file did not name them.
        q: (frames, 7 + joints): `x y z qx qy qz qw`, then the joints.
        human_positions: (frames, bodies, 3): the human that it follows, scaled, in the robot's world.
        human_parents: (bodies,): each body's parent, or -1.
        human_names: Each body's name.
    """

    fps: float
    joint_names: list[str]
    q: Array
    human_positions: Array | None = None
    human_parents: Array | None = None
    human_names: list[str] | None = None


def load_motion(path: PathLike, *, fps: float = 30.0) -> Motion:
    """Read an NPZ that wbik wrote, or a CSV, which has no names and is taken to run at `fps`."""
    suffix = Path(path).suffix.lower()
    if suffix not in (".npz", ".csv"):
        raise InputError(f"{path}: a motion is read from .npz or .csv; a pickle never is, since it could run code")
    motion = _from_arrays(read_arrays(path), path) if suffix == ".npz" else Motion(fps, [], _read_table(path))
    q, motion.fps = motion.q, checked_rate(motion.fps, f"the frame rate of {path}")
    if (
        q.ndim != 2
        or not len(q)
        or q.shape[1] < 7
        or (motion.joint_names and q.shape[1] != 7 + len(motion.joint_names))
    ):
        raise InputError(f"{path} must hold frames of x y z qx qy qz qw and then the joints, not shape {q.shape}")
    good = np.isfinite(q).all(axis=1) & (np.abs(np.linalg.norm(q[:, 3:7], axis=1) - 1) < 0.01)
    if not good.all():
        raise InputError(f"{path}: frame {np.argmin(good)} is not finite, or its quaternion's length is not 1")
    return motion


def checked_rate(fps: object, what: str) -> float:
    if not (isinstance(fps, Real) and 1 <= float(fps) <= 10_000):
        raise InputError(f"{what} must be from 1 to 10000 frames a second, not {fps!r}")
    return float(fps)


def read_text(path: PathLike) -> str:
    try:
        _check_size(path, Path(path).stat().st_size)
        return Path(path).read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeError as error:
        raise InputError(f"{path} is not UTF-8 text") from error


def read_arrays(path: PathLike) -> dict[str, Array]:
    """The arrays of an NPZ, by their names in lower case. Those of pickled objects are left out, unread."""
    arrays = {}
    try:
        with zipfile.ZipFile(path) as archive:
            _check_size(path, sum(entry.file_size for entry in archive.infolist()))
            for name in archive.namelist():
                data = archive.read(name)
                if name.endswith(".npy") and b"'|O'" not in data.partition(b"\n")[0]:
                    arrays[name[:-4].lower()] = np.load(io.BytesIO(data), allow_pickle=False)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except (zipfile.BadZipFile, zlib.error, ValueError, EOFError, MemoryError) as error:
        raise InputError(f"{path} is not an NPZ file of plain arrays: {error}") from error
    return arrays


def _check_size(path: PathLike, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise InputError(f"{path} holds more than {MAX_FILE_BYTES >> 20} MiB")


def _read_table(path: PathLike) -> Array:
    lines = [line for line in read_text(path).splitlines() if line.strip(" \t,")]
    try:
        return np.loadtxt(lines, delimiter=",", quotechar='"', ndmin=2) if lines else np.zeros((0, 0))
    except ValueError as error:
        raise InputError(f"{path} must be numbers between commas, with no header: {error}") from error


def _from_arrays(arrays: dict[str, Array], path: PathLike) -> Motion:
    if not np.array_equal(arrays.get("format_version", math.nan), FORMAT_VERSION):
        raise InputError(f"{path} is not a robot motion of format_version {FORMAT_VERSION}, as `wbik retarget` writes")
    try:
        motion = Motion(float(arrays["fps"]), list(map(str, arrays["joint_names"])), arrays["q"].astype(float))
        if "human_positions" in arrays:
            positions, parents = arrays["human_positions"].astype(float), arrays["human_parents"].astype(int)
            names = list(map(str, arrays["human_names"]))
            fits = positions.shape == (len(motion.q), len(names), 3) and parents.shape == (len(names),)
            if not (fits and np.isfinite(positions).all() and ((parents >= -1) & (parents < len(names))).all()):
                raise ValueError("the human does not match the frames")
            motion.human_positions, motion.human_parents, motion.human_names = positions, parents, names
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} lacks an array, or has a bad one: {error}") from error
    return motion
