# One thing that an IK query asks for. A kind reads only the fields that it has a use for.

uint8 POSE=0
uint8 POSITION=1
uint8 ORIENTATION=2
uint8 POSE_WITH_FREE_AXIS=3  # the pose, except for a turn about free_axis
uint8 CENTER_OF_MASS=4       # at pose.position
uint8 POSTURE=5              # joint_names at values

# The frame of pose: empty for the model frame, a link of the robot where the seed has it, or a TF
# frame at its newest transform.
std_msgs/Header header
string name                      # what the answer calls it; by default the link
uint8 kind
string link
geometry_msgs/Pose pose
bool hold                        # ignore pose, and stay where the seed has it
geometry_msgs/Pose offset        # a tool frame in the link
geometry_msgs/Vector3 free_axis  # in the tool frame
string axes                      # of a position, orientation or centre of mass: some of "xyz"; empty for all
string reference                 # a link that carries the goal along as it moves; empty for none

string[] joint_names             # joints that are left out stay near the seed
float64[] values

int32 priority                   # 0 is the highest
float64 weight                   # among equal priorities; zero means 1
bool optional                    # come as near as the priorities allow, and never fail the query
float64 position_tolerance       # metres; zero means 1e-5
float64 orientation_tolerance    # radians; zero means 1e-5
