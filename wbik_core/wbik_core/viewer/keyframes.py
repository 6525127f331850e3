"""Poses that a user keeps, and the motion through them."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from wbik_core.arrays import Array
from wbik_core.errors import InputError
from wbik_core.model.robot import Robot
from wbik_core.motion.contacts import Contact, intervals
from wbik_core.motion.coordinates import aligned, normalized
from wbik_core.motion.motion import Motion
from wbik_core.solver.solver import Solver
from wbik_core.tasks.com import ComTask
from wbik_core.tasks.frame import FrameTask
from wbik_core.tasks.position import PositionTask
from wbik_core.transforms import blend, quaternion_of
from wbik_core.viewer.soles import Soles

FPS = 50.0
MAX_KEYFRAMES, LONGEST = 200, 60.0  # and the most seconds between two
PEAK_SPEED = 1.875  # of a minimum-jerk blend, over its mean
SPEED_SHARE = 0.8  # of a joint's limit; the rest is for keeping the feet in place
SAME_PLACE = 2e-3  # metres by which a sole may differ between two keyframes, and count as planted


class Keyframe(NamedTuple):
    q: Array
    seconds: float  # from the one before


class KeyframeList:
    """Keyframes in order. The motion rests at each, and the feet and the centre of mass go straight between.

    Where a foot leaves the floor, the body moves in the first half of the time and the feet in the second, so that the
    weight is off it by then. Where one lands, the feet go first.
    """

    def __init__(self, robot: Robot, soles: Soles) -> None:
        self._robot, self._soles = robot, soles
        self.keyframes: list[Keyframe] = []

    def insert(self, index: int, q: Array, seconds: float) -> None:
        if not 1 / FPS <= seconds <= LONGEST:
            raise InputError(f"the time from one keyframe to the next must be from {1 / FPS:g} to {LONGEST:g} s")
        if len(self.keyframes) >= MAX_KEYFRAMES:
            raise InputError(f"there can be at most {MAX_KEYFRAMES} keyframes")
        self.keyframes.insert(index, Keyframe(q.copy(), seconds))

    def frames(self) -> list[int]:
        """The frame of each keyframe. One comes later than was asked if a joint's velocity limit needs that."""
        start, counts = self._robot.joint_start, [0] * bool(self.keyframes)
        for before, after in pairwise(self.keyframes):
            travel = np.abs(after.q - before.q)[start:] / np.maximum(SPEED_SHARE * self._robot.limits.velocity, 1e-3)
            travel *= 1 + abs(self._landing(before.q, after.q))
            counts.append(math.ceil(FPS * max(after.seconds, PEAK_SPEED * travel.max(initial=0.0)) - 1e-9))
        return np.cumsum(counts, dtype=int).tolist()  # type: ignore[no-any-return]

    def configurations(self) -> Array:
        """(frames, nq), at FPS."""
        if not self.keyframes:
            raise InputError("there is no keyframe yet")
        robot, points = self._robot, self._soles.points
        tasks = [
            FrameTask(link) if len(sole) > 2 else PositionTask(link, offset=sole.mean(axis=0))
            for link, sole in points.items()
        ]
        centers = [ComTask(axes="xy", priority=1)] if tasks and robot.mass else []
        solver = Solver(robot, [*tasks, *centers], dt=0.1, unwind=False) if tasks or robot.loop_closures else None
        path = [self.keyframes[0].q]
        for keyframe, count in zip(self.keyframes[1:], np.diff(self.frames()), strict=True):
            start, end = path[-1], aligned(robot, keyframe.q, path[-1])
            poses = [(task.pose(robot, start), task.pose(robot, end)) for task in tasks]
            landing = self._landing(start, end)
            for time in np.arange(1, count) / count:
                body, feet = (_eased(2 * time - (landing == late) if landing else time) for late in (1, -1))
                q = normalized(robot, start + body * (end - start))
                for task, ends in zip(tasks, poses, strict=True):
                    task.target = blend(*ends, feet)
                for center in centers:
                    center.target = (1 - body) * robot.center_of_mass(start) + body * robot.center_of_mass(end)
                path.append(_projected(solver, q) if solver else q)
            path.append(end)
        return np.array(path)

    def motion(self) -> Motion:
        """With a contact for each foot that is flat on the floor, and in the same place, in successive keyframes."""
        robot, path, frames = self._robot, self.configurations(), self.frames()
        roots = [robot.frame_pose(q, robot.root_link) for q in path]
        rows = np.hstack([[[*root[:3, 3], *quaternion_of(root)] for root in roots], path[:, robot.joint_start :]])
        rows = path if robot.base == "floating" else rows
        contacts = []
        for link, sole in self._soles.points.items():
            planted = np.zeros(len(path), bool)
            for start, end in pairwise(frames):
                places = [self._soles.at(link, robot.frame_pose(path[frame], link)) for frame in (start, end)]
                if link in self._soles.flat(path[start]) and np.abs(places[0] - places[1]).max() < SAME_PLACE:
                    planted[start : end + 1] = True
            mode = "stuck" if len(sole) > 2 else "rolling"
            contacts += [Contact(link, start, stop, sole, mode) for start, stop in intervals(planted)]
        return Motion(FPS, robot.joint_names, rows, contacts=contacts)

    def _landing(self, start: Array, end: Array) -> int:
        """1 if more feet are flat on the floor at the end, -1 if fewer, and else 0."""
        return int(np.sign(len(self._soles.flat(end)) - len(self._soles.flat(start))))


def _eased(time: float) -> float:
    """The minimum-jerk blend from 0 to 1."""
    time = min(max(time, 0.0), 1.0)
    return time**3 * (10 - 15 * time + 6 * time**2)


def _projected(solver: Solver, q: Array) -> Array:
    """The nearby configuration that meets the solver's tasks and closes its loops."""
    solver.reset()
    for _ in range(6):  # a fixed number, so that the result is smooth in q
        q = solver.step(q).q.copy()
    return q
