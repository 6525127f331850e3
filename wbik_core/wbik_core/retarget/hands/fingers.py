"""Set up the least-squares problem of a hand with fingers."""

from itertools import combinations

import numpy as np

from wbik_core.arrays import Array
from wbik_core.errors import InputError
from wbik_core.kernels import fingers as kernel
from wbik_core.kernels import kinematics
from wbik_core.retarget.hands.anatomy import Finger, HandAnatomy, Palm, find_palm, own_part
from wbik_core.retarget.parts import length, unit

SHAPE_WEIGHT = 0.02  # of a finger's last joint, where its tip has 1: it settles how a finger with spare joints curls
SPREAD_WEIGHT = 0.03  # in finger lengths squared for a radian squared: fingers that turn sideways get hooked
HUMAN_JOINTS = 0.0, 0.47, 0.76, 1.0  # along a human finger, in its length
CLEARANCE = 1e-3  # metres between the links of two fingers
THICKNESS = 0.08  # the radius of a finger that has no geometry, in its length


class FingerFit:
    """Matches fingertips, closes pinches and keeps fingers apart; see `kernels.search.fingers`.

    Attributes:
        q, bounds: The kernel's own arrays.
    """

    def __init__(self, hand: HandAnatomy) -> None:
        self.palm = palm = find_palm(hand)
        tree, nv, count = hand.robot.tree, hand.robot.nv, len(palm.fingers)
        bones = [length(np.diff(own_part(hand, finger), axis=0)) for finger in palm.fingers]
        size = float(np.mean([each.sum() for each in bones[1:]]))
        points = [(each.bodies[-1], each.tip, 4 * index + 4, 0.0) for index, each in enumerate(palm.fingers)]
        vertices, hulls, pairs = _contact_tables(hand, size)
        pair_of = {frozenset(bodies): index for index, bodies in enumerate(hulls["body"][pairs["hulls"]].tolist())}
        vectors = [(index, -1, 1.0, 0.0, -1, 0.0) for index in range(count)]
        for index in range(1, count):
            vectors.append((index, 0, 0.0, 0.0, pair_of.get(frozenset((points[0][0], points[index][0])), -1), 0.0))
        for index, finger in enumerate(palm.fingers):
            place = float(np.interp(1 - bones[index][-1] / bones[index].sum(), HUMAN_JOINTS, range(4)))
            vectors.append((len(points), -1, SHAPE_WEIGHT, 0.0, -1, 0.0))
            points.append((finger.bodies[-1], np.zeros(3), 4 * index + 1 + int(place), place % 1))
        self.q, self.bounds = hand.rest.copy(), hand.bounds()
        problem = kernel.FingerProblem(
            tree,
            kinematics.new_placement(tree),
            palm.frame.copy(),
            np.array([size, count - 1, 1.0 if palm.side == "left" else -1.0]),
            np.array(points, kernel.POINT),
            np.array(vectors, kernel.VECTOR),
            vertices,
            hulls,
            pairs,
            self.bounds,
            np.array([hand.rest, SPREAD_WEIGHT * size**2 * _spreads(hand, palm)]),
            self.q,
            np.zeros((2 * nv + kernel.MAX_CONTACTS, nv + 2)),
            np.zeros((nv + 1, nv)),
            np.zeros((nv, nv)),
            np.zeros((6, nv)),
        )
        self._handle = kernel.finger_handle(problem)
        kernel.measure_pairs(self._handle)
        # Links that are nearer at rest may stay so, and those whose hulls overlap there are not watched.
        pairs["margin"] = np.where(pairs["distance"] > 0, np.minimum(pairs["distance"], CLEARANCE), -np.inf)

    def fit(self, keypoints: Array) -> None:
        if not kernel.fit_fingers(self._handle, keypoints):
            raise InputError("the keypoints are no hand: the fingers have no length, or the palm no width")


def _spreads(hand: HandAnatomy, palm: Palm) -> Array:
    """(joints,): whether each turns a finger, other than the thumb, without bending it."""
    bodies, screws = hand.robot.tree.bodies, hand.robot.placement(hand.rest).screw
    own = [body for finger in palm.fingers[1:] for body in finger.bodies if not bodies["slides"][body]]
    bending = [body for body in own if abs(unit(screws[body, 3:]) @ palm.frame[:, 1]) > np.sqrt(0.5)]
    return np.isin(np.arange(hand.robot.nv), np.setdiff1d(bodies["column"][own], bodies["column"][bending]))


def _contact_tables(hand: HandAnatomy, size: float) -> tuple[Array, Array, Array]:
    """The vertices, the hulls and the pairs of `FingerProblem`: each link against those of the other fingers."""
    clouds = {body: own for finger in hand.fingers for body, own in _finger_hulls(hand, finger, size).items()}
    hulls, start = [], 0
    for body, cloud in clouds.items():
        center = (cloud.min(axis=0) + cloud.max(axis=0)) / 2
        hulls.append((body, start, start := start + len(cloud), center, length(cloud - center).max()))
    pairs = [
        ((i, j), CLEARANCE, 0.0, (0.0, 0.0, 1.0))
        for (i, one), (j, other) in combinations(enumerate(clouds), 2)
        if not any(one in finger.bodies and other in finger.bodies for finger in hand.fingers)
    ]
    return np.vstack(list(clouds.values())), np.array(hulls, kernel.HULL), np.array(pairs, kernel.PAIR)


def _finger_hulls(hand: HandAnatomy, finger: Finger, size: float) -> dict[int, Array]:
    if own := {body: hand.hulls[body] for body in finger.bodies if body in hand.hulls}:
        return own
    ends = [*hand.robot.tree.bodies["origin"][finger.bodies[1:], :, 3], finger.tip]
    ball = THICKNESS * size * unit(np.mgrid[-1:2, -1:2, -1:2].reshape(3, -1).T.astype(float))
    return {body: np.vstack([ball, ball + end]) for body, end in zip(finger.bodies, ends, strict=True)}
