"""Rotations, kinematics, dense linear algebra and path timing."""
