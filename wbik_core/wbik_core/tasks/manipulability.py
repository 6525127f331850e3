"""Keep a limb away from its singularities."""

from typing import Any

import numpy as np

from wbik_core.arrays import Array
from wbik_core.errors import InputError
from wbik_core.model.robot import Robot
from wbik_core.tasks.task import Task
from wbik_core.transforms import as_vector


class ManipulabilityTask(Task):
    """Yoshikawa's measure m = sqrt(det(J J^T)) of a link is at least the target; a high one maximises it.

    With no target it keeps what it starts with. It runs in NumPy, not in the kernels.

    Args:
        link: The end of the limb.
        reference: The link that the limb hangs from; the root link by default.
        rotation: Whether J has the rotation's rows too. A limb of under six joints needs False.
    """

    one_sided = True
    yields = True
    default_gain = 4.0

    def __init__(
        self,
        link: str,
        *,
        reference: str | None = None,
        rotation: bool = True,
        name: str = "manipulability",
        **options: Any,
    ) -> None:
        super().__init__(name=name, **options)
        self.link, self.reference, self._size = link, reference, 6 if rotation else 3

    def current(self, robot: Robot, q: Array) -> Array:
        return np.array([_measure(self._limb(robot, q)[2])])

    def check_target(self, value: Any) -> Array:
        return as_vector(np.ravel(value), 1, f"the target of task {self.name!r}")

    def hold(self) -> None:
        """The least that it may be stays."""

    def error(self, robot: Robot, q: Array) -> Array:
        return np.zeros(1) if self.target is None else np.asarray(self.target - self.current(robot, q))

    def jacobian(self, robot: Robot, q: Array) -> Array:
        """dm/dq_k = m tr(J^+ dJ/dq_k). A joint turns the screws beyond it, and moves the tip under those before."""
        screws, columns, jacobian = self._limb(robot, q)
        weights = np.zeros((len(screws), 6))
        weights[:, : self._size] = columns @ np.linalg.pinv(jacobian)
        v, w, on_v, on_w = screws[:, :3], screws[:, 3:], weights[:, :3], weights[:, 3:]
        beyond = np.cumsum((np.cross(v, on_v) + np.cross(w, on_w))[::-1], axis=0)[::-1]
        before = np.cumsum(np.cross(on_v, w), axis=0) - np.cross(on_v, w)
        return np.asarray(_measure(jacobian) * (np.sum(w * beyond + v * before, axis=1) @ columns)[None])

    def _limb(self, robot: Robot, q: Array) -> tuple[Array, Array, Array]:
        """Each body's screw (n, 6) at the tip, from the root outwards; its column (n, nv); and J."""
        tip, root = robot.frame(self.link), robot.frame(self.reference or robot.root_link).body
        bodies = [tip.body]
        while bodies[-1] > root:
            bodies.append(robot.tree.bodies["parent"][bodies[-1]])
        if bodies.pop() != root or len(bodies) < self._size:
            raise InputError(
                f"task {self.name!r}: {self.link!r} must hang from its reference by {self._size} joints or more"
            )
        at = robot.placement(q)
        screws, columns = at.screw[bodies[::-1]], np.eye(robot.nv)[robot.tree.bodies["column"][bodies[::-1]]]
        screws[:, :3] += np.cross(screws[:, 3:], at.pose[tip.body] @ tip.offset[:, 3])
        return screws, columns, screws[:, : self._size].T @ columns


def _measure(jacobian: Array) -> float:
    return float(np.sqrt(max(np.linalg.det(jacobian @ jacobian.T), 0.0)))
