"""The branches of a six-joint arm in closed form, through EAIK."""

import numpy as np

from wbik_core.arrays import Array
from wbik_core.extras import importing
from wbik_core.kernels.math.kinematics import new_placement, place_all
from wbik_core.kernels.search.chain import Chain


def branches(chain: Chain, goal: Array, seed: Array) -> Array | None:
    """Candidates (n, 6) for the moving joints, or None if the chain or the query has no closed form.

    They ignore the limits, and some may only come near the goal: the caller must check them.
    """
    bodies = chain.tree.bodies
    axes = [index for index in range(1, len(bodies)) if bodies["column"][index] < chain.moving]
    plain = not bodies["slides"][axes].any() and (np.abs(bodies["ratio"][axes]) == 1).all()
    full_pose = len(chain.tips) == 1 and np.isfinite(chain.tips["tolerance"]).all() and not chain.tips["axis"].any()
    if not (len(axes) == chain.moving == 6 and plain and full_pose):
        return None
    with importing("closed-form"):
        from eaik.IK_HP import HPRobot

    # EAIK describes an arm at zero by its axes and the steps between them, all in the root's axes.
    x, at = seed[chain.joints["index"]], new_placement(chain.tree)
    x[:6] = 0.0
    place_all(chain.tree, x, at)
    last = chain.tips[0]
    tip = at.pose[last["body"]] @ np.vstack([last["offset"], (0, 0, 0, 1)])
    points = np.vstack([np.zeros(3), at.pose[axes, :, 3], tip[:, 3]])
    arm = HPRobot(at.screw[axes, 3:], np.diff(points, axis=0))
    if not arm.hasKnownDecomposition():
        return None
    target = goal.copy()
    target[:3, :3] = goal[:3, :3] @ tip[:, :3].T
    angles = np.asarray(arm.IK(target).Q).reshape(-1, 6)[:, np.argsort(bodies["column"][axes])]
    return angles[np.isfinite(angles).all(axis=1)]
