"""Answer the plugin's requests for one group."""

import numpy as np

from wbik_core.arrays import Array
from wbik_core.errors import ModelError
from wbik_core.pose.chain.extract import cut_chain
from wbik_core.pose.chain.searcher import Searcher
from wbik_core.pose.chain.selection import select
from wbik_ros.moveit_worker.group import Group

IMPOSSIBLE, MISSED, SOLVED = range(3)
NEW_QUERY = -1


class GroupSearch:
    """The search of one group, for one thread.

    It runs the `Searcher` under `PoseSolver`, since a request resumes at a given attempt and needs no diagnosis.

    Attributes:
        request: The timeout; the attempt to resume at, or `NEW_QUERY`; whether there are distances; a 4x4 goal for each
            tip; the seed; and the distance that each variable may be from the seed.
    """

    def __init__(self, group: Group) -> None:
        robot = group.robot
        selection = select(robot, group.base, group.tips, None, group.movable, None)
        chain = cut_chain(robot, robot.frame(group.base), list(map(robot.frame, group.tips)), selection.movable)
        if not chain.moving:
            raise ModelError(f"no joint that may move lies between the base and {', '.join(group.tips)}")
        joints = chain.joints[: chain.moving]
        self._moving, self._limits = joints["index"].tolist(), (joints["lower"].tolist(), joints["upper"].tolist())
        names = [robot.joint_names[index] for index in self._moving]
        self._searcher = Searcher(chain, group.tips, names, robot.nq, group.options)
        self._plain = self._searcher.plain
        # Views of the limits that the kernels read. Packing new ones for each request would cost more than its search.
        tables = [each.query.chain.joints[: chain.moving] for each in {self._searcher, self._plain}]
        self._bounds, self._narrowed = [(table["lower"], table["upper"]) for table in tables], False
        self._followers = [each for each in group.followers if each[1] in self._moving]

        sizes = np.cumsum([3, 16 * len(group.tips), robot.nq, robot.nq])
        self.request, self._reply = np.zeros(sizes[-1]), np.zeros(2 + robot.nq)
        self._header, goals, self._seed, self._distances = np.split(self.request, sizes[:-1])
        self._goals = goals.reshape(-1, 4, 4).squeeze()

    def answer(self) -> Array:
        """The reply to `request`: the outcome, the attempt to resume at, and the solution or the nearest miss."""
        timeout, attempt, has_distances = self._header.tolist()
        reply = self._reply
        if (has_distances or self._narrowed) and not self._set_bounds(bool(has_distances)):
            reply[0] = IMPOSSIBLE
            return reply
        # If a mode's best solution is not valid, the plain search goes through all of them from the start.
        searcher = self._searcher if attempt == NEW_QUERY else self._plain
        result = searcher.run(self._goals, self._seed, timeout, max(int(attempt), 0))
        q = result.q
        for follower, leader, multiplier, offset in self._followers:
            q[follower] = multiplier * q[leader] + offset
        reply[0] = SOLVED if result.success else MISSED
        reply[1] = result.attempts if searcher is self._plain else 0
        reply[2:] = q
        return reply

    def _set_bounds(self, narrow: bool) -> bool:
        """Set the searches' limits: the joints' own, or the part near the seed. False if there is no such part."""
        lower, upper = self._limits
        if narrow:  # for so few numbers, lists are quicker than arrays
            seed, distances, lower, upper = self._seed.tolist(), self._distances.tolist(), lower[:], upper[:]
            for follower, leader, multiplier, _ in self._followers:
                if multiplier:
                    distances[leader] = min(distances[leader], distances[follower] / abs(multiplier))
            for joint, index in enumerate(self._moving):
                if (least := seed[index] - distances[index]) > lower[joint]:
                    lower[joint] = least
                if (most := seed[index] + distances[index]) < upper[joint]:
                    upper[joint] = most
                if lower[joint] > upper[joint]:
                    return False
        for own_lower, own_upper in self._bounds:
            own_lower[:], own_upper[:] = lower, upper
        self._narrowed = narrow
        return True
