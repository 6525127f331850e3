"""A user's constraints, and the joint inequality, in every solver. Pinocchio judges them."""

import numpy as np
import pytest
from rig import FEET, G1, PANDA, Rig

import wbik_core as wbik
from wbik_core.testing import Judge, pose_error

HAND, ELBOW = "panda_hand", "panda_link4"


class Fence(wbik.Constraint):
    """Keeps links behind the plane normal . p = distance."""

    def __init__(self, links, normal, distance):
        self.links, self.normal, self.distance = links, np.asarray(normal, float), distance

    def margin(self, robot, q):
        return np.array([self.distance - self.normal @ robot.frame_pose(q, link)[:3, 3] for link in self.links])

    def jacobian(self, robot, q):
        return np.array([-self.normal @ robot.frame_jacobian(q, link)[:3] for link in self.links])


def excess(judge, fence, q):
    return max(fence.normal @ pose[:3, 3] for pose in judge.poses(q, fence.links)) - fence.distance


def random_fence(rng, judge, links, *inside):
    normal = rng.normal(size=3)
    fence = Fence(links, normal / np.linalg.norm(normal), 0.0)
    fence.distance = max(excess(judge, fence, q) for q in inside) + rng.uniform(0.005, 0.05)
    return fence


@pytest.mark.parametrize(
    "limits", [{}, {"max_acceleration": 10.0}, {"dt": 0.05}], ids=["plain", "braking", "long steps"]
)
def test_no_step_crosses_a_fence_whatever_the_goal(panda, ready, limits):
    rng, judge = np.random.default_rng(1), Judge(panda)
    for _ in range(6):
        fences = [random_fence(rng, judge, [HAND, ELBOW], ready) for _ in range(2)]
        hand, q, nearest = wbik.PositionTask(HAND), ready, -1.0
        solver = wbik.Solver(panda, hand, constraints=fences, **limits)
        for goal in [judge.pose(ready, HAND)[:3, 3] + 0.4 * fences[0].normal, *rng.uniform(-0.8, 0.8, (2, 3))]:
            hand.target = goal
            for step in solver.steps(q, 200):
                q, nearest = step.q, max(nearest, *(excess(judge, fence, step.q) for fence in fences))
        assert -1e-3 < nearest < 1e-5


def test_a_start_outside_comes_back(panda, ready, backend):
    judge, fence = Judge(panda), Fence([HAND], (0, 0, 1), 0.4)
    solver = wbik.Solver(panda, wbik.PostureTask(), constraints=fence, max_acceleration=10.0, **backend)
    heights = [excess(judge, fence, step.q) for step in solver.steps(ready, 600)]
    assert heights[0] > 0.1
    assert heights[-1] < 1e-4
    assert np.diff(heights).max() < 1e-4


def test_queries_meet_the_pose_inside_the_constraints(panda, ready):
    rng, judge, needed = np.random.default_rng(2), Judge(panda), 0
    for _ in range(15):
        known = np.r_[judge.random_configuration(rng)[:7], 0.02]
        pose, fence = judge.pose(known, HAND), random_fence(rng, judge, [ELBOW], known)
        weights = dict(zip(panda.joint_names[:3], rng.normal(size=3), strict=True))
        bound = known[:3] @ list(weights.values())
        constraints = [fence, wbik.JointInequality(weights, minimum=bound - 0.2, maximum=bound + 0.2)]
        chain = wbik.PoseSolver(panda, tip=HAND, constraints=constraints)
        body = wbik.WholeBodySolver(panda, wbik.FrameTask(HAND, target=pose), constraints=constraints)
        needed += excess(judge, fence, wbik.PoseSolver(panda, tip=HAND).solve(pose, seed=ready).q) > 0
        results = [chain.solve(pose, seed=ready, timeout=2.0), body.solve(seed=ready, timeout=2.0)]
        batch = chain.solve_batch([pose], seed=ready, timeout=2.0)
        assert all(results)
        assert batch.success.all()
        for q in [*(each.q for each in [*results, *chain.solve_all(pose, seed=ready, count=3)]), *batch.q]:
            assert pose_error(judge.pose(q, HAND), pose)[0] < 1e-4
            assert excess(judge, fence, q) < 1e-9
            assert abs(q[:3] @ list(weights.values()) - bound) < 0.2 + 1e-9
    assert needed >= 3


def test_a_pose_behind_a_fence_fails_and_names_it(panda, ready):
    pose, fence = wbik.make_pose((0.5, 0, 0.4), (1, 0, 0, 0)), Fence([HAND], (1, 0, 0), 0.4)
    chain = wbik.PoseSolver(panda, tip=HAND, constraints=[fence])
    body = wbik.WholeBodySolver(panda, wbik.FrameTask(HAND, target=pose), constraints=[fence])
    for result in (chain.solve(pose, seed=ready, timeout=0.1), body.solve(seed=ready, timeout=0.1)):
        assert result.cause is wbik.Cause.CONSTRAINT
        assert "'Fence'" in result.message
    fence.distance = 0.6
    assert chain.solve(pose, seed=ready, timeout=1.0)
    chain.constraints = [Fence([HAND], (0, 0, 1), 0.3)]
    assert not chain.solve(pose, seed=ready)


def test_a_planned_path_stays_behind_a_fence(panda, ready):
    judge, start, goal = Judge(panda), ready.copy(), ready.copy()
    start[0], goal[0] = -1.2, 1.2
    fence = Fence([HAND], (1, 0, 0), 0.2)
    plan = wbik.PathPlanner(panda, constraints=[fence]).plan(start, goal)
    assert plan.q[-1] == pytest.approx(goal, abs=1e-3)
    assert max(excess(judge, fence, q) for q in plan.q) < 1e-4


@pytest.mark.parametrize(
    ("margin", "jacobian", "message"),
    [([1.0, 1.0], np.zeros((1, 8)), "Jacobian .* has shape"), ([1.0], np.zeros((1, 7)), "Jacobian .* has shape")],
)
def test_a_wrong_shape_is_named(panda, ready, margin, jacobian, message):
    odd = type("Odd", (wbik.Constraint,), {"margin": lambda *_: margin, "jacobian": lambda *_: jacobian})()
    with pytest.raises(wbik.InputError, match=message):
        wbik.Solver(panda, wbik.PostureTask(), constraints=[odd]).step(ready)


def test_a_margin_that_is_not_finite_stops_the_robot(panda, ready):
    solver = wbik.Solver(panda, wbik.PostureTask(target=ready + 0.1), constraints=[Fence([HAND], (1, 0, 0), np.nan)])
    step = solver.step(ready)
    assert step.status is wbik.Status.FAILED
    assert "margin of constraint 'Fence' is not finite" in step.message
    assert np.array_equal(step.q, ready)


def test_a_parallel_ankle_keeps_its_diamond_with_the_feet_planted():
    pitch, roll = "left_ankle_pitch_joint", "left_ankle_roll_joint"
    diamond = {
        name: {"type": "joint_inequality", "coefficients": {pitch: 1, roll: sign}, "minimum": -0.45, "maximum": 0.45}
        for name, sign in (("inner", 2), ("outer", -2))
    }
    tasks, worst = {name: G1["tasks"][name] for name in ("left_foot", "right_foot")}, []
    tasks["pelvis"] = {"type": "position", "link": "pelvis", "priority": 1}
    for constraints in ({}, {"constraints": diamond}):
        rig = Rig(G1, {"tasks": tasks} | constraints)
        stance = rig.pose(FEET[1], FEET[0])
        rig.send(wbik.Goal("pelvis", rig.status().base[:3, 3] + (0.05, 0.08, -0.15)))
        ankle = rig.run(2.0)[:, [rig.robot.joint_index(pitch), rig.robot.joint_index(roll)]]
        worst.append((np.abs(ankle) @ (1, 2)).max())
        assert pose_error(rig.pose(FEET[1], FEET[0]), stance)[0] < 1e-5
    assert worst[0] > 0.6
    assert 0.44 < worst[1] <= 0.45


def test_a_controller_follows_changes_to_its_solver():
    rig = Rig(PANDA, {"planner": {"enabled": True}})
    solver = rig.controller.solver
    solver.constraints, solver.max_velocity = [Fence([HAND], (1, 0, 0), 0.4)], 0.5
    solver.collision = wbik.SelfCollision()
    solver.add(wbik.PositionTask(ELBOW, name="elbow", priority=2))
    rig.controller.set_obstacles(rig.now, [wbik.ObstacleChange("ball", wbik.Sphere(0.05, pose=(0, 1, 0)))])
    rig.send(wbik.Goal("hand", (0.6, 0, 0.5), (1, 0, 0, 0)), wbik.Goal("elbow", (0, 0, 0.6)))
    assert np.abs(np.diff(rig.run(3.0), axis=0)).max() <= 0.5 * rig.dt + 1e-12
    assert rig.pose(HAND)[0, 3] == pytest.approx(0.4, abs=1e-3)
    assert "ball" in solver.collision.obstacles
    for name in ("solver", "robot", "settings", "commanded"):
        with pytest.raises(AttributeError):
            setattr(rig.controller, name, None)


def test_a_controller_holds_once_a_foot_has_lost_its_task():
    rig = Rig(G1)
    rig.controller.solver.remove("left_foot")
    rig.run(0.05)
    assert rig.controller.state.name == "HOLDING"
    assert "needs a frame task" in rig.controller.reason
