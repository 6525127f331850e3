"""Distances between shapes, and the culling of pairs that are far apart."""
