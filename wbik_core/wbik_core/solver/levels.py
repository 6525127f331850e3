"""Sort tasks and constraints into the levels of a `Problem`."""

from collections.abc import Collection, Sequence
from itertools import groupby

from wbik_core.arrays import Array
from wbik_core.constraints.self_collision import SelfCollision
from wbik_core.kernels.hierarchy.problem import Problem
from wbik_core.tasks.rows import Rows
from wbik_core.tasks.task import Task

EQUALITIES, INEQUALITIES, PLANTED, COLLISION = range(-4, 0)  # the ranks above every task's priority
LEAST_WEIGHT = 1e-12


def arrange(
    problem: Problem,
    sources: Sequence[Rows],
    infos: Sequence[Array],
    only: Collection[Task] | None,
    planted: Collection[Task],
    guided: bool,
) -> list[int]:
    """Write the order, the levels and the row weights. Returns the indices of the sources that run.

    Args:
        infos: Each source's rows. Weights count only against those of the same level.
        only: The tasks that are solved; all by default. If `guided`, the others are measured in a last level.
        planted: Tasks that rank above collision avoidance while they have the top priority.
    """
    enabled = [i for i, source in enumerate(sources) if source.enabled]
    top = min((task.priority for i in enabled if isinstance(task := sources[i], Task)), default=0)
    avoids = any(isinstance(sources[i], SelfCollision) for i in enabled)

    def rank(index: int) -> int:
        if isinstance(source := sources[index], Task):
            return PLANTED if avoids and source.priority == top and source in planted else int(source.priority)
        return COLLISION if isinstance(source, SelfCollision) else INEQUALITIES if source.one_sided else EQUALITIES

    solved = [i for i in enabled if only is None or not isinstance(sources[i], Task) or sources[i] in only]
    ranks = sorted({rank(i) for i in solved})
    levels = [list(members) for _, members in groupby(sorted(solved, key=rank), key=rank)]
    levels += [[i for i in enabled if i not in solved]] * guided
    running: list[int] = []
    for count, members in enumerate(levels):
        largest = max((infos[i]["share"].max(initial=LEAST_WEIGHT) for i in members), default=1.0)
        for i in members:
            infos[i]["weight"] = infos[i]["share"] / largest
        level = problem.levels[count]
        level["start"], level["stop"] = len(running), len(running) + len(members)
        level["cartesian"] = any(sources[i].cartesian for i in members)
        level["places"] = any(sources[i].places_link for i in members)
        running += members
    problem.order[: len(running)] = running
    state = problem.state[0]
    state["levels"], state["guided"] = len(levels), guided
    state["inequalities"] = ranks.index(INEQUALITIES) if INEQUALITIES in ranks else -1
    for i in set(range(len(sources))) - set(running):
        record = problem.tasks[i]
        record["ran"] = record["residual"] = record["stalled"] = record["unmet"] = 0
    return running
