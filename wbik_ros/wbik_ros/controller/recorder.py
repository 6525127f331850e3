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
from wbik_ros.bags.definitions import decode_cdr, typestore
from wbik_ros.bags.topics import ENABLE, REWIND
from wbik_ros.bags.writer import BagWriter
from wbik_ros.cdr.types import SerializedMessage, type_name

MAX_QUEUED = 100_000  # messages; about a minute of a humanoid's
SAME_SIZE = ("std_msgs/msg/Float64", "geometry_msgs/msg/TwistStamped")  # as the node sends them


class Recorder:
    """Writes a bag from a thread, so that a slow or full disk ends the recording and never holds up a tick.

    Args:
        opening: Topics and messages that come first. They wait, as others do, for simulated time to begin.
    """

    def __init__(self, node: Node, folder: Path, opening: list[tuple[str, Any]]) -> None:
        try:
            self._writer = BagWriter(folder)
        except OSError as error:
            raise ConfigError(f"cannot record to {folder}: {error.strerror}") from error
        for name in SAME_SIZE:
            typestore().get_msgdef(name)  # it generates code, which would hold up the first ticks
        self._node, self._failed, self._early = node, False, deque(opening, maxlen=MAX_QUEUED)
        self._topics: dict[str, tuple[str, str]] = {}
        self._sizes: dict[str, int] = {}
        self._last = self._rewound = 0
        self._queue: SimpleQueue[tuple[str, str, int, bytes, bool] | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._drain, daemon=True)
        self._thread.start()

    def add(self, topic: str, message: Any, time: int) -> None:
        """Queue a message at the node's `time`, in nanoseconds. Log times keep rising when that goes back."""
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
            self._rewound = self._last - time + 1000  # a microsecond on, so that no two ticks share a log time
            self._put(REWIND, Int64(data=self._rewound), time)
        raw = isinstance(message, SerializedMessage)
        if topic not in self._topics:
            self._topics[topic] = self._node.resolve_topic_name(topic), message.type if raw else type_name(message)
        self._last = time + self._rewound
        self._queue.put((*self._topics[topic], self._last, message.data if raw else serialize_message(message), raw))

    def _trimmed(self, topic: str, name: str, data: bytes) -> bytes:
        """A message without the spare bytes that rclpy leaves. Finding them costs a tick, so it is done seldom."""
        if name not in SAME_SIZE or topic not in self._sizes:
            self._sizes[topic] = decode_cdr(data, name)[1]
        return data[: self._sizes[topic]]

    def _drain(self) -> None:
        try:
            while entry := self._queue.get():
                topic, name, time, data, raw = entry
                self._writer.write(topic, name, time, data if raw else self._trimmed(topic, name, data))
            if self._failed:
                self._writer.abort()  # so that the bag shows that it is not whole
            else:
                self._writer.close()
        except (OSError, ValueError) as error:
            self._fail(str(error))

    def _fail(self, cause: str) -> None:
        self._failed = True
        self._node.get_logger().error(f"the recording has stopped: {cause}")
