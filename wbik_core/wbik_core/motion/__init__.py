"""Configurations in time."""
