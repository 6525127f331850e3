"""Prepare a clip for one robot: resample it, place it and its scene in the robot's world, and find its contacts."""

import hashlib
from dataclasses import dataclass, replace
from numbers import Real
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from wbik_core.arrays import Array
from wbik_core.collision.surface import Surface
from wbik_core.errors import InputError
from wbik_core.files import PathLike
from wbik_core.motion.motion import SceneMesh
from wbik_core.retarget.balance.settings import Balance
from wbik_core.retarget.human.clip import MAX_FRAMES, Clip
from wbik_core.retarget.human.contact_detection import GROUNDED, HumanContacts, detect_contacts
from wbik_core.retarget.human.model import HumanModel
from wbik_core.retarget.human.probes import probe_positions
from wbik_core.retarget.human.resampling import denoised, resample
from wbik_core.retarget.human.skeleton import find_human_parts
from wbik_core.retarget.human.steps import infer_steps
from wbik_core.retarget.human.upper_body import LEG_PARTS, with_standing_legs
from wbik_core.retarget.mapping import Mapping, completed
from wbik_core.retarget.pairing import full_mapping
from wbik_core.retarget.parts import frame_from
from wbik_core.retarget.robot.humanoid import HumanoidModel
from wbik_core.retarget.scene import ContactScene, read_mesh
from wbik_core.retarget.tracking.targets import BodyTargets, body_targets

HUMAN_LEG = (0.3, 1.5)  # metres
MOST_SMOOTHING = 1e4


@dataclass(frozen=True)
class RetargetOptions:
    """The options of `retarget` that concern the scene and the optimisation. Mesh files are read at once."""

    terrain: SceneMesh | None = None
    object_mesh: SceneMesh | None = None
    true_size: bool = False
    upper_body: bool = False
    smoothing: float = 1.0
    balance: Balance | None = None

    @classmethod
    def read(
        cls,
        terrain: SceneMesh | PathLike | None = None,
        object_mesh: SceneMesh | PathLike | None = None,
        true_size: bool = False,
        upper_body: bool = False,
        smoothing: float = 1.0,
        balance: Balance | bool = False,
    ) -> "RetargetOptions":
        if not (isinstance(smoothing, Real) and 0 <= smoothing <= MOST_SMOOTHING):
            raise InputError(f"smoothing must be from 0 to {MOST_SMOOTHING:g}, not {smoothing!r}")
        if balance and upper_body:
            raise InputError("balancing moves the legs, so it cannot be combined with following the upper body alone")
        balanced = balance if isinstance(balance, Balance) else Balance() if balance else None
        meshes = [None if mesh is None else read_mesh(mesh) for mesh in (terrain, object_mesh)]
        return cls(meshes[0], meshes[1], bool(true_size), bool(upper_body), float(smoothing), balanced)

    def digest(self) -> str:
        """A text that differs between any two sets of options."""
        meshes = [
            mesh and [hashlib.sha256(array.tobytes()).hexdigest() for array in mesh]
            for mesh in (self.terrain, self.object_mesh)
        ]
        return repr([meshes, self.true_size, self.upper_body, self.smoothing, *filter(None, [self.balance])])


class PreparedClip(NamedTuple):
    """A clip at the motion's rate, as the robot should follow it."""

    human: HumanModel
    mapping: Mapping
    at: Array  # (frames, bodies, 3): the joints, in legs above the floor
    scale: float  # the world's metres for one of the human's legs
    body: BodyTargets
    scene: ContactScene
    contacts: HumanContacts | None  # None for an upper body alone
    drift: float = 0.0  # legs by which the captured floor moves, which were taken out


def prepare(clip: Clip, humanoid: HumanoidModel, given: Mapping, fps: float, options: RetargetOptions) -> PreparedClip:
    skips = clip.starts_with_calibration()
    clip, notes = (
        clip.frames(slice(skips, None)),
        ["frame 0 is a calibration pose, and is left out"] * skips + clip.notes,
    )
    clip = replace(clip, positions=denoised(clip.positions, clip.fps, options.smoothing))
    count, stride = int((len(clip.positions) - 1) * fps / clip.fps + 1e-3) + 1, clip.fps / fps
    if count > MAX_FRAMES:
        raise InputError(f"the motion would have more than {MAX_FRAMES} frames")
    parts = completed("human", find_human_parts(clip), given.human, need_legs=False)
    upper_body = options.upper_body or not humanoid.has_legs or "left_knee" not in parts
    has_scene = bool(options.terrain or options.object_mesh)
    if upper_body and (has_scene or options.true_size):
        raise InputError("an upper body alone is retargeted without terrain or an object")
    if options.object_mesh and clip.object_poses is None:
        raise InputError("an object needs its poses: the clip has no `object_poses` (frames, 7)")
    if clip.object_poses is not None and not options.object_mesh:
        notes.append("the clip's object is ignored, since no mesh of it is given")
    if upper_body:
        clip, given = with_standing_legs(clip, parts, given)
        notes.append("only the upper body is followed; the base and any legs stay still")
    human = HumanModel(clip, given, parts=parts, level=has_scene or upper_body)
    if options.true_size:
        if not HUMAN_LEG[0] < human.leg_length < HUMAN_LEG[1] or given.scale not in (None, 1.0):
            raise InputError(
                f"true size needs a clip in metres, and no other scale; its legs are {human.leg_length:.3g}"
            )
        given = replace(given, scale=1.0)
    mapping = full_mapping(human, humanoid, given)
    mapping.notes += notes
    assert mapping.scale
    scale, positions = mapping.scale * human.leg_length, resample(clip.positions, stride, count)
    if has_scene:
        human.floor += _floor_under(human, human.place(positions), options.terrain)
    at = human.place(positions)
    if (heads := human.head(clip.rotations)) is not None:
        heads = resample(heads, stride, count)
        heads = frame_from(0, heads[..., 0], 1, heads[..., 1])
    if upper_body:
        mapping.human |= dict.fromkeys(LEG_PARTS)
        return PreparedClip(human, mapping, at, scale, body_targets(human, at, heads), ContactScene(count), None)

    probes, drift = probe_positions(human.bodies, at), 0.0
    if options.terrain:
        terrain = options.terrain._replace(vertices=scale * human.place(options.terrain.vertices))
    else:
        floor, steps = infer_steps(human, at, probes, fps, drifts=not has_scene)
        at[..., 2] -= floor[:, None]
        probes[..., 2] -= floor[:, None]
        terrain = steps and steps._replace(vertices=scale * steps.vertices)  # type: ignore[assignment]
        mapping.notes += ["no terrain is given, so steps are inferred from where the human stands"] * bool(steps)
        if (drift := float(np.ptp(floor))) > GROUNDED:
            mapping.notes.append(f"the floor drifts by {scale * drift:.2f} m in the clip, and is flattened")
    scene = ContactScene(count, terrain, *_placed_object(clip, human, options.object_mesh, scale, stride, count))
    contacts = detect_contacts(human, at, probes, scene, scale, fps)
    return PreparedClip(human, mapping, at, scale, body_targets(human, at, heads), scene, contacts, drift)


def _floor_under(human: HumanModel, at: Array, terrain: SceneMesh | None) -> float:
    """The floor of a clip's scene, in legs above the one that was measured on the human, which is only near it.

    It is under the terrain if the human's lowest stance is on that; else the clip's zero, or the terrain's underside.
    """
    zero = -human.floor
    if terrain is None:
        return zero if abs(zero) < GROUNDED else 0.0
    vertices = human.place(terrain.vertices)
    bottom, soles = float(vertices[:, 2].min()), probe_positions(human.bodies, at) - np.outer(human.radii, (0, 0, 1))
    lowest = soles[np.arange(len(soles)), soles[..., 2].argmin(axis=1)]
    lowest = lowest[lowest[:, 2] <= np.quantile(lowest[:, 2], 0.1) + GROUNDED / 4]
    distances, normals = Surface(vertices, terrain.faces).distances(lowest)
    if np.mean((distances < GROUNDED) & (normals[:, 2] > 0.5)) > 0.9:
        return min(bottom, 0.0) if bottom < -GROUNDED / 4 or abs(zero) > GROUNDED else zero
    return next((level for level in (zero, bottom) if abs(level) < GROUNDED), 0.0)


def _placed_object(
    clip: Clip, human: HumanModel, mesh: SceneMesh | None, scale: float, stride: float, count: int
) -> tuple[SceneMesh | None, Array | None]:
    """The object's mesh at the world's scale, and its poses (frames, 7) there."""
    if mesh is None or clip.object_poses is None:
        return None, None
    poses = clip.object_poses.copy()
    poses[1:, 3:] *= np.cumprod(np.where(np.sum(poses[1:, 3:] * poses[:-1, 3:], axis=1) < 0, -1.0, 1.0))[:, None]
    poses, factor = resample(poses, stride, count), scale / human.leg_length
    turned = Rotation.from_matrix(human.transform(scale)[:3, :3] / factor) * Rotation.from_quat(poses[:, 3:])
    return mesh._replace(vertices=factor * mesh.vertices), np.hstack(
        [scale * human.place(poses[:, :3]), turned.as_quat()]
    )
