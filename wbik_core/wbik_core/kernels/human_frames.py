"""The frames of a human's body parts, from its joints' positions `at` (frames, bodies, 3).

Live retargeting asks for one frame at a time, which in NumPy takes longer than the solver does.
"""

import math

from wbik_core.arrays import Array
from wbik_core.kernels._numba.jit import inner, kernel
from wbik_core.kernels.math.rotations import Vec, add, cross, load, scale, store, sub, unit

UP = (0.0, 0.0, 1.0)
NEAR_FLOOR = 0.1  # in leg lengths: from here down, a foot levels its roll


@inner
def _axes(along: Vec, towards: Vec) -> tuple[Vec, Vec, Vec]:
    """Right-handed axes: the first is `along`, and the second is nearest to `towards`. Either may be zero."""
    first = unit(add(along, (1e-11, 1e-11, 1e-11)))
    third = unit(cross(first, add(towards, (1e-9, -2e-9, 3e-9))))
    return first, cross(third, first), third


@inner
def _raised(x: Vec, z: Vec, angle: float) -> tuple[Vec, Vec]:
    """The x and z axes, turned about y so that x rises by `angle`."""
    sine, cosine = math.sin(angle), math.cos(angle)
    return add(scale(cosine, x), scale(sine, z)), sub(scale(cosine, z), scale(sine, x))


@inner
def _store_axes(x: Vec, y: Vec, z: Vec, rotation: Array) -> None:
    for row in range(3):
        store((x[row], y[row], z[row]), rotation[row], 0)


@inner
def _between(joints: Array, start: int, end: int) -> Vec:
    return sub(load(joints[end], 0), load(joints[start], 0))


@kernel
def body_frames(at: Array, limbs: Array, hands: Array, lean: float, rotations: Array, directions: Array) -> None:
    """Fill `rotations` (frames, 4, 3, 3) of the pelvis, chest and hands, and `directions` (frames, 4, 2, 3).

    Args:
        limbs: (4, 3): the joints of the left and right leg, and then of the arms, from the trunk outwards.
        hands: (2, 4): the two joints that each hand lies along, its wrist, and its thumb or -1.
        lean: The radians by which the line from the hips to the shoulders leans forward in an upright human.
    """
    for frame in range(len(at)):
        joints = at[frame]
        trunk = add(_between(joints, limbs[0, 0], limbs[2, 0]), _between(joints, limbs[1, 0], limbs[3, 0]))
        y, z, x = _axes(_between(joints, limbs[1, 0], limbs[0, 0]), trunk)
        x, z = _raised(x, z, lean)
        _store_axes(x, y, z, rotations[frame, 0])
        z, y, back = _axes(trunk, _between(joints, limbs[3, 0], limbs[2, 0]))
        x, z = _raised(scale(-1.0, back), z, lean)
        _store_axes(x, y, z, rotations[frame, 1])
        for side in range(2):
            start, end, wrist, thumb = hands[side]
            x, z, right = _axes(_between(joints, start, end), UP if thumb < 0 else _between(joints, wrist, thumb))
            _store_axes(x, scale(-1.0, right), z, rotations[frame, 2 + side])
        for limb in range(4):
            for part in range(2):
                store(
                    unit(_between(joints, limbs[limb, part], limbs[limb, part + 1])), directions[frame, limb, part], 0
                )


@kernel
def foot_angles(
    at: Array, soles: Array, flat: Array, pelvis: Array, directions: Array, heights: Array, angles: Array
) -> None:
    """Fill `angles` (frames, 2, 3) with each foot's yaw, pitch and roll.

    A foot lies along the line to its toe. It has the shin's roll in the air, and none near the floor.

    Args:
        soles: (2, 2): each foot's heel and toe, which are the same body if it has no toe.
        flat: (2,): the radians by which that line points down in a flat foot.
        pelvis: (frames, 3, 3).
        directions: From `body_frames`.
        heights: (frames, 2) of the soles above the floor, in leg lengths.
    """
    for frame in range(len(at)):
        across = pelvis[frame, 0, 1], pelvis[frame, 1, 1], pelvis[frame, 2, 1]
        for side in range(2):
            heel, toe = soles[side]
            nearness = min(max(1.0 - heights[frame, side] / NEAR_FLOOR, 0.0), 1.0)
            upward = sub(scale(nearness, UP), scale(1.1 - nearness, load(directions[frame, side, 1], 0)))
            forward = cross(across, upward) if heel == toe else unit(_between(at[frame], heel, toe))
            # When the toe points straight down its own heading is noise, and the pelvis's takes over.
            steep = min(max(2.5 * abs(forward[2]) - 1.5, 0.0), 1.0)
            x, y, z = _axes(forward, add(scale(1.0 - steep, unit(cross(upward, forward))), scale(steep, across)))
            x, _ = _raised(x, z, 0.0 if heel == toe else flat[side])
            # The heading is that of the foot's left axis, which stays level however far the foot pitches.
            yaw = math.atan2(-y[0], y[1])
            pitch = math.atan2(-x[2], x[0] * math.cos(yaw) + x[1] * math.sin(yaw))
            store((yaw, pitch, math.asin(min(max(y[2], -1.0), 1.0))), angles[frame, side], 0)
