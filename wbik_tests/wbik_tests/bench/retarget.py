"""Retargeting, beside a two-stage weighted mink baseline."""

import time
import tracemalloc
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from wbik_core.arrays import Array
from wbik_core.model.robot import Robot
from wbik_core.retarget import Clip, LiveRetargeter, Mapping, load_clip, retarget
from wbik_core.retarget.human.bvh import parse_bvh
from wbik_core.retarget.live.foot import foot_pose
from wbik_core.retarget.live.stance import sole_heights
from wbik_core.retarget.live.targets import scale_targets
from wbik_core.retarget.pairing import MARGIN, humanoid_of
from wbik_core.retarget.parts import cross, frame_from
from wbik_core.retarget.reference import RetargetOptions, prepare
from wbik_tests.bench.peers import Peer
from wbik_tests.bench.retarget_human import bvh_text, jump, walk
from wbik_tests.bench.retarget_judge import SUBJECTS, human_at, judge_of
from wbik_tests.bench.retarget_picture import draw
from wbik_tests.bench.table import table
from wbik_tests.needs import DATA

FPS, PICTURE = 30.0, Path("out/bench/retarget.png")
MINK = ["mink==1.3.0", "daqp"]
QUALITY = [
    *("under ground, mm", "slip, mm", "stance slip, mm", "hovering, mm", "past a limit, rad", "of a speed limit"),
    *("direction error, degrees", "jerk, rad/s^3", "frames in self-contact"),
]


def run(robots: Sequence[str] = tuple(SUBJECTS)) -> str:
    clips = {path.stem: load_clip(path) for path in sorted(DATA.glob("bvh/*.bvh"))}
    notes = [] if clips else ["The public clips are absent, so made-up ones stand in; set WBIK_DATA."]
    clips = clips or {"walk": parse_bvh(bvh_text(walk(10, turn=0.3))), "jump": parse_bvh(bvh_text(jump()))}
    clips = {name: clip.frames(slice(clip.starts_with_calibration(), None)) for name, clip in clips.items()}
    robots = [name for name in robots if SUBJECTS[name].has_meshes or DATA.is_dir()]
    notes += [
        f"{name} comes without meshes, so it is judged on its URDF's primitives."
        for name in robots
        if not SUBJECTS[name].has_meshes
    ]
    rows, totals, motions = [], [], []
    with Peer("mink", MINK, Path(__file__).with_name("retarget_worker.py")) as peer:
        for name in robots:
            judge, seconds = judge_of(name), []
            retarget(next(iter(clips.values())), judge.robot)  # measures the robot, and loads the kernels
            for title, clip in clips.items():
                result = retarget(clip, judge.robot, fps=FPS)
                path, human = result.motion.q, human_at(clip, len(result.motion.q), FPS)
                runs = {"wbik": (path, result.seconds), "mink": _baseline(peer, clip, judge.robot, len(path))}
                for solver, (q, spent) in runs.items():
                    v = judge.verdict(q, human, FPS)
                    figures = [f"{1e3 * length:.2f}" for length in v[:4]]
                    figures += [f"{v.excess:.1g}", f"{v.speed_share:.0%}", f"{v.error:.1f}", f"{v.jerk:.0f}"]
                    touching = sum(map(bool, judge.contacts(q)))
                    rows.append([name, title, solver, len(q), f"{len(q) / spent:.0f}", *figures, touching])
                motions += [(f"{name}, {title[-12:]}", judge, result.motion)]
                seconds.append((len(path), runs["wbik"][1], runs["mink"][1], _live(clip, judge.robot, len(path))))
            frames, ours, theirs, live = np.sum(seconds, axis=0)
            totals.append([name, *(f"{frames / spent:.0f}" for spent in (ours, live, theirs)), f"{theirs / ours:.1f}"])
    draw(motions, PICTURE)
    return "\n\n".join(
        [
            table(["robot", "clip", "solver", "frames", "frames/s", *QUALITY], rows),
            "Over all clips, on one core. wbik's time includes finding the mapping and solving the first frame;"
            " the live and the mink times include neither.",
            table(["robot", "wbik, frames/s", "wbik live, frames/s", "mink, frames/s", "wbik / mink"], totals),
            _scaling(max(clips.values(), key=lambda clip: len(clip.positions)), judge_of("G1").robot),
            *notes,
        ]
    )


def _baseline(peer: Peer, clip: Clip, robot: Robot, count: int) -> tuple[Array, float]:
    """In place of a tuned table of scales and offsets, it gets wbik's mapping and rescaled human."""
    humanoid = humanoid_of(robot, Mapping(), MARGIN, None)
    reference = prepare(clip, humanoid, Mapping(), FPS, RetargetOptions())
    human, scale, at = reference.human, reference.scale, reference.at
    scaled = scale_targets(human, humanoid, scale, at, None, np.maximum(sole_heights(human, at).min(axis=2), 0.0))
    joints, bodies = scale * at[:, human.limbs], []
    joints[..., 2] += np.mean([sole.drop(0.0) for sole in humanoid.soles] - scale * human.levels[:, 0])
    bodies.append(("pelvis", humanoid.pelvis, scaled.pelvis, joints[:, :2, 0].mean(axis=1)))
    bodies.append(("chest", humanoid.chest, scaled.chest, joints[:, 2:, 0].mean(axis=1)))
    for side, tool in enumerate(humanoid.feet):
        turns = np.array([foot_pose(0, 0, 0, *angles)[:3, :3] for angles in scaled.feet[:, side]])
        bodies.append(("foot", tool, turns, joints[:, side, 2]))
    for index, limb in humanoid.limbs.items():
        upper, lower = scaled.directions[:, index].swapaxes(0, 1)
        hinge = cross(upper, lower) + 0.15 * (scaled.pelvis if index < 2 else -scaled.chest)[..., 1]
        for segment, (tool, along) in enumerate(zip(limb.segments, (upper, lower), strict=True)):
            bodies.append(("segment", tool, frame_from(0, along, 1, hinge), joints[:, index, segment]))
    targets = np.tile(np.eye(4), (count, len(bodies), 1, 1))
    for index, (_, _, turns, points) in enumerate(bodies):
        targets[:, index, :3, :3], targets[:, index, :3, 3] = turns, points
    rest = humanoid.rest.copy()
    robot.set_base_pose(rest, targets[0, 0])
    answer = peer.ask(
        urdf=robot.description.text,
        tools=[(kind, tool.link, tool.offset.tolist()) for kind, tool, *_ in bodies],
        joints=list(robot.joint_names),
        rest=rest.tolist(),
        targets=targets.tolist(),
    )
    return np.array(answer["path"]), answer["seconds"]


def _live(clip: Clip, robot: Robot, count: int) -> float:
    live = LiveRetargeter(robot, clip, fps=FPS)
    frames = clip.positions[(np.arange(count) * clip.fps / FPS).astype(int)]
    live.step(frames[0])
    began = time.process_time()
    for frame in frames:
        live.step(frame)
    return time.process_time() - began


def _scaling(clip: Clip, robot: Robot) -> str:
    """The clip played forwards and backwards in turn."""
    rows, there = [], np.arange(len(clip.positions))
    for times in (1, 10):
        order = np.concatenate([there[:: (-1) ** turn] for turn in range(times)])
        longer = replace(clip, positions=clip.positions[order], rotations=None)
        result = retarget(longer, robot, fps=FPS)
        tracemalloc.start()
        retarget(longer, robot, fps=FPS)
        rows.append(
            [
                f"{times}x",
                len(result.motion.q),
                f"{result.seconds:.2f}",
                f"{tracemalloc.get_traced_memory()[1] / 1e6:.1f}",
            ]
        )
        tracemalloc.stop()
    return table(["length, on G1", "frames", "seconds", "peak memory, MB"], rows)
