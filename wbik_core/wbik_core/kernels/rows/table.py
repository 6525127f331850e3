"""The rows of tasks and constraints: their errors and Jacobians, in arrays that one solver shares.

The error is target minus current. The Jacobian J is minus its derivative, so a step x with J x = error closes it.
A one-sided row is an inequality, error <= 0.
"""

from typing import Any, NamedTuple

import numpy as np

from wbik_core.arrays import Array
from wbik_core.kernels._numba.jit import inline
from wbik_core.kernels.math.kinematics import Placement, frame_pose
from wbik_core.kernels.math.rotations import Pose, compose, load_pose

SCRATCH_ROWS = 12

# One task or constraint.
TASK = np.dtype(
    [
        ("kind", "i8"),  # its kernel's place in the registry
        ("start", "i8"),  # its rows are start:stop, and those from `split` on are angles
        ("split", "i8"),
        ("stop", "i8"),
        # What the solver needs to know of any kind.
        ("constraint", "i8"),
        ("one_sided", "i8"),
        ("preference", "i8"),  # falling short is no failure
        ("cartesian", "i8"),  # it is a position, a rotation or both, whose direction of motion is kept at the limits
        ("places", "i8"),  # it is the position or the pose of a link
        ("on_arm", "i8"),  # and that link is on an arm that a trunk carries
        ("keeps_jacobian", "i8"),  # its Jacobian is not set to zero before its kernel runs
        ("fed_forward", "i8"),
        ("gain", "f8"),  # the share of its error to close in one step
        ("max_step", "f8", (2,)),  # linear, angular
        ("tolerance", "f8", (2,)),
        # The kernel's arguments. Each kind reads those that it needs.
        ("body", "i8"),
        ("offset", "f8", (4, 4)),
        ("reference", "i8"),  # the body, and the frame on it, in which the target is given
        ("reference_offset", "f8", (4, 4)),
        ("target", "f8", (4, 4)),
        ("twist", "f8", (6,)),  # the target's own velocity
        ("target_axes", "i8"),  # rows lie along the target's axes instead of the reference's
        ("axis", "f8", (3,)),  # a unit vector in the tool
        ("margin", "f8"),
        ("dimension", "i8"),  # of the motion that counts: 3 for a position, 6 for a pose
        ("tables", "i8"),  # the address of a collision constraint's `CollisionTables`; else 0
        ("swept", "i8"),  # pairs that a step could reach get rows, and not only those inside their margins
        ("braking", "f8"),  # a pair's stopping distance over the square of its approach in one step
        # Written by the step.
        ("depth", "f8"),  # of the deepest pair inside its margin, when the step began
        ("ran", "i8"),  # in the last step
        ("residual", "f8"),  # what the last step could not remove
        ("best", "f8"),  # its error when it last made progress
        ("unmet", "i8"),  # it was outside its tolerance after the last step
        ("stalled", "f8"),  # seconds without progress
    ],
    align=True,
)

ROW = np.dtype(
    [
        ("share", "f8"),  # its weight as the user gave it
        ("weight", "f8"),  # the same, over the largest of its level; zero leaves the row out
        ("one_sided", "i8"),  # asks for J x >= error instead of J x = error
        ("column", "i8"),  # these three are arguments of the task's kernel
        ("target", "f8"),
        ("vector", "f8", (3,)),
        ("velocity", "f8"),  # how fast the target's own motion adds to the error
        ("distance", "f8"),  # the error, less the target's motion
        ("closing", "f8"),  # the part of this step that closes that distance
        ("motion", "f8"),  # the part that follows the target's motion
        ("wanted", "f8"),  # the level's right-hand side, and afterwards a one-sided row's bound
        ("before", "f8"),  # the error before the step
        ("predicted", "f8"),  # the error after it, to first order
        ("after", "f8"),  # the true error after it
    ],
    align=True,
)


class RowTable(NamedTuple):
    """The errors, Jacobians and row options of all the tasks and constraints of one solver."""

    jacobian: Array  # (rows + SCRATCH_ROWS, nv); any kernel may overwrite the extra rows
    error: Array  # (rows,)
    info: Array  # (rows,) of ROW


def new_row_table(count: int, nv: int) -> RowTable:
    return RowTable(np.zeros((count + SCRATCH_ROWS, nv)), np.zeros(count), np.zeros(count, ROW))


@inline
def task_frames(at: Placement, task: Any) -> tuple[Pose, Pose, Pose]:
    """The world poses of a task's tool, reference and target."""
    reference = frame_pose(at, task["reference"], task["reference_offset"])
    return frame_pose(at, task["body"], task["offset"]), reference, compose(reference, load_pose(task["target"]))
