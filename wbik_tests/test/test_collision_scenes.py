"""G1 with collision and balance. coal measures the real meshes."""

import numpy as np
import pytest

import wbik_core as wbik
from wbik_core.config.build import build_controller
from wbik_tests import collision_scenes as cases
from wbik_tests import scenes
from wbik_tests.collision_scenes import MARGIN
from wbik_tests.meshes import MeshWatch
from wbik_tests.scenes import G1

HANDS = "left_rubber_hand", "right_rubber_hand"


def nearest(path, pairs):
    return MeshWatch(scenes.load(G1)[1], pairs).watch(path)


@pytest.mark.parametrize("limited", [False, True], ids=["default", "g1.yaml's limits"])
def test_collide(limited):
    limits = scenes.shipped_limits() if limited else {}
    result = scenes.run(G1, cases.collide_and_stop, constraints=[cases.g1_collision()], **limits)
    assert MARGIN - 1e-3 <= nearest(result.configurations[:1200:4], cases.arm_pairs("rubber_hand")) <= MARGIN + 0.025
    assert result.reversals() == 0
    assert result.foot_slip.max() <= 2e-5
    assert max(result.position_excess, result.velocity_excess) <= 1e-9


def test_both_hands_sent_to_one_point_meet_and_settle():
    judge, q = scenes.load(G1)[1], scenes.standing(G1)
    starts = dict(zip((1, -1), judge.poses(q, list(G1.hands)), strict=True))
    point = np.array([0.25, 0.0, 0.95])
    result = scenes.run(
        G1, lambda t, side: min(t, 1) * (point - starts[side][:3, 3]), constraints=[cases.g1_collision()]
    )
    assert MARGIN - 1e-3 <= nearest(result.configurations[::10], cases.arm_pairs("rubber_hand")[-25:]) <= MARGIN + 0.025
    assert result.reversals() == 0
    assert result.residual_speed() < 0.05


def test_the_legs_can_walk():
    robot, collision = scenes.load(G1)[0], cases.g1_collision()
    for phase in np.linspace(0, 2 * np.pi, 24):
        joints = G1.joints()
        for side, swing in (("left", np.sin(phase)), ("right", -np.sin(phase))):
            joints |= {f"{side}_hip_pitch_joint": -0.3 - 0.5 * swing, f"{side}_knee_joint": 0.6 + 0.5 * swing}
        clearance = collision.clearance(robot.configuration(joints))
        assert clearance.distance >= clearance.margin, clearance


@pytest.mark.parametrize(("side", "inwards"), [("left", -1), ("right", 1)])
def test_a_hip_has_its_true_range_and_never_touches_the_pelvis(side, inwards):
    (robot, judge), rng = scenes.load(G1), np.random.default_rng(0)
    pairs = [(link, f"{side}_hip_roll_link") for link in ("pelvis", "pelvis_contour_link")]
    hip = wbik.SelfCollision(shapes=cases.g1_collision().shapes, pairs=pairs, reference=scenes.standing(G1)).bind(robot)

    def pose(pitch, roll):
        return robot.configuration({f"{side}_hip_pitch_joint": pitch, f"{side}_hip_roll_joint": inwards * roll})

    def allowed(q):
        return (found := hip.clearance(q)).distance >= found.margin - 2e-4

    assert all(allowed(pose(pitch, 0.0)) for pitch in np.linspace(-2.53, 2.87, 50))
    assert all(allowed(pose(-0.3, roll)) for roll in np.linspace(-2.96, 0.25, 50))
    poses = [pose(*point) for point in rng.uniform((-2.53, -0.1), (2.87, 0.52), (300, 2))]
    kept = list(filter(allowed, poses))
    assert 120 < len(kept) < 220
    assert MeshWatch(judge, pairs).watch(kept, enough=1e-3) > 0


def test_random_goals():
    for run in cases.random_runs(range(4), ticks=300):
        assert run.clearance > 0, run
        assert run.excess <= 1e-9
        assert run.inside > 0.019
        assert not run.failed


def test_it_shifts_its_weight_lifts_a_foot_and_puts_it_down_elsewhere():
    controller, judge = build_controller(cases.shipped_config()), scenes.load(G1)[1]
    left, right = G1.feet
    joints, now = controller.solver.rest[7:], 1.0

    def run(seconds):
        """The left foot's positions from the right one, and how far the weight is inside the right sole."""
        nonlocal joints, now
        rows = []
        for _ in range(round(200 * seconds)):
            now += 0.005
            controller.measure_joints(now, controller.robot.joint_names, joints)
            joints = controller.tick(now).positions
            q = np.array([0, 0, 0, 0, 0, 0, 1, *joints])
            controller.robot.set_base_pose(q, np.linalg.inv(judge.pose(q, right)))
            rows.append([*judge.pose(q, left)[:3, 3], cases.inside_polygon(q, (right,)), cases.inside_polygon(q)])
        return np.array(rows)

    def step_to(offset, contacts=None):
        controller.set_goals(now, [wbik.Goal("left_foot", start + offset, (0, 0, 0, 1), frame=right)], contacts)

    controller.measure_joints(now, controller.robot.joint_names, joints)
    controller.enable(now)
    start = run(0.1)[-1, :3]
    with pytest.raises(wbik.WbikError, match="carries weight"):
        step_to((0, 0, 0.05))
    step_to((0, 0, 0.05), {left: False})
    lifting = run(3.5)
    step_to((0.1, 0.02, 0))
    placing = run(2)
    controller.set_goals(now, [], {left: True})
    standing = run(2)

    rows = np.vstack([lifting, placing])
    assert rows[rows[:, 2] > 1e-3, 3].min() > 0.005
    np.testing.assert_allclose(lifting[-1, :3] - start, (0, 0, 0.05), atol=1e-3)
    np.testing.assert_allclose(standing[-1, :3] - start, (0.1, 0.02, 0), atol=1e-3)
    assert standing[:, 4].min() > 0.005
    assert controller.status(now).contacts == [left, right]
