"""Raise a hand by 10 cm through the running controller, and wait until its status says so.

First start a simulated robot:  ros2 launch wbik_bringup humanoid.launch.py robot:=g1 viewer:=true
"""

import time

import rclpy
from geometry_msgs.msg import PoseStamped

from wbik_msgs.msg import Status, TaskStatus

TASK = "left_hand"

rclpy.init()
node = rclpy.create_node("raise_a_hand")
statuses = []
node.create_subscription(Status, "wbik/status", statuses.append, 1)
goals = node.create_publisher(PoseStamped, f"wbik/goals/{TASK}", 1)

goal, deadline = None, time.monotonic() + 60
while time.monotonic() < deadline:
    rclpy.spin_once(node, timeout_sec=0.1)
    if not statuses or (status := statuses.pop()).state != Status.ACTIVE:
        continue
    hand = next(task for task in status.tasks if task.name == TASK)
    if goal is None:
        goal = PoseStamped(pose=hand.target)  # where it holds now
        goal.header.frame_id = status.header.frame_id
        goal.pose.position.z += 0.1
    elif abs(hand.target.position.z - goal.pose.position.z) > 1e-6:
        goals.publish(goal)  # until the status shows it: a first message can be lost while nodes find each other
    elif hand.state == TaskStatus.CONVERGED:
        print(f"{TASK} is at z = {goal.pose.position.z:.3f} m, within {1e3 * hand.error:.3f} mm")
        break
else:
    raise SystemExit("the hand did not arrive; is the controller running and enabled?")

node.destroy_node()
rclpy.shutdown()
