# How an IK query is solved. Zero or empty means the default.

uint8 FIRST=0           # the first solution found
uint8 NEAREST=1         # the one nearest the seed
uint8 MANIPULABILITY=2  # the one furthest from a singularity

string group            # an SRDF group: only its joints move, and a target with no link means its tip
string[] joints         # only these move
string root             # the link that stands still; by default the group's root, or else the robot's
bool move_base          # let a floating or planar base move

builtin_interfaces/Duration timeout  # of one query; the server has a default and a cap
uint8 mode
string method           # empty for Levenberg-Marquardt, "lm"
float64 max_distance    # of any one joint from the seed
uint32 max_attempts
uint32 random_seed      # picks the sequence of restarts
bool approximate        # if there is no solution, offer the nearest miss

# A server that cannot honour these refuses the query; it never ignores them.
bool avoid_collisions
float64 clearance       # metres
Obstacle[] obstacles    # for this query alone
