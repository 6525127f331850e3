"""Write MCAP bags that rosbag2 and Foxglove read."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Final

from rosbags.interfaces import Connection, Qos, QosDurability, QosHistory, QosLiveliness, QosReliability, QosTime
from rosbags.rosbag2 import StoragePlugin, Writer

from wbik_core.errors import InputError
from wbik_core.files import PathLike, replacing
from wbik_ros.bags.definitions import typestore

VERSION: Final = 8  # of the metadata: the last that writes QoS the way that every release reads
_NEVER = QosTime(0, 0)
_LATCHED = Qos(
    QosHistory.KEEP_LAST,
    100,
    QosReliability.RELIABLE,
    QosDurability.TRANSIENT_LOCAL,
    _NEVER,
    _NEVER,
    QosLiveliness.AUTOMATIC,
    _NEVER,
    False,
)


def require_new(path: Path) -> None:
    if path.exists():
        raise InputError(f"{path} exists already, and a bag is never overwritten")


class BagWriter:
    """A new bag folder. Until it is closed it reads as a truncated one."""

    def __init__(self, folder: Path) -> None:
        require_new(folder)
        self._store, self._writer = typestore(), Writer(folder, version=VERSION, storage_plugin=StoragePlugin.MCAP)
        self._connections: dict[str, Connection] = {}
        self._writer.open()

    def write(self, topic: str, message_type: str, time: int, data: bytes | memoryview) -> None:
        """Add a serialized message at a log time in nanoseconds."""
        if topic not in self._connections:
            qos = [_LATCHED] if topic.endswith(("/robot_description", "/tf_static")) else []
            self._connections[topic] = self._writer.add_connection(
                topic, message_type, typestore=self._store, offered_qos_profiles=qos
            )
        self._writer.write(self._connections[topic], time, data)

    def close(self) -> None:
        self._writer.close()

    def abort(self) -> None:
        self._writer.abort()


@contextmanager
def writing_bag(path: PathLike) -> Iterator[BagWriter]:
    """A bag that appears once the block succeeds: a lone file if `path` ends in .mcap, else a folder."""
    target = Path(path)
    require_new(target)
    with replacing(target) as temporary:
        lone = target.suffix == ".mcap"
        writer = BagWriter(temporary.with_name("bag") if lone else temporary)
        try:
            yield writer
        except BaseException:
            writer.abort()
            raise
        writer.close()
        if lone:
            (temporary.parent / "bag" / "bag.mcap").replace(temporary)
