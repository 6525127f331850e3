"""G1 under gravity in MuJoCo, driven by g1.yaml's controller from the simulated joints' readings."""

import numpy as np
import pytest

import wbik_core as wbik
from wbik_core.config.build import build_controller
from wbik_core.transforms import quaternion_of
from wbik_tests import scenes
from wbik_tests.collision_scenes import shipped_config
from wbik_tests.scenes import G1

DEEP_REACH = (0.45, 0.0, -0.35)  # a little further than balance allows


def move_hands(offset, **changes):
    """Carry both hands' goals by `offset` in 4 s, hold, and bring them back. Returns the simulated configurations."""
    controller, judge = build_controller(shipped_config(**changes)), scenes.load(G1)[1]
    robot, q = controller.robot, controller.solver.rest
    q[:3] -= np.mean(judge.poses(q, list(G1.feet)), axis=0)[:3] @ (0.035, 0, -0.035, 1)
    physics = wbik.Simulation(robot, q, stiffness=1500, damping=30, armature=0.02)
    starts, path = judge.poses(q, list(G1.hands)), []
    controller.measure_joints(0.0, robot.joint_names, q[7:])
    controller.enable(0.0)
    for now in 0.005 * np.arange(1, 2401):
        share = (1 - np.cos(np.pi * np.interp(now, (0.5, 4.5, 6.5, 10.5), (0, 1, 1, 0)))) / 2
        goals = [
            wbik.Goal(name, start[:3, 3] + share * np.array(offset), quaternion_of(start))
            for name, start in zip(("left_hand", "right_hand"), starts, strict=True)
        ]
        controller.measure_joints(now, robot.joint_names, physics.q[7:])
        controller.set_goals(now, goals)
        physics.step(controller.tick(now).positions, 0.005)
        path.append(physics.q)
    return np.array(path)


def tilt_of_the_feet(path):
    judge = scenes.load(G1)[1]
    return max(np.arccos(min(pose[2, 2], 1)) for q in path[::10] for pose in judge.poses(q, list(G1.feet)))


@pytest.mark.parametrize("offset", [DEEP_REACH, (0.05, 0.0, -0.3)], ids=["deep reach", "squat"])
def test_it_follows_and_stays_standing(offset):
    judge, path = scenes.load(G1)[1], move_hands(offset)
    start, farthest, end = (judge.pose(q, G1.hands[0])[:3, 3] for q in path[[0, 1280, -1]])
    assert max(tilt_of_the_feet(path[:1300]), tilt_of_the_feet(path[-200:])) < 0.03
    assert tilt_of_the_feet(path) < 0.1  # rising from the deep reach saturates the waist's motor, and it rocks
    assert np.linalg.norm(farthest - start - offset) < 0.05
    assert np.linalg.norm(end - start) < 0.02
    assert path[:, 2].min() < path[0, 2] - 0.15


def test_without_the_balance_task_the_deep_reach_makes_it_fall():
    path = move_hands(DEEP_REACH, **{"tasks.balance.enabled": False})
    assert path[-1, 2] < 0.3
