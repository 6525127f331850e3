"""The IK server's node: it hands requests to the modules beside it, and answers every one."""

import traceback
from dataclasses import fields, replace
from importlib.util import find_spec
from typing import Any

from rclpy.qos import HistoryPolicy, QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import JointState

from wbik_core.arrays import Array
from wbik_core.config.parameter import Parameter, flag, names, number, text
from wbik_core.config.schema import MODEL
from wbik_core.errors import InputError, WbikError
from wbik_core.pose.chain.batch import MAX_BATCH, MAX_THREADS, usable_cores
from wbik_core.pose.options import MAX_TIMEOUT
from wbik_core.pose.warmup import warm_up_queries
from wbik_msgs.msg import ObstacleArray
from wbik_ros.description import load_robot
from wbik_ros.ik_server.limits import RequestLimits
from wbik_ros.ik_server.move_group import safety_warnings
from wbik_ros.ik_server.planning_scene import PlanningScene
from wbik_ros.ik_server.scheduler import Scheduler, Service
from wbik_ros.ik_server.services import SERVICES
from wbik_ros.parameters import ConfiguredNode
from wbik_ros.scene.updates import read_scene
from wbik_ros.spin import run
from wbik_ros.tf import connect_tf

SCHEMA = {
    **MODEL,
    "base_joint": text(
        "virtual_joint", "What compute_ik calls a floating or planar base, unless the request names it."
    ),
    "learned_models": names("Files from `wbik learn`. A query takes the first that was trained for its joints."),
    "collision.planning_scene": flag(True, "Follow MoveIt's planning scene, where moveit_msgs is installed."),
    "default_timeout": number(RequestLimits.default_timeout, "Seconds for a query that gives none.", 1e-6, MAX_TIMEOUT),
    "max_timeout": number(RequestLimits.max_timeout, "A longer timeout is cut to this.", 1e-6, MAX_TIMEOUT),
    "max_batch_size": Parameter(
        "integer", RequestLimits.max_batch_size, "A batch with more poses is refused.", 1, MAX_BATCH
    ),
    "max_batch_time": number(
        RequestLimits.max_batch_time, "Seconds after which a batch starts no more queries.", 1e-3, 3600
    ),
    "batch_threads": Parameter(
        "integer", max(1, usable_cores() - 1), "All cores but one, which is left to the controller.", 1, MAX_THREADS
    ),
    "workers": Parameter("integer", RequestLimits.workers, "Threads for slow requests.", 1, 64),
    "max_queue": Parameter("integer", RequestLimits.max_queue, "Slow requests that may wait for a worker.", 0, 100_000),
}
KEEP_ALL = QoSProfile(history=HistoryPolicy.KEEP_ALL, reliability=ReliabilityPolicy.RELIABLE)


class IKServer(ConfiguredNode):
    """The node that answers single-pose, batch and path requests."""

    def __init__(self, **options: Any) -> None:
        super().__init__("wbik_ik_server", SCHEMA, **options)
        config, robot = self.config, load_robot(self)
        limits = RequestLimits(**{field.name: config[field.name] for field in fields(RequestLimits)})
        self._scene = PlanningScene(robot, config, self._lookup)
        self._tf = connect_tf(self, self._scene.frame)
        self.get_logger().info("loading the kernels; the first time this takes a minute or two")
        warm_up_queries()

        qos = QoSProfile(depth=10, reliability=ReliabilityPolicy.BEST_EFFORT)
        self.create_subscription(JointState, "joint_states", self._scene.update_joints, qos)
        self.create_subscription(ObstacleArray, "~/obstacles", self._on_obstacles, 100)
        services, self._scheduler = dict(SERVICES), Scheduler(self._scene, limits)
        if find_spec("moveit_msgs") is None:
            self.get_logger().info(
                "moveit_msgs is not installed, so compute_ik, compute_fk and the planning scene are off"
            )
        else:
            from wbik_ros.ik_server.moveit_services import moveit_services

            services |= moveit_services(self.get_clock(), config["base_joint"])
            for warning in safety_warnings(robot):
                self.get_logger().warning(warning)
            if config["collision.planning_scene"]:
                self._follow_scene()
        for name, (kind, service) in services.items():
            self._offer(name, kind, service)
        groups = ", ".join(robot.groups) or "none, so compute_ik needs an SRDF"
        self.get_logger().info(f"ready: {robot.name} in the frame {self._scene.frame}; groups: {groups}")

    def _lookup(self, frame: str) -> Array:
        if self._tf is None:
            raise InputError("tf2_ros is not installed")
        return self._tf.lookup(frame)[0]

    def _follow_scene(self) -> None:
        """Returns once it has move_group's scene, if that runs, so that no request is answered without it."""
        from wbik_ros.scene.monitor import SceneMonitor
        from wbik_ros.scene.services import GET, offer_scene

        scene = self._scene
        monitor = SceneMonitor(self, lambda read: self._on_scene(read()), GET)
        monitor.fetch()
        scene.collisions.lacks_scene = lambda: monitor.overdue
        offer_scene(
            self, lambda: (scene.collisions.moveit, scene.joint_state(scene.state(JointState(), None))), self._on_scene
        )

    def _on_scene(self, message: Any) -> bool:
        if problems := self._scene.update_scene(read_scene(message)):
            more = f" (and {len(problems) - 1} more)" * (len(problems) > 1)
            self.get_logger().warning(f"in the planning scene, {problems[0]}{more}", throttle_duration_sec=1.0)
        return not problems

    def _on_obstacles(self, message: ObstacleArray) -> None:
        try:
            self._scene.update_obstacles(message)
        except WbikError as error:
            self.get_logger().warning(f"refused a message on ~/obstacles: {error}", throttle_duration_sec=1.0)

    def _offer(self, name: str, kind: Any, service: Service) -> None:
        """Create a service whose callback returns a future, and whose response is sent when that is done."""

        def refuse(error: Exception) -> Any:
            if not isinstance(error, WbikError):
                self.get_logger().error("".join(traceback.format_exception(error)))
            return service.refuse(error)

        logged = replace(service, refuse=refuse)
        server: Any = self.create_service(
            kind, name, lambda request, _: self._scheduler.submit(logged, request), qos_profile=KEEP_ALL
        )
        send = server.send_response
        server.send_response = lambda future, header: future.add_done_callback(lambda _: send(future.result(), header))


def main() -> int:
    return run(IKServer)
