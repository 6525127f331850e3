"""Read the skeleton and the animation of an FBX file."""

import json
import subprocess
import sys
from importlib import import_module

import numpy as np
from scipy.spatial.transform import Rotation

from wbik_core.arrays import Array
from wbik_core.errors import InputError
from wbik_core.extras import importing
from wbik_core.retarget.human import fbx_worker
from wbik_core.retarget.human.clip import LARGEST, Clip


def parse_fbx(data: bytes, fps: float | None = None) -> Clip:
    """The longest take of the largest skeleton, in metres and in the file's axes. No other file is opened."""
    with importing("fbx"):
        import_module("ufbx")
    worker = subprocess.run([sys.executable, fbx_worker.__file__], input=data, capture_output=True, check=False)
    if worker.returncode:
        reason = worker.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise InputError(f"ufbx failed on it: {reason or f'exit code {worker.returncode}'}")
    line, _, body = worker.stdout.partition(b"\n")
    if "error" in (header := json.loads(line)):
        raise InputError(header["error"])
    names, parents = header["names"], header["parents"]
    notes = [f"of the file's {header['takes']} takes, the longest is used: {header['take']!r}"] * (header["takes"] > 1)
    order = _descending(parents)
    joints = _skeleton(order, parents, header["kinds"], names, notes)
    positions, axes = _place(np.frombuffer(body).reshape(-1, len(names), 10), order, parents)
    axes = axes[:, joints] / np.maximum(np.linalg.norm(axes[:, joints], axis=2, keepdims=True), 1e-300)
    nearest, places = {-1: -1}, {node: place for place, node in enumerate(joints)}
    for node in order:
        nearest[node] = places.get(node, nearest[parents[node]])
    return Clip(
        positions[:, joints] * header["unit"],
        header["fps"] if fps is None else fps,
        [names[node] for node in joints],
        [nearest[parents[node]] for node in joints],
        axes,
        notes=notes,
    )


def _descending(parents: list[int]) -> list[int]:
    """The nodes, each after its parent."""
    children: dict[int, list[int]] = {}
    for node, parent in enumerate(parents):
        children.setdefault(parent, []).append(node)
    order = children[-1]
    for node in order:
        order += children.get(node, [])
    return order


def _skeleton(order: list[int], parents: list[int], kinds: list[str], names: list[str], notes: list[str]) -> list[int]:
    """The nodes of the tree that has the most bones. Where the file has no bone, its plain nodes count as bones.

    A tree starts at a bone, or at a plain node that carries two legs and a spine, as some exporters write the hips.
    """
    wanted = ("BONE",) if "BONE" in kinds else ("EMPTY", "UNKNOWN")
    counts, branches, top = [0] * len(parents), [0] * len(parents), dict[int, int]()
    for node in order[:0:-1]:
        counts[node] += kinds[node] in wanted
        counts[parents[node]] += counts[node]
        branches[parents[node]] += kinds[node] in wanted and counts[node] >= 3
    for node in order[1:]:
        if counts[node] and (parents[node] in top or kinds[node] in wanted or branches[node] >= 3):
            top[node] = top.get(parents[node], node)
    if not top:
        raise InputError("it has no skeleton")
    root, *others = sorted(dict.fromkeys(top.values()), key=lambda node: -counts[node])
    if others and 2 * counts[others[0]] > counts[root]:
        notes.append(f"the file has several skeletons; that of {names[root]!r} is used")
    return [node for node in top if top[node] == root and kinds[node] != "HELPER"]


def _place(local: Array, order: list[int], parents: list[int]) -> tuple[Array, Array]:
    """The nodes' positions (frames, nodes, 3) and scaled axes (frames, nodes, 3, 3) in the world."""
    if not (good := (np.abs(local) < LARGEST).all(axis=(1, 2))).all():
        raise InputError(f"frame {np.argmin(good)} is not finite")
    positions = local[..., :3].copy()
    axes = Rotation.from_quat(local[..., 3:7].reshape(-1, 4).copy()).as_matrix().reshape(*positions.shape, 3)
    axes *= local[..., None, 7:]
    for node in order[1:]:
        above = axes[:, parents[node]]
        positions[:, node] = positions[:, parents[node]] + np.einsum("tij,tj->ti", above, positions[:, node])
        axes[:, node] = above @ axes[:, node]
    return positions, axes
