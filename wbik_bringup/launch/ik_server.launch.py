"""Start the IK server alone, for any model and SRDF."""

from launch import Action, LaunchContext, LaunchDescription
from launch.actions import OpaqueFunction

from wbik_bringup.launching import COMMON, declare, node_action, values_of
from wbik_bringup.plan import absolute_namespace, plan_ik_server

ARGUMENTS = {
    "urdf": ("", "A URDF, xacro or MJCF file, or an example robot's name. Empty waits for robot_description."),
    "srdf": ("", "An SRDF, whose groups compute_ik needs."),
    "base": ("fixed", "How the root link moves: fixed, planar or floating."),
    "limits": ("", "A MoveIt joint_limits.yaml."),
    **COMMON,
}


def nodes(context: LaunchContext) -> list[Action]:
    given = values_of(ARGUMENTS, context)
    model = {"urdf": given["urdf"], "srdf": given["srdf"], "base.type": given["base"], "limits.file": given["limits"]}
    node = plan_ik_server(model, move_group_names=given["move_group_names"], use_sim_time=given["use_sim_time"])
    node.namespace = absolute_namespace(given["namespace"])
    return [node_action(node)]


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription([*declare(ARGUMENTS), OpaqueFunction(function=nodes)])
