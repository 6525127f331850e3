"""Retargeting of floor work, climbs and a carried box, beside OmniRetarget. `check_motion` judges both."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from wbik_core.model.robot import Robot
from wbik_core.motion.check import check_motion
from wbik_core.motion.motion import Motion
from wbik_core.retarget import retarget
from wbik_core.retarget.scene import read_mesh
from wbik_tests.bench.peers import Peer
from wbik_tests.bench.retarget_clips import public_clips
from wbik_tests.bench.retarget_judge import SUBJECTS, judge_of
from wbik_tests.bench.retarget_picture import draw
from wbik_tests.bench.table import table

# With MuJoCo 4.2, its QP on the box is infeasible in frame 45.
OMNIRETARGET = ["holosoma-retargeting==0.1.0", "torch==2.13.0", "mujoco==3.3.7"]
PEER_CLIPS = ("sub3_largebox_003",)  # a climb, such as "climb_1", takes it most of an hour
FIGURES = {"slip": "slip, mm", "penetration": "in ground or terrain, mm", "object_penetration": "in object, mm"}


def run(robots: Sequence[str] = tuple(SUBJECTS), peer_clips: Sequence[str] = PEER_CLIPS) -> str:
    if not (clips := public_clips()):
        return "The public clips are absent; set WBIK_DATA."
    rows, compared = [], []
    for name in robots:
        judge, motions = judge_of(name), []
        retarget(clips["backflip"].clip, judge.robot)  # measures the robot, and loads the kernels
        for title, (clip, folder, scene) in clips.items():
            if folder == "bvh":
                continue
            result = retarget(clip, judge.robot, **scene)
            motion, quality = result.motion, result.quality
            figures = check_motion(motion, judge.robot).figures
            lengths = [f"{1e3 * figures[key].max():.2f}" for key in (*FIGURES, "object_gap")]
            speed, error = f"{len(motion.q) / result.seconds:.0f}", f"{quality.direction_error:.1f}"
            rows.append([name, title, len(motion.q), speed, *lengths, error, len(quality.faults)])
            motions.append((title[-12:], judge, motion))
            if name == "G1" and title in peer_clips:
                compared += [_compared(title, "wbik", motion, judge.robot, result.seconds), _peer(title, scene)]
        draw(motions, Path(f"out/bench/retarget_{name}.png"))
    heads = [
        "robot",
        "clip",
        "frames",
        "frames/s",
        *FIGURES.values(),
        "off object, mm",
        "limb error, degrees",
        "faults",
    ]
    return "\n\n".join(
        [
            table(heads, rows),
            "On G1, each with its own model and scale. Stored contacts are ignored, so slip is that of a touching"
            " link's stillest point.",
            table(["clip", "solver", "processor seconds", *FIGURES.values()], compared),
        ]
    )


def _compared(title: str, solver: str, motion: Motion, robot: Robot, seconds: float) -> list[Any]:
    figures = check_motion(replace(motion, contacts=[], foot_contacts=None), robot).figures
    return [title, solver, f"{seconds:.1f}", *(f"{1e3 * figures[key].max():.2f}" for key in FIGURES)]


def _ask(title: str) -> Any:
    with Peer("omniretarget", OMNIRETARGET, Path(__file__).with_name("retarget_omni_worker.py")) as peer:
        return peer.ask(name=title)


def _peer(title: str, scene: dict[str, Any]) -> list[Any]:
    """OmniRetarget scales the terrain with the human, and keeps the object's size."""
    answer = _ask(title)
    path, joints, pose = np.array(answer["path"]), answer["joints"], [0, 1, 2, 4, 5, 6, 3]
    motion = Motion(30.0, joints, np.hstack([path[:, pose], path[:, 7 : 7 + len(joints)]]))
    if "terrain" in scene:
        mesh = read_mesh(scene["terrain"])
        motion.terrain = mesh._replace(vertices=answer["scale"] * mesh.vertices)
    else:
        motion.object_mesh, motion.object_poses = read_mesh(scene["object_mesh"]), path[:, -7:][:, pose]
    return _compared(title, "OmniRetarget", motion, Robot.from_urdf(answer["urdf"], base="floating"), answer["seconds"])
