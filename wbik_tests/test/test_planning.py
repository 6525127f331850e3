"""Planned paths, and the edges and timing of `solve_path`. Pinocchio and coal judge them, between their points too."""

import re

import coal
import numpy as np
import pinocchio as pin
import pytest

import wbik_core as wbik
from wbik_core.testing import Judge, pose_error
from wbik_tests import scenes
from wbik_tests.collision_scenes import inside_polygon
from wbik_tests.meshes import MeshWatch, real_geometry
from wbik_tests.scenes import G1

PANDA = wbik.Robot.from_urdf("panda", locked=["panda_finger_joint1"])
JUDGE = Judge(PANDA)
READY = PANDA.configuration({"panda_joint2": -0.785, "panda_joint4": -2.356, "panda_joint6": 1.571})
PATIENT = {"timeout": 60}


def with_midpoints(path):
    both = np.repeat(path, 2, axis=0)
    return (both[1:] + both[:-1]) / 2


def distance_to_box(judge, path, box):
    """The least between the real meshes and a box."""
    shape, place, least = coal.Box(*box.dimensions()), coal.Transform3s(box.pose[:3, :3], box.pose[:3, 3]), np.inf
    items = [item for own in real_geometry(judge).values() for item in own]
    for q in path:
        pin.forwardKinematics(judge.model, judge.data, judge.configuration(q))
        for item in items:
            pose = judge.data.oMi[item.parentJoint] * item.placement
            outside = np.abs(pose.act(np.array(item.geometry.aabb_center)) - box.pose[:3, 3]) - box.dimensions() / 2
            if np.linalg.norm(np.maximum(outside, 0)) - item.geometry.aabb_radius < min(least, 0.03):
                placed = coal.Transform3s(pose.rotation, pose.translation)
                found = coal.distance(
                    item.geometry, placed, shape, place, coal.DistanceRequest(), coal.DistanceResult()
                )
                least = min(least, found)
    return least


def assert_timed(path, judge, velocity, acceleration, jerk=np.inf):
    joints, dt = path.q[:, judge.robot.joint_start :], path.times[1]
    resting = np.vstack([joints[:1], joints[:1], joints, joints[-1:]])
    np.testing.assert_allclose(np.diff(path.times), dt)
    assert max(map(judge.excess, path.q)) == 0
    assert (np.abs(np.diff(resting, axis=0)) / dt <= np.minimum(judge.velocity, velocity) + 1e-9).all()
    assert np.abs(np.diff(resting, 2, axis=0)).max() / dt**2 <= acceleration + 1e-6
    assert np.abs(np.diff(resting[:-1], 3, axis=0)).max() / dt**3 <= jerk + 1e-3


@pytest.mark.parametrize("seed", range(3))
def test_a_humanoids_hand_goes_from_under_a_table_to_above_it(seed):
    (robot, judge), start = scenes.load(G1), scenes.standing(G1)
    hand = judge.pose(start, G1.hands[0])
    table = wbik.Box((0.6, 1.2, 0.02), pose=(hand[0, 3] + 0.3, 0, hand[2, 3] + 0.12 + 0.02 * seed))
    collision = wbik.SelfCollision(reference=start)
    collision.add("table", table)
    standing = [*map(wbik.FrameTask, G1.feet), wbik.SupportPolygonTask(G1.feet, priority=1)]
    goal = wbik.FrameTask(G1.hands[0], target=wbik.make_pose((0.05, 0, 0.3)) @ hand)
    planner = wbik.PathPlanner(robot, standing, constraints=[collision], max_velocity=2.0)
    plan = planner.plan(start, goal, random_seed=seed, **PATIENT)
    assert plan, plan.message
    np.testing.assert_array_equal(plan.q[0], start)
    assert pose_error(judge.pose(plan.q[-1], goal.link), goal.target) < (1e-4, 1e-3)
    assert_timed(plan, judge, 2.0, 10.0)
    dense, feet = with_midpoints(plan.q), np.array(judge.poses(start, list(G1.feet)))
    assert max(np.abs(judge.poses(q, list(G1.feet)) - feet)[:, :3, 3].max() for q in dense) < 1e-5
    assert min(map(inside_polygon, dense[::7])) > 0.019
    assert distance_to_box(judge, dense[::7], table) > 0.019
    assert MeshWatch(judge, collision.pairs.watched).watch(dense[::21], enough=1e-3) > 0
    assert all(task.target is None for task in standing)


@pytest.mark.parametrize("jerk", [np.inf, 500.0])
def test_an_arm_goes_round_a_thin_wall_between_configurations(jerk):
    wall, collision = wbik.Box((0.6, 0.002, 0.7), pose=(0.55, 0, 0.35)), wbik.SelfCollision(reference=READY)
    collision.add("wall", wall)
    start, end = (READY + np.array([turn, 0.9, 0, 0.4, 0, 0.5, 0, 0]) for turn in (-0.8, 0.8))
    planner = wbik.PathPlanner(PANDA, constraints=[collision], dt=0.01, max_acceleration=5.0, max_jerk=jerk)
    plan = planner.plan(start, end, **PATIENT)
    assert distance_to_box(JUDGE, np.linspace(start, end, 20), wall) <= 0
    assert distance_to_box(JUDGE, with_midpoints(plan.q), wall) > 0.019
    np.testing.assert_allclose(plan.q[[0, -1]], [start, end], atol=2e-6)
    assert_timed(plan, JUDGE, np.inf, 5.0, jerk)
    np.testing.assert_array_equal(planner.plan(start, end, **PATIENT).q, plan.q)


def test_a_kept_task_holds_all_along():
    upright = wbik.OrientationTask("panda_hand", axes="xy")
    plan = wbik.PathPlanner(PANDA, [upright]).plan(READY, [wbik.PositionTask("panda_hand", target=(-0.3, 0.4, 0.3))])
    np.testing.assert_allclose(JUDGE.pose(plan.q[-1], "panda_hand")[:3, 3], (-0.3, 0.4, 0.3), atol=1e-4)
    assert max(JUDGE.pose(q, "panda_hand")[2, 2] for q in with_midpoints(plan.q)) < -np.cos(1e-3)


def test_a_free_base_is_planned_for_and_a_path_to_the_start_is_at_rest():
    robot = wbik.Robot.from_urdf("panda", base="planar", base_limits=wbik.BaseLimits(linear_velocity=0.5))
    start, planner = np.r_[0, 0, 0, READY], wbik.PathPlanner(robot)
    plan = planner.plan(start, end := np.r_[1, -0.5, 2, READY])
    np.testing.assert_allclose(plan.q[-1], end, atol=2e-6)
    assert np.abs(np.diff(plan.q[:, :2], axis=0)).max() <= 0.5 * 0.005 + 1e-12
    assert np.abs(planner.plan(start, start).q - start).max() < 1e-9


def test_failures_name_their_causes():
    collision = wbik.SelfCollision(reference=READY)
    collision.add("ball", wbik.Sphere(0.02, pose=(-0.32, 0.1, 0.5)))
    planner, turned = wbik.PathPlanner(PANDA, constraints=[collision]), READY + np.eye(8)[0] * 2.85
    held = wbik.PathPlanner(PANDA, [wbik.PositionTask("panda_hand")])
    for who, start, goal, cause, named in [
        (planner, READY, turned, "collision", "at the goal, .* and ball"),
        (planner, turned, READY, "collision", "at the start"),
        (planner, READY, READY + np.eye(8)[3] * 3, "joint_limits", "panda_joint4"),
        (planner, READY, READY + np.eye(8)[7] * 0.01, "joint_limits", "panda_finger_joint1, which is locked"),
        (planner, READY, wbik.PositionTask("panda_hand", target=(2, 0, 0)), "out_of_reach", "no clear configuration"),
        (held, READY, turned, "out_of_reach", "the goal misses task 'panda_hand'"),
    ]:
        plan = who.plan(start, goal, timeout=0.3)
        assert (bool(plan), plan.cause, len(plan.q)) == (False, cause, 1)
        assert re.search(named, plan.message), plan.message
    for bad in ([0.0], np.full(8, np.nan), "home", [], None):
        with pytest.raises(wbik.WbikError, match="the goal"):
            planner.plan(READY, bad)


def line(start, end, count):
    return np.array([wbik.make_pose(point, (1, 0, 0, 0)) for point in np.linspace(start, end, count)])


@pytest.mark.parametrize("count", [2, 7, 300])
def test_solve_path_is_timed_through_its_answers(count):
    ik, poses = wbik.PoseSolver(PANDA, tip="panda_hand"), line((0.4, -0.3, 0.3), (0.5, 0.3, 0.6), count)
    path = ik.solve_path(poses, seed=READY, max_step=2, dt=0.004, max_velocity=1.0, max_acceleration=4.0)
    assert_timed(path.timed, JUDGE, 1.0, 4.0)
    passing = np.array([np.interp(path.times, path.timed.times, joint) for joint in path.timed.q.T]).T
    np.testing.assert_allclose(passing, path.q, atol=2e-3)
    assert path.timed.duration < 1.5 * (np.abs(np.diff(path.q, axis=0)).max(axis=1).sum() + 0.5)
    assert ik.solve_path(poses, seed=READY, max_step=2).timed is None


def test_solve_path_breaks_at_an_edge_that_collides_or_leaves_the_line():
    collision, poses = wbik.SelfCollision(reference=READY), line((0.5, -0.5, 0.3), (0.5, 0.3, 0.3), 3)
    poses[1, 1, 3] = -0.3
    collision.add("post", wbik.Capsule(0.005, 0.6, pose=(0.58, 0, 0.1)))
    ik, options = wbik.PoseSolver(PANDA, tip="panda_hand", constraints=[collision]), {"max_step": 2, "timeout": 1.0}
    assert all(ik.solve(pose, seed=READY, timeout=1.0) for pose in poses)
    blocked = ik.solve_path(poses, seed=READY, dt=0.01, **options)
    assert (blocked.broken_at, blocked.failure.cause) == (2, wbik.Cause.COLLISION)
    assert "post" in blocked.failure.message
    np.testing.assert_array_equal(blocked.timed.q[-1], blocked.q[1])

    free = ik.solve_path(poses, seed=READY, avoid_collisions=False, **options)
    bulge = abs(JUDGE.pose(free.q[1:].mean(axis=0), "panda_hand")[0, 3] - 0.5)
    for most, broken_at in ((0.8 * bulge, 2), (1.5 * bulge, None)):
        path = ik.solve_path(poses, seed=READY, avoid_collisions=False, max_deviation=most, **options)
        assert path.broken_at == broken_at


def test_a_start_inside_a_margin_backs_out_of_it():
    collision = wbik.SelfCollision(reference=READY, margin=0.02)
    collision.add("ball", wbik.Sphere(0.02, pose=(0.6, 0, 0.55)))
    planner, x = wbik.PathPlanner(PANDA, constraints=[collision], max_velocity=1.0), 0.6
    while collision.clearance(READY).distance > 0.008:
        collision.move("ball", (x := x - 0.002, 0, 0.55))
    plan = planner.plan(READY, READY + np.eye(8)[0], timeout=60)
    assert plan, plan.message
    distances = [collision.clearance(q).distance for q in plan.q]
    assert min(distances) > distances[0] - 1e-5
    assert distances[-1] > 0.019
