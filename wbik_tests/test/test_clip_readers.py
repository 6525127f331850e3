"""SMPL's pose parameters and FBX files, judged by MuJoCo's kinematics of the same skeleton."""

import mujoco
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import wbik_core as wbik
from wbik_core.cli import main
from wbik_core.retarget import load_clip, retarget_folder
from wbik_core.retarget.human.skeleton import find_human_parts

BODY = [-1, 0, 0, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 9, 9, 12, 13, 14, 16, 17, 18, 19]
FRAMES, TICKS = 6, 46186158000  # FBX counts this many to a second


def parents_of(count):
    parents = BODY + {24: [20, 21], 52: [], 55: [15] * 3}[count]
    while len(parents) < count:
        parents += [20 + (count - len(parents) <= 15), len(parents), len(parents) + 1]
    return parents


def joints_by_mujoco(parents, rest, rotations, shifts):
    """(frames, joints, 3) of ball joints at `rest`, turned by rotation vectors (frames, joints, 3)."""
    spec, bodies = mujoco.MjSpec(), []
    for index, parent in enumerate(parents):
        above = spec.worldbody if parent < 0 else bodies[parent]
        bodies.append(above.add_body(name=str(index), pos=rest[index] - (rest[parent] if parent >= 0 else 0)))
        bodies[-1].add_joint(name=str(index), type=mujoco.mjtJoint.mjJNT_BALL)
        bodies[-1].add_geom(size=(0.01, 0, 0))
    data, result = mujoco.MjData(model := spec.compile()), []
    for vectors in rotations:
        for index, quaternion in enumerate(Rotation.from_rotvec(vectors).as_quat()):
            data.joint(str(index)).qpos = np.roll(quaternion, 1)
        mujoco.mj_kinematics(model, data)
        result.append([data.body(str(index)).xpos.copy() for index in range(len(parents))])
    return np.array(result) + shifts[:, None]


def write_model(path, count, seed=0):
    """A made-up body model, with the arrays of a real one and, like it, a pickled object beside them."""
    rng = np.random.default_rng(seed)
    tree = np.array([parents_of(count), range(count)]).astype(np.uint32)
    arrays = {"v_template": rng.normal(size=(90, 3)), "shapedirs": 0.1 * rng.normal(size=(90, 3, 30))}
    arrays |= {"J_regressor": rng.dirichlet(np.full(90, 0.05), count), "kintree_table": tree}
    for side in "lr":
        arrays |= {f"hands_components{side}": rng.normal(size=(45, 45)), f"hands_mean{side}": rng.normal(size=45)}
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savez(path, **arrays, joint2num=np.array({"a": 1}))
    return arrays


def expected_joints(model, poses, trans, betas):
    rest = model["J_regressor"] @ (model["v_template"] + model["shapedirs"][..., : len(betas)] @ betas)
    return joints_by_mujoco(parents_of(len(rest)), rest, poses, trans)


def parameters(count):
    rng = np.random.default_rng(1)
    return rng.normal(size=(FRAMES, count, 3)), rng.normal(size=(FRAMES, 3)), rng.normal(size=16)


@pytest.mark.parametrize("count", [24, 52, 55])
@pytest.mark.parametrize("layout", ["amass", "split", "matrices"])
def test_pose_parameters_give_the_body_models_joints(count, layout, tmp_path):
    model, (poses, trans, betas) = write_model(tmp_path / "model.npz", count), parameters(count)
    arrays = {"poses": poses.reshape(FRAMES, -1), "trans": trans, "betas": betas, "mocap_framerate": 120.0}
    if layout != "amass":
        turns = Rotation.from_rotvec(poses.reshape(-1, 3)).as_matrix().reshape(FRAMES, count, 3, 3)
        parts = {"global_orient": (0, 1), "body_pose": (1, 24 if count == 24 else 22)}
        parts |= {"left_hand_pose": (-30, -15), "right_hand_pose": (-15, None)} if count > 24 else {}
        parts |= {"jaw_pose": (22, 23), "leye_pose": (23, 24), "reye_pose": (24, 25)} if count == 55 else {}
        arrays = {"transl": trans, "betas": np.tile(betas, (FRAMES, 1)), "fps": 120}
        for key, span in parts.items():
            own = slice(*span)
            arrays[key] = turns[:, own] if layout == "matrices" else poses[:, own].reshape(FRAMES, -1)
    np.savez(tmp_path / "clip.npz", **arrays)
    clip = load_clip(tmp_path / "clip.npz", body_model=tmp_path / "model.npz")
    assert (clip.fps, clip.notes, clip.parents.tolist()) == (120, [], parents_of(count))
    np.testing.assert_allclose(clip.positions, expected_joints(model, poses, trans, betas), atol=1e-9)


def test_hands_may_be_reduced_by_pca(tmp_path):
    model, (poses, trans, betas) = write_model(tmp_path / "model.npz", 52), parameters(52)
    reduced, poses[:, 37:] = poses[:, 22:26].reshape(FRAMES, 12).copy(), 0
    poses[:, 22:37] = (reduced @ model["hands_componentsl"][:12] + model["hands_meanl"]).reshape(FRAMES, 15, 3)
    arrays = {"root_orient": poses[:, 0], "pose_body": poses[:, 1:22], "left_hand_pose": reduced}
    np.savez(tmp_path / "clip.npz", **arrays, trans=trans, betas=betas)
    clip = load_clip(tmp_path / "clip.npz", fps=30, body_model=tmp_path / "model.npz")
    np.testing.assert_allclose(clip.positions, expected_joints(model, poses, trans, betas), atol=1e-9)


@pytest.mark.parametrize("gender", ["male", b"female", "Neutral"])
def test_a_folder_gives_the_model_of_the_clips_gender_and_family(gender, tmp_path):
    names = {"male": "smplh/male/model.npz", b"female": "SMPLH_FEMALE.npz", "Neutral": "smplh/neutral/model.npz"}
    models = {key: write_model(tmp_path / "models" / name, 52, len(key)) for key, name in names.items()}
    write_model(tmp_path / "models/smplx/SMPLX_MALE.npz", 55)
    poses, trans, betas = parameters(52)
    np.savez(tmp_path / "clip.npz", poses=poses, trans=trans, betas=betas, gender=gender, mocap_frame_rate=60)
    clip = load_clip(tmp_path / "clip.npz", body_model=tmp_path / "models")
    np.testing.assert_allclose(clip.positions, expected_joints(models[gender], poses, trans, betas), atol=1e-9)
    clip = load_clip(tmp_path / "clip.npz", body_model=tmp_path / "models/smplx/SMPLX_MALE.npz")
    assert "the body model is smplx" in clip.notes[0]


def test_without_a_model_the_skeleton_is_a_humans_and_the_command_says_so(tmp_path, capsys):
    poses = np.zeros((20, 52, 3))
    poses[:, 0], poses[:, 16, 2], poses[:, 17, 2] = (np.pi / 2, 0, 0), -1.2, 1.2  # z up, as in AMASS, and arms down
    np.savez(tmp_path / "clip.npz", poses=poses.reshape(20, -1), trans=np.tile((0, 0, 0.95), (20, 1)), fps=30)
    clip = load_clip(tmp_path / "clip.npz")
    at, parts = dict(zip(clip.names, clip.positions[0], strict=True)), find_human_parts(clip)
    assert all(parts[name] == name for name in ("head", "left_knee", "right_ankle", "left_elbow", "right_wrist"))
    assert parts["left_thumb"] == "left_thumb1"
    assert 0 < at["left_foot"][2] < 0.04
    assert 1.45 < at["head"][2] < 1.6
    assert main(["retarget", str(tmp_path / "clip.npz"), "--robot", "g1"]) == 0
    assert "approximate" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("clip", "model", "message"),
    [
        ({"poses": np.zeros((FRAMES, 30))}, {}, "of 10 joints"),
        ({"poses": np.zeros(156)}, {}, "frames of rotation vectors"),
        ({"poses": np.full((FRAMES, 72), np.nan)}, {}, "frame 0 is not"),
        ({"poses": np.full((FRAMES, 72), "a")}, {}, "must be numbers"),
        ({"poses": np.ones((FRAMES, 24, 3, 3))}, {}, "not rotation matrices"),
        ({"trans": np.zeros((2, 3))}, {}, "translation must be"),
        ({"fps": np.array({})}, {}, "no single number"),
        ({}, {"J_regressor": np.array({})}, "no plain array J_regressor"),
        ({}, {"J_regressor": np.zeros((16, 90))}, "not 24, 52 or 55"),
        ({}, {"kintree_table": np.full((2, 24), 30)}, "after its parent"),
    ],
)
def test_bad_parameters_or_models_are_refused(clip, model, message, tmp_path):
    np.savez(tmp_path / "model.npz", **write_model(tmp_path / "model.npz", 24) | model)
    np.savez(tmp_path / "clip.npz", **{"poses": np.zeros((FRAMES, 72)), "fps": 30} | clip)
    with pytest.raises(wbik.InputError, match=message):
        load_clip(tmp_path / "clip.npz", body_model=tmp_path / "model.npz")


def test_the_expressions_of_the_first_smplx_release_are_not_taken_for_shapes(tmp_path):
    model, (poses, trans, betas) = write_model(tmp_path / "model.npz", 55), parameters(55)
    np.savez(tmp_path / "model.npz", **model | {"shapedirs": model["shapedirs"][..., :20]})
    np.savez(tmp_path / "clip.npz", poses=poses, trans=trans, betas=betas, fps=30)
    clip = load_clip(tmp_path / "clip.npz", body_model=tmp_path / "model.npz")
    np.testing.assert_allclose(clip.positions, expected_joints(model, poses, trans, betas[:10]), atol=1e-9)
    assert "has 10 of the clip's 16 betas" in clip.notes[0]


def test_the_shapes_in_an_amass_folder_are_not_clips(tmp_path):
    (tmp_path / "clips").mkdir()
    for name in ("shape.npz", "female_stagei.npz"):
        np.savez(tmp_path / "clips" / name, betas=np.zeros(16))
    with pytest.raises(wbik.InputError, match="there is no"):
        retarget_folder(tmp_path / "clips", "g1", tmp_path / "out")


def test_a_pickled_model_is_never_read(tmp_path):
    np.savez(tmp_path / "clip.npz", poses=np.zeros((FRAMES, 72)), fps=30)
    (tmp_path / "SMPL_NEUTRAL.pkl").write_bytes(b"")
    with pytest.raises(wbik.InputError, match="could run code"):
        load_clip(tmp_path / "clip.npz", body_model=tmp_path / "SMPL_NEUTRAL.pkl")


def block(title, *lines):
    return "\n".join([f"{title} {{", *lines, "}"])


def properties(values):
    return block("Properties70:", *(f'P: "{key}", "", "", "",{value}' for key, value in values.items()))


def fbx_text(parents, rest, angles, shifts, kinds, seconds=None):
    """An ASCII FBX in centimetres at 30 frames a second, with XYZ Euler `angles` (frames, joints, 3) in degrees."""
    ticks, links = np.arange(len(angles)) * TICKS // 30, ['"OO",2,1']
    span = properties({"LocalStart": 0, "LocalStop": round(seconds * TICKS)} if seconds else {})
    objects = [block('AnimationStack: 1, "AnimStack::take", ""', span), block('AnimationStack: 3, "AnimStack::b", ""')]
    objects.append(block('AnimationLayer: 2, "AnimLayer::base", ""'))

    def animate(node, number, key, values):
        objects.append(block(f'AnimationCurveNode: {number}, "AnimCurveNode::", ""'))
        links.extend([f'"OO",{number},2', f'"OP",{number},{node},"{key}"'])
        for curve, (axis, column) in enumerate(zip("XYZ", values.T, strict=True), number + 1):
            arrays = {"KeyTime": ticks, "KeyValueFloat": column, "KeyAttrFlags": [4], "KeyAttrDataFloat": [0] * 4}
            arrays["KeyAttrRefCount"] = [len(ticks)]
            rows = (block(f"{name}: *{len(a)}", f"a: {','.join(map(str, a))}") for name, a in arrays.items())
            objects.append(block(f'AnimationCurve: {curve}, "AnimCurve::", ""', *rows))
            links.append(f'"OP",{curve},{number},"d|{axis}"')

    for index, (parent, kind) in enumerate(zip(parents, kinds, strict=True)):
        node, offset = 100 * (index + 1), ",".join(map(str, 100 * (rest[index] - rest[parent])))
        own = properties({"Lcl Translation": offset, "InheritType": 1 + index % 2})
        objects.append(block(f'Model: {node}, "Model::j{index}", "{kind}"', own))
        objects.append(block(f'NodeAttribute: {node + 1}, "NodeAttribute::", "{kind}"'))
        links += [f'"OO",{node},{100 * (parent + 1)}', f'"OO",{node + 1},{node}']
        animate(node, node + 10, "Lcl Rotation", angles[:, index])
        if parent < 0:
            animate(node, node + 20, "Lcl Translation", 100 * (rest[index] + shifts))
    parts = ["; FBX 7.4.0 project file", block("FBXHeaderExtension:", "FBXVersion: 7400")]
    parts.append(block("GlobalSettings:", properties({"UnitScaleFactor": 1, "TimeMode": 6})))
    return "\n".join([*parts, block("Objects:", *objects), block("Connections:", *(f"C: {link}" for link in links))])


@pytest.mark.parametrize("plain", [0, 1, 24], ids=["bones", "plain hips", "plain nodes"])
def test_an_fbx_skeleton_is_read_in_metres_without_the_props_beside_it(plain, tmp_path):
    rng, parents = np.random.default_rng(2), [*parents_of(24), -1]
    rest, shifts = rng.normal(size=(25, 3)), rng.normal(size=(FRAMES, 3))
    angles = rng.uniform(-80, 80, (FRAMES, 25, 3))
    kinds = ["Null"] * plain + ["LimbNode"] * (24 - plain) + ["Null"]
    (tmp_path / "clip.FBX").write_text(
        fbx_text(parents, rest, angles, shifts, kinds, None if plain else (FRAMES - 1) / 30)
    )
    clip = load_clip(tmp_path / "clip.FBX")
    vectors = Rotation.from_euler("xyz", angles.reshape(-1, 3), degrees=True).as_rotvec().reshape(angles.shape)
    order = [int(name[1:]) for name in clip.names]
    assert (clip.fps, clip.notes, sorted(order)) == (30, [], list(range(24)))
    assert [order[parent] if parent >= 0 else -1 for parent in clip.parents] == [parents[index] for index in order]
    np.testing.assert_allclose(clip.positions, joints_by_mujoco(parents, rest, vectors, shifts)[:, order], atol=1e-5)
    np.testing.assert_allclose(clip.rotations[:, 0], Rotation.from_rotvec(vectors[:, 0]).as_matrix(), atol=1e-6)


def test_a_broken_fbx_is_refused(tmp_path):
    def text(kind="LimbNode", seconds=None):
        return fbx_text([-1, 0], np.eye(3)[:2], np.zeros((2, 2, 3)), np.zeros((2, 3)), [kind] * 2, seconds)

    cases = {"": "not an FBX", "HIERARCHY": "not an FBX", text()[:700]: "not an FBX|no animation"}
    cases |= {text("Light"): "no skeleton", text(seconds=1e7): "must have 1 to"}
    for content, message in cases.items():
        (tmp_path / "clip.fbx").write_text(content)
        with pytest.raises(wbik.InputError, match=message):
            load_clip(tmp_path / "clip.fbx")
