"""One-sided rows that keep the centre of mass inside the support polygon."""

from typing import Any

from wbik_core.arrays import Array
from wbik_core.kernels._numba.jit import inline, inner
from wbik_core.kernels.math.kinematics import (
    Placement,
    Tree,
    add_wrench,
    center_of_mass,
    subtree_momentum,
)
from wbik_core.kernels.math.rotations import (
    ZERO,
    Vec,
    dot,
    load,
    load_pose,
    norm,
    scale,
    sub,
    transform,
    unit,
)
from wbik_core.kernels.rows.table import RowTable

INACTIVE = -1e3  # the error of a row whose point is no corner of the hull


@inline
def _contact(at: Placement, info: Any) -> Vec:
    return transform(load_pose(at.pose[info["column"]]), load(info["vector"], 0))


@inner
def _next_corner(at: Placement, infos: Array, corner: Vec) -> int:
    """The farthest active contact that has none to its right, seen from `corner`; -1 if that is inside."""
    best, edge = -1, ZERO
    for sweep in range(2):
        for index in range(len(infos)):
            x, y, _ = sub(_contact(at, infos[index]), corner)
            if infos[index]["target"] == 0.0 or x * x + y * y < 1e-18:
                continue
            left = (edge[0] * y - edge[1] * x) / max(norm(edge), 1e-9)
            if sweep == 1 and left < -1e-6:
                return -1
            if sweep == 0 and (best < 0 or left < -1e-9 or (left < 1e-9 and dot(edge, (x, y, 0.0)) > dot(edge, edge))):
                best, edge = index, (x, y, 0.0)
    return best


@inner
def support_polygon_rows(tree: Tree, at: Placement, q: Array, task: Any, rows: RowTable, derive: bool) -> None:
    """The centre of mass is `margin` inside each edge of the active contacts' hull, seen from above.

    Each row holds a contact point (body `column`, at `vector`, active if `target`), and constrains the
    edge that leaves it anticlockwise.
    """
    center, infos = center_of_mass(tree, at), rows.info[task["start"] : task["stop"]]
    for index in range(len(infos)):
        row, corner = task["start"] + index, _contact(at, infos[index])
        following = _next_corner(at, infos, corner) if infos[index]["target"] else -1
        rows.error[row] = INACTIVE
        if following < 0:
            continue
        end = _contact(at, infos[following])
        edge = (end[0] - corner[0], end[1] - corner[1], 0.0)
        inward = unit((-edge[1], edge[0], 0.0))
        rows.error[row] = task["margin"] - dot(inward, sub(center, corner))
        if derive:
            along, jacobian = dot(edge, sub(center, corner)) / dot(edge, edge), rows.jacobian[row]
            add_wrench(tree, at, infos[index]["column"], 0, corner, scale(along - 1.0, inward), ZERO, jacobian)
            add_wrench(tree, at, infos[following]["column"], 0, end, scale(-along, inward), ZERO, jacobian)
            for b in range(1, len(tree.bodies)):
                jacobian[tree.bodies[b]["column"]] += dot(inward, subtree_momentum(at, b)) / at.load[0, 3]
