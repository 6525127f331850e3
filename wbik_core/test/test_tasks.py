import numpy as np
import pytest

import wbik_core as wbik
from wbik_core.testing import Judge, pose_error
from wbik_core.transforms import rotation_from_vector

HAND, OTHER = "left_wrist_yaw_link", "right_elbow_link"
TOOL = (0.1, 0.02, -0.03, 0.1, 0.2, 0.3, 0.9)
POSE = wbik.make_pose((0.3, -0.2, 0.5), (0.3, -0.5, 0.2, 0.7))

EVERY_TASK = [
    wbik.FrameTask(HAND, target=POSE),
    wbik.FrameTask(HAND, target=POSE, offset=TOOL, reference=OTHER),
    wbik.FrameTask(HAND, target=POSE, axes="xz", rotation_axes="xy", axes_frame="target", reference="pelvis"),
    wbik.PositionTask(HAND, target=POSE, offset=TOOL[:3], reference=OTHER, axes="y"),
    wbik.OrientationTask(HAND, target=POSE[:3, :3], offset=TOOL, reference=OTHER),
    wbik.ComTask(target=(0, 0, 1)),
    wbik.ComTask(target=(0, 0, 1), reference=OTHER, axes="xy"),
    wbik.RelativeFrameTask(HAND, OTHER, target=POSE, reference_offset=TOOL),
    wbik.LookAtTask(HAND, target=(1, 2, 0), axis=(1, 1, 0), offset=TOOL, reference=OTHER),
    wbik.BoxTask(HAND, lower=(0, -1, -np.inf), upper=(1, 0, 2), target=POSE, reference=OTHER),
    wbik.HalfSpaceTask(HAND, normal="-x", point=(1, 0, 0), offset=TOOL),
    wbik.ConeTask(HAND, angle=0.3, axis="y", direction=(1, 0, 1), reference=OTHER),
    wbik.DistanceTask(HAND, OTHER, minimum=0.1, maximum=0.3, offset=TOOL, reference_offset=TOOL),
    wbik.SupportPolygonTask(["left_ankle_roll_link", "right_ankle_roll_link"]),
    wbik.JointCouplingTask({"left_knee_joint": 1, "waist_yaw_joint": -2}, target=0.1),
    wbik.LimitAvoidanceTask(margin=0.2),
    wbik.JointRangeTask(minimum={"left_knee_joint": 0.1}, maximum={"left_knee_joint": 1, "waist_yaw_joint": 0}),
    wbik.ManipulabilityTask(HAND, target=1.0),
    wbik.ManipulabilityTask(HAND, reference="torso_link", rotation=False, target=1.0),
    wbik.PostureTask(target=np.zeros(29)),
    wbik.PostureTask(joints=["waist_yaw_joint", "left_knee_joint"], target=(0.1, 0.2)),
]


@pytest.mark.parametrize("task", EVERY_TASK, ids=lambda task: type(task).__name__)
def test_every_jacobian_is_minus_the_derivative_of_its_error(g1, task):
    judge, h = Judge(g1), 1e-6
    for seed in range(3):
        q = judge.random_configuration(np.random.default_rng(seed))
        slopes = [task.error(g1, g1.integrate(q, v, -h)) - task.error(g1, g1.integrate(q, v, h)) for v in np.eye(g1.nv)]
        np.testing.assert_allclose(task.jacobian(g1, q), np.array(slopes).T / (2 * h), atol=1e-6)


def settle(solver, q, ticks=600):
    for _ in range(ticks):
        q = solver.step(q).q
    return q


def test_tool_offset_and_reference(g1, standing):
    judge, tool = Judge(g1), wbik.make_pose(TOOL[:3], TOOL[3:])
    target = judge.pose(standing, HAND, "torso_link") @ tool @ wbik.make_pose((0.03, 0.02, 0.05))
    q = settle(wbik.Solver(g1, [wbik.FrameTask(HAND, offset=TOOL, reference="torso_link", target=target)]), standing)
    assert max(pose_error(judge.pose(q, HAND, "torso_link") @ tool, target)) < 1e-8
    np.testing.assert_allclose(q[:22], standing[:22], atol=1e-9)  # nothing outside the arm helps


def test_masked_axes_are_left_to_lower_levels(panda, ready):
    judge = Judge(panda)
    start = judge.pose(ready, "panda_hand")
    turned = wbik.make_pose(start[:3, 3] + (0.05, 0.05, 0.05))
    turned[:3, :3] = rotation_from_vector((0, 0, 0.5)) @ start[:3, :3]
    tasks = [
        wbik.FrameTask("panda_hand", axes="xy", rotation_axes="XY"),
        wbik.FrameTask("panda_hand", priority=1, target=turned),
    ]
    solver = wbik.Solver(panda, tasks)
    pose = judge.pose(settle(solver, ready, 2000), "panda_hand")
    assert list(solver.tasks) == ["panda_hand", "panda_hand_2"]
    np.testing.assert_allclose(pose[:2, 3], start[:2, 3], atol=1e-6)
    assert pose[2, 3] == pytest.approx(turned[2, 3], abs=2e-3)
    assert pose_error(pose, turned)[1] < 2e-3


def test_gain_is_a_rate(panda, ready):
    for dt in (0.001, 0.01):
        solver = wbik.Solver(panda, [wbik.PostureTask(gain=2.0, target=ready + 0.01)], dt=dt)
        left = ready + 0.01 - settle(solver, ready, round(1 / dt))
        np.testing.assert_allclose(left, 0.01 * np.exp(-2), rtol=0.03)


def test_feed_forward_removes_the_lag_of_a_low_gain(panda, ready):
    judge, lags = Judge(panda), []
    start, velocity = judge.pose(ready, "panda_hand")[:3, 3], np.array([0.0, 0.1, 0.0])
    for fed in (None, velocity):
        task, q = wbik.PositionTask("panda_hand", gain=10.0), ready
        solver = wbik.Solver(panda, [task])
        for tick in range(200):
            task.target, task.velocity = start + velocity * tick * solver.dt, fed
            q = solver.step(q).q
        lags.append(np.linalg.norm(judge.pose(q, "panda_hand")[:3, 3] - start - velocity))
    assert lags[0] == pytest.approx(0.01, rel=0.05)
    assert lags[1] < 1e-5


def test_speed_caps(panda, ready):
    judge = Judge(panda)
    target = judge.pose(ready, "panda_hand") @ wbik.make_pose((0.1, 0.1, 0), (0, 0, 0.3, 1))
    solver = wbik.Solver(panda, [wbik.FrameTask("panda_hand", target=target, max_speed=0.1, max_angular_speed=0.5)])
    q, speeds = ready, []
    for _ in range(400):
        before, q = q, solver.step(q).q
        speeds.append(np.array(pose_error(judge.pose(before, "panda_hand"), judge.pose(q, "panda_hand"))) / solver.dt)
    np.testing.assert_allclose(np.max(speeds, axis=0), (0.1, 0.5), rtol=0.01)
    assert max(pose_error(judge.pose(q, "panda_hand"), target)) < 1e-6


def test_equal_priorities_share_by_weight(panda, ready):
    low, high = (wbik.PostureTask(weight=w, target={"panda_joint1": x}) for w, x in ((1, 0.0), (3, 0.4)))
    q = settle(wbik.Solver(panda, [low, high]), ready, 1500)
    assert q[0] == pytest.approx(0.3, abs=1e-6)
    np.testing.assert_allclose(q[1:], ready[1:], atol=1e-9)


def test_tasks_switch_and_change_priority_while_running(panda, ready):
    first, second = (
        wbik.PostureTask(name=name, target={"panda_joint1": x}, gain=20) for name, x in (("a", 0.5), ("b", -0.5))
    )
    second.priority = 1
    solver = wbik.Solver(panda, [first, second])
    assert (q := settle(solver, ready))[0] == pytest.approx(0.5)
    first.enabled = False
    assert (q := settle(solver, q))[0] == pytest.approx(-0.5)
    assert solver.step(q).tasks["a"].status == "off"
    first.enabled = True
    assert (q := settle(solver, q))[0] == pytest.approx(0.5)
    first.priority = 2
    assert (q := settle(solver, q))[0] == pytest.approx(-0.5)
    solver.remove("b")
    assert settle(solver, q)[0] == pytest.approx(0.5)


class Height(wbik.Task):
    def error(self, robot, q):
        return [self.target - robot.frame_pose(q, "panda_hand")[2, 3]]

    def jacobian(self, robot, q):
        return robot.frame_jacobian(q, "panda_hand")[2]


def test_a_users_task_takes_its_place_among_the_levels(panda, ready):
    solver = wbik.Solver(panda, [Height(target=0.4), wbik.PostureTask(priority=1)])
    q = settle(solver, ready)
    assert Judge(panda).pose(q, "panda_hand")[2, 3] == pytest.approx(0.4, abs=1e-6)
    assert solver.step(q).errors["Height"] < 1e-6


def test_a_users_faulty_task_is_named(panda, ready):
    task = Height(target=0.4)
    solver = wbik.Solver(panda, [task])
    task.jacobian = lambda robot, q: np.full(robot.nv, np.nan)
    step = solver.step(ready)
    assert step.message == "failed: the Jacobian of task 'Height' is not finite"
    assert (step.q == ready).all()
    task.jacobian = lambda robot, q: np.zeros(3)
    with pytest.raises(wbik.WbikError, match="Jacobian of task 'Height' has shape"):
        solver.step(ready)
    del task.jacobian
    assert solver.step(ready).status == "moving"


@pytest.mark.parametrize(
    "target",
    [
        np.full((4, 4), np.nan),
        np.where(np.eye(4, k=3), np.nan, np.eye(4)),
        np.where(np.eye(4, k=3), np.inf, np.eye(4)),
        np.zeros((4, 4)),
        np.diag([1, 1, -1, 1]),
        (1, 2, 3),
        "here",
    ],
)
def test_a_bad_target_is_refused_and_the_last_good_one_stands(target):
    task = wbik.FrameTask("tool", target=POSE)
    with pytest.raises(wbik.WbikError, match="task 'tool'"):
        task.target = target
    assert (task.target == POSE).all()


@pytest.mark.parametrize(
    "options", [{"weight": 0}, {"gain": np.nan}, {"priority": -1}, {"axes": "xw"}, {"max_speed": "1"}]
)
def test_a_bad_option_is_refused(options):
    with pytest.raises(wbik.WbikError, match=next(iter(options))):
        wbik.FrameTask("tool", **options)


def test_a_wrong_link_is_refused_before_the_first_step(panda):
    with pytest.raises(wbik.WbikError, match="did you mean 'panda_hand'"):
        wbik.Solver(panda, [wbik.FrameTask("panda_hnd")])
