"""Retargeting a whole clip, by optimising all its frames together."""
