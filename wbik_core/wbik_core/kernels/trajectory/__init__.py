"""Least squares over all the frames of a trajectory at once, and the distances that its rows need."""
