"""The IK server: single-shot queries as ROS services, in a process of its own."""
