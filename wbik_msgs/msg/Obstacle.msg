# A shape that the robot keeps away from, or that it holds.

uint8 SET=0         # add it, or move the one of the same name
uint8 REMOVE=1
uint8 REMOVE_ALL=2

uint8 SPHERE=0      # dimensions: radius
uint8 CAPSULE=1     # radius, then the length along z between the centres of its ends
uint8 BOX=2         # the lengths along x, y and z
uint8 GROUND=3      # none; everything under the pose's xy plane is solid

std_msgs/Header header  # an empty frame takes that of the array
string name
uint8 action
uint8 shape
float64[] dimensions
geometry_msgs/Pose pose
string attached_to      # the link that holds it, or empty for one that stands in the world
string[] touch_links    # links that may touch it
