"""The public clips that retargeting is judged on, each with its scene."""

from functools import cache
from typing import Any, NamedTuple

from wbik_core.retarget import Clip, load_clip
from wbik_tests.needs import DATA


class PublicClip(NamedTuple):
    clip: Clip  # without a calibration frame
    folder: str  # "bvh" for upright ones on a flat floor, "floor" or "scenes"
    scene: dict[str, Any]  # arguments of `retarget`


@cache
def public_clips() -> dict[str, PublicClip]:
    """By their files' names. It is empty if the data is absent."""
    result = {}
    for pattern in ("bvh/*.bvh", "floor/*.npz", "scenes/climb_?.npz", "scenes/*_largebox_???.npz"):
        for path in sorted(DATA.glob(pattern)):
            clip, terrain = load_clip(path), path.with_suffix(".obj")
            scene = {"terrain": terrain} if terrain.exists() else {}
            scene |= {} if clip.object_poses is None else {"object_mesh": path.with_name("largebox.obj")}
            result[path.stem] = PublicClip(
                clip.frames(slice(clip.starts_with_calibration(), None)), path.parent.name, scene
            )
    return result
