"""Cut the joints between a root and its tips out of a robot, as a small tree that stands on the root."""

from collections.abc import Collection, Sequence

import numpy as np

from wbik_core.arrays import Array
from wbik_core.kernels.math.kinematics import BODY, FIXED, Tree
from wbik_core.kernels.search.chain import JOINT, TIP, TURN, Chain
from wbik_core.kernels.search.chain_search import ChainQuery
from wbik_core.model.robot import Robot
from wbik_core.model.tree import Frame
from wbik_core.transforms import inverse

LEVER = 0.3  # of the chain's reach


def cut_chain(robot: Robot, root: Frame, tips: Sequence[Frame], movable: Collection[str]) -> Chain:
    """The chain from `root` to `tips`, of whose joints the search may move those in `movable`."""
    source = robot.tree.bodies
    bodies = [np.zeros(1, BODY)]
    # Where each body of the robot that has been reached sits in the new tree.
    placed = {root.body: Frame(0, inverse(root.offset))}

    def attach(joint: int, parent: int, origin: Array, sign: float) -> int:
        body = source[joint : joint + 1].copy()
        body["parent"], body["origin"] = parent, origin[:3]
        body["ratio"] *= sign
        body["shift"] *= sign
        bodies.append(body)
        return len(bodies) - 1

    ends = np.zeros(len(tips), TIP)
    for index, tip in enumerate(tips):
        up, down = _path(source["parent"], root.body, tip.body)
        for body in up:  # a joint that is passed from its child to its parent moves the other way
            if (parent := int(source["parent"][body])) not in placed:
                placed[parent] = Frame(attach(body, *placed[body], -1.0), inverse(_origin(source, body)))
        for body in down:
            if body not in placed:
                parent, offset = placed[int(source["parent"][body])]
                placed[body] = Frame(attach(body, parent, offset @ _origin(source, body), 1.0), np.eye(4))
        ends["body"][index], ends["offset"][index] = placed[tip.body].body, (placed[tip.body].offset @ tip.offset)[:3]

    tree = Tree(FIXED, np.concatenate(bodies).astype(BODY))
    joints, moving = _renumber(robot, tree.bodies[1:], movable)
    return Chain(tree, ends, joints, moving, _length(tree, ends, joints))


def window(query: ChainQuery, q: Array) -> tuple[Array, Array]:
    """The range of each moving joint for a search whose seed is the robot's configuration q."""
    joints = query.chain.joints[: query.chain.moving]
    seed, lower, upper = q[joints["index"]], joints["lower"], joints["upper"]
    if query.max_distance == np.inf:
        return lower, upper
    return np.clip(seed - query.max_distance, lower, upper), np.clip(seed + query.max_distance, lower, upper)


def random_positions(fractions: Array, lower: Array, upper: Array, seed: Array) -> Array:
    """The points `fractions` along the joints' ranges; along the turn around the seed for a joint with no ends."""
    endless, middle = np.isinf(upper - lower), np.clip(seed, lower, upper)
    lower = np.where(endless, np.maximum(lower, middle - np.pi), lower)
    upper = np.where(endless, np.minimum(upper, middle + np.pi), upper)
    return np.asarray(lower + fractions * (upper - lower))


def nearest_turns(angles: Array, lower: Array, upper: Array, seed: Array) -> Array:
    """The angles, moved by whole turns as near the seed as the limits allow. NaN where no turn is inside them."""
    fewest, most = np.ceil((lower - angles) / TURN), np.floor((upper - angles) / TURN)
    return np.where(fewest <= most, angles + TURN * np.clip(np.rint((seed - angles) / TURN), fewest, most), np.nan)


def _origin(bodies: Array, body: int) -> Array:
    return np.vstack([bodies["origin"][body], (0, 0, 0, 1)])


def _path(parents: Array, start: int, end: int) -> tuple[list[int], list[int]]:
    """The bodies whose joints lie between two bodies: those on the way up, then those on the way down."""
    up, down = [], []
    while start != end:
        if start > end:
            up.append(start)
            start = int(parents[start])
        else:
            down.append(end)
            end = int(parents[end])
    return up, down[::-1]


def _renumber(robot: Robot, bodies: Array, movable: Collection[str]) -> tuple[Array, int]:
    """Point the bodies' columns into the chain's own configuration, which has the moving joints first."""
    indices = (bodies["column"] - robot.tree.base).tolist()
    moving = sorted({index for index in indices if robot.joint_names[index] in movable})
    order = moving + sorted(set(indices) - set(moving))
    bodies["column"] = [order.index(index) for index in indices]
    joints = np.zeros(len(order), JOINT)
    joints["index"] = np.add(order, robot.joint_start)
    joints["lower"], joints["upper"] = robot.limits.lower[order], robot.limits.upper[order]
    joints["turns"] = 1
    joints["turns"][bodies["column"][(bodies["slides"] != 0) | (bodies["ratio"] % 1 != 0)]] = 0
    return joints, len(moving)


def _length(tree: Tree, tips: Array, joints: Array) -> float:
    """A typical lever of the chain, so that the search behaves alike on a finger and on a crane."""
    travel = np.nan_to_num(joints["upper"] - joints["lower"], posinf=1.0)
    reach = np.zeros(len(tree.bodies))
    for index, body in enumerate(tree.bodies[1:], 1):
        link = np.linalg.norm(body["origin"][:, 3]) if body["parent"] else 0.0
        reach[index] = reach[body["parent"]] + link + (min(travel[body["column"]], 1.0) if body["slides"] else 0.0)
    longest = float(np.max(reach[tips["body"]] + np.linalg.norm(tips["offset"][:, :, 3], axis=1)))
    return LEVER * longest if longest > 1e-6 else 1.0
