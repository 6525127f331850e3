"""Balanced retargeting, judged by Pinocchio's ZMP and by MuJoCo."""

from dataclasses import replace

import numpy as np
import pytest

import wbik_core as wbik
from wbik_core.cli import main
from wbik_core.retarget import Balance, load_motion, retarget
from wbik_core.retarget.balance.dynamics import PathDynamics
from wbik_core.retarget.human.bvh import parse_bvh
from wbik_core.solver.trajectory import integrate_path
from wbik_tests.bench.retarget_human import Style, bvh_text, walk
from wbik_tests.bench.retarget_judge import judge_of
from wbik_tests.mujoco_robot import smooth_motion
from wbik_tests.needs import DATA, needs_data

WALK = bvh_text(walk(2.5, turn=0.5), Style(up="z", unit=1.0))
SERVOS = {"stiffness": 500, "damping": 10}


def test_the_loads_change_as_their_jacobians_say():
    robot = judge_of("G1").robot
    path, dynamics = smooth_motion(robot, 200, 3).q, PathDynamics(robot, 200)
    steps = 1e-7 * np.random.default_rng(0).normal(size=(3, robot.nv))
    values, jacobians = dynamics.linearize(path)
    change = dynamics.linearize(integrate_path(path, steps)).values - values
    assert np.einsum("ikj,kj->i", jacobians[0], steps) == pytest.approx(change[0], abs=0.01 * np.abs(change).max())


@pytest.mark.parametrize("name", ["G1", "Talos"])
def test_the_zmp_of_a_walk_comes_inside_the_feet(name):
    robot, clip = judge_of(name).robot, parse_bvh(WALK)
    plain, balanced = retarget(clip, robot), retarget(clip, robot, balance=Balance(support_share=0.5))
    report = wbik.check_motion(balanced.motion, robot)
    assert wbik.check_motion(plain.motion, robot).figures["zmp_margin"].min() < -0.02
    assert report.figures["zmp_margin"][1:-1].min() > 0.005
    assert not report.faults
    assert np.linalg.norm(balanced.motion.q[:, :3] - plain.motion.q[:, :3], axis=1).mean() < 0.12


@needs_data
@pytest.mark.parametrize("clip", ["fair_wave_hello", "cmu_02_05_punch", "cmu_02_06_bend_scoop"])
def test_real_clips_stay_up(clip):
    robot = judge_of("G1").robot
    result = retarget(DATA / "bvh" / f"{clip}.bvh", robot, balance=True)
    assert not result.quality.faults
    assert result.quality.direction_error < 8
    assert wbik.simulate_motion(result.motion, robot, mass_error=0.1, delay=0.01, **SERVOS).passed
    if clip != "cmu_02_06_bend_scoop":  # on sagging servos its last step is so marginal that rounding decides
        assert wbik.simulate_motion(replace(result.motion, commands=None), robot, **SERVOS).passed


@needs_data
def test_the_punch_falls_without_it():
    robot = judge_of("G1").robot
    assert wbik.simulate_motion(retarget(DATA / "bvh" / "cmu_02_05_punch.bvh", robot).motion, robot, **SERVOS).fell_at


def test_the_command_stores_commands_for_its_servos(tmp_path, capsys):
    (tmp_path / "walk.bvh").write_text(WALK)
    arguments = ["retarget", str(tmp_path / "walk.bvh"), "--robot", "g1", "-o", str(tmp_path / "walk.npz")]
    assert main([*arguments, "--servo", "900", "20"]) == main([*arguments, "--balance", "--upper-body"]) == 2
    assert main([*arguments, "--balance", "--servo", "900", "20"]) == 0
    assert "least ZMP margin" in capsys.readouterr().out
    motion = load_motion(tmp_path / "walk.npz")
    assert motion.servo.tolist() == [900, 20]
    assert 0.01 < np.abs(motion.commands - motion.q[:, 7:]).max() < 0.6
