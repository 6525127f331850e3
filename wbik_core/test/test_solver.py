"""Limits, faults and status."""

import copy

import numpy as np
import osqp
import pytest
from small_robots import ARM, SLIDER

import wbik_core as wbik
from wbik_core.solver import backends, osqp_backend
from wbik_core.testing import Judge, pose_error

HAND = "left_wrist_yaw_link"


def run(solver, q, ticks):
    """The configurations, the first included, and the last step."""
    path = [np.asarray(q, dtype=float)]
    for _ in range(ticks):
        step = solver.step(path[-1])
        assert step.status != "failed", step.message
        path.append(step.q)
    return np.array(path), step


@pytest.mark.parametrize("acceleration", [np.inf, 5.0])
def test_a_joint_outside_its_range_returns_within_its_speed_limit(panda, ready, backend, acceleration):
    judge = Judge(panda)
    ready[3] = judge.upper[3] + 0.05
    solver = wbik.Solver(panda, [wbik.FrameTask("panda_hand")], dt=0.01, max_acceleration=acceleration, **backend)
    path, _ = run(solver, ready, 60)
    excess = np.maximum(path[:, 3] - judge.upper[3], 0)
    assert (np.diff(excess) <= 0).all()
    assert excess[-1] < 1e-12
    assert (np.abs(np.diff(path, axis=0)) / 0.01 <= judge.velocity + 1e-9).all()
    assert np.abs(np.diff(path, 2, axis=0)).max() / 0.01**2 <= acceleration + 1e-6


def test_pushing_into_a_stop_never_passes_it(backend):
    solver = wbik.Solver(wbik.Robot(SLIDER), [wbik.PositionTask("cart", target=(1, 0, 0))], **backend)
    path, step = run(solver, [0.0], 2000)
    assert path.min() >= 0
    assert 0.05 - 1e-9 < path.max() <= 0.05
    assert step.message == "out of reach: cart; at their limits: slide"


def test_a_joint_brakes_in_time_for_its_stop(backend):
    task = wbik.PositionTask("cart", target=(1, 0, 0))
    path, _ = run(wbik.Solver(wbik.Robot(SLIDER), [task], max_acceleration=1.0, **backend), [0.0], 300)
    assert 0.05 - 1e-9 < path.max() <= 0.05
    assert np.abs(np.diff(path, 2, axis=0)).max() / 0.005**2 <= 1 + 1e-6


def test_the_base_keeps_its_own_limits(standing, backend):
    limits = wbik.BaseLimits(
        linear_velocity=0.5, angular_velocity=0.3, linear_acceleration=2, upper=(0.4, np.inf, np.inf)
    )
    robot = wbik.Robot.from_urdf("g1", base="floating", base_limits=limits)
    solver = wbik.Solver(robot, [wbik.PositionTask(HAND, target=(5, 0, 1))], max_velocity=0.1, **backend)
    path, step = run(solver, standing, 400)
    speeds = np.abs(np.diff(path, axis=0)) / 0.005
    assert speeds[:, :3].max() == pytest.approx(0.5, abs=1e-9)
    assert speeds[:, 7:].max() == pytest.approx(0.1, abs=1e-9)
    assert np.abs(np.diff(path[:, :3], 2, axis=0)).max() / 0.005**2 <= 2 + 1e-6
    pelvis = [wbik.make_pose(q[:3], q[3:7]) for q in path]
    assert max(map(lambda a, b: pose_error(a, b)[1], pelvis, pelvis[1:])) / 0.005 <= 0.3 * np.sqrt(3) + 1e-9
    assert path[:, 0].max() <= 0.4
    assert "base/x" in step.at_position_limit


def test_a_planar_base_drives_to_a_far_goal():
    robot = wbik.Robot(ARM, base="planar", base_limits=wbik.BaseLimits(linear_velocity=1.0))
    target = wbik.make_pose((4, -3, 0), (0, 0, 1, 1))
    path, step = run(wbik.Solver(robot, [wbik.FrameTask("tip", target=target)]), robot.configuration(), 1200)
    assert max(pose_error(Judge(robot, ARM).pose(path[-1], "tip"), target)) < 1e-6
    assert step.status == "converged"


def test_locked_joints_stay_exactly(ready):
    robot = wbik.Robot.from_urdf("panda", locked=["panda_joint1"])
    solver = wbik.Solver(robot, [wbik.PositionTask("panda_hand", target=(0.3, 0.3, 0.5))], locked=["panda_joint6"])
    path, step = run(solver, ready, 400)
    assert (path[:, [0, 5]] == ready[[0, 5]]).all()
    assert step.status == "converged"


def raises(qp):
    raise RuntimeError("broken")


@pytest.mark.parametrize(
    ("broken", "cause"),
    [
        (raises, "RuntimeError: broken"),
        (lambda qp: np.full(len(qp.gradient), np.nan), "not finite"),
        (lambda qp: np.full(len(qp.gradient), 1e3), "outside the bounds"),
    ],
)
def test_a_broken_back_end_holds_the_robot_and_says_so_on_that_tick(panda, ready, broken, cause):
    step = wbik.Solver(panda, [wbik.PositionTask("panda_hand", target=(0.5, 0.3, 0.5))], backend=broken).step(ready)
    assert step.status == wbik.Status.FAILED
    assert cause in step.message
    assert "panda_hand" in step.message
    assert (step.q == ready).all()
    assert not step.velocity.any()


def test_osqp_is_the_second_try(panda, ready, monkeypatch):
    task = wbik.PositionTask("panda_hand", target=(0.5, 0.3, 0.5))
    expected = wbik.Solver(panda, [task]).step(ready)
    monkeypatch.setattr(backends.daqp, "solve", lambda *args, **kwargs: (None, 0, -1, {}))
    step = wbik.Solver(panda, [task], active_set=False).step(ready)
    assert expected.at_velocity_limit
    np.testing.assert_allclose(step.q, expected.q, atol=1e-7)


@pytest.mark.parametrize("active_set", [None, False])
def test_osqp_keeps_its_workspaces_and_agrees_with_the_default(panda, ready, monkeypatch, active_set):
    setups, setup = [], osqp.OSQP.setup
    monkeypatch.setattr(osqp.OSQP, "setup", lambda *args, **kwargs: setups.append(setup(*args, **kwargs)))
    monkeypatch.setattr(backends.daqp, "solve", None)
    tasks = [wbik.PositionTask("panda_hand", target=(0.5, 0.3, 0.5)), wbik.PostureTask(target=ready, priority=1)]
    ends = [
        [*wbik.Solver(panda, tasks, max_velocity=1.0, **options).steps(ready, 100)][-1].q
        for options in ({}, {"backend": "osqp", "active_set": active_set})
    ]
    assert 1 <= len(setups) <= 6
    np.testing.assert_allclose(*ends, atol=1e-6)


def test_a_qp_that_osqp_has_not_solved_fails_by_its_status(panda, ready, monkeypatch):
    monkeypatch.setitem(osqp_backend.SETTINGS, "max_iter", 1)
    monkeypatch.setattr(backends.daqp, "solve", lambda *args, **kwargs: (None, 0, -1, {}))
    step = wbik.Solver(panda, [wbik.PositionTask("panda_hand", target=(0.5, 0.3, 0.5))], backend="osqp").step(ready)
    assert step.status == "failed"
    assert "maximum iterations reached" in step.message


def test_an_absurd_goal_gives_nothing_non_finite(panda, ready):
    step = wbik.Solver(panda, [wbik.PositionTask("panda_hand", target=(1e200, 0, 0))]).step(ready)
    assert step.status == "failed"
    assert (step.q == ready).all()


@pytest.mark.parametrize("q", [[np.nan] * 8, [0.0] * 7 + [np.inf], [0.0] * 7, "ready"])
def test_a_bad_configuration_is_refused_at_any_step(panda, ready, q):
    solver = wbik.Solver(panda, [wbik.FrameTask("panda_hand")])
    for _ in range(2):
        with pytest.raises(wbik.WbikError, match="the configuration"):
            solver.step(q)
        assert solver.step(ready).status == "converged"


@pytest.mark.parametrize("weight", [1, 1e6])
def test_a_distant_posture_does_not_disturb_the_hand(panda, ready, backend, weight):
    judge = Judge(panda)
    posture = wbik.PostureTask(priority=1, weight=weight, target=np.add(ready, (2, 1, -2, 1, 0, 1, 1, 0)))
    path, _ = run(wbik.Solver(panda, [wbik.FrameTask("panda_hand"), posture], **backend), ready, 400)
    assert max(pose_error(judge.pose(q, "panda_hand"), judge.pose(ready, "panda_hand"))[0] for q in path) < 1e-4
    assert np.abs(path[-1] - ready).max() > 0.5


def test_leaving_a_singularity_settling_out_of_reach_and_recovering(backend):
    robot = wbik.Robot.from_urdf("ur5")
    judge = Judge(robot)
    near = judge.pose(np.array([0.3, -1.0, 1.2, -0.5, 0.8, 0.2]), "tool0")
    beyond = near.copy()
    beyond[:2, 3] *= 1.45 / np.linalg.norm(near[:2, 3])
    task = wbik.FrameTask("tool0")
    solver, q = wbik.Solver(robot, [task], **backend), np.zeros(6)
    for task.target, status in ((near, "converged"), (beyond, "out_of_reach"), (near, "converged")):
        assert solver.step(q).status != "converged"
        path, step = run(solver, q, 700)
        q = path[-1]
        assert step.status == status
        assert np.abs(np.diff(path[-100:], axis=0)).max() / solver.dt < 1e-2
    assert max(pose_error(judge.pose(q, "tool0"), near)) < 1e-6


def test_four_joints_follow_a_position(ready):
    robot = wbik.Robot.from_urdf("panda", locked=["panda_joint5", "panda_joint6", "panda_joint7"])
    path, _ = run(wbik.Solver(robot, [wbik.PositionTask("panda_hand", target=(0.4, 0.2, 0.6))]), ready, 300)
    np.testing.assert_allclose(Judge(robot).pose(path[-1], "panda_hand")[:3, 3], (0.4, 0.2, 0.6), atol=1e-6)


def test_a_slow_start_is_moving_and_not_out_of_reach(panda, ready):
    task = wbik.PositionTask("panda_hand", target=(0.5, 0.3, 0.4), max_speed=0.05)
    solver, q, seen = wbik.Solver(panda, [task], max_acceleration=1.0), ready, []
    for _ in range(2500):
        step = solver.step(q)
        q = step.q
        seen += [step.status] * (step.status not in seen[-1:])
    assert seen == ["moving", "converged"]


def test_a_copy_goes_on_as_the_original_does(panda, ready):
    solver = wbik.Solver(panda, [wbik.PositionTask("panda_hand", target=(2, 0, 0))], max_acceleration=10)
    q = run(solver, ready, 50)[0][-1]
    twin = copy.deepcopy(solver)
    assert (run(twin, q, 50)[0] == run(solver, q, 50)[0]).all()
