"""The demo's last goal: a shelf appears over a hand, and the hand is asked to go on top of it."""

import numpy as np
from geometry_msgs.msg import PoseStamped
from rclpy.node import Node

import wbik_core as wbik
from wbik_core.arrays import Array
from wbik_msgs.msg import Obstacle, ObstacleArray, Status, TaskStatus
from wbik_ros.conversions import pose_matrix
from wbik_ros.messages import pose_message

SHELF, ABOVE = (0.4, 0.5, 0.02), 0.14  # its size; and its height over the hand, which is the goal's over it
PATIENCE = 30.0  # seconds of the controller's ticks, which take longer on a busy machine


def shelf_and_goal(hand: Array) -> tuple[wbik.Box, Array]:
    """For a hand at this pose."""
    shelf = wbik.Box(SHELF, pose=hand[:3, 3] + (SHELF[0] / 2, 0.0, ABOVE))
    return shelf, wbik.make_pose((0, 0, 2 * ABOVE)) @ hand


class Detour:
    """Takes the hands from the moving goal, brings them back to their `starts`, and then sets the first its task.

    Args:
        rate: The controller's ticks a second.

    Attributes:
        result: How it went, once it is over.
    """

    def __init__(self, node: Node, starts: dict[str, Array], rate: float) -> None:
        self._goals, self._first, self._rate = dict(starts), next(iter(starts)), rate
        self._publishers = {name: node.create_publisher(PoseStamped, f"wbik/goals/{name}", 1) for name in starts}
        self._obstacles = node.create_publisher(ObstacleArray, "wbik/obstacles", 1)
        self._shelf: wbik.Box | None = None
        self._began, self._planned, self.result, self.succeeded = 0.0, False, "", False

    def take(self, status: Status) -> None:
        """Go on from the controller's status. Goals are best effort, so they are sent again at each."""
        now, tasks = status.ticks / self._rate, [task for task in status.tasks if task.name in self._goals]
        self._began = self._began or now
        self._planned |= "planned path" in status.reason
        aimed = all(np.allclose(pose_matrix(task.target), self._goals[task.name], atol=1e-6) for task in tasks)
        there = aimed and all(task.state == TaskStatus.CONVERGED for task in tasks)
        if there and self._shelf:
            how = "along a planned path" if self._planned else "without the planner"
            self.result, self.succeeded = (
                f"{self._first} got on top of the shelf in {now - self._began:.1f} s, {how}.",
                True,
            )
        elif now - self._began > PATIENCE:
            self.result = f"{self._first} did not get on top of the shelf: {status.reason or 'it is still on its way'}."
        elif there and self._obstacles.get_subscription_count():
            self._shelf, self._goals[self._first] = shelf_and_goal(self._goals[self._first])
            self._began, self._planned = now, False
            shelf = Obstacle(name="shelf", shape=Obstacle.BOX, dimensions=SHELF, pose=pose_message(self._shelf.pose))
            self._obstacles.publish(ObstacleArray(obstacles=[shelf]))
            print(f"A shelf is over {self._first} now, and its goal is on top of that.", flush=True)
            return  # the shelf must be there before the goal
        for name, publisher in self._publishers.items():
            publisher.publish(PoseStamped(pose=pose_message(self._goals[name])))
