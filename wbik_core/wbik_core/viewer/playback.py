"""Playback of a motion: its time, and the frame to draw."""

import numpy as np

from wbik_core.arrays import Array
from wbik_core.errors import InputError
from wbik_core.model.robot import Robot
from wbik_core.motion.motion import Motion
from wbik_core.solver.step import Status
from wbik_core.viewer.snapshot import Snapshot


class Playback:
    """A motion on a robot with a floating base. Joints are matched by name, and it loops."""

    def __init__(self, robot: Robot, motion: Motion) -> None:
        self.robot, self.motion, self.frames = robot, motion, len(motion.q)
        self.duration = (self.frames - 1) / motion.fps
        self.time, self.speed, self.playing = 0.0, 1.0, True
        names, given = motion.joint_names or robot.joint_names, motion.q.shape[1] - 7
        if given != len(names):
            raise InputError(f"the motion has {given} unnamed joints, and robot {robot.name!r} has {len(names)}")
        if foreign := [name for name in names if name not in robot.joint_names]:
            raise InputError(f"the motion is for another robot: {robot.name!r} has no joint {foreign[0]!r}")
        self._columns = [*range(7), *(7 + robot.joint_index(name) for name in names)]

    @property
    def frame(self) -> int:
        return min(round(self.time * self.motion.fps), self.frames - 1)

    def advance(self, seconds: float) -> None:
        if self.playing:
            self.time = (self.time + self.speed * seconds) % (self.frames / self.motion.fps)

    def seek(self, time: float) -> None:
        """Stop at a time."""
        self.time, self.playing = float(np.clip(np.nan_to_num(time), 0, self.duration)), False

    def snapshot(self) -> Snapshot:
        q = self.robot.configuration()
        q[self._columns] = self.motion.q[self.frame]
        headline = f"frame {self.frame + 1} of {self.frames}, at {self.motion.fps:g} a second"
        center = self.robot.center_of_mass(q) if self.robot.mass else None
        return Snapshot(q, headline, Status.MOVING if self.playing else Status.OFF, center_of_mass=center)

    def bones(self) -> Array:
        """(n, 2, 3): the ends of each of the human's bones. There are none if the motion has no human."""
        positions, parents = self.motion.human_positions, self.motion.human_parents
        if positions is None or parents is None:
            return np.zeros((0, 2, 3))
        children = np.flatnonzero(parents >= 0)
        return np.stack([positions[self.frame, parents[children]], positions[self.frame, children]], axis=1)
