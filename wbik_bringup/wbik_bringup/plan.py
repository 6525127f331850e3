"""Which nodes to start, and with what. The launch file and the demo both start these."""

import json
import sys
from dataclasses import dataclass, field, replace
from importlib import import_module
from pathlib import Path
from typing import Any

from wbik_core.config.build import SHIPPED_CONFIGS as CONFIGS
from wbik_core.config.build import build_robot
from wbik_core.config.schema import MODEL, Config, read_parameter_file
from wbik_core.errors import ConfigError, UnknownNameError
from wbik_core.extras import importing
from wbik_core.model.locate import EXAMPLE_ROBOTS, resolve
from wbik_core.retarget.teleop.recording import load_recording
from wbik_core.retarget.teleop.settings import controller_parameters
from wbik_core.sim.settings import DAMPING_TIME, default_stiffness

RVIZ_CONFIG = "package://wbik_bringup/rviz/wbik.rviz"
SIMULATORS = ("true", "false", "mujoco")
TELEOPERATORS = ("true", "false", "body")
SHIPPED_SRDFS = {"g1": f"{CONFIGS}/g1.srdf"}  # for the example robots that come without one


@dataclass
class NodePlan:
    """One node to start: its program, parameters and remappings."""

    package: str
    executable: str
    files: list[str] = field(default_factory=list)  # parameter files
    parameters: dict[str, Any] = field(default_factory=dict)  # these override the files
    remappings: list[tuple[str, str]] = field(default_factory=list)
    arguments: list[str] = field(default_factory=list)  # those that are not ROS's
    namespace: str = ""  # absolute; empty leaves it to the launcher
    name: str = ""  # empty keeps the node's own

    def command(self) -> list[str]:
        """How to start it without the ROS command line."""
        words = [sys.executable, "-m", f"{self.package}.{self.executable}", *self.arguments, "--ros-args"]
        for file in self.files:
            words += ["--params-file", file]
        for name, value in self.parameters.items():
            words += ["-p", f"{name}:={json.dumps(value, ensure_ascii=False)}"]
        renamings = [(key, value) for key, value in (("__ns", self.namespace), ("__node", self.name)) if value]
        for source, target in (*renamings, *self.remappings):
            words += ["-r", f"{source}:={target}"]
        return words


def shipped_configs() -> list[str]:
    return sorted(path.stem for path in resolve(CONFIGS).glob("*.yaml") if not path.stem.endswith("_ros2_control"))


def find_config(robot: str, config: str = "") -> Path:
    """The user's own parameter file if there is one, else the shipped one for `robot`."""
    if config:
        return resolve(config).absolute()
    if robot.lower() not in shipped_configs():
        raise UnknownNameError("robot", robot, shipped_configs())
    return resolve(f"{CONFIGS}/{robot.lower()}.yaml")


def plan_nodes(
    *,
    robot: str = "g1",
    config: str = "",
    urdf: str = "",
    srdf: str = "",
    sim: bool | str = True,
    walking: bool = False,
    use_sim_time: bool = False,
    ik_server: bool = False,
    move_group_names: bool = False,
    record: str = "",
    viewer: bool = False,
    rviz: bool = False,
    namespace: str = "",
    controller_node: str = "wbik",
    teleop: bool | str = False,
    tracker: str = "",
) -> list[NodePlan]:
    """The controller, and whichever others are asked for. The config is checked before anything starts.

    `sim` is a boolean or one of `SIMULATORS`, and `teleop` a boolean or one of `TELEOPERATORS`.
    """
    if (simulator := str(sim).lower()) not in SIMULATORS:
        raise UnknownNameError("sim", sim, SIMULATORS)
    if (operator := str(teleop).lower()) not in TELEOPERATORS:
        raise UnknownNameError("teleop", teleop, TELEOPERATORS)
    if tracker and operator == "body":
        raise ConfigError("tracker plays a headset, so it does not go with teleop:=body")
    sim, teleop = simulator != "false", operator != "false" or bool(tracker)
    file = str(find_config(robot, config))
    model = {key: _absolute(value) for key, value in (("urdf", urdf), ("srdf", srdf)) if value}
    namespace = absolute_namespace(namespace)
    parameters = read_parameter_file(file, f"{namespace}/{controller_node}") | model
    checked = Config(parameters)
    clock = {"use_sim_time": use_sim_time}
    nodes = [NodePlan("wbik_ros", "controller", [file], model | clock | ({"start_enabled": True} if sim else {}))]
    nodes[0].name = controller_node
    companion = {"config": file, "controller": controller_node} | model | clock
    if record:
        if (folder := Path(record).expanduser().absolute()).exists():
            raise ConfigError(f"cannot record to {record}: it exists already, and a bag is never overwritten")
        nodes[0].parameters["record"] = str(folder)
    if sim:
        if not (checked["urdf"] or checked["robot_description"]):
            raise ConfigError("the simulated robot needs a model: give urdf, in the config or as an argument")
        nodes.append(NodePlan("wbik_bringup", "sim_robot", [], dict(companion)))
    if simulator == "mujoco":
        with importing("sim"):
            import_module("mujoco")
        nodes[-1].parameters["physics.enabled"] = True
    if teleop:
        nodes[0].parameters |= controller_parameters(parameters)
    if walking:
        nodes[0].parameters["walking.enabled"] = True
    walks = nodes[0].parameters.get("walking.enabled", checked["walking.enabled"])
    if walks and simulator == "mujoco" and checked["servo.stiffness"] is None:  # a walk must make up for their sag
        stiffness = default_stiffness(build_robot(checked))
        nodes[0].parameters |= {"servo.stiffness": stiffness, "servo.damping": DAMPING_TIME * stiffness}
    if ik_server:
        nodes.append(plan_ik_server(parameters, move_group_names=move_group_names, **clock))
        nodes[-1].remappings.append(("~/obstacles", f"{controller_node}/obstacles"))
    if operator == "body":
        nodes.append(NodePlan("wbik_ros", "teleop", [], companion | {"adapted": True, "steps": walking}))
    elif teleop:
        nodes.append(NodePlan("wbik_ros", "headset", [], dict(companion)))
    if tracker:
        two_arms = sum(key.endswith(".rotation_weight") for key in nodes[0].parameters) == 2
        recorded = tracker.lower().endswith(".jsonl")
        nodes[-1].parameters |= load_recording(tracker)[0] if recorded else {"align": two_arms}
        nodes.append(NodePlan("wbik_ros", "tracker", [], {"source": _absolute(tracker)} | clock))
    if viewer:
        nodes.append(NodePlan("wbik_ros", "viewer", [], dict(companion)))
    if rviz:
        shown = ["-d", str(resolve(RVIZ_CONFIG)), "-f", checked["world_frame"]]
        nodes.append(NodePlan("wbik_bringup", "markers", [], dict(companion)))
        nodes.append(NodePlan("rviz2", "rviz2", [], dict(clock), arguments=shown))
        nodes[-1].remappings.append(("/wbik/markers", f"{controller_node}/markers"))
    return [replace(node, namespace=namespace) for node in nodes]


def absolute_namespace(namespace: str) -> str:
    """A namespace with a leading slash and no trailing one. The root namespace is the empty string."""
    return "".join(f"/{part}" for part in namespace.split("/") if part)


def plan_ik_server(config: dict[str, Any], *, move_group_names: bool = False, use_sim_time: bool = False) -> NodePlan:
    """The IK server, on the model that the parameters `config` describe. Those that are not about it are dropped."""
    keys = tuple(key.partition("*")[0] for key in MODEL)
    model = {
        key: value
        for key, value in Config(config).values.items()
        if key.startswith(keys) and value not in (None, "", [])
    }
    model |= {key: _absolute(model[key]) for key in ("urdf", "srdf", "limits.file") if "<" not in model.get(key, "<")}
    if srdf := SHIPPED_SRDFS.get(model.get("urdf", "").lower()):
        model.setdefault("srdf", srdf)
    services = "compute_ik", "compute_fk", "get_planning_scene", "apply_planning_scene"
    remappings = [(f"~/{name}", name) for name in services if move_group_names]
    return NodePlan("wbik_ros", "ik_server", [], model | {"use_sim_time": use_sim_time}, remappings)


def _absolute(location: str) -> str:
    return location if "://" in location or location.lower() in EXAMPLE_ROBOTS else str(resolve(location).absolute())
