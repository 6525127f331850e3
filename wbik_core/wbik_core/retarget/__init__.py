"""Retarget human motion to a humanoid."""

from wbik_core.retarget.clip import Clip
from wbik_core.retarget.dataset import Outcome, retarget_folder
from wbik_core.retarget.live import LiveRetargeter
from wbik_core.retarget.mapping import Mapping
from wbik_core.retarget.motion import Motion, load_motion
from wbik_core.retarget.offline import Result, load_clip, retarget
from wbik_core.retarget.outputs import save_motion
from wbik_core.retarget.quality import Quality

__all__ = [
    "Clip",
    "LiveRetargeter",
    "Mapping",
    "Motion",
    "Outcome",
    "Quality",
    "Result",
    "load_clip",
    "load_motion",
    "retarget",
    "retarget_folder",
    "save_motion",
]
