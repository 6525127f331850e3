"""The benchmark's single-shot scenes, shortened, and ended by attempts instead of by the clock."""

import numpy as np
import pytest

from wbik_tests import scenes
from wbik_tests.needs import needs_data
from wbik_tests.pose_scenes import DATA_ARMS, EXAMPLE_ARMS, SingleShot, WholeBody

ARMS = [*EXAMPLE_ARMS, *(pytest.param(arm, marks=needs_data) for arm in DATA_ARMS)]


@pytest.mark.parametrize("arm", ARMS, ids=lambda arm: arm.name)
def test_every_arm_with_the_same_defaults(arm):
    scene = SingleShot(arm, 1000)
    batch = scene.solver.solve_batch(scene.poses, seed=scene.seed, timeout=30, max_attempts=200)
    assert batch.success.all()
    assert all(map(scene.is_right, batch.q, scene.poses))
    assert np.median(batch.iterations) <= 10


@needs_data
def test_the_closed_form_of_an_arm_with_a_spherical_wrist():
    scene, rng = SingleShot(DATA_ARMS[-1], 0), np.random.default_rng(1)
    for _ in range(100):
        q = scene.judge.random_configuration(rng)
        found = [result.q for result in scene.solver.solve_all(scene.pose(q), seed=scene.seed, timeout=1e-6)]
        assert all(scene.is_right(solution, scene.pose(q)) for solution in found)
        assert np.abs(np.sin((found - q) / 2)).max(axis=1).min() < 1e-3


@pytest.mark.parametrize("humanoid", [scenes.G1, scenes.TALOS], ids=lambda humanoid: humanoid.name)
def test_whole_body_queries(humanoid):
    scene = WholeBody(humanoid)
    for poses, com in scene.targets(100, random_base=False):
        result = scene.solve(poses, com, timeout=30)
        assert result.success
        assert scene.is_right(result.q, poses, com)
