"""The process in which MoveIt's kinematics plugin, `wbik_moveit`, runs its searches. It imports nothing from ROS.

Its standard input is a Unix socket, over which the plugin sends one more socket for each concurrent caller. On each:

1. The plugin sends a planning group as a line of JSON; see `group.py`.
2. The worker answers with three uint32 and a text: the numbers of variables, of candidates and of the text's bytes,
   then the tips' names, each ended by a NUL. With no variables, the text says why the group is refused.
3. Requests and replies alternate. They are float64, laid out as in `search.py`, and depend on no earlier one.
"""
