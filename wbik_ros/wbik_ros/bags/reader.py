"""Read a bag of any kind as a stream of messages, and say what is wrong with it."""

import struct
import tempfile
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from rosbags import rosbag1, rosbag2
from rosbags.rosbag2.storage_mcap import McapReader
from rosbags.serde import SerdeError

from wbik_core.errors import InputError
from wbik_core.files import PathLike, read_yaml
from wbik_ros.bags.definitions import decode_cdr, typestore
from wbik_ros.bags.recovery import recover
from wbik_ros.cdr.reader import PositionReader
from wbik_ros.cdr.types import JOINT_STATE, STRING, TRAJECTORY

SUFFIXES = (".mcap", ".db3", ".bag")
SQLITE_PAGE = 512  # the least; every page size is a multiple


class Topic(NamedTuple):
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
        self.ros1 = self.path.suffix == ".bag" and self.path.is_file()
        with ExitStack() as self._stack:
            self._parts = sorted(self._open_parts(), key=lambda part: int(part.start_time))
            if not self._parts:
                raise InputError(
                    f"{self.path} has no message that can be read" + "".join(f"; {d}" for d in self.damage)
                )
            self._stack = self._stack.pop_all()
        self.start, self.end = int(self._parts[0].start_time), max(int(part.end_time) - 1 for part in self._parts)
        self.topics: dict[str, Topic] = {}
        for connection in (c for part in self._parts for c in part.connections if c.msgcount):
            before = self.topics.get(name := _absolute(connection.topic), Topic("", 0))
            kinds = dict.fromkeys([*before.type.split(" and "), connection.msgtype])
            self.topics[name] = Topic(" and ".join(filter(None, kinds)), before.messages + connection.msgcount)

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
        """Topic, log time and bytes, by log time. Where a file cannot be read further, `damage` says so."""
        latest = self.start
        for part in self._parts:
            chosen = [c for c in part.connections if _absolute(c.topic) in topics]
            names, storage = {c.id: _absolute(c.topic) for c in chosen}, getattr(part, "storage", None)
            # rosbags refuses a file without an index whose messages are slightly out of order, as a recorder's are.
            read = storage.messages_scan if isinstance(storage, McapReader) and not storage.chunks else part.messages
            try:
                for connection, time, data in read(chosen) if chosen else ():
                    latest = min(max(latest, time), self.end)
                    yield names[connection.id], latest, data
            except Exception as error:  # each storage and each codec has exceptions of its own
                self._note(f"{part.path.name} is corrupt after {(latest - self.start) * 1e-9:.3f} s: {error}")

    def decoder(self, topic: str) -> Callable[[bytes], Any]:
        """`decode` for one topic. Of joint states and trajectories it gives only the `Positions`, which is quicker."""
        decode, kind = partial(self.decode, topic), self.topics[topic].type
        if kind in (JOINT_STATE, TRAJECTORY) and not self.ros1:
            return PositionReader(kind, decode, last_point=True)
        return decode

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

    def _open_parts(self) -> list[Any]:
        if not self.path.exists():
            raise InputError(f"there is no bag at {self.path}")
        if not self.path.is_dir() and self.path.suffix not in SUFFIXES:
            raise InputError(f"{self.path} is neither a bag's folder nor a file that ends in {', '.join(SUFFIXES)}")
        files, promised = self._listed_files() if self.path.is_dir() else ([self.path], 0)
        parts = [part for file in files if (part := self._open(file)) and part.message_count]
        if (found := sum(part.message_count for part in parts)) < promised:
            self._note(f"only {found} of the {promised} messages that metadata.yaml lists are there")
        return parts

    def _listed_files(self) -> tuple[list[Path], int]:
        """A folder's files, and how many messages they should hold. A compressed bag is opened as a whole."""
        present = sorted(file for file in self.path.iterdir() if file.suffix in SUFFIXES[:2])
        if not (self.path / "metadata.yaml").exists():
            if not present:
                raise InputError(f"{self.path} is not a bag: it has no metadata.yaml and no .mcap or .db3 file")
            self._note("there is no metadata.yaml, so the recording may be truncated; name a file to read it alone")
            return present, 0
        try:
            metadata = read_yaml(self.path / "metadata.yaml")["rosbag2_bagfile_information"]
            files = [self.path / Path(name).name for name in metadata["relative_file_paths"]]
            compressed = str(metadata.get("compression_mode")).lower() in ("file", "message")
            return [self.path] if compressed else files, int(metadata["message_count"])
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"{self.path / 'metadata.yaml'} is not a bag's metadata: {error!r}") from error

    def _open(self, file: Path) -> Any:
        reader = rosbag1.Reader if self.ros1 else rosbag2.Reader
        if not file.exists():
            return self._note(f"{file.name} is missing")
        try:
            if file.suffix == ".db3" and file.stat().st_size % SQLITE_PAGE:
                raise ValueError("it ends inside a page")  # which SQLite would fill with zeros
            return self._stack.enter_context(reader(file))
        except Exception as error:  # as in `raw`
            cause = str(error).rstrip(".") or type(error).__name__
        try:
            copy = Path(self._stack.enter_context(tempfile.TemporaryDirectory(prefix="wbik-"))) / f"copy{file.suffix}"
            recover(file, copy)
            part: Any = self._stack.enter_context(reader(copy))
        except Exception:
            return self._note(f"{file.name} cannot be read ({cause})")
        self._note(f"{file.name} is truncated or damaged ({cause}); {part.message_count} messages were recovered")
        return part


def _absolute(topic: str) -> str:
    return "/" + topic.removeprefix("/")
