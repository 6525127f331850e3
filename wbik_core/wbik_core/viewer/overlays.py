"""Marks in the scene: lines, and the balance and contacts of a robot."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from wbik_core.arrays import Array
from wbik_core.solver.step import Status
from wbik_core.viewer.appearance import Color
from wbik_core.viewer.page import Page
from wbik_core.viewer.snapshot import COLORS, CONTACT, MASS, PLAN, ZMP, Snapshot

RED, GREEN = COLORS[Status.FAILED], COLORS[Status.CONVERGED]
LIFT = np.array([0, 0, 0.002])  # of what lies on a surface, so that it shows


class Lines:
    """A node of polylines."""

    def __init__(self, page: Page, path: str, color: Color, thickness: float = 3) -> None:
        segments, self._color = np.zeros((1, 2, 3)), color
        options = {"thickness": thickness, "thickness_units": "screen", "visible": False}
        self._node = page.scene.add_line_segments(path, segments, color, **options)

    def draw(self, lines: Sequence[Array], colors: Sequence[Color] = (), *, closed: bool = False) -> None:
        """`lines` are points (n, 3) each, and `colors` has one for each, or none."""
        segments = [np.stack([line, np.roll(line, -1, axis=0)], axis=1)[: len(line) - (not closed)] for line in lines]
        self._node.visible = any(map(len, segments))
        if self._node.visible:
            tints = np.array(colors or [self._color] * len(lines), np.uint8)
            self._node.points = _rounded(np.vstack(segments))
            self._node.colors = np.repeat(tints, [2 * len(each) for each in segments], axis=0).reshape(-1, 2, 3)


class SupportLayer:
    """The centre of mass, the ZMP, the support polygon, the touching points and the footsteps.

    Args:
        size: The robot's, in metres.
    """

    def __init__(self, page: Page, size: float) -> None:
        self.show_balance = self.show_contacts = True
        scene, radius = page.scene, 0.014 * size
        self._plumb, self._outline = Lines(page, "/world/plumb", MASS, 2), Lines(page, "/world/polygon", GREEN)
        self._footsteps = Lines(page, "/world/footsteps", PLAN, 2)
        self._center = scene.add_icosphere("/world/center", 1.4 * radius, MASS)
        self._projection = scene.add_icosphere("/world/projection", radius, MASS, scale=(1, 1, 0.3))
        self._zmp = scene.add_cylinder("/world/zmp", 0.6 * radius, 8 * radius, ZMP)  # a pin, to show above a foot
        self._area = scene.add_mesh_simple("/world/area", np.eye(3), np.array([[0, 1, 2]]), opacity=0.3, side="double")
        self._contacts = scene.add_point_cloud(
            "/world/contacts",
            np.zeros((1, 3)),
            CONTACT,
            point_size=0.7 * radius,
            point_shape="circle",
            precision="float32",
        )
        self._pin = np.array([0, 0, 4 * radius])

    def draw(self, snapshot: Snapshot) -> None:
        touching = list((snapshot.contacts or {}).values()) if self.show_contacts else []
        self._contacts.visible = bool(touching)
        if touching:
            self._contacts.points = _rounded(np.vstack(touching))
        self._footsteps.draw([each + LIFT for each in snapshot.footsteps if self.show_contacts], closed=True)
        self._draw_balance(snapshot if self.show_balance else Snapshot(snapshot.q))

    def _draw_balance(self, snapshot: Snapshot) -> None:
        center, corners = snapshot.center_of_mass, np.reshape(snapshot.polygon, (-1, 3)) + LIFT
        floor = None if center is None else np.array([*center[:2], min(corners[:, 2], default=LIFT[2])])
        zmp = None if snapshot.zmp is None else snapshot.zmp + self._pin
        for node, point in ((self._center, center), (self._projection, floor), (self._zmp, zmp)):
            node.visible = point is not None
            if point is not None:
                node.position = _rounded(point)
        self._plumb.draw([] if center is None else [np.array([center, floor])])
        color = GREEN if (snapshot.balance or 0.0) >= 0 else RED
        self._outline.draw([corners], [color], closed=True)
        self._area.visible = len(corners) > 2
        if self._area.visible:
            self._area.vertices, self._area.color = _rounded(corners), color
            self._area.faces = np.array([(0, index - 1, index) for index in range(2, len(corners))], np.uint32)


def _rounded(points: Any) -> Array:
    """To a tenth of a millimetre, so that what stands still is not sent again."""
    return np.round(np.array(points, np.float32), 4)
