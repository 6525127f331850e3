"""Fast reading and writing of joint positions in CDR, the serialization format of ROS 2. It needs no ROS."""
