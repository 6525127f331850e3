"""The arrays that describe a collision scene to the kernels.

A group is a rigid set of shapes of one kind: a link's capsules, or an obstacle. Each shape is given in its group's
frame, and is grown by its radius. Lengths are in metres.
"""

from typing import NamedTuple

import numpy as np

from wbik_core.arrays import Array

CAPSULE, CONVEX, GROUND, CLOUD = range(4)  # of a pair's two shapes, the first has the lower kind
MAX_CONTACTS = 48  # of one pair of shapes

SHAPE = np.dtype(
    [
        ("kind", "i4"),
        ("group", "i4"),
        ("radius", "f8"),
        ("extent", "f8"),  # the radius of a bounding sphere around the middle of its ends
        ("ends", "f8", (6,)),  # `local`, in the world
        ("local", "f8", (6,)),  # a capsule's two ends; for another kind, twice the centre of its bounding sphere
        ("previous", "f8", (6,)),  # `ends` when the last step began
        ("shift", "f8", (6,)),  # how far the last step moved them
        ("vertices", "i8", (2,)),  # its rows start:stop of the table of that name
        ("faces", "i8", (2,)),
        ("edges", "i8", (2,)),
        ("nodes", "i8", (2,)),
    ],
    align=True,
)
GROUP = np.dtype(
    [
        ("body", "i4"),
        ("offset", "i4"),  # whether it has an `origin`; a link's shapes are given in its body's frame
        ("start", "i4"),  # its shapes are start:stop
        ("stop", "i4"),
        ("travel", "f8"),  # at least the length of the path of any of its points, so far
        ("moved", "f8"),  # at least the displacement of any of its points since the step began
        ("last_step", "f8"),  # the same over the last step
        ("last_swing", "f8"),  # the part of that which its shapes' ends do not show: rotation times `lever`
        ("center", "f8", (3,)),  # of a bounding sphere, in the world
        ("extent", "f8"),  # its radius
        ("local_center", "f8", (3,)),
        ("lever", "f8"),  # how far a point of a shape can be from the segment between its ends, radius aside
        ("pose", "f8", (3, 4)),  # of its frame in the world
        ("origin", "f8", (3, 4)),  # of its frame in its body
        ("previous", "f8", (3, 4)),  # `pose` when the last step began
    ],
    align=True,
)
# A gap is a distance less the margin. `bound` less the two groups' `travel` is a lower bound of it.
GROUP_PAIR = np.dtype(
    [
        ("first", "i4"),
        ("second", "i4"),
        ("start", "i4"),  # its pairs of shapes are start:stop
        ("stop", "i4"),
        ("bound", "f8"),  # infinite if nothing can move the two against each other
        ("margin", "f8"),  # the nominal one; its pairs of shapes may have less
        ("held", "i8"),  # whether one of the two is a held object
    ],
    align=True,
)
PAIR = np.dtype([("first", "i4"), ("second", "i4"), ("margin", "f8"), ("bound", "f8")], align=True)
# A cloud's sphere tree, in depth-first order. Its indices count from the cloud's own first point and node.
NODE = np.dtype(
    [
        ("center", "f8", (3,)),
        ("radius", "f8"),
        ("start", "i4"),  # its points are start:stop
        ("stop", "i4"),
        ("next", "i4"),  # the first node that is not under it
    ],
    align=True,
)


class CollisionTables(NamedTuple):
    shapes: Array  # of SHAPE
    groups: Array  # of GROUP
    group_pairs: Array  # of GROUP_PAIR
    pairs: Array  # of PAIR
    vertices: Array  # (n, 3): of convex hulls, and the points of clouds
    faces: Array  # (n, 4): the outward unit normal and the offset of a face; normal . x <= offset inside
    edges: Array  # (n, 12): a point of an edge, its direction, and the normals of the two faces that meet there
    nodes: Array  # of NODE
    contacts: Array  # (MAX_CONTACTS, 7) workspace: a distance, a point and a normal
    discrete: Array  # (1,) bool: the shapes stay where they were last placed, and a solver's step does not move them


def empty_tables() -> CollisionTables:
    """Tables with no shapes. Their two vertices and their edge are the unit segment along x, a capsule's hull."""
    shapes, groups, group_pairs, pairs = (np.zeros(0, dtype) for dtype in (SHAPE, GROUP, GROUP_PAIR, PAIR))
    hull = np.eye(2, 3, -1), np.zeros((0, 4)), np.eye(1, 12, 3)
    nodes, contacts = np.zeros(0, NODE), np.zeros((MAX_CONTACTS, 7))
    return CollisionTables(shapes, groups, group_pairs, pairs, *hull, nodes, contacts, np.zeros(1, bool))
