"""A tracker's readings: giving them to a teleoperator, recording them, and replaying them on an ideal robot."""

import json
import math
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from wbik_core.arrays import Array
from wbik_core.control.controller import Controller
from wbik_core.errors import InputError, UnknownNameError, WbikError
from wbik_core.files import PathLike
from wbik_core.motion.motion import Motion
from wbik_core.retarget.teleop.headset import HeadsetTeleoperator
from wbik_core.retarget.teleop.settings import TeleopCommand
from wbik_core.transforms import quaternion_of

FORMAT_VERSION = 1
KINDS = ("pose", "keypoints", "trigger", "clutch", "stick", "calibrate")
MAX_LINE, MAX_DURATION = 2**16, 24 * 3600.0  # bytes; seconds


class Reading(NamedTuple):
    """One input of a `HeadsetTeleoperator`."""

    time: float
    kind: str  # one of KINDS
    part: str = ""  # "head", "left" or "right"
    value: Any = None  # as the method of that kind takes it
    stamp: float | None = None

    def give_to(self, teleop: HeadsetTeleoperator) -> None:
        if self.kind == "pose":
            teleop.set_pose(self.time, self.part, self.value, stamp=self.stamp)
        elif self.kind == "keypoints":
            teleop.set_keypoints(self.time, self.part, self.value, stamp=self.stamp)
        elif self.kind == "trigger":
            teleop.set_trigger(self.part, self.value)
        elif self.kind == "clutch":
            teleop.set_clutch(self.part, self.value)
        elif self.kind == "stick":
            teleop.set_stick(self.time, self.value)
        elif self.kind == "calibrate":
            teleop.calibrate()
        else:
            raise UnknownNameError("kind of reading", self.kind, KINDS)


class TrackerRecorder:
    """Writes a new JSON Lines file: the settings, then a reading a line. What is written survives a crash."""

    def __init__(self, path: PathLike, settings: Mapping[str, Any]) -> None:
        try:
            self._file = Path(path).expanduser().open("x", buffering=1, encoding="utf-8")
        except OSError as error:
            raise InputError(f"cannot record to {path}: {error.strerror}") from error
        print(json.dumps({"format_version": FORMAT_VERSION, "settings": dict(settings)}), file=self._file)

    def add(self, reading: Reading) -> None:
        print(json.dumps(reading._asdict(), default=np.ndarray.tolist), file=self._file)

    def close(self) -> None:
        self._file.close()


def load_recording(path: PathLike) -> tuple[dict[str, Any], list[Reading]]:
    """The settings and the readings of a `TrackerRecorder`'s file. A last line that was cut short is left out."""
    settings, readings, number = None, list[Reading](), 0
    try:
        with Path(path).expanduser().open(encoding="utf-8-sig") as file:
            for number, line in enumerate(iter(lambda: file.readline(MAX_LINE), ""), start=1):  # noqa: B007
                if not line.strip() or (readings and len(line) < MAX_LINE and not line.endswith(("\n", "}"))):
                    continue
                entry = json.loads(line)
                if settings is None:
                    if entry["format_version"] != FORMAT_VERSION:
                        raise ValueError(f"its format_version is not {FORMAT_VERSION}")
                    settings = dict(entry["settings"])
                    continue
                readings.append(reading := Reading(**entry))
                if reading.kind not in KINDS or not isinstance(reading.part, str):
                    raise ValueError(f"its kind must be one of {', '.join(KINDS)}, and its part a name")
                if not (0 <= reading.time - readings[0].time < MAX_DURATION and math.isfinite(reading.stamp or 0)):
                    raise ValueError("its time is before the first reading's, or over a day after it")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        raise InputError(f"{path}, line {number} is not of a teleoperation recording: {error}") from error
    if settings is None or not readings:
        raise InputError(f"{path} has no readings")
    return settings, readings


class TeleopTick(NamedTuple):
    time: float
    base: Array  # the root link's 4x4 pose
    joints: Array  # in the order of `joint_names`, with the fingers
    command: TeleopCommand
    refusals: list[str]


def replay(readings: Iterable[Reading], teleop: HeadsetTeleoperator, rate: float = 100.0) -> Iterator[TeleopTick]:
    """Run the teleoperator's controller, and a robot that is wherever it is sent, from rest through the readings.

    The teleoperator is updated about `rate` times a second.
    """
    controller = teleop.controller
    robot, pending = controller.robot, iter(readings)
    rest = robot.configuration() if controller.solver.rest is None else controller.solver.rest
    joints, base, reading = rest[robot.joint_start :], np.eye(4), next(pending, None)
    start, ticks, fingers = reading.time if reading else 0.0, 0, dict[int, float]()
    while reading:
        now, ticks, refusals = start + ticks * controller.solver.dt, ticks + 1, []
        while reading and reading.time <= now:
            try:
                reading.give_to(teleop)
            except WbikError as error:
                refusals.append(str(error))
            reading = next(pending, None)
        controller.measure_joints(now, robot.joint_names, joints.tolist())
        if controller.settings.base.source == "odometry":
            controller.measure_base(now, base)
        if ticks == 1:
            controller.enable(now)
        due = (ticks - 1) % max(round(1 / (rate * controller.solver.dt)), 1) == 0
        command = teleop.drive(now) if due else TeleopCommand([], {}, None)
        if sent := controller.tick(now):
            joints, base = sent.positions, robot.frame_pose(controller.last_tick().step.q, robot.root_link)
        fingers |= {robot.joint_index(name): each for hand in command.fingers.values() for name, each in hand.items()}
        shown = joints.copy()
        for index, position in fingers.items():
            if robot.joint_names[index] in robot.locked or robot.joint_names[index] not in controller.commanded:
                shown[index] = position
        yield TeleopTick(now, base, shown, command, refusals)


def motion_of(ticks: Iterable[TeleopTick], controller: Controller, fps: float = 50.0) -> Motion:
    """A replay as a motion of about `fps` frames a second."""
    every = max(round(1 / (fps * controller.solver.dt)), 1)
    q = [np.r_[tick.base[:3, 3], quaternion_of(tick.base), tick.joints] for tick in islice(ticks, 0, None, every)]
    return Motion(1 / (every * controller.solver.dt), controller.robot.joint_names, np.array(q))
