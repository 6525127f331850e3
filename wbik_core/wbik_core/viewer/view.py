"""What every kind of viewer has: the 3D scene, the readout, and switches for what is shown."""

import math
import time
from collections.abc import Sequence
from functools import partial

from wbik_core.arrays import Array
from wbik_core.constraints.self_collision import SelfCollision
from wbik_core.model.robot import Robot
from wbik_core.solver.step import Status
from wbik_core.viewer.appearance import Appearance
from wbik_core.viewer.page import Page
from wbik_core.viewer.readout import headline, panel, readout
from wbik_core.viewer.robot_scene import RobotScene
from wbik_core.viewer.snapshot import Snapshot

FRAME_RATE = 30.0
ENDED = "the viewer has ended; this is the last pose that it drew"
READOUT_PERIOD = 0.15  # seconds; faster numbers cannot be read


class View:
    """A robot on a page: its 3D scene, the status panel, and the "Show" folder."""

    def __init__(
        self, page: Page, robot: Robot, q: Array, collision: SelfCollision | None = None, notes: Sequence[str] = ()
    ) -> None:
        appearance = Appearance(robot)
        self.page, self.robot, self.scene = page, robot, RobotScene(page, appearance, q, collision)
        self.notes = [*appearance.notes, *notes]
        self._readout, self._written = page.gui.add_html(""), -math.inf
        self.order = self._readout.order  # of the readout in the side panel
        page.on_close.append(self._say_ended)
        self._switches = page.gui.add_folder("Show", order=1e9)
        if robot.base != "fixed":
            self.add_switch("Balance", self.scene.support, "show_balance", "The centre of mass, ZMP and polygon")
            self.add_switch("Contacts", self.scene.support, "show_contacts", "Touching points, and footsteps")
        self.add_switch("Joints at limits", self.scene, "show_limits", "Their links turn red")
        if collision:
            self.add_switch("Collision shapes", self.scene, "show_shapes", "The nearest pair is orange")

    def add_switch(self, label: str, owner: object, attribute: str, hint: str | None = None) -> None:
        with self._switches:
            box = self.page.gui.add_checkbox(label, getattr(owner, attribute), hint=hint)
        self.page.on(box.on_update, partial(setattr, owner, attribute))

    def draw(self, snapshot: Snapshot) -> None:
        with self.page.server.atomic():
            self.scene.draw(snapshot)
        if (now := time.monotonic()) > self._written + READOUT_PERIOD:
            snapshot.notice = self.page.notice or snapshot.notice
            self._readout.content, self._written = readout(self.robot, snapshot, self.notes[:5], int(now)), now

    def _say_ended(self) -> None:
        self._readout.content = panel(headline(ENDED, Status.OFF))
