"""Show the measured robot in the browser, and send dragged goals to its controller."""

from wbik_ros.viewer.node import main

__all__ = ["main"]
