"""The teleoperation node: a tracked human's poses in, task goals out."""

from wbik_ros.teleop.node import TeleopNode, main

__all__ = ["TeleopNode", "main"]
