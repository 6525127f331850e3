"""Numba functions: arrays in, arrays out, and no allocation on the hot path.

`solver`, `pose` and `collision` import the modules of this package. All other code uses only the names here.
"""

from wbik_core.kernels.collision.pairs import MAX_ROWS as COLLISION_ROWS
from wbik_core.kernels.human_frames import body_frames, foot_angles
from wbik_core.kernels.joint_checks import (
    FLAW,
    HEARD,
    NEWS,
    STAMP,
    checked_speed,
    note_gaps,
    pose_differs,
    take_readings,
    write_window,
)
from wbik_core.kernels.math import kinematics
from wbik_core.kernels.math.kinematics import BODY, PLANAR, Tree
from wbik_core.kernels.math.linear import all_finite
from wbik_core.kernels.math.matrices import displace, is_rigid, move_towards, write_pose
from wbik_core.kernels.math.rotations import exp_quaternion, from_quaternion, log_rotation, to_quaternion
from wbik_core.kernels.math.timing import time_path
from wbik_core.kernels.rows.registry import evaluate_one, kernel_index
from wbik_core.kernels.rows.table import TASK, new_row_table
from wbik_core.kernels.search import fingers

__all__ = [
    "BODY",
    "COLLISION_ROWS",
    "FLAW",
    "HEARD",
    "NEWS",
    "PLANAR",
    "STAMP",
    "TASK",
    "Tree",
    "all_finite",
    "body_frames",
    "checked_speed",
    "displace",
    "evaluate_one",
    "exp_quaternion",
    "fingers",
    "foot_angles",
    "from_quaternion",
    "is_rigid",
    "kernel_index",
    "kinematics",
    "log_rotation",
    "move_towards",
    "new_row_table",
    "note_gaps",
    "pose_differs",
    "take_readings",
    "time_path",
    "to_quaternion",
    "write_pose",
    "write_window",
]
