"""The textbook methods of inverse kinematics, in NumPy."""
