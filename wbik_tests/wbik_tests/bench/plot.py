"""The picture of the tick's times."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from wbik_core.files import replacing


def plot_ticks(times: dict[str, dict[str, list[float]]], path: Path) -> None:
    """For each scene, a bar to each solver's median and a line on to its 99th percentile."""
    figure = Figure(figsize=(9, 4.2), layout="constrained")
    for axes, (scene, solvers) in zip(figure.subplots(2, 2, sharex=True).flat, times.items(), strict=True):
        medians, tails = 1e6 * np.percentile(list(solvers.values()), (50, 99), axis=1)
        colors = ["tab:blue" if name == "wbik" else "silver" for name in solvers]
        axes.barh(list(solvers), medians, xerr=(0 * medians, tails - medians), color=colors, log=True)
        for row, median in enumerate(medians):
            axes.text(0.95 * median, row, f"{median:.0f}", ha="right", va="center", color="black" if row else "white")
        axes.set(title=scene, xlim=(10, 2e4))
        axes.invert_yaxis()
    figure.supxlabel("microseconds a tick: the median, and a line to the 99th percentile", fontsize="medium")
    with replacing(path) as file:
        figure.savefig(file, format="png", dpi=100)
