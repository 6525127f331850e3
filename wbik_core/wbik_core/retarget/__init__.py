"""Retarget human motion to a humanoid."""

from wbik_core.retarget.motion import Motion, load_motion

__all__ = ["Motion", "load_motion"]
