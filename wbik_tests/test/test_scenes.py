"""The whole-body scenes, with default settings, judged by Pinocchio."""

import numpy as np
import pytest

import wbik_core as wbik
from wbik_tests import scenes
from wbik_tests.scenes import G1, TALOS, away, run

both = pytest.mark.parametrize("humanoid", [G1, TALOS], ids=lambda humanoid: humanoid.name)


def check_holds(result):
    assert result.foot_slip.max() <= 2e-5
    assert result.com_drift.max() <= 2e-5
    assert result.position_excess <= 1e-9
    assert result.velocity_excess <= 1e-9
    assert not [step.message for step in result.steps if step.status == "failed"]


@both
def test_reach(humanoid):
    result = run(humanoid, scenes.reach)
    check_holds(result)
    assert np.median(result.hand_error) <= 1e-4


@both
def test_far(humanoid, backend):
    result = run(humanoid, scenes.far, duration=12, **backend)
    check_holds(result)
    assert result.reversals() == 0
    assert result.residual_speed() <= 0.05
    assert result.return_time() <= 1.5
    assert set(humanoid.hands) <= set(result.steps[1999].out_of_reach)


@both
@pytest.mark.parametrize("variant", [name for name in scenes.VARIANTS if name != "far"])
def test_other_far_goals(humanoid, variant):
    result = scenes.run_variant(humanoid, variant)
    check_holds(result)
    assert result.reversals() == 0
    assert result.residual_speed() <= 0.05
    assert result.return_time() <= 3


@both
def test_far_under_the_shipped_limits(humanoid):
    limits = scenes.shipped_limits()
    result = run(humanoid, scenes.far, **limits)
    check_holds(result)
    assert result.reversals() == 0
    assert np.abs(result.velocities[:, 6:]).max() <= limits["max_velocity"] + 1e-9
    assert np.abs(np.diff(result.velocities[:, 6:], axis=0)).max() / result.dt <= limits["max_acceleration"] + 1e-6


@both
def test_a_step_in_the_goal_does_not_overshoot(humanoid):
    assert scenes.step_overshoot(humanoid) <= 1e-3


def test_a_minute_of_squats_with_a_hand_out_of_reach():
    (robot, judge), q = scenes.load(G1), scenes.standing(G1)
    com, hand = wbik.ComTask(priority=1), wbik.PositionTask(G1.hands[0], priority=2, target=(2, 0.5, 1.5))
    solver = wbik.Solver(robot, [*map(wbik.FrameTask, G1.feet), com, hand, wbik.PostureTask(priority=3)])
    feet, start = np.array(judge.poses(q, list(G1.feet))), judge.center_of_mass(q)
    for tick in range(12_000):
        com.target = start - (0, 0, 0.08 * (1 - np.cos(np.pi * tick * solver.dt)))
        q = solver.step(q).q
        if tick % 10 == 0:
            assert np.abs(judge.poses(q, list(G1.feet)) - feet).max() < 2e-5
            assert np.linalg.norm(judge.center_of_mass(q) - com.target) < 1e-3


def test_a_circle_and_then_rest():
    def circle(t, side):
        return scenes.reach(min(t, 4.0), side)

    result = run(G1, circle, duration=8, max_acceleration=10.0)
    assert np.abs(np.diff(result.velocities[:, 6:], axis=0)).max() / result.dt <= 10 + 1e-6
    assert np.abs(result.velocities[-1]).max() < 1e-3
    assert result.steps[-1].status == "converged"


def test_one_hand_out_of_reach_leaves_the_other_on_its_goal():
    solver, hands = scenes.four_levels(G1)
    hands[1].priority = 0
    result = run(G1, lambda t, side: away(1.5, 0, 0)(t, side) if side > 0 else np.zeros(3), setup=(solver, hands))
    check_holds(result)
    assert result.steps[-1].errors[G1.hands[1]] < 1e-5
    assert result.reversals() == 0
