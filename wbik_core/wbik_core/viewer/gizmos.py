"""Transform gizmos: a draggable handle on each task's target."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from wbik_core.arrays import Array
from wbik_core.tasks.com import ComTask
from wbik_core.tasks.spatial import PointTask, SpatialTask
from wbik_core.transforms import make_pose
from wbik_core.viewer.page import Page, place
from wbik_core.viewer.snapshot import Snapshot, moves


class Gizmos:
    """The handles of some tasks. Each sits on its target, except while a user drags it.

    Args:
        size: The robot's, in metres.
        dragged: Called with a task's name and a pose in the world, only when a user moves its handle.
    """

    def __init__(
        self,
        page: Page,
        tasks: Mapping[str, SpatialTask],
        size: float,
        dragged: Callable[[str, Array], None],
    ) -> None:
        self._page, self._dragged = page, dragged
        self.visible = True
        self._dragged_by: dict[str, int] = {}  # by which client
        self._nodes = {}
        for index, (name, task) in enumerate(tasks.items()):
            flat = isinstance(task, ComTask) and set(task.axes.lower()) == set("xy")
            self._nodes[name] = node = page.scene.add_transform_controls(
                f"/targets/{index}",
                scale=size * (0.12 if task.shape == (3, 3) else 0.1),
                line_width=3.0,
                active_axes=(True, True, not flat),
                disable_axes=not moves(task),
                disable_sliders=not moves(task),
                disable_rotations=isinstance(task, PointTask),
                depth_test=False,
                visible=False,
            )
            page.on(node.on_update, partial(self._on_drag, name), _read)

    def draw(self, snapshot: Snapshot) -> None:
        clients = self._page.server.get_clients()
        for name, node in self._nodes.items():
            task = snapshot.tasks.get(name)
            if task and task.target is not None and self._dragged_by.get(name) not in clients:
                place(node, task.target)
            node.visible = bool(self.visible and task and task.draggable)
            if not node.visible:
                self._dragged_by.pop(name, None)

    def _on_drag(self, name: str, phase: str, client: int, position: Array, quaternion: Array) -> None:
        if phase == "start":
            self._dragged_by[name] = client
        elif phase == "end":
            self._dragged_by.pop(name, None)
        elif self._dragged_by.get(name) == client:
            self._dragged(name, make_pose(position, quaternion, what=f"the target of {name!r}"))


def _read(event: Any) -> tuple[Any, ...]:
    return event.phase, event.client_id, np.array(event.target.position), np.roll(event.target.wxyz, -1)
