"""Footsteps, walking patterns and whole-body walking for bipeds, and where to stand to reach a goal."""
