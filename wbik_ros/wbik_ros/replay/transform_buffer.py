"""The latest transforms of a bag, as the lookup that a `Controller` takes."""

from typing import Any

import numpy as np

from wbik_core.arrays import Array
from wbik_core.control.measurements import REORDERING
from wbik_core.errors import InputError
from wbik_core.transforms import inverse
from wbik_ros.conversions import seconds, transform_matrix


class TransformBuffer:
    def __init__(self, world_frame: str) -> None:
        self._world = world_frame
        self._edges: dict[str, tuple[str, Any, float]] = {}  # child -> parent, Transform, stamp (0 if static)

    def take(self, _: float, message: Any, *, static: bool = False) -> None:
        """Take a TFMessage."""
        for entry in message.transforms:
            child, stamp = entry.child_frame_id.removeprefix("/"), 0.0 if static else seconds(entry.header.stamp)
            if static or child not in self._edges or not 0 < self._edges[child][2] - stamp <= REORDERING:
                self._edges[child] = entry.header.frame_id.removeprefix("/"), entry.transform, stamp

    def clear(self) -> None:
        """Forget all but the static frames."""
        self._edges = {child: edge for child, edge in self._edges.items() if not edge[2]}

    def lookup(self, frame: str) -> tuple[Array, float]:
        """The frame's pose in the world, and the oldest stamp on the way there."""
        up, down = self._ancestors(frame), self._ancestors(self._world)
        common = next((name for name in up if name in down), None)
        if common is None:
            raise InputError(f"no transforms in the bag so far join it to {self._world!r}")
        up, down = up[: up.index(common)], down[: down.index(common)]
        stamps = [stamp for name in up + down if (stamp := self._edges[name][2])]
        return inverse(self._along(down)) @ self._along(up), min(stamps, default=0.0)

    def _ancestors(self, frame: str) -> list[str]:
        chain = {frame: None}
        while frame in self._edges and (frame := self._edges[frame][0]) not in chain:
            chain[frame] = None
        return list(chain)

    def _along(self, chain: list[str]) -> Array:
        pose = np.eye(4)
        for name in chain:
            pose = transform_matrix(self._edges[name][1], f"the transform of {name!r}") @ pose
        return pose
