"""Flatten a description into the arrays that the kernels work on."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wbik_core.arrays import Array
from wbik_core.kernels import BODY, PLANAR, Tree
from wbik_core.model.description import Description
from wbik_core.model.elements import Mimic, Payload


class Frame(NamedTuple):
    """A frame fixed to a body of the `Tree`."""

    body: int
    offset: Array  # 4x4


def build_tree(
    description: Description, joint_names: Sequence[str], base: int, payloads: Sequence[Payload]
) -> tuple[Tree, dict[str, Frame]]:
    """The tree for a base with `base` degrees of freedom, and each link's frame in it."""
    columns = {name: base + index for index, name in enumerate(joint_names)}
    bodies = np.zeros(1 + base + sum(joint.type != "fixed" for joint in description.descending), BODY)
    bodies["ratio"] = 1.0
    bodies["parent"][1 : base + 1] = bodies["column"][1 : base + 1] = range(base)
    bodies["slides"][1 : base + 1] = np.arange(base) < (2 if base == PLANAR else 3)
    frames = {description.root: Frame(base, np.eye(4))}
    index = base
    for joint in description.descending:
        parent = frames[joint.parent]
        if joint.type == "fixed":
            frames[joint.child] = Frame(parent.body, parent.offset @ joint.origin)
            continue
        index += 1
        rotation = rotation_z_to(joint.axis)
        leader, ratio, shift = joint.mimic or Mimic(joint.name, 1.0, 0.0)
        origin = (parent.offset @ joint.origin @ rotation)[:3]
        bodies[index] = (parent.body, columns[leader], joint.type == "prismatic", ratio, shift, origin, 0, 0)
        frames[joint.child] = Frame(index, rotation.T.copy())
    masses = [(link.name, link.mass, link.center) for link in description.links.values()]
    for link, mass, center in [*masses, *payloads]:
        body, offset = frames[link]
        bodies["mass"][body] += mass
        bodies["center"][body] += mass * (offset[:3, :3] @ center + offset[:3, 3])
    bodies["center"] /= np.where(bodies["mass"] > 0, bodies["mass"], 1.0)[:, None]
    return Tree(base, bodies), {name: frames[name] for name in description.links}


def rotation_z_to(axis: Array) -> Array:
    """A 4x4 rotation whose z column is the unit vector `axis`."""
    side = np.cross(np.eye(3)[np.argmin(np.abs(axis))], axis)
    side /= np.linalg.norm(side)
    rotation = np.eye(4)
    rotation[:3, :3] = np.column_stack([side, np.cross(axis, side), axis])
    return rotation
