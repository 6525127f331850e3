"""Whole-body inverse kinematics with strict priorities."""

from wbik_core.collision.obstacles import Box, Capsule, Ground, Mesh, PointCloud, Sphere
from wbik_core.collision.shapes import CollisionShapes
from wbik_core.constraints.constraint import Constraint
from wbik_core.constraints.joint_inequality import JointInequality
from wbik_core.constraints.self_collision import SelfCollision
from wbik_core.control.controller import Controller
from wbik_core.control.goals import Goal
from wbik_core.control.settings import BaseSettings, ControlSettings, ServoSettings, WalkingSettings
from wbik_core.control.surroundings import ObstacleChange
from wbik_core.errors import ConfigError, InputError, ModelError, UnknownNameError, WbikError
from wbik_core.model.limits import BaseLimits
from wbik_core.model.robot import Robot
from wbik_core.motion.check import check_motion
from wbik_core.motion.report import MotionReport
from wbik_core.motion.timing import TimedPath
from wbik_core.planning.planner import PathPlanner, Plan
from wbik_core.pose.chain.solver import PoseSolver
from wbik_core.pose.learned.model import LearnedModel
from wbik_core.pose.reachability.map import ReachabilityMap
from wbik_core.pose.result import BatchResult, Cause, PathResult, PoseResult
from wbik_core.pose.whole_body.solver import WholeBodySolver
from wbik_core.sim.report import SimulationReport
from wbik_core.sim.simulation import Simulation
from wbik_core.sim.trial import simulate_motion
from wbik_core.solver.solver import Solver
from wbik_core.solver.step import Status, Step
from wbik_core.tasks.box import BoxTask
from wbik_core.tasks.com import ComTask
from wbik_core.tasks.cone import ConeTask
from wbik_core.tasks.coupling import JointCouplingTask
from wbik_core.tasks.differential_drive import DifferentialDriveTask
from wbik_core.tasks.distance import DistanceTask
from wbik_core.tasks.frame import FrameTask
from wbik_core.tasks.half_space import HalfSpaceTask
from wbik_core.tasks.joint_range import JointRangeTask
from wbik_core.tasks.limit_avoidance import LimitAvoidanceTask
from wbik_core.tasks.look_at import LookAtTask
from wbik_core.tasks.manipulability import ManipulabilityTask
from wbik_core.tasks.orientation import OrientationTask
from wbik_core.tasks.position import PositionTask
from wbik_core.tasks.posture import PostureTask
from wbik_core.tasks.relative_frame import RelativeFrameTask
from wbik_core.tasks.support_polygon import SupportPolygonTask
from wbik_core.tasks.task import Task
from wbik_core.transforms import make_pose
from wbik_core.walking.biped import Gait
from wbik_core.walking.footsteps import Footstep
from wbik_core.walking.offline import plan_walk
from wbik_core.walking.stance_search import find_stance

__all__ = [
    "BaseLimits",
    "BaseSettings",
    "BatchResult",
    "Box",
    "BoxTask",
    "Capsule",
    "Cause",
    "CollisionShapes",
    "ComTask",
    "ConeTask",
    "ConfigError",
    "Constraint",
    "ControlSettings",
    "Controller",
    "DifferentialDriveTask",
    "DistanceTask",
    "Footstep",
    "FrameTask",
    "Gait",
    "Goal",
    "Ground",
    "HalfSpaceTask",
    "InputError",
    "JointCouplingTask",
    "JointInequality",
    "JointRangeTask",
    "LearnedModel",
    "LimitAvoidanceTask",
    "LookAtTask",
    "ManipulabilityTask",
    "Mesh",
    "ModelError",
    "MotionReport",
    "ObstacleChange",
    "OrientationTask",
    "PathPlanner",
    "PathResult",
    "Plan",
    "PointCloud",
    "PoseResult",
    "PoseSolver",
    "PositionTask",
    "PostureTask",
    "ReachabilityMap",
    "RelativeFrameTask",
    "Robot",
    "SelfCollision",
    "ServoSettings",
    "Simulation",
    "SimulationReport",
    "Solver",
    "Sphere",
    "Status",
    "Step",
    "SupportPolygonTask",
    "Task",
    "TimedPath",
    "UnknownNameError",
    "WalkingSettings",
    "WbikError",
    "WholeBodySolver",
    "check_motion",
    "find_stance",
    "make_pose",
    "plan_walk",
    "simulate_motion",
]
