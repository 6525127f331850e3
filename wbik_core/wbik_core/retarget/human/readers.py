"""Read a clip from a file of any supported format."""

from pathlib import Path

from wbik_core.errors import InputError
from wbik_core.files import PathLike
from wbik_core.motion.motion import read_text
from wbik_core.retarget.human.bvh import parse_bvh
from wbik_core.retarget.human.clip import Clip, read_positions

CLIP_SUFFIXES = (".bvh", ".npz")


def load_clip(path: PathLike, *, fps: float | None = None) -> Clip:
    """Read a BVH file, or an NPZ of positions. `fps` overrides the rate that the file gives."""
    suffix = Path(path).suffix.lower()
    if suffix not in CLIP_SUFFIXES:
        raise InputError(f"{path}: a clip is a .bvh file, or an .npz of positions")
    text = read_text(path) if suffix == ".bvh" else None
    try:
        return read_positions(path, fps) if text is None else parse_bvh(text, fps)
    except InputError as error:
        raise InputError(str(error) if str(path) in str(error) else f"{path}: {error}") from error
