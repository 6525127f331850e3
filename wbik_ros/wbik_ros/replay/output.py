"""Write a replay's commands and status as the node's own messages."""

from builtin_interfaces.msg import Time
from geometry_msgs.msg import TwistStamped

from wbik_core.control.status import Command, ControlStatus
from wbik_ros.bags.definitions import typestore
from wbik_ros.bags.writer import BagWriter
from wbik_ros.cdr.status import write_status
from wbik_ros.cdr.types import STATUS, type_name
from wbik_ros.controller.commands import CommandWriter, command_points
from wbik_ros.messages import twist_message
from wbik_ros.replay.player import ReplayTick
from wbik_ros.replay.setup import ReplaySetup


class OutputBag:
    """Writes a replay's commands and status to a bag."""

    def __init__(self, writer: BagWriter, setup: ReplaySetup) -> None:
        self._writer, self._setup = writer, setup
        self._outputs = [(setup.topics.resolve(output.topic), CommandWriter(output)) for output in setup.outputs]

    def add_command(self, tick: ReplayTick, command: Command) -> None:
        points = command_points(command, self._setup.controller.schedule)
        for topic, write in self._outputs:
            self._writer.write(topic, write.type_name, tick.time, write(points))
        if command.base_twist is not None:
            twist = TwistStamped(twist=twist_message(command.base_twist))
            twist.header.stamp = Time(sec=tick.time // 10**9, nanosec=tick.time % 10**9)
            twist.header.frame_id = self._setup.robot.root_link
            data = typestore().serialize_cdr(twist, name := type_name(twist))
            self._writer.write(self._setup.topics.resolve("cmd_vel"), name, tick.time, data)

    def add_status(self, tick: ReplayTick, status: ControlStatus, ticks: int) -> None:
        data = write_status(status, tick.time, self._setup.config["world_frame"], ticks)
        self._writer.write(self._setup.topics.resolve("~/status"), STATUS, tick.time, data)
