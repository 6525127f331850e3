# A configuration of the whole robot, and how well it meets a query.

sensor_msgs/JointState joint_state  # every movable joint in the URDF's order; its frame_id is the model frame
geometry_msgs/Pose base_pose        # of the root link in the model frame
IKTargetError[] errors              # in the order of the targets
float64[<=1] clearance              # metres between the nearest pair, if collisions were checked
string[<=2] nearest_pair
