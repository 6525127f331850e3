"""What `wbik init` writes for robots of many shapes. Pinocchio judges the postures."""

import numpy as np
import pytest
import yaml
from mjcf_models import mjcf
from scipy.spatial.transform import Rotation
from small_robots import joint, urdf

import wbik_core as wbik
from wbik_core.cli import main
from wbik_core.testing import Judge

X, Y, Z = np.eye(3)
SIDES = {"left": 1, "right": -1}


def words(numbers):
    return " ".join(map(str, numbers))


def humanoid(rng, *, root_height=None, soles=True):
    """A URDF and its scale, with placeholder limits, axes of either sign, offset ankles and rotated foot frames."""
    size, ankle_x, joints, names = rng.uniform(0.6, 1.4), rng.uniform(-0.025, 0.025), [], ["pelvis"]

    def add(name, parent, xyz, axis=None, rpy=(0, 0, 0)):
        kind, axis = ("fixed", Z) if axis is None else ("revolute", rng.choice([-1, 1]) * axis)
        place = {"xyz": words(size * np.array(xyz)), "rpy": words(rpy), "axis": words(axis)}
        joints.append(joint(name, parent, name, kind, span=(-3.14, 3.14), **place))
        names.append(name)
        return name

    def chain(parent, side, *steps):
        for name, xyz, axis in steps:
            parent = add(f"{side}_{name}", parent, np.multiply(xyz, (1, SIDES.get(side, 0), 1)), axis)
        return parent

    chest = add("chest", "pelvis", (0, 0, 0.1), Z)
    chain(chest, "neck", ("yaw", (0, 0, 0.35), Z), ("pitch", (0, 0, 0.05), Y))
    boxes = {}
    for side in SIDES:
        hip = ("hip_pitch", (0, 0.1, -0.05), Y), ("hip_roll", (0, 0, 0), X), ("hip_yaw", (0, 0, -0.1), Z)
        leg = ("knee", (0, 0, -0.2), Y), ("ankle_pitch", (0, 0, -0.3), Y), ("ankle_roll", (ankle_x, 0, 0), X)
        turn = Rotation.create_group("O")[int(rng.integers(24))]
        foot = add(f"{side}_foot", chain("pelvis", side, *hip, *leg), (0, 0, 0), rpy=rpy_of(turn))
        place = f'xyz="{words(turn.inv().apply(size * np.array([0.04, 0, -0.04])))}" rpy="{words(rpy_of(turn.inv()))}"'
        boxes[foot] = f'<collision><origin {place}/><geometry><box size="{words(size * np.array([0.24, 0.1, 0.02]))}"/>'
        shoulder = ("shoulder", (0, 0.2, 0.25), Y), ("arm_roll", (0, 0, 0), X), ("arm_yaw", (0, 0, -0.1), Z)
        chain(chest, side, *shoulder, ("elbow", (0, 0, -0.15), Y), ("wrist", (0, 0, -0.2), Z))
    if root_height is not None:
        joints.append(joint("mount", "footprint", "pelvis", "fixed", xyz=f"0 0 {0.7 * size - root_height}"))
    text = urdf(" ".join(names), *joints).replace("</robot>", '<link name="footprint"/>' * (root_height is not None))
    for foot, box in boxes.items() if soles else ():
        text = text.replace(f'<link name="{foot}">', f'<link name="{foot}">{box}</geometry></collision>')
    return text + "</robot>", size


def rpy_of(rotation):
    return rotation.as_euler("xyz", suppress_warnings=True)


def init(text, folder, *flags):
    (folder / "robot.urdf").write_text(text)
    assert main(["init", str(folder / "robot.urdf"), "-o", str(folder / "robot.yaml"), *flags]) == 0
    return yaml.safe_load((folder / "robot.yaml").read_text())["/**/wbik"]["ros__parameters"]


def run(controller, joints, start, seconds):
    for now in np.arange(start, start + seconds, controller.solver.dt):
        controller.measure_joints(now, controller.robot.joint_names, joints)
        joints = command.positions if (command := controller.tick(now)) else joints
    q = np.r_[np.zeros(7), joints]
    controller.robot.set_base_pose(q, controller.status(now).base)
    return q


@pytest.mark.parametrize("seed", range(12))
def test_a_humanoid_stands_upright_on_its_soles_and_its_knees_point_forwards(seed, tmp_path):
    text, size = humanoid(np.random.default_rng(seed), root_height=[None, 0.0, -0.03, 0.05][seed % 4])
    config = init(text, tmp_path)
    tasks = config["tasks"]
    assert (config["base"]["type"], config["base"]["feet"]) == ("floating", ["left_foot", "right_foot"])
    assert [tasks[name]["link"] for name in ("pelvis", "torso", "head")] == ["pelvis", "chest", "neck_pitch"]
    assert (tasks["balance"]["type"], tasks["com"]["type"]) == ("support_polygon", "com")

    controller = wbik.Controller.from_config(tmp_path / "robot.yaml", start_enabled=True)
    judge, rest = Judge(controller.robot), controller.solver.rest[7:]
    q = run(controller, rest, 1, 0.5)
    np.testing.assert_allclose(q[7:], rest, atol=2e-3)
    np.testing.assert_allclose(judge.pose(q, "chest")[:3, :3], np.eye(3), atol=0.01)
    np.testing.assert_allclose(judge.center_of_mass(q)[:2], 0, atol=2e-3)
    assert judge.pose(q, "left_foot")[2, 3] == pytest.approx(0.05 * size, abs=1e-3)
    for start, height in ((2, 0.35), (5, 3.0)):  # a squat, then a stretch
        controller.set_goals(
            start, [wbik.Goal(f"{side}_wrist", (0.1, 0.2 * y, height * size)) for side, y in SIDES.items()]
        )
        for each in (q, q := run(controller, q[7:], start, 3)):
            for side in SIDES:
                hip, knee, ankle = judge.poses(
                    each, [f"{side}_{name}" for name in ("hip_pitch", "knee", "ankle_pitch")]
                )
                assert np.cross((knee - hip)[:3, 3], (ankle - knee)[:3, 3])[1] > 0.003 * size**2


def test_the_head_the_torso_and_the_centre_of_mass_follow_goals(tmp_path):
    init(humanoid(np.random.default_rng(1))[0], tmp_path)
    controller = wbik.Controller.from_config(tmp_path / "robot.yaml", start_enabled=True)
    judge, q = Judge(controller.robot), run(controller, controller.solver.rest[7:], 1, 0.1)
    torso, head = Rotation.from_euler("z", 0.2), Rotation.from_euler("ZY", (-0.5, 0.3))
    goals = wbik.Goal("torso", None, torso.as_quat()), wbik.Goal("head", None, head.as_quat())
    controller.set_goals(1.1, [*goals, wbik.Goal("com", (0.02, 0.03, 0))])
    q = run(controller, q[7:], 1.1, 4)
    np.testing.assert_allclose(judge.center_of_mass(q)[:2], (0.02, 0.03), atol=1e-3)
    for link, rotation in (("chest", torso), ("neck_pitch", head)):
        np.testing.assert_allclose(judge.pose(q, link)[:3, :3], rotation.as_matrix(), atol=0.01)


def test_with_no_sole_it_warns_and_holds_the_centre_of_mass(tmp_path, capsys):
    tasks = init(humanoid(np.random.default_rng(0), soles=False)[0], tmp_path)["tasks"]
    assert "balance" not in tasks
    assert tasks["com"]["priority"] < tasks["left_wrist"]["priority"]
    assert "no support polygon" in capsys.readouterr().err
    assert "no support polygon" in (tmp_path / "robot.yaml").read_text()


def test_a_fixed_base_can_be_asked_for(tmp_path):
    config = init(humanoid(np.random.default_rng(0))[0], tmp_path, "--base", "fixed")
    assert config["base"] == {"type": "fixed"}


def test_a_grippers_jaws_are_not_part_of_its_arm(tmp_path):
    arm = [joint(f"j{i}", f"l{i}", f"l{i + 1}", xyz="0 0 0.2", axis=words(np.eye(3)[i % 3])) for i in range(6)]
    jaws = joint("jaw", "l6", "a", "prismatic"), joint("other", "l6", "b", "prismatic", extra='<mimic joint="jaw"/>')
    config = init(urdf("l0 l1 l2 l3 l4 l5 l6 a b", *arm, *jaws), tmp_path)
    assert (config["locked_joints"], config["tasks"]["l6"]["type"]) == (["jaw"], "frame")


@pytest.mark.parametrize(
    ("name", "base", "head"),
    [("pr2", "fixed", True), ("tiago_dual", "fixed", True), ("talos", "floating", True), ("g1", "floating", False)],
)
def test_the_example_robots_bases_and_heads(name, base, head, capsys):
    assert main(["init", name]) == 0
    config = yaml.safe_load(capsys.readouterr().out)["/**/wbik"]["ros__parameters"]
    assert (config["base"]["type"], "head" in config["tasks"]) == (base, head)


def test_a_four_bar_gripper_is_locked_with_its_loop_closed(tmp_path, capsys):
    arm = "".join(f'<body name="l{i}" pos="0 0 0.2"><joint axis="{words(np.eye(3)[i % 3])}"/><geom/>' for i in range(6))
    gripper = """<body name="crank"><joint name="drive" range="0 40"/><geom/>
      <body name="rod" pos="0.1 0 0"><joint name="pin"/><geom/></body></body>
      <body name="rocker" pos="0 0.05 0"><joint name="pivot"/><geom/></body>"""
    loop = '<equality><connect body1="rod" body2="rocker" anchor="0 0.05 0"/></equality>'
    config = init(mjcf(arm + gripper + "</body>" * 6, loop), tmp_path)
    assert (config["locked_joints"], list(config["tasks"])) == (["drive", "pin", "pivot"], ["l5", "posture"])
    assert [config["rest_posture"][name] for name in config["locked_joints"]] == [0, 0, 0]
    assert "closed loop" in capsys.readouterr().err
