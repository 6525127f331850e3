"""The 3D scene: the robot, its balance, its collision shapes and its tasks' errors."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from wbik_core.arrays import Array
from wbik_core.constraints.self_collision import SelfCollision
from wbik_core.solver.step import Status
from wbik_core.viewer.appearance import Appearance, Color, capsule_mesh
from wbik_core.viewer.obstacles import ObstacleLayer
from wbik_core.viewer.page import Page, place
from wbik_core.viewer.snapshot import COLORS, MASS, Snapshot, joints_at_limits

RED, GREEN, ORANGE = COLORS[Status.FAILED], COLORS[Status.CONVERGED], COLORS[Status.OUT_OF_REACH]
SHAPE = (90, 170, 235)
NEAR = 1.05  # margins: the nearest pair shows from here, even with the shapes hidden


class RobotScene:
    """A robot and its overlays in a viser scene. Nodes are named by number, as viser reads a slash as a path."""

    def __init__(self, page: Page, appearance: Appearance, q: Array, collision: SelfCollision | None = None) -> None:
        self._page, self._scene, self.robot, self.size = page, page.scene, appearance.robot, appearance.size
        self.show_shapes, self.show_balance, self.show_limits = False, True, True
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
        self._add_overlays()
        self._add_lights_and_ground(q)
        self.draw(Snapshot(q))

    def path(self, link: str) -> str:
        """The name of the node that moves with a link."""
        return f"/world/robot/{self._links.index(link)}"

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
        self._draw_balance(snapshot)
        self._draw_shapes(snapshot)
        apart = [
            task for task in snapshot.tasks.values() if task.target is not None and task.status != Status.CONVERGED
        ]
        self._errors.visible = bool(apart)
        if apart:
            self._errors.points = _rounded(
                [(task.tool, task.target[:3, 3]) for task in apart if task.target is not None]
            )
            self._errors.colors = np.array([[COLORS[task.status]] * 2 for task in apart], np.uint8)

    def _mark_red(self, links: Iterable[str]) -> None:
        red = set(links)
        for link in red ^ self._red:
            for node, color in self._meshes.get(link, ()):
                node.color = RED if link in red else color
        self._red = red

    def _draw_balance(self, snapshot: Snapshot) -> None:
        center, inside = snapshot.center_of_mass, snapshot.balance
        for node in (self._center, self._projection, self._plumb):
            node.visible = self.show_balance and center is not None
        self._area.visible = self._outline.visible = self.show_balance and inside is not None
        if center is None or not self.show_balance:
            return
        floor = np.array([*center[:2], min((corner[2] for corner in snapshot.polygon), default=0.0) + 0.002])
        self._center.position, self._projection.position = _rounded(center), _rounded(floor)
        self._plumb.points = _rounded([(center, floor)])
        if inside is not None:
            corners = _rounded(np.array(snapshot.polygon) + np.array([0, 0, 0.002]))
            self._area.vertices = corners
            self._area.faces = np.array([(0, index - 1, index) for index in range(2, len(corners))], np.uint32)
            self._outline.points = np.stack([corners, np.roll(corners, -1, axis=0)], axis=1)
            self._area.color = GREEN if inside >= 0 else RED
            self._outline.colors = np.array(self._area.color, np.uint8)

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

    def _add_overlays(self) -> None:
        def lines(name: str, color: Color, thickness: float) -> Any:
            return scene.add_line_segments(
                name, np.zeros((1, 2, 3)), color, thickness=thickness, thickness_units="screen"
            )

        scene, radius = self._scene, 0.014 * self.size
        self._errors, self._plumb = lines("/world/errors", ORANGE, 3), lines("/world/balance/plumb", MASS, 2)
        self._outline = lines("/world/balance/outline", GREEN, 3)
        self._center = scene.add_icosphere("/world/balance/center", 1.4 * radius, MASS)
        self._projection = scene.add_icosphere("/world/balance/foot", radius, MASS, scale=(1, 1, 0.3))
        self._area = scene.add_mesh_simple(
            "/world/balance/area", np.eye(3), np.array([[0, 1, 2]]), opacity=0.3, side="double"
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


def _rounded(points: Any) -> Array:
    """To a tenth of a millimetre, so that what stands still is not sent again."""
    return np.round(np.array(points, np.float32), 4)
