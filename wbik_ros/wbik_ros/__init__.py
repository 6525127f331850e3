"""ROS 2 nodes for wbik, and the conversion of their messages."""
