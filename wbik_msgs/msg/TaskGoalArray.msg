# Goals that take effect together. If one of them is refused, all are.
std_msgs/Header header
TaskGoal[] goals
Contact[] contacts  # contacts that change; the others stay as they are
