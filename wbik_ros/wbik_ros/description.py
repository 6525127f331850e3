"""Load a node's robot: from its parameters, or else from the latched `robot_description` topic."""

import rclpy
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import String

from wbik_core.config.build import build_robot
from wbik_core.model.robot import Robot
from wbik_ros.parameters import ConfiguredNode

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def load_robot(node: ConfiguredNode) -> Robot:
    """The node's robot. It waits for the topic until it is interrupted; call it before the node has an executor."""
    heard: list[str] = []
    if not (node.config["urdf"] or node.config["robot_description"]):
        subscription = node.create_subscription(String, "robot_description", lambda m: heard.append(m.data), LATCHED)
        while not heard:
            node.get_logger().info(f"waiting for the model on {subscription.topic_name}", throttle_duration_sec=10)
            rclpy.spin_once(node, timeout_sec=0.1)
        node.destroy_subscription(subscription)
    robot = build_robot(node.config, "".join(heard[:1]))
    for warning in robot.warnings:
        node.get_logger().warning(warning)
    return robot
