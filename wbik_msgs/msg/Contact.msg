# Whether a link carries the robot's weight.
string link
bool active
