# One frame of a tracked human body.
std_msgs/Header header
string[] names
int32[] parents                          # each one's parent in `names`, or -1; optional
geometry_msgs/Point[] positions
geometry_msgs/Quaternion[] orientations  # optional
