# A goal for one of the controller's tasks. A task reads only the fields that it has a use for.

uint8 SET=0      # follow this goal, and switch the task on
uint8 HOLD=1     # drop the task's goal and stay where it is
uint8 ENABLE=2   # switch the task on; it holds where it is
uint8 DISABLE=3  # switch the task off

# The frame of pose and twist: the world, a link of the robot or a TF frame. An empty frame or a
# zero stamp takes that of the array, and an empty frame there means the world.
std_msgs/Header header
string task
uint8 action

geometry_msgs/Pose pose    # a point task reads the position alone
geometry_msgs/Twist twist  # the goal's own velocity, if it is known

string[] joint_names       # a posture; joints that are left out keep their targets
float64[] joint_positions
float64[] joint_velocities # optional

float64[] values           # the target of a task that takes plain numbers

builtin_interfaces/Duration lifetime  # the task stops after this long; zero means its goal_timeout
