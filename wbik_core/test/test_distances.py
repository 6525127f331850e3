"""Distances to boxes, meshes and point clouds, from links and from held objects, against coal and brute force."""

import coal
import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation
from small_robots import urdf

import wbik_core as wbik
from wbik_core import Mesh, PointCloud

ROBOT = wbik.Robot.from_string(urdf("body"), base="floating")
RADIUS, LENGTH = 0.05, 0.4
SHAPES = wbik.CollisionShapes({"body": np.array([[0, 0, -LENGTH / 2, 0, 0, LENGTH / 2, RADIUS]])})
SQUARE = Rotation.create_group("O").as_quat()


def random_pose(rng, square):
    """With `square`, on a grid and turned by right angles, so that faces and edges are parallel and often touch."""
    if square:
        return wbik.make_pose(0.05 * rng.integers(-6, 7, 3), rng.choice(SQUARE))
    return wbik.make_pose(rng.uniform(-0.3, 0.3, 3), rng.normal(size=4))


def coal_hull(mesh):
    points, triangles = coal.StdVec_Vec3s(), coal.StdVec_Triangle()
    points.extend(np.array(mesh.vertices))
    triangles.extend(coal.Triangle(*face) for face in mesh.faces.tolist())
    return coal.Convex(points, triangles)


def random_shape(rng, kind, **options):
    """wbik's obstacle and coal's."""
    size = 0.1 * rng.integers(1, 6, 3)
    if kind == "sphere":
        return wbik.Sphere(size[0] / 2, **options), coal.Sphere(size[0] / 2)
    if kind == "capsule":
        return wbik.Capsule(size[0] / 4, size[1], **options), coal.Capsule(size[0] / 4, size[1])
    if kind == "box":
        return wbik.Box(size, **options), coal.Box(*size)
    if kind == "ground":
        return wbik.Ground(**options), coal.Halfspace(np.array([0.0, 0, 1]), 0.0)
    mesh = trimesh.convex.convex_hull(rng.normal(size=(rng.integers(4, 60), 3)) * size / 4)
    return Mesh(mesh.vertices, mesh.faces, tolerance=np.inf, **options), coal_hull(mesh)


def coal_distance(first, first_pose, second, second_pose):
    one, other = (coal.Transform3s(pose[:3, :3], pose[:3, 3]) for pose in (first_pose, second_pose))
    request = coal.DistanceRequest()
    request.gjk_tolerance = request.epa_tolerance = 1e-9
    request.epa_max_iterations = 1000
    return coal.distance(first, one, second, other, request, coal.DistanceResult())


def scene_with(rng, held):
    """A constraint whose only pairs are with the link, or with what it holds; and coal's shape of that."""
    collision = wbik.SelfCollision(shapes=SHAPES).bind(ROBOT)
    if held is None:
        return collision, coal.Capsule(RADIUS, LENGTH), {}
    ours, theirs = random_shape(rng, held, attached_to="body")
    collision.add("held", ours)
    return collision, theirs, {"touch_links": "body"}


@pytest.mark.parametrize(
    ("held", "kind"),
    [(None, "box"), (None, "mesh")]
    + [(held, kind) for held in ("box", "mesh") for kind in ("sphere", "capsule", "box", "mesh", "ground")],
)
def test_distances_and_depths_agree_with_coal(held, kind):
    rng, signs = np.random.default_rng(0), set()
    for trial in range(12):
        collision, first, options = scene_with(rng, held)
        obstacle, second = random_shape(rng, kind, **options)
        for _ in range(25):
            poses = random_pose(rng, trial % 2), random_pose(rng, trial % 2)
            collision.add("thing", obstacle.at(poses[1]))
            found = collision.clearance(ROBOT.configuration(base_pose=poses[0]))
            true = coal_distance(first, poses[0], second, poses[1])
            assert found.distance == pytest.approx(true, abs=2e-6)
            assert found.pair == ("held" if held else "body", "thing")
            signs.add(true > 0)
    assert len(signs) == 2


@pytest.mark.parametrize("held", [None, "box", "mesh"])
def test_the_distance_to_a_cloud_is_that_to_its_nearest_point(held):
    rng = np.random.default_rng(1)
    for count in (1, 17, 300, 300):
        collision, first, options = scene_with(rng, held)
        points = np.repeat(rng.normal(0, 0.3, (count, 3)) * rng.integers(0, 2, 3), rng.choice([1, 40], count), axis=0)
        cloud = PointCloud(np.vstack([points, [np.nan, 0, 0]]), 0.01, **options)
        for _ in range(6):
            poses = random_pose(rng, False), random_pose(rng, False)
            collision.add("cloud", cloud.at(poses[1]))
            balls = [poses[1] @ wbik.make_pose(point) for point in np.unique(points, axis=0)]
            true = min(coal_distance(first, poses[0], coal.Sphere(0.01), ball) for ball in balls)
            assert collision.clearance(ROBOT.configuration(base_pose=poses[0])).distance == pytest.approx(
                true, abs=2e-6
            )
