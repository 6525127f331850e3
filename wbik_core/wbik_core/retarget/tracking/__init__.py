"""Solving for the robot's configurations that follow the human."""
