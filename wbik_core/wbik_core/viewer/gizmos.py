"""Transform gizmos: a draggable handle on each task's target."""

import math
import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from wbik_core.arrays import Array
from wbik_core.tasks.com import ComTask
from wbik_core.tasks.spatial import PointTask, SpatialTask
from wbik_core.transforms import make_pose
from wbik_core.viewer.figures import moves
from wbik_core.viewer.page import SETTLING, Page, place
from wbik_core.viewer.snapshot import Snapshot

NUDGE = make_pose((1e-3, 1e-3, 1e-3), (1e-3, 1e-3, 1e-3, 1.0))


class Grab(NamedTuple):
    """A user's hold of a handle."""

    client: int
    until: float  # by `time.monotonic`; it outlasts the drag, for the target to catch up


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
        self._grabs: dict[str, Grab] = {}  # the latest of each handle
        self._undone: dict[str, Grab | None] = {}  # and the last after which it was put back on its target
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
            page.on(node.on_update, partial(self._on_drag, name), partial(self._read, name))

    def draw(self, snapshot: Snapshot) -> None:
        clients, now = self._page.server.get_clients(), time.monotonic()
        for name, node in self._nodes.items():
            task, grab = snapshot.tasks.get(name), self._grabs.get(name)
            node.visible = bool(self.visible and task and task.draggable)
            if grab and node.visible and grab.client in clients and now < grab.until:
                continue
            if task and task.target is not None:
                if grab is not self._undone.get(name):  # viser skips a pose that it believes the page to have
                    place(node, task.target @ NUDGE)
                    self._undone[name] = grab
                place(node, task.target)

    def _read(self, name: str, event: Any) -> tuple[Array, Array] | None:
        """Note the grab at once, so that no frame puts the handle back while its moves wait in the queue."""
        self._grabs[name] = Grab(event.client_id, time.monotonic() + SETTLING if event.phase == "end" else math.inf)
        return (np.array(event.target.position), np.roll(event.target.wxyz, -1)) if event.phase == "update" else None

    def _on_drag(self, name: str, position: Array, quaternion: Array) -> None:
        self._dragged(name, make_pose(position, quaternion, what=f"the target of {name!r}"))
