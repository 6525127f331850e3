"""Read the positions from a stream of JointState or JointTrajectory messages without decoding the names again."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from wbik_core.arrays import Array
from wbik_ros.cdr.template import MessageTemplate
from wbik_ros.cdr.types import TIME, TRAJECTORY, TimeFields

MAX_TEMPLATES = 16


class HeaderFields(NamedTuple):
    """The stamp of a Header."""

    stamp: TimeFields


class JointStateFields(NamedTuple):
    """The fields of a JointState that wbik reads."""

    header: HeaderFields
    name: list[str]
    position: Array


class PointFields(NamedTuple):
    """The fields of a JointTrajectoryPoint that has positions only."""

    positions: Array
    time_from_start: TimeFields
    velocities: Sequence[float] = ()
    accelerations: Sequence[float] = ()
    effort: Sequence[float] = ()


class TrajectoryFields(NamedTuple):
    """The fields of a JointTrajectory."""

    header: HeaderFields
    joint_names: list[str]
    points: list[PointFields]


class PositionReader:
    """Decodes a message in full the first time that its layout occurs, and later ones through a `MessageTemplate`.

    Args:
        message_type: `JOINT_STATE` or `TRAJECTORY`.
        decode: The full decoder. It may return None for an invalid message.
        last_point: Allow all but the last point of a trajectory to be left out.
    """

    def __init__(self, message_type: str, decode: Callable[[bytes], Any], *, last_point: bool = False) -> None:
        self._type, self._decode = message_type, decode
        self._points = slice(-1 if last_point else 0, None)
        self._templates: dict[int, tuple[MessageTemplate, list[tuple[int, int]]]] = {}  # by the message's size

    def __call__(self, data: bytes) -> Any:
        """What `decode` returns, or a `JointStateFields` or `TrajectoryFields` with the same values."""
        known = self._templates.get(len(data))
        if known is None or not known[0].matches(data):
            if (message := self._decode(data)) is not None:
                self._add_template(message, data)
            return message
        template, offsets = known
        header, names = HeaderFields(TimeFields(*TIME.unpack_from(data, 4))), template.names
        if not offsets:
            return JointStateFields(header, names, np.frombuffer(data, "<f8", len(names), template.position_offsets[0]))
        points = [
            PointFields(np.frombuffer(data, "<f8", len(names), positions), TimeFields(*TIME.unpack_from(data, time)))
            for positions, time in offsets
        ]
        return TrajectoryFields(header, names, points)

    def _add_template(self, message: Any, data: bytes) -> None:
        names, points = (message.joint_names, len(message.points)) if self._type == TRAJECTORY else (message.name, 1)
        if not 0 < 8 * len(names) * points < len(data):
            return
        template = MessageTemplate(self._type, names, points, message.header.frame_id)
        if template.matches(data):
            if len(self._templates) == MAX_TEMPLATES:
                self._templates.clear()
            offsets = list(zip(template.position_offsets, template.time_offsets, strict=False))
            self._templates[len(data)] = template, offsets[self._points]
