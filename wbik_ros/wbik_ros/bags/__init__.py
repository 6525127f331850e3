"""Reading and writing bags with `rosbags`, which needs no ROS installation."""
