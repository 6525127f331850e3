"""The planning scene for the controller node. A thread prepares its meshes and octomaps, so that no tick waits."""

import threading
import traceback
from collections import deque
from collections.abc import Iterator
from queue import SimpleQueue

from rclpy.node import Node
from rclpy.serialization import serialize_message

from wbik_ros.scene.follower import ShapePreparer
from wbik_ros.scene.monitor import Read, SceneMonitor
from wbik_ros.scene.updates import SceneUpdate, read_scene


class SceneInput:
    """The scene's messages in their order, each once it is quick to apply."""

    def __init__(self, node: Node) -> None:
        self._logger, self._heard = node.get_logger(), SimpleQueue[Read]()
        self._ready: deque[list[tuple[bytes, SceneUpdate]]] = deque()
        self._preparer = ShapePreparer()
        SceneMonitor(node, self._heard.put).fetch()
        if not self._heard.empty():
            self._prepare()  # so that the robot never moves without the scene that was there at the start
        threading.Thread(target=self._work, daemon=True).start()

    def take(self) -> Iterator[tuple[bytes, SceneUpdate]]:
        """Those that are ready, each with the bytes to record."""
        while self._ready:
            yield from self._ready.popleft()

    def _work(self) -> None:
        while True:
            try:
                self._prepare()
            except Exception:  # later messages must still get through
                self._logger.error(f"a planning scene message was lost:\n{traceback.format_exc()}")

    def _prepare(self) -> None:
        """Wait for a message, and take all that have come. Only their last octomap counts, so it cannot fall behind."""
        messages = [self._heard.get()() for _ in range(max(self._heard.qsize(), 1))]
        for message in [each for each in messages if each.world.octomap.octomap.id][:-1]:
            message.world.octomap = type(message.world.octomap)()
        updates = [(serialize_message(message), read_scene(message)) for message in messages]
        for _, update in updates:
            self._preparer.prepare(update)
        self._ready.append(updates)
