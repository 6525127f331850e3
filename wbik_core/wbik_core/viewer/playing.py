"""The page of a `Playback`: a time slider, and the human beside the robot."""

from functools import partial

import numpy as np

from wbik_core.viewer.page import ACCENT, Page
from wbik_core.viewer.playback import Playback
from wbik_core.viewer.view import View

BESIDE = np.array([0.3, -0.52, 0])  # in robot sizes: to the left, as the camera starts
SPEEDS = {"0.1x": 0.1, "0.25x": 0.25, "0.5x": 0.5, "1x": 1.0, "2x": 2.0}


class Playing:
    def __init__(self, page: Page, playback: Playback) -> None:
        self.playback, self.beside, self.in_place, gui = playback, True, True, page.gui
        self.view = view = View(page, playback.robot, playback.snapshot().q)
        self._root, self._origin = view.stage.root, playback.motion.q[0, :3] * (1, 1, 0)
        self._time = gui.add_slider("Time, s", 0.0, round(max(playback.duration, 1e-3), 3), 0.001, 0.0)
        self._play = gui.add_checkbox("Play", True)
        speed = gui.add_dropdown("Speed", list(SPEEDS), initial_value="1x")
        page.on(self._time.on_update, playback.seek)
        page.on(self._play.on_update, partial(setattr, playback, "playing"))
        page.on(speed.on_update, partial(setattr, playback, "speed"), lambda event: (SPEEDS[event.target.value],))
        view.add_switch("Keep in view", self, "in_place", "The ground moves instead of the robot")
        self._bones = self._joints = None
        if len(bones := playback.bones()):
            size = view.stage.size
            view.stage.look_at(view.stage.center + BESIDE * size / 2, 1.2 * size)
            self._human = page.scene.add_frame("/world/human", show_axes=False)
            self._bones = page.scene.add_line_segments("/world/human/bones", bones, ACCENT, thickness=0.014 * size)
            self._joints = page.scene.add_point_cloud(
                "/world/human/joints",
                bones[:, 1],
                (20, 60, 120),
                point_size=0.02 * size,
                point_shape="circle",
                precision="float32",
            )
            view.add_switch("Human beside", self, "beside", "Turn off to lay it over the robot")

    def update(self, seconds: float) -> None:
        playback, stage = self.playback, self.view.stage
        playback.advance(seconds)
        shot = playback.snapshot()
        self._play.value = playback.playing
        if playback.playing:
            self._time.value = round(playback.frame / playback.motion.fps, 3)
        with self.view.page.server.atomic():
            self._root.position = self._origin - shot.q[:3] * (1, 1, 0) if self.in_place else np.zeros(3)
            if self._bones is not None and self._joints is not None:
                bones = playback.bones()
                self._bones.points, self._joints.points = bones, bones[:, 1]
                self._human.position = BESIDE * stage.size * self.beside
            self.view.draw(shot)
