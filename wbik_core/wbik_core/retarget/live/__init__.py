"""Retargeting a frame at a time, with the prioritized solver, for a human who stands on a level floor."""
