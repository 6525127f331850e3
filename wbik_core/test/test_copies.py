"""Solvers copy and pickle, and refuse clearly where Numba is off."""

import copy
import gc
import os
import pickle
import subprocess
import sys
import weakref
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pytest
from rig import PANDA, Rig

import wbik_core as wbik

HAND = "panda_hand"
POSE = wbik.make_pose((0.4, 0.2, 0.4), (1, 0, 0, 0))
WAYS = {"copy": copy.copy, "deepcopy": copy.deepcopy, "pickle": lambda each: pickle.loads(pickle.dumps(each))}


class Ceiling(wbik.Constraint):
    def margin(self, robot, q):
        return [0.7 - robot.frame_pose(q, "panda_link4")[2, 3]]

    def jacobian(self, robot, q):
        return -robot.frame_jacobian(q, "panda_link4")[2:3]


def tasks():
    return [wbik.FrameTask(HAND, target=POSE), wbik.ManipulabilityTask(HAND, target=0.01, priority=1)]


def constraints():
    collision = wbik.SelfCollision()
    collision.add("ball", wbik.Sphere(0.05, pose=(0.4, -0.2, 0.6)))
    return [Ceiling(), collision]


@pytest.mark.parametrize("way", WAYS.values(), ids=WAYS)
def test_a_copy_of_a_running_solver_takes_the_same_steps_and_outlives_it(panda, ready, way, backend):
    solver = wbik.Solver(panda, tasks(), constraints=constraints(), max_acceleration=10.0, max_jerk=500.0, **backend)
    *_, step = solver.steps(ready, 20)
    way(solver)
    gc.collect()
    twin = way(solver)
    *_, own = solver.steps(step.q, 30)
    del solver
    gc.collect()
    *_, copied = twin.steps(step.q, 30)
    assert copied.q == pytest.approx(own.q, abs=1e-6)
    assert np.abs(own.q - step.q).max() > 0.01


@pytest.mark.parametrize("way", WAYS.values(), ids=WAYS)
def test_a_copy_of_a_query_solver_gives_the_same_answer(panda, ready, way):
    queries = [
        (wbik.PoseSolver(panda, tip=HAND), lambda each: each.solve(POSE, seed=ready, timeout=1.0)),
        (wbik.PoseSolver(panda, tip=HAND, constraints=constraints()), lambda each: each.solve(POSE, timeout=1.0)),
        (
            wbik.WholeBodySolver(panda, tasks()[0], constraints=constraints()),
            lambda each: each.solve(seed=ready, timeout=1.0),
        ),
        (wbik.PathPlanner(panda, constraints=constraints()), lambda each: each.plan(ready, tasks()[0])),
    ]
    while queries:
        solver, ask = queries.pop()
        answer, twin = ask(solver), way(solver)
        del solver
        gc.collect()
        assert answer.success
        assert np.array_equal(ask(twin).q, answer.q)


@pytest.mark.parametrize("way", ["deepcopy", "pickle"])
def test_a_copy_of_a_running_controller_sends_the_same_commands(way):
    rig = Rig(PANDA, {"collision": {"enabled": True}})
    rig.send(wbik.Goal("hand", (0.4, 0.2, 0.4), (1, 0, 0, 0)))
    rig.run(0.1)
    twin = copy.copy(rig)
    twin.controller, twin.commands, twin.readings = WAYS[way](rig.controller), [], rig.readings.copy()
    assert twin.run(0.3) == pytest.approx(rig.run(0.3), abs=1e-9)


def test_a_solver_serves_a_process_pool(panda):
    solver = wbik.PoseSolver(panda, tip=HAND)
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        assert np.array_equal(
            pool.submit(solver.solve, POSE, timeout=1.0).result().q, solver.solve(POSE, timeout=1.0).q
        )


def test_numba_switched_off_is_refused_by_name():
    command = [
        sys.executable,
        "-c",
        "import wbik_core as w; w.PoseSolver(w.Robot.from_urdf('panda'), tip='panda_hand')",
    ]
    run = subprocess.run(command, env=os.environ | {"NUMBA_DISABLE_JIT": "1"}, capture_output=True, text=True)
    assert "ConfigError" in run.stderr.splitlines()[-1]
    assert "unset NUMBA_DISABLE_JIT" in run.stderr.splitlines()[-1]


def test_a_discarded_solver_is_freed_without_the_garbage_collector(panda, ready):
    solver = wbik.Solver(panda, [wbik.FrameTask(HAND)], unwind=False)
    solver.step(ready)
    jacobian = weakref.ref(solver._program.problem.rows.jacobian)
    gc.disable()
    try:
        del solver
        assert jacobian() is None
    finally:
        gc.enable()
