"""Read a bag of any kind as a stream of messages, and say what is wrong with it."""

import struct
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from rosbags import rosbag1
from rosbags.rosbag2.storage_mcap import McapReader, zstd
from rosbags.serde import SerdeError

from wbik_core.errors import InputError
from wbik_core.files import PathLike
from wbik_ros.bags.definitions import decode_cdr, typestore
from wbik_ros.bags.recovery import MAX_RECORD
from wbik_ros.bags.storage import open_storage
from wbik_ros.cdr.goals import goal_reader
from wbik_ros.cdr.reader import PositionReader
from wbik_ros.cdr.types import JOINT_STATE, STRING, TRAJECTORY

ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"  # no CDR message starts with it


class TopicInfo(NamedTuple):
    """A topic's message type and count."""

    type: str
    messages: int


class Bag:
    """A ROS 2 bag's folder, or a lone .mcap, .db3 or ROS 1 .bag file. Use it in a `with` block.

    Attributes:
        start, end: The log times of its first and last messages, in nanoseconds.
        damage: What could not be read. It can grow while messages are read.
    """

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path).expanduser()
        if self.path.name == "metadata.yaml":
            self.path = self.path.parent
        self.damage: list[str] = []
        with ExitStack() as self._stack:
            self._files = open_storage(self.path, self._stack, self._note)
            if not self._files:
                raise InputError(
                    f"{self.path} has no message that can be read" + "".join(f"; {d}" for d in self.damage)
                )
            self._stack = self._stack.pop_all()
        parts = [file.reader for file in self._files]
        self.ros1 = isinstance(parts[0], rosbag1.Reader)
        self.start, self.end = int(parts[0].start_time), max(int(part.end_time) - 1 for part in parts)
        self.topics: dict[str, TopicInfo] = {}
        for connection in (c for part in parts for c in part.connections if c.msgcount):
            before = self.topics.get(name := _absolute(connection.topic), TopicInfo("", 0))
            kinds = dict.fromkeys([*before.type.split(" and "), connection.msgtype])
            self.topics[name] = TopicInfo(" and ".join(filter(None, kinds)), before.messages + connection.msgcount)

    def __enter__(self) -> "Bag":
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    @property
    def duration(self) -> float:
        return (self.end - self.start) * 1e-9

    def has(self, topic: str, message_type: str) -> bool:
        """Whether the topic has messages. Raises if they are of another type."""
        if topic in self.topics and self.topics[topic].type != message_type:
            raise InputError(f"{topic} in {self.path} is {self.topics[topic].type}, where {message_type} is needed")
        return topic in self.topics

    def raw(self, topics: Collection[str]) -> Iterator[tuple[str, int, bytes]]:
        """Each message's topic, log time and bytes, by log time. `damage` says where a file could not be read."""
        latest = self.start
        for name, part in self._files:
            chosen = [c for c in part.connections if _absolute(c.topic) in topics]
            names, storage = {c.id: _absolute(c.topic) for c in chosen}, getattr(part, "storage", None)
            # rosbags refuses a file without an index whose messages are slightly out of order, as a recorder's are.
            read = storage.messages_scan if isinstance(storage, McapReader) and not storage.chunks else part.messages
            try:
                for connection, time, data in read(chosen) if chosen else ():
                    latest = min(max(latest, time), self.end)
                    if data[:4] == ZSTD_MAGIC and not self.ros1:  # rosbag2's compression mode "message"
                        data = _decompressed(data)
                    yield names[connection.id], latest, data
            except Exception as error:  # each storage and each codec has exceptions of its own
                self._note(f"{name} is corrupt after {(latest - self.start) * 1e-9:.3f} s: {error}")

    def decoder(self, topic: str) -> Callable[[bytes], Any]:
        """`decode` for one topic. Of joint states and trajectories it gives only the `Positions`, which is quicker."""
        decode, kind = partial(self.decode, topic), self.topics[topic].type
        if kind in (JOINT_STATE, TRAJECTORY) and not self.ros1:
            return PositionReader(kind, decode, last_point=True)
        return decode

    def goal_decoder(self, topic: str) -> Callable[[bytes], Any]:
        """`decode` for one topic, which is quicker for the types that goals are streamed in."""
        decode = partial(self.decode, topic)
        return decode if self.ros1 else goal_reader(self.topics[topic].type, decode)

    def decode(self, topic: str, data: bytes) -> Any:
        """The message, or None with a note in `damage`."""
        name = self.topics[topic].type
        try:
            return typestore(ros1=True).deserialize_ros1(data, name) if self.ros1 else decode_cdr(data, name)[0]
        except (SerdeError, LookupError, ValueError, struct.error):
            self._note(f"some messages on {topic} are not valid {name}")
            return None

    def messages(self, topics: Collection[str]) -> Iterator[tuple[str, int, Any]]:
        """As `raw`, decoded. Only for types that `has` has checked."""
        for topic, time, data in self.raw(topics):
            if (message := self.decode(topic, data)) is not None:
                yield topic, time, message

    def text(self, topic: str) -> str:
        """The first String on a topic, or nothing."""
        return next((str(m.data) for _, _, m in self.messages([topic])), "") if self.has(topic, STRING) else ""

    def _note(self, damage: str) -> None:
        if damage not in self.damage:
            self.damage.append(damage)


def _decompressed(data: bytes) -> bytes:
    decompressor = zstd.ZstdDecompressor()
    message: bytes = decompressor.decompress(data, max_length=MAX_RECORD)
    if not decompressor.eof:
        raise ValueError(f"a compressed message is incomplete, or larger than {MAX_RECORD >> 20} MiB")
    return message


def _absolute(topic: str) -> str:
    return "/" + topic.removeprefix("/")
