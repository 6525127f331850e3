"""A motion played through a running controller."""

import copy

import numpy as np
import pinocchio as pin
import pytest

import wbik_core as wbik
from wbik_core.control.playback.keyframes import Keyframes
from wbik_core.motion.motion import Motion

FEET = ["left_ankle_roll_link", "right_ankle_roll_link"]


class Run:
    """A controller whose robot is wherever it was last sent."""

    def __init__(self, config, **parameters):
        self.controller = wbik.Controller.from_config(config, start_enabled=True, **parameters)
        self.robot, self.now, self.path, self.reasons = self.controller.robot, 0.0, [], []
        self.joints = self.controller.solver.rest[self.robot.joint_start :]
        self.tick(2)

    def tick(self, count=1):
        for _ in range(count):
            self.now += self.controller.solver.dt
            self.controller.measure_joints(self.now, self.robot.joint_names, self.joints)
            if command := self.controller.tick(self.now):
                self.joints = command.positions
                self.path.append(self.controller.last_tick().step.q.copy())
            self.reasons.append(self.controller.reason)

    def play(self, motion, **options):
        self.controller.play(self.now, motion, **options)
        for _ in range(20_000):
            if not self.controller.playing:
                return np.array(self.path)
            self.tick()
        raise AssertionError("it never ends")


def waves(robot, rest, seed, size, seconds=2.0):
    rng, times = np.random.default_rng(seed), np.arange(round(30 * seconds))[:, None] / 30
    joints = rest + size * np.sin(rng.uniform(1, 6, len(rest)) * times + rng.uniform(0, 6, len(rest)))
    base = np.tile([3, -2, 0.7, 0, 0, 0.6, 0.8], (len(times), 1))
    return Motion(30, robot.joint_names, np.hstack([base, np.clip(joints, *robot.limits[:2])]))


def test_an_arm_passes_through_every_frame_and_stays_at_the_last():
    run = Run("panda.yaml")
    motion = waves(run.robot, run.joints, 0, 0.3)
    moving = [name in run.controller.commanded for name in run.robot.joint_names]
    path, wanted = run.play(motion)[:, moving], motion.q[:, 7:][:, moving]
    assert np.abs(path[:, None] - wanted).max(axis=2).min(axis=0).max() < 0.02
    assert run.reasons[-1] == "the motion has ended"
    run.tick(200)
    assert np.abs(run.joints[moving] - wanted[-1]).max() < 2e-3


@pytest.mark.parametrize("seed", range(2))
def test_a_wild_motion_keeps_the_feet_the_balance_and_the_limits(seed):
    run = Run("g1.yaml")
    robot, path = run.robot, run.play(waves(run.robot, run.joints, seed, 0.9, 1.0))
    convert = robot.pinocchio_map()
    model, data, feet, centers = convert.model, convert.model.createData(), [], []
    for q in path[::10]:
        centers.append(pin.centerOfMass(model, data, convert.to_configuration(q))[:2].copy())
        pin.updateFramePlacements(model, data)
        feet.append([data.oMf[model.getFrameId(foot, pin.FrameType.BODY)].homogeneous for foot in FEET])
    assert np.ptp(feet, axis=0).max() < 1e-3
    assert np.abs(centers).max() < 0.06  # the soles reach 0.085 m from the origin
    assert np.abs(np.diff(path[:, 7:], axis=0)).max() <= 2.0 * 0.005 * 1.001
    assert np.abs(np.diff(path[:, 7:], 2, axis=0)).max() <= 10.0 * 0.005**2 * 1.001
    assert np.ptp(path[:, 7:], axis=0).max() > 1.0
    assert any("without its steps" in reason for reason in run.reasons)


@pytest.mark.parametrize("config", ["talos.yaml", "anymal_kinova.yaml"])
def test_other_ways_to_balance_do_not_hold_the_arms_back(config):
    run = Run(config)
    motion = waves(run.robot, run.joints, 0, 0.15, 1.0)
    arms = [name.startswith(("arm", "j2s")) and name in run.controller.commanded for name in run.robot.joint_names]
    path = run.play(Keyframes.of(motion.joint_names, np.arange(30) / 30, motion.q[:, 7:]))
    assert np.abs(path[-1] - motion.q[-1])[7:][arms].max() < 0.1


def test_an_order_to_walk_ends_it():
    run = Run("g1.yaml", walking={"enabled": True})
    raised = Keyframes.of(["left_shoulder_pitch_joint"], [0.0], [[-2.0]])
    run.controller.play(run.now, raised)
    run.tick(100)
    run.controller.walk_to(run.now, (0.3, 0, 0))
    run.tick(200)
    with pytest.raises(wbik.InputError, match="is walking"):
        run.controller.play(run.now, raised)
    run.tick(1200)
    assert not run.controller.playing
    assert run.path[-1][0] - run.path[0][0] == pytest.approx(0.3, abs=0.06)


def test_it_keeps_the_arms_out_of_the_body_and_says_so():
    run = Run("g1.yaml")
    run.play(Keyframes.of(["left_shoulder_roll_joint"], [0.0], [[-1.0]]))
    assert run.joints[run.robot.joint_index("left_shoulder_roll_joint")] > -0.3
    assert "left_shoulder_roll_joint was up to" in run.reasons[-1]


def test_a_squat_is_followed_with_or_without_its_base():
    legs = {"hip_pitch": -0.8, "knee": 1.5, "ankle_pitch": -0.7}
    names = [f"{side}_{joint}_joint" for side in ("left", "right") for joint in legs]
    run = Run("g1.yaml")
    other = copy.deepcopy(run)
    squat = run.play(Keyframes.of(names, [0.0], [2 * list(legs.values())]))[-1]
    assert squat[2] < run.path[0][2] - 0.1
    elsewhere = squat.copy()
    turn = wbik.make_pose((4, 5, 0), (0, 0, 0.8, 0.6))
    run.robot.set_base_pose(elsewhere, turn @ run.robot.frame_pose(squat, run.robot.root_link))
    assert np.abs(other.play(Motion(30, [], elsewhere[None]))[-1] - squat).max() < 0.05


@pytest.mark.parametrize("how", ["goal", "stop", "disable", "rest"])
def test_it_is_stopped_smoothly_and_does_not_resume(how):
    run = Run("panda.yaml")
    controller = run.controller
    controller.play(run.now, waves(run.robot, run.joints, 1, 0.4))
    run.tick(round(1.5 / controller.solver.dt))
    {
        "goal": lambda: controller.set_goals(run.now, [wbik.Goal(next(iter(controller.solver.tasks)), action=1)]),
        "stop": controller.stop_playing,
        "disable": controller.disable,
        "rest": lambda: controller.go_to_rest(run.now),
    }[how]()
    run.tick(round(4 / controller.solver.dt))
    path = np.array(run.path)
    assert not controller.playing
    assert np.abs(path[-1] - path[-2]).max() < 1e-4
    assert (np.abs(np.diff(path, 2, axis=0)) <= controller.solver.dofs["max_change"] * 1.001).all()


@pytest.mark.parametrize(
    ("names", "times", "positions", "message"),
    [
        (["panda_joint1"], [0, 1], [[0], [np.nan]], "not finite"),
        (["panda_joint1"], [1, 1], [[0], [0]], "must increase"),
        (["panda_joint1"], [0, 1e4], [[0], [0]], "at most 600 s"),
        (["panda_joint1"], [0, 1], [[0], [0, 1]], "must be numbers"),
        (["panda_joint1"] * 2, [0], [[0, 0]], "each once"),
        (["panda_joint1", "base/x"], [0], [[0, 0]], "needs all of"),
        (["panda_jont1"], [0], [[0]], "panda_joint1"),
    ],
)
def test_a_bad_motion_is_refused_and_the_last_goes_on(names, times, positions, message):
    run = Run("panda.yaml")
    run.controller.play(run.now, Keyframes.of(["panda_joint1"], [0], [[0.5]]))
    with pytest.raises(wbik.WbikError, match=message):
        run.controller.play(run.now, Keyframes.of(names, times, positions))
    assert run.controller.playing
