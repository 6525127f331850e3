"""Read the occupied voxels of an octomap_msgs/Octomap.

Both formats list an octree's nodes depth first. A full node is its log-odds as a float, and a byte with a bit for each
child. A binary node is two bits for each child: 1 is a free leaf, 2 an occupied leaf, and 3 a node that is listed.
"""

import numpy as np

from wbik_core.arrays import Array
from wbik_core.collision.obstacles import MAX_POINTS
from wbik_core.errors import InputError

DEPTH = 16  # levels under the root, which is centred on the origin
MAX_BYTES = 50_000_000
FULL_NODE = np.dtype([("log_odds", "<f4"), ("children", "u1")])
OCTANTS = np.array([(child & 1, child >> 1 & 1, child >> 2) for child in range(8)])


def occupied_voxels(data: bytes, binary: bool, resolution: float) -> Array:
    """The centres (n, 3) of the occupied voxels. A larger leaf gives all the voxels in it."""
    if not 0 < resolution <= 10:
        raise InputError(f"its resolution must be over 0 and at most 10 m, not {resolution:g}")
    if not 0 < len(data) <= MAX_BYTES or len(data) % (2 if binary else FULL_NODE.itemsize):
        raise InputError(f"its data must be whole nodes, and at most {MAX_BYTES} bytes")
    if binary:
        codes = np.frombuffer(data, "<u2")[:, None] >> np.arange(0, 16, 2, dtype=np.uint16) & 3
        listed, occupied = codes == 3, codes == 2
    else:
        records = np.frombuffer(data, FULL_NODE)
        listed = np.unpackbits(records["children"][:, None], axis=1, bitorder="little").view(bool)
        occupied = (records["log_odds"] >= 0) & (records["children"] == 0)
    tree, nodes, cells, voxels = _DepthFirstTree(listed), np.zeros(1, int), np.zeros((1, 3), int), np.zeros((0, 3), int)
    for depth in range(DEPTH + 1):
        if not binary:
            voxels = np.vstack([voxels, cells[occupied[nodes]]])
        if len(voxels) * 8 ** (DEPTH - depth) > MAX_POINTS:
            raise InputError(f"it has more than {MAX_POINTS} occupied voxels")
        if depth < DEPTH:
            voxels = (2 * voxels[:, None] + OCTANTS).reshape(-1, 3)
            if binary:
                parents, octants = np.nonzero(occupied[nodes])
                voxels = np.vstack([voxels, 2 * cells[parents] + OCTANTS[octants]])
            parents, octants, nodes = tree.children(nodes)
            cells = 2 * cells[parents] + OCTANTS[octants]
    if len(nodes) if binary else listed[nodes].any():
        raise InputError(f"its tree is more than {DEPTH} levels deep")
    return (voxels - 2 ** (DEPTH - 1) + 0.5) * resolution


class _DepthFirstTree:
    """Finds the children of many nodes at once, from the mask (nodes, 8) of those that each has.

    A reader would keep a stack of the nodes still to come. A node with r later siblings is the first after its parent
    at which that stack is r higher than it was at the parent.
    """

    def __init__(self, listed: Array) -> None:
        self._listed, growth = listed, listed.sum(axis=1) - 1
        after = np.cumsum(growth)
        if after[-1] != -1 or (after[:-1] < 0).any():
            raise InputError("its data is not one whole tree")
        self._keys = (after - growth) * len(listed) + np.arange(len(listed))  # the stack's height, then the node
        self._sorted = np.sort(self._keys)

    def children(self, nodes: Array) -> tuple[Array, Array, Array]:
        """For each child of `nodes`: its parent's place among them, its octant, and its own node."""
        listed, count = self._listed[nodes], len(self._listed)
        parents, octants = np.nonzero(listed)
        later = np.cumsum(listed.sum(axis=1))[parents] - 1 - np.arange(len(parents))
        found = np.searchsorted(self._sorted, self._keys[nodes[parents]] + later * count, side="right")
        return parents, octants, self._sorted[found] % count
