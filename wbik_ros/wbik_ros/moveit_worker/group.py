"""A MoveIt planning group as a `Robot`, with its tips and the joints that may move."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from wbik_core.attributes import as_names
from wbik_core.errors import ModelError, UnknownNameError
from wbik_core.model.description import Description
from wbik_core.model.elements import Joint, Link, Mimic, bound, unused_name
from wbik_core.model.robot import Robot
from wbik_ros.moveit_worker.options import read_options

WORLD = ""  # the parent of the root joint
PLANAR = (("prismatic", (1, 0, 0)), ("prismatic", (0, 1, 0)), ("revolute", (0, 0, 1)))


@dataclass(frozen=True)
class JointModel:
    """A joint of MoveIt's robot model."""

    name: str
    type: str  # "Revolute", "Prismatic", "Fixed", "Planar" or "Floating"
    parent: str
    child: str
    origin: list[float]  # 4x4, by rows
    axis: list[float]
    limits: list[list[float]]  # (lower, upper) for each of its variables
    mimic: tuple[str, float, float] | None  # leader, multiplier, offset


class Group:
    """A planning group, in a robot whose configuration is MoveIt's vector of variables.

    Args:
        description: `joints`, every `JointModel` in the order of its variables, parents first; `group`, the names of
            the group's joints; `base`, the link that goals are in, or `WORLD`; `tips`, those that MoveIt proposes;
            `end_effectors`, the links that the SRDF attaches one to; and `options`, from kinematics.yaml.

    Attributes:
        movable: The names, in `robot`, of the variables that a search may change.
        followers: (variable, its leader's variable, multiplier, offset) for each mimic joint.
    """

    def __init__(self, description: Mapping[str, Any]) -> None:
        self._joints = [JointModel(**joint) for joint in description["joints"]]
        self._above = {joint.child: joint for joint in self._joints}
        counts = np.cumsum([0, *(len(joint.limits) for joint in self._joints)]).tolist()
        self._variables = {joint.name: range(*counts[i : i + 2]) for i, joint in enumerate(self._joints)}
        self._members = [joint for joint in self._joints if joint.name in description["group"]]
        self.base, self.options = description["base"], read_options(description["options"])

        self.tips = as_names(description["options"].get("tips") or description["tips"], "tips")
        for link in (self.base, *self.tips):
            if link != WORLD and link not in self._above:
                raise UnknownNameError("link", link, self._above)
        if not description["options"].get("tips") and self.tips == tuple(last.child for last in self._members[-1:]):
            self.tips = self._branch_tips(description["end_effectors"]) or self.tips
        self._refuse_floating_joints()

        self.robot = self._robot()
        active = [joint for joint in self._members if not joint.mimic]
        self.movable = [self.robot.joint_names[index] for joint in active for index in self._variables[joint.name]]
        self.followers = [
            (self._variables[joint.name][0], self._variables[joint.mimic[0]][0], *joint.mimic[1:])
            for joint in self._joints
            if joint.mimic
        ]

    def _path(self, link: str) -> list[JointModel]:
        """The joints from a link up to the world."""
        path = []
        while link != WORLD:
            path.append(self._above[link])
            link = path[-1].parent
        return path

    def _mover(self, link: str) -> str | None:
        """The name of the group's last joint that moves a link."""
        return next((joint.name for joint in self._path(link) if joint.limits and joint in self._members), None)

    def _branch_tips(self, end_effectors: list[str]) -> tuple[str, ...]:
        """One tip for each branch of the group. MoveIt proposes only the group's last link, even for a tree.

        A chain's tip is its last link. In a tree, a branch ends early at an end effector, so that fingers are no tips.
        """
        links = [joint.child for joint in self._members]
        last_links = {self._mover(link): link for link in links}  # of each rigid body
        inner = {self._mover(joint.parent) for joint in self._members if joint.limits}
        ends = [link for mover, link in last_links.items() if mover and mover not in inner]
        if len(ends) < 2:
            return tuple(ends)
        hands = {mover: link for link in end_effectors if link in links and (mover := self._mover(link))}
        tips = [next((hands[joint.name] for joint in self._path(end) if joint.name in hands), end) for end in ends]
        return tuple(dict.fromkeys(tips))

    def _refuse_floating_joints(self) -> None:
        to_base = self._path(self.base)
        for to_tip in map(self._path, self.tips):
            for joint in to_base + to_tip:
                if joint.type == "Floating" and (joint in to_base) != (joint in to_tip):
                    raise ModelError(f"the floating joint {joint.name!r} lies between the base and a tip; leave it out")

    def _robot(self) -> Robot:
        """Each variable is a joint that carries nothing, and the joints of the tree mimic those."""
        links, joints = {WORLD, *self._above}, list[Joint]()

        def new_link() -> str:
            links.add(name := unused_name(f"link {len(links)}", links))
            return name

        for model in self._joints:
            for lower, upper in model.limits:
                name = f"variable {len(joints)} ({model.name})"
                joints.append(Joint(name, "prismatic", WORLD, new_link(), lower=bound(lower), upper=bound(upper)))
        for model in self._joints:
            parent, origin, motions = model.parent, np.reshape(model.origin, (4, 4)), list(self._motions(model, joints))
            for index, motion in enumerate(motions, 1):
                child = model.child if index == len(motions) else new_link()
                joints.append(Joint(f"{model.name} {index}", parent=parent, child=child, origin=origin, **motion))
                parent, origin = child, np.eye(4)
        return Robot(Description.of("moveit", map(Link, sorted(links)), joints))

    def _motions(self, model: JointModel, variables: list[Joint]) -> Iterator[dict[str, Any]]:
        """The fields of the joints of one degree of freedom, or the one fixed joint, that a joint consists of."""
        if model.type in ("Fixed", "Floating"):  # no floating joint is between the base and a tip
            yield {"type": "fixed"}
            return
        leader, multiplier, offset = model.mimic or (model.name, 1.0, 0.0)
        parts = PLANAR if model.type == "Planar" else [(model.type.lower(), model.axis)]
        for (kind, axis), index, (lower, upper) in zip(parts, self._variables[leader], model.limits, strict=True):
            limits = {"lower": bound(lower), "upper": bound(upper)}
            mimic = Mimic(variables[index].name, multiplier, offset)
            yield {"type": kind, "axis": np.array(axis, float), "mimic": mimic, **limits}
