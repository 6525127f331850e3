"""The shipped configs for other kinds of robot, and those that `wbik init` writes, follow goals."""

import numpy as np
import pytest

import wbik_core as wbik
from wbik_bringup.plan import find_config
from wbik_core.cli import main
from wbik_core.config.build import build_controller
from wbik_core.config.schema import Config, read_parameter_file
from wbik_core.testing import Judge
from wbik_core.transforms import quaternion_of
from wbik_tests.meshes import MeshWatch
from wbik_tests.needs import DATA, needs_data
from wbik_tests.sequences import Session


class Loop:
    """A robot that does as it is told. A driven base rolls as wheels do, whatever sideways speed it is sent."""

    def __init__(self, file):
        self.controller = build_controller(Config(read_parameter_file(file)))
        self.robot, self.dt = self.controller.robot, self.controller.solver.dt
        self.judge, self.q, self.now = Judge(self.robot), self.controller.solver.rest, 1.0
        self.feet, self.skid = list(self.controller.settings.base.feet), 0.0
        self.run(self.dt)
        self.controller.enable(self.now)
        self.run(self.dt)

    def run(self, seconds):
        controller, start = self.controller, self.robot.joint_start
        for _ in range(round(seconds / self.dt)):
            self.now += self.dt
            controller.measure_joints(self.now, self.robot.joint_names, self.q[start:])
            if self.robot.base == "planar":
                controller.measure_base(self.now, self.pose(self.robot.root_link))
            if command := controller.tick(self.now):
                self.q[start:] = command.positions
                assert self.judge.excess(self.q) <= 1e-9
                if command.base_twist is not None:
                    forward, sideways, turn = command.base_twist[[0, 1, 5]]
                    self.q[:3] += self.dt * np.array([forward * np.cos(self.q[2]), forward * np.sin(self.q[2]), turn])
                    self.skid = max(self.skid, abs(sideways))
        if self.feet and command:
            self.robot.set_base_pose(self.q, controller.status(self.now).base)

    def pose(self, link):
        return self.judge.pose(self.q, link)

    def move(self, task, offset, seconds):
        """Returns how far the task's link ends from its goal, and how far any foot has moved."""
        link, feet = self.controller.solver.tasks[task].link, [self.pose(foot)[:3, 3] for foot in self.feet]
        start = self.pose(link)
        self.controller.set_goals(self.now, [wbik.Goal(task, start[:3, 3] + offset, quaternion_of(start))])
        self.run(seconds)
        slips = [np.linalg.norm(self.pose(foot)[:3, 3] - was) for foot, was in zip(self.feet, feet, strict=True)]
        return np.linalg.norm(self.pose(link)[:3, 3] - start[:3, 3] - offset), max(slips, default=0.0)


def test_tiago_drives_to_a_goal_beyond_its_arm_without_sliding_sideways():
    loop = Loop(find_config("tiago_dual"))
    loop.controller.set_goals(loop.now, [wbik.Goal("right_hand", action=3)])
    assert loop.move("left_hand", (1.2, 0.4, 0.1), 8)[0] < 1e-3
    assert np.linalg.norm(loop.q[:2]) > 0.8
    assert loop.skid < 2e-3


def test_anymal_leans_for_its_arm_and_keeps_its_feet():
    loop = Loop(find_config("anymal_kinova"))
    error, slip = loop.move("hand", (0.1, 0.2, -0.1), 3)
    assert error < 1e-4
    assert slip < 2e-5
    error, slip = loop.move("hand", (1.5, 0.0, 0.0), 5)
    assert error > 0.5
    assert slip < 2e-5
    front = min(loop.pose(foot)[0, 3] for foot in ("LF_FOOT", "RF_FOOT"))
    assert loop.judge.center_of_mass(loop.q)[0] < front - 0.02


def test_the_panda_stops_above_its_table():
    loop = Loop(find_config("panda"))
    assert loop.move("hand", (0.15, 0.1, -0.2), 2)[0] < 1e-4
    loop.move("hand", (0.0, 0.0, -0.5), 3)
    assert 0.019 < loop.pose("panda_hand_tcp")[2, 3] < 0.06
    assert "table" in loop.controller.status(loop.now).nearest_pair


@pytest.mark.parametrize(
    ("robot", "feet"),
    [
        ("g1", 2),
        ("talos", 2),
        ("anymal_kinova", 4),
        ("ur5", 0),
        pytest.param(str(DATA / "robots" / "h1.urdf"), 2, marks=needs_data, id="h1"),
    ],
)
def test_a_starting_config_works_as_it_is_written(robot, feet, tmp_path):
    file = tmp_path / "mine.yaml"
    assert main(["init", robot, "-o", str(file)]) == 0
    loop = Loop(file)
    assert len(loop.feet) == feet
    loop.run(1)
    hand = list(loop.controller.solver.tasks)[-2]
    error, slip = loop.move(hand, (-0.04, 0.0, 0.03), 3)
    assert error < 1e-3
    assert slip < 2e-5


@pytest.mark.parametrize(
    ("collision", "touches"), [({}, False), ({"enabled": True}, False), ({"minimal_pairs": []}, True)]
)
def test_g1s_starting_config_keeps_its_hips_off_its_pelvis(collision, touches, tmp_path):
    assert main(["init", "g1", "-o", str(tmp_path / "g1.yaml")]) == 0
    inwards = {"left_hip_roll_joint": -0.5, "right_hip_roll_joint": 0.5}
    squeeze = {"type": "posture", "joints": list(inwards), "target": inwards, "priority": 2}
    session = Session(tmp_path / "g1.yaml", collision=collision, tasks={"squeeze": squeeze})
    rng = np.random.default_rng(0)
    for _ in range(6):
        session.send([wbik.make_pose(rng.uniform((-0.5, -0.5, 0.1), 0.5), rng.normal(size=4)) for _ in range(2)])
        session.run(2.5)
    pairs = [
        (link, f"{side}_hip_roll_link") for link in ("pelvis", "pelvis_contour_link") for side in ("left", "right")
    ]
    path = [session.scene.standing(joints) for joints in session.path[::10]]
    assert (MeshWatch(session.scene.judge, pairs).watch(path, enough=1e-3) <= 0) == touches


def test_init_never_overwrites(tmp_path):
    (file := tmp_path / "mine.yaml").write_text("mine")
    assert main(["init", "ur5", "-o", str(file)]) == 2
    assert file.read_text() == "mine"
