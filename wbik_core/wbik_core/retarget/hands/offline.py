"""The fingers of a clip that is retargeted offline."""

from functools import lru_cache

from wbik_core.arrays import Array
from wbik_core.errors import InputError
from wbik_core.model.limbs import find_limbs
from wbik_core.model.robot import Robot
from wbik_core.retarget.hands.keypoints import clip_keypoints
from wbik_core.retarget.hands.retargeter import HandRetargeter
from wbik_core.retarget.human.clip import Clip
from wbik_core.retarget.pairing import resting_note
from wbik_core.retarget.parts import SIDES
from wbik_core.retarget.reference import PreparedClip
from wbik_core.retarget.robot.humanoid import HumanoidModel

USUAL_LEG = 0.85  # metres; any will do, since the hand is scaled to the robot's
SETTLING = 10  # steps in which the fingers come to the first frame


def follow_fingers(humanoid: HumanoidModel, reference: PreparedClip, names: list[str], q: Array, fps: float) -> None:
    """Write the fingers' joints into (frames, nq) configurations, and say so in the mapping's notes.

    A hand stays as it is unless both the robot and the clip, whose bodies have these `names`, have its fingers.
    """
    robot, mapping = humanoid.robot, reference.mapping
    parts = [f"{side}_wrist" for side in SIDES]
    wrists = {mapping.human[part]: humanoid.links[part] for part in parts if part in humanoid.links}
    human = Clip(USUAL_LEG * reference.at[:, : len(names)], fps, names)
    moved = []
    for body, link in wrists.items():
        if not (wrist := _wrist_of(robot, link)) or (keypoints := clip_keypoints(human, body)) is None:
            continue
        hand = HandRetargeter(robot, wrist)
        columns = [robot.joint_start + robot.joint_index(name) for name in hand.joint_names]
        for frame in range(-SETTLING, len(q)):
            try:
                joints = hand.step(keypoints[max(frame, 0)], 1 / human.fps)
            except InputError:  # the clip has the bones, but they are no hand in this frame
                q[max(frame, 0), columns] = q[max(frame - 1, 0), columns]
            else:
                q[max(frame, 0), columns] = list(joints.values())
        moved += hand.joint_names
    if moved:
        mapping.notes[:] = [note for note in mapping.notes if note not in resting_note(humanoid.unused)]
        mapping.notes += resting_note([name for name in humanoid.unused if name not in moved])
        mapping.notes.append(f"{len(moved)} joints follow the human's fingers")


@lru_cache(maxsize=16)
def _wrist_of(robot: Robot, link: str) -> str | None:
    """The last link of the arm that `link` is part of, if it carries joints that are not locked."""
    for limb in find_limbs(robot):
        links = [robot.description.joints[name].child for name in limb.joints]
        if robot.frame(link).body in [robot.frame(each).body for each in links] and set(limb.beyond) - set(
            robot.locked
        ):
            return links[-1]
    return None
