"""What the viewer does, with no page. Pinocchio judges the poses."""

import numpy as np
import pytest
from small_robots import ARM, joint, urdf

import wbik_core as wbik
from wbik_core.cli import main
from wbik_core.model.geometry import sole_points
from wbik_core.motion.motion import Motion
from wbik_core.pose.options import METHODS
from wbik_core.pose.reachability.map import ReachabilityMap
from wbik_core.testing import Judge, pose_error
from wbik_core.viewer.appearance import Appearance
from wbik_core.viewer.playback import Playback
from wbik_core.viewer.reach import COLOR_MAP, colored_voxels
from wbik_core.viewer.readout import readout
from wbik_core.viewer.session import SLIDERS, WHOLE_BODY, InteractiveSession, default_parameters
from wbik_core.viewer.snapshot import Snapshot

HAND, FOOT, OTHER_FOOT = "left_rubber_hand", "left_ankle_roll", "right_ankle_roll"


@pytest.fixture
def humanoid(g1):
    return InteractiveSession(default_parameters(g1), g1)


@pytest.fixture
def arm():
    parameters = {"tasks.tip.type": "position", "tasks.tip.link": "tip", "rest_posture.elbow": 1.0}
    return InteractiveSession(parameters, wbik.Robot.from_string(ARM))


def play(session, seconds):
    for _ in range(round(20 * seconds)):
        session.advance(0.05)
    return session.snapshot()


def tip_of(arm):
    return Judge(arm.robot, ARM).pose(arm.q, "tip")[:3, 3]


def test_a_hand_follows_its_target_and_the_feet_stay(humanoid):
    judge, links = Judge(humanoid.robot), [HAND, f"{FOOT}_link", f"{OTHER_FOOT}_link"]
    hand, *feet = judge.poses(humanoid.q, links)
    goal = wbik.make_pose((0.1, 0.05, 0.15)) @ hand
    humanoid.drag(HAND, goal)
    snapshot = play(humanoid, 2)
    for now, wanted in zip(judge.poses(snapshot.q, links), [goal, *feet], strict=True):
        assert max(pose_error(now, wanted)) < 1e-3
    assert snapshot.tasks[HAND].target == pytest.approx(goal)
    assert snapshot.center_of_mass == pytest.approx(judge.center_of_mass(snapshot.q))
    assert snapshot.balance > 0
    assert snapshot.clearance > 0
    assert len(snapshot.nearest_pair) == 2
    humanoid.reset()
    assert max(pose_error(judge.pose(play(humanoid, 0.5).q, links[0]), hand)) < 1e-3


def test_a_foot_is_lifted_only_once_the_weight_is_off_it(humanoid):
    judge = Judge(humanoid.robot)
    down, other = judge.poses(humanoid.q, [f"{FOOT}_link", f"{OTHER_FOOT}_link"])
    humanoid.drag(FOOT, wbik.make_pose((0, 0, 0.08)) @ down)
    for _ in range(60):
        humanoid.advance(0.05)
        height = judge.pose(humanoid.q, f"{FOOT}_link")[2, 3] - down[2, 3]
        assert height < 1e-3 or abs(judge.center_of_mass(humanoid.q)[1] - other[1, 3]) < 0.035
    assert height == pytest.approx(0.08, abs=1e-3)
    with pytest.raises(wbik.WbikError, match="no foot would be left"):
        humanoid.drag(OTHER_FOOT, wbik.make_pose((0, 0, 0.08)) @ other)
    humanoid.set_priority("posture", 7)
    humanoid.drag(FOOT, down)
    assert np.ptp(np.array(play(humanoid, 2).polygon)[:, 1]) > abs(down[1, 3] - other[1, 3])
    assert [humanoid.tasks[name].priority for name in (FOOT, HAND, "posture")] == [0, 2, 7]


def test_priorities_decide_a_conflict_and_a_task_can_be_switched_off():
    tasks = {
        f"tasks.{name}.{key}": value for name in "ab" for key, value in {"type": "position", "link": "tip"}.items()
    }
    session = InteractiveSession(tasks | {"rest_posture.elbow": 1.0}, wbik.Robot.from_string(ARM))
    goals = {"a": (1.5, 0.5, 0), "b": (1.2, 0.9, 0)}
    for name, goal in goals.items():
        session.drag(name, wbik.make_pose(goal))
    for first, second in ("ab", "ba"):
        session.set_priority(first, 0)
        session.set_priority(second, 1)
        play(session, 2)
        assert tip_of(session) == pytest.approx(goals[first], abs=1e-3)
    session.set_priority("b", None)
    assert not play(session, 2).tasks["b"].draggable
    assert tip_of(session) == pytest.approx(goals["a"], abs=1e-3)
    with pytest.raises(wbik.WbikError, match="cannot be moved"):
        session.drag("b", np.eye(4))


@pytest.mark.parametrize("method", METHODS)
def test_each_method_follows_a_target_and_admits_a_miss(arm, method):
    arm.set_mode(method)
    arm.drag("tip", wbik.make_pose((1.3, 0.9, 0)))
    assert play(arm, 0.05).headline.startswith(f"{method}: solved")
    assert tip_of(arm) == pytest.approx((1.3, 0.9, 0), abs=1e-3)
    arm.drag("tip", wbik.make_pose((3, 0, 0)))
    assert "no solution" in play(arm, 0.05).headline


def test_a_method_that_cannot_serve_a_pose_says_so(panda):
    session = InteractiveSession({"tasks.hand.link": "panda_hand_tcp", "rest_posture.panda_joint4": -2.0}, panda)
    session.set_mode("fabrik")
    start = session.q.copy()
    session.drag("hand", wbik.make_pose((0.03, 0, 0)) @ panda.frame_pose(start, "panda_hand_tcp"))
    assert "orientation" in play(session, 0.05).headline
    assert np.array_equal(session.q, start)
    session.limb_ik.position_only = True
    assert not np.array_equal(play(session, 0.05).q, start)


def test_sliders_stop_at_the_limits_and_the_solver_takes_over_in_place(arm):
    arm.set_mode(SLIDERS)
    arm.set_joint("elbow", 7.0)
    assert arm.q[1] == 3
    assert ">elbow<" in readout(arm.robot, arm.snapshot())
    arm.set_joint("elbow", -0.5)
    arm.set_mode(WHOLE_BODY)
    assert play(arm, 0.5).q == pytest.approx([0, -0.5], abs=1e-4)


def test_random_use_keeps_the_robot_finite_and_inside_its_limits(humanoid):
    rng, judge = np.random.default_rng(0), Judge(humanoid.robot)
    refused = 0
    for _ in range(80):
        name = str(rng.choice(list(humanoid.tasks)))
        number = rng.choice([np.nan, 1e6, *rng.uniform(-1, 1, 6)])
        pose = wbik.make_pose(rng.uniform(-1, 1, 3))
        pose[0, 3] = number
        action, *arguments = [
            (humanoid.drag, name, pose),
            (humanoid.set_priority, name, [None, 0, 1, 2][rng.integers(4)]),
            (humanoid.set_joint, str(rng.choice(humanoid.robot.joint_names)), 4 * number),
            (humanoid.set_mode, str(rng.choice([WHOLE_BODY, WHOLE_BODY, SLIDERS, "lm", "ccd"]))),
        ][rng.choice(4, p=(0.5, 0.2, 0.1, 0.2))]
        try:
            action(*arguments)
        except wbik.WbikError:
            refused += 1
        snapshot = play(humanoid, 0.05)
        assert np.isfinite(snapshot.q).all()
        assert judge.excess(snapshot.q) < 1e-9
        assert "nan" not in readout(humanoid.robot, snapshot)
    assert 0 < refused < 50


def test_names_stay_text_in_the_readout():
    robot = wbik.Robot.from_string(urdf("a b", joint("&lt;img src=x&gt;", "a", "b", span=(0, 1))))
    page = readout(robot, Snapshot(np.zeros(1), '"><img>', clearance=0.1, nearest_pair=("<img>", "b")), ["<img>"])
    assert "<img" not in page
    assert "&lt;img src=x&gt;" in page


def test_a_link_with_a_missing_or_broken_mesh_is_drawn_as_sticks(tmp_path):
    (tmp_path / "broken.stl").write_text("not a mesh")
    text = ARM
    for link, file in (("upper", "absent.stl"), ("lower", "broken.stl")):
        visual = f'<visual><geometry><mesh filename="{file}"/></geometry></visual>'
        text = text.replace(f'<link name="{link}">', f'<link name="{link}">{visual}')
    (tmp_path / "arm.urdf").write_text(text)
    appearance = Appearance(wbik.Robot.from_urdf(tmp_path / "arm.urdf"))
    for link in ("upper", "lower"):
        assert max(mesh.bounds[1, 0] for mesh in appearance.meshes(link).values()) == pytest.approx(1, abs=0.05)
        assert any(link in note for note in appearance.notes)


def test_playback_matches_joints_by_name_loops_and_seeks():
    robot = wbik.Robot.from_string(ARM, base="floating")
    q = np.array([[frame, 0, 0, 0, 0, 0, 1, 0.1 * frame, -1] for frame in range(10)])
    human = np.arange(60.0).reshape(10, 2, 3)
    playback = Playback(robot, Motion(10, ["elbow", "shoulder"], q, human, np.array([-1, 0]), ["hips", "head"]))
    playback.advance(1.3)
    assert playback.snapshot().q == pytest.approx([3, 0, 0, 0, 0, 0, 1, -1, 0.3])
    playback.seek(99)
    playback.advance(0.5)
    assert np.array_equal(playback.bones(), human[9:])
    with pytest.raises(wbik.WbikError, match="no joint 'knee'"):
        Playback(robot, Motion(10, ["elbow", "knee"], q))
    with pytest.raises(wbik.WbikError, match="1 unnamed joints"):
        Playback(robot, Motion(10, [], q[:, :8]))


def test_voxels_are_cut_filtered_and_coloured():
    centers, values = np.array([(0, -1, 0), (0, 0, 0), (0, 1, 0)]), np.array([0, 0.4, 0.2])
    points, colors = colored_voxels(centers, values, 0, "y", 0)
    assert np.array_equal(points, centers[:2])
    assert np.array_equal(colors, COLOR_MAP[[0, -1]])
    assert np.array_equal(colored_voxels(centers, values, 0.5, "none", -5)[0], centers[1:])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--motion absent.npz", "cannot read absent.npz"),
        ("--motion short.csv", "unnamed joints"),
        ("--motion short.csv --base fixed", "--base floating"),
        ("--reach short.csv", "not a reachability map"),
        ("--reach arm.npz", "another robot"),
        ("--config absent.yaml", "absent.yaml"),
        ("--port 70000", "from 0 to 65535"),
    ],
)
def test_the_command_refuses_bad_input(tmp_path, monkeypatch, capsys, arguments, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "short.csv").write_text("0,0,0,0,0,0,1,0\n")
    ReachabilityMap.build(wbik.Robot.from_string(ARM), tip="tip", voxel=1, orientations=1).save("arm.npz")
    assert main(["view", "panda", *arguments.split()]) == 2
    assert cause in capsys.readouterr().err


def test_a_bare_sole_frame_stands_on_the_geometry_of_its_foot():
    box = '<collision><geometry><box size="0.2 0.1 0.06"/></geometry></collision>'
    text = urdf("leg foot sole", joint("ankle", "leg", "foot"), joint("pad", "foot", "sole", "fixed", xyz="0 0 -0.03"))
    robot = wbik.Robot.from_string(text.replace('<link name="foot">', f'<link name="foot">{box}'))
    assert abs(sole_points(robot, "sole")) == pytest.approx(np.tile((0.1, 0.05, 0), (4, 1)))
