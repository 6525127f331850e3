"""Write a replay's commands and status as the node's own messages."""

from typing import Any

from builtin_interfaces.msg import Time
from geometry_msgs.msg import TwistStamped

from wbik_core.control.status import Command, ControlStatus
from wbik_ros.bags.definitions import typestore
from wbik_ros.bags.writer import BagWriter
from wbik_ros.cdr.types import type_name
from wbik_ros.controller.commands import CommandWriter
from wbik_ros.messages import status_message, twist_message
from wbik_ros.replay.player import ReplayTick
from wbik_ros.replay.setup import ReplaySetup


class OutputBag:
    """Writes a replay's commands and status to a bag."""

    def __init__(self, writer: BagWriter, setup: ReplaySetup) -> None:
        self._writer, self._setup = writer, setup
        self._outputs = [(setup.topics.resolve(output.topic), CommandWriter(output)) for output in setup.outputs]

    def add_command(self, tick: ReplayTick, command: Command) -> None:
        for topic, write in self._outputs:
            self._writer.write(topic, write.type_name, tick.time, write(command, self._setup.controller.schedule))
        if command.base_twist is not None:
            twist = TwistStamped(twist=twist_message(command.base_twist))
            self._add_stamped("cmd_vel", tick, twist, self._setup.robot.root_link)

    def add_status(self, tick: ReplayTick, status: ControlStatus, ticks: int) -> None:
        message = status_message(status)
        message.ticks = ticks
        self._add_stamped("~/status", tick, message, self._setup.config["world_frame"])

    def _add_stamped(self, topic: str, tick: ReplayTick, message: Any, frame: str) -> None:
        whole, nanoseconds = divmod(tick.time, 10**9)
        message.header.stamp, message.header.frame_id = Time(sec=whole, nanosec=nanoseconds), frame
        name = type_name(message)  # rosbags can write rclpy's messages as they are, unless they hold arrays of numbers
        self._writer.write(self._setup.topics.resolve(topic), name, tick.time, typestore().serialize_cdr(message, name))
