"""Reading clips, and finding the mapping."""

import re

import numpy as np
import pytest

import wbik_core as wbik
from wbik_core.retarget import Clip, Mapping, load_clip, retarget
from wbik_core.retarget.human.bvh import parse_bvh
from wbik_core.retarget.human.clip import SMPL_BODY
from wbik_core.retarget.human.model import HumanModel
from wbik_core.retarget.human.skeleton import find_human_parts
from wbik_core.retarget.robot.anatomy import find_robot_parts
from wbik_tests.bench.retarget_human import FPS, SKELETON, Style, bvh_text, walk
from wbik_tests.bench.retarget_judge import BONES, judge_of

HUMAN = walk(1.0, turn=0.4)
TEXT = bvh_text(HUMAN)
PARTS = dict(zip(("hip", "knee", "ankle", "shoulder", "elbow", "wrist", "foot"), (*BONES, "ToeBase"), strict=True))
STYLES = {
    "z up in metres": Style(up="z", unit=1.0),
    "x up in inches": Style(up="x", unit=0.0254),
    "mixed orders": Style(orders=("XYZ", "ZYX", "YXZ", "XZY", "YZX")),
    "root offset": Style(root_offset=True),
    "dummy root": Style(dummy_root=True, root_offset=True),
    "six channels": Style(six_channels=True),
    "odd rest pose": Style(odd_rest=True),
    "calibration frame": Style(calibration=True),
    "prefixed names": Style(name="mixamorig:{name}"),
    "meaningless names": Style(name="bone {index}"),
    "all at once": Style("z", 1e-3, ("YZX", "XYZ"), True, True, True, True, True, "j{index}"),
}


@pytest.fixture(scope="module")
def robot():
    return judge_of("G1").robot


@pytest.fixture(scope="module")
def plain(robot):
    return retarget(parse_bvh(TEXT), robot)


@pytest.mark.parametrize("style", STYLES.values(), ids=STYLES)
def test_every_style_of_bvh_gives_the_same_human_and_motion(style, robot, plain):
    clip = parse_bvh(bvh_text(HUMAN, style))
    assert clip.fps == FPS
    result = retarget(clip, robot)
    assert result.mapping.up == style.up
    for side in ("Left", "Right"):
        for part, bone in PARTS.items():
            name = style.name.format(name=side + bone, index=list(SKELETON).index(side + bone))
            assert result.mapping.human[f"{side.lower()}_{part}"] == name
            at = clip.positions[style.calibration :, clip.names.index(name)] * style.unit
            np.testing.assert_allclose(
                np.roll(at, -"zxy".index(style.up), axis=1), HUMAN.positions[side + bone], atol=1e-6
            )
    np.testing.assert_allclose(result.motion.q, plain.motion.q, atol=0.03)


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", " \n\n").replace(" ", "\t"),
        lambda text: text.replace("\n{", " {").rstrip(),
        str.lower,
    ],
)
def test_a_file_as_people_save_it(change, tmp_path):
    (tmp_path / "a.BVH").write_bytes(change(TEXT).encode())
    np.testing.assert_array_equal(load_clip(tmp_path / "a.BVH").positions, parse_bvh(TEXT).positions)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not BVH"),
        (TEXT.rsplit("\n", 3)[0], "announces 61 frames, and 59"),
        (TEXT[:-30], "each frame must be"),
        (TEXT.rpartition(" ")[0] + " nan", "frame 60 is not finite"),
        (TEXT.replace("Time: 0.0166667", "Time: 0"), "Frame Time"),
        (TEXT.replace("}\n", "", 1), "never closed"),
        (TEXT.replace("Zrotation", "Wrotation", 1), "CHANNELS of 'Hips'"),
        (TEXT.replace("OFFSET 0", "OFFSET zero", 1), "OFFSET of 'Hips'"),
    ],
    ids=lambda value: value[-12:],
)
def test_a_broken_file_is_refused_with_its_cause(text, message, tmp_path):
    (tmp_path / "a.bvh").write_text(text)
    with pytest.raises(wbik.InputError, match=f"a.bvh.*{message}"):
        load_clip(tmp_path / "a.bvh")


def test_positions_in_smpl_order_or_with_names_alone(robot, plain, tmp_path):
    limbs = PARTS | {"collar": "Shoulder"}
    bones = {f"{side.lower()}_{part}": side + bone for side in ("Left", "Right") for part, bone in limbs.items()}
    bones |= {"pelvis": "Hips", "spine1": "Spine", "spine2": "Spine", "spine3": "Chest", "neck": "Neck", "head": "Head"}
    positions = np.stack([HUMAN.positions[bones[name]] for name in SMPL_BODY], axis=1)
    np.savez(tmp_path / "smplx.npz", joints=np.pad(positions, ((0, 0), (0, 33), (0, 0))), mocap_frame_rate=FPS)
    np.savez(tmp_path / "named.npz", positions=positions[:, ::-1], names=list(SMPL_BODY)[::-1], fps=FPS)
    for name in ("smplx.npz", "named.npz"):
        result = retarget(tmp_path / name, robot)
        np.testing.assert_allclose(result.motion.q[:, :22], plain.motion.q[:, :22], atol=0.05)
        assert "left_hand" in result.mapping.notes[0]


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"poses": np.zeros((2, 165))}, "no single number `fps`"),
        ({"positions": np.zeros((2, 22, 3))}, "fps"),
        ({"positions": np.array([{}]), "fps": 30}, "no array of joint"),
        ({"positions": np.zeros((2, 9, 3)), "fps": 30}, "give their names"),
        ({"positions": np.full((2, 22, 3), np.nan), "fps": 30}, "'pelvis' is not finite"),
        ({"positions": np.zeros((2, 2, 3)), "fps": 30, "parents": [1, 0]}, "loop"),
    ],
)
def test_bad_arrays_are_refused(arrays, message, tmp_path):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(wbik.InputError, match=message):
        load_clip(tmp_path / "a.npz")


def test_a_damaged_archive_is_refused(tmp_path):
    np.savez_compressed(file := tmp_path / "a.npz", positions=np.arange(6600.0).reshape(100, 22, 3), fps=30)
    data = file.read_bytes()
    file.write_bytes(data[:70] + b"\xff" * 40 + data[110:])
    with pytest.raises(wbik.InputError, match=r"a\.npz is not an NPZ"):
        load_clip(file)


def test_a_clip_takes_lists_for_arrays(robot, plain):
    clip = parse_bvh(TEXT)
    listed = Clip(clip.positions.tolist(), clip.fps, clip.names, clip.parents.tolist(), clip.rotations.tolist())
    np.testing.assert_allclose(retarget(listed, robot).motion.q, plain.motion.q, atol=1e-6)


def test_skeletons_of_other_proportions_and_orders_are_mapped_without_names():
    rng, names = np.random.default_rng(0), list(SKELETON)
    for _ in range(20):
        stretch = {name.removeprefix("Left"): rng.uniform(0.75, 1.3) for name in names}
        at = {"Hips": HUMAN.positions["Hips"]}
        for name, (parent, _) in list(SKELETON.items())[1:]:
            bone = HUMAN.positions[name] - HUMAN.positions[parent]
            at[name] = at[parent] + bone * stretch[re.sub("Left|Right", "", name)]
        order = rng.permutation(names).tolist()
        parents = [order.index(SKELETON[name][0]) if name != "Hips" else -1 for name in order]
        found = find_human_parts(Clip(np.stack([at[name] for name in order], axis=1), FPS, parents=parents))
        for side in ("Left", "Right"):
            assert [found[f"{side.lower()}_{part}"] for part in PARTS] == [
                f"body_{order.index(side + bone)}" for bone in PARTS.values()
            ]


@pytest.mark.parametrize(
    ("name", "knee", "elbow"),
    [("g1", "left_knee_link", "right_elbow_link"), ("talos", "leg_left_4_link", "arm_right_4_link")],
)
def test_a_robot_is_mapped_without_names(name, knee, elbow):
    robot = wbik.Robot.from_urdf(name, base="floating")
    codes = {link: f"part{index}" for index, link in enumerate(robot.link_names)}
    text = re.sub(
        r'(<link name| link)="([^"]+)"', lambda m: f'{m[1]}="{codes.get(m[2], m[2])}"', robot.description.text
    )
    found = find_robot_parts(wbik.Robot.from_string(text, base="floating"))
    assert (found["left_knee"], found["right_elbow"]) == (codes[knee], codes[elbow])
    assert found == {part: codes[link] for part, link in find_robot_parts(robot).items()}


def test_what_cannot_be_mapped_is_named(robot, plain):
    assert "not mapped, for the robot has none: head" in plain.mapping.notes
    with pytest.raises(wbik.ConfigError, match="robot's left_shoulder, left_elbow"):
        retarget(parse_bvh(TEXT), "ur5")
    names = [name for name in SKELETON if not re.search("Arm|Hand", name)]
    with pytest.raises(wbik.ConfigError, match="left_elbow"):
        retarget(Clip(np.stack([HUMAN.positions[name] for name in names], axis=1), FPS, names), robot)


def test_a_saved_mapping_gives_the_same_motion_and_an_edit_counts(robot, plain, tmp_path):
    file, clip = tmp_path / "mapping.yaml", parse_bvh(TEXT)
    plain.mapping.save(file)
    assert Mapping.load(file) == plain.mapping
    np.testing.assert_array_equal(retarget(clip, robot, mapping=file).motion.q, plain.motion.q)

    text = re.sub(r"scale: \S+", "Scale: 5e-3", file.read_text()).replace("human: LeftHand_end", "human: null")
    file.write_bytes(("\ufeff" + text.replace("\n", "\r\n")).encode())
    edited = retarget(clip, robot, mapping=file)
    assert edited.mapping.human["left_hand"] is None
    travels = [np.linalg.norm(np.diff(result.motion.q[[0, -1], :2], axis=0)) for result in (edited, plain)]
    assert travels[0] < 0.9 * travels[1]
    np.testing.assert_allclose(
        edited.motion.human_positions / 0.005, plain.motion.human_positions / plain.mapping.scale
    )


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("parts: {left_nee: {human: LeftLeg}}", "left_knee"),
        ("parts: {left_knee: {human: LeftLek}}", "LeftLeg"),
        ("parts: {left_knee: {human: LeftUpLeg}}", "in one place"),
        ("scale: -1", "scale must be"),
        ("up: sky", "up axis"),
    ],
)
def test_a_bad_mapping_is_refused(line, message, tmp_path):
    (tmp_path / "m.yaml").write_text(f"format_version: 1\n{line}\n")
    with pytest.raises(wbik.WbikError, match=message):
        HumanModel(parse_bvh(TEXT), Mapping.load(tmp_path / "m.yaml"))
