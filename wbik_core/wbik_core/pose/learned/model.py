"""A learned model of a chain's solutions: its file, and its samples."""

import os
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from wbik_core.arrays import Array
from wbik_core.errors import InputError, WbikError
from wbik_core.files import PathLike, replacing
from wbik_core.kernels.search.chain import Chain
from wbik_core.kernels.search.sampling import TIP_INPUTS, Networks, draw_all, new_sampler
from wbik_core.model.frozen import content_hash
from wbik_core.model.robot import Robot
from wbik_core.pose.chain.extract import cut_chain, random_positions
from wbik_core.pose.options import MAX_RANDOM_SEED, by_name, whole_number
from wbik_core.transforms import as_array, as_pose, inverse

FORMAT_VERSION = 1
MAX_BYTES = 2**28  # of a file's arrays, unpacked
MAX_SAMPLES = 10**6
WEIGHTS = "first", "hidden", "last"


def fingerprint(robot: Robot) -> str:
    """A hash of the links' frames and masses, and of the joints and their position limits. The base does not count."""
    fixed = robot.replace(base="fixed", payloads=())
    bodies, frames = fixed.tree.bodies, {link: fixed.frame(link) for link in sorted(fixed.link_names)}
    tree = [bodies[field] for field in ("parent", "column", "slides", "ratio", "shift", "origin", "mass", "center")]
    return content_hash((robot.joint_names, tree, frames, robot.limits.lower, robot.limits.upper))


class LearnedModel:
    """A distribution of joint positions for given poses of some tips. `wbik learn` trains one, and `load` reads it.

    Attributes:
        root: The chain's root. In a whole-body model, the first foot.
        tips: The links whose poses `sample` takes.
        feet: Of a whole-body model; none for a chain.
        joint_names: The joints that it draws.
        posture: The default seed: standing at the origin for a whole-body model, else the default configuration.
        minutes: For how long it has been trained.
    """

    def __init__(
        self, robot: Robot, root: str, tips: Sequence[str], joints: Sequence[str], feet: Sequence[str], posture: Array
    ) -> None:
        self.robot, self.root, self.tips, self.feet, self.posture = robot, root, tuple(tips), tuple(feet), posture
        self.ends = (*self.feet[1:], *self.tips)  # the chain's tips
        self.chain = cut_chain(robot, robot.frame(root), [robot.frame(link) for link in self.ends], joints)
        if not self.chain.moving:
            raise InputError(f"no joint that may move lies between {root!r} and {', '.join(self.ends)}")
        moving = self.chain.joints[: self.chain.moving]
        self.indices, self.fingerprint = moving["index"], fingerprint(robot)
        self.joint_names = [robot.joint_names[index - robot.joint_start] for index in self.indices]
        lower, upper = random_positions(np.array([[0.0], [1.0]]), moving["lower"], moving["upper"], np.zeros(1))
        self.ranges = np.column_stack([(lower + upper) / 2, np.maximum((upper - lower) / 2, 1e-9)])
        self.weights: Sequence[Array] = ()
        self.minutes = 0.0

    def __repr__(self) -> str:
        return f"<LearnedModel {self.describe()}>"

    def describe(self) -> str:
        """What it was trained for, in words."""
        return f"of {len(self.joint_names)} joints from {self.root} to {', '.join(self.ends)}"

    @classmethod
    def load(cls, path: PathLike, robot: Robot) -> "LearnedModel":
        """Read a file that `wbik learn` wrote. It is refused unless it was trained for this very robot."""
        try:
            with zipfile.ZipFile(path) as archive:
                if sum(entry.file_size for entry in archive.infolist()) > MAX_BYTES:
                    raise InputError(f"it holds more than {MAX_BYTES >> 20} MiB")
            with np.load(path, allow_pickle=False) as file:
                return cls._read(file, robot)
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}") from error
        except WbikError as error:
            raise InputError(f"cannot use the model {path}: {error}") from error
        except (KeyError, TypeError, ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
            raise InputError(f"{path} is not a learned model: {error}") from error

    def save(self, path: PathLike) -> None:
        """Write an NPZ file."""
        names = {name: np.array(getattr(self, name), str) for name in ("root", "tips", "feet", "joint_names")}
        arrays: dict[str, Any] = names | dict(zip(WEIGHTS, self.weights, strict=True))
        with replacing(path) as temporary, temporary.open("wb") as file:
            robot: dict[str, Any] = {"robot": self.robot.name, "fingerprint": self.fingerprint}
            np.savez(file, format_version=FORMAT_VERSION, posture=self.posture, minutes=self.minutes, **robot, **arrays)

    def sample(
        self,
        pose: ArrayLike | Mapping[str, ArrayLike],
        count: int = 100,
        *,
        seed: ArrayLike | None = None,
        random_seed: int = 0,
    ) -> Array:
        """(count, nq) configurations inside the limits that put the tips near their poses. They are not checked.

        Args:
            pose: A 4x4 pose for each tip, in order or by name: in the root's frame, or for a whole-body model in
                the world. A tip that a mapping leaves out stays where the seed has it.
            seed: It places the feet of a whole-body model, and the joints that are not drawn; by default `posture`.
        """
        robot, limits = self.robot, self.chain.joints[: self.chain.moving]
        q = self.posture if seed is None else robot.checked(seed, "the seed")
        root, *ends = robot.frame_poses(q, [self.root, *self.ends])
        given = by_name(pose, self.tips, None) if isinstance(pose, Mapping) else self._listed(pose)
        for index, (tip, goal) in enumerate(zip(self.tips, given, strict=True), len(ends) - len(self.tips)):
            if goal is not None:
                ends[index] = (np.eye(4) if self.feet else root) @ as_pose(goal, f"the pose of {tip!r}")
        numbers = range(whole_number(count, "count", 0, MAX_SAMPLES))
        box = np.where(np.isin(self.joint_names, robot.locked), q[self.indices], [limits["lower"], limits["upper"]])
        return self.draw(q, root, ends, box, whole_number(random_seed, "random_seed", 0, MAX_RANDOM_SEED), numbers)

    def draw(self, seed: Array, root: Array, ends: Sequence[Array], box: Array, random_seed: int, rows: range) -> Array:
        """Some `rows` of the samples, for the world poses of `root` and `ends`, inside a (2, joints) box."""
        chain, goals = self.chain, inverse(root) @ np.array(ends)
        x, q = np.tile(seed[chain.joints["index"]], (len(rows), 1)), np.tile(seed, (len(rows), 1))
        draw_all(chain, new_sampler(self.networks(), chain), goals, box[0], box[1], random_seed, rows.start, x)
        q[:, chain.joints["index"]] = x
        for row in q if self.feet else ():
            base, foot = self.robot.frame_poses(row, [self.robot.root_link, self.root])
            self.robot.set_base_pose(row, root @ inverse(foot) @ base)
        return q

    def networks(self, chain: Chain | None = None) -> Networks:
        """The kernel's form, for its own chain or for one that it `fits`, whose tips may have other tool frames."""
        tools = np.tile(np.eye(4)[:3], (len(self.ends), 1, 1))
        for index, tip in enumerate(() if chain is None else chain.tips):
            theirs, own = (np.vstack([each["offset"], (0, 0, 0, 1)]) for each in (tip, self.chain.tips[index]))
            tools[index] = (inverse(theirs) @ own)[:3]
        first, hidden, last = self.weights
        return Networks(first, hidden, last, self.ranges, tools, self.chain.length)

    def fits(self, robot: Robot, chain: Chain) -> bool:
        """Whether a chain of the robot has the model's joints and tips, whatever its tool frames."""

        def layout(robot: Robot, chain: Chain) -> Any:
            bodies, indices = chain.tree.bodies[["parent", "column", "ratio"]], chain.joints["index"]
            return bodies.tolist(), (indices - robot.joint_start).tolist(), chain.moving, chain.tips["body"].tolist()

        return layout(robot, chain) == layout(self.robot, self.chain)

    def for_copy(self, robot: Robot) -> "LearnedModel":
        """The same model for a copy of its robot, which may have another base or narrower limits. It is not checked."""
        posture = self.posture if self.feet else robot.configuration()
        same = LearnedModel(robot, self.root, self.tips, self.joint_names, self.feet, posture)
        same.weights, same.ranges, same.minutes = self.weights, self.ranges, self.minutes
        return same

    def _listed(self, pose: ArrayLike) -> list[Any]:
        poses = as_array(pose, "the pose")
        if (shaped := poses[None] if poses.ndim == 2 else poses).shape != (len(self.tips), 4, 4):
            raise InputError(f"give a 4x4 pose for each of {', '.join(self.tips)}, not an array of shape {poses.shape}")
        return list(shaped)

    @classmethod
    def _read(cls, file: Any, robot: Robot) -> "LearnedModel":
        if file["format_version"] != FORMAT_VERSION:
            raise InputError(f"its format version is {file['format_version']}, and this wbik reads {FORMAT_VERSION}")
        _check_robot(str(file["fingerprint"]), str(file["robot"]), len(file["feet"]) > 0, robot)
        tips, joints, feet = (file[name].tolist() for name in ("tips", "joint_names", "feet"))
        posture = robot.checked(file["posture"], "its posture") if feet else robot.configuration()
        model = cls(robot, str(file["root"]), tips, joints, feet, posture)
        first, hidden, last = model.weights = [np.array(file[name], np.float32, order="C") for name in WEIGHTS]
        (_, layers, _, width), (_, _, outputs), count = hidden.shape, last.shape, len(model.indices)
        inputs, model.minutes = TIP_INPUTS * len(model.ends) + count, float(file["minutes"])
        shapes = (count, inputs + 1, width), (count, layers, width + 1, width), (count, width + 1, outputs // 3 * 3)
        if (first.shape, hidden.shape, last.shape) != shapes or not last.size:
            raise InputError("its weights have the wrong shapes")
        if not all(np.isfinite(each).all() for each in (first, hidden, last, np.array(model.minutes))):
            raise InputError("it holds numbers that are not finite")
        return model


def as_model(model: LearnedModel | PathLike | None, robot: Robot) -> LearnedModel | None:
    """A solver's `model` argument: a model of this robot, or the path of one."""
    if isinstance(model, str | os.PathLike):
        return LearnedModel.load(model, robot)
    if not isinstance(model, LearnedModel | None):
        raise InputError(f"model must be a LearnedModel or the path of one, not {model!r:.60}")
    if model is None or model.robot is robot:
        return model
    _check_robot(model.fingerprint, model.robot.name, bool(model.feet), robot)
    return model.for_copy(robot)


def _check_robot(expected: str, name: str, whole_body: bool, robot: Robot) -> None:
    if fingerprint(robot) != expected:
        other = f"robot {name!r}" if name != robot.name else "other links, joints, masses or position limits"
        raise InputError(f"the model was trained for {other}, so it does not fit this {robot.name!r}; train it again")
    if whole_body and robot.base != "floating":
        raise InputError("a whole-body model needs a robot with a floating base")
