"""G1 with a box in its hands. Pinocchio gives the poses and the centre of mass."""

import numpy as np
import pytest
from rig import FEET, G1, Rig

import wbik_core as wbik
from wbik_core.testing import Judge

pytestmark = pytest.mark.filterwarnings("ignore::wbik_core.constraints.self_collision.GeometryWarning")

HANDS, MASS, OFFSET = ["left_rubber_hand", "right_rubber_hand"], 6.0, (0.15, 0.0, 0.0)
LOAD = wbik.Box((0.1, 0.1, 0.1), pose=OFFSET, attached_to=HANDS[0], mass=MASS)
PATIENT = {"timeout": 30.0, "max_attempts": 30}


def center_with_load(judge, q):
    own = sum(inertia.mass for inertia in judge.model.inertias)
    return (own * judge.center_of_mass(q) + MASS * (judge.pose(q, HANDS[0]) @ (*OFFSET, 1))[:3]) / (own + MASS)


def loaded():
    collision = wbik.SelfCollision(pairs=[])
    collision.add("load", LOAD)
    return collision


def settle(solver, q, ticks=300):
    for _ in range(ticks):
        q = solver.step(q).q
    return q


def feet():
    return [wbik.FrameTask(foot) for foot in FEET]


def test_a_solver_balances_a_mass_from_when_it_is_picked_up_until_it_is_put_down(g1, standing):
    judge, collision = Judge(g1), wbik.SelfCollision(pairs=[])
    tasks = [*feet(), wbik.ComTask(axes="xy"), wbik.PostureTask(priority=1)]
    solver, target = wbik.Solver(g1, tasks, constraints=[collision]), judge.center_of_mass(standing)[:2]
    q = settle(solver, standing, 5)
    assert np.linalg.norm(center_with_load(judge, q)[:2] - target) > 0.04
    collision.add("load", LOAD)
    q = settle(solver, q)
    assert center_with_load(judge, q)[:2] == pytest.approx(target, abs=2e-4)
    assert solver.loaded_robot.center_of_mass(q) == pytest.approx(center_with_load(judge, q))
    assert g1.center_of_mass(q) == pytest.approx(judge.center_of_mass(q))
    collision.remove("load")
    assert judge.center_of_mass(settle(solver, q))[:2] == pytest.approx(target, abs=2e-4)


def test_a_centre_of_mass_with_no_target_holds_the_loaded_one(g1, standing):
    tasks = [*feet(), wbik.ComTask()]
    assert settle(wbik.Solver(g1, tasks, constraints=[loaded()]), standing, 20) == pytest.approx(standing, abs=1e-6)
    tasks[-1].hold()
    result = wbik.WholeBodySolver(g1, tasks, constraints=[loaded()]).solve(seed=standing, **PATIENT)
    assert result.q == pytest.approx(standing, abs=1e-6)


def test_a_query_and_a_plan_keep_the_loaded_centre_over_the_feet(g1, standing):
    judge, goal = Judge(g1), wbik.PositionTask(HANDS[0], target=(0.5, 0.3, 0.9), priority=1)
    balance = wbik.SupportPolygonTask(
        {foot: [(x, y, 0) for x in (-0.05, 0.11) for y in (-0.02, 0.02)] for foot in FEET}
    )
    front = judge.pose(standing, FEET[0])[0, 3] + 0.11 - balance.margin
    answers = [
        wbik.WholeBodySolver(g1, [*feet(), balance, goal], constraints=each).solve(seed=standing, **PATIENT)
        for each in ([], [loaded()])
    ]
    assert all(answers)
    assert center_with_load(judge, answers[1].q)[0] < front + 2e-4 < center_with_load(judge, answers[0].q)[0]
    plan = wbik.PathPlanner(g1, [*feet(), balance], constraints=[loaded()]).plan(standing, goal, timeout=60.0)
    assert plan
    assert max(center_with_load(judge, q)[0] for q in plan.q) < front + 2e-4


def test_a_controller_leans_against_a_load_and_reports_the_loaded_centre():
    rig = Rig(G1, {"collision": {"enabled": True, "self": False}})
    before = rig.status().center_of_mass
    rig.controller.set_obstacles(rig.now, [wbik.ObstacleChange("load", LOAD)])
    rig.run(3.0)
    q = rig.robot.configuration(base_pose=rig.status().base)
    q[7:] = rig.joints
    assert rig.status().center_of_mass == pytest.approx(center_with_load(rig.judge, q), abs=1e-4)
    assert rig.status().center_of_mass[:2] == pytest.approx(before[:2], abs=5e-4)


@pytest.mark.parametrize("touch_links", [(), HANDS[1]])
def test_a_box_gripped_on_a_table_stays_put_when_attached_and_is_lifted_in_both_hands(g1, standing, touch_links):
    judge, collision, center = Judge(g1), wbik.SelfCollision(), np.array([0.4, 0, 0.95])
    hands = [
        wbik.FrameTask(link, target=wbik.make_pose(np.add(center, (-0.1, y, 0))), priority=1, max_speed=0.5)
        for link, y in zip(HANDS, (0.19, -0.19), strict=True)
    ]
    tasks = [*feet(), wbik.ComTask(axes="xy"), *hands, wbik.PostureTask(priority=2)]
    solver = wbik.Solver(g1, tasks, constraints=[collision], max_velocity=3.0)
    grip = judge.poses(q := settle(solver, standing, 800), HANDS)
    collision.add("table", wbik.Box((0.4, 1, 0.1), pose=np.add(center, (0.1, 0, -0.2))))
    in_hand = np.linalg.inv(grip[0]) @ wbik.make_pose(center)
    collision.add("box", wbik.Box((0.3,) * 3, pose=in_hand, attached_to=HANDS[0], touch_links=touch_links))
    q = settle(solver, q, 100)
    assert judge.poses(q, HANDS) == pytest.approx(np.array(grip), abs=2e-4)
    assert collision.clearance(q).distance < 1e-4
    for hand in hands:
        hand.target = wbik.make_pose((0, 0, 0.1)) @ hand.target
    lifted = judge.poses(settle(solver, q), HANDS)
    assert lifted == pytest.approx(wbik.make_pose((0, 0, 0.1)) @ grip, abs=2e-4)
