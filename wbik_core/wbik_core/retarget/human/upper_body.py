"""Make a whole body of an upper one, by adding legs that stand still under it."""

from dataclasses import replace

import numpy as np

from wbik_core.arrays import Array
from wbik_core.errors import UnknownNameError
from wbik_core.retarget.human.clip import Clip
from wbik_core.retarget.human.floor import axis_vector
from wbik_core.retarget.mapping import AXES, Mapping
from wbik_core.retarget.parts import ARM, LEG, LEG_PER_ARM, SIDES, cross, length, unit

LEG_PARTS = [f"{side}_{part}" for side in SIDES for part in (*LEG, "foot")]
_LEG = np.array([(0.0, 0.1, 0.0), (0.0, 0.1, -0.5), (0.0, 0.1, -1.0), (0.16, 0.1, -1.07)])  # hip to toe, in legs


def with_standing_legs(clip: Clip, parts: dict[str, str], given: Mapping) -> tuple[Clip, Mapping]:
    """The clip as seen from its hips, with straight legs as its last bodies; and a mapping that names them.

    The hips' position and heading are taken out of every frame. A clip without hips keeps its turns, about the
    shoulders' mean heading, and leans over its root if that is well under the shoulders.
    """
    for name in parts.values():
        if name not in clip.names:
            raise UnknownNameError("body", name, clip.names)
    at = {part: clip.positions[:, clip.names.index(name)] for part, name in parts.items()}
    arms = np.array([[at[f"{side}_{part}"] for part in ARM] for side in SIDES])
    leg = LEG_PER_ARM * float(np.median(length(np.diff(arms, axis=1)).sum(axis=1)))
    neck, has_hips = arms[:, 0].mean(axis=0), "left_hip" in at and "right_hip" in at
    seat = (at["left_hip"] + at["right_hip"]) / 2 if has_hips else _root(clip)
    has_trunk = seat is not None and 0.3 * leg < np.median(length(neck - seat)) < leg
    rise = neck - seat if has_trunk else at["head"] - neck if "head" in at else neck - arms[:, 1].mean(axis=0)
    axis = given.up or max(AXES, key=lambda name: float(rise.mean(axis=0) @ axis_vector(name)))
    up = axis_vector(axis)
    seat = seat if has_trunk else neck - 0.6 * leg * up
    assert seat is not None

    def level_frames(left: Array) -> Array:
        ahead = unit(cross(left, up))
        return np.stack([ahead, cross(up, ahead), np.broadcast_to(up, ahead.shape)], axis=-1)

    across = at["left_hip"] - at["right_hip"] if has_hips else (arms[0, 0] - arms[1, 0]).mean(axis=0)[None]
    steady = np.roll(np.eye(3), -1 - AXES.index(axis) % 3, axis=1) * [1.0, up.sum(), up.sum()]
    turns = steady @ level_frames(across).swapaxes(1, 2)
    legs = leg * np.vstack([_LEG, _LEG * (1, -1, 1)]) @ steady.T
    positions = (clip.positions - seat[:, None]) @ turns.swapaxes(1, 2)
    positions = np.hstack([positions, np.tile(legs, (len(positions), 1, 1))])
    rotations = clip.rotations
    if rotations is not None:
        rotations = np.hstack([turns[:, None] @ rotations, np.tile(np.eye(3), (len(positions), len(legs), 1, 1))])
    names = {part: f"standing {part}" for part in LEG_PARTS}
    whole = Clip(positions, clip.fps, [*clip.names, *names.values()], np.r_[clip.parents, [-1] * len(legs)], rotations)
    return whole, replace(given, human=given.human | parts | names, up=axis)


def _root(clip: Clip) -> Array | None:
    """The positions of the body from which most others hang, or of the first that is named as the hips are."""
    named = [index for index, name in enumerate(clip.names) if name.lower().endswith(("hips", "pelvis", "waist"))]
    roots = named or [int(index) for index in np.flatnonzero(clip.parents < 0) if index in clip.parents]
    return clip.positions[:, roots[0]] if roots else None
