"""The tabs that keep a user's work: keyframes, and the pose and the config to take away."""

from collections.abc import Mapping
from functools import partial
from html import escape
from typing import Any

from wbik_core.errors import InputError
from wbik_core.viewer.exports import config_file, joints_text, motion_file, pose_file
from wbik_core.viewer.keyframes import FPS, KeyframeList
from wbik_core.viewer.page import Page
from wbik_core.viewer.readout import panel
from wbik_core.viewer.session import InteractiveSession
from wbik_core.viewer.snapshot import Snapshot

NONE = "none yet"
# The button selects the text and copies the selection: unlike navigator.clipboard, that also works from another host.
COPY = """<button style="width: 100%; padding: 0.4em; cursor: pointer; border: 0; border-radius: 0.3em; color: white;
background: #1c7ed6" onpointerdown="this.nextSibling.select(); document.execCommand('copy'); event.preventDefault()"
onkeydown="event.key == 'Enter' && this.onpointerdown(event)">Copy the joints</button><textarea readonly rows="4"
aria-label="Joints" style="width: 100%; margin-top: 0.4em; font: 0.9em monospace">{}</textarea>"""


class SavePanel:
    """See `PosePanel` for the arguments. `tabs` is viser's group of tabs."""

    def __init__(self, page: Page, tabs: Any, session: InteractiveSession, saved: Mapping[str, Any]) -> None:
        self._session, self._list, gui = session, KeyframeList(session.robot, session.feet.soles), page.gui
        self._index = -1  # of the chosen keyframe
        with tabs.add_tab("Keyframes"):
            self._seconds = gui.add_number("Seconds", 1.0, step=0.1, hint="From the keyframe before the new one")
            self._menu = gui.add_dropdown("Keyframe", [NONE], hint="Choose one to go to its pose")
            page.on(self._menu.on_update, self._go_to)
            actions = {"Add": self._add, "Replace": self._replace, "Remove": self._remove, "Play": self._play}
            page.add_buttons("", actions, "Add puts the pose after the chosen keyframe")
            page.add_download("Download the motion", "motion.npz", lambda: motion_file(self._list.motion()))
        with tabs.add_tab("Save"):
            self._joints = gui.add_html("")
            page.add_download("Download the pose", "pose.json", partial(pose_file, session))
            hint = "The tasks, priorities and switches, as a parameter file for the controller"
            page.add_download("Download the config", "config.yaml", partial(config_file, session, saved), hint)

    def draw(self, snapshot: Snapshot) -> None:
        self._joints.content = panel(COPY.format(escape(joints_text(self._session.robot, snapshot.q))), name="joints")

    def _add(self) -> None:
        self._list.insert(self._index + 1, self._session.q, self._seconds.value)
        self._choose(self._index + 1)

    def _replace(self) -> None:
        self._list.insert(self._chosen(), self._session.q, self._seconds.value)
        del self._list.keyframes[self._index + 1]
        self._choose(self._index)

    def _remove(self) -> None:
        del self._list.keyframes[self._chosen()]
        self._choose(min(self._index, len(self._list.keyframes) - 1))

    def _play(self) -> None:
        self._session.play(self._list.configurations(), 1 / FPS)

    def _go_to(self, label: str) -> None:
        if label != NONE and label in self._menu.options:
            self._index = self._menu.options.index(label)
            q, self._seconds.value = self._list.keyframes[self._index]
            self._session.set_configuration(q)

    def _chosen(self) -> int:
        if self._index < 0:
            raise InputError("there is no keyframe yet")
        return self._index

    def _choose(self, index: int) -> None:
        labels = [f"{number}, at {frame / FPS:.2f} s" for number, frame in enumerate(self._list.frames(), 1)]
        self._index, self._menu.options = index, labels or [NONE]
        self._menu.value = self._menu.options[index]
