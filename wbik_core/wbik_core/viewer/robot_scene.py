"""The 3D scene: the robot, its balance, its collision shapes and its tasks' errors."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from wbik_core.arrays import Array
from wbik_core.constraints.self_collision import SelfCollision
from wbik_core.solver.step import Status
from wbik_core.viewer.appearance import Appearance, Color, capsule_mesh
from wbik_core.viewer.obstacles import ObstacleLayer
from wbik_core.viewer.overlays import Lines, SupportLayer
from wbik_core.viewer.page import Page, place
from wbik_core.viewer.snapshot import COLORS, PLAN, Snapshot, joints_at_limits

RED, ORANGE = COLORS[Status.FAILED], COLORS[Status.OUT_OF_REACH]
SHAPE = (90, 170, 235)
NEAR = 1.05  # margins: the nearest pair shows from here, even with the shapes hidden


class RobotScene:
    """A robot and its overlays in a viser scene. Nodes are named by number, as viser reads a slash as a path."""

    def __init__(self, page: Page, appearance: Appearance, q: Array, collision: SelfCollision | None = None) -> None:
        self._page, self._scene, self.robot, self.size = page, page.scene, appearance.robot, appearance.size
        self.show_shapes, self.show_limits = False, True
        self.root = self._scene.add_frame("/world", show_axes=False)
        self._links = self.robot.link_names
        self._frames = [self._scene.add_frame(self.path(link), show_axes=False) for link in self._links]
        self._poses = np.zeros((len(self._links), 4, 4))
        self._meshes = {
            link: [
                (self._mesh(f"{self.path(link)}/mesh{index}", mesh, color, flat_shading=True, side="double"), color)
                for index, (color, mesh) in enumerate(appearance.meshes(link).items())
            ]
            for link in appearance.visuals
        }
        self._red: set[str] = set()
        self._shapes: dict[str, Any] = {}
        self._obstacles = collision and ObstacleLayer(page, collision, self.path, self.size)
        self._margin = collision.margin if collision else 0.0
        if collision:
            self._add_collision(collision)
        self.support = SupportLayer(page, self.size)
        self._errors, self._paths = Lines(page, "/world/errors", ORANGE), Lines(page, "/world/paths", PLAN)
        self._add_lights_and_ground(q)
        self.draw(Snapshot(q))

    def path(self, link: str) -> str:
        """The name of the node that moves with a link."""
        return f"/world/robot/{self._links.index(link)}"

    def pose(self, link: str) -> Array:
        """Where a link was last drawn."""
        return np.asarray(self._poses[self._links.index(link)])

    def look_at(self, center: Array, size: float) -> None:
        """Where the camera starts on a page that is opened later."""
        camera = self._page.server.initial_camera
        camera.look_at, camera.position, camera.fov = center, center + size * np.array([1.5, 0.85, 0.5]), 0.62

    def draw(self, snapshot: Snapshot) -> None:
        poses = np.array(self.robot.frame_poses(snapshot.q, self._links))
        for index in np.flatnonzero(np.abs(poses - self._poses).max(axis=(1, 2)) > 2e-5):
            place(self._frames[index], poses[index])
            self._poses[index] = poses[index]
        joints = joints_at_limits(self.robot, snapshot.q) if self.show_limits else []
        self._mark_red(self.robot.description.joints[joint].child for joint in joints)
        self.support.draw(snapshot)
        self._draw_shapes(snapshot)
        self._paths.draw(snapshot.paths)
        apart = [
            (task.tool, task.target[:3, 3], COLORS[task.status])
            for task in snapshot.tasks.values()
            if task.target is not None and task.status != Status.CONVERGED
        ]
        self._errors.draw([np.array(each[:2]) for each in apart], [each[2] for each in apart])

    def _mark_red(self, links: Iterable[str]) -> None:
        red = set(links)
        for link in red ^ self._red:
            for node, color in self._meshes.get(link, ()):
                node.color = RED if link in red else color
        self._red = red

    def _draw_shapes(self, snapshot: Snapshot) -> None:
        pair = snapshot.nearest_pair if self.show_shapes or snapshot.clearance < NEAR * self._margin else ()
        alert = RED if snapshot.clearance < 0 else ORANGE
        for link, node in self._shapes.items():
            node.visible, node.color = self.show_shapes or link in pair, alert if link in pair else SHAPE
        if self._obstacles:
            self._obstacles.draw(pair, alert)

    def _mesh(self, name: str, mesh: Any, color: Color, **options: Any) -> Any:
        return self._scene.add_mesh_simple(name, mesh.vertices, mesh.faces, color=color, **options)

    def _add_collision(self, collision: SelfCollision) -> None:
        for link, capsules in collision.shapes.capsules.items():
            self._shapes[link] = self._mesh(
                f"{self.path(link)}/shapes",
                capsule_mesh(capsules),
                SHAPE,
                opacity=0.4,
                visible=False,
            )

    def _add_lights_and_ground(self, q: Array) -> None:
        origins = np.array(self.robot.frame_poses(q, self._links))[:, :3, 3]
        low, high = np.minimum(origins.min(axis=0), (np.inf, np.inf, 0)), origins.max(axis=0)
        # With no graphics card, as in many containers, shadows and an environment map take seconds a frame.
        self._scene.configure_environment_map(None)
        self._scene.configure_default_lights(enabled=False, cast_shadow=False)
        self._scene.add_light_hemisphere("/sky", ground_color=(110, 115, 125), intensity=1.7, position=(0, 0, 1))
        self._scene.add_light_directional("/lamp", intensity=1.7, position=(3, -1, 3))
        self._scene.add_light_directional("/fill", intensity=0.8, position=(-2, 3, 1))
        self._scene.add_grid(
            "/world/ground",
            infinite_grid=True,
            shadow_opacity=0,
            cell_size=0.1,
            section_size=0.5,
            cell_color=(222, 226, 230),
            section_color=(190, 196, 204),
            fade_distance=7 * self.size,
            position=(0, 0, low[2]),
        )
        self.center = (low + high) / 2 + (0, 0, 0.1 * self.size)
        room = 1.6 if self.robot.base == "fixed" else 1.0  # an arm sweeps far more than it fills
        self.look_at(self.center, room * max(float(np.linalg.norm(high - low)), self.size))
