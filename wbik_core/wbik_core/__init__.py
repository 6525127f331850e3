"""Whole-body inverse kinematics with strict priorities."""

from wbik_core.control.controller import Controller
from wbik_core.control.goals import Goal
from wbik_core.control.settings import BaseSettings, ControlSettings
from wbik_core.errors import ConfigError, InputError, ModelError, UnknownNameError, WbikError
from wbik_core.model.limits import BaseLimits
from wbik_core.model.robot import Robot
from wbik_core.pose.result import BatchResult, Cause, PathResult, PoseResult
from wbik_core.pose.solver import PoseSolver
from wbik_core.pose.whole_body import WholeBodySolver
from wbik_core.poses import make_pose
from wbik_core.solver.solver import Solver
from wbik_core.solver.step import Status, Step
from wbik_core.tasks.com import ComTask
from wbik_core.tasks.frame import FrameTask
from wbik_core.tasks.orientation import OrientationTask
from wbik_core.tasks.position import PositionTask
from wbik_core.tasks.posture import PostureTask
from wbik_core.tasks.task import Task

__all__ = [
    "BaseLimits",
    "BaseSettings",
    "BatchResult",
    "Cause",
    "ComTask",
    "ConfigError",
    "ControlSettings",
    "Controller",
    "FrameTask",
    "Goal",
    "InputError",
    "ModelError",
    "OrientationTask",
    "PathResult",
    "PoseResult",
    "PoseSolver",
    "PositionTask",
    "PostureTask",
    "Robot",
    "Solver",
    "Status",
    "Step",
    "Task",
    "UnknownNameError",
    "WbikError",
    "WholeBodySolver",
    "make_pose",
]
