# What the controller is doing, and why.

uint8 WAITING=0   # the model, a joint or the base has not been heard yet
uint8 DISABLED=1
uint8 ACTIVE=2
uint8 HOLDING=3   # enabled, but stopping or stopped; `reason` says why

std_msgs/Header header  # in the world frame
uint8 state
string reason

uint8 solver_state      # a constant of TaskStatus
TaskStatus[] tasks

string[] at_position_limit
string[] at_velocity_limit
string[] at_acceleration_limit
string[] stale_joints
string[] lagging_joints  # held back because they are too far from their commands
float64 gap              # the largest difference between a command and its measurement

geometry_msgs/Pose base  # the commanded pose of the root link
geometry_msgs/Point center_of_mass
string[] contacts
geometry_msgs/Point[] support_polygon
float64 clearance        # metres between the nearest pair of shapes; infinite if none is watched
string[] nearest_pair

uint64 refused           # inputs refused so far
string last_refusal

uint64 ticks             # ticks so far
float64 tick_time        # the longest tick since the last status, in seconds
float64 tick_period      # the longest time between two ticks since the last status
