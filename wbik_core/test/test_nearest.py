"""The clearance that the status reports, against a survey of every pair."""

import numpy as np
import pytest
from rig import G1, PANDA, Rig

import wbik_core as wbik
from wbik_core.collision.tables import distance_ranges


def surveyed(robot, watch, collision, q):
    watch.update(collision.obstacles, q)
    scene, names = watch.tables, [*collision.pairs.links, *collision.obstacles]
    distances, margins = distance_ranges(robot, scene, q)[0], scene.pairs["margin"]
    gaps = distances - margins
    index = np.where((margins == collision.margin) | (gaps < -1e-3), gaps, np.inf).argmin()
    both = scene.group_pairs[scene.group_pairs["stop"].searchsorted(index, "right")]
    return distances[index], (names[both["first"]], names[both["second"]])


@pytest.mark.parametrize("config", [G1, PANDA], ids=["g1", "panda"])
def test_it_misses_no_pair_on_a_random_walk_among_moving_obstacles(config):
    rig, rng = Rig(config, {"collision": {"enabled": True}}), np.random.default_rng(0)
    collision, q, pairs = rig.controller.solver.collision, rig.controller.last_tick().step.q, set()
    watch = collision.watch(np.ones(rig.robot.nv, bool))
    centre = np.array([0.3, 0.1, 0.8])
    for count in range(300):
        q = rig.robot.integrate(q, rng.normal(size=rig.robot.nv), rng.choice([0, 0.002, 0.03]))
        centre += rng.normal(0, 0.01, 3)
        if 50 <= count < 150:
            collision.add("ball", wbik.Sphere(0.1, pose=wbik.make_pose(centre)))
        if 100 <= count < 250:
            collision.add("box", wbik.Box((0.2, 0.3, 0.1), pose=wbik.make_pose(centre[::-1] / 2)))
        if count in (150, 250):
            collision.remove(next(iter(collision.obstacles)))
        found, (distance, pair) = rig.controller.nearest.at(q), surveyed(rig.robot, watch, collision, q)
        assert found.distance == pytest.approx(distance, abs=1e-12)
        assert found.pair == pair
        assert count % 7 or collision.clearance(q) == found
        pairs.add(found.pair)
    assert len(pairs) > 2


def test_with_nothing_to_watch_it_is_infinite():
    assert Rig(PANDA, {"collision": {"enabled": True, "self": False}}).status().clearance == np.inf
