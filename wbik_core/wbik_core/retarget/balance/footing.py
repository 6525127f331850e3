"""Where the feet of a balanced motion are planted, and the support polygon that its contacts give."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import distance_transform_edt
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

from wbik_core.arrays import Array
from wbik_core.control.playback.reference import ANKLE_PULL
from wbik_core.motion.contacts import Contact, intervals
from wbik_core.retarget.robot.humanoid import HumanoidModel, LinkFrame
from wbik_core.retarget.robot.sole import Sole

FLAT = 0.35  # radians: a foot that never comes this near to flat, as in kneeling, is left as it is
LEAST_STEP, LEAST_RISE = 0.05, 0.08  # in leg lengths: a foot that moves less and rises less has not stepped
LIFT, LIFT_SPEED = 0.06, 0.15  # the least height of a step in leg lengths, and in metres for each second that it takes
TRANSFER = 0.5  # seconds in which the weight moves off a link before it lifts, and back after it lands
TOUCHING = 0.005  # metres above a patch's lowest point
_SQUARE = 1e-3 * np.array([(1, 1, 0), (1, -1, 0), (-1, 1, 0), (-1, -1, 0)])  # gives a point or a line an area


class SupportSchedule:
    """The poses that a motion's feet and other touching links must keep, and what they support.

    Position servos cannot balance on a heel or a toe, or pivot a loaded sole. So a foot has one flat pose for each
    stance, and its swing is bent to join those.

    Attributes:
        frames: The feet, then the other links that touch.
        poses: (count, frames, 4, 4): the pose of each, in each frame of the motion.
        held, carrying: (count, frames): whether it must have that pose, and whether it carries weight.
        normals: (count, frames, 3): of the surface that carries it.
        patches: For each frame of the motion, the points (n, 3) in the world of each of `frames` that carries weight.
    """

    def __init__(self, humanoid: HumanoidModel, q: Array, contacts: Sequence[Contact], fps: float) -> None:
        robot, feet = humanoid.robot, [humanoid.robot.frame(foot.link).body for foot in humanoid.feet]
        others = [link for link in dict.fromkeys(each.link for each in contacts) if robot.frame(link).body not in feet]
        self.frames = [*humanoid.feet, *(LinkFrame(link, np.eye(4)) for link in others)]
        self.poses, self._fps, self._leg = humanoid.poses(q, self.frames), fps, humanoid.leg_length
        self.held, self.carrying = np.zeros((2, len(q), len(self.frames)), bool)
        self.held[:, : len(feet)] = True
        self.patches: list[dict[int, Array]] = [{} for _ in q]
        self.normals = np.zeros((len(q), len(self.frames), 3))
        for contact in contacts:
            body, span = robot.frame(contact.link).body, slice(contact.start, contact.stop)
            column = feet.index(body) if body in feet else len(feet) + others.index(contact.link)
            self.held[span, column] = True
            if contact.surface != "object":
                self.carrying[span, column], self.normals[span, column] = True, contact.normal
                if body not in feet:
                    self._add_patch(column, range(contact.start, contact.stop), contact.patch)
        for column, sole in enumerate(humanoid.soles):
            self._plant(column, sole)

    def edges(self, share: float = 1.0) -> tuple[Array, Array]:
        """The support polygons' edges: each one's frame (n,), and its line (n, 6).

        A line's product with a wrench of the ground, force first, is the wrench's moment about that edge. It is
        positive while the ZMP is inside. Each polygon is scaled by `share` about the point that servos hold best:
        a little ahead of the ankles, between them, and under one as the other foot lifts.
        """
        lasting = [distance_transform_edt(each) if not each.all() else np.inf * each for each in self.carrying.T]
        loads = np.minimum(np.transpose(lasting) / (TRANSFER * self._fps), 1.0)
        frames, lines = [np.zeros(0, int)], [np.zeros((0, 6))]
        for frame in np.flatnonzero(loads.any(axis=1)):
            points = np.vstack(list(self.patches[frame].values()))
            anchors = np.array([patch.mean(axis=0) for patch in self.patches[frame].values()])
            for anchor, column in zip(anchors, self.patches[frame], strict=True):
                anchor[:2] += ANKLE_PULL * (column < 2) * (self.poses[frame, column, :2, 3] - anchor[:2])
            center = np.average(anchors, axis=0, weights=loads[frame, list(self.patches[frame])])
            points = (center + share * (points - center)[:, None] + _SQUARE).reshape(-1, 3)
            corners = points[ConvexHull(points[:, :2]).vertices]
            sides = np.roll(corners, -1, axis=0) - corners
            sides /= np.linalg.norm(sides, axis=1, keepdims=True)
            frames.append(np.full(len(sides), frame))
            lines.append(np.hstack([np.cross(corners, sides), sides]))
        return np.concatenate(frames), np.vstack(lines)

    def _add_patch(self, column: int, frames: range, patch: Array) -> None:
        for frame in frames:
            points = _placed(self.poses[frame, column], patch)
            heights = points @ self.normals[frame, column]
            self.patches[frame][column] = points[heights < heights.min() + TOUCHING]

    def _plant(self, column: int, sole: Sole) -> None:
        poses, down, normals = self.poses[:, column], self.carrying[:, column], self.normals[:, column]
        lifts = np.zeros(len(down))
        for start, stop in intervals(~down):
            if start and stop < len(down):
                moves = np.linalg.norm(poses[start - 1 : stop + 1, :3, 3] - poses[start - 1, :3, 3], axis=1) / self._leg
                down[start:stop] = moves[-1] < LEAST_STEP and moves.max() < LEAST_RISE
                height = min(LIFT * self._leg, LIFT_SPEED * (stop - start + 1) / self._fps)
                lifts[start:stop] = height * np.sin(np.linspace(0, np.pi, stop - start + 2)[1:-1]) ** 2
        planted = poses.copy()
        for start, stop in intervals(down):
            normals[start:stop] = normal = normals[start:stop].sum(axis=0) / np.linalg.norm(normals[start:stop].sum(0))
            if (pose := _flat_pose(poses[start:stop], sole.points, normal)) is None:
                self._add_patch(column, range(start, stop), sole.points)
            else:
                planted[start:stop] = pose
                for patches in self.patches[start:stop]:
                    patches[column] = _placed(pose, sole.corners)
        if down.any():
            self.poses[:, column] = _joined(poses, planted, down, lifts, sole.points)


def _placed(pose: Array, points: Array) -> Array:
    return np.asarray(points @ pose[:3, :3].T + pose[:3, 3])


def _flat_pose(poses: Array, hull: Array, normal: Array) -> Array | None:
    """The mean of a foot's poses (n, 4, 4) in a stance, each rolled flat about its lowest point; None if too steep."""
    axes, cosines = np.cross(poses[:, :3, 2], normal), poses[:, :3, 2] @ normal
    tilts = np.arctan2(np.linalg.norm(axes, axis=1), cosines)
    if tilts.min() > FLAT:
        return None
    weights = np.exp(-(tilts - tilts.min()) / 0.05)
    turns = Rotation.from_rotvec(axes * (tilts / np.maximum(np.sin(tilts), 1e-9))[:, None])
    arms = np.einsum("nij,nj->ni", poses[:, :3, :3], hull[np.argmin(normal @ poses[:, :3, :3] @ hull.T, axis=1)])
    pose, pivots = np.eye(4), poses[:, :3, 3] + arms
    pose[:3, :3] = (turns * Rotation.from_matrix(poses[:, :3, :3])).mean(weights).as_matrix()
    pose[:3, 3] = np.average(pivots - turns.apply(arms), axis=0, weights=weights)
    pose[:3, 3] += normal * (np.average(pivots @ normal, weights=weights) - (_placed(pose, hull) @ normal).min())
    return pose


def _joined(poses: Array, planted: Array, down: Array, lifts: Array, hull: Array) -> Array:
    """A foot's poses (n, 4, 4), `planted` while it is `down`. In a swing, one stance's change fades into the next's.

    There the foot's lowest point keeps its height, or rises to `lifts` above the line between the stances.
    """
    frames, known, original = np.arange(len(poses)), np.flatnonzero(down), Rotation.from_matrix(poses[:, :3, :3])
    turns = (Rotation.from_matrix(planted[:, :3, :3]) * original.inv()).as_rotvec()
    changes = np.hstack([planted[:, :3, 3] - poses[:, :3, 3], turns])[known]
    place = np.interp(frames, known, np.arange(len(known)))
    before, share = place.astype(int), (place % 1)[:, None]
    share = share**2 * (3 - 2 * share)
    change = (1 - share) * changes[before] + share * changes[np.minimum(before + 1, len(known) - 1)]
    result = poses.copy()
    result[:, :3, :3] = (Rotation.from_rotvec(change[:, 3:]) * original).as_matrix()
    result[:, :3, 3] += change[:, :3]
    was, now = ((each[:, 2, :3] @ hull.T).min(axis=1) + each[:, 2, 3] for each in (poses, result))
    wanted = np.where(lifts > 0, np.maximum(was, np.interp(frames, known, now[known]) + lifts), was)
    result[~down, 2, 3] += (wanted - now)[~down]
    return result
