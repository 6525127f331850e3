"""Draw frames of the human beside the robot. Run as a module, it draws the picture in the docs."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure
from scipy.spatial import ConvexHull

from wbik_core.arrays import Array
from wbik_core.retarget import Motion, retarget
from wbik_core.retarget.human.bvh import parse_bvh
from wbik_tests.bench.retarget_human import bvh_text, hug, jump, walk
from wbik_tests.bench.retarget_judge import MotionJudge, judge_of, surface_points

ASIDE, TILT = np.radians([50, 8])  # of the camera, from the robot's front


def draw(rows: Sequence[tuple[str, MotionJudge, Motion]], path: Path, columns: int = 6) -> None:
    """One motion a row. The robot is the convex hulls of its links."""
    figure = Figure(figsize=(2.1 * columns, 2.0 * len(rows)), layout="constrained")
    for (title, judge, motion), panels in zip(rows, figure.subplots(len(rows), columns, squeeze=False), strict=True):
        assert motion.human_positions is not None
        assert motion.human_parents is not None
        clouds = [np.vstack([surface_points(item) for item in items]) for items in judge.geometry.values()]
        hulls = [ConvexHull(cloud[:: 1 + len(cloud) // 2000]) for cloud in clouds]
        bones = [(body, parent) for body, parent in enumerate(motion.human_parents) if parent >= 0]
        size = 2.0 * motion.q[:, 2].max()
        for panel, frame in zip(panels, np.linspace(0.1, 0.9, columns) * len(motion.q), strict=True):
            q = motion.q[int(frame)]
            camera, origin = _camera(judge.judge.pose(q, judge.robot.root_link)), q[:3] * (1, 1, 0)
            poses = [judge.judge.data.oMi[items[0].parentJoint] for items in judge.geometry.values()]
            faces = np.vstack(
                [h.points[h.simplices] @ p.rotation.T + p.translation for h, p in zip(hulls, poses, strict=True)]
            )
            faces = (faces - origin) @ camera
            faces = faces[np.argsort(faces[..., 2].mean(axis=1))]
            normals = np.cross(*np.diff(faces, axis=1).swapaxes(0, 1))
            light = 0.25 + 0.55 * np.abs(normals[:, 2]) / (np.linalg.norm(normals, axis=1) + 1e-15)
            colors = np.outer(light, (0.9, 0.95, 1))
            panel.add_collection(PolyCollection(list(faces[..., :2] + (0.25 * size, 0)), color=colors, linewidth=0.2))
            human = ((motion.human_positions[int(frame)] - origin) @ camera)[:, :2] - (0.25 * size, 0)
            panel.add_collection(LineCollection(list(human[np.array(bones)]), color="tab:orange", linewidth=2))
            panel.axhline(0, color="0.8", zorder=0)
            panel.set(xlim=(-0.58 * size, 0.58 * size), ylim=(-0.06 * size, size), aspect=1)
            panel.set_axis_off()
            panel.set_title(f"{title}, {int(frame) / motion.fps:.1f} s", fontsize=8)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=100)


def _camera(base: Array) -> Array:
    """Its right, up and backward axes, as columns."""
    yaw = np.arctan2(-base[0, 1], base[1, 1]) + ASIDE
    right = np.array([-np.sin(yaw), np.cos(yaw), 0])
    back = np.array([np.cos(yaw) * np.cos(TILT), np.sin(yaw) * np.cos(TILT), np.sin(TILT)])
    return np.column_stack([right, np.cross(back, right), back])


if __name__ == "__main__":
    scenes = [("G1", "walk", walk(1.3)), ("G1", "squat", hug()), ("Talos", "jump", jump())]
    motions = [retarget(parse_bvh(bvh_text(human)), judge_of(name).robot).motion for name, _, human in scenes]
    titled = [
        (f"{name}, {what}", judge_of(name), motion) for (name, what, _), motion in zip(scenes, motions, strict=True)
    ]
    draw(titled, Path("docs/images/retargeting.png"))
