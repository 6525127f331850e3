uint8 CONVERGED=0
uint8 MOVING=1
uint8 OUT_OF_REACH=2
uint8 FAILED=3
uint8 OFF=4

string name
int32 priority
uint8 state
bool has_goal              # false while it holds where it was
float64 error              # of the command: metres, or the task's own unit
float64 angular_error      # radians
geometry_msgs/Pose target  # in the world frame, for a task whose target is a pose or a point
