"""Read a clip from a file of any supported format."""

from pathlib import Path

from wbik_core.errors import InputError
from wbik_core.files import PathLike
from wbik_core.motion.motion import read_arrays, read_file, read_text
from wbik_core.retarget.human.bvh import parse_bvh
from wbik_core.retarget.human.clip import POSITIONS, Clip, first_of, read_positions
from wbik_core.retarget.human.fbx import parse_fbx
from wbik_core.retarget.human.smpl import has_pose_parameters, read_pose_parameters

CLIP_SUFFIXES = (".bvh", ".fbx", ".npz")
NOT_CLIPS = ("shape.npz", "*_stagei.npz")  # in AMASS, a subject's shape lies beside their clips


def load_clip(path: PathLike, *, fps: float | None = None, body_model: PathLike | None = None) -> Clip:
    """Read a BVH or FBX file, or an NPZ of joint positions or of SMPL, SMPL-H or SMPL-X pose parameters.

    Args:
        fps: Overrides the rate that the file gives.
        body_model: For pose parameters: the model's .npz, or a folder that has one for each gender. Without it the
            skeleton is approximate, and the clip's `notes` say so.
    """
    suffix = Path(path).suffix.lower()
    if suffix not in CLIP_SUFFIXES:
        raise InputError(f"{path}: a clip is a .bvh or .fbx file, or an .npz of positions or of SMPL's parameters")
    if body_model is not None and not Path(body_model).exists():
        raise InputError(f"there is no body model {body_model}")
    try:
        if suffix != ".npz":
            return parse_bvh(read_text(path), fps) if suffix == ".bvh" else parse_fbx(read_file(path), fps)
        arrays = read_arrays(path)
        if has_pose_parameters(arrays) and (body_model is not None or first_of(arrays, *POSITIONS) is None):
            return read_pose_parameters(arrays, fps, body_model)
        return read_positions(arrays, fps)
    except InputError as error:
        raise InputError(str(error) if str(path) in str(error) else f"{path}: {error}") from error
