"""The page of a `Playback`: a time slider, the motion's scene, and the human beside the robot."""

from functools import partial

import numpy as np

from wbik_core.transforms import make_pose
from wbik_core.viewer.obstacles import add_surface
from wbik_core.viewer.page import ACCENT, Page, place
from wbik_core.viewer.playback import Playback
from wbik_core.viewer.view import View

HUMAN_OFFSET = np.array([0.3, -0.52, 0])  # in robot sizes: to the left, as the camera starts
SPEEDS = {"0.1x": 0.1, "0.25x": 0.25, "0.5x": 0.5, "1x": 1.0, "2x": 2.0}


class PlaybackPanel:
    """The controls of a `Playback`, and the drawing of its human, terrain and object."""

    def __init__(self, page: Page, playback: Playback) -> None:
        self.playback, self.beside, self.in_place, gui = playback, True, True, page.gui
        self.view = view = View(page, playback.robot, playback.snapshot().q)
        self._root, self._origin = view.scene.root, playback.motion.q[0, :3] * (1, 1, 0)
        self._time = gui.add_slider("Time, s", 0.0, round(max(playback.duration, 1e-3), 3), 0.001, 0.0)
        self._play = gui.add_checkbox("Play", True)
        speed = gui.add_dropdown("Speed", list(SPEEDS), initial_value="1x")
        page.on(self._time.on_update, playback.seek)
        page.on(self._play.on_update, partial(setattr, playback, "playing"))
        page.on(speed.on_update, partial(setattr, playback, "speed"), lambda event: (SPEEDS[event.target.value],))
        view.add_switch("Keep in view", self, "in_place", "The ground moves instead of the robot")
        motion, self._object = playback.motion, None
        if motion.terrain:
            add_surface(page, "/world/terrain", *motion.terrain)
        if motion.object_mesh and motion.object_poses is not None:
            self._object = add_surface(page, "/world/object", *motion.object_mesh)
        self._bones = self._joints = None
        if len(bones := playback.bones()):
            size = view.scene.size
            view.scene.look_at(view.scene.center + HUMAN_OFFSET * size / 2, 1.2 * size)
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
        playback, scene = self.playback, self.view.scene
        playback.advance(seconds)
        snapshot = playback.snapshot()
        self._play.value = playback.playing
        if playback.playing:
            self._time.value = round(playback.frame / playback.motion.fps, 3)
        with self.view.page.server.atomic():
            self._root.position = self._origin - snapshot.q[:3] * (1, 1, 0) if self.in_place else np.zeros(3)
            if self._object is not None and (poses := playback.motion.object_poses) is not None:
                place(self._object, make_pose(poses[playback.frame, :3], poses[playback.frame, 3:]))
            if self._bones is not None and self._joints is not None:
                bones = playback.bones()
                self._bones.points, self._joints.points = bones, bones[:, 1]
                self._human.position = HUMAN_OFFSET * scene.size * self.beside
            self.view.draw(snapshot)
