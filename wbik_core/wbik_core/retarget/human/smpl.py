"""Turn the pose parameters of SMPL, SMPL-H or SMPL-X, as in AMASS, into joint positions."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from wbik_core.arrays import Array
from wbik_core.errors import InputError
from wbik_core.files import PathLike
from wbik_core.retarget.human.body_model import (
    BODY,
    FAMILIES,
    HANDS,
    JOINTS,
    Skeleton,
    approximate_skeleton,
    find_model,
    read_skeleton,
)
from wbik_core.retarget.human.clip import LARGEST, MAX_FRAMES, Clip, first_of, frame_rate

WHOLE, BODY_ONLY = ("poses", "pose", "pose_aa", "full_pose", "fullpose", "smpl_poses"), ("pose_body", "body_pose")
ROOT = ("root_orient", "global_orient", "global_orientation")
TRANSLATION = ("trans", "transl", "translation", "smpl_trans")
FACE = {"jaw_pose": "jaw", "pose_jaw": "jaw", "leye_pose": "left_eye", "reye_pose": "right_eye"}
APPROXIMATE = "no body model was given, so the skeleton is an average adult's, and the joints are approximate"


def has_pose_parameters(arrays: Mapping[str, Array]) -> bool:
    return first_of(arrays, *WHOLE, *BODY_ONLY) is not None


def read_pose_parameters(arrays: Mapping[str, Array], fps: float | None, body_model: PathLike | None) -> Clip:
    """The clip of an NPZ's arrays. The joints are the body model's own; without one, they are approximate."""
    rotations, family = _joint_rotations(arrays)
    count, notes = len(rotations["pelvis"]), []
    if body_model is None:
        skeleton, notes = approximate_skeleton(), [APPROXIMATE]
    else:
        gender = np.ravel(arrays.get("gender", "neutral")).astype(str)[:1].tolist() or ["neutral"]
        path = find_model(body_model, family, gender[0].lower().removeprefix("b'").strip("' "))
        skeleton = read_skeleton(path)
        if family and (own := FAMILIES[len(skeleton.names)]) != family:
            notes.append(f"the poses are {family}'s and the body model is {own}, so the joints are approximate")
    rotations |= _hand_rotations(arrays, skeleton, count)
    rest = np.broadcast_to(_shaped(arrays, skeleton, count, notes), (count, len(skeleton.names), 3))
    if (translation := first_of(arrays, *TRANSLATION)) is None:
        notes.append("the clip has no `trans`, so its pelvis stays in one place")
    positions, world = np.empty(rest.shape), np.empty((*rest.shape, 3))
    for index, (name, parent) in enumerate(zip(skeleton.names, skeleton.parents, strict=True)):
        local = rotations.get(name, np.eye(3))
        if parent < 0:  # the body turns about its pelvis, and not about the origin
            shift = 0.0 if translation is None else _table(translation, "the translation", count, (3,))
            positions[:, index], world[:, index] = rest[:, index] + shift, local
        else:
            bones = np.einsum("tij,tj->ti", world[:, parent], rest[:, index] - rest[:, parent])
            positions[:, index], world[:, index] = positions[:, parent] + bones, world[:, parent] @ local
    poses = arrays.get("object_poses")
    return Clip(positions, frame_rate(arrays, fps), list(skeleton.names), skeleton.parents, world, poses, notes)


def _joint_rotations(arrays: Mapping[str, Array]) -> tuple[dict[str, Array], str | None]:
    """Each joint's rotations (frames, 3, 3) in its parent, and the family of models, if the count of joints tells."""
    if (whole := first_of(arrays, *WHOLE)) is not None:
        rotations = _rotations(whole, "the poses")
    elif (root := first_of(arrays, *ROOT)) is None:
        raise InputError("the body's pose has no `root_orient` or `global_orient` beside it")
    else:
        body = _rotations(first_of(arrays, *BODY_ONLY), "the body's pose")
        rotations = np.concatenate([_rotations(root, "the root's orientation", len(body), 1), body], axis=1)
    family = FAMILIES.get(rotations.shape[1])
    if family is None and rotations.shape[1] != len(BODY):
        raise InputError(f"the poses are of {rotations.shape[1]} joints; SMPL has 24, SMPL-H 52, SMPL-X 55, a body 22")
    named = dict(zip(JOINTS[family] if family else BODY, rotations.swapaxes(0, 1), strict=True))
    for key, joint in FACE.items():
        if key in arrays and joint not in named:
            named[joint], family = _rotations(arrays[key], key, len(rotations), 1)[:, 0], family or "smplx"
    return named, family


def _hand_rotations(arrays: Mapping[str, Array], skeleton: Skeleton, count: int) -> dict[str, Array]:
    """Those of the fingers, if they are apart from the body's. A pose of fewer than 45 numbers is reduced by PCA."""
    if first_of(arrays, *WHOLE) is not None:
        return {}
    if "pose_hand" in arrays:
        return dict(zip(HANDS, _rotations(arrays["pose_hand"], "pose_hand", count, 30).swapaxes(0, 1), strict=True))
    result: dict[str, Array] = {}
    for side, names in (("left", HANDS[:15]), ("right", HANDS[15:])):
        if (pose := arrays.get(key := f"{side}_hand_pose")) is None:
            continue
        if pose.ndim == 2 and pose.shape[1] < 45:
            components, mean = (each.get(side, np.zeros(0)) for each in (skeleton.hand_components, skeleton.hand_means))
            if components.shape != (45, 45) or mean.shape != (45,):
                continue
            pose = _table(pose, key, count, pose.shape[1:]) @ components[: pose.shape[1]] + mean
        result |= dict(zip(names, _rotations(pose, key, count, 15).swapaxes(0, 1), strict=True))
    return result


def _shaped(arrays: Mapping[str, Array], skeleton: Skeleton, count: int, notes: list[str]) -> Array:
    """The joints at rest, (1 or frames, joints, 3), for the clip's shape parameters."""
    betas, known = first_of(arrays, "betas", "beta", "shape"), skeleton.shapes.shape[2]
    if betas is None or not betas.size or not known:
        return skeleton.rest[None]
    betas = np.atleast_2d(betas)
    betas = _table(betas, "betas", 1 if len(betas) == 1 else count, betas.shape[-1:])
    if betas[:, known:].any():
        notes.append(f"the body model has {known} of the clip's {betas.shape[1]} betas, so the joints are approximate")
    return np.asarray(skeleton.rest + np.moveaxis(skeleton.shapes[..., : betas.shape[1]] @ betas[:, :known].T, 2, 0))


def _rotations(values: Any, what: str, count: int | None = None, joints: int | None = None) -> Array:
    """(frames, joints, 3, 3) from rotation vectors or matrices, with the frames along the first axis."""
    if values.ndim < 2 or not 0 < len(values) <= MAX_FRAMES or not values.size or values[0].size % 3:
        raise InputError(f"{what} must be 1 to {MAX_FRAMES} frames of rotation vectors, not of shape {values.shape}")
    as_matrices = values.shape[1:][-2:] == (3, 3)
    shape = (joints or values[0].size // (9 if as_matrices else 3), *([3, 3] if as_matrices else [3]))
    table = _table(values, what, count or len(values), shape)
    if not as_matrices:
        return np.asarray(Rotation.from_rotvec(table.reshape(-1, 3)).as_matrix().reshape(*table.shape, 3))
    if np.abs(table @ table.swapaxes(2, 3) - np.eye(3)).max() > 0.01:
        raise InputError(f"{what} are not rotation matrices")
    return table


def _table(values: Array, what: str, count: int, shape: tuple[int, ...]) -> Array:
    """The values as finite numbers of shape (count, *shape)."""
    if values.dtype.kind not in "fiu" or values.shape[:1] != (count,) or values.size != count * np.prod(shape):
        raise InputError(f"{what} must be numbers of shape {(count, *shape)}, not {values.dtype} of {values.shape}")
    table = values.astype(float).reshape(count, *shape)
    if not (good := (np.abs(table) < LARGEST).reshape(count, -1).all(axis=1)).all():
        raise InputError(f"{what} must be finite, and frame {np.argmin(good)} is not")
    return table
