"""A reachability map, as coloured points that move with its root link."""

from html import escape

import numpy as np

from wbik_core.arrays import Array
from wbik_core.pose.reachability.map import ReachabilityMap
from wbik_core.transforms import inverse, make_pose
from wbik_core.viewer.reach_map import COLOR_MAP, CUTS, picked, shown_voxels
from wbik_core.viewer.readout import panel
from wbik_core.viewer.view import View

DOT = 0.2  # a dot's width, in voxels


class ReachLayer:
    """The drawing of a reachability map with the axes of its frame, and its controls."""

    def __init__(self, view: View, reach: ReachabilityMap) -> None:
        self._view, self._reach, page, gui = view, reach, view.page, view.page.gui
        self._values = {"share of orientations": reach.share, "manipulability": reach.manipulability}
        far = round(float(np.abs(reach.centers).max(initial=0.0)) + reach.voxel, 2)
        path = f"{view.scene.path(reach.root)}/reach"
        self._frame = page.scene.add_frame(path, axes_length=far, axes_radius=0.003 * far, origin_radius=0.0)
        for name, end in zip("xyz", far * np.eye(3), strict=True):
            page.scene.add_label(f"{path}/{name}", f"{name} {far:g} m", position=end)
        options = {"point_size": DOT * reach.voxel, "point_shape": "circle", "precision": "float32"}
        self._cloud = page.scene.add_point_cloud(f"{path}/voxels", reach.centers, (0, 0, 0), **options)
        self._mark = page.scene.add_box(f"{path}/mark", (33, 37, 41), [reach.voxel] * 3, opacity=0.35, visible=False)
        self._picked: int | None = None
        view.scene.look_at(view.scene.center, max(2.2 * far, view.scene.size))
        with gui.add_folder("Reachability", order=view.order + 1e-3):
            self._text = gui.add_html("")
            self._measure = gui.add_dropdown("Colour by", list(self._values))
            self._least = gui.add_slider("At least, %", 0, 100, 1, 0, hint="Of the greatest value")
            self._cut = gui.add_dropdown("Cut along", list(CUTS), initial_value="y")
            self._at = gui.add_slider("Cut at, m", -far, far, 0.01, 0.0)
        for control in (self._measure, self._least, self._cut, self._at):
            page.on(control.on_update, self._draw, lambda _: ())
        page.on(page.scene.on_click(), self._pick, lambda event: (event.ray_origin, event.ray_direction))
        view.add_switch("Reachability", self._frame, "visible")
        self._draw()

    def _pick(self, origin: Array, direction: Array) -> None:
        scene, reach = self._view.scene, self._reach
        to_root = inverse(make_pose(scene.root.position) @ scene.pose(reach.root))
        ray = (to_root @ [*origin, 1.0])[:3], to_root[:3, :3] @ direction
        found = picked(reach.centers[self._shown], *ray, DOT * reach.voxel / 2) if self._frame.visible else None
        self._picked = None if found is None else int(self._shown[found])
        self._draw()

    def _draw(self) -> None:
        reach, values = self._reach, self._values[self._measure.value]
        self._shown, colors = shown_voxels(
            reach.centers, values, self._least.value / 100, self._cut.value, self._at.value
        )
        self._cloud.points, self._cloud.colors = reach.centers[self._shown], colors
        tool = np.array(reach.settings.get("offset", np.eye(4)))[:3, 3]
        rows = {
            "tip": reach.tip + f" + ({_listed(tool)}) m" * bool(tool.any()),
            "frame": reach.root,
            "voxels": f"{1e3 * reach.voxel:g} mm, {reach.orientations} orientations each",
            "dot": "click one for its values\n ",
        }
        self._mark.visible = self._picked is not None and self._picked in self._shown
        if self._mark.visible:
            self._mark.position = center = reach.centers[self._picked]
            share, freedom = reach.share[self._picked], reach.manipulability[self._picked]
            rows["dot"] = f"({_listed(center)}) m\nshare {share:.2f}, manipulability {freedom:.3g}"
        cells = "".join(f'<tr><th width="18%">{label}</th><td>{escape(text)}</td></tr>' for label, text in rows.items())
        ramp = ", ".join(f"rgb({red}, {green}, {blue})" for red, green, blue in COLOR_MAP)
        legend = (
            '<div style="display: flex; gap: 0.6em; align-items: center; margin-top: 0.4em">0'
            f'<div style="flex: 1; height: 0.7em; background: linear-gradient(to right, {ramp})"></div>'
            f"{values.max(initial=0.0):.3g}</div>"
        )
        self._text.content = panel(f"<table>{cells}</table>", legend, name="reach")


def _listed(point: Array) -> str:
    return ", ".join(f"{number + 0.0:g}" for number in point.round(4))
