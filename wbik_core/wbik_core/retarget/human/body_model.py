"""The skeleton of an SMPL, SMPL-H or SMPL-X body: from the user's model file, or an approximate one."""

import re
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from wbik_core.arrays import Array
from wbik_core.errors import InputError
from wbik_core.files import PathLike
from wbik_core.motion.motion import read_arrays
from wbik_core.retarget.human.clip import SMPL_BODY

BODY = list(SMPL_BODY)
FINGERS = [f"{finger}{joint}" for finger in ("index", "middle", "pinky", "ring", "thumb") for joint in (1, 2, 3)]
HANDS = [f"{side}_{joint}" for side in ("left", "right") for joint in FINGERS]
JOINTS = {
    "smpl": [*BODY, "left_hand", "right_hand"],
    "smplh": BODY + HANDS,
    "smplx": [*BODY, "jaw", "left_eye", "right_eye", *HANDS],
}
FAMILIES = {len(names): family for family, names in JOINTS.items()}
SHAPE_COMPONENTS = 300  # SMPL-X's later ones are facial expressions, as are the last 10 of its first release's 20

# An adult about 1.7 m tall in these models' rest pose, a T with x to the left, y up and z forwards. Each joint of the
# middle and the left side is at this offset from its parent, in centimetres.
_OFFSETS = {
    **{"pelvis": (0, 0, 0), "spine1": (0, 11, -3), "spine2": (0, 13.5, 1), "spine3": (0, 5.5, 2)},
    **{"neck": (0, 20, -4), "head": (0, 10, 4)},
    **{"hip": (6.5, -9, -1), "knee": (4, -38, 0), "ankle": (-2, -40.5, -4), "foot": (3, -6, 12)},
    **{"collar": (7, 11, -3), "shoulder": (10.5, 4, -1), "elbow": (26, -2, -3), "wrist": (25, 1, 0)},
    **{"middle1": (10.5, -1, 0), "thumb1": (4, -2, 2.5)},
}


class Skeleton(NamedTuple):
    names: list[str]
    parents: Array  # (joints,), each before its children
    rest: Array  # (joints, 3) in metres
    shapes: Array  # (joints, 3, components): how each shape parameter moves them
    hand_components: dict[str, Array]  # by side: (components, 45), for poses of the hands that are reduced by PCA
    hand_means: dict[str, Array]  # by side: (45,)


def approximate_skeleton() -> Skeleton:
    """The body's joints, and a knuckle and a thumb on each hand, with average proportions and the pelvis at zero."""
    ends = [(side, end) for side in ("left", "right") for end in ("middle1", "thumb1")]
    parents = SMPL_BODY | {f"{side}_{end}": BODY.index(f"{side}_wrist") for side, end in ends}
    rest = np.zeros((len(parents), 3))
    for index, (name, parent) in enumerate(parents.items()):
        offset = np.multiply(_OFFSETS[name.split("_")[-1]], (-0.01 if name.startswith("right") else 0.01, 0.01, 0.01))
        rest[index] = rest[parent] + offset
    return Skeleton(list(parents), np.array(list(parents.values())), rest, np.zeros((len(rest), 3, 0)), {}, {})


def find_model(location: PathLike, family: str | None, gender: str) -> Path:
    """The file itself, or the one under a folder whose path names the clip's gender and, if it can, its family."""
    if not (folder := Path(location)).is_dir():
        return folder
    words = {
        path: set(re.findall(r"[a-z]+", str(path.relative_to(folder.parent)).lower().replace("-", "").replace("+", "")))
        for path in model_files(folder)
    }
    found = [path for path in words if gender in words[path]]
    found = [path for path in found if family in words[path]] or found
    if len(found) != 1:
        listed = ", ".join(str(path.relative_to(folder)) for path in found[:10]) or "none"
        raise InputError(f"{folder} must have one .npz with {gender!r} in its path, and has {listed}; give the file")
    return found[0]


def model_files(location: PathLike) -> list[Path]:
    """A body model's file, or those that a folder of them may offer."""
    path = Path(location)
    if not path.exists():
        raise InputError(f"there is no body model {path}")
    return sorted(file for file in path.rglob("*") if file.suffix.lower() == ".npz") if path.is_dir() else [path]


def read_skeleton(path: Path) -> Skeleton:
    """A model's joints as a linear function of its shape. No vertex is needed to pose them."""
    if path.suffix.lower() != ".npz":
        raise InputError(f"the body model {path} must be an .npz; a pickle is never read, since it could run code")
    return _read_skeleton(path.resolve(), path.stat().st_mtime_ns if path.exists() else 0)


@lru_cache(maxsize=8)
def _read_skeleton(path: Path, version: int) -> Skeleton:
    arrays = read_arrays(path, skipped=("posedirs", "weights"))
    keys = ("v_template", "shapedirs", "J_regressor", "kintree_table")
    if missing := [key for key in keys if key.lower() not in arrays]:
        raise InputError(f"the body model {path} has no plain array {missing[0]}; pickled objects in it are never read")
    try:
        template, directions, regressor, tree = (arrays[key.lower()].astype(float) for key in keys)
        rest, parents = regressor @ template, np.r_[-1, tree[0, 1:]].astype(int)
        count = 10 if (len(rest), directions.shape[-1]) == (55, 20) else SHAPE_COMPONENTS
        shapes = np.tensordot(regressor, directions[:, :, :count], axes=1)
        if len(rest) not in FAMILIES or rest.shape[1:] != (3,) or shapes.shape[:2] != rest.shape:
            raise ValueError(f"it has joints of shape {rest.shape}, and not 24, 52 or 55 points")
        if parents.shape != (len(rest),) or not ((parents[1:] >= 0) & (parents[1:] < np.arange(1, len(rest)))).all():
            raise ValueError("its kintree_table does not put each joint after its parent")
        if not (np.isfinite(rest).all() and np.isfinite(shapes).all()):
            raise ValueError("it is not finite")
        components, means = (
            {side: arrays[key + side[0]].astype(float) for side in ("left", "right") if key + side[0] in arrays}
            for key in ("hands_components", "hands_mean")
        )
    except (ValueError, IndexError) as error:
        raise InputError(f"{path} is not an SMPL, SMPL-H or SMPL-X model: {error}") from error
    return Skeleton(JOINTS[FAMILIES[len(rest)]], parents, rest, shapes, components, means)
