"""Single-shot inverse kinematics: one checked answer for a planner, or the reason why there is none."""
