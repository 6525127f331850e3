"""From the core's types to messages."""

from builtin_interfaces.msg import Duration
from diagnostic_msgs.msg import DiagnosticStatus, KeyValue
from geometry_msgs.msg import Point, Pose, Quaternion, Transform, Twist, Vector3

from wbik_core.arrays import Array
from wbik_core.control.status import ControlStatus, State
from wbik_core.solver.step import Status as StepStatus
from wbik_core.transforms import quaternion_of


def duration_message(seconds: float) -> Duration:
    whole, nanoseconds = divmod(round(seconds * 1e9), 10**9)
    return Duration(sec=whole, nanosec=nanoseconds)


def point_message(point: Array) -> Point:
    x, y, z = point.tolist()
    return Point(x=x, y=y, z=z)


def vector_message(vector: Array) -> Vector3:
    x, y, z = vector.tolist()
    return Vector3(x=x, y=y, z=z)


def quaternion_message(pose: Array) -> Quaternion:
    x, y, z, w = quaternion_of(pose).tolist()
    return Quaternion(x=x, y=y, z=z, w=w)


def pose_message(pose: Array) -> Pose:
    return Pose(position=point_message(pose[:3, 3]), orientation=quaternion_message(pose))


def transform_message(pose: Array) -> Transform:
    return Transform(translation=vector_message(pose[:3, 3]), rotation=quaternion_message(pose))


def twist_message(twist: Array) -> Twist:
    return Twist(linear=vector_message(twist[:3]), angular=vector_message(twist[3:]))


def diagnostic_message(name: str, hardware: str, status: ControlStatus) -> DiagnosticStatus:
    step = status.step
    if status.state is State.HOLDING:
        level = DiagnosticStatus.ERROR
    elif status.state is State.WAITING or status.lagging_joints or (step and step.status is StepStatus.OUT_OF_REACH):
        level = DiagnosticStatus.WARN
    else:
        level = DiagnosticStatus.OK
    values = {"state": status.state.name.lower(), "gap": f"{status.gap:.4f}", "refused": str(status.refused)}
    values |= {"last refusal": status.last_refusal} if status.refused else {}
    values |= {f"error of {task}": f"{error:.6f}" for task, error in (step.errors if step else {}).items()}
    return DiagnosticStatus(
        level=level,
        name=name,
        hardware_id=hardware,
        message=status.reason or (step.message if step else ""),
        values=[KeyValue(key=key, value=value) for key, value in values.items()],
    )
