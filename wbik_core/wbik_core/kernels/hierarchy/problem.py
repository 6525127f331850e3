"""Everything that one solver's kernels read and write, allocated once."""

from typing import Any, NamedTuple

import numpy as np

from wbik_core.arrays import Array
from wbik_core.kernels._numba.jit import Handle, call_back, inline, kernel
from wbik_core.kernels.hierarchy.active_set import ActiveSet, Region, new_active_set, new_region
from wbik_core.kernels.hierarchy.nullspace import NullSpace, new_null_space
from wbik_core.kernels.math.kinematics import Placement, Tree, joint_start, new_placement
from wbik_core.kernels.math.linear import copy
from wbik_core.kernels.rows.table import TASK, RowTable, new_row_table

# What a kernel can ask of Python in the middle of a step.
ERRORS, ERRORS_AND_JACOBIANS, SOLVE_QP = range(3)

LEVEL = np.dtype(
    [
        ("start", "i8"),  # its tasks are order[start:stop]
        ("stop", "i8"),
        ("cartesian", "i8"),  # it has a position or a rotation, whose direction of motion is kept at the limits
        ("places", "i8"),  # it has a position or a pose
        ("speed", "f8"),  # of its closing in the last step, in changes of the step that the acceleration limits allow
    ],
    align=True,
)

STATE = np.dtype(
    [
        ("dt", "f8"),
        ("levels", "i8"),
        ("guided", "i8"),  # the last level's tasks are only measured, and `vectors.guide` takes their place
        ("corrections", "i8"),
        ("method", "i8"),  # of the active set: NEVER, REUSE or ITERATE
        ("accelerated", "i8"),  # some acceleration limit is finite
        ("sudden", "i8"),  # a step can differ from the last by enough to surprise the collision rows
        ("cruise", "f8"),  # the longest finite max_step: the joints that are quick can make up for a slow one
        ("trunk_stiffness", "f8"),
        ("inequalities", "i8"),  # the level of the inequality constraints other than collision; -1 if there are none
        ("stride", "f8"),  # about the longest step that a joint takes
        ("python_tasks", "i8"),
        ("callback", "i8"),  # the address of a function that serves `request`, and returns 1 if it could
        ("request", "i8"),
        ("requested", "i8", (2,)),  # the tasks order[first:last] that it is about
        ("stiffness", "f8"),  # of the trunk, from the levels so far; see `damping.py`
        ("still", "i8"),  # no target has moved since the last step
        ("tools_moved_last", "i8"),  # the lowest target that moved, when any last did, places a link
        ("settling", "i8"),  # and those links have arrived, so what still moves is the body around them
        ("settled", "f8"),  # seconds of that, less those in which the posture came nearer to its target
        ("idle", "f8"),  # seconds for which no target has moved and no task has made progress
        ("trend", "i8"),  # 1 or -1: whether the motion last gained or lost speed
        ("flips", "i8"),  # steps in a row whose change reversed
        ("gain_scale", "f8"),  # scales the gains under a level that is stuck
        ("failed_task", "i8"),
    ],
    align=True,
)


class Vectors(NamedTuple):
    """The step's working vectors, each of shape (nv,)."""

    x: Array  # the step so far; always inside the region
    trial: Array  # a level's candidate
    force: Array
    pull: Array  # damping times its centre
    held: Array  # how much each entry moves the levels above, 0 to 1
    carried: Array  # damping handed down from them
    guide: Array  # the step to follow, if it is guided
    unlimited: Array  # a level's optimum without the velocity and acceleration limits
    top: Array  # the step that the top level alone would take
    least: Array  # the shortest step that the limits allow
    total: Array  # the whole step, while corrections are added to it


class Problem(NamedTuple):
    """Preallocated arrays for one solver: its model, its rows and the workspace of its QPs."""

    state: Array  # (1,) of STATE
    tree: Tree
    at: Placement
    q: Array  # (nq,) the configuration that `at` is placed at
    dofs: Array  # (nv,) of DOF
    tasks: Array  # of TASK
    order: Array  # the tasks that are on, by priority
    levels: Array  # of LEVEL
    rows: RowTable
    space: NullSpace
    boxes: Array  # (3, 2, nv); see `step_bounds`
    region: Region
    active: ActiveSet
    vectors: Vectors


def new_problem(tree: Tree, dofs: Array, tasks: int, rows: int) -> Problem:
    nv = len(dofs)
    return Problem(
        np.zeros(1, STATE),
        tree,
        new_placement(tree),
        np.zeros(nv + joint_start(tree.base) - tree.base),
        dofs,
        np.zeros(tasks, TASK),
        np.zeros(tasks, np.int64),
        np.zeros(tasks + 1, LEVEL),
        new_row_table(rows, nv),
        new_null_space(rows, nv),
        np.zeros((3, 2, nv)),
        new_region(rows, nv),
        new_active_set(rows, nv, 3 * (tasks + 1) + 2),  # a warm start for each level and box, and two for corrections
        Vectors(*np.zeros((len(Vectors._fields), nv))),
    )


@kernel
def make_handle(problem: Problem) -> Any:
    return Handle(problem)


@inline
def use_box(p: Problem, box: int) -> None:
    copy(p.boxes[box, 0], p.region.lower)
    copy(p.boxes[box, 1], p.region.upper)


@inline
def ask_python(state: Any, request: int) -> bool:
    state["request"] = request
    return bool(call_back(state["callback"]) == 1)
