string name
bool met                   # within its tolerances
float64 position_error     # metres; for a posture, the norm over its joints
float64 orientation_error  # radians
