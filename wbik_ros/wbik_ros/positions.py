"""Read the positions of a stream of JointState or JointTrajectory messages quickly.

Decoding the joints' names costs more than a tick. They are the same in message after message, so
where all between the stamp and the positions is as in an earlier one, only those two are read.
"""

import struct
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from wbik_core.arrays import Array
from wbik_ros.wire import point_layout

MAX_LAYOUTS = 16
_START, _LITTLE_ENDIAN_CDR = 12, b"\0\1"  # what follows the stamp starts here
_STAMP = struct.Struct("<4xiI").unpack_from


class Stamp(NamedTuple):
    sec: int
    nanosec: int


class Header(NamedTuple):
    stamp: Stamp


class Positions(NamedTuple):
    """Stands in for a JointState. Those of a trajectory are its last point's."""

    header: Header
    name: list[str]
    position: Array


class Layout(NamedTuple):
    """The bytes between the stamp and the positions, as one number. Padding can hold anything, and is masked."""

    value: int
    mask: int
    end: int
    names: list[str]
    offset: int  # of the positions

    def fits(self, data: bytes) -> bool:
        return int.from_bytes(data[_START : self.end], "little") & self.mask == self.value


class PositionReader:
    """`decode` gives the whole message, or None. It reads every one if the bytes are not `cdr`."""

    def __init__(self, decode: Callable[[bytes], Any], *, trajectory: bool = False, cdr: bool = True) -> None:
        self._decode, self._trajectory, self._cdr = decode, trajectory, cdr
        self._layouts: dict[int, Layout] = {}  # by the length of the message

    def __call__(self, data: bytes) -> Positions | None:
        """None for a message that is not valid, or a trajectory without points."""
        if (layout := self._layouts.get(len(data))) and data.startswith(_LITTLE_ENDIAN_CDR) and layout.fits(data):
            values = np.frombuffer(data, "<f8", len(layout.names), layout.offset)
            return Positions(Header(Stamp(*_STAMP(data))), layout.names, values)
        message = self._decode(data)
        if message is None or (self._trajectory and not message.points):
            return None
        names = message.joint_names if self._trajectory else message.name
        positions = message.points[-1].positions if self._trajectory else message.position
        earlier = message.points[:-1] if self._trajectory else ()
        sizes = {tuple(map(len, (p.positions, p.velocities, p.accelerations, p.effort))) for p in earlier}
        plain = len(names) == len(positions) > 0 and sizes <= {(len(names), 0, 0, 0)}
        if plain and self._cdr and data.startswith(_LITTLE_ENDIAN_CDR):
            self._remember(data, names, len(earlier))
        return Positions(message.header, names, positions)

    def _remember(self, data: bytes, names: list[str], skipped: int) -> None:
        """A string is a length and its bytes, a sequence a count and its items; each starts at a multiple of four."""
        used = bytearray(b"\xff" * len(data))

        def after_string(at: int) -> int:
            end = at + 4 + int.from_bytes(data[at : at + 4], "little")
            used[end : end + -end % 4] = bytes(-end % 4)
            return end + -end % 4

        at = after_string(_START) + 4
        for _ in names:
            at = after_string(at)
        at += 8 if self._trajectory else 4
        offset = at + (4 - at) % 8 + skipped * point_layout(len(names)).itemsize
        if len(self._layouts) == MAX_LAYOUTS:
            self._layouts.clear()
        value, mask = (int.from_bytes(part[_START:at], "little") for part in (data, used))
        self._layouts[len(data)] = Layout(value & mask, mask, at, names, offset)
