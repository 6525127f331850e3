"""How a `Controller` behaves. `config/schema.py` describes each field and checks its range."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from wbik_core.walking.biped import Gait


@dataclass(frozen=True, kw_only=True)
class BaseSettings:
    """How the base's pose is estimated, and whether it is commanded."""

    source: str = "none"  # "none", "feet", "odometry" or "tf"
    feet: Sequence[str] = ()
    sole_offset: Sequence[float] = (0.0, 0.0, 0.0)
    commanded: bool = False
    correction_rate: float = 10.0
    move_to_reach: bool = False  # walk or drive to where the hands' goals can be reached


@dataclass(frozen=True, kw_only=True)
class WalkingSettings:
    """Whether and how a biped walks."""

    enabled: bool = False
    gait: Gait = field(default_factory=Gait)
    max_velocity: float = 8.0  # of the legs' joints while it walks, in place of the solver's caps
    max_acceleration: float = 200.0
    velocity_timeout: float = 0.5


@dataclass(frozen=True, kw_only=True)
class ServoSettings:
    """The gains of the robot's position servos, whose sag the commands make up for."""

    stiffness: float
    damping: float = 0.0
    joint_stiffness: Mapping[str, float] = field(default_factory=dict)  # by joint, in place of `stiffness`
    joint_damping: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class ControlSettings:
    """A controller's timeouts, tolerances and features."""

    commanded: Sequence[str] | None = None  # the joints that get commands; by default all that are not locked
    world_frame: str = "world"
    start_enabled: bool = False
    state_timeout: float = 0.25
    tf_timeout: float = 1.0
    use_stamps: bool = True
    max_gap: float = 0.3
    lookahead: float = 4.0  # periods
    goal_smoothing: float = 2.0  # periods of the goal stream
    goal_timeouts: Mapping[str, float] = field(default_factory=dict)  # by task
    jog_timeout: float = 0.2
    jog_halts: bool = False  # a jogged tool stops at a limit, instead of leaving its line
    stamp_trajectories: bool = False  # keep a `Schedule` of the commands
    planner: bool = False  # plan a path to a still goal that the solver would not get to
    planner_effort: float = 1.0  # scales the planning that a tick does
    base: BaseSettings = field(default_factory=BaseSettings)
    walking: WalkingSettings = field(default_factory=WalkingSettings)
    servo: ServoSettings | None = None
