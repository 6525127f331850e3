"""Playback of a motion: its time, its figures, and the frame to draw."""

from dataclasses import replace

import numpy as np

from wbik_core.arrays import Array
from wbik_core.errors import InputError, WbikError
from wbik_core.model.robot import Robot
from wbik_core.motion.check import check_motion
from wbik_core.motion.contacts import contact_flags, intervals
from wbik_core.motion.motion import Motion
from wbik_core.motion.report import MotionReport
from wbik_core.solver.step import Status
from wbik_core.tasks.support_polygon import polygon_around
from wbik_core.viewer.snapshot import Snapshot
from wbik_core.viewer.tracks import Track, make_tracks, worst_frames

MAX_CHECKED = 10_000  # frames; a longer motion would keep the page waiting for over a minute
SHORTEST_STEP = 0.1  # seconds: a briefer contact leaves no footprint


class Playback:
    """A motion on a robot, with the figures of `check_motion`. Joints are matched by name, and it loops.

    Args:
        robot: Unless its base is floating, the base is taken to be held wherever the motion puts it.

    Attributes:
        robot: The same with a floating base.
        tracks: The figures by name, worst first. Where the motion cannot be checked, they are those that it stores.
        contacts: (frames,) flags for each link that ever touches.
    """

    def __init__(self, robot: Robot, motion: Motion) -> None:
        self.robot = robot if robot.base == "floating" else robot.replace(base="floating")
        self.motion, self.frames = _with_all_joints(motion, self.robot), len(motion.q)
        self.duration = (self.frames - 1) / motion.fps
        self.time, self.speed, self.playing = 0.0, 1.0, True
        self._report: MotionReport | None = None
        self._jumped: tuple[int, str] | None = None  # the frame of the last jump to a worst one, and what is so there
        try:
            if self.frames > MAX_CHECKED:
                raise InputError(f"it has more than {MAX_CHECKED} frames")
            self._report = report = check_motion(self.motion, robot)
            self.notes, self.tracks = report.notes, make_tracks(motion.figures | report.figures, report.causes)
            if report.mounted:
                self.tracks.pop("ground_force", None)
            touches = [supports | grips for supports, grips in zip(report.supports, report.grips, strict=True)]
            links = sorted({link for each in touches for link in each}, key=robot.link_names.index)
            self.contacts = {link: np.array([link in each for each in touches]) for link in links}
        except WbikError as error:
            self.notes = [f"the figures and contacts are the file's own, since the motion is not checked: {error}"]
            self.tracks, links = make_tracks(motion.figures, {}), sorted({each.link for each in motion.contacts})
            self.contacts = dict(zip(links, contact_flags(motion.contacts, links, self.frames).T, strict=True))
        self._footsteps = self._footprints()

    @property
    def frame(self) -> int:
        """It counts from zero, as in reports."""
        return min(round(self.time * self.motion.fps), self.frames - 1)

    def advance(self, seconds: float) -> None:
        if self.playing:
            self.time = (self.time + self.speed * seconds) % (self.frames / self.motion.fps)

    def seek(self, time: float) -> None:
        """Stop at a time."""
        self.time, self.playing = float(np.clip(np.nan_to_num(time), 0, self.duration)), False

    def step(self, frames: int) -> None:
        """Stop so many frames on, or back."""
        self.seek((self.frame + frames) / self.motion.fps)

    def next_worst(self, name: str | None = None, direction: int = 1) -> None:
        """Stop at the worst frame by one track, or by all. From there, go to the next worst; with -1, back."""
        peaks = worst_frames([self.tracks[name]] if name in self.tracks else self.tracks.values(), self.motion.fps)
        if not peaks:
            raise InputError("the motion has no figures")
        frames = [frame for frame, _ in peaks]
        goes_on = self._jumped and self._jumped[0] == self.frame and self.frame in frames and not self.playing
        rank = (frames.index(self.frame) + direction) % len(frames) if goes_on else 0
        frame, track = peaks[rank]
        self.seek(frame / self.motion.fps)
        self._jumped = frame, f"worst {rank + 1} of {len(peaks)}: {_finding(track, frame)}"

    def snapshot(self) -> Snapshot:
        frame, report = self.frame, self._report
        shot = Snapshot(self.motion.q[frame], f"frame {frame}, at {frame / self.motion.fps:.2f} s")
        shot.status, shot.footsteps = Status.MOVING if self.playing else Status.OFF, self._footsteps
        if past := [track for track in self.tracks.values() if track.past_limit[frame]]:
            shot.status = Status.OUT_OF_REACH if all(track.figure.grace for track in past) else Status.FAILED
        if self._jumped and self._jumped[0] == frame and not self.playing:
            shot.headline += f"; {self._jumped[1]}"
        elif past:
            shot.headline += f"; {_finding(past[0], frame)}" + f", and {len(past) - 1} more" * (len(past) > 1)
        if self.robot.mass and not (report and report.mounted):
            shot.center_of_mass = self.robot.center_of_mass(shot.q)
        if report and not report.mounted:
            shot.contacts = report.grips[frame] | report.supports[frame]
            if np.isfinite(report.zmp[frame]).all():
                shot.zmp, points = report.zmp[frame], np.vstack(list(report.supports[frame].values()))
                force = report.forces[frame]  # supports at other heights count where they are along the force
                shot.polygon = list(polygon_around(points - np.outer(points[:, 2] - shot.zmp[2], force / force[2])))
        return shot

    def bones(self) -> Array:
        """(n, 2, 3): the ends of each of the human's bones. There are none if the motion has no human."""
        positions, parents = self.motion.human_positions, self.motion.human_parents
        if positions is None or parents is None:
            return np.zeros((0, 2, 3))
        children = np.flatnonzero(parents >= 0)
        return np.stack([positions[self.frame, parents[children]], positions[self.frame, children]], axis=1)

    def _footprints(self) -> list[Array]:
        """The outline of all that a link touches, for each of its contacts with the ground or the terrain."""
        supports = self._report.supports if self._report else []
        return [
            polygon_around(np.vstack([each[link] for each in supports[start:stop]]).round(4))
            for link in self.contacts
            for start, stop in intervals(np.array([link in each for each in supports], bool))
            if stop - start >= SHORTEST_STEP * self.motion.fps
        ]


def _finding(track: Track, frame: int) -> str:
    cause = "" if track.causes is None else track.causes[frame]
    return f"{track.figure.label} {track.text(frame)}" + f" ({cause})" * bool(cause)


def _with_all_joints(motion: Motion, robot: Robot) -> Motion:
    """The motion with the robot's joints, in its order. Those that it lacks stay at zero."""
    names, given = motion.joint_names or robot.joint_names, motion.q.shape[1] - 7
    if given != len(names):
        raise InputError(f"the motion has {given} unnamed joints, and robot {robot.name!r} has {len(names)}")
    if foreign := [name for name in names if name not in robot.joint_names]:
        raise InputError(f"the motion is for another robot: {robot.name!r} has no joint {foreign[0]!r}")
    q = np.tile(robot.configuration(), (len(motion.q), 1))
    q[:, [*range(7), *(7 + robot.joint_index(name) for name in names)]] = motion.q
    return replace(motion, joint_names=robot.joint_names, q=q, commands=None, servo=None)
