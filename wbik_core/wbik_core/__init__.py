"""Whole-body inverse kinematics with strict priorities."""

from wbik_core.errors import ConfigError, InputError, ModelError, UnknownNameError, WbikError
from wbik_core.model.limits import BaseLimits
from wbik_core.model.robot import Robot
from wbik_core.poses import make_pose

__all__ = [
    "BaseLimits",
    "ConfigError",
    "InputError",
    "ModelError",
    "Robot",
    "UnknownNameError",
    "WbikError",
    "make_pose",
]
