"""Draw strips of frames: the robot in its scene, under the human's skeleton. Run it for the docs' picture."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import trimesh
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure
from scipy.spatial import ConvexHull

from wbik_core.arrays import Array
from wbik_core.retarget import Motion, retarget
from wbik_core.transforms import make_pose
from wbik_tests.bench.retarget_clips import public_clips
from wbik_tests.bench.retarget_judge import MotionJudge, judge_of, surface_points

ASIDE, TILT = np.radians([65, 10])  # of the camera, from the robot's front
ROBOT, TERRAIN, OBJECT = (0.9, 0.95, 1.0), (0.95, 1.15, 0.95), (1.2, 1.05, 0.7)
LONGEST_EDGE = 0.08  # metres: faces are drawn from back to front, which needs small ones


def draw(rows: Sequence[tuple[str, MotionJudge, Motion]], path: Path, columns: int = 8) -> None:
    """One motion a row. The robot is the convex hulls of its links."""
    figure = Figure(figsize=(1.8 * columns, 2.0 * len(rows)), layout="constrained")
    for (title, judge, motion), panels in zip(rows, figure.subplots(len(rows), columns, squeeze=False), strict=True):
        frames = (np.linspace(0.06, 0.94, columns) * len(motion.q)).astype(int)
        draw_frames(panels, title, judge, motion, frames.tolist())
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=100)


def draw_frames(panels: Sequence[Axes], title: str, judge: MotionJudge, motion: Motion, frames: Sequence[int]) -> None:
    assert motion.human_positions is not None
    assert motion.human_parents is not None
    links = [_hull(np.vstack([surface_points(item) for item in items])) for items in judge.geometry.values()]
    bones = np.array([(body, parent) for body, parent in enumerate(motion.human_parents) if parent >= 0], int)
    size = 2.7 * np.linalg.norm(np.diff(judge.positions(motion.q[:1])[0, 0, :3], axis=0), axis=1).sum()
    terrain = np.zeros((0, 3, 3))
    if motion.terrain:
        terrain = trimesh.Trimesh(*trimesh.remesh.subdivide_to_size(*motion.terrain, LONGEST_EDGE)).triangles
    for panel, frame in zip(panels, frames, strict=True):
        q = motion.q[frame]
        camera = _camera(judge.judge.pose(q, judge.robot.root_link))
        origin = np.r_[q[:2], max(q[2] - 0.5 * size, 0.0)]
        poses = [judge.judge.data.oMi[items[0].parentJoint] for items in judge.geometry.values()]
        parts = [(link @ pose.rotation.T + pose.translation, ROBOT) for link, pose in zip(links, poses, strict=True)]
        parts.append((terrain, TERRAIN))
        if motion.object_mesh and motion.object_poses is not None:
            pose = make_pose(*np.split(motion.object_poses[frame], [3]))
            parts.append((_hull(motion.object_mesh.vertices) @ pose[:3, :3].T + pose[:3, 3], OBJECT))
        faces = (np.vstack([faces for faces, _ in parts]) - origin) @ camera
        normals = np.cross(*np.diff(faces, axis=1).swapaxes(0, 1))
        light = 0.3 + 0.5 * np.abs(normals @ (0.3, 0.5, 0.8)) / (np.linalg.norm(normals, axis=1) + 1e-15)
        colors = light[:, None] * np.vstack([np.tile(color, (len(faces), 1)) for faces, color in parts])
        order = np.argsort(faces[..., 2].mean(axis=1))
        panel.add_collection(PolyCollection(list(faces[order, :, :2]), color=colors[order], linewidth=0.2))
        human = ((motion.human_positions[frame] - origin) @ camera)[:, :2]
        panel.add_collection(LineCollection(list(human[bones]), color="tab:orange", linewidth=1.2))
        panel.plot(*human.T, ".", color="tab:orange", markersize=3)
        panel.axhline(-origin[2] * camera[2, 1], color="0.8", zorder=0)
        panel.set(xlim=(-0.52 * size, 0.52 * size), ylim=(-0.08 * size, size), aspect=1)
        panel.set_axis_off()
        panel.set_title(f"{title}, {frame / motion.fps:.1f} s", fontsize=8)


def _hull(cloud: Array) -> Array:
    """The triangles (n, 3, 3) of the convex hull of some of these points."""
    hull = ConvexHull(cloud[:: 1 + len(cloud) // 1000])
    return np.asarray(hull.points[hull.simplices])


def _camera(base: Array) -> Array:
    """Its right, up and backward axes, as columns."""
    yaw = np.arctan2(-base[0, 1], base[1, 1]) + ASIDE
    right = np.array([-np.sin(yaw), np.cos(yaw), 0])
    back = np.array([np.cos(yaw) * np.cos(TILT), np.sin(yaw) * np.cos(TILT), np.sin(TILT)])
    return np.column_stack([right, np.cross(back, right), back])


if __name__ == "__main__":
    clips, g1 = public_clips(), judge_of("G1")
    shown = {"climb": "climb_0", "box": "sub3_largebox_003", "get up": "getup_faceup", "backflip": "backflip"}
    results = {title: retarget(clips[name].clip, g1.robot, **clips[name].scene) for title, name in shown.items()}
    draw([(title, g1, result.motion) for title, result in results.items()], Path("docs/images/retargeting.png"), 7)
