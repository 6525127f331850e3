"""MoveIt's planning scene. Only `monitor` and `services` need moveit_msgs; the rest read fields."""
