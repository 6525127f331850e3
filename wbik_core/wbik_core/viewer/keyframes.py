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
    """Keyframes in order. The motion rests at each, and a foot goes straight from one of its poses to the next."""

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
        solver = Solver(robot, tasks, dt=0.1, unwind=False) if tasks or robot.loop_closures else None
        path = [self.keyframes[0].q]
        for keyframe, count in zip(self.keyframes[1:], np.diff(self.frames()), strict=True):
            start, end = path[-1], aligned(robot, keyframe.q, path[-1])
            poses = [(task.pose(robot, start), task.pose(robot, end)) for task in tasks]
            for time in np.arange(1, count) / count:
                share = time**3 * (10 - 15 * time + 6 * time**2)
                q = normalized(robot, start + share * (end - start))
                for task, ends in zip(tasks, poses, strict=True):
                    task.target = blend(*ends, share)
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


def _projected(solver: Solver, q: Array) -> Array:
    """The nearby configuration that meets the solver's tasks and closes its loops."""
    solver.reset()
    for _ in range(6):  # a fixed number, so that the result is smooth in q
        q = solver.step(q).q.copy()
    return q
