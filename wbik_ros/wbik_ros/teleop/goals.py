"""The messages between a teleoperation node and the controller."""

import numpy as np
from geometry_msgs.msg import Quaternion

from wbik_core.arrays import Array
from wbik_core.control.goals import Action, Goal
from wbik_core.retarget.teleop.settings import RobotState, is_walking
from wbik_msgs.msg import Status, TaskGoal, TaskStatus
from wbik_ros.conversions import pose_matrix
from wbik_ros.messages import duration_message, point_message, twist_message


def goal_message(goal: Goal) -> TaskGoal:
    message = TaskGoal(task=goal.task, action=int(goal.action), lifetime=duration_message(goal.lifetime))
    message.header.frame_id = goal.frame
    if goal.joints:
        message.joint_names, message.joint_positions = list(goal.joints), list(map(float, goal.joints.values()))
        if rates := goal.joint_velocities:
            message.joint_velocities = [float(rates.get(name, 0.0)) for name in goal.joints]
    elif goal.action == Action.SET:
        x, y, z, w = np.asarray(goal.quaternion).tolist()
        message.pose.position = point_message(np.asarray(goal.position))
        message.pose.orientation = Quaternion(x=x, y=y, z=z, w=w)
        if goal.twist is not None:
            message.twist = twist_message(np.asarray(goal.twist))
    return message


def robot_state(status: Status, joints: Array) -> RobotState | None:
    """None unless the controller is active. A task that has no target yet reports the identity."""
    if status.state != Status.ACTIVE:
        return None
    targets = {task.name: pose_matrix(task.target) for task in status.tasks if task.state != TaskStatus.OFF}
    targets = {name: pose for name, pose in targets.items() if not np.array_equal(pose, np.eye(4))}
    busy = frozenset(task.name for task in status.tasks if task.has_goal)
    return RobotState(pose_matrix(status.base), joints, targets, busy, is_walking(status.reason))
