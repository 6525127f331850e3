"""The viewer node. The only goals that it ever sends are the poses to which a user drags a handle."""

import time

from geometry_msgs.msg import PointStamped, PoseStamped
from std_msgs.msg import Bool, Header, String

from wbik_core.arrays import Array
from wbik_core.config.parameter import Parameter, flag, text
from wbik_core.errors import InputError
from wbik_core.tasks.spatial import PointTask
from wbik_core.viewer.gizmos import Gizmos
from wbik_core.viewer.page import HOST, PORT, Page
from wbik_core.viewer.view import FRAME_RATE, View
from wbik_ros.description import LATCHED
from wbik_ros.messages import point_message, pose_message
from wbik_ros.spin import run
from wbik_ros.viewer.monitor_node import MonitorNode

SCHEMA = {
    "host": text(HOST, "The address to serve on. Anyone who can reach it can move the robot."),
    "port": Parameter("integer", PORT, "If it is taken, a free one is used.", 0, 65535),
    "send_goals": flag(True, "Turn off to watch only."),
}


class ViewerNode(MonitorNode):
    """Serves the page, and publishes the goals that are dragged on it."""

    def __init__(self) -> None:
        super().__init__("wbik_viewer", SCHEMA)
        monitor, own = self.monitor, self.own
        self._page = page = Page(monitor.robot.name, host=own["host"], port=own["port"])
        self._view = View(page, monitor.robot, monitor.snapshot(time.monotonic()).q, monitor.collision)
        tasks = monitor.placed if own["send_goals"] else {}
        self._gizmos = Gizmos(page, tasks, self._view.scene.size, self._send)
        if tasks:
            self._view.add_switch("Target handles", self._gizmos, "visible")
        self._goals = {
            name: self.create_publisher(
                PointStamped if isinstance(task, PointTask) else PoseStamped, f"{own['controller']}/goals/{name}", 1
            )
            for name, task in tasks.items()
        }
        self.every(1 / FRAME_RATE, self._frame)
        self._url = self.create_publisher(String, "~/url", LATCHED)
        self._watched, self._was_watched = self.create_publisher(Bool, "~/watched", LATCHED), False
        for note in self._view.notes:
            self.get_logger().warning(note)
        self.get_logger().info(f"open {page.url} in a browser")
        self._url.publish(String(data=page.url))

    def destroy_node(self) -> None:
        self._page.close()
        super().destroy_node()

    def _frame(self) -> None:
        self._page.serve()
        if (watched := self._page.has_clients) != self._was_watched:
            self._watched.publish(Bool(data=watched))
            self._was_watched = watched
        if watched:
            shot = self.monitor.snapshot(time.monotonic())
            self._view.draw(shot)
            self._gizmos.draw(shot)

    def _send(self, name: str, pose: Array) -> None:
        if not self.monitor.may_drag(name, time.monotonic()):
            raise InputError(f"not sent: the controller takes no goal for {name!r} now")
        header = Header(frame_id=self.monitor.world_frame)
        if isinstance(self.monitor.placed[name], PointTask):
            self._goals[name].publish(PointStamped(header=header, point=point_message(pose[:3, 3])))
        else:
            self._goals[name].publish(PoseStamped(header=header, pose=pose_message(pose)))


def main() -> int:
    return run(ViewerNode)
