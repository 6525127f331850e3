# Changes to the obstacles that take effect together. If one of them is refused, all are.
std_msgs/Header header
Obstacle[] obstacles
