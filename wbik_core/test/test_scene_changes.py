"""A scene whose obstacles come and go one by one measures what a scene that is packed anew does."""

import numpy as np
import trimesh

import wbik_core as wbik
from wbik_core.collision.tables import by_group_pair, distance_ranges
from wbik_core.testing import Judge


def measured(scene, q):
    """Each pair's distance and nominal margin, by its names."""
    names, both = [*scene.pairs.links, *scene.obstacles], scene.tables.group_pairs
    distances = by_group_pair(scene.tables, distance_ranges(scene.robot, scene.tables, q)[0])
    rows = zip(both["first"], both["second"], distances, both["margin"], strict=True)
    return {(names[first], names[second]): (distance, margin) for first, second, distance, margin in rows}


def test_random_additions_replacements_moves_and_removals():
    rng, robot = np.random.default_rng(0), wbik.Robot.from_urdf("panda")
    judge, collision = Judge(robot), wbik.SelfCollision().bind(robot)
    parts = trimesh.creation.box((0.1, 0.2, 0.1)) + trimesh.creation.cone(0.1, 0.2, 5).apply_translation((0.3, 0, 0))
    solids = [
        wbik.Sphere(0.05),
        wbik.Capsule(0.03, 0.2),
        wbik.Box((0.1, 0.2, 0.3)),
        wbik.Mesh(parts.vertices, parts.faces),
    ]
    shapes = [*solids, wbik.Ground(), *(wbik.PointCloud(rng.normal(0, 0.1, (count, 3))) for count in (0, 40))]
    scene, names = collision.new_scene(robot), [f"o{index}" for index in range(30)]
    for step in range(150):
        for name in rng.choice(names, 60 if step % 50 == 25 else rng.integers(1, 4)).tolist():
            shape, pose = shapes[rng.integers(len(shapes))], rng.uniform((-1, -1, -1), (1, 1, -0.1))
            if name not in collision.obstacles or rng.random() < 0.4:
                holder = rng.choice(robot.link_names[2:]).item() if shape in solids and rng.random() < 0.3 else None
                touching = rng.choice([*robot.link_names, *names], 3).tolist()
                collision.add(name, shape.with_options(pose=pose, attached_to=holder, touch_links=touching))
            elif rng.random() < 0.5:
                collision.move(name, pose)
            else:
                collision.remove(name)
        q = judge.random_configuration(rng)
        scene, fresh = collision.updated(scene, q), collision.updated(collision.new_scene(robot), q)
        assert measured(scene, q) == measured(fresh, q)
        assert list(map(len, scene.tables)) == list(map(len, fresh.tables))
        gaps = distance_ranges(robot, scene.tables, q)[0] - scene.tables.pairs["margin"]
        assert abs(scene.depth(q) - max(0.0, -gaps.min())) < 1e-9  # the bounds that were kept hide nothing
