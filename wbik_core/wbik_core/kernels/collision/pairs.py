"""The collision constraint's rows: one inequality for each contact that could reach its margin within a step.

For a contact at point p with normal n, the error is minus the gap and the Jacobian is n . (J_first(p) - J_second(p)).
"""

from typing import Any

from wbik_core.arrays import Array
from wbik_core.kernels._numba.jit import Handle, inline, inner, kernel
from wbik_core.kernels._numba.view import address_of, view, view_at
from wbik_core.kernels.collision.broad_phase import culling, deepest, known_gap, place_shapes
from wbik_core.kernels.collision.distances import Nearest
from wbik_core.kernels.collision.narrow_phase import find_contacts
from wbik_core.kernels.collision.tables import CollisionTables, empty_tables
from wbik_core.kernels.math.kinematics import Placement, Tree, point_velocity, step_inward
from wbik_core.kernels.math.linear import fill
from wbik_core.kernels.math.rotations import Vec, dot, load
from wbik_core.kernels.rows.table import RowTable

MAX_ROWS = 256
REACH = 0.02  # metres; a pair this near its margin gets a row, and a farther one while it moves
RUNNER_UP = 0.003  # unless another pair of the same two groups is nearer by this much
GROWTH = 3.0  # one step may take a group REACH / 2 plus this many times as far as the last one did

_tables_at = view_at(empty_tables())


@kernel
def pin_tables(tables: CollisionTables) -> Any:
    """A handle of the tables, and their address for task["tables"], which is valid while the handle is kept."""
    handle: Any = Handle(tables)
    return handle, address_of(view(handle))


@inline
def _approach(tables: CollisionTables, first: Any, second: Any, normal: Vec) -> float:
    """At most how far two shapes closed in along `normal` during the last step."""
    towards = min(dot(normal, load(first["shift"], 0)), dot(normal, load(first["shift"], 3)))
    closing = max(dot(normal, load(second["shift"], 0)), dot(normal, load(second["shift"], 3))) - towards
    swing: float = tables.groups[first["group"]]["last_swing"] + tables.groups[second["group"]]["last_swing"]
    return max(closing + swing, 0.0)


@inner
def _add_row(tree: Tree, at: Placement, bodies: tuple[int, int], found: Nearest, task: Any, rows: RowTable) -> None:
    """Ask that the gap in `found` stay positive. When the rows are full, it replaces one with a wider gap."""
    gap, point, normal = found
    row = task["stop"]
    if row < task["start"] + MAX_ROWS:
        task["stop"] += 1
    else:
        row = task["start"] + 1
        for other in range(row, task["stop"]):
            row = other if rows.error[other] < rows.error[row] else row
        if rows.error[row] > -gap:
            return
    rows.error[row] = -gap
    fill(rows.jacobian[row], 0.0)
    body, reference = bodies
    while body != reference:
        b, sign, body, reference = step_inward(tree, body, reference)
        rows.jacobian[row, tree.bodies[b]["column"]] += sign * dot(normal, point_velocity(at.screw[b], point))


@inline
def _add_rows(tables: CollisionTables, pair: Any, reach: float, context: Any) -> tuple[float, float]:
    """Add a row for each contact of two shapes with a gap under near + braking approach^2; see `culling`."""
    tree, at, task, rows, near, braking = context
    first, second = tables.shapes[pair["first"]], tables.shapes[pair["second"]]
    distance, count = find_contacts(tables, first, second, reach + pair["margin"])
    for i in range(count):
        gap, normal = tables.contacts[i, 0] - pair["margin"], load(tables.contacts[i], 4)
        if gap < near + braking * _approach(tables, first, second, normal) ** 2:
            bodies = int(tables.groups[first["group"]]["body"]), int(tables.groups[second["group"]]["body"])
            _add_row(tree, at, bodies, (gap, load(tables.contacts[i], 1), normal), task, rows)
    return distance - pair["margin"], reach


_add_group_rows = culling(_add_rows)


@inner
def collision_rows(tree: Tree, at: Placement, q: Array, task: Any, rows: RowTable, derive: bool) -> None:
    """With `derive`, write a row for each contact that could reach its margin. Without, only find the deepest.

    The task's first row stands for the deepest: its error is how far that pair is inside its margin. Unless the
    task is `swept`, only pairs that are inside their margins get rows.
    """
    tables = _tables_at(task["tables"])
    if not tables.discrete[0]:
        place_shapes(tables, at, derive)
    if not derive:
        fill(rows.error[task["start"] : task["stop"]], 0.0)
        rows.error[task["start"]] = deepest(tables)
        return
    task["stop"], least, swept = task["start"] + 1, 0.0, task["swept"] != 0
    braking = task["braking"] if swept else 0.0
    for both in tables.group_pairs:
        step = tables.groups[both["first"]]["last_step"] + tables.groups[both["second"]]["last_step"]
        near = min(REACH, max(known_gap(tables, both)[0], 0.0) + RUNNER_UP) + GROWTH * step if swept else 0.0
        context = tree, at, task, rows, near, braking
        least = min(least, _add_group_rows(tables, both, near + braking * step * step, context))
    task["depth"], rows.error[task["start"]] = -least, -1.0


@inner
def went_too_far(task: Any, rows: RowTable) -> bool:
    """Whether the step cut into a margin by its curvature, or was long enough to reach a pair that had no row."""
    tables = _tables_at(task["tables"])
    too_far = rows.error[task["start"]] > task["depth"] + 2e-4
    if not tables.discrete[0]:
        for group in tables.groups:
            too_far |= group["moved"] > 0.5 * REACH + GROWTH * group["last_step"]
    return bool(too_far)
