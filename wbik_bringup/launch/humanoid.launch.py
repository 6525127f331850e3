"""The controller for a shipped robot or your own, with a simulated robot or none."""

from types import GenericAlias

from ament_index_python import get_packages_with_prefixes
from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, LogInfo, OpaqueFunction, Shutdown
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from wbik_bringup.plan import plan_nodes, shipped_configs

TEXTS = {
    "robot": ("g1", f"A shipped config: {', '.join(shipped_configs())}."),
    "config": ("", "Your own parameter file, instead of a shipped one."),
    "urdf": ("", "Your own URDF or xacro file, instead of the config's."),
    "srdf": ("", "Your own SRDF."),
    "record": ("", "A new folder in which the controller records its run, as a bag for replay."),
}
FLAGS = {
    "sim": ("true", "Start a simulated robot and enable the controller. Use false on hardware."),
    "ik_server": ("true", "Start the IK server too."),
    "move_group_names": ("false", "Serve compute_ik and compute_fk under move_group's own names."),
    "viewer": ("false", "Show the robot in a browser, where its goals can be dragged."),
    "rviz": ("false", "Show the robot, its goals, their errors and the support polygon in RViz."),
    "use_sim_time": ("false", "Follow /clock."),
}


def nodes(context: LaunchContext) -> list[Node | LogInfo]:
    given = context.launch_configurations
    options = {name: given[name] for name in TEXTS} | {name: given[name].lower() == "true" for name in FLAGS}
    installed = get_packages_with_prefixes()
    return [
        Node(
            package=node.package,
            executable=node.executable,
            parameters=[
                *node.files,
                {
                    key: ParameterValue(
                        v, value_type=GenericAlias(list, type(v[0])) if isinstance(v, list) else type(v)
                    )
                    for key, v in node.parameters.items()
                },
            ],
            arguments=node.arguments,
            remappings=node.remappings,
            output="screen",
            on_exit=Shutdown() if node.executable == "controller" else None,
        )
        if node.package in installed
        else LogInfo(msg=f"{node.package} is not installed, so it is not started")
        for node in plan_nodes(**options)
    ]


def generate_launch_description() -> LaunchDescription:
    arguments = [
        DeclareLaunchArgument(
            name,
            default_value=default,
            description=text,
            choices=["true", "false", "True", "False"] if name in FLAGS else None,
        )
        for name, (default, text) in (TEXTS | FLAGS).items()
    ]
    return LaunchDescription([*arguments, OpaqueFunction(function=nodes)])
