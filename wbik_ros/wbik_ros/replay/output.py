"""Write a replay's commands and status as the node's own messages."""

from typing import Any

from builtin_interfaces.msg import Time
from geometry_msgs.msg import TwistStamped
from rclpy.serialization import serialize_message

from wbik_core.control.status import Command, ControlStatus
from wbik_ros.commands import CommandBytes
from wbik_ros.messages import status_message, twist_message
from wbik_ros.replay.definitions import decode_cdr, typestore
from wbik_ros.replay.player import Tick
from wbik_ros.replay.prepare import Setup
from wbik_ros.replay.writer import BagWriter
from wbik_ros.wire import type_name


def serialized(message: Any) -> bytes:
    """An rclpy message's bytes, with zeros for padding, where the middleware leaves whatever was in memory."""
    store, name = typestore(), type_name(message)
    return bytes(store.serialize_cdr(decode_cdr(serialize_message(message), name)[0], name))


class OutputBag:
    def __init__(self, writer: BagWriter, setup: Setup) -> None:
        self._writer, self._setup = writer, setup
        self._outputs = [
            (setup.topics.resolve(output.topic), CommandBytes(output, serialized)) for output in setup.outputs
        ]

    def add_command(self, tick: Tick, command: Command) -> None:
        for topic, write in self._outputs:
            self._writer.write(topic, write.type_name, tick.time, write(command, self._setup.controller.schedule))
        if command.base_twist is not None:
            twist = TwistStamped(twist=twist_message(command.base_twist))
            self._add_stamped("cmd_vel", tick, twist, self._setup.robot.root_link)

    def add_status(self, tick: Tick, status: ControlStatus, ticks: int) -> None:
        message = status_message(status)
        message.ticks = ticks
        self._add_stamped("~/status", tick, message, self._setup.config["world_frame"])

    def _add_stamped(self, topic: str, tick: Tick, message: Any, frame: str) -> None:
        whole, nanoseconds = divmod(tick.time, 10**9)
        message.header.stamp, message.header.frame_id = Time(sec=whole, nanosec=nanoseconds), frame
        name = type_name(message)  # rosbags can write rclpy's messages as they are, unless they hold arrays of numbers
        self._writer.write(self._setup.topics.resolve(topic), name, tick.time, typestore().serialize_cdr(message, name))
