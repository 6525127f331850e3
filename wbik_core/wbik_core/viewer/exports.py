"""What can be taken away from a session, as text or as the content of a file. And a typed target."""

import json
import math
import re
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from wbik_core.arrays import Array
from wbik_core.config.schema import Config
from wbik_core.errors import InputError
from wbik_core.model.robot import Robot
from wbik_core.motion.exports import save_motion
from wbik_core.motion.motion import Motion
from wbik_core.transforms import as_finite, make_pose, quaternion_of, rotation_from_rpy
from wbik_core.viewer.session import InteractiveSession

DECIMALS = 6
_PLAIN_KEY = re.compile(r"\w[\w.]*", re.ASCII)


def joints_text(robot: Robot, q: Array) -> str:
    """NAME=VALUE pairs, as the commands take them."""
    return " ".join(f"{name}={position:.{DECIMALS}f}" for name, position in _joints(robot, q).items())


def pose_file(session: InteractiveSession) -> bytes:
    """JSON: the joints by name, the root link's pose, the whole configuration and the targets in the world."""
    robot, snapshot = session.robot, session.snapshot()
    content = {
        "robot": robot.name,
        "joints": _joints(robot, snapshot.q),
        "base": _numbers(robot.frame_pose(snapshot.q, robot.root_link)),
        "q": snapshot.q.tolist(),
        "targets": {name: _numbers(task.target) for name, task in snapshot.tasks.items() if task.target is not None},
    }
    return f"{json.dumps(content, indent=2, ensure_ascii=False)}\n".encode()


def config_file(session: InteractiveSession, parameters: Mapping[str, Any]) -> bytes:
    """A parameter file for the controller: `parameters`, with the session's priorities and switches.

    Targets are left out, since the robot would go to them as soon as it is enabled.
    """
    values = dict(parameters)
    for name, task in session.tasks.items():
        values[f"tasks.{name}.priority"] = session.priorities[name]
        if not task.enabled or f"tasks.{name}.enabled" in values:
            values[f"tasks.{name}.enabled"] = task.enabled
    values["collision.enabled"] = bool(session.collision and session.collision.enabled)
    if not values["collision.enabled"] and Config(values).names("obstacles"):
        raise InputError("the config has obstacles, so the controller needs Avoid collisions on")
    checked = {key: value for key, value in Config(values).values.items() if values.get(key) not in (None, [])}
    groups = list(dict.fromkeys(".".join(key.split(".")[:2]) for key in values))
    keys = sorted(checked, key=lambda key: groups.index(".".join(key.split(".")[:2])))
    lines = [f"    {key if _PLAIN_KEY.fullmatch(key) else _scalar(key)}: {_scalar(checked[key])}" for key in keys]
    return "\n".join(["# Saved from `wbik view`.", "/**/wbik:", "  ros__parameters:", *lines, ""]).encode()


def motion_file(motion: Motion) -> bytes:
    """wbik's own NPZ."""
    with tempfile.TemporaryDirectory() as folder:
        save_motion(motion, path := Path(folder) / "motion.npz")
        return path.read_bytes()


def target_text(pose: Array) -> str:
    """`x y z` in metres, and `roll pitch yaw` in degrees."""
    (xx, _, _), (yx, yy, yz), (zx, zy, zz) = pose[:3, :3].tolist()
    level = math.hypot(xx, yx)
    roll, yaw = (math.atan2(zy, zz), math.atan2(yx, xx)) if level > 1e-9 else (math.atan2(-yz, yy), 0.0)
    numbers = [*pose[:3, 3].round(4), *np.degrees([roll, math.atan2(-zx, level), yaw]).round(2)]
    return " ".join(f"{number + 0.0:g}" for number in numbers)


def read_target(text: str, present: Array) -> Array:
    """The pose of `target_text`, of `x y z qx qy qz qw`, or of `x y z` with the rotation of the `present` one."""
    words = re.findall(r"[^\s,;\[\]()°]+", text.replace("\N{MINUS SIGN}", "-"))
    if len(words) not in (3, 6, 7):
        raise InputError(f"a target is x y z, x y z roll pitch yaw, or x y z qx qy qz qw; not {len(words)} numbers")
    numbers = as_finite(words, "the target")
    pose = make_pose(numbers[:3], numbers[3:] if len(words) == 7 else None, what="the target")
    if len(words) < 7:
        pose[:3, :3] = rotation_from_rpy(*np.radians(numbers[3:])) if len(words) == 6 else present[:3, :3]
    return pose


def _joints(robot: Robot, q: Array) -> dict[str, float]:
    """Rounded, but never past a limit."""
    scale = 10.0**DECIMALS
    lower, upper = np.ceil(robot.limits.lower * scale) / scale, np.floor(robot.limits.upper * scale) / scale
    positions = np.clip(q[robot.joint_start :].round(DECIMALS), lower, upper) + 0.0
    return dict(zip(robot.joint_names, positions.tolist(), strict=True))


def _numbers(pose: Array) -> list[float]:
    return [round(float(number), DECIMALS) + 0.0 for number in (*pose[:3, 3], *quaternion_of(pose))]


def _scalar(value: Any) -> str:
    """As both ROS and PyYAML read it: text in quotes, and a number with a point."""
    if isinstance(value, list):
        return f"[{', '.join(map(_scalar, value))}]"
    if isinstance(value, float):
        return repr(value).replace("inf", ".inf") if math.isinf(value) else np.format_float_positional(value, trim="0")
    return json.dumps(value, ensure_ascii=False)
