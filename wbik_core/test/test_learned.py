"""Learned IK: training, the model's file, and solvers that start from its samples."""

import copy
import json
import sys
from itertools import count, islice

import numpy as np
import pytest
from pose_arms import G1, HANDS, PANDA, PATIENT, SLIDING_AND_MIMIC, limit, urdf

import wbik_core as wbik
from wbik_core.cli import main
from wbik_core.model.geometry import sole_points
from wbik_core.pose.learned.examples import examples, new_model, new_whole_body_model
from wbik_core.pose.learned.training import Trainer, initial_weights
from wbik_core.testing import Judge, pose_error

# Three joints in a plane: a pose has two solutions, with the elbow to either side.
PLANAR = urdf(
    ("revolute", "0 0 1", "0 0 0", limit(-2, 2)),
    ("revolute", "0 0 1", "0.5 0 0", limit(-2, 2)),
    ("revolute", "0 0 1", "0.4 0 0", limit(-2, 2)),
    ("fixed", "0 0 1", "0.1 0 0", ""),
)
ARM = wbik.Robot(PLANAR)
JUDGE = Judge(ARM, PLANAR)


def untrained(model):
    model.weights = initial_weights(model, np.random.default_rng(0))
    return model


def always(model, q):
    """A model that draws q, whatever the goal."""
    *_, last = untrained(model).weights
    size = last.shape[2] // 3
    last[:] = 0.0
    last[:, -1, size : 2 * size] = ((q[model.indices] - model.ranges[:, 0]) / model.ranges[:, 1])[:, None]
    last[:, -1, 2 * size :] = -20.0
    return model


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """A model of the planar arm after 250 steps, each of which counts as a second."""
    model, path = new_model(ARM, None, None, None), tmp_path_factory.mktemp("learned") / "arm.npz"
    steps = []
    Trainer(model, None).train(250 / 60, lambda: steps.append(1), clock=lambda: len(steps))
    model.save(path)
    return path


@pytest.fixture
def arm_file(tmp_path):
    (tmp_path / "arm.urdf").write_text(PLANAR)
    return str(tmp_path / "arm.urdf")


def test_raw_samples_are_near_the_goal_and_on_both_branches_and_need_no_jax(saved, monkeypatch):
    monkeypatch.setitem(sys.modules, "jax", None)
    model, rng, errors = wbik.LearnedModel.load(saved, ARM), np.random.default_rng(0), []
    for _ in range(50):
        goal = JUDGE.pose(JUDGE.random_configuration(rng), "l4")
        errors += [pose_error(JUDGE.pose(q, "l4"), goal) for q in model.sample(goal, count=4)]
    assert (np.median(errors, axis=0) < (0.03, 0.05)).all()
    goal = JUDGE.pose(np.array([-0.5, 1.2, -0.6]), "l4")
    samples = model.sample(goal)
    assert samples.shape == (100, 3)
    assert 0.2 < np.mean(samples[:, 1] > 0) < 0.8
    assert np.array_equal(samples, model.sample({"l4": goal}))
    assert not np.array_equal(samples, model.sample(goal, random_seed=1))
    assert max(map(JUDGE.excess, model.sample(wbik.make_pose((1e30, 0, 0))))) == 0


@pytest.mark.parametrize("options", [{}, {"offset": (0.3, 0.2, 0, 0, 0, 1, 0)}, {"tip": "l3"}])
def test_samples_shorten_the_search_for_any_tool_on_the_last_link(saved, options):
    plain, learned = (wbik.PoseSolver(ARM, **{"tip": "l4"} | options, model=model) for model in (None, saved))
    rng, seed, steps = np.random.default_rng(0), np.zeros(3), []
    for _ in range(40):
        goal = plain.forward(JUDGE.random_configuration(rng))
        results = [each._searcher.run(goal, seed, 30.0, attempt=1) for each in (plain, copy.deepcopy(learned))]
        assert all(results)
        steps.append([result.iterations for result in results])
    random, sampled = np.median(steps, axis=0)
    assert sampled < 0.7 * random


@pytest.mark.parametrize("method", ["lm", "dls"])
def test_the_first_restart_is_a_sample(method):
    robot = wbik.Robot(SLIDING_AND_MIMIC)
    source = Judge(robot, SLIDING_AND_MIMIC).random_configuration(np.random.default_rng(0))
    ik = wbik.PoseSolver(robot, tip="l9", model=always(new_model(robot, ["l9"], None, None), source), method=method)
    calls = count()
    options = {"seed": source, "timeout": 30.0, "max_attempts": 2, "accept": lambda _: next(calls) > 0}
    result = ik.solve(ik.forward(source), **options)
    assert result.success
    assert np.allclose(result.q, source, atol=1e-4)
    assert result.iterations <= 2


def test_a_poor_model_costs_only_time():
    judge, rng = Judge(PANDA), np.random.default_rng(0)
    model = always(new_model(PANDA, ["panda_hand"], None, None), PANDA.limits.upper)
    ik = wbik.PoseSolver(PANDA, group="arm", tip="panda_hand", model=model)
    goals = [judge.pose(judge.random_configuration(rng), "panda_hand") for _ in range(100)]
    batch = ik.solve_batch(goals, timeout=30.0, max_attempts=2000)
    assert batch.success.all()
    assert (
        max(max(pose_error(judge.pose(q, "panda_hand"), goal)) for q, goal in zip(batch.q, goals, strict=True)) < 1e-5
    )
    assert max(map(judge.excess, batch.q)) == 0
    assert len(ik.solve_all(goals[0], **PATIENT)) == 8
    assert ik.solve(wbik.make_pose((3, 0, 0)), **PATIENT).cause is wbik.Cause.OUT_OF_REACH


def test_a_model_of_another_robot_or_chain_is_refused(saved):
    for changed in (PLANAR.replace("0.4 0 0", "0.401 0 0"), PLANAR.replace('upper="2"', 'upper="1.9"', 1)):
        with pytest.raises(wbik.InputError, match="other links, joints, masses or position limits"):
            wbik.LearnedModel.load(saved, wbik.Robot(changed))
    with pytest.raises(wbik.InputError, match="trained for robot 'arm'"):
        wbik.PoseSolver(PANDA, tip="panda_hand", model=wbik.LearnedModel.load(saved, ARM))
    for chain in ({"tip": "l2"}, {"tip": "l4", "joints": ["j1", "j2"]}, {"tip": "l0", "root": "l4"}):
        with pytest.raises(wbik.InputError, match="the model is of 3 joints from l0 to l4"):
            wbik.PoseSolver(ARM, **chain, model=saved)
    floating = wbik.Robot(PLANAR.replace('velocity="1"', 'velocity="2"'), base="floating")
    ik = wbik.PoseSolver(floating, tip="l4", model=wbik.LearnedModel.load(saved, ARM))
    assert np.array_equal(ik.model.sample(np.eye(4))[:, 7:], wbik.LearnedModel.load(saved, ARM).sample(np.eye(4)))


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("format_version", lambda _: 2, "format version is 2"),
        ("first", lambda old: old[:, 1:], "wrong shapes"),
        ("last", lambda old: old[..., 1:], "wrong shapes"),
        ("hidden", lambda old: old * np.nan, "not finite"),
        ("tips", lambda _: np.array([{}]), "not a learned model"),
        ("tips", lambda _: ["elsewhere"], "elsewhere"),
    ],
)
def test_a_damaged_file_is_refused(saved, tmp_path, name, change, message):
    with np.load(saved) as file:
        np.savez(tmp_path / "bad.npz", **{**file, name: change(file[name])})
    with pytest.raises(wbik.InputError, match=message):
        wbik.LearnedModel.load(tmp_path / "bad.npz", ARM)


def test_the_command_saves_on_ctrl_c_resumes_and_overwrites_nothing_else(arm_file, tmp_path, monkeypatch, capsys):
    def interrupt(_):
        raise KeyboardInterrupt

    output = tmp_path / "model.npz"
    command = ["learn", arm_file, "--tip", "l4", "-o", str(output), "--minutes"]
    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "errors", interrupt)
        assert main([*command, "5"]) == 130
    first = wbik.LearnedModel.load(output, ARM)
    assert 0 < first.minutes < 5
    assert main([*command, str(first.minutes + 0.002)]) == 0
    assert "resuming" in capsys.readouterr().out
    second, content = wbik.LearnedModel.load(output, ARM), output.read_bytes()
    assert second.minutes >= first.minutes + 0.002
    assert not np.array_equal(first.weights[0], second.weights[0])
    assert main([*command, "1e-6"]) == 0
    assert main([*command, "1", "--root", "l1"]) == main([*command, "nan"]) == 2
    assert output.read_bytes() == content
    assert main(["learn", arm_file, "-o", arm_file]) == 2
    assert "is not a learned model" in capsys.readouterr().err


def test_the_ik_command_takes_a_model(saved, arm_file, capsys):
    query = ["--pose", "0.8", "0.1", "0", "0", "0", "0.2", "--model", str(saved), "--json", "--timeout", "1"]
    assert main(["ik", arm_file, "--tip", "l4", *query, "--all", "2"]) == 0
    assert len(json.loads(capsys.readouterr().out)["solutions"]) == 2
    assert main(["ik", "ur5", "--tip", "tool0", *query]) == 2


def test_an_arms_examples_are_clear_of_its_obstacles():
    collision, judge = wbik.SelfCollision(), Judge(PANDA)
    collision.add("table", wbik.Ground())
    model = new_model(PANDA, None, None, "arm")
    heights = [
        judge.pose(q, "panda_hand")[2, 3] for q in islice(examples(model, collision, np.random.default_rng(0)), 300)
    ]
    assert 0.02 < min(heights) < 0.2
    collision.add("wall", wbik.Box((3, 3, 3)))
    with pytest.raises(wbik.InputError, match=r"hardly any .* wall"):
        next(examples(model, collision, np.random.default_rng(0)))


@pytest.fixture(scope="module")
def humanoid():
    model, collision = new_whole_body_model(G1, HANDS), wbik.SelfCollision()
    return model, collision, Judge(model.robot), list(islice(examples(model, collision, np.random.default_rng(0)), 400))


def test_a_humanoids_examples_stand_in_balance(humanoid):
    model, collision, judge, found = humanoid
    soles = [np.c_[sole_points(G1, foot), np.ones(4)] for foot in model.feet]
    for q in found[::10]:
        corners = np.vstack([sole @ pose.T for sole, pose in zip(soles, judge.poses(q, model.feet), strict=True)])
        assert np.abs(corners[:, 2]).max() < 1e-3
        assert np.allclose(judge.center_of_mass(q)[:2], corners[:, :2].mean(axis=0), atol=1e-3)
        assert judge.excess(q) == 0
        assert (nearest := collision.clearance(q)).distance >= nearest.margin
    assert np.ptp([q[2] for q in found]) > 0.15


def test_a_whole_body_query_starts_from_samples_that_stand_where_its_feet_are(humanoid):
    model, _, judge, found = humanoid
    source, links = found[-1].copy(), [*model.feet, *HANDS]
    model.robot.set_base_pose(source, wbik.make_pose((3, 1, 0), (0, 0, 1, 0)) @ judge.pose(source, "pelvis"))
    goals = judge.poses(source, links)
    tasks = [wbik.FrameTask(link, target=goal) for link, goal in zip(links, goals, strict=True)]
    tasks.append(wbik.ComTask(target=judge.center_of_mass(source)))
    sample = always(model, source).sample(goals[2:], 1, seed=source)[0]
    assert np.allclose(judge.poses(sample, links), goals, atol=1e-3)

    stuck = np.r_[model.posture[:7], model.robot.limits.upper]
    result = wbik.WholeBodySolver(model.robot, tasks, model=model).solve(seed=stuck, **PATIENT)
    assert (result.success, result.attempts) == (True, 2)
    assert np.allclose(result.q[7:], source[7:], atol=1e-2)

    held = model.robot.joint_start + model.robot.joint_index("waist_roll_joint")
    poor = wbik.WholeBodySolver(model.robot, tasks, model=untrained(model), locked=["waist_roll_joint"])
    stuck[held] = source[held]
    result = poor.solve(seed=stuck, **PATIENT)
    assert result.attempts > 2
    assert result.q[held] == source[held]
    assert np.allclose(judge.poses(result.q, links), goals, atol=2e-3)
    with pytest.raises(wbik.InputError, match="floating base"):
        wbik.WholeBodySolver(G1, tasks[2:4], model=model)
