"""The message definitions that bags are read and written with. Those inside a bag are never used."""

from functools import cache
from typing import Any

from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from wbik_core.model.locate import find_package
from wbik_ros.bags.scene_types import SCENE_TYPES
from wbik_ros.cdr.types import MAX_SPARE


@cache
def typestore(ros1: bool = False) -> Typestore:
    """The standard messages that wbik uses are the same in every ROS 2 release."""
    store, own = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_JAZZY), dict[str, Any]()
    for file in sorted((find_package("wbik_msgs") / "msg").glob("*.msg")):
        own |= get_types_from_msg(file.read_text(encoding="utf-8"), f"wbik_msgs/msg/{file.stem}")
    for name, fields in SCENE_TYPES.items():
        own |= get_types_from_msg("\n".join(map(str.strip, fields.split(";"))), name)
    store.register(own)
    return store


def decode_cdr(data: bytes, name: str) -> tuple[Any, int]:
    """A message, and how many bytes it took. rclpy leaves spare ones at the end, which rosbags' own call refuses."""
    store = typestore()
    definition = store.get_msgdef(name)
    read = {b"\0\0": definition.deserialize_cdr_be, b"\0\1": definition.deserialize_cdr_le}[bytes(data[:2])]
    message, size = read(data[4:], 0, definition.cls, store)
    if not 0 <= len(data) - 4 - size <= MAX_SPARE + size // 4:
        raise ValueError("its length is wrong")
    return message, 4 + size
