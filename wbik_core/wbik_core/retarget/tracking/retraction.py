"""Pull a limb out of a self-collision that Gauss-Newton steps cannot leave.

Where a human's limbs are thinner than the robot's, one link can pass through another between two frames, or be pushed
to opposite sides by its capsules. From a posture that is clear, short steps take the limb around instead.
"""

import numpy as np
from scipy.ndimage import distance_transform_edt

from wbik_core.arrays import Array
from wbik_core.retarget.robot.humanoid import HumanoidModel
from wbik_core.solver.trajectory import path_kinematics

TRAPPED = 0.003  # metres inside the margin
HOLD_TIME, BLEND_TIME = 0.07, 0.3  # seconds
SHARES = (0.25, 0.5, 0.75, 1.0)  # of the way to the spread posture


def retract_limbs(
    humanoid: HumanoidModel, path: Array, failing: Array, touching: Array | None, movable: Array, fps: float
) -> tuple[Array, Array]:
    """The path with its trapped limbs spread until they are clear, and which frames have changed.

    Args:
        failing, movable: (frames,): those to examine, and those that may change.
        touching: (frames, regions), or None if the legs are held. A limb whose end touches the scene stays.
    """
    path, changed = path.copy(), np.zeros(len(path), bool)
    for index in (2, 3, 0, 1)[: 2 if touching is None else 4]:
        free = failing if touching is None else failing & ~touching[:, index]
        frames, columns = np.flatnonzero(free), humanoid.postures[index].columns
        trapped = frames[_depths(humanoid, path[frames], index) > TRAPPED]
        if not len(trapped):
            continue
        apart = distance_transform_edt(~np.isin(np.arange(len(path)), trapped)) / fps
        blend = (1 + np.cos(np.pi * np.clip((apart - HOLD_TIME) / BLEND_TIME, 0.0, 1.0))) / 2 * movable
        start = path[:, columns]
        for share in SHARES:
            path[:, columns] = start + share * blend[:, None] * (humanoid.spread[columns] - start)
            if _depths(humanoid, path[blend > 0.5], index).max(initial=0.0) < TRAPPED:
                break
        changed |= blend > 0
    return path, changed


def _depths(humanoid: HumanoidModel, path: Array, index: int) -> Array:
    """(frames,): how far one limb, from its upper segment on, is inside a margin."""
    depths, robot = np.zeros(len(path)), humanoid.robot
    if humanoid.self_proximity and len(path):
        bodies = [robot.frame(link).body for link in humanoid.limbs[index].links]
        hits = humanoid.self_proximity.near(path_kinematics(robot, path).poses, 0.0)
        hits = hits[np.isin(hits["first"], bodies) | np.isin(hits["second"], bodies)]
        np.maximum.at(depths, hits["frame"], -hits["distance"])
    return depths
