"""The drawing of a collision constraint's obstacles, and of a motion's terrain and object."""

from collections.abc import Callable, Collection
from itertools import count
from typing import Any

import numpy as np

from wbik_core.arrays import Array
from wbik_core.collision.obstacles import Box, Ground, Mesh, Obstacle, PointCloud
from wbik_core.constraints.self_collision import SelfCollision
from wbik_core.viewer.appearance import Color, capsule_mesh
from wbik_core.viewer.page import Page, place

OBSTACLE: Color = (205, 170, 125)
MAX_DRAWN_POINTS = 100_000  # of a cloud; a larger one is drawn thinned out


def add_surface(page: Page, path: str, vertices: Array, faces: Array, opacity: float | None = None) -> Any:
    """Add a triangle mesh of the scene, and return its node."""
    options = {"color": OBSTACLE, "opacity": opacity, "flat_shading": True, "side": "double"}
    return page.scene.add_mesh_simple(path, np.array(vertices), np.array(faces), **options)


class ObstacleLayer:
    """A node for each obstacle, kept up to date as obstacles are added, moved and removed.

    Args:
        link_path: Gives the name of the node that moves with a link.
        size: The robot's, in metres.
    """

    def __init__(self, page: Page, collision: SelfCollision, link_path: Callable[[str], str], size: float) -> None:
        self._page, self._collision, self._link_path, self._size = page, collision, link_path, size
        self._drawn: dict[str, tuple[Obstacle, Any]] = {}
        self._numbers = count()

    def draw(self, highlighted: Collection[str], color: Color) -> None:
        obstacles = self._collision.obstacles
        for name, (old, node) in list(self._drawn.items()):
            new = obstacles.get(name)
            if new is None or new.geometry() is not old.geometry() or new.attached_to != old.attached_to:
                node.remove()
                del self._drawn[name]
        for name, obstacle in obstacles.items():
            before, node = self._drawn.get(name) or (None, self._add(obstacle))
            if obstacle is not before:
                place(node, obstacle.pose)
                self._drawn[name] = obstacle, node
            tint = color if name in highlighted else OBSTACLE
            if isinstance(obstacle, Ground):  # the grid shows the plane z = 0
                node.visible = name in highlighted or not np.allclose(obstacle.pose[2], (0, 0, 1, 0), atol=1e-3)
            if isinstance(obstacle, PointCloud):
                node.colors = np.array(tint, np.uint8)
            else:
                node.color = tint

    def _add(self, obstacle: Obstacle) -> Any:
        scene, parent = self._page.scene, self._link_path(obstacle.attached_to) if obstacle.attached_to else "/world"
        path = f"{parent}/obstacle{next(self._numbers)}"
        if isinstance(obstacle, Box):
            return scene.add_box(path, OBSTACLE, obstacle.size, opacity=0.7)
        if isinstance(obstacle, Ground):
            return scene.add_box(path, OBSTACLE, (2 * self._size, 2 * self._size, 1e-3), opacity=0.25)
        if isinstance(obstacle, Mesh):
            return add_surface(self._page, path, obstacle.vertices * obstacle.scale, obstacle.faces, 0.7)
        if isinstance(obstacle, PointCloud):
            points = obstacle.points[:: len(obstacle.points) // MAX_DRAWN_POINTS + 1]
            size = max(2 * obstacle.radius, 0.005 * self._size)
            return scene.add_point_cloud(
                path, points, OBSTACLE, point_size=size, point_shape="circle", precision="float32"
            )
        mesh = capsule_mesh(obstacle.capsules())
        return scene.add_mesh_simple(path, mesh.vertices, mesh.faces, color=OBSTACLE, opacity=0.7)
