"""Every parameter, declared once. A `*` stands for a name that the user chooses."""

import re
from collections.abc import Mapping
from typing import Any

from wbik_core.collision.obstacles import SHAPE_NAMES
from wbik_core.config.parameter import Parameter, flag, names, number, numbers, positive, text
from wbik_core.config.parameter_file import MAX_PARAMETERS, flatten, read_parameter_file
from wbik_core.config.task_types import fields_of
from wbik_core.control.settings import BaseSettings as Base
from wbik_core.control.settings import ControlSettings as Control
from wbik_core.control.settings import WalkingSettings as Walking
from wbik_core.errors import ConfigError, suggestion
from wbik_core.solver.solver import TRUNK_STIFFNESS
from wbik_core.walking.biped import GAIT_RANGES, Gait

__all__ = ["MAX_PARAMETERS", "MODEL", "SCHEMA", "Config", "flatten", "read_parameter_file"]


def _gait(name: str, description: str) -> Parameter:
    return number(getattr(Gait, name), description, *GAIT_RANGES[name])


MODEL = {
    "urdf": text("", "A URDF, xacro or MJCF file: a path, a package:// URL or an example robot's name."),
    "robot_description": text("", "The URDF's text. With neither this nor urdf, the latched topic gives it."),
    "srdf": text("", "An SRDF: a path, a package:// URL or its text."),
    "package_dirs": names("Folders to search for package:// URLs before the ROS workspace."),
    "locked_joints": names("Joints that never move, and need not be heard unless commanded. * matches several."),
    "world_frame": text(Control.world_frame, "The name of the world frame."),
    "base.type": text("fixed", "How the root link moves.", "fixed", "planar", "floating"),
    "limits.file": text("", "A MoveIt joint_limits.yaml."),
    "limits.soft": flag(False, "Keep inside each joint's <safety_controller> range too."),
    "limits.joints.*.min_position": number(None, "Replaces one joint's lower limit."),
    "limits.joints.*.max_position": number(None, "Replaces one joint's upper limit."),
    "limits.joints.*.max_velocity": positive(None, "Replaces one joint's velocity limit."),
    "limits.joints.*.max_acceleration": positive(None, "One joint's acceleration limit."),
    "limits.joints.*.max_jerk": positive(None, "One joint's jerk limit."),
    "collision.margin": number(0.02, "The distance to keep between shapes, in metres.", 0, 10),
    "collision.shapes": text("", "A file of saved shapes; they are fitted to the URDF's geometry if left out."),
    "collision.ignore": names('Pairs of links that are never watched, each as "link other_link".'),
    "obstacles.*.shape": text(None, "An obstacle that is there from the start.", *SHAPE_NAMES),
    "obstacles.*.dimensions": numbers("A radius; a radius and a length; three lengths; a cloud's radius and points."),
    "obstacles.*.file": text(None, "A mesh's file: a path or a package:// URL."),
    "obstacles.*.scale": positive(None, "Metres in a unit of that file; 1 if left out."),
    "obstacles.*.tolerance": number(None, "The depth of hollows that a mesh's convex pieces may fill; 0.02 m.", 1e-3),
    "obstacles.*.pose": numbers("In the world, or in the link that holds it: x y z, or x y z qx qy qz qw."),
    "obstacles.*.attached_to": text(None, "The link that holds it."),
    "obstacles.*.touch_links": names("Links that may touch it."),
    "obstacles.*.margin": number(None, "The distance to keep from it, in place of collision.margin.", 0, 10),
    "obstacles.*.mass": number(None, "In kg. It moves the centre of mass while it is held.", 0, 1e6),
    "constraints.*.type": text(None, "A constraint that holds above every task; see Constraints below."),
    "rest_posture.*": number(None, "A joint's position at rest: where stuck tasks lean, and the simulator starts."),
}

SCHEMA = {
    **MODEL,
    "rate": number(200.0, "Ticks a second.", 1, 10_000),
    "backend": text("daqp", "The QP back end.", "daqp", "osqp"),
    "start_enabled": flag(Control.start_enabled, "Enable once every joint has been heard, without a call to ~/enable."),
    "state_timeout": number(
        Control.state_timeout, "Seconds without a joint's position after which it holds.", 1e-3, 60
    ),
    "tf_timeout": number(Control.tf_timeout, "Seconds after which odometry or a TF frame is stale.", 1e-3, 3600),
    "use_stamps": flag(Control.use_stamps, "Judge age and order by header stamps. Turn off if the clocks disagree."),
    "max_gap": number(Control.max_gap, "How far a command may get from its measurement, in rad or m.", 1e-4, 10),
    "lookahead": number(
        Control.lookahead, "Ticks that a trajectory controller is given to reach each command.", 1, 1000
    ),
    "stamp_trajectories": flag(
        Control.stamp_trajectories, "Send the latest commands with the times at which they are due, which is smoother."
    ),
    "goal_smoothing": number(
        Control.goal_smoothing, "Periods of a goal stream over which each goal is blended in.", 0, 20
    ),
    "jog.timeout": number(Control.jog_timeout, "Seconds after its last twist at which a jogged tool stops.", 1e-3, 60),
    "jog.halt_at_limits": flag(Control.jog_halts, "Stop a jogged tool at a limit, rather than let it leave its line."),
    "busy_wait": flag(False, "Never sleep between ticks. It takes a whole core, and keeps a high `rate` steadier."),
    "status_rate": number(20.0, "Status messages a second; a change of state is published at once.", 0.1, 10_000),
    "record": text("", "A new folder in which the node records its run, as a bag."),
    "limits.max_velocity": positive(None, "A cap on every joint's speed, in rad/s or m/s."),
    "limits.max_acceleration": number(10.0, "A cap on every joint's acceleration; stopping uses it too.", 1e-3, 1e6),
    "limits.max_jerk": positive(None, "A cap on every joint's jerk. It delays the motion by acceleration / jerk."),
    "trunk_stiffness": number(
        TRUNK_STIFFNESS, "How firmly the trunk stays upright while a hand's goal is far.", 0, 1000
    ),
    "unwind": flag(True, "Go back towards the rest posture when a goal is stuck much farther off than it is there."),
    "planner.enabled": flag(Control.planner, "Plan a path to a still goal that the local solver would not get to."),
    "planner.effort": number(Control.planner_effort, "Scales the planning that one tick does.", 0.01, 100),
    "collision.enabled": flag(False, "Keep clear of the robot itself, and of obstacles."),
    "collision.minimal_pairs": names('Pairs of links, as "link other_link", kept apart while enabled is off.'),
    "collision.self": flag(True, "Turn off to watch obstacles alone."),
    "collision.planning_scene": flag(False, "Keep clear of MoveIt's planning scene too. It needs moveit_msgs."),
    "collision.gain": positive(20.0, "The rate at which an approach slows, in 1/s."),
    "collision.max_speed": positive(0.2, "How fast it backs out of the margin, in m/s."),
    "base.source": text(None, "What gives the base pose; feet if any are listed.", "none", "feet", "odometry", "tf"),
    "base.feet": names("The links that stand on the ground. Each needs a frame or position task."),
    "base.sole_offset": numbers("The middle of the sole in a foot link: x y z."),
    "base.broadcast_tf": flag(False, "Broadcast the world to root link transform."),
    "base.commanded": flag(Base.commanded, "Drive the base: publish its velocity on cmd_vel."),
    "base.correction_rate": number(
        Base.correction_rate, "How fast the base follows odometry or TF, in 1/s.", 1e-3, 1e4
    ),
    "base.max_linear_velocity": positive(0.5, "Along each world axis, in m/s."),
    "base.max_angular_velocity": positive(2.0, "About each world axis, in rad/s."),
    "base.max_linear_acceleration": number(5.0, "Along each world axis, in m/s^2.", 1e-3, 1e6),
    "base.max_angular_acceleration": number(20.0, "About each world axis, in rad/s^2.", 1e-3, 1e6),
    "base.move_to_reach": flag(Base.move_to_reach, "Walk or drive to where still goals of the hands can be reached."),
    "walking.enabled": flag(Walking.enabled, "Let a biped walk: on cmd_vel, ~/walk/goal and ~/walk/footsteps."),
    "walking.step_time": _gait("step_time", "Seconds for a full step; from the legs' length if left out."),
    "walking.double_support": _gait("double_support", "The share of a step's time on both feet."),
    "walking.step_length": _gait("step_length", "The longest step, in metres; from the legs' length if left out."),
    "walking.side_step": _gait("side_step", "The widest step sideways, likewise."),
    "walking.step_width": _gait("step_width", "The distance between the ankles, likewise."),
    "walking.step_height": _gait("step_height", "How high a foot is lifted, likewise."),
    "walking.step_turn": _gait("step_turn", "How far a foot turns out in a step, in radians."),
    "walking.max_velocity": positive(Walking.max_velocity, "Replaces limits.max_velocity for the legs in a walk."),
    "walking.max_acceleration": positive(Walking.max_acceleration, "Likewise for limits.max_acceleration."),
    "walking.velocity_timeout": number(Walking.velocity_timeout, "Seconds without cmd_vel until it stops.", 1e-3, 3600),
    "servo.stiffness": number(None, "Of the position servos, in Nm/rad. Commands then make up for sag.", 1e-3, 1e9),
    "servo.damping": number(None, "Of those servos, in Nm s/rad.", 0, 1e9),
    "servo.joints.*.stiffness": number(None, "Replaces servo.stiffness for one joint.", 1e-3, 1e9),
    "servo.joints.*.damping": number(None, "Replaces servo.damping for one joint.", 0, 1e9),
    "controllers.*.joints": names("Exactly the joints of a ros2_control controller, in its order."),
    "controllers.*.type": text("trajectory", "A trajectory or a forward position controller.", "trajectory", "forward"),
}


class Config:
    """Checked parameters: `config["rate"]`. Those that were not given have their defaults."""

    def __init__(self, mapping: Mapping[Any, Any], schema: Mapping[str, Parameter] = SCHEMA) -> None:
        given = {key: value for key, value in flatten(mapping).items() if value is not None and key != "use_sim_time"}
        patterns = dict(schema)
        controls = "controllers.*.type" in schema  # other nodes share the model's parameters, and have no tasks
        for group in ["tasks"] * controls + ["constraints"] * ("constraints.*.type" in schema):
            for name in _names_under(group, given):
                patterns |= fields_of(group, name, given)
        for controller in _names_under("controllers", given) if controls else ():
            patterns[f"controllers.{controller}.type"] = schema["controllers.*.type"]
        self.declared = {key: parameter for key, parameter in patterns.items() if "*" not in key}
        self.declared |= {key: _find(key, patterns) for key in given}
        self.values = {
            key: parameter.read(key, given[key]) if key in given else parameter.default
            for key, parameter in self.declared.items()
        }
        self._given = list(given)

    def __getitem__(self, key: str) -> Any:
        return self.values[key]

    def is_given(self, key: str) -> bool:
        """Whether the key, or one under it, was given and not left to its default."""
        return any(each == key or each.startswith(f"{key}.") for each in self._given)

    def names(self, group: str) -> list[str]:
        """The names under "tasks", "constraints", "controllers" or "obstacles", in the order given."""
        return _names_under(group, self._given)

    def under(self, prefix: str) -> dict[str, Any]:
        """The values whose keys start with `prefix.`, by the rest of the key."""
        start = f"{prefix}."
        return {key.removeprefix(start): v for key, v in self.values.items() if key.startswith(start) and v is not None}


def _names_under(group: str, keys: Any) -> list[str]:
    found = list(dict.fromkeys(key.split(".")[1] for key in keys if key.startswith(f"{group}.")))
    for name in found:
        if not re.fullmatch(r"[A-Za-z]\w*" if group == "tasks" else r"(/?[A-Za-z]\w*)(/[A-Za-z]\w*)*", name, re.ASCII):
            raise ConfigError(f"{group}.{name}: the name is part of a topic, so it takes only letters, digits and _")
    return found


def _find(key: str, patterns: Mapping[str, Parameter]) -> Parameter:
    if key in patterns:
        return patterns[key]
    spelt = []
    for pattern, parameter in patterns.items():
        before, star, after = pattern.partition("*")
        if star and key.startswith(before) and key.endswith(after) and len(key) > len(before + after):
            return parameter
        depth = before.count(".")
        spelt.append(pattern.replace("*", "".join(key.split(".")[depth : depth + 1]) or "<name>"))
    if key in ("tasks", "constraints", "controllers"):
        raise ConfigError(f"{key} must be a mapping from names to their fields; ROS cannot read a list of mappings")
    raise ConfigError(f"unknown parameter {key!r}{suggestion(key, spelt)}")
