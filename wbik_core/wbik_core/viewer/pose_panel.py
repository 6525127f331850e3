"""The page of an `InteractiveSession`: target handles, the solver, the tasks' priorities and the joint sliders."""

import math
from collections.abc import Mapping
from functools import partial
from html import escape
from typing import Any

from wbik_core.errors import InputError
from wbik_core.pose.options import METHODS
from wbik_core.solver.step import Status
from wbik_core.viewer.comparison import Outcome, compare_solvers
from wbik_core.viewer.exports import read_target, target_text
from wbik_core.viewer.gizmos import Gizmos
from wbik_core.viewer.page import Control, Page
from wbik_core.viewer.readout import color, note, panel
from wbik_core.viewer.save_panel import SavePanel
from wbik_core.viewer.session import MODES, SLIDERS, WHOLE_BODY, InteractiveSession
from wbik_core.viewer.snapshot import Snapshot
from wbik_core.viewer.view import View

OFF = "off"


class PosePanel:
    """The controls of an `InteractiveSession`.

    Args:
        saved: The parameters that a saved config starts from.
    """

    def __init__(self, page: Page, session: InteractiveSession, saved: Mapping[str, Any]) -> None:
        self.session, gui = session, page.gui
        self.view = view = View(page, session.robot, session.q, session.collision, session.notes)
        self._gizmos = Gizmos(page, session.placed, view.scene.size, session.drag)
        view.add_switch("Target handles", self._gizmos, "visible")
        hint = "All tasks by priority; forward kinematics; or one limb at a time by a single-shot method"
        page.on(gui.add_dropdown("Solver", MODES, hint=hint).on_update, self._set_mode)
        self._position_only = gui.add_checkbox("Position only", False, visible=False)
        page.on(self._position_only.on_update, partial(setattr, session.limb_ik, "position_only"))
        page.add_buttons("", {"Reset the pose": session.reset, "Plan a path": session.plan, "Compare": self._compare})
        self._table, self._compared = gui.add_html(""), ""
        tabs = gui.add_tab_group()
        with tabs.add_tab("Pose"):
            if session.placed:
                self._add_target_form(page)
            with gui.add_folder("Tasks") as self._tasks:
                self._add_tasks(page)
            with gui.add_folder("Joints", visible=False) as self._joints:
                self._sliders = {name: self._add_slider(page, name) for name in session.robot.joint_names}
        self._saving = SavePanel(page, tabs, session, saved)

    def update(self, seconds: float) -> None:
        session = self.session
        session.advance(seconds)
        snapshot = session.snapshot()
        self.view.draw(snapshot)
        self._gizmos.draw(snapshot)
        self._saving.draw(snapshot)
        if session.placed:
            self._show_target(snapshot)
        for name, menu in self._menus.items():
            menu.show(f"priority {session.priorities[name]}" if session.tasks[name].enabled else OFF)
        if session.mode == SLIDERS:
            for name, slider in self._sliders.items():
                slider.show(round(float(snapshot.q[session.robot.joint_start + session.robot.joint_index(name)]), 3))
        if self._compared != self._question():
            self._table.content = ""

    def _add_target_form(self, page: Page) -> None:
        names, limbs = list(self.session.placed), set(self.session.limb_ik.limbs) - set(self.session.feet.links)
        with page.gui.add_form(None) as form:
            first = next((name for name in names if name in limbs), names[0])
            self._chosen = page.gui.add_dropdown("Target of", names, initial_value=first)
            hint = "x y z in metres, then roll pitch yaw in degrees or qx qy qz qw, in the world. Enter sets it"
            self._typed, self._shown = page.gui.add_text("Pose, m and °", "", hint=hint), ("", "")
        page.on(form.on_submit, self._take_target, lambda _: (self._chosen.value, self._typed.value))

    def _show_target(self, snapshot: Snapshot) -> None:
        """Only when it changes, so that what is being typed stays."""
        target = snapshot.tasks[name].target if (name := self._chosen.value) in snapshot.tasks else None
        if (shown := (name, "" if target is None else target_text(target))) != self._shown:
            self._shown, self._typed.value = shown, shown[1]

    def _take_target(self, name: str, text: str) -> None:
        task = self.session.snapshot().tasks.get(name)
        if task is None or task.target is None:
            raise InputError(f"task {name!r} is off")
        self.session.drag(name, read_target(text, task.target))
        self._shown = "", ""

    def _add_tasks(self, page: Page) -> None:
        session, collision = self.session, self.session.collision
        numbers = sorted({*range(len(session.tasks) + 1), *session.priorities.values()})
        choices = {f"priority {number}": number for number in numbers}

        def choose(name: str, choice: str) -> None:
            session.set_priority(name, choices.get(choice))

        self._menus = {
            name: Control(page, page.gui.add_dropdown(name, [OFF, *choices]), partial(choose, name))
            for name in session.tasks
        }
        if collision:
            box = page.gui.add_checkbox("Avoid collisions", collision.enabled)
            page.on(box.on_update, partial(setattr, collision, "enabled"))

    def _add_slider(self, page: Page, name: str) -> Control:
        robot = self.session.robot
        index = robot.joint_index(name)
        lower, upper = float(robot.limits.lower[index]), float(robot.limits.upper[index])
        # To whole steps, outwards, so that both stops can be reached.
        lower = math.floor(1e3 * lower) / 1e3 if math.isfinite(lower) else min(-6.283, upper - 6.283)
        upper = math.ceil(1e3 * upper) / 1e3 if math.isfinite(upper) else max(6.283, lower + 6.283)
        slider = page.gui.add_slider(name, lower, upper, 0.001, lower, marks=(), disabled=lower == upper)
        return Control(page, slider, partial(self.session.set_joint, name))

    def _set_mode(self, mode: str) -> None:
        self.session.set_mode(mode)
        self._tasks.visible, self._joints.visible = mode == WHOLE_BODY, mode == SLIDERS
        self._position_only.visible = mode in METHODS

    def _question(self) -> str:
        """What a comparison depends on. The table goes when this changes."""
        session = self.session
        goals = [(name, goal.tobytes()) for name, goal in session.goals.items()]
        switches = [each.enabled for each in (*session.tasks.values(), *session.solver.constraints)]
        return repr((goals, switches, session.priorities, session.limb_ik.position_only))

    def _compare(self) -> None:
        self._table.content, self._compared = comparison_table(compare_solvers(self.session)), self._question()


def comparison_table(outcomes: Mapping[str, Outcome]) -> str:
    heads = "".join(f'<th class="number">{head}</th>' for head in ("steps", "mm", "°", "others", "ms"))
    rows = [f'<tr><th width="32%">solver</th>{heads}</tr>']
    for name, (attempt, solved, error, angle, disturbance) in outcomes.items():
        status = Status.OFF if attempt.refusal else Status.CONVERGED if solved else Status.OUT_OF_REACH
        errors = [f"{each:.1f}" for each in (1e3 * error, math.degrees(angle), 1e3 * disturbance)]
        numbers = attempt.iterations, *errors, f"{1e3 * attempt.seconds:.2f}"
        cells = "".join(f'<td class="number">{each}</td>' for each in numbers)
        if attempt.refusal:
            cells = f'<td colspan="5" title="{escape(attempt.refusal)}">{escape(attempt.refusal)}</td>'
        rows.append(f'<tr><td><span style="{color(status)}">●</span> {name}</td>{cells}</tr>')
    legend = "Each from the same start. Others: mm by which the other limbs are off. A whole-body step is a tick."
    return panel("<table>", *rows, "</table>", note(legend), name="comparison")
