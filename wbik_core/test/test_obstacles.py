"""Meshes, point clouds and held objects in a solver. Pinocchio gives the poses, and coal or NumPy the distances."""

import copy
import dataclasses
import pickle

import numpy as np
import pytest
import trimesh
from scipy.spatial import ConvexHull, KDTree
from small_robots import urdf
from test_collision import MARGIN, RADIUS, follow, make, places

import wbik_core as wbik
from wbik_core import Mesh, PointCloud
from wbik_core.testing import Judge

FREE = wbik.Robot.from_string(FREE_URDF := urdf("body"), base="floating")
TINY = wbik.CollisionShapes({"body": np.array([[0, 0, 0, 0, 0, 0, 0.01]])})
CORNERS = trimesh.creation.box((0.3, 0.3, 0.3)).vertices


def box(size, center=(0, 0, 0)):
    return trimesh.creation.box(size, wbik.make_pose(center))


def mesh_of(*parts, **options):
    whole = trimesh.util.concatenate(parts)
    return Mesh(whole.vertices, whole.faces, **options)


def sheet(count, half=0.6):
    """A grid of points in the plane z = 0."""
    return np.stack([*np.meshgrid(*[np.linspace(-half, half, count)] * 2), np.zeros((count, count))], axis=-1)


FLOORS = {
    "ground": wbik.Ground(),
    "box": wbik.Box((2, 2, 1), pose=(0, 0, -0.5)),
    "narrow box": wbik.Box((0.1, 2, 1), pose=(0, 0, -0.5)),
    "mesh": mesh_of(box((1, 2, 1), (-0.5, 0, -0.5)), box((1, 2, 1), (0.5, 0, -0.5))),
    "flat mesh": Mesh([(-1, -1, 0), (1, -1, 0), (1, 1, 0), (-1, 1, 0)], [(0, 1, 2), (0, 2, 3)]),
    "cloud": PointCloud(sheet(150)),
}


def heights(path):
    """Of the lowest corner of a 0.3 m box around the free body."""
    judge = Judge(FREE, FREE_URDF)
    return np.array([((pose := judge.pose(q, "body"))[2, :3] @ CORNERS.T).min() + pose[2, 3] for q in path])


@pytest.mark.parametrize("held", [wbik.Box((0.3,) * 3), mesh_of(box((0.3,) * 3))], ids=["box", "mesh"])
@pytest.mark.parametrize("floor", FLOORS)
def test_a_held_box_rests_where_it_was_picked_up_and_can_be_put_back(floor, held):
    collision, task = wbik.SelfCollision(shapes=TINY), wbik.FrameTask("body", max_speed=0.5)
    solver, q = wbik.Solver(FREE, [task], constraints=[collision]), np.array([0, 0, 0.15, 0, 0, 0, 1])
    collision.add("floor", FLOORS[floor])
    collision.add("box", dataclasses.replace(held, attached_to="body"))
    assert np.abs(follow(solver, q, 20) - q).max() < 1e-5
    assert collision.clearance(q)[:2] == (pytest.approx(0, abs=1e-5), ("box", "floor"))
    task.target = wbik.make_pose((0, 0, 0.3))
    path = follow(solver, q, 80)
    assert heights(path)[-1] == pytest.approx(0.15, abs=1e-4)
    task.target = wbik.make_pose((0, 0, 0.05))
    path = follow(solver, path[-1], 250)
    assert heights(path).min() > -3e-4
    assert np.abs(path[-20:] - q).max() < 3e-4  # it neither hovers nor rocks


@pytest.mark.parametrize("floor", [name for name in FLOORS if name != "narrow box"])
def test_a_tumbling_held_box_keeps_the_margin(floor):
    rng, collision = np.random.default_rng(0), wbik.SelfCollision(shapes=TINY)
    task = wbik.FrameTask("body", max_speed=1.0, max_angular_speed=3.0)
    solver, q = wbik.Solver(FREE, [task], constraints=[collision]), np.array([0, 0, 0.4, 0, 0, 0, 1])
    collision.add("floor", FLOORS[floor])
    collision.add("box", wbik.Box((0.3,) * 3, attached_to="body"))
    lowest = []
    for _ in range(6):
        task.target = wbik.make_pose(rng.uniform(-0.15, 0.15, 3), rng.normal(size=4))
        q = (path := follow(solver, q, 120))[-1]
        lowest.append(heights(path).min())
    slack = 0.003 if floor == "cloud" else 5e-4  # a corner can dip between the points
    assert MARGIN - slack < min(lowest) < MARGIN + 5e-4


def test_attaching_a_box_does_not_open_a_two_hand_grip():
    solver, collision = make([(-0.2, 0, 0.15), (0.2, 0, 0.15)])
    q = follow(solver)[-1]
    collision.add("floor", wbik.Ground())
    collision.add("box", wbik.Box((0.3,) * 3, pose=(0.2, 0, 0), attached_to="a"))
    assert np.abs(follow(solver, q, 50) - q).max() < 1e-6
    solver.tasks["a"].target, solver.tasks["b"].target = (-0.2, 0, 0.5), (0.1, 0, 0.5)
    path = follow(solver, q)
    assert places(path, "a")[-1, 2] == pytest.approx(0.5, abs=1e-4)
    assert np.min(places(path, "b")[:, 0] - places(path, "a")[:, 0]) > 0.4 - 0.004


def test_a_ball_pressed_into_a_corner_of_a_cloud_settles_at_the_margin():
    walls = [sheet(120)[..., order] for order in ((0, 1, 2), (2, 0, 1), (1, 2, 0))]
    points = np.reshape(walls, (-1, 3)) + np.array([-0.5, -0.2, 0.3])
    solver, collision = make([(-0.7, -0.5, 0.0), None])
    collision.add("room", PointCloud(points, touch_links="b"))
    distances = KDTree(points).query(path := places(follow(solver), "a"))[0] - RADIUS
    assert distances.min() > MARGIN - 2e-4
    np.testing.assert_allclose(path[-50:] - (-0.5, -0.2, 0.3), RADIUS + MARGIN, atol=1e-3)


@pytest.mark.parametrize("wall", [mesh_of(box((2, 0.2, 2), (0, -0.1, 0))), PointCloud(sheet(100)[..., (0, 2, 1)])])
def test_a_moving_mesh_or_cloud_pushes_a_link_away(wall):
    solver, collision = make([None, None])
    collision.add("wall", wall)
    path = follow(solver, ticks=600, each=lambda tick: collision.move("wall", (0, -0.2 + 0.1 * tick * solver.dt, 0)))
    assert (places(path, "a")[:, 1] - RADIUS - (-0.2 + 0.1 * solver.dt * np.arange(601))).min() > MARGIN / 2


def test_an_obstacle_may_have_a_margin_of_its_own():
    solver, collision = make([(-0.3, 0, 0), None])
    for margin in (0.1, 0.0):
        collision.add("table", wbik.Box((1, 1, 0.2), margin=margin))
        assert places(follow(solver), "a")[-1, 2] == pytest.approx(0.1 + RADIUS + margin, abs=2e-4)


def inside(pieces, points, tolerance):
    planes = [ConvexHull(piece).equations for piece in pieces]
    return np.any([(points @ each[:, :3].T + each[:, 3]).max(axis=1) < tolerance for each in planes], axis=0)


@pytest.mark.parametrize("suffix", ["obj", "stl", "ply", "STL", "glb"])
def test_convex_parts_of_a_file_are_its_pieces(tmp_path, suffix):
    parts = [box((400, 400, 200), (0, 0, 100)), box((200, 200, 300), (0, 50, 350)), trimesh.creation.icosphere(4, 100)]
    trimesh.util.concatenate(parts).export(file := tmp_path / f"parts.{suffix}", suffix.lower())
    pieces = Mesh.from_file(file, scale=0.001).pieces()
    volumes = sorted(ConvexHull(piece).volume for piece in pieces)
    assert volumes[1:] == pytest.approx([0.012, 0.032])
    assert 1 < volumes[0] / (1e-9 * parts[2].volume) < 1.04  # a fine hull is simplified, outwards
    assert inside(pieces, 0.001 * parts[2].vertices, 1e-7).all()


def test_a_concave_mesh_keeps_its_hollow():
    ring = trimesh.creation.annulus(0.15, 0.2, 0.1, sections=8)
    pieces = Mesh(ring.vertices, ring.faces, tolerance=0.03).pieces()
    assert inside(pieces, trimesh.sample.sample_surface(ring, 2000, seed=0)[0], 1e-4).all()
    assert not inside(pieces, np.random.default_rng(0).uniform(-0.07, 0.07, (500, 3)), 0).any()
    assert len(Mesh(ring.vertices, ring.faces, tolerance=np.inf).pieces()) == 1


def test_an_open_surface_keeps_its_opening():
    walls = box((0.4, 0.4, 0.4), (-0.3, 0, 0.1))
    solver, collision = make([(-0.3, 0, -1), None])
    collision.add("bin", Mesh(walls.vertices, walls.faces[walls.face_normals[:, 2] < 0.5]))
    assert places(follow(solver), "a")[-1] == pytest.approx((-0.3, 0, -0.1 + RADIUS + MARGIN), abs=3e-4)


@pytest.mark.parametrize(
    "bad",
    [
        lambda: Mesh("table.obj"),
        lambda: Mesh(CORNERS, [(0, 1, 8)]),
        lambda: Mesh(CORNERS, [(0, 1, 2.5)]),
        lambda: Mesh(CORNERS, [(0, 1, 2, 3)]),
        lambda: Mesh(CORNERS * np.nan, [(0, 1, 2)]),
        lambda: Mesh(CORNERS, [(0, 1, 2)], scale=0),
        lambda: Mesh(CORNERS, [(0, 1, 2)], scale=1e6),
        lambda: Mesh(np.random.default_rng(0).normal(size=(6000, 3)), np.arange(6000).reshape(-1, 3)),
        lambda: Mesh.from_file("absent.obj"),
        lambda: Mesh.from_file(__file__),
        lambda: PointCloud(np.zeros((5, 2))),
        lambda: PointCloud(np.zeros((1_000_001, 3))),
        lambda: PointCloud(CORNERS, attached_to="a"),
        lambda: wbik.Sphere(1, mass=-1),
        lambda: wbik.Sphere(1, margin=np.nan),
    ],
)
def test_a_bad_obstacle_is_refused(bad):
    with pytest.raises(wbik.WbikError):
        bad()


@pytest.mark.parametrize(
    "clone", [lambda each: each, copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)
@pytest.mark.parametrize("obstacle", [wbik.Sphere(np.array(0.1)), wbik.Capsule(0.1, 0.2), *FLOORS.values()])
def test_an_obstacle_and_its_copies_refuse_every_edit(obstacle, clone):
    obstacle = clone(obstacle)
    for name in [each.name for each in dataclasses.fields(obstacle) if each.init]:
        with pytest.raises(AttributeError):
            setattr(obstacle, name, None)
        value = getattr(obstacle, name)
        assert (
            not value.flags.writeable
            if isinstance(value, np.ndarray)
            else isinstance(value, tuple | float | bool | None)
        )
