"""A first path for the optimiser, on the right branch of each limb's inverse kinematics.

A shoulder reaches most directions in two ways, and which is right depends on where the arm goes later. So each limb's
postures are chosen for the whole clip at once, among samples, by dynamic programming.
"""

import numpy as np
from scipy.spatial.transform import Rotation

from wbik_core.arrays import Array
from wbik_core.retarget.reference import PreparedClip
from wbik_core.retarget.robot.humanoid import HumanoidModel, LimbPostures
from wbik_core.transforms import inverse

KEY_RATE = 6.0  # postures are chosen this often a second, and interpolated
CANDIDATES = 80
STRAIN, TRAVEL = 0.02, 0.1  # costs of a squared radian from rest, and between two keys


def initial_path(humanoid: HumanoidModel, reference: PreparedClip, fps: float) -> Array:
    """(frames, nq), with the pelvis at the human's. For an upper body alone, the robot stands at the origin."""
    (pelvis, chest, directions, *_), frames = reference.body, np.arange(len(reference.at))
    path = np.tile(humanoid.rest if reference.contacts else _standing(humanoid), (len(frames), 1))
    keys = np.unique(np.r_[frames[:: max(1, round(fps / KEY_RATE))], frames[-1]])
    for index, postures in humanoid.postures.items():
        if reference.contacts or index >= 2:
            local = directions[keys, index] @ (pelvis if index < 2 else chest)[keys]
            chosen = _cheapest_sequence(postures, local.reshape(-1, 6))
            path[:, postures.columns] = np.column_stack([np.interp(frames, keys, joint) for joint in chosen.T])
    path[:, 7:] = np.clip(path[:, 7:], *humanoid.window)
    if reference.contacts:
        to_base = inverse(humanoid.poses(humanoid.rest[None], [humanoid.pelvis])[0, 0])
        centers = reference.scale * reference.at[:, reference.human.limbs[:2, 0]].mean(axis=1)
        path[:, :3] = centers + pelvis @ to_base[:3, 3]
        path[:, 3:7] = Rotation.from_matrix(pelvis @ to_base[:3, :3]).as_quat()
    return path


def _standing(humanoid: HumanoidModel) -> Array:
    """The default configuration. If the robot has legs, it faces +x with its soles on the ground."""
    q = np.where(np.r_[False, humanoid.free_upper], humanoid.rest, humanoid.robot.configuration())
    q[7:] = np.clip(q[7:], *humanoid.window)
    if humanoid.has_legs:
        q[3:7] = Rotation.from_matrix(humanoid.poses(q[None], [humanoid.pelvis])[0, 0, :3, :3].T).as_quat()
        feet = zip(humanoid.poses(q[None], humanoid.feet)[0], humanoid.soles, strict=True)
        q[2] -= min(foot[2, 3] - sole.depth(foot[2, :3]) for foot, sole in feet)
    return q


def _cheapest_sequence(postures: LimbPostures, directions: Array) -> Array:
    """The samples (keys, joints) with the least sum of direction error, strain and travel (Viterbi's algorithm)."""
    misses, indices = postures.directions.query(directions, CANDIDATES)
    costs, joints = misses**2 + STRAIN * postures.strains[indices], postures.joints[indices]
    total, before = costs[0], np.zeros(indices.shape, int)
    for key in range(1, len(indices)):
        old, new = joints[key - 1], joints[key]
        ways = total + TRAVEL * (np.sum(old**2, axis=1) - 2 * new @ old.T)
        before[key] = ways.argmin(axis=1)
        total = ways.min(axis=1) + TRAVEL * np.sum(new**2, axis=1) + costs[key]
    chosen = [int(total.argmin())]
    for key in range(len(indices) - 1, 0, -1):
        chosen.append(before[key, chosen[-1]])
    return np.asarray(joints[np.arange(len(indices)), chosen[::-1]])
