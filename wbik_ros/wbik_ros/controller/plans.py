"""Publish the path and the footsteps that a controller has planned, for viewers."""

from geometry_msgs.msg import Pose, PoseArray, PoseStamped
from nav_msgs.msg import Path
from rclpy.node import Node
from std_msgs.msg import Header

from wbik_core.control.controller import Controller
from wbik_ros.description import LATCHED
from wbik_ros.messages import point_message, pose_message

MAX_FOOTSTEPS = 24  # the next ones; a long walk's would take a tick too long


class PlanPublisher:
    """Latched topics, which are written when the plan changes. They are empty when there is none."""

    def __init__(self, node: Node, controller: Controller) -> None:
        self._controller, self._key = controller, controller.plan_key
        tools = [name for name, task in controller.solver.tasks.items() if getattr(task, "link", None)]
        self._paths = {name: node.create_publisher(Path, f"~/planned/paths/{name}", LATCHED) for name in tools}
        self._footsteps = node.create_publisher(PoseArray, "~/planned/footsteps", LATCHED)
        self._shown: set[str] = set()  # the tasks whose last path was not empty

    @property
    def outdated(self) -> bool:
        return self._controller.plan_key != self._key

    def publish(self, header: Header) -> None:
        plan, self._key = self._controller.plan(), self._controller.plan_key
        for name in self._shown | plan.paths.keys():
            poses = [Pose(position=point_message(point)) for point in plan.paths.get(name, ())]
            self._paths[name].publish(Path(header=header, poses=[PoseStamped(header=header, pose=p) for p in poses]))
        self._shown = set(plan.paths)
        self._footsteps.publish(PoseArray(header=header, poses=list(map(pose_message, plan.footsteps[:MAX_FOOTSTEPS]))))
