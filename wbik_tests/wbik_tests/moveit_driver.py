"""Query the MoveIt plugin through the C++ programs of wbik_moveit/test.

`MoveItDriver` goes through MoveIt's own loaders and `RobotState::setFromIK`. `SolverDriver` needs no MoveIt: it
calls the plugin's C++ solver, with the description that the plugin would write.
"""

import json
import math
import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import yaml
from ament_index_python.packages import get_package_prefix
from lxml import etree
from lxml.builder import E

from wbik_core.arrays import Array
from wbik_core.model.elements import Joint
from wbik_core.model.robot import Robot
from wbik_core.transforms import quaternion_of

BASE_VARIABLES = {
    "fixed": [],
    "planar": ["x", "y", "theta"],
    "floating": ["trans_x", "trans_y", "trans_z", "rot_x", "rot_y", "rot_z", "rot_w"],
}


def program(name: str) -> Path:
    return Path(get_package_prefix("wbik_moveit"), "lib", "wbik_moveit", name)


@dataclass
class PlanningGroup:
    """The joints from `root` to each of `ends`. With no root, the virtual joint that carries the base is among them."""

    robot: Robot
    root: str | None
    ends: Sequence[str]
    options: Mapping[str, Any] = field(default_factory=dict)
    end_effectors: Sequence[str] = ()
    left_out: Sequence[str] = ()  # joints on the way that are not in the group

    @property
    def joints(self) -> list[str]:
        above, names = {joint.child: joint for joint in self.robot.description.descending}, set()
        for link in self.ends:
            while link != (self.root or self.robot.root_link):
                names.add(above[link].name)
                link = above[link].parent
        names -= set(self.left_out)
        return ["virtual"] * (self.root is None) + [joint.name for joint in above.values() if joint.name in names]


class Query(NamedTuple):
    goals: Sequence[Array]  # 4x4, or x y z qx qy qz qw
    seed: Array  # wbik's configuration
    timeout: float = 10.0
    approximate: bool = False
    max_distances: Mapping[str, float] | None = None
    valid: tuple[str, float, float] | None = None  # a joint, and the range that the validity callback accepts
    cost: tuple[str, float] | None = None  # a joint, and the position whose distance is the cost


class Answer(NamedTuple):
    q: Array | None  # wbik's configuration
    variables: dict[str, float]  # MoveIt's, mimic joints included
    seconds: float
    error: str


class Driver:
    """A running driver. If it cannot load the group, the constructor raises a `RuntimeError` with what it printed."""

    def __init__(self, robot: Robot, command: Sequence[Any], folder: Path, variables: Sequence[str] = ()) -> None:
        self.robot, self.log = robot, folder / "driver.log"
        environment = os.environ | {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST", "ROS_LOG_DIR": str(folder)}
        with self.log.open("w") as log:
            pipe = subprocess.PIPE
            self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=log, text=True, env=environment)
        loaded = self._read()
        self.tips, self._variables = loaded["tips"], loaded["variables"] or list(variables)
        self._names = [*(f"virtual/{name}" for name in BASE_VARIABLES[robot.base]), *robot.joint_names]

    def __enter__(self) -> "Driver":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.communicate(timeout=60)

    def workers(self) -> list[int]:
        """The process ids of the driver's children."""
        lists = Path(f"/proc/{self.process.pid}/task").glob("*/children")
        return [int(pid) for each in lists for pid in each.read_text().split()]

    def send(self, queries: Sequence[Query], threads: int = 1) -> None:
        print(*map(self._line, queries), f"run {threads}", sep="\n", file=self.process.stdin, flush=True)

    def receive(self) -> list[Answer]:
        answers = []
        for each in self._read():
            variables = dict(zip(self._variables, each.get("q") or (), strict=False))
            q = np.array([variables[name] for name in self._names]) if variables else None
            answers.append(Answer(q, variables, each.get("seconds", math.nan), each.get("error", "")))
        return answers

    def solve(self, queries: Sequence[Query], threads: int = 1) -> list[Answer]:
        self.send(queries, threads)
        return self.receive()

    def _read(self) -> Any:
        assert self.process.stdout
        if not (line := self.process.stdout.readline()):
            self.process.communicate()
            raise RuntimeError(self.log.read_text())
        return json.loads(line)

    def _line(self, query: Query) -> str:
        seed, distances = dict(zip(self._names, query.seed, strict=True)), query.max_distances
        for joint in self.robot.description.descending:
            if mimic := joint.mimic:
                seed[joint.name] = mimic.multiplier * seed[mimic.leader] + mimic.offset
        lists: list[Any] = [
            [query.timeout, query.approximate],
            np.ravel([[*goal[:3, 3], *quaternion_of(goal)] if np.ndim(goal) == 2 else goal for goal in query.goals]),
            [seed[name] for name in self._variables],
            [] if distances is None else [distances.get(name, math.inf) for name in self._variables],
            *([self._variables.index(each[0]), *each[1:]] if each else [] for each in (query.valid, query.cost)),
        ]
        return "".join(" ".join(repr(float(number)) for number in numbers) + ";" for numbers in lists)


def describe(group: PlanningGroup) -> dict[str, Any]:
    """The description that the plugin writes from MoveIt's model."""
    robot = group.robot
    limits = [[-math.pi, math.pi] if name == "theta" else [-math.inf, math.inf] for name in BASE_VARIABLES[robot.base]]
    joints = []
    for joint in (Joint("virtual", robot.base, "", robot.root_link), *robot.description.descending):
        kind = "Revolute" if joint.type == "continuous" else joint.type.capitalize()
        joints.append(
            {
                **{name: getattr(joint, name) for name in ("name", "parent", "child", "mimic")},
                "type": kind,
                "origin": joint.origin.ravel().tolist(),
                "axis": joint.axis.tolist(),
                "limits": [[joint.lower, joint.upper]] * (kind != "Fixed") if joint.parent else limits,
            }
        )
    return {
        "joints": joints,
        "group": group.joints,
        "base": group.root or "",
        "tips": [robot.description.joints[group.joints[-1]].child],
        "end_effectors": group.end_effectors,
        "options": {name: value for name, value in group.options.items() if name != "python"},
    }


class SolverDriver(Driver):
    def __init__(self, group: PlanningGroup, folder: Path) -> None:
        (path := folder / "description.json").write_text(json.dumps(describe(group)))
        variables = [f"virtual/{name}" for name in BASE_VARIABLES[group.robot.base]]
        variables += [joint.name for joint in group.robot.description.descending if joint.type != "fixed"]
        command = [program("solver_driver"), group.options.get("python", sys.executable), path]
        super().__init__(group.robot, command, folder, variables)


class MoveItDriver(Driver):
    """`urdf` replaces the robot's, and `parameters` are further ones for the node."""

    def __init__(self, group: PlanningGroup, folder: Path, urdf: str | None = None, **parameters: Any) -> None:
        robot = group.robot
        tree = etree.fromstring((urdf or robot.description.text).encode())
        etree.strip_elements(tree, "visual", "collision", *["safety_controller"] * (urdf is None))
        srdf = E.robot(
            E.virtual_joint(name="virtual", type=robot.base, parent_frame="map", child_link=robot.root_link),
            E.group(*(E.joint(name=name) for name in group.joints), name="arm"),
            *(E.group(E.link(name=link), name=link) for link in group.end_effectors),
            *(E.end_effector(name=link, parent_link=link, group=link) for link in group.end_effectors),
            name=tree.get("name"),
        )
        kinematics = {"kinematics_solver": "wbik_moveit/KinematicsPlugin", **group.options}
        parameters |= {
            "robot_description": etree.tostring(tree, encoding="unicode"),
            "robot_description_semantic": etree.tostring(srdf, encoding="unicode"),
            "robot_description_kinematics": {"arm": kinematics},
        }
        (path := folder / "parameters.yaml").write_text(yaml.safe_dump({"/**": {"ros__parameters": parameters}}))
        super().__init__(robot, [program("moveit_driver"), "arm", "--ros-args", "--params-file", path], folder)
