"""What the launch files share: their arguments, and launch_ros actions for a `NodePlan`."""

import json
from collections.abc import Mapping
from tempfile import NamedTemporaryFile
from typing import Any

from launch import LaunchContext
from launch.actions import DeclareLaunchArgument
from launch_ros.actions import Node

from wbik_bringup.plan import NodePlan

Arguments = Mapping[str, tuple[str | bool, str]]  # by name, a default and a description

COMMON: Arguments = {
    "namespace": ("", "The absolute namespace of the nodes. Empty keeps that of an including launch file."),
    "move_group_names": (False, "Serve compute_ik, compute_fk and the scene's services under move_group's own names."),
    "use_sim_time": (False, "Follow /clock."),
}
# ROS merges sections of the same name at the place of the first. Under a name that a user's file also has, such as
# /** or the node's own, overrides would lose to that file's later sections. This name matches every node as well.
OVERRIDES = "/**/**/**"


def declare(arguments: Arguments) -> list[DeclareLaunchArgument]:
    """Declare launch arguments. One with a boolean default accepts only true and false."""
    return [
        DeclareLaunchArgument(
            name,
            default_value=str(default).lower() if isinstance(default, bool) else default,
            description=description,
            choices=["true", "false", "True", "False"] if isinstance(default, bool) else None,
        )
        for name, (default, description) in arguments.items()
    ]


def values_of(arguments: Arguments, context: LaunchContext) -> dict[str, Any]:
    """The arguments' values. An empty `namespace` becomes the one that PushRosNamespace has set, if any."""
    given = context.launch_configurations
    values = {
        name: given[name].lower() == "true" if isinstance(default, bool) else given[name]
        for name, (default, _) in arguments.items()
    }
    return values | {"namespace": given["namespace"] or given.get("ros_namespace", "")}


def node_action(plan: NodePlan, **options: Any) -> Node:
    """The action that starts a planned node. `options` go to `Node`."""
    with NamedTemporaryFile("w", encoding="utf-8", prefix="launch_params_", delete=False) as overrides:
        json.dump({OVERRIDES: {"ros__parameters": plan.parameters}}, overrides, ensure_ascii=False)
    return Node(
        package=plan.package,
        executable=plan.executable,
        namespace=plan.namespace or "/",
        name=plan.name or None,
        parameters=[*plan.files, overrides.name],
        arguments=plan.arguments,
        remappings=plan.remappings,
        output="screen",
        **options,
    )
