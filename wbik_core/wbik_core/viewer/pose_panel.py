"""The page of an `InteractiveSession`: target handles, the tasks' priorities, the method and the joint sliders."""

import math
from functools import partial
from typing import Any

from wbik_core.pose.options import METHODS
from wbik_core.viewer.gizmos import Gizmos
from wbik_core.viewer.page import Page
from wbik_core.viewer.session import MODES, SLIDERS, WHOLE_BODY, InteractiveSession
from wbik_core.viewer.view import View

OFF = "off"


class PosePanel:
    """The controls of an `InteractiveSession`."""

    def __init__(self, page: Page, session: InteractiveSession) -> None:
        self.session, gui = session, page.gui
        self.view = view = View(page, session.robot, session.q, session.collision, session.notes)
        self._gizmos = Gizmos(page, session.placed, view.scene.size, session.drag)
        view.add_switch("Target handles", self._gizmos, "visible")
        hint = "All tasks by priority; forward kinematics; or one limb at a time by a single-shot method"
        page.on(gui.add_dropdown("Solver", MODES, hint=hint).on_update, self._set_mode)
        self._position_only = gui.add_checkbox("Position only", False, visible=False)
        page.on(self._position_only.on_update, partial(setattr, session.limb_ik, "position_only"))
        page.on(gui.add_button("Reset the pose").on_click, self._reset, lambda _: ())
        with gui.add_folder("Tasks") as self._tasks:
            self._add_tasks(page)
        with gui.add_folder("Joints", visible=False) as self._joints:
            self._sliders = {name: self._add_slider(page, name) for name in session.robot.joint_names}

    def update(self, seconds: float) -> None:
        self.session.advance(seconds)
        snapshot = self.session.snapshot()
        self.view.draw(snapshot)
        self._gizmos.draw(snapshot)

    def _add_tasks(self, page: Page) -> None:
        tasks, collision = self.session.tasks, self.session.collision
        numbers = sorted({*range(len(tasks) + 1), *(task.priority for task in tasks.values())})
        choices = {f"priority {number}": number for number in numbers}
        for name, task in tasks.items():
            first = f"priority {task.priority}" if task.enabled else OFF
            menu = page.gui.add_dropdown(name, [OFF, *choices], initial_value=first)
            page.on(menu.on_update, partial(self.session.set_priority, name), lambda e: (choices.get(e.target.value),))
        if collision:
            box = page.gui.add_checkbox("Avoid collisions", collision.enabled)
            page.on(box.on_update, partial(setattr, collision, "enabled"))

    def _add_slider(self, page: Page, name: str) -> Any:
        robot = self.session.robot
        index = robot.joint_index(name)
        lower, upper = float(robot.limits.lower[index]), float(robot.limits.upper[index])
        # To whole steps, outwards, so that both stops can be reached.
        lower = math.floor(1e3 * lower) / 1e3 if math.isfinite(lower) else min(-6.283, upper - 6.283)
        upper = math.ceil(1e3 * upper) / 1e3 if math.isfinite(upper) else max(6.283, lower + 6.283)
        slider = page.gui.add_slider(name, lower, upper, 0.001, lower, marks=(), disabled=lower == upper)
        page.on(slider.on_update, partial(self.session.set_joint, name))
        return slider

    def _set_mode(self, mode: str) -> None:
        self.session.set_mode(mode)
        self._tasks.visible, self._joints.visible = mode == WHOLE_BODY, mode == SLIDERS
        self._position_only.visible = mode in METHODS
        self._match_sliders()

    def _reset(self) -> None:
        self.session.reset()
        self._match_sliders()

    def _match_sliders(self) -> None:
        for name, position in self.session.robot.joint_positions(self.session.q).items():
            if name in self._sliders:
                self._sliders[name].value = round(position, 3)
