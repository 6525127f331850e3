"""The floor for the `node` suite: an rclpy timer that sends G1's rest posture, and takes and solves nothing."""

import sys

from wbik_core.config.build import build_outputs, build_robot, rest_configuration
from wbik_core.config.schema import SCHEMA
from wbik_core.control.status import Command
from wbik_ros.controller.commands import CommandWriter, command_points
from wbik_ros.parameters import ConfiguredNode
from wbik_ros.spin import run


class IdleNode(ConfiguredNode):
    def __init__(self) -> None:
        super().__init__("wbik", SCHEMA)
        robot = build_robot(self.config)
        command = Command(rest_configuration(self.config, robot)[robot.joint_start :], 0.02, None)
        writers = {output.topic: CommandWriter(output) for output in build_outputs(self.config, robot)}
        self._sends = [
            (self.create_publisher(write.type, topic, 1), write(command_points(command)))
            for topic, write in writers.items()
        ]
        self.create_timer(1 / self.config["rate"], self._tick)

    def _tick(self) -> None:
        for publisher, data in self._sends:
            publisher.publish(data)


if __name__ == "__main__":
    sys.exit(run(IdleNode))
