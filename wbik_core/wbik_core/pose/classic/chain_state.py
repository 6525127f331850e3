"""The state of a chain, for the methods that are written in Python."""

import numpy as np

from wbik_core.arrays import Array
from wbik_core.kernels.search import chain_search as search


class ChainState:
    """A chain's joint positions, with its pose error and Jacobian there. It serves one thread.

    Attributes:
        goals: (tips, 4, 4) in the root's frame.
        x: (n,) the moving joints, which `move_to` keeps between `lower` and `upper`.
        error: (6 tips,) what is left to go: metres over the chain's length, then radians. Free parts are zero.
        jacobian: (6 tips, n), in the same units.
        misses: (tips, 2) the distance and the angle to each goal.
        solved: Whether x is a solution, by the test that the compiled search uses.
    """

    def __init__(self, query: search.ChainQuery, goals: Array, q: Array) -> None:
        """It starts at the robot's configuration q, where the joints that do not move stay."""
        self.chain, self.goals, count = query.chain, goals, query.chain.moving
        self._workspace, work = search.new_workspace(query, search.new_batch(np.empty((0, 0, 4, 4)), np.empty((0, 0))))
        self._joints, self._at = q[self.chain.joints["index"]], work.at
        self.x, self.lower, self.upper = self._joints[:count], work.system.lower, work.system.upper
        self.error, self.jacobian, self.misses = work.system.residual, work.system.columns[:count].T, work.errors
        self.lower[:], self.upper[:] = self.chain.joints["lower"][:count], self.chain.joints["upper"][:count]
        self.rest = np.zeros(count)  # the goal of a method that has one for the null space
        # Each moving body, from the root outward, with the joint that moves it.
        columns = self.chain.tree.bodies["column"].tolist()
        self.bodies = [(body, joint) for body, joint in enumerate(columns) if body and joint < count]
        self.move_to(self.x)

    def move_to(self, x: Array) -> None:
        np.minimum(np.maximum(x, self.lower), self.upper, out=self.x)
        self.solved = search.check_solution(self._workspace, self.goals, self._joints)

    def move_joint(self, joint: int, amount: float) -> None:
        self.x[joint] += amount
        self.move_to(self.x)

    def pivot(self, body: int) -> Array:
        """A point on the axis of a body's joint."""
        return self._at.pose[body, :, 3]

    def spin(self, body: int) -> Array:
        """A body's angular velocity for a unit speed of its joint: zero if it slides."""
        return self._at.screw[body, 3:]

    def tip(self, index: int) -> Array:
        """A tip's (3, 4) pose."""
        tips = self.chain.tips
        body = self._at.pose[tips["body"][index]]
        pose = body[:, :3] @ tips["offset"][index]
        pose[:, 3] += body[:, 3]
        return np.asarray(pose)

    def free_jacobian(self) -> Array:
        """The Jacobian without the joints that the error pulls further into their stops."""
        pull = self.error @ self.jacobian
        return np.asarray(self.jacobian * np.where(pull > 0, self.x < self.upper, self.x > self.lower))
