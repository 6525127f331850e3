"""Fast reading and writing of a control loop's messages in CDR, the serialization format of ROS 2. It needs no ROS."""
