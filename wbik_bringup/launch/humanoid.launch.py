"""Start the controller for a shipped robot or your own, with or without a simulated robot."""

from ament_index_python import get_packages_with_prefixes
from launch import Action, LaunchContext, LaunchDescription
from launch.actions import LogInfo, OpaqueFunction, Shutdown

from wbik_bringup.launching import COMMON, declare, node_action, values_of
from wbik_bringup.plan import plan_nodes, shipped_configs

ARGUMENTS = {
    "robot": ("g1", f"A shipped config: {', '.join(shipped_configs())}."),
    "config": ("", "Your own parameter file, instead of a shipped one."),
    "urdf": ("", "Your own URDF, xacro or MJCF file, instead of the config's."),
    "srdf": ("", "Your own SRDF."),
    "controller_node": ("wbik", "The controller node's name."),
    "record": ("", "A new folder in which the controller records its run, as a bag for replay."),
    "sim": (
        "true",
        "A simulated robot, with the controller enabled: true, or mujoco for physics. false on hardware.",
    ),
    "walking": (False, "Let a biped walk, as walking.enabled does. With sim:=mujoco it also sets the servo gains."),
    "ik_server": (True, "Start the IK server too."),
    "teleop": ("false", "Teleoperate: true from a headset, or body from a whole tracked body."),
    "tracker": ("", "A clip or a recording to play in place of a headset; it implies teleop."),
    "viewer": (False, "Show the robot in a browser, where its goals can be dragged."),
    "rviz": (False, "Show the robot, its goals, their errors and the support polygon in RViz."),
    **COMMON,
}


def nodes(context: LaunchContext) -> list[Action]:
    installed = get_packages_with_prefixes()
    return [
        node_action(node, on_exit=Shutdown() if node.executable == "controller" else None)
        if node.package in installed
        else LogInfo(msg=f"{node.package} is not installed, so it is not started")
        for node in plan_nodes(**values_of(ARGUMENTS, context))
    ]


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription([*declare(ARGUMENTS), OpaqueFunction(function=nodes)])
