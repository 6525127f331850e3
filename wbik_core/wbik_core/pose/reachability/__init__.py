"""Reachability maps of a chain."""
