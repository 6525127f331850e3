"""What each of the inequality and special tasks does in a solver."""

import numpy as np
import pytest
from rig import FEET
from small_robots import joint, urdf

import wbik_core as wbik
from wbik_core.testing import Judge, pose_error

HAND = "panda_hand"


def follow(robot, tasks, q, ticks=600, **options):
    solver, path = wbik.Solver(robot, tasks, **options), [q]
    for _ in range(ticks):
        step = solver.step(path[-1])
        path.append(step.q)
    return path, step


def poses(robot, path, link, reference=None):
    judge = Judge(robot)
    return np.array([judge.pose(q, link, reference) for q in path])


def test_a_box_holds_a_lower_task_back_and_costs_nothing_inside(panda, ready, backend):
    box = wbik.BoxTask(HAND, lower=(0.2, -0.1, 0.3), upper=(0.5, 0.1, np.inf))
    hand = wbik.PositionTask(HAND, priority=1, target=(0.4, 0.3, 0.2))
    points = poses(panda, follow(panda, [box, hand], ready, 400, **backend)[0], HAND)[:, :3, 3]
    assert points[:, 1].max() <= 0.1 + 1e-4
    assert points[:, 2].min() >= 0.3 - 1e-4
    np.testing.assert_allclose(points[-1], (0.4, 0.1, 0.3), atol=0.01)
    hand.target = (0.4, 0.05, 0.4)
    assert follow(panda, [box, hand], ready, **backend)[1].errors[f"{HAND}_2"] < 1e-8


def test_an_inequality_gives_way_to_a_higher_task(panda, ready):
    hand = wbik.PositionTask(HAND, axes="z", target=(0, 0, 0.3))
    above = wbik.HalfSpaceTask(HAND, name="above", normal="z", point=(0, 0, 0.5), priority=1)
    beside = wbik.HalfSpaceTask(HAND, name="beside", normal="y", point=(0, 0.1, 0), priority=1)
    path, step = follow(panda, [hand, above, beside], ready, 1500)
    end = poses(panda, path[-1:], HAND)[0, :3, 3]
    assert end[2] == pytest.approx(0.3, abs=1e-6)
    assert end[1] > 0.09
    assert "above" in step.out_of_reach


def test_a_cone_keeps_the_cup_upright(panda, ready):
    tipped = Judge(panda).pose(ready, HAND) @ wbik.make_pose((0, 0, 0), (0.3, 0.4, 0, 1))
    tasks = [wbik.ConeTask(HAND, angle=0.2, direction="-z"), wbik.FrameTask(HAND, priority=1, target=tipped)]
    tilts = np.arccos(-poses(panda, follow(panda, tasks, ready)[0][1:], HAND)[:, 2, 2])
    assert tilts.max() <= 0.2 + 1e-3
    assert tilts[-1] == pytest.approx(0.2, abs=2e-3)


@pytest.mark.parametrize(("target", "distance"), [((0.1, 0, 0.4), 0.3), ((0.9, 0, 0.4), 0.5)])
def test_a_distance_stays_in_its_range(panda, ready, target, distance):
    within = wbik.DistanceTask(HAND, "panda_link2", minimum=0.3, maximum=0.5)
    path, _ = follow(panda, [within, wbik.PositionTask(HAND, priority=1, target=target)], ready)
    distances = np.linalg.norm(poses(panda, path, HAND, "panda_link2")[:, :3, 3], axis=1)
    assert 0.3 - 1e-4 <= distances.min() <= distances.max() <= 0.5 + 1e-4
    assert distances[-1] == pytest.approx(distance, abs=1e-3)


def test_two_hands_carry_a_box(g1, standing):
    left, right = "left_wrist_yaw_link", "right_wrist_yaw_link"
    goal = wbik.make_pose((0.05, 0.1, 0.15)) @ Judge(g1).pose(standing, left)
    tasks = [wbik.RelativeFrameTask(right, left), wbik.FrameTask(left, priority=1, target=goal)]
    path, _ = follow(g1, tasks, standing, locked=["base"])
    grips = poses(g1, path, right, left)
    assert np.abs(grips - grips[0]).max() < 2e-5
    assert max(pose_error(poses(g1, path[-1:], left)[0], goal)) < 1e-6


def test_a_four_bar_loop_stays_closed():
    text = urdf(
        "base crank bar rocker",
        joint("drive", "base", "crank"),
        joint("knee", "crank", "bar", xyz="0 1 0"),
        joint("pivot", "base", "rocker", xyz="2 0 0"),
    )
    robot = wbik.Robot.from_string(text)
    loop = wbik.RelativeFrameTask(
        "bar", "rocker", offset=(2, 0, 0), reference_offset=(0, 1, 0), target=np.eye(4), rotation_axes=""
    )
    drive = wbik.PostureTask(joints=["drive"], target=[0.6], priority=1, gain=20)
    np.testing.assert_allclose(follow(robot, [loop, drive], np.zeros(3))[0][-1], (0.6, -0.6, 0.6), atol=1e-5)


def test_look_at(panda, ready):
    point = np.array([1.0, 0.5, 0.2])
    pose = poses(panda, follow(panda, [wbik.LookAtTask(HAND, axis="z", target=point)], ready)[0][-1:], HAND)[0]
    np.testing.assert_allclose(pose[:3, 2], (point - pose[:3, 3]) / np.linalg.norm(point - pose[:3, 3]), atol=1e-6)


def test_coupled_joints_move_together(panda, ready):
    coupling = wbik.JointCouplingTask({"panda_joint1": 1, "panda_joint3": -2})
    path = np.array(follow(panda, [coupling, wbik.PositionTask(HAND, priority=1, target=(0.2, 0.3, 0.5))], ready)[0])
    np.testing.assert_allclose(path[:, 0], 2 * path[:, 2], atol=1e-9)
    assert path[-1, 0] > 0.2


def test_joints_leave_their_stops_without_moving_the_hand(panda, ready):
    ready[[0, 2]] = 2.85, -2.5
    judge = Judge(panda)
    path, _ = follow(panda, [wbik.PositionTask(HAND), wbik.LimitAvoidanceTask(margin=0.1, priority=1)], ready, 1200)
    assert (np.minimum(path[-1] - judge.lower, judge.upper - path[-1]) / (judge.upper - judge.lower)).min() > 0.099
    assert pose_error(judge.pose(path[-1], HAND), judge.pose(ready, HAND))[0] < 1e-6


def test_manipulability_rises_without_moving_the_hand(panda, ready):
    ready[[2, 4, 5]] = 1.2, 1.5, 0.4
    judge = Judge(panda)
    path, _ = follow(
        panda, [wbik.PositionTask(HAND), wbik.ManipulabilityTask(HAND, priority=1, target=1.0)], ready, 300
    )
    before, after = (np.prod(np.linalg.svd(judge.jacobian(q, HAND))[1]) for q in (ready, path[-1]))
    assert after > 1.3 * before
    assert pose_error(judge.pose(path[-1], HAND), judge.pose(ready, HAND))[0] < 1e-5


def test_a_differential_drive_reaches_sideways_without_sliding():
    text = urdf("base mast", joint("fixed", "base", "mast", "fixed", xyz="0.3 0 1"))
    robot = wbik.Robot.from_string(
        text, base="planar", base_limits=wbik.BaseLimits(linear_velocity=1, angular_velocity=2)
    )
    tasks = [wbik.DifferentialDriveTask(), wbik.PositionTask("mast", priority=1, target=(0.3, 1, 1))]
    path = np.array(follow(robot, tasks, np.zeros(3), 1000)[0])
    moves, heading = np.diff(path, axis=0), path[:-1, 2]
    assert np.abs(moves[:, 1] * np.cos(heading) - moves[:, 0] * np.sin(heading)).max() < 1e-9
    np.testing.assert_allclose(Judge(robot, text).pose(path[-1], "mast")[:3, 3], (0.3, 1, 1), atol=1e-5)


def test_the_centre_of_mass_stops_at_the_polygons_margin(g1, standing, backend):
    judge, balance = Judge(g1), wbik.SupportPolygonTask(FEET, margin=0.02, priority=1)
    tasks = [*map(wbik.FrameTask, FEET), balance, wbik.ComTask(axes="x", priority=2, target=(1, 0, 0))]
    path, _ = follow(g1, [*tasks, wbik.PostureTask(priority=3)], standing, **backend)
    toes = judge.pose(standing, FEET[0])[0, 3] + 0.12
    forward = np.array([judge.center_of_mass(q)[0] for q in path])
    assert forward.max() <= toes - 0.02 + 1e-3
    assert forward[-1] == pytest.approx(toes - 0.02, abs=1e-3)
