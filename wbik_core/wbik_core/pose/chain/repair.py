"""Move a chain's solution out of collision, and inside other constraints, in the null space of its tips."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numba
import numpy as np

from wbik_core.arrays import Array
from wbik_core.collision.pairs import columns_between
from wbik_core.constraints.closed_loop import passive_columns
from wbik_core.constraints.constraint import Constraint
from wbik_core.kernels.search import repair as kernels
from wbik_core.kernels.search.chain_search import Outcome, new_batch
from wbik_core.model.robot import Robot
from wbik_core.pose.chain.extract import window
from wbik_core.pose.chain.searcher import Searcher
from wbik_core.pose.chain.selection import Selection
from wbik_core.pose.options import axis_frame
from wbik_core.pose.task_searcher import SearchResult, TaskSearcher
from wbik_core.solver.limits import dof_table
from wbik_core.tasks.frame import FrameTask

MAX_KINDS = 16


def moving_columns(robot: Robot, selection: Selection, searcher: Searcher) -> Array:
    """A mask (nv,) of the chain's moving joints, and of the joints off the chain that loops move with them."""
    columns, root = np.arange(robot.nv), robot.frame(selection.root).body
    driven = np.isin(columns, searcher.indices - robot.joint_start + robot.tree.base)
    on_chain = [column for tip in selection.tips for column in columns_between(robot, robot.frame(tip).body, root)]
    return np.asarray(driven | passive_columns(robot, driven, np.isin(columns, on_chain)))


class ConstraintRepair:
    """A local search with the tips as frame tasks, under the constraints. It serves one query at a time."""

    def __init__(
        self, robot: Robot, selection: Selection, searcher: Searcher, constraints: Sequence[Constraint]
    ) -> None:
        self._robot, axes = robot, searcher.query.chain.tips["axis"]
        self._turns = [axis_frame(axis) for axis in axes]
        self._tasks = [
            FrameTask(
                tip,
                reference=selection.root,
                offset=tool @ turn,
                rotation_axes="xy" if axis.any() else "xyz",
                axes_frame="target",
            )
            for tip, tool, turn, axis in zip(selection.tips, selection.tools, self._turns, axes, strict=True)
        ]
        self._columns = searcher.indices - robot.joint_start + robot.tree.base
        dofs = dof_table(robot, 1.0, math.inf, math.inf, ())
        dofs["locked"] = ~moving_columns(robot, selection, searcher)
        self._moved = dofs["position_index"][dofs["locked"] == 0]
        self._search = TaskSearcher(robot, self._tasks, constraints, dofs, robot.configuration())
        self._tolerances = self._anywhere = np.full((len(axes), 2), math.inf)
        self.cause, self.violation = self._search.cause, self._search.violation
        self._work = kernels.RepairWork(np.array(self._turns), *map(np.zeros, (robot.nq, robot.nq, robot.nq, 1)))
        self._handle, self.stance_size = kernels.repair_handle(self._work), self._search.stance_size
        self._kernel: Any = None
        if searcher.repairs_in_kernel:
            self._load(searcher.workspace(new_batch(np.zeros((1, len(axes), 4, 4)), np.zeros((1, robot.nq)))))

    @property
    def refused(self) -> bool:
        """Whether the last query of `search` had a solution that did not pass."""
        return bool(self._work.depth[0] < math.inf)

    def refresh(self, searcher: Searcher, seed: Array) -> None:
        """Take up the tolerances, and the constraints as they are now."""
        self._tolerances = searcher.tolerances
        self._search.refresh(self._robot.checked(seed, "the seed"))

    def search(self, workspace: Any, start: int, stop: int, attempt: int, timeout: float) -> Outcome:
        """`Searcher.search` with the repairs, all in one compiled call. Call `refresh` first."""
        kernel, handles = self._kernel or self._load(workspace), self._search.handles(self._tolerances)
        outcome: Outcome = kernel(*handles, self._handle, workspace, start, stop, attempt, timeout)
        self._search.check_finite()
        return outcome

    def prepare(self, searcher: Searcher, goals: Array, seed: Array) -> None:
        """`refresh`, and take up a query for `repair`."""
        for task, goal, turn in zip(self._tasks, goals, self._turns, strict=True):
            task.target = goal @ turn
        box = self._search.dofs
        box["lower"][self._columns], box["upper"][self._columns] = window(searcher.query, seed)
        self.refresh(searcher, seed)

    def repair(self, q: Array, *, anywhere: bool = False, most_steps: int = -1) -> SearchResult:
        """One descent from q, which stays as it is if they hold. With `anywhere` the tips may leave their goals."""
        found = self._search.run(q, self._anywhere if anywhere else self._tolerances, 1, 0.0, most_steps=most_steps)
        moved = q.copy()
        moved[self._moved] = found.q[self._moved]
        return found._replace(q=moved)

    def _load(self, workspace: Any) -> Any:
        """The kernel's compiled entry, which saves the time of looking at its arguments' types."""
        dispatcher: Any = kernels.search_and_repair
        arguments = *self._search.handles(self._anywhere, math.inf), self._handle, workspace, 0, 0, 0, 0.0
        self._kernel = dispatcher.compile(tuple(map(numba.typeof, arguments)))
        return self._kernel


class RepairPool:
    """A pool of `ConstraintRepair`s, one for each query under way. Making one takes milliseconds, so they are kept."""

    def __init__(self, robot: Robot, selection: Selection, constraints: Sequence[Constraint]) -> None:
        self._robot, self._selection, self._constraints = robot, selection, constraints
        self._idle: dict[bytes, list[ConstraintRepair]] = {}  # by the tips' free axes

    @contextmanager
    def lend(self, searcher: Searcher) -> Iterator[ConstraintRepair]:
        if len(self._idle) > MAX_KINDS:
            self._idle.clear()
        idle = self._idle.setdefault(searcher.free_axes, [])
        try:
            repair = idle.pop()
        except IndexError:
            repair = ConstraintRepair(self._robot, self._selection, searcher, self._constraints)
        yield repair
        idle.append(repair)
