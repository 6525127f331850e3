"""The one place that uses tf2_ros."""

from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

from geometry_msgs.msg import TransformStamped
from rclpy.node import Node
from rclpy.time import Time

from wbik_core.arrays import Array
from wbik_core.errors import InputError
from wbik_ros.conversions import seconds, transform_matrix
from wbik_ros.messages import transform_message

Heard = Callable[[str, Any], None]  # is told the topic and the message of all that goes into the buffer


class TfClient:
    """Looks up and broadcasts frames."""

    def __init__(self, node: Node, world_frame: str, heard: Heard) -> None:
        import tf2_ros

        class Listener(tf2_ros.TransformListener):
            def callback(self, message: Any) -> None:
                heard("/tf", message)
                super().callback(message)

            def static_callback(self, message: Any) -> None:
                heard("/tf_static", message)
                super().static_callback(message)

        self._tf2, self._node, self._world = tf2_ros, node, world_frame
        self._buffer = tf2_ros.Buffer()
        self._listener = Listener(self._buffer, node)
        self._broadcaster: Any = None

    def lookup(self, frame: str) -> tuple[Array, float]:
        """The frame's newest pose in the world, and its stamp. It never waits."""
        try:
            found = self._buffer.lookup_transform_core(self._world, frame, Time())
        except self._tf2.TransformException as error:
            raise InputError(str(error).strip()) from error
        return transform_matrix(found.transform), seconds(found.header.stamp)

    def broadcast(self, frame: str, pose: Array) -> None:
        message = TransformStamped(child_frame_id=frame, transform=transform_message(pose))
        message.header.frame_id, message.header.stamp = self._world, self._node.get_clock().now().to_msg()
        self._broadcaster = self._broadcaster or self._tf2.TransformBroadcaster(self._node)
        self._broadcaster.sendTransform(message)

    def clear(self) -> None:
        """Forget all but the static frames, as after the clock has gone back."""
        self._buffer.clear()


def connect_tf(node: Node, world_frame: str, heard: Heard = lambda *_: None) -> TfClient | None:
    """A `TfClient`; or None, with a note in the log, where tf2_ros is not installed."""
    if find_spec("tf2_ros") is None:
        node.get_logger().info("tf2_ros is not installed, so frames outside the robot and TF broadcasts are off")
        return None
    return TfClient(node, world_frame, heard)
