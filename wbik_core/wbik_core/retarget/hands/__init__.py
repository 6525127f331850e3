"""Retarget a human hand's keypoints to a robot's hand or gripper."""
