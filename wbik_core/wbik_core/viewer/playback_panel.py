"""The page of a `Playback`: its controls and timeline, its scene, and the human beside the robot."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from wbik_core.transforms import make_pose
from wbik_core.viewer.obstacles import add_surface
from wbik_core.viewer.page import ACCENT, Control, Page, place
from wbik_core.viewer.playback import Playback
from wbik_core.viewer.timeline import cursor, timeline
from wbik_core.viewer.view import View

HUMAN_OFFSET = np.array([0.3, -0.52, 0])  # in robot sizes: to the left, as the camera starts
SPEEDS = {"0.1x": 0.1, "0.25x": 0.25, "0.5x": 0.5, "1x": 1.0, "2x": 2.0}
ANY = "any figure"


class PlaybackPanel:
    """Plays a motion, and lets users find its bad frames.

    Args:
        motions: What loads each motion that can be chosen, by its label. The first is `playback`.
        notes: About all of them.
    """

    def __init__(
        self, page: Page, playback: Playback, motions: Mapping[str, Callable[[], Playback]], notes: Sequence[str] = ()
    ) -> None:
        self.beside, self.in_place, self._motions, gui = True, True, motions, page.gui
        self.view = view = View(page, playback.robot, playback.snapshot().q, notes=notes)
        self._notes, self._scene = list(view.notes), list[Any]()
        if len(motions) > 1:
            self._label = next(iter(motions))
            self._menu = Control(page, gui.add_dropdown("Motion", list(motions), hint="The worst first"), self._open)
            page.add_buttons("", {"Previous motion": partial(self._turn, -1), "Next motion": partial(self._turn, 1)})
        self._time = Control(
            page, gui.add_slider("Time, s", 0.0, 1.0, 0.001, 0.0, marks=()), lambda t: self.playback.seek(t)
        )
        self._play = Control(page, gui.add_checkbox("Play", True), lambda on: setattr(self.playback, "playing", on))
        self._speed = gui.add_dropdown("Speed", list(SPEEDS), initial_value="1x")
        page.add_buttons("Frame", {f"{count:+d}": partial(self._step, count) for count in (-10, -1, 1, 10)})
        self._figure = gui.add_dropdown("Worst by", [ANY])
        page.add_buttons("", {"Back": partial(self._jump, -1), "Next worst": partial(self._jump, 1)})
        self._cursor, self._timeline = gui.add_html(""), gui.add_html("")
        view.add_switch("Keep in view", self, "in_place", "The ground moves instead of the robot")
        view.add_switch("Human beside", self, "beside", "Turn off to lay it over the robot")
        self._origin = playback.motion.q[0, :3] * (1, 1, 0)
        self._show(playback)
        if self._joints is not None:
            view.scene.look_at(view.scene.center + HUMAN_OFFSET * view.scene.size / 2, 1.2 * view.scene.size)

    def update(self, seconds: float) -> None:
        playback, scene = self.playback, self.view.scene
        playback.speed = SPEEDS.get(self._speed.value, 1.0)
        playback.advance(seconds)
        snapshot = playback.snapshot()
        self._play.show(playback.playing)
        self._time.show(round(playback.frame / playback.motion.fps, 3))
        if len(self._motions) > 1:
            self._menu.show(self._label)
        with self.view.page.server.atomic():
            self._cursor.content = cursor(playback)
            scene.root.position = self._origin - snapshot.q[:3] * (1, 1, 0) if self.in_place else np.zeros(3)
            if self._object is not None and (poses := playback.motion.object_poses) is not None:
                place(self._object, make_pose(poses[playback.frame, :3], poses[playback.frame, 3:]))
            if (human := playback.motion.human_positions) is not None:
                self._joints.points, self._joints.position = (
                    human[playback.frame],
                    HUMAN_OFFSET * scene.size * self.beside,
                )
            if self._bones is not None:
                self._bones.points, self._bones.position = playback.bones(), self._joints.position
            self.view.draw(snapshot)

    def _step(self, frames: int) -> None:
        self.playback.step(frames)

    def _jump(self, direction: int) -> None:
        self.playback.next_worst(self._figures.get(self._figure.value), direction)

    def _turn(self, direction: int) -> None:
        labels = list(self._motions)
        self._open(labels[(labels.index(self._label) + direction) % len(labels)])

    def _open(self, label: str) -> None:
        if label in self._motions:
            self._label = label  # also of one that cannot be read, so that the next button gets past it
            self._show(self._motions[label]())

    def _show(self, playback: Playback) -> None:
        self.playback, self.view.notes = playback, [*playback.notes, *self._notes]
        self._time.handle.max = round(max(playback.duration, 1e-3), 3)
        self._figures = {f"{t.figure.label}, {t.figure.unit}".strip(", "): name for name, t in playback.tracks.items()}
        self._figure.options = [ANY, *self._figures]
        self._timeline.content = timeline(playback, self._time.uuid, self._play.uuid)
        for node in self._scene:
            node.remove()
        page, motion, size = self.view.page, playback.motion, self.view.scene.size
        terrain = motion.terrain and add_surface(page, "/world/terrain", *motion.terrain)
        self._object = motion.object_mesh and add_surface(page, "/world/object", *motion.object_mesh)
        self._bones: Any = None
        self._joints: Any = None
        if len(bones := playback.bones()):
            self._bones = page.scene.add_line_segments("/world/bones", bones, ACCENT, thickness=0.014 * size)
        if motion.human_positions is not None:  # a clip of positions alone has no bones
            options = {"point_size": 0.02 * size, "point_shape": "circle", "precision": "float32"}
            self._joints = page.scene.add_point_cloud(
                "/world/joints", motion.human_positions[0], (20, 60, 120), **options
            )
        self._scene = [node for node in (terrain, self._object, self._bones, self._joints) if node is not None]
