"""Distances from a mesh to points and to links' hulls, against a box's formula and coal."""

import coal
import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

import wbik_core as wbik
from wbik_core.collision.link_hulls import LinkHulls, hull_points
from wbik_core.collision.surface import Surface

SIZE = np.array([0.5, 0.4, 0.3])
SOLIDS = {
    '<cylinder radius="0.05" length="0.15"/>': coal.Cylinder(0.05, 0.15),
    '<box size="0.2 0.08 0.01"/>': coal.Box(0.2, 0.08, 0.01),
    '<sphere radius="0.06"/>': coal.Sphere(0.06),
}


def test_signed_distances_do_not_depend_on_winding_or_on_shared_vertices():
    box, rng = trimesh.creation.box(SIZE).subdivide(), np.random.default_rng(0)
    faces = np.arange(box.faces.size).reshape(-1, 3)
    faces = np.where(rng.random((len(faces), 1)) < 0.5, faces, faces[:, ::-1])
    points = rng.uniform(-0.4, 0.4, (2000, 3))
    beyond = np.abs(points) - SIZE / 2
    exact = np.linalg.norm(np.maximum(beyond, 0), axis=1) + np.minimum(beyond.max(axis=1), 0)
    np.testing.assert_allclose(Surface(box.triangles.reshape(-1, 3), faces).distances(points)[0], exact, atol=1e-9)


@pytest.mark.parametrize("solid", SOLIDS)
def test_overlaps_with_a_box_are_found(solid):
    robot = wbik.Robot.from_string(
        f'<robot name="r"><link name="a"><collision><geometry>{solid}</geometry></collision></link></robot>',
        base="floating",
    )
    box, rng, count = trimesh.creation.box(SIZE), np.random.default_rng(0), 3000
    centers = SIZE / 2 * np.where(rng.random((count, 3)) < 0.7, 1, rng.uniform(-1, 1, (count, 3)))  # corners and edges
    centers += rng.uniform(-0.02, 0.08, (count, 3))
    turns = Rotation.from_quat(rng.normal(size=(count, 4))).as_matrix()
    poses = np.zeros((count, len(robot.tree.bodies), 3, 4))
    poses[:, robot.frame("a").body] = np.dstack([turns, centers])
    hulls, placed = LinkHulls(robot, {"a": hull_points(robot, "a")}), np.tile(np.eye(3, 4), (count, 1, 1))
    hits = hulls.near_surface(poses, Surface(box.vertices, box.faces), placed, np.full((count, 1), 0.01), exact=True)
    found, exact = np.full(count, 0.01), np.zeros(count)
    np.minimum.at(found, hits["frame"], hits["distance"])
    for index, pose in enumerate(map(coal.Transform3s, turns, centers)):
        request, result = coal.DistanceRequest(), coal.DistanceResult()
        exact[index] = coal.distance(SOLIDS[solid], pose, coal.Box(*SIZE), coal.Transform3s(), request, result)
    assert (exact < -0.002).sum() > 500
    # A plate is missed only if its tip is already right through a corner of the box.
    assert np.mean(found[exact < -0.002] >= 0) <= (0.002 if "box" in solid else 0.0)
    assert found[exact > 0.001].min() > -0.0005
