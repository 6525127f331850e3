"""A robot's motion, and reading the files that hold one."""

import io
import math
import re
import zipfile
import zlib
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from wbik_core.arrays import Array
from wbik_core.errors import InputError
from wbik_core.files import PathLike
from wbik_core.model.robot import Robot
from wbik_core.motion.contacts import Contact, contacts_from_arrays, contacts_to_arrays
from wbik_core.transforms import as_array

FORMAT_VERSION = 1
MAX_FILE_BYTES = 2**30
LARGEST = 1e9  # a greater coordinate counts as not finite


class SceneMesh(NamedTuple):
    """A surface of the scene."""

    vertices: Array  # (n, 3) in metres
    faces: Array  # (m, 3) indices of vertices, anticlockwise from outside


@dataclass
class Motion:
    """Configurations of a robot with a floating base, at a steady rate, with their contacts and scene.

    Attributes:
        fps: Frames a second.
        joint_names: The robot's joints, in the URDF's order. Empty if the file did not name them.
        q: (frames, 7 + joints): `x y z qx qy qz qw`, then the joints.
        human_positions: (frames, bodies, 3): the human that it follows, scaled, in the robot's world.
        human_parents: (bodies,): each body's parent, or -1.
        human_names: Each body's name.
        contacts: The contacts of any links.
        foot_contacts: (frames, 2): whether the left and the right foot stand. The file's key is `contacts`.
        scene_transform: 4x4 similarity from the coordinates of the clip and its terrain to the motion's world.
        terrain: What stands on the ground z = 0, in the motion's world.
        object_mesh: A moving object in its own frame, already multiplied by `object_scale`.
        object_poses: (frames, 7): its `x y z qx qy qz qw` in the motion's world.
        object_scale: The factor from the object's mesh file to `object_mesh`.
        figures: Named measurements, each with a first axis of frames. The file's keys are `figure_<name>`.
        commands: (frames, joints): the set points that make position servos follow `q`.
        servo: The stiffness and the damping of the servos that `commands` are for.
    """

    fps: float
    joint_names: list[str]
    q: Array
    human_positions: Array | None = None
    human_parents: Array | None = None
    human_names: list[str] | None = None
    contacts: list[Contact] = field(default_factory=list)
    foot_contacts: Array | None = None
    scene_transform: Array | None = None
    terrain: SceneMesh | None = None
    object_mesh: SceneMesh | None = None
    object_poses: Array | None = None
    object_scale: float | None = None
    figures: dict[str, Array] = field(default_factory=dict)
    commands: Array | None = None
    servo: Array | None = None

    def to_arrays(self) -> dict[str, Any]:
        """The content of its NPZ file."""
        plain = ("fps", "joint_names", "q", "commands", "servo", "human_positions", "human_parents", "human_names")
        arrays = {key: getattr(self, key) for key in (*plain, "scene_transform", "object_poses", "object_scale")}
        arrays |= {"format_version": FORMAT_VERSION, "contacts": self.foot_contacts}
        arrays |= contacts_to_arrays(self.contacts) | {f"figure_{name}": value for name, value in self.figures.items()}
        for name, mesh in (("terrain", self.terrain), ("object", self.object_mesh)):
            arrays |= {f"{name}_vertices": mesh.vertices, f"{name}_faces": mesh.faces} if mesh else {}
        return {key: value for key, value in arrays.items() if value is not None}


def load_motion(path: PathLike, *, fps: float = 30.0) -> Motion:
    """Read an NPZ of wbik's or of a trainer's, or a CSV, which has no names and is taken to run at `fps`."""
    suffix = Path(path).suffix.lower()
    if suffix not in (".npz", ".csv"):
        raise InputError(f"{path}: a motion is read from .npz or .csv; a pickle never is, since it could run code")
    motion = _from_arrays(read_arrays(path), path) if suffix == ".npz" else Motion(fps, [], _read_table(path))
    return checked_motion(motion, str(path))


def checked_motion(motion: Motion, name: str = "the motion") -> Motion:
    """A copy whose rate, frames and contacts are known to be sound."""
    q, fps = as_array(motion.q, f"the frames of {name}"), checked_rate(motion.fps, f"the frame rate of {name}")
    if q.ndim != 2 or not len(q) or q.shape[1] < 7 or len(motion.joint_names) not in (0, q.shape[1] - 7):
        raise InputError(f"{name} must hold frames of x y z qx qy qz qw and then the joints, not shape {q.shape}")
    if len(set(motion.joint_names)) < len(motion.joint_names):
        raise InputError(f"{name} names a joint twice")
    if motion.object_poses is not None and np.shape(motion.object_poses) != (len(q), 7):
        raise InputError(f"the object_poses of {name} must have shape {(len(q), 7)}")
    for rows, what in ((q, "frame"), (motion.object_poses, "the object's pose in frame")):
        if rows is not None:
            good = np.asarray((np.abs(rows) < LARGEST).all(axis=1))
            good[good] = np.abs(np.linalg.norm(rows[good, 3:7], axis=1) - 1) < 0.01
            if not good.all():
                raise InputError(f"{name}: {what} {np.argmin(good)} is not finite, or its quaternion's length is not 1")
    if motion.object_mesh and motion.object_poses is None:
        raise InputError(f"{name} has an object's mesh, but no object_poses")
    if any(contact.stop > len(q) for contact in motion.contacts):
        raise InputError(f"{name} has a contact that ends after its {len(q)} frames")
    return replace(motion, fps=fps, q=q)


def for_robot(motion: Motion, robot: Robot) -> Motion:
    """A checked copy with the robot's joints, in its order. Continuous joints no longer wrap around."""
    motion, names = checked_motion(motion), robot.joint_names
    given = list(motion.joint_names) or names
    if different := sorted((set(given) - set(robot.mimics)) ^ set(names)):
        raise InputError(f"only one of the motion and robot {robot.name!r} has the joints {', '.join(different)}")
    if motion.q.shape[1] != 7 + len(given):
        raise InputError(f"the motion has {motion.q.shape[1] - 7} joints, and robot {robot.name!r} has {len(names)}")
    order = np.array([given.index(name) for name in names], int)
    joints, wraps = motion.q[:, 7 + order], [robot.description.joints[name].type == "continuous" for name in names]
    joints[:, np.flatnonzero(wraps)] = np.unwrap(joints[:, np.flatnonzero(wraps)], axis=0)
    commands = None if motion.commands is None else motion.commands[:, order]
    return replace(motion, joint_names=names, q=np.hstack([motion.q[:, :7], joints]), commands=commands)


def checked_rate(fps: object, what: str) -> float:
    if not (isinstance(fps, Real) and 1 <= float(fps) <= 10_000):
        raise InputError(f"{what} must be from 1 to 10000 frames a second, not {fps!r}")
    return float(fps)


def read_file(path: PathLike) -> bytes:
    try:
        _check_size(path, Path(path).stat().st_size)
        return Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error


def read_text(path: PathLike) -> str:
    try:
        return read_file(path).decode("utf-8-sig")
    except UnicodeError as error:
        raise InputError(f"{path} is not UTF-8 text") from error


def read_arrays(path: PathLike, skipped: Collection[str] = ()) -> dict[str, Array]:
    """The arrays of an NPZ, by their names in lower case. The `skipped` and pickled objects are left out, unread."""
    arrays = {}
    try:
        with zipfile.ZipFile(path) as archive:
            _check_size(path, sum(entry.file_size for entry in archive.infolist()))
            for name in archive.namelist():
                data = archive.read(name) if name.endswith(".npy") and name[:-4] not in skipped else b""
                if data and b"'|O'" not in data.partition(b"\n")[0]:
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
    lines = [line for line in map(_with_commas, read_text(path).splitlines()) if line and not _is_comment(line)]
    rows = [re.sub(r"\s+#\s.*", "", line) for line in lines]
    try:
        return np.loadtxt(rows, delimiter=",", quotechar='"', comments=None, ndmin=2) if rows else np.zeros((0, 0))
    except ValueError as error:
        raise InputError(f"{path} must be numbers between commas, with no header: {error}") from error


def _with_commas(line: str) -> str:
    """A row between commas, with none at its end. Between semicolons or tabs, a comma is a decimal point."""
    line = line.rstrip(" \t,;")
    if separator := re.match(r'\s*"?[-+]?[\d.]*,?[\d.eE+-]+"? *(;|\t(?!\s*#))', line):
        return line.replace(",", ".").replace(separator[1], ",")
    return line


def _is_comment(line: str) -> bool:
    """Whether a line is a header or a remark after "#", and not a row that starts with an error such as #N/A."""
    first, *rest = line.strip().split(",")
    is_error = re.fullmatch(r"#[^a-z\s]{2,}" if rest else r"#[^a-z\s#=*-]{2,}", first)
    has_number = any(re.fullmatch(r"\s*[-+]?\.?\d[\d.eE+-]*\s*", field) for field in rest)
    return first.startswith("#") and not is_error and not has_number


def _from_arrays(arrays: dict[str, Array], path: PathLike) -> Motion:
    if "format_version" not in arrays and "joint_pos" in arrays:
        return _from_trainer_arrays(arrays, path)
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
        _read_contacts_and_scene(motion, arrays)
    except (KeyError, TypeError, ValueError, InputError) as error:
        raise InputError(f"{path} lacks an array, or has a bad one: {error}") from error
    return motion


def _from_trainer_arrays(arrays: dict[str, Array], path: PathLike) -> Motion:
    """The base comes before the joints in Holosoma's `joint_pos`. In the others it is the first body."""

    def poses(positions: Array, wxyz: Array) -> Array:
        return np.hstack([positions, wxyz[:, [1, 2, 3, 0]]]).astype(float)

    if "joint_names" not in arrays:
        raise InputError(f"{path} has no joint_names, and each simulator has its own order of joints: add them")
    try:
        names, rows = list(map(str, arrays["joint_names"])), arrays["joint_pos"].astype(float)
        if rows.shape[1] == 7 + len(names):
            q = np.hstack([poses(rows[:, :3], rows[:, 3:7]), rows[:, 7:]])
        else:
            q = np.hstack([poses(arrays["body_pos_w"][:, 0], arrays["body_quat_w"][:, 0]), rows])
        carried = poses(arrays["object_pos_w"], arrays["object_quat_w"]) if "object_pos_w" in arrays else None
        return Motion(arrays["fps"].item(), names, q, object_poses=carried)
    except (KeyError, TypeError, ValueError, IndexError) as error:
        raise InputError(f"{path} lacks an array, or has a bad one: {error}") from error


def _read_contacts_and_scene(motion: Motion, arrays: dict[str, Array]) -> None:
    def optional(key: str, *shape: int) -> Any:
        if key in arrays and (arrays[key].shape != shape or not np.isfinite(arrays[key]).all()):
            raise ValueError(f"{key} must be finite, with shape {shape}")
        return arrays.get(key)

    def mesh(name: str) -> SceneMesh | None:
        if f"{name}_vertices" not in arrays:
            return None
        vertices, faces = (optional(key, len(arrays[key]), 3) for key in (f"{name}_vertices", f"{name}_faces"))
        if not ((faces >= 0) & (faces < len(vertices))).all():
            raise ValueError(f"{name}_faces must be indices of {name}_vertices")
        return SceneMesh(vertices.astype(float), faces.astype(int))

    frames = len(motion.q)
    motion.contacts, motion.foot_contacts = contacts_from_arrays(arrays), optional("contacts", frames, 2)
    motion.scene_transform, motion.object_poses = optional("scene_transform", 4, 4), optional("object_poses", frames, 7)
    motion.object_scale = float(optional("object_scale")) if "object_scale" in arrays else None
    motion.commands = optional("commands", frames, len(motion.joint_names))
    motion.servo = optional("servo", 2)
    motion.terrain, motion.object_mesh = mesh("terrain"), mesh("object")
    motion.figures = {key.removeprefix("figure_"): value for key, value in arrays.items() if key.startswith("figure_")}
    if any(len(value) != frames for value in motion.figures.values()):
        raise ValueError("the figures do not match the frames")
