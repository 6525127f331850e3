"""Finger retargeting, beside dex-retargeting

Both get the same hands, fingertips and keypoints: a modelled human hand with 1 mm of noise. dex-retargeting gets the
keypoints already turned to the robot's axes, and the scale that its own files, or xr_teleoperate's, give for the hand.

The fingertip error is what is left after the one similarity that best carries the human's tips to the robot's over the
whole run, in the human's millimetres, so it favours neither's scale or origin. The pinch error is the gap or overlap
between the two last links while the human holds a pinch.
"""

import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from wbik_core import Robot, make_pose
from wbik_core.arrays import Array
from wbik_core.model.description import Description
from wbik_core.model.elements import Joint, Link
from wbik_core.retarget import HandRetargeter
from wbik_core.retarget.hands.anatomy import HandAnatomy, find_palm
from wbik_core.retarget.hands.keypoints import wrist_axes
from wbik_core.transforms import best_fit
from wbik_tests.bench.peers import Peer
from wbik_tests.bench.table import table
from wbik_tests.hands import HANDS, HandJudge, gestures

PACKAGES = ["torch==2.13.0", "dex-retargeting==0.5.0", "six"]  # it imports six without requiring it
SCALES = {"Allegro": 1.6, "Dex3": 1.0, "Ability": 1.0}
PALM_LENGTH = 0.09  # metres from the modelled human's wrist to the knuckles
GESTURES = 40


def run() -> str:
    keypoints, pinched = gestures(GESTURES, seed=1)
    rows = []
    with (
        Peer("dex", PACKAGES, Path(__file__).with_name("fingers_worker.py")) as peer,
        tempfile.TemporaryDirectory() as folder,
    ):
        for name, (urdf, wrist) in HANDS.items():
            robot = Robot.from_urdf(urdf)
            hand = HandRetargeter(robot, wrist)
            judge = HandJudge(urdf, wrist, hand.fingertips)
            hand.step(keypoints[0])
            hand.reset()
            began = time.process_time()
            joints = [hand.step(frame) for frame in keypoints]
            ours = time.process_time() - began
            rows.append(
                [name, "wbik", *figures(judge, joints, keypoints, pinched), f"{1e6 * ours / len(joints):.0f}", 1]
            )
            anatomy, file = HandAnatomy(robot, wrist), Path(folder, "hand.urdf")
            palm = find_palm(anatomy).frame
            file.write_text(marked_urdf(anatomy.robot, hand, palm @ [-SCALES[name] * PALM_LENGTH, 0, 0, 1]))
            turned = keypoints @ wrist_axes(keypoints, "right") * (1, 1, -1) @ palm[:, :3].T
            for method in ("vector", "DexPilot"):
                tips = [f"tip_{index}" for index in range(len(hand.fingertips))]
                answer = peer.ask(
                    method=method,
                    urdf=str(file),
                    joints=hand.joint_names,
                    tips=tips,
                    scale=SCALES[name],
                    keypoints=turned.tolist(),
                )
                joints = [{joint: each[joint] for joint in hand.joint_names} for each in answer["joints"]]
                speed = f"{1e6 * answer['seconds'] / len(joints):.0f}", f"{answer['seconds'] / ours:.0f}"
                rows.append([name, f"dex-retargeting, {method}", *figures(judge, joints, keypoints, pinched), *speed])
    header = [
        "hand",
        "method",
        "fingertip error, mm",
        "pinch error, mm",
        "deepest overlap, mm",
        "us a frame",
        "times wbik's",
    ]
    return table(header, rows)


def marked_urdf(robot: Robot, hand: HandRetargeter, wrist: Array) -> str:
    """The hand without geometry, and with a link at each fingertip and at the human's wrist."""
    marks = {f"tip_{index}": tip for index, tip in enumerate(hand.fingertips.items())}
    marks["human_wrist"] = robot.root_link, wrist
    links = [replace(link, collisions=(), visuals=()) for link in robot.description.links.values()]
    fixed = [Joint(f"to_{name}", "fixed", link, name, make_pose(point)) for name, (link, point) in marks.items()]
    return Description.of("hand", [*links, *map(Link, marks)], [*robot.description.joints.values(), *fixed]).text


def figures(judge: HandJudge, joints: list[dict[str, float]], keypoints: Array, pinched: Array) -> list[str]:
    tips = np.array([judge.tips(each) for each in joints])
    local = (keypoints - keypoints[:, :1]) @ wrist_axes(keypoints, "right")
    human, robot = local[:, 4 : 4 * tips.shape[1] + 1 : 4].reshape(-1, 3), tips.reshape(-1, 3)
    human, robot = human - human.mean(axis=0), robot - robot.mean(axis=0)
    human = human @ best_fit(human, robot)[:3, :3].T
    error = np.linalg.norm(robot * np.sum(human * human) / np.sum(human * robot) - human, axis=1).mean()
    overlaps, gaps = np.array([judge.contact(each, finger) for each, finger in zip(joints, pinched, strict=True)]).T
    return [f"{1e3 * value:.1f}" for value in (error, np.abs(gaps[pinched > 0]).mean(), overlaps.max())]
