"""Serialize a Status. Building it from rclpy's classes would take longer than a step of the solver."""

import struct
from collections.abc import Sequence

from wbik_core.arrays import Array
from wbik_core.control.status import ControlStatus
from wbik_core.kernels import to_quaternion
from wbik_core.solver.step import STATUSES, Status
from wbik_ros.cdr.types import LITTLE_ENDIAN

_NO_POSE = 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0


class _Writer:
    """Appends one field after another. `template.py` has the rules of CDR."""

    def __init__(self) -> None:
        self.data = bytearray(LITTLE_ENDIAN + bytes(2))

    def add(self, alignment: int, layout: str, *values: object) -> None:
        self.data += bytes((4 - len(self.data)) % alignment) + struct.pack(layout, *values)

    def text(self, text: str) -> None:
        encoded = text.replace("\0", " ").encode(errors="replace")  # a zero would end it
        self.add(4, "<I", len(encoded) + 1)
        self.data += encoded + b"\0"

    def texts(self, texts: Sequence[str]) -> None:
        self.add(4, "<I", len(texts))
        for text in texts:
            self.text(text)


def write_status(
    status: ControlStatus, stamp: int, frame: str, ticks: int, tick_time: float = 0.0, tick_period: float = 0.0
) -> bytes:
    """A wbik_msgs/Status. `stamp` is in nanoseconds, and the other arguments are the fields of those names."""
    out, step = _Writer(), status.step
    out.add(4, "<iI", *divmod(stamp, 10**9))
    out.text(frame)
    out.data.append(status.state)
    out.text(status.reason)
    out.data.append(STATUSES.index(step.status if step else Status.OFF))
    views, reports = (status.tasks, step.tasks) if step else ({}, {})
    out.add(4, "<I", len(views))
    for name, view in views.items():
        state, error, angular_error = reports[name]
        out.text(name)
        out.add(4, "<iB?", view.priority, STATUSES.index(state), view.has_goal)
        out.add(8, "<9d", error, angular_error, *_pose(view.target))
    limited = (step.at_position_limit, step.at_velocity_limit, step.at_acceleration_limit) if step else ([], [], [])
    for joints in (*limited, status.stale_joints, status.lagging_joints):
        out.texts(joints)
    center = (0.0, 0.0, 0.0) if status.center_of_mass is None else status.center_of_mass.tolist()
    out.add(8, "<11d", status.gap, *_pose(status.base), *center)
    out.texts(status.contacts)
    out.add(4, "<I", len(status.support_polygon))
    for corner in status.support_polygon:
        out.add(8, "<3d", *corner.tolist())
    out.add(8, "<d", status.clearance)
    out.texts(status.nearest_pair)
    out.add(8, "<Q", status.refused)
    out.text(status.last_refusal)
    out.add(8, "<Qdd", ticks, tick_time, tick_period)
    return bytes(out.data)


def _pose(pose: Array | None) -> Sequence[float]:
    if pose is None:
        return _NO_POSE
    x, y, z, _ = pose.tolist()
    return x[3], y[3], z[3], *to_quaternion((x[:3], y[:3], z[:3]))
