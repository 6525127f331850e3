"""The robot: its kinematics, limits, groups and named states, and how it is loaded."""

import fnmatch
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import astuple
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from wbik_core.arrays import Array
from wbik_core.errors import InputError, ModelError, UnknownNameError
from wbik_core.files import PathLike, read_yaml
from wbik_core.model.description import Description
from wbik_core.model.elements import Keyframe, Payload
from wbik_core.model.formats.mjcf import read_mjcf
from wbik_core.model.formats.pinocchio import read_pinocchio
from wbik_core.model.formats.pinocchio_writer import PinocchioMap, write_pinocchio
from wbik_core.model.frozen import FrozenDict, content_hash, read_only
from wbik_core.model.kinematics import BASES, Kinematics
from wbik_core.model.limits import BaseLimits, Limits, joint_limits
from wbik_core.model.loading import read_model_file, read_model_text, read_srdf_text
from wbik_core.model.locate import EXAMPLE_ROBOTS, resolve, search_folders
from wbik_core.model.srdf import Group, Semantics, parse_srdf
from wbik_core.transforms import as_array, as_offset, as_vector

__all__ = ["BASES", "Robot"]

LimitOverrides = Mapping[str, Any] | PathLike


class _Definition(NamedTuple):
    """All that a `Robot` is computed from, with every file read."""

    description: Description
    base: str
    locked: tuple[str, ...]
    limits: Array  # (5, joints): lower, upper, velocity, acceleration, jerk
    base_limits: BaseLimits
    payloads: tuple[Payload, ...]
    semantics: Semantics
    path: Path | None
    package_dirs: tuple[PathLike, ...]
    warnings: tuple[str, ...]


class Robot(Kinematics):
    """A kinematic model. It is immutable, so solvers and threads can share one; `replace` makes a changed copy.

    A configuration `q` is the base (`x y z qx qy qz qw` if floating, `x y yaw` if planar, nothing
    if fixed), then one number for each of `joint_names`. A velocity is the base's twist in the
    world frame, linear first, then the joints. Units are SI.

    Args:
        urdf: A URDF's text, or a `Description`. `from_urdf` and `from_mjcf` take a path instead.
        base: "fixed", "planar" or "floating".
        srdf: An SRDF's path, URL or text, for groups, named states and disabled collision pairs.
        package_dirs: Where to look for `package://` URLs before the ROS workspace.
        locked: One or more joints that solvers leave where they are. They stay in `q`. "finger_*" names several.
        limits: Limit overrides: the path of a MoveIt joint_limits.yaml, a mapping such as
            `{"elbow": {"max_velocity": 1.0}}`, or a list of those, applied in order.
        soft_limits: Keep inside each joint's <safety_controller> range too.
        base_limits: Limits of a planar or floating base; it has none by default.
        path: Where the URDF came from, to find meshes near it.

    Attributes:
        loop_closures: The `LoopClosure`s that hold frames of the tree together.
        states: Joint positions by name, from an SRDF's group states and an MJCF's keyframes.
        disabled_pairs: The pairs of links that are never checked for collision.
        has_collision_matrix: Whether an SRDF chose the pairs, so that every other pair is meant to be checked.
    """

    _read_only: frozenset[str] = frozenset()  # the attributes that `_build` has set

    def __init__(
        self,
        urdf: str | bytes | Description,
        *,
        base: str = "fixed",
        srdf: PathLike | None = None,
        package_dirs: Sequence[PathLike] | PathLike = (),
        locked: Iterable[str] | str = (),
        limits: LimitOverrides | list[LimitOverrides] | None = None,
        soft_limits: bool = False,
        base_limits: BaseLimits | None = None,
        path: Path | None = None,
    ) -> None:
        if not isinstance(urdf, str | bytes | Description):
            raise InputError(f"Robot takes a URDF's text, not a {type(urdf).__name__}; Robot.from_urdf takes a path")
        description = urdf if isinstance(urdf, Description) else read_model_text(urdf)
        folders, warnings = tuple(search_folders(package_dirs, path)), list(description.warnings)
        sources = [] if limits is None else limits if isinstance(limits, list) else [limits]
        overrides = [each if isinstance(each, Mapping) else read_yaml(resolve(each, folders)) for each in sources]
        table = joint_limits(description, overrides, soft_limits, warnings)
        semantics = Semantics() if srdf is None else parse_srdf(read_srdf_text(srdf, folders), description)
        notes, base_limits = (*warnings, *semantics.warnings), base_limits or BaseLimits()
        self._build(
            _Definition(description, base, _names(locked), table, base_limits, (), semantics, path, folders, notes)
        )

    def _build(self, definition: _Definition) -> None:
        description, semantics = definition.description, definition.semantics
        inherited = set(vars(self))
        super().__init__(description, definition.base, definition.payloads)
        self._definition, self.path, self.base_limits = definition, definition.path, definition.base_limits
        self.locked = tuple(dict.fromkeys(name for pattern in definition.locked for name in self._matching(pattern)))
        table = read_only(definition.limits)
        self.limits, self.jerk_limits = Limits(*table[:4]), table[4]
        self._keyframes = {**description.keyframes, **{name: Keyframe(each) for name, each in semantics.states.items()}}
        self.groups = semantics.groups
        self.states = FrozenDict({name: keyframe.joints for name, keyframe in self._keyframes.items()})
        self.disabled_pairs = semantics.disabled_pairs | (description.excluded_pairs - semantics.enabled_pairs)
        self.has_collision_matrix = bool(semantics.disabled_pairs)
        self._read_only = frozenset({*vars(self), "_read_only", "fingerprint"} - inherited)

    @classmethod
    def from_urdf(cls, path: PathLike, *, xacro_args: Mapping[str, str] | None = None, **options: Any) -> "Robot":
        """Load a URDF, xacro or MJCF file by path or `package://` URL, or an example robot by name ("g1")."""
        if example := EXAMPLE_ROBOTS.get(path.lower() if isinstance(path, str) else ""):
            path, options["srdf"] = example.urdf, options.get("srdf") or example.srdf
        folders = search_folders(options.get("package_dirs", ()), None)
        if not (file := resolve(path, folders).absolute()).exists() and str(path).isidentifier():
            raise UnknownNameError("robot", path, EXAMPLE_ROBOTS)
        folders = search_folders(folders, file)
        return cls._from_file(file, lambda: read_model_file(file, folders, xacro_args), {"base": "fixed"} | options)

    @classmethod
    def from_mjcf(cls, path: PathLike, *, root: str | None = None, **options: Any) -> "Robot":
        """Load an MJCF file; it needs MuJoCo. Unless `base` is given, the base floats if the robot has a free joint.

        `root` names the top-level body that is the robot, in a scene with several.
        """
        file = resolve(path, search_folders(options.get("package_dirs", ()), None)).absolute()
        return cls._from_file(file, lambda: read_mjcf(file, root), options)

    @classmethod
    def from_pinocchio(cls, model: Any, collision_model: Any = None, **options: Any) -> "Robot":
        """Convert a `pinocchio.Model` and its `GeometryModel`. Unless `base` is given, the root joint decides it."""
        description = read_pinocchio(model, collision_model)
        return cls(description, base=options.pop("base", description.base), **options)

    @classmethod
    def from_string(cls, urdf: str | bytes, **options: Any) -> "Robot":
        """Load a URDF from its text. xacro is not run."""
        return cls(urdf, **options)

    @classmethod
    def _from_file(cls, file: Path, read: Callable[[], Description], options: dict[str, Any]) -> "Robot":
        try:
            description = read()
            return cls(description, base=options.pop("base", description.base), path=file, **options)
        except ModelError as error:
            raise ModelError(f"{file.name}: {error}") from error

    def replace(
        self,
        *,
        base: str | None = None,
        locked: Iterable[str] | str | None = None,
        limits: Limits | None = None,
        jerk_limits: ArrayLike | None = None,
        base_limits: BaseLimits | None = None,
        payloads: Iterable[Payload | tuple[Any, ...]] | None = None,
    ) -> "Robot":
        """A copy in which the given attributes have new values.

        Args:
            limits: Such as `robot.limits._replace(velocity=speeds)`.
            payloads: Point masses as `(link, mass)` or `(link, mass, center in the link)`, in place of any earlier
                ones. They count in `mass`, the centre of mass and `to_pinocchio`.
        """
        rows = [*(self.limits if limits is None else limits), self.jerk_limits if jerk_limits is None else jerk_limits]
        table = as_array(rows, "the limits")
        if table.shape != (5, len(self.joint_names)) or not ((table[0] <= table[1]) & (table[2:] > 0)).all():
            raise InputError("each limit must have one number a joint, with lower <= upper and the others above zero")
        definition = self._definition._replace(
            base=self.base if base is None else base,
            locked=self.locked if locked is None else _names(locked),
            limits=table,
            base_limits=base_limits or self.base_limits,
            payloads=self.payloads if payloads is None else tuple(self._payload(*each) for each in payloads),
        )
        changed = object.__new__(type(self))
        changed.__setstate__(self.__getstate__() | {"_definition": definition})
        return changed

    def __getstate__(self) -> dict[str, Any]:
        """The definition, and any attributes that a subclass or the user added. The rest is computed again."""
        added = {name: value for name, value in vars(self).items() if name not in self._read_only}
        return added | {"_definition": self._definition}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({name: value for name, value in state.items() if name != "_definition"})
        self._build(state["_definition"])

    def __setattr__(self, name: str, value: Any) -> None:
        self._check_writable(name)
        super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        self._check_writable(name)
        super().__delattr__(name)

    def _check_writable(self, name: str) -> None:
        if name in self._read_only:
            raise AttributeError(f"a Robot is immutable, so {name!r} cannot be set; use robot.replace or load it again")

    def __repr__(self) -> str:
        return f"<Robot {self.name!r}: {len(self.joint_names)} joints, {self.base} base>"

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the description and of every option, for caches. It is the same in every process."""
        semantics = (self.groups, self.states, self.disabled_pairs, self.has_collision_matrix)
        options = (self.base, set(self.locked), self._definition.limits, astuple(self.base_limits), self.payloads)
        return content_hash((self.description.fingerprint, semantics, options))

    @property
    def warnings(self) -> list[str]:
        """What was assumed or left out in reading the model, its limits and its SRDF."""
        return list(self._definition.warnings)

    @property
    def package_dirs(self) -> list[PathLike]:
        return list(self._definition.package_dirs)

    def group(self, name: str) -> Group:
        if name not in self.groups:
            raise UnknownNameError("group", name, self.groups)
        return self.groups[name]

    def configuration(
        self, joints: Mapping[str, float] | str | None = None, *, base_pose: ArrayLike | None = None
    ) -> Array:
        """A configuration from joint positions by name, an SRDF state ("ready", or "arm/ready") or an MJCF keyframe.

        The other joints are at zero, or at their MJCF `ref`, moved inside their limits. `base_pose` is a 4x4 pose or a
        position; by default it is the keyframe's, or else the origin.
        """
        if isinstance(joints, str):
            if joints not in self.states:
                raise UnknownNameError("state", joints, self.states)
            keyframe = self._keyframes[joints]
            joints, base_pose = keyframe.joints, keyframe.base_pose if base_pose is None else base_pose
        q, references = np.zeros(self.nq), [self.description.joints[name].reference for name in self._indices]
        q[self.joint_start :] = np.clip(references, self.limits.lower, self.limits.upper)
        for name, position in (joints or {}).items():
            q[self.joint_start + self.joint_index(name)] = as_vector([position], 1, f"the position of {name!r}")[0]
        self.set_base_pose(q, as_offset(base_pose, "base_pose"))
        return q

    def to_pinocchio(self) -> Any:
        """A new `pinocchio.Model` with the robot's inertias, payloads, limits and states, and a frame for each link.

        A mimic joint is an ordinary joint in it, and it has no loop closures. `pinocchio_map` converts configurations
        and velocities.
        """
        model = write_pinocchio(self, self.limits)
        convert = PinocchioMap(self, model)
        for name in self.states:
            model.referenceConfigurations[name] = convert.to_configuration(self.configuration(name))
        return model

    def to_pinocchio_geometry(self, model: Any, kind: str = "collision") -> Any:
        """A `pinocchio.GeometryModel` of the "collision" or "visual" geometry, for a model from `to_pinocchio`."""
        from wbik_core.model.formats.pinocchio_geometry import write_geometry

        return write_geometry(self, model, kind)

    def pinocchio_map(self, model: Any = None) -> PinocchioMap:
        """The conversion of configurations and velocities for a Pinocchio model, by default `to_pinocchio`'s."""
        return PinocchioMap(self, self.to_pinocchio() if model is None else model)

    def _matching(self, pattern: str) -> list[str]:
        names = fnmatch.filter(self.joint_names, pattern) if "*" in pattern else []
        return names or [self.joint_names[self.joint_index(pattern)]]

    def _payload(self, link: str, mass: float, center: ArrayLike = (0, 0, 0)) -> Payload:
        self.frame(link)
        if (mass := float(as_vector([mass], 1, f"the payload of {link!r}")[0])) < 0:
            raise InputError(f"the payload of {link!r} has a negative mass")
        return Payload(link, mass, tuple(as_vector(center, 3, f"the centre of the payload of {link!r}").tolist()))


def _names(names: Iterable[str] | str) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)
