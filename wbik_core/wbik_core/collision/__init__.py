"""Collision geometry: a robot's fitted shapes, the pairs to check, obstacles and scenes."""
