"""The controller node: goals and joint states in, joint commands out."""

from wbik_ros.controller.node import ControllerNode, main

__all__ = ["ControllerNode", "main"]
