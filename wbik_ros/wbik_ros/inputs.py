"""Which topics a controller listens to, and what each message does to it. No ROS is needed here."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from wbik_core.control.controller import Controller
from wbik_core.control.goals import JOGGED, Goal
from wbik_core.control.playback.keyframes import Keyframes
from wbik_core.tasks.posture import PostureTask
from wbik_core.tasks.spatial import PointTask, SpatialTask
from wbik_ros import conversions, walking
from wbik_ros.cdr.types import JOINT_STATE, PLANNING_SCENE, TRAJECTORY
from wbik_ros.conversions import seconds
from wbik_ros.scene.follower import TOPIC, SceneFollower


class InputTopic(NamedTuple):
    """A topic that the controller subscribes to, its message type and its handler."""

    topic: str
    type: str
    handle: Callable[[float, Any], None]  # takes the time and the message; raises a WbikError to refuse it
    depth: int  # how many messages may queue
    reliable: bool = False  # a lost message would not be made good by the next


STATE_RATE = 2000  # joint_states a second, from all publishers together, of which none is lost between two ticks
_GOAL_TOPICS = (
    (PointTask, "geometry_msgs/msg/PointStamped", conversions.point_goal),
    (SpatialTask, "geometry_msgs/msg/PoseStamped", conversions.pose_goal),
    (PostureTask, JOINT_STATE, conversions.posture_goal),
)


def inputs_of(controller: Controller, scene: SceneFollower | None = None) -> list[InputTopic]:
    """Its topics, with the planning scene's if it follows one through `scene`."""
    states = min(max(round(STATE_RATE * controller.solver.dt), 10), 200)
    inputs = [
        InputTopic("joint_states", JOINT_STATE, partial(_joint_states, controller, scene), states),
        InputTopic("~/task_goals", "wbik_msgs/msg/TaskGoalArray", partial(_task_goals, controller), 10),
        InputTopic("~/motion", TRAJECTORY, partial(_motion, controller), 1, True),
    ]
    if controller.settings.base.source == "odometry":
        inputs.append(InputTopic("odom", "nav_msgs/msg/Odometry", partial(_odometry, controller), 1))
    if controller.settings.walking.enabled:
        inputs += [
            InputTopic("cmd_vel", "geometry_msgs/msg/TwistStamped", partial(walking.take_velocity, controller), 1),
            InputTopic("~/walk/goal", "geometry_msgs/msg/PoseStamped", partial(walking.take_goal, controller), 1, True),
            InputTopic(
                "~/walk/footsteps", "geometry_msgs/msg/PoseArray", partial(walking.take_footsteps, controller), 1, True
            ),
        ]
    if controller.settings.servo and controller.settings.base.feet:
        inputs.append(InputTopic("imu", "sensor_msgs/msg/Imu", partial(walking.take_imu, controller), 1))
    if controller.solver.collision:
        inputs.append(
            InputTopic("~/obstacles", "wbik_msgs/msg/ObstacleArray", partial(_obstacles, controller, scene), 100, True)
        )
    if scene:
        inputs.append(InputTopic(TOPIC, PLANNING_SCENE, scene.take_message, 1000, True))
    for name, task in controller.solver.tasks.items():
        for kind, message_type, convert in _GOAL_TOPICS:
            if isinstance(task, kind) and task.takes_goals:
                inputs.append(InputTopic(f"~/goals/{name}", message_type, partial(_goal, controller, name, convert), 5))
                break
        if isinstance(task, JOGGED) and task.takes_goals and task.link not in controller.settings.base.feet:
            jog = partial(_goal, controller, name, conversions.twist_goal)
            inputs.append(InputTopic(f"~/jog/{name}", "geometry_msgs/msg/TwistStamped", jog, 1))
    return inputs


def _joint_states(controller: Controller, scene: SceneFollower | None, now: float, message: Any) -> None:
    controller.measure_joints(now, message.name, message.position, stamp=seconds(message.header.stamp))
    if scene and scene.waiting:
        scene.place(now)


def _odometry(controller: Controller, now: float, message: Any) -> None:
    with controller.refusing("the odometry"):
        pose = conversions.pose_matrix(message.pose.pose)
    header = message.header
    controller.measure_base(now, pose, frame=header.frame_id, link=message.child_frame_id, stamp=seconds(header.stamp))


def _goal(controller: Controller, task: str, convert: Callable[[str, Any], Goal], now: float, message: Any) -> None:
    with controller.refusing(f"the goal for {task!r}"):
        goal = convert(task, message)
    controller.set_goals(now, [goal])


def _task_goals(controller: Controller, now: float, message: Any) -> None:
    goals = []
    for entry in message.goals:
        with controller.refusing(f"the goal for {entry.task!r}"):
            goals.append(conversions.task_goal(entry, message.header))
    controller.set_goals(now, goals, {contact.link: contact.active for contact in message.contacts})


def _motion(controller: Controller, now: float, message: Any) -> None:
    if not len(points := message.points):
        return controller.stop_playing()
    with controller.refusing("the motion"):
        times = [seconds(point.time_from_start) for point in points]
        frames = Keyframes.of(list(message.joint_names), times, [point.positions for point in points])
    controller.play(now, frames)


def _obstacles(controller: Controller, scene: SceneFollower | None, now: float, message: Any) -> None:
    changes = []
    for entry in message.obstacles:
        with controller.refusing(f"the obstacle {entry.name!r}"):
            changes.append(conversions.obstacle_change(entry, message.header))
    if scene and not all(change.name for change in changes):  # removing all obstacles spares the scene's
        changes += scene.placed.values()
    controller.set_obstacles(now, changes)
