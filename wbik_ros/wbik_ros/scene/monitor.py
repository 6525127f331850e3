"""Listen for the planning scene, from move_group or else from the topics that it would listen to."""

from collections.abc import Callable
from functools import partial
from typing import Any

from moveit_msgs.msg import (
    AttachedCollisionObject,
    CollisionObject,
    PlanningScene,
    PlanningSceneComponents,
    PlanningSceneWorld,
)
from moveit_msgs.srv import GetPlanningScene
from rclpy.clock import Clock, ClockType
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.serialization import deserialize_message

from wbik_ros.scene.follower import TOPIC

DEPTH = 1000  # messages that may queue; a script adds its objects in one burst
POLL = 0.5  # seconds between two looks for a new move_group
DISCOVERY, PATIENCE = (
    0.5,
    5.0,
)  # seconds that the start waits for a move_group which it has not seen, and for one that it has
ALL_COMPONENTS = 1023
INPUTS = {
    "planning_scene": PlanningScene,
    "planning_scene_world": PlanningSceneWorld,
    "collision_object": CollisionObject,
    "attached_collision_object": AttachedCollisionObject,
}

Read = Callable[[], PlanningScene]  # decodes a message, which is slow for a large mesh; it never raises


class SceneMonitor:
    """Hands on every change as a PlanningScene, in order, and asks each new move_group for its whole scene.

    Args:
        deliver: Is called on the node's executor.
        own_service: The name of the node's own GetPlanningScene service, which it must not ask.

    Attributes:
        overdue: Whether a move_group that ran at the start has yet to give its scene.
    """

    def __init__(self, node: Node, deliver: Callable[[Read], object], own_service: str = "") -> None:
        self._node, self._deliver = node, deliver
        self._topic = node.create_subscription(PlanningScene, TOPIC, self._on_monitored, DEPTH, raw=True).topic_name
        for topic, kind in INPUTS.items():
            node.create_subscription(kind, topic, partial(self._on_input, kind), DEPTH, raw=True)
        self._client: Any = node.create_client(GetPlanningScene, "get_planning_scene")
        self._asks_itself = bool(own_service) and node.resolve_service_name(own_service) == self._client.service_name
        self._source: Any = None  # what identifies the move_group that was last asked
        self._answer: Any = None  # a future, while a request is under way
        self.overdue = False
        self._polls, self._since = 0, list[Read]()  # since that request
        node.create_timer(POLL, self._poll, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def fetch(self) -> None:
        """Wait for the whole scene if move_group is running. Call it before the node spins."""
        if self._asks_itself:
            return
        # A node of its own, since spinning the caller's would run its callbacks before it is ready.
        asker = Node(f"_{self._node.get_name()}_scene", context=self._node.context, use_global_arguments=False)
        client: Any = asker.create_client(GetPlanningScene, self._client.service_name)
        if client.wait_for_service(PATIENCE if (source := self._publishers()) else DISCOVERY):
            answer, executor = client.call_async(_request()), SingleThreadedExecutor(context=self._node.context)
            executor.add_node(asker)
            executor.spin_until_future_complete(answer, PATIENCE)
            executor.shutdown()
            if answer.done():
                self._source = source
                self._deliver(lambda: answer.result().scene)
            else:
                self._node.get_logger().warning("get_planning_scene has not answered yet")
                self.overdue = True
        asker.destroy_node()

    def _on_monitored(self, data: bytes) -> None:
        read = partial(self._decode, data, PlanningScene)
        if self._answer:
            self._since.append(read)
        self._deliver(read)

    def _on_input(self, kind: Any, data: bytes) -> None:
        if not self._node.count_publishers(self._topic):  # else move_group applies it, and publishes the outcome
            self._deliver(partial(self._decode, data, kind))

    def _decode(self, data: bytes, kind: Any) -> PlanningScene:
        try:
            return _as_scene(deserialize_message(data, kind))
        except (RuntimeError, ValueError) as error:
            text = f"cannot decode a {kind.__name__}; is it from another release of moveit_msgs? {error}"
            self._node.get_logger().error(text, throttle_duration_sec=1.0)
            return PlanningScene(is_diff=True)

    def _poll(self) -> None:
        if self._answer:
            self._polls += 1
            if self._polls * POLL > PATIENCE:
                self._node.get_logger().warning("get_planning_scene does not answer", throttle_duration_sec=60.0)
                self._client.remove_pending_request(self._answer)
                self._source = self._answer = None
        elif self._asks_itself or not self._client.service_is_ready():
            self._source, self.overdue = None, self.overdue and bool(self._publishers())
        elif self._source != (source := self._publishers()):
            self._source, self._polls, self._since = source, 0, []
            self._answer = self._client.call_async(_request())
            self._answer.add_done_callback(self._take_answer)

    def _publishers(self) -> set[bytes]:
        return {bytes(each.endpoint_gid) for each in self._node.get_publishers_info_by_topic(self._topic)}

    def _take_answer(self, answer: Any) -> None:
        """The answer may be older than diffs that overtook it. move_group's diffs can be applied twice, so they are."""
        if answer is self._answer:
            since, self._answer, self._since, self.overdue = self._since, None, [], False
            for read in (lambda: answer.result().scene, *since):
                self._deliver(read)


def _request() -> GetPlanningScene.Request:
    return GetPlanningScene.Request(components=PlanningSceneComponents(components=ALL_COMPONENTS))


def _as_scene(message: Any) -> PlanningScene:
    if isinstance(message, PlanningScene):
        return message
    scene = PlanningScene(is_diff=True)
    scene.robot_state.is_diff = True
    if isinstance(message, AttachedCollisionObject):
        scene.robot_state.attached_collision_objects = [message]
    elif isinstance(message, CollisionObject):
        scene.world.collision_objects = [message]
    else:  # a whole world
        scene.world = message
        scene.world.collision_objects = [CollisionObject(operation=CollisionObject.REMOVE), *message.collision_objects]
        scene.world.octomap.octomap.id = message.octomap.octomap.id or "cleared"
    return scene
