"""Draw a reachability map as cuts through its voxels."""

from typing import Any

import numpy as np

from wbik_core.arrays import Array
from wbik_core.extras import importing
from wbik_core.pose.reachability.map import ReachabilityMap

VIEWS = {"from the side": (0, 2, 1), "from the front": (1, 2, 0), "from above": (0, 1, 2)}  # across, up, cut


def new_figure() -> Any:
    with importing("plots"):
        from matplotlib.figure import Figure
    return Figure(figsize=(13, 8), dpi=110, layout="constrained")


def draw(reach: ReachabilityMap, figure: Any) -> None:
    """The share above the manipulability, each in three cuts through the middle of the workspace."""
    cells = np.rint(reach.centers / reach.voxel).astype(int)
    middle = cells[np.argmin(np.linalg.norm(cells - cells.mean(axis=0), axis=1))]
    layers = [
        ("share of orientations reached", reach.share, "viridis", 1.0),
        ("best manipulability", reach.manipulability, "magma", reach.manipulability.max()),
    ]
    for row, (label, values, colors, top) in zip(figure.subplots(2, len(VIEWS)), layers, strict=True):
        for axes, (view, (across, up, cut)) in zip(row, VIEWS.items(), strict=True):
            chosen = cells[:, cut] == middle[cut]
            image, edges = _image(cells[:, [across, up]], chosen, values)
            shown = axes.imshow(image, extent=edges * reach.voxel, origin="lower", cmap=colors, vmin=0, vmax=top)
            axes.plot(0, 0, "+", color="red", markersize=12)
            title = f"{view}, at {'xyz'[cut]} = {middle[cut] * reach.voxel:.3g} m"
            axes.set(title=title, xlabel=f"{'xyz'[across]}, m", ylabel=f"{'xyz'[up]}, m")
        figure.colorbar(shown, ax=row, label=label, shrink=0.8)
    counts = f"{len(cells)} voxels of {reach.voxel:g} m, {reach.orientations} orientations in each"
    figure.suptitle(f"{reach.tip} in {reach.root} (+): {counts}", parse_math=False)


def _image(cells: Array, chosen: Array, values: Array) -> tuple[Array, Array]:
    """The chosen values on the grid around the (V, 2) cells, and its left, right, bottom and top edges."""
    first, last = cells.min(axis=0) - 1, cells.max(axis=0) + 1
    image = np.full(last - first + 1, np.nan)
    image[tuple((cells[chosen] - first).T)] = values[chosen]
    return image.T, np.column_stack([first - 0.5, last + 0.5]).ravel()
