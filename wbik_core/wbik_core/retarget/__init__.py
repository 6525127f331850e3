"""Retarget human motion to a humanoid."""

from wbik_core.motion.exports import save_motion
from wbik_core.motion.motion import Motion, load_motion
from wbik_core.retarget.balance.settings import Balance
from wbik_core.retarget.dataset import Outcome, retarget_folder
from wbik_core.retarget.hands.retargeter import HandRetargeter
from wbik_core.retarget.human.clip import Clip
from wbik_core.retarget.human.readers import load_clip
from wbik_core.retarget.live.retargeter import LiveRetargeter
from wbik_core.retarget.mapping import Mapping
from wbik_core.retarget.offline import Result, retarget
from wbik_core.retarget.quality import Quality
from wbik_core.retarget.teleop.clip_tracker import ClipTracker
from wbik_core.retarget.teleop.headset import HeadsetTeleoperator
from wbik_core.retarget.teleop.recording import Reading, TrackerRecorder, load_recording, replay

__all__ = [
    "Balance",
    "Clip",
    "ClipTracker",
    "HandRetargeter",
    "HeadsetTeleoperator",
    "LiveRetargeter",
    "Mapping",
    "Motion",
    "Outcome",
    "Quality",
    "Reading",
    "Result",
    "TrackerRecorder",
    "load_clip",
    "load_motion",
    "load_recording",
    "replay",
    "retarget",
    "retarget_folder",
    "save_motion",
]
