"""Make what a config describes."""

import inspect
import math
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, cast

from wbik_core.arrays import Array
from wbik_core.collision.obstacles import Obstacle, make_obstacle
from wbik_core.collision.shapes import CollisionShapes
from wbik_core.config.plugins import load_class
from wbik_core.config.schema import Config, flatten, read_parameter_file
from wbik_core.config.task_types import GROUPS
from wbik_core.constraints.constraint import Constraint
from wbik_core.constraints.self_collision import SelfCollision
from wbik_core.control.controller import Controller
from wbik_core.control.settings import BaseSettings, ControlSettings, ServoSettings, WalkingSettings
from wbik_core.control.world import Lookup
from wbik_core.errors import ConfigError, ModelError, WbikError
from wbik_core.files import PathLike
from wbik_core.model.limits import BaseLimits
from wbik_core.model.locate import resolve
from wbik_core.model.robot import Robot
from wbik_core.solver.solver import Solver
from wbik_core.tasks.rows import Rows
from wbik_core.tasks.spatial import SpatialTask
from wbik_core.tasks.task import Task
from wbik_core.transforms import as_offset, as_vector
from wbik_core.walking.biped import GAIT_RANGES, Gait

R = TypeVar("R", bound=Rows)

DEFAULT_CONTROLLER = "joint_trajectory_controller"
SHIPPED_CONFIGS = "package://wbik_bringup/config"


class Output(NamedTuple):
    """One ros2_control controller."""

    name: str
    forward: bool
    joints: list[str]
    indices: list[int]  # into the robot's `joint_names`

    @property
    def topic(self) -> str:
        return f"{self.name}/{'commands' if self.forward else 'joint_trajectory'}"


@contextmanager
def _at(key: str) -> Iterator[None]:
    try:
        yield
    except WbikError as error:
        raise ConfigError(f"{key}: {error}") from error


def build_robot(config: Config, description: str = "") -> Robot:
    """The robot. `description` is the URDF's text, for a config that gives none."""
    folders = config["package_dirs"] or []
    limits: dict[str, dict[str, float]] = {}
    for key, value in config.under("limits.joints").items():
        joint, _, field = key.rpartition(".")
        limits.setdefault(joint, {})[field] = value
    base = {key.removeprefix("max_"): value for key, value in config.under("base").items() if key.startswith("max_")}
    options: dict[str, Any] = {
        "base": config["base.type"],
        "srdf": config["srdf"] or None,
        "package_dirs": folders,
        "locked": config["locked_joints"] or (),
        "limits": [config["limits.file"] or {}, limits],
        "soft_limits": config["limits.soft"],
        "base_limits": BaseLimits(**base),
    }
    if config["urdf"]:
        return Robot.from_urdf(config["urdf"], **options)
    if not (description := config["robot_description"] or description):
        raise ConfigError("there is no model: set urdf or robot_description")
    return Robot.from_string(description, **options)


def rest_configuration(config: Config, robot: Robot) -> Array:
    with _at("rest_posture"):
        return robot.configuration(config.under("rest_posture"))


def build_task(config: Config, name: str) -> Task:
    return _build_rows(config, "tasks", name, Task)


def build_constraints(config: Config, robot: Robot) -> list[Constraint]:
    """Those under "constraints", each checked against the robot. `build_collision` makes the collision constraint."""
    constraints = []
    for name in config.names("constraints"):
        constraints.append(constraint := _build_rows(config, "constraints", name, Constraint))
        with _at(f"constraints.{name}"):
            Solver(robot, constraints=[constraint])
    return constraints


def _build_rows(config: Config, group: str, name: str, base: type[R]) -> R:
    options = config.under(f"{group}.{name}")
    type_name = options.pop("type")
    options.pop("goal_timeout", None)
    for key in [key for key in options if "." in key]:
        field, _, entry = key.partition(".")
        options.setdefault(field, {})[entry] = options.pop(key)
    with _at(f"{group}.{name}"):
        if (kind := GROUPS[group].types.get(type_name)) is None:
            given = {key: value for key, value in options.items() if config.is_given(f"{group}.{name}.{key}")}
            return _build_users(load_class(type_name, group, base), name, given, GROUPS[group].common)
        if missing := [field for field in kind.required if field.removesuffix(".*") not in options]:
            raise ConfigError(f"it needs a {missing[0]}")
        if "value" in options:
            options["target"] = options.pop("value")
        if "contacts" in options:
            options["contacts"] = dict.fromkeys(options["contacts"]) | options.pop("points", {})
        if "target" in options and issubclass(kind.make, SpatialTask):
            options["target"] = as_offset(options["target"], "its target")
        return cast(R, kind.make(name=name, **options))


def _build_users(cls: type[R], name: str, options: dict[str, Any], common: Collection[str]) -> R:
    """A user's task or constraint. The `common` options are assigned if its constructor does not name them."""
    named = inspect.signature(cls.__init__).parameters
    later = {key: options.pop(key) for key in common if key in options and key not in named}
    if "name" in named:
        options["name"] = name
    try:
        made = cls(**options)
    except Exception as error:  # a user's class can raise anything
        raise ConfigError(f"{cls.__name__}: {type(error).__name__}: {error}") from error
    for key, value in (later | {"name": name}).items():
        setattr(made, key, value)
    return made


def build_collision(config: Config, robot: Robot) -> SelfCollision:
    """The collision constraint, with its shapes fitted and its pairs chosen."""
    options = config.under("collision")
    minimal = [] if options.get("enabled", True) else [pair.split() for pair in options.get("minimal_pairs", [])]
    with _at("collision"):
        collision = SelfCollision(
            shapes=options["shapes"] or CollisionShapes.fit(robot),
            pairs=minimal or (None if options.get("self", True) else []),
            ignore=[pair.split() for pair in options.get("ignore", [])],
            reference=rest_configuration(config, robot),
            **{key: options[key] for key in ("margin", "gain", "max_speed") if key in options},
        ).bind(robot)
    for name in config.names("obstacles"):
        obstacle = build_obstacle(config, name)
        with _at(f"obstacles.{name}"):
            collision.add(name, obstacle)
    return collision


def build_obstacle(config: Config, name: str) -> Obstacle:
    fields = config.under(f"obstacles.{name}")
    with _at(f"obstacles.{name}"):
        if "file" in fields:
            fields["file"] = resolve(fields["file"], config["package_dirs"] or [])
        return make_obstacle(fields.pop("shape", ""), fields.pop("dimensions", ()), **fields)


def build_solver(config: Config, robot: Robot) -> Solver:
    if not config.names("tasks"):
        raise ConfigError("there are no tasks: give at least one, as tasks.<name>.link")
    if config.names("obstacles") and not config["collision.enabled"]:
        raise ConfigError("obstacles need collision.enabled")
    if config["collision.planning_scene"] and not config["collision.enabled"]:
        raise ConfigError("collision.planning_scene needs collision.enabled")
    avoids = config["collision.enabled"] or config["collision.minimal_pairs"]
    collision = [build_collision(config, robot)] if avoids else []
    solver = Solver(
        robot,
        constraints=[*collision, *build_constraints(config, robot)],
        dt=1 / config["rate"],
        backend=config["backend"],
        max_velocity=config["limits.max_velocity"] or math.inf,
        max_acceleration=config["limits.max_acceleration"],
        max_jerk=config["limits.max_jerk"] or math.inf,
        unwind=config["unwind"],
        trunk_stiffness=config["trunk_stiffness"],
        rest=rest_configuration(config, robot) if config.under("rest_posture") else None,
    )
    for name in config.names("tasks"):
        task = build_task(config, name)
        with _at(f"tasks.{name}"):
            solver.add(task)
    return solver


def build_outputs(config: Config, robot: Robot) -> list[Output]:
    """The controllers to command. With none configured, one trajectory controller has every joint that moves."""
    free = [name for name in robot.joint_names if name not in robot.locked]
    lists = {name: config.values.get(f"controllers.{name}.joints") for name in config.names("controllers")}
    outputs, owners = [], dict[str, str]()
    for name, joints in (lists or {DEFAULT_CONTROLLER: free}).items():
        with _at(f"controllers.{name}.joints"):
            if not joints:
                raise ConfigError("it lists no joint")
            for joint in joints:
                if joint in owners:
                    raise ConfigError(f"{joint!r} is in {owners[joint]!r} already")
                owners[joint] = name
            forward = config.values.get(f"controllers.{name}.type") == "forward"
            outputs.append(Output(name, forward, joints, [robot.joint_index(joint) for joint in joints]))
    return outputs


def build_controller(config: Config, robot: Robot | None = None, *, lookup: Lookup | None = None) -> Controller:
    robot = robot or build_robot(config)
    plain = ("world_frame", "start_enabled", "state_timeout", "tf_timeout", "use_stamps", "max_gap", "lookahead")
    settings = ControlSettings(
        commanded=[joint for output in build_outputs(config, robot) for joint in output.joints],
        goal_timeouts={name: config[f"tasks.{name}.goal_timeout"] for name in config.names("tasks")},
        goal_smoothing=config["goal_smoothing"],
        jog_timeout=config["jog.timeout"],
        jog_halts=config["jog.halt_at_limits"],
        stamp_trajectories=config["stamp_trajectories"] and config["use_stamps"],
        planner=config["planner.enabled"],
        planner_effort=config["planner.effort"],
        base=_base_settings(config, robot),
        walking=_walking_settings(config),
        servo=_servo_settings(config),
        **{key: config[key] for key in plain},
    )
    return Controller(build_solver(config, robot), settings, lookup=lookup)


def find_parameter_file(file: PathLike) -> PathLike:
    """The file itself, or the shipped one for a bare name that is no file here."""
    if Path(file).name == str(file) and not Path(file).exists():
        with suppress(ModelError):  # wbik_bringup is not installed, so the file is simply missing
            return shipped if (shipped := resolve(f"{SHIPPED_CONFIGS}/{file}")).exists() else file
    return file


def load_controller(file: PathLike, overrides: Mapping[str, Any], lookup: Lookup | None) -> Controller:
    file = find_parameter_file(file)
    return build_controller(Config(read_parameter_file(file) | flatten(overrides)), lookup=lookup)


def _walking_settings(config: Config) -> WalkingSettings:
    fields = config.under("walking")
    return WalkingSettings(gait=Gait(**{name: fields.pop(name) for name in GAIT_RANGES if name in fields}), **fields)


def _servo_settings(config: Config) -> ServoSettings | None:
    if not config.is_given("servo"):
        return None
    if config["servo.stiffness"] is None:
        raise ConfigError("the other servo parameters need servo.stiffness")
    named: dict[str, dict[str, float]] = {"joint_stiffness": {}, "joint_damping": {}}
    for key, value in config.under("servo.joints").items():
        joint, _, field = key.rpartition(".")
        named[f"joint_{field}"][joint] = value
    return ServoSettings(stiffness=config["servo.stiffness"], damping=config["servo.damping"] or 0.0, **named)


def _base_settings(config: Config, robot: Robot) -> BaseSettings:
    feet = config["base.feet"] or []
    source = config["base.source"] or ("feet" if feet else "none")
    with _at("base"):
        for foot in feet:
            robot.frame(foot)
        if source == "feet" and not feet:
            raise ConfigError("source feet needs a list of feet")
        if feet and robot.base != "floating":
            raise ConfigError("feet need type floating")
        if config["base.commanded"] and (feet or robot.base == "fixed"):
            raise ConfigError("only a planar or floating base without feet can be commanded")
        if source == "tf" and config["base.broadcast_tf"]:
            raise ConfigError("broadcast_tf would overwrite the transform that source tf reads")
        return BaseSettings(
            source=source,
            feet=feet,
            sole_offset=as_vector(config["base.sole_offset"] or (0, 0, 0), 3, "sole_offset").tolist(),
            commanded=config["base.commanded"],
            correction_rate=config["base.correction_rate"],
            move_to_reach=config["base.move_to_reach"],
        )
