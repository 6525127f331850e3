"""Publish the robot, its goals, their errors and the support polygon as markers for RViz.

The robot is among the markers, in the world frame, so RViz needs no TF and no robot_state_publisher.
"""

import sys
import time
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from builtin_interfaces.msg import Duration
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker, MarkerArray

from wbik_core.arrays import Array
from wbik_core.config.parameter import number
from wbik_core.solver.step import Status
from wbik_core.transforms import make_pose
from wbik_core.viewer.appearance import LINK_COLOR, Appearance, Color, Visual
from wbik_core.viewer.snapshot import COLORS, MASS, PLAN, Snapshot
from wbik_ros.messages import point_message, pose_message, vector_message
from wbik_ros.spin import run
from wbik_ros.viewer.monitor_node import MonitorNode

SCHEMA = {"rate": number(20.0, "Marker arrays a second.", 1, 1000)}
LIFETIME = Duration(sec=2)  # what is no longer published goes by itself
AXES: list[Color] = [(224, 49, 49), (47, 158, 68), (28, 126, 214)]
SHAPES = {"box": Marker.CUBE, "sphere": Marker.SPHERE, "cylinder": Marker.CYLINDER, "capsule": Marker.CYLINDER}


def marker_array(appearance: Appearance, shot: Snapshot, frame: str) -> MarkerArray:
    """A zero stamp, and an id that stays the same for as long as a marker stands for the same thing."""
    markers = [*_robot(appearance, shot), *_tasks(shot, appearance.size), *_balance(shot, appearance.size)]
    markers += _plans(shot, appearance.size)
    for marker in markers:
        marker.header.frame_id, marker.lifetime = frame, LIFETIME
    return MarkerArray(markers=markers)


def _robot(appearance: Appearance, shot: Snapshot) -> Iterator[Marker]:
    poses = appearance.robot.frame_poses(shot.q, appearance.visuals)
    placed = [
        (piece, pose) for pieces, pose in zip(appearance.visuals.values(), poses, strict=True) for piece in pieces
    ]
    return (_piece(index, piece, pose @ piece.solid.origin) for index, (piece, pose) in enumerate(placed))


def _piece(index: int, piece: Visual, pose: Array) -> Marker:
    solid, color = piece.solid, piece.color or LINK_COLOR
    if solid.file:
        marker = _marker("robot", index, Marker.MESH_RESOURCE, pose, solid.size, color)
        marker.mesh_resource = solid.file.resolve().as_uri()
        if solid.file.suffix.lower() != ".stl":  # with no colour at all, RViz shows the file's own
            marker.mesh_use_embedded_materials, marker.color = True, ColorRGBA()
        return marker
    width = 2 * solid.size[0]
    scale = solid.size if solid.kind == "box" else (width, width, width if solid.kind == "sphere" else solid.size[1])
    return _marker("robot", index, SHAPES[solid.kind], pose, scale, color)


def _tasks(shot: Snapshot, size: float) -> Iterator[Marker]:
    for index, (name, task) in enumerate(shot.tasks.items()):
        if task.target is None:
            continue
        color, point = COLORS[task.status], task.target[:3, 3]
        yield _marker("goals", 2 * index, Marker.SPHERE, task.target, [0.025 * size] * 3, color)
        ends = [end for axis in np.eye(3) for end in (np.zeros(3), 0.07 * size * axis)]
        axes = _marker("goals", 2 * index + 1, Marker.LINE_LIST, task.target, (0.005 * size, 0, 0), color, ends)
        axes.colors = [_rgba(each) for each in AXES for _ in range(2)]
        yield axes
        yield _marker("errors", index, Marker.LINE_LIST, np.eye(4), (0.006 * size, 0, 0), color, [task.tool, point])
        above = make_pose(point + np.array([0, 0, 0.09 * size]))
        label = _marker("labels", index, Marker.TEXT_VIEW_FACING, above, (0, 0, 0.022 * size), color)
        label.text = "\n".join([name, *task.error.replace("°", "deg").replace(" mm", "mm").split()])  # for RViz's font
        yield label


def _balance(shot: Snapshot, size: float) -> Iterator[Marker]:
    if (center := shot.center_of_mass) is None:
        return
    floor = np.array([*center[:2], min((corner[2] for corner in shot.polygon), default=0.0)])
    yield _marker("balance", 0, Marker.SPHERE_LIST, np.eye(4), [0.03 * size] * 3, MASS, [center, floor])
    yield _marker("balance", 1, Marker.LINE_LIST, np.eye(4), (0.003 * size, 0, 0), MASS, [center, floor])
    if (inside := shot.balance) is not None:
        color, outline = COLORS[Status.CONVERGED if inside >= 0 else Status.FAILED], [*shot.polygon, shot.polygon[0]]
        yield _marker("polygon", 0, Marker.LINE_STRIP, np.eye(4), (0.006 * size, 0, 0), color, outline)


def _plans(shot: Snapshot, size: float) -> Iterator[Marker]:
    lines = [*shot.paths, *(np.vstack([outline, outline[:1]]) for outline in shot.footsteps)]
    ends = [point for line in lines for pair in pairwise(line) for point in pair]
    marker = _marker("plans", 0, Marker.LINE_LIST, np.eye(4), (0.004 * size, 0, 0), PLAN, ends)
    marker.action = Marker.ADD if ends else Marker.DELETE
    yield marker


def _marker(
    space: str, index: int, kind: int, pose: Array, scale: Sequence[float], color: Color, points: Sequence[Any] = ()
) -> Marker:
    marker = Marker(ns=space, id=index, type=kind, pose=pose_message(pose), color=_rgba(color))
    marker.scale, marker.points = vector_message(np.array(scale, float)), [point_message(point) for point in points]
    return marker


def _rgba(color: Color) -> ColorRGBA:
    return ColorRGBA(r=color[0] / 255, g=color[1] / 255, b=color[2] / 255, a=1.0)


class MarkerNode(MonitorNode):
    """Publishes the markers."""

    def __init__(self) -> None:
        super().__init__("wbik_markers", SCHEMA)
        self._appearance = Appearance(self.monitor.robot)
        for note in self._appearance.notes:
            self.get_logger().warning(note)
        self._markers = self.create_publisher(MarkerArray, f"{self.own['controller']}/markers", 1)
        self.every(1 / self.own["rate"], self._publish)

    def _publish(self) -> None:
        now = time.monotonic()
        if self._markers.get_subscription_count() and self.monitor.sees_robot(now):
            self._markers.publish(marker_array(self._appearance, self.monitor.snapshot(now), self.monitor.world_frame))


def main() -> int:
    return run(MarkerNode)


if __name__ == "__main__":
    sys.exit(main())
