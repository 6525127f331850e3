"""Record what a node takes in and sends out, at the very times that it did, so that a replay repeats it exactly."""

import threading
from collections import deque
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from rclpy.node import Node
from rclpy.serialization import serialize_message
from std_msgs.msg import Int64

from wbik_core.errors import ConfigError
from wbik_ros.replay.definitions import JOINT_STATE, STATUS, TRAJECTORY, decode_cdr, type_name, typestore
from wbik_ros.replay.topics import ENABLE, REWIND
from wbik_ros.replay.writer import BagWriter

MAX_QUEUED = 100_000  # messages; about a minute of a humanoid's
PREPARED = (JOINT_STATE, STATUS, TRAJECTORY, "wbik_msgs/msg/TaskGoalArray", "geometry_msgs/msg/PoseStamped")


class Recorder:
    """Writes from a thread, so that a slow or full disk ends the recording and never holds up a tick.

    Args:
        opening: Topics and messages that come first. They wait, as others do, for simulated time to begin.
    """

    def __init__(self, node: Node, folder: Path, opening: list[tuple[str, Any]]) -> None:
        try:
            self._writer = BagWriter(folder)
        except OSError as error:
            raise ConfigError(f"cannot record to {folder}: {error.strerror}") from error
        for name in PREPARED:
            typestore().get_msgdef(name)  # it generates code, which would hold up the first ticks
        self._node, self._failed, self._early = node, False, deque(opening, maxlen=MAX_QUEUED)
        self._topics: dict[str, tuple[str, str]] = {}
        self._last = self._rewound = 0
        self._queue: SimpleQueue[tuple[str, str, int, bytes] | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._drain, daemon=True)
        self._thread.start()

    def add(self, topic: str, message: Any, time: int) -> None:
        """`time` is the node's, in nanoseconds. Log times go on from where they were when that goes back."""
        if self._failed:
            return
        if self._queue.qsize() > MAX_QUEUED:
            self._fail("the disk cannot keep up")
        elif not time:
            if topic in ("/tf_static", ENABLE):  # nothing else from before that matters later
                self._early.append((topic, message))
        else:
            while self._early:
                self._put(*self._early.popleft(), time)
            self._put(topic, message, time)

    def close(self) -> None:
        self._queue.put(None)
        self._thread.join()

    def _put(self, topic: str, message: Any, time: int) -> None:
        if time + self._rewound < self._last:
            self._rewound = self._last - time
            self._put(REWIND, Int64(data=self._rewound), time)
        if topic not in self._topics:
            self._topics[topic] = self._node.resolve_topic_name(topic), type_name(message)
        self._last = time + self._rewound
        self._queue.put((*self._topics[topic], self._last, serialize_message(message)))

    def _drain(self) -> None:
        try:
            while entry := self._queue.get():
                topic, name, time, data = entry
                self._writer.write(topic, name, time, data[: decode_cdr(data, name)[1]])
            if self._failed:
                self._writer.abort()  # so that the bag shows that it is not whole
            else:
                self._writer.close()
        except (OSError, ValueError) as error:
            self._fail(str(error))

    def _fail(self, cause: str) -> None:
        self._failed = True
        self._node.get_logger().error(f"the recording has stopped: {cause}")
