"""The IK server alone, for any URDF and SRDF."""

from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from wbik_bringup.plan import plan_ik_server

TRUTH = ["true", "false", "True", "False"]
ARGUMENTS = {
    "urdf": ("", "A URDF or xacro file, or an example robot's name. Empty waits for robot_description.", None),
    "srdf": ("", "An SRDF, whose groups compute_ik needs.", None),
    "base": ("fixed", "How the root link moves.", ["fixed", "planar", "floating"]),
    "limits": ("", "A MoveIt joint_limits.yaml.", None),
    "move_group_names": ("false", "Serve compute_ik and compute_fk under move_group's own names.", TRUTH),
    "use_sim_time": ("false", "Follow /clock.", TRUTH),
}


def nodes(context: LaunchContext) -> list[Node]:
    given = context.launch_configurations
    model = {"urdf": given["urdf"], "srdf": given["srdf"], "base.type": given["base"], "limits.file": given["limits"]}
    node = plan_ik_server(
        model, **{name: given[name].lower() == "true" for name in ("move_group_names", "use_sim_time")}
    )
    parameters = {key: ParameterValue(value, value_type=type(value)) for key, value in node.parameters.items()}
    return [
        Node(
            package=node.package,
            executable=node.executable,
            parameters=[parameters],
            remappings=node.remappings,
            output="screen",
        )
    ]


def generate_launch_description() -> LaunchDescription:
    arguments = [
        DeclareLaunchArgument(name, default_value=default, description=text, choices=choices)
        for name, (default, text, choices) in ARGUMENTS.items()
    ]
    return LaunchDescription([*arguments, OpaqueFunction(function=nodes)])
