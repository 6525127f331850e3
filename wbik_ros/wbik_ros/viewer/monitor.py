"""What a controller and its robot report, as a `Snapshot`. Only the messages' fields are read."""

import math
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from wbik_core.arrays import Array
from wbik_core.collision.scene import Clearance
from wbik_core.config.build import build_controller, rest_configuration
from wbik_core.config.schema import Config
from wbik_core.control.measurements import Measurements
from wbik_core.control.settings import ControlSettings
from wbik_core.control.stance import Stance
from wbik_core.control.status import State
from wbik_core.control.surroundings import Surroundings
from wbik_core.control.world import World
from wbik_core.errors import WbikError
from wbik_core.model.robot import Robot
from wbik_core.solver.step import STATUSES, Status
from wbik_core.tasks.support_polygon import polygon_around
from wbik_core.transforms import inverse
from wbik_core.viewer.figures import error_text, locate, placed_tasks, set_clearance, task_errors
from wbik_core.viewer.snapshot import Snapshot, TaskState
from wbik_core.viewer.soles import Soles
from wbik_ros.conversions import obstacle_change, pose_matrix, xyz

SILENCE = 1.0  # seconds, beyond the period of a topic, after which it counts as lost
REFUSAL = 3.0  # seconds for which the controller's last refusal is shown
FOLLOWS = 0.005, 0.035  # metres and radians within which the measured robot counts as at a target
_COLORS = {State.WAITING: Status.OUT_OF_REACH, State.DISABLED: Status.OFF, State.HOLDING: Status.FAILED}


class ControllerMonitor:
    """The latest joint states and status of a controller. Times are in seconds, on a clock that never goes back."""

    def __init__(self, config: Config, robot: Robot) -> None:
        controller = build_controller(config, robot)
        self.robot, self.tasks, self.collision = robot, controller.solver.tasks, controller.solver.collision
        self.placed, self.world_frame = placed_tasks(self.tasks), config["world_frame"]
        self._world = World(robot, controller.settings, None)
        self._stance = Stance(robot, self.tasks.values(), (), World(robot, controller.settings, None))
        rest = rest_configuration(config, robot)[robot.joint_start :]
        required = np.isin(robot.joint_names, controller.commanded)
        self._joints = Measurements(robot, ControlSettings(use_stamps=False), required, rest)
        self._solver, self._surroundings = controller.solver, Surroundings(self.collision, self._world)
        self._status: Any = None
        self._status_time = self._joints_time = self._refusal_time = -math.inf
        self._patience = SILENCE + 1 / config["status_rate"]
        self._placed_at: Any = None  # the last configuration whose base the controller gave
        self._paths: dict[str, Array] = {}
        self._footsteps: list[Array] = []
        self._footprint, standing = np.zeros((1, 3)), World(robot, controller.settings, None).stand(rest)
        if feet := controller.settings.base.feet:  # seen from above, about the ankle
            pose, soles = robot.frame_pose(standing, feet[0]), Soles(robot, feet, self._stance.balance, standing)
            self._footprint = polygon_around((soles.at(feet[0], pose) - pose[:3, 3]) * (1, 1, 0))
        if self.collision:  # what rests on the ground is decided at the first configuration that a scene sees
            self.collision.clearance(standing)

    def take_joints(self, now: float, message: Any) -> None:
        with suppress(WbikError):  # the controller reports these
            self._joints.update(now, message.name, message.position, None)
            self._joints_time = now

    def take_status(self, now: float, message: Any) -> None:
        if self._status and message.refused > self._status.refused:
            self._refusal_time = now
        self._status, self._status_time = message, now

    def take_obstacles(self, now: float, message: Any) -> None:
        """Take an ObstacleArray as the controller does. One that needs a frame from TF is left out."""
        pose_of = partial(self._world.pose_of, q=self._configuration(self._fresh_status(now)), now=now)
        with suppress(WbikError):  # the controller reports these
            obstacles = None
            for entry in message.obstacles:
                obstacles = self._surroundings.after(obstacles, obstacle_change(entry, message.header), pose_of)
            if obstacles is not None:
                self._surroundings.take(obstacles)

    def take_path(self, task: str, message: Any) -> None:
        self._paths[task] = np.reshape([xyz(each.pose.position) for each in message.poses], (-1, 3))

    def take_footsteps(self, message: Any) -> None:
        with suppress(WbikError):
            self._footsteps = [
                self._footprint @ pose[:3, :3].T + pose[:3, 3] for pose in map(pose_matrix, message.poses)
            ]

    def sees_robot(self, now: float) -> bool:
        return now < self._joints_time + SILENCE

    def may_drag(self, name: str, now: float) -> bool:
        """Whether the robot is seen, and its controller is running and would take a goal for this task."""
        status = self._fresh_status(now)
        if not status or status.state != State.ACTIVE or not self.sees_robot(now) or name not in self.placed:
            return False
        task = self.placed[name]
        is_on = any(each.name == name and STATUSES[each.state] != Status.OFF for each in status.tasks)
        return is_on and not (task.shape[0] and self._stance.carries(task.link, list(status.contacts)))

    def snapshot(self, now: float) -> Snapshot:
        """The joints are the measured ones, and so are the errors and the clearance. The base is commanded."""
        status, robot = self._fresh_status(now), self._solver.loaded_robot
        shot = Snapshot(self._configuration(status), "no status from the controller", Status.FAILED)
        if robot.mass and robot.base != "fixed":
            shot.center_of_mass = robot.center_of_mass(shot.q)
        if status:
            shot.status = _COLORS.get(State(status.state), STATUSES[status.solver_state])
            detail = status.reason or str(shot.status).replace("_", " ")
            shot.headline = ": ".join(dict.fromkeys([State(status.state).name.lower(), detail]))
            shot.tasks = {task.name: self._state(task, shot, now) for task in status.tasks if task.name in self.tasks}
            shot.polygon = [np.array(xyz(corner)) for corner in status.support_polygon]
            shot.paths, shot.footsteps = list(self._paths.values()), self._footsteps
            behind = [name for name, task in shot.tasks.items() if task.status is Status.MOVING]
            if behind and shot.status is Status.CONVERGED:
                shot.status = Status.MOVING
                shot.headline = f"active: {status.reason or 'the measured robot is not yet at ' + ', '.join(behind)}"
            set_clearance(shot, self._clearance(status, shot.q))
            shot.tick_time = status.tick_time
            shot.notice = status.last_refusal if now < self._refusal_time + REFUSAL else ""
        if not self.sees_robot(now):
            shot.headline, shot.status = "no joint_states: this is not where the robot is", Status.FAILED
        return shot

    def _fresh_status(self, now: float) -> Any:
        return self._status if now < self._status_time + self._patience else None

    def _configuration(self, status: Any) -> Any:
        joints = self._joints.positions
        if status and status.tasks:
            self._placed_at = q = self.robot.configuration(base_pose=pose_matrix(status.base))
            q[self.robot.joint_start :] = joints
            return q
        return self._world.stand(joints) if self._placed_at is None else self._world.measured(self._placed_at, joints)

    def _state(self, message: Any, shot: Snapshot, now: float) -> TaskState:
        name, status = message.name, STATUSES[message.state]
        robot, task, errors = self._solver.loaded_robot, self.tasks[name], (message.error, message.angular_error)
        if status in (Status.OFF, Status.FAILED):
            return TaskState(message.priority, status, str(status))
        state = TaskState(message.priority, status, "")
        if placed := self.placed.get(name):
            goal = pose_matrix(message.target)
            errors = task_errors(placed, robot, shot.q, inverse(placed.reference_pose(robot, shot.q)) @ goal)
            target, tool = locate(placed, robot, shot.q, goal)
            state = state._replace(target=target, tool=tool, draggable=self.may_drag(name, now))
        if (
            status is Status.CONVERGED
            and (np.array(errors) > np.maximum(FOLLOWS, (task.tolerance, task.angular_tolerance))).any()
        ):
            state = state._replace(status=Status.OFF if task.preference else Status.MOVING)
        return state._replace(error=error_text(task, robot, *errors))

    def _clearance(self, status: Any, q: Array) -> Clearance:
        """Of the drawn pose, unless the controller is nearer to an obstacle that is not known here."""
        reported = Clearance(status.clearance if status.nearest_pair else math.inf, tuple(status.nearest_pair), 0.0)
        if self.collision is None:
            return reported
        own, known = self.collision.clearance(q), {*self.robot.link_names, *self.collision.obstacles}
        return reported if reported.distance < own.distance and not known.issuperset(reported.pair) else own
