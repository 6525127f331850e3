"""Jogging: turn a stream of twists into a task's target."""

import math

import numpy as np

from wbik_core.arrays import Array
from wbik_core.tasks.spatial import SpatialTask, mask_weights
from wbik_core.transforms import displaced, displacement

SMOOTHING = 0.04  # seconds: the time constant with which the twist changes
LEAD = np.array([0.02, 0.1])  # metres and radians by which the target may be ahead of the tool
ON_LINE = np.array([0.002, 0.01])  # the same when it halts at a limit
STOPPED = 1e-4  # m/s and rad/s


class Jog:
    """Integrates a twist from the tool's pose, in the task's own frame.

    A tool that cannot keep up drags the target along, so no error is stored and it slides along a limit. With `halts`
    the target waits for the tool instead, which therefore stays on its line and stops where that ends.

    Attributes:
        twist: The target's.
        halted: Whether the target is waiting.
    """

    def __init__(self, task: SpatialTask, tool: Array, *, halts: bool) -> None:
        self._task, self._halts, self.target = task, halts, tool
        self.twist, self.halted = np.zeros(6), False

    def advance(self, tool: Array, wanted: Array, dt: float) -> None:
        """Move the target on from the last tick's, and set its twist for this one."""
        self.target = displaced(self.target, self.twist * dt)
        error = self._counted(displacement(tool, self.target))
        sizes = np.linalg.norm(error, axis=1)
        if not self._halts:
            error *= (LEAD / np.maximum(sizes, LEAD))[:, None]
        elif np.sum(error * wanted.reshape(2, 3) / ON_LINE[:, None] ** 2) > 0:  # the way back is always open
            wanted = wanted * min(max(2 - 2 * (sizes / ON_LINE).max(), 0.0), 1.0)
        self.halted = self._halts and bool((sizes > 0.9 * ON_LINE).any())
        self.target = displaced(tool, error.ravel())
        slows = self._halts and (sizes > ON_LINE / 2).any() and wanted @ wanted < self.twist @ self.twist
        self.twist = wanted if slows else self.twist + (wanted - self.twist) * -math.expm1(-dt / SMOOTHING)

    @property
    def moving(self) -> bool:
        return bool(np.abs(self.twist).max() > STOPPED)

    def _counted(self, error: Array) -> Array:
        """(2, 3): the part of a displacement that the task sees."""
        task = self._task
        linear, angular = task.shape
        axes = getattr(task, "axes", "xyz")
        masks = [mask_weights(axes * bool(linear)), mask_weights(getattr(task, "rotation_axes", axes) * bool(angular))]
        frame = self.target[:3, :3] if task.axes_frame == "target" else np.eye(3)
        return np.asarray(error.reshape(2, 3) @ frame * masks @ frame.T)
