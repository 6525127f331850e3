"""Every solver keeps a model's loop closures. MuJoCo judges them."""

import mujoco
import numpy as np
import pytest
from mjcf_models import mjcf, mujoco_state
from rig import Rig

import wbik_core as wbik

# A five-bar linkage on a lift: two motors, and two passive elbows whose links meet at the tip.
FIVE_BAR = mjcf(
    """<body name="frame"><joint name="lift" type="slide" range="0 0.5"/><geom/>
      <body name="left" pos="-0.1 0 0"><joint name="left_motor" range="-50 50"/><geom/>
        <body name="left_link" pos="-0.2 0.2 0"><joint name="left_elbow" range="-70 70"/><geom/>
          <site name="tip" pos="0.3 0.3 0"/></body></body>
      <body name="right" pos="0.1 0 0"><joint name="right_motor" range="-50 50"/><geom/>
        <body name="right_link" pos="0.2 0.2 0"><joint name="right_elbow" range="-70 70"/><geom/></body></body>
    </body>""",
    '<equality><connect name="pin" body1="left_link" body2="right_link" anchor="0.3 0.3 0"/></equality>',
)
GOALS = np.random.default_rng(0).uniform((-0.1, 0.42, 0.0), (0.1, 0.58, 0.5), (8, 3))


@pytest.fixture
def file(tmp_path):
    (tmp_path / "five_bar.xml").write_text(FIVE_BAR)
    return tmp_path / "five_bar.xml"


@pytest.fixture
def robot(file):
    return wbik.Robot.from_mjcf(file)


@pytest.fixture
def judge(robot):
    """A configuration's tip, and how far open its loop is."""
    model = mujoco.MjModel.from_xml_string(FIVE_BAR)

    def judged(q):
        data = mujoco_state(robot, model, q)
        return data.site("tip").xpos.copy(), np.linalg.norm(data.efc_pos[: data.ne])

    return judged


def test_every_step_keeps_the_loop_closed(robot, judge, backend):
    tip, q = wbik.PositionTask("tip"), robot.configuration()
    solver = wbik.Solver(robot, tip, max_velocity=2.0, max_acceleration=20.0, **backend)
    for goal in [*GOALS[:3], (2.0, 2.0, 0.0), GOALS[3]]:
        tip.target = goal
        for step in solver.steps(q, 600):
            q = step.q
            assert judge(q)[1] < 2e-5
        assert goal[0] > 1 or judge(q)[0] == pytest.approx(goal, abs=1e-4)
    assert "pin" in step.tasks


def test_answers_and_paths_keep_the_loop_closed(robot, judge):
    chain, seed = wbik.PoseSolver(robot, tip="tip", position_only=True), robot.configuration()
    assert set(chain.joint_names) == set(robot.joint_names)
    for goal in GOALS:
        task = wbik.PositionTask("tip", target=goal)
        results = chain.solve(wbik.make_pose(goal), timeout=1.0), wbik.WholeBodySolver(robot, task).solve(seed=seed)
        plan = wbik.PathPlanner(robot, max_velocity=1.0).plan(seed, task)
        assert all([*results, plan])
        for q in (results[0].q, results[1].q, plan.q[-1]):
            assert judge(q)[0] == pytest.approx(goal, abs=1e-4)
        assert max(judge(q)[1] for q in (results[0].q, results[1].q)) < 1e-5
        assert max(judge(q)[1] for q in plan.q) < 2e-5


def test_a_pose_that_only_the_open_chain_reaches_fails(robot):
    q = robot.configuration({"left_motor": 0.85, "left_elbow": 1.2})
    result = wbik.PoseSolver(robot, tip="tip").solve(robot.frame_pose(q, "tip"), timeout=0.1)
    assert result.cause is wbik.Cause.CONSTRAINT
    assert "'pin'" in result.message


def test_a_controller_commands_the_motors_and_computes_the_passive_joints(file, robot, judge):
    motors = ["lift", "left_motor", "right_motor"]
    config = {
        "urdf": str(file),
        "rest_posture": {"left_motor": 0.2, "right_motor": -0.1},
        "controllers": {"motors": {"joints": motors}},
        "tasks": {"tip": {"type": "position", "link": "tip"}},
    }
    rig, sent = Rig(config, start=False), [robot.joint_index(name) for name in motors]
    rig.silent, start = True, rig.joints.copy()

    def measure():
        rig.controller.measure_joints(rig.now, motors, rig.joints[sent])

    rig.run(0.01, measure)
    rig.controller.enable(rig.now)
    assert np.abs(rig.run(0.1, measure)[:, sent] - start[sent]).max() < 1e-5
    rig.send(wbik.Goal("tip", GOALS[0]))
    path = rig.run(2.0, measure)
    assert max(judge(q)[1] for q in path) < 2e-5
    assert judge(path[-1])[0] == pytest.approx(GOALS[0], abs=1e-4)
