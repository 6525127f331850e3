"""A reachability map, as coloured points that move with its root link."""

import numpy as np

from wbik_core.arrays import Array
from wbik_core.errors import InputError
from wbik_core.model.robot import Robot
from wbik_core.pose.reachability.map import ReachabilityMap
from wbik_core.viewer.view import View

COLOR_MAP = np.array([(70, 20, 110), (40, 120, 170), (60, 185, 120), (250, 225, 40)])
CUTS = {"none": (0, 0, 0), "x": (1, 0, 0), "y": (0, 1, 0), "z": (0, 0, 1)}


def check_map(reach: ReachabilityMap, robot: Robot) -> None:
    for link in (reach.root, reach.tip):
        if link not in robot.link_names:
            raise InputError(f"the map is for another robot: {robot.name!r} has no link {link!r}")


def colored_voxels(centers: Array, values: Array, least: float, cut: str, at: float) -> tuple[Array, Array]:
    """The centres and colours of voxels with `least` of the top value or more, and not beyond `at` along `cut`."""
    shares = values / (values.max(initial=0.0) or 1.0)
    kept = (shares >= least) & ((centers @ CUTS[cut] <= at + 1e-6) | (cut == "none"))
    colors = [np.interp(shares[kept], np.linspace(0, 1, len(COLOR_MAP)), channel) for channel in COLOR_MAP.T]
    return centers[kept], np.array(colors).T.astype(np.uint8)


class ReachLayer:
    """The drawing of a reachability map, and its controls."""

    def __init__(self, view: View, reach: ReachabilityMap) -> None:
        self._reach, page, gui = reach, view.page, view.page.gui
        self._values = {"share of orientations": reach.share, "manipulability": reach.manipulability}
        self._cloud = page.scene.add_point_cloud(
            f"{view.scene.path(reach.root)}/reach",
            reach.centers,
            (0, 0, 0),
            point_size=0.2 * reach.voxel,
            point_shape="circle",
            precision="float32",
        )
        far = round(float(np.abs(reach.centers).max(initial=0.0)) + reach.voxel, 2)
        view.scene.look_at(view.scene.center, max(2.2 * far, view.scene.size))
        with gui.add_folder("Reachability", order=1e8):
            self._measure = gui.add_dropdown("Colour by", list(self._values))
            self._legend = gui.add_html("")
            self._least = gui.add_slider("At least, %", 0, 100, 1, 0, hint="Of the greatest value")
            self._cut = gui.add_dropdown("Cut along", list(CUTS), initial_value="y")
            self._at = gui.add_slider("Cut at, m", -far, far, 0.01, 0.0)
        for control in (self._measure, self._least, self._cut, self._at):
            page.on(control.on_update, self._draw, lambda _: ())
        view.add_switch("Reachability", self._cloud, "visible")
        self._draw()

    def _draw(self) -> None:
        values = self._values[self._measure.value]
        self._cloud.points, self._cloud.colors = colored_voxels(
            self._reach.centers, values, self._least.value / 100, self._cut.value, self._at.value
        )
        ramp = ", ".join(f"rgb({red}, {green}, {blue})" for red, green, blue in COLOR_MAP)
        self._legend.content = (
            '<div style="display: flex; gap: 0.6em; align-items: center; font-size: 0.8em; padding: 0 0.9em 0.6em">0'
            f'<div style="flex: 1; height: 0.7em; background: linear-gradient(to right, {ramp})"></div>'
            f"{values.max(initial=0.0):.3g}</div>"
        )
