"""Copy the whole messages of a bag file that was cut short into a file that rosbags can open."""

import bz2
import io
import sqlite3
import struct
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, BinaryIO

from lz4.frame import LZ4FrameDecompressor
from rosbags import rosbag1
from rosbags.rosbag2.storage_mcap import zstd
from rosbags.typesys.msg import normalize_msgtype

MAX_RECORD = 2**30  # a length beyond this is damage, not data
MCAP_MAGIC, ROS1_MAGIC = b"\x89MCAP0\r\n", b"#ROSBAG V2.0\n"
_MCAP_FOOTER, _MCAP_CHUNK, _MCAP_DATA_END = 0x02, 0x06, 0x0F
_ROS1_MESSAGE, _ROS1_CHUNK, _ROS1_CONNECTION = b"\x02", b"\x05", b"\x07"
_STREAMS: dict[bytes, Callable[[], Any]] = {
    b"zstd": zstd.ZstdDecompressor,
    b"lz4": LZ4FrameDecompressor,
    b"bz2": bz2.BZ2Decompressor,
}


def recover(source: Path, target: Path) -> None:
    """Write `target`, in the format of `source`. It raises whatever a file that is no bag at all provokes."""
    {".mcap": _mcap, ".db3": _sqlite, ".bag": _ros1}[source.suffix](source, target)


def _inflated(compression: bytes, data: bytes) -> BinaryIO:
    """As much of a chunk as its first bytes give."""
    if compression not in _STREAMS:
        return io.BytesIO(data)
    try:
        return io.BytesIO(_STREAMS[compression]().decompress(data, max_length=MAX_RECORD))
    except (zstd.ZstdError, RuntimeError, OSError):
        return io.BytesIO()


def _mcap_records(file: BinaryIO) -> Iterator[bytes]:
    """Whole records, with those in chunks unpacked."""
    while len(head := file.read(9)) == 9:
        kind, size = struct.unpack("<BQ", head)
        if kind in (0, _MCAP_FOOTER, _MCAP_DATA_END) or size > MAX_RECORD:
            return
        body = file.read(size)
        if kind == _MCAP_CHUNK:
            end = 32 + int.from_bytes(body[28:32], "little")
            yield from _mcap_records(_inflated(body[32:end], body[end + 8 :]))
        elif len(body) == size:
            yield head + body


def _mcap(source: Path, target: Path) -> None:
    with source.open("rb") as file, target.open("wb") as copy:
        copy.write(file.read(len(MCAP_MAGIC)))
        copy.writelines(_mcap_records(file))
        copy.write(struct.pack("<BQ20x", _MCAP_FOOTER, 20) + MCAP_MAGIC)


def _sqlite(source: Path, target: Path) -> None:
    with (
        closing(sqlite3.connect(f"{source.absolute().as_uri()}?immutable=1", uri=True)) as old,
        closing(sqlite3.connect(target)) as new,
    ):
        old.execute("PRAGMA writable_schema = ON")  # or it refuses a file that is shorter than its header says
        for table in ("schema", "topics", "message_definitions", "messages"):
            columns = [row[1] for row in old.execute(f"PRAGMA table_info({table})") if row[1].isidentifier()]
            if columns:
                names = ", ".join(columns)
                new.execute(f"CREATE TABLE {table} ({names})")
                with suppress(sqlite3.DatabaseError):
                    rows = old.execute(f"SELECT {names} FROM {table} NOT INDEXED")
                    new.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(columns))})", rows)
        new.execute("CREATE INDEX timestamp_idx ON messages (timestamp)")
        new.commit()


def _sized(file: BinaryIO) -> tuple[bytes, bool]:
    """A ROS 1 block, and whether it is whole."""
    head = file.read(4)
    size = int.from_bytes(head, "little")
    body = file.read(min(size, MAX_RECORD))
    return body, len(head) == 4 and len(body) == size


def _ros1_fields(block: bytes) -> dict[bytes, bytes]:
    file, fields = io.BytesIO(block), {}
    while file.tell() < len(block):
        name, _, value = _sized(file)[0].partition(b"=")
        fields[name] = value
    return fields


def _ros1_records(file: BinaryIO) -> Iterator[tuple[dict[bytes, bytes], bytes]]:
    while (header := _sized(file))[1] and header[0]:
        fields, (data, whole) = _ros1_fields(header[0]), _sized(file)
        if fields.get(b"op") == _ROS1_CHUNK:
            yield from _ros1_records(_inflated(fields[b"compression"], data))
        elif whole:
            yield fields, data


def _ros1(source: Path, target: Path) -> None:
    with source.open("rb") as file, rosbag1.Writer(target) as writer:
        if file.read(len(ROS1_MAGIC)) != ROS1_MAGIC:
            raise ValueError("it is no ROS 1 bag")
        connections: dict[bytes, Any] = {}
        for fields, data in _ros1_records(file):
            if fields.get(b"op") == _ROS1_CONNECTION and fields[b"conn"] not in connections:
                about = {key.decode(): value.decode() for key, value in _ros1_fields(data).items()}
                connections[fields[b"conn"]] = writer.add_connection(
                    fields[b"topic"].decode(),
                    normalize_msgtype(about["type"]),
                    msgdef=about["message_definition"],
                    md5sum=about["md5sum"],
                    callerid=str(len(connections)),  # the writer refuses two connections that are alike
                )
            elif fields.get(b"op") == _ROS1_MESSAGE:
                whole_seconds, nanoseconds = struct.unpack("<II", fields[b"time"])
                writer.write(connections[fields[b"conn"]], whole_seconds * 10**9 + nanoseconds, data)
