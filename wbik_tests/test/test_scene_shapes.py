"""A planning scene's octomaps are read as OctoMap reads them, and its meshes are enclosed."""

import numpy as np
import pytest
import trimesh
from scipy.spatial import cKDTree

import wbik_core as wbik
from wbik_core.collision.enclosures import around_mesh
from wbik_ros.scene.octomap import occupied_voxels
from wbik_tests.scene_messages import scanned

RING = trimesh.creation.annulus(0.12, 0.14, 0.1, sections=12)


def test_both_octomap_formats_give_the_voxels_that_octomap_lists_and_damage_is_refused(tmp_path):
    rng = np.random.default_rng(0)
    full, binary, centers, sizes = scanned(tmp_path, rng)
    counts = np.rint(sizes / 0.04).astype(int)
    assert counts.max() >= 4
    grids = [np.mgrid[:count, :count, :count].reshape(3, -1).T - (count - 1) / 2 for count in counts]
    expected = np.vstack([center + 0.04 * grid for center, grid in zip(centers, grids, strict=True)])
    for data, is_binary in ((full, False), (binary, True)):
        found = occupied_voxels(data, is_binary, 0.04)
        assert len(found) == len(expected)
        assert cKDTree(found).query(expected)[0].max() < 1e-5
        for damaged in (data[:-10], data[:-1], data + data, b""):
            with pytest.raises(wbik.InputError, match="its data"):
                occupied_voxels(damaged, is_binary, 0.04)
    with pytest.raises(wbik.InputError, match="more than 1000000"):
        occupied_voxels(b"\x02\x00", True, 0.04)
    with pytest.raises(wbik.InputError, match="levels deep"):
        occupied_voxels(b"\x03\x00" * 16 + b"\x02\x00", True, 0.04)


@pytest.mark.parametrize("held", [False, True])
def test_a_concave_mesh_is_enclosed_and_keeps_its_hollow(held):
    rng = np.random.default_rng(0)
    obstacle = around_mesh(np.array(RING.vertices), np.array(RING.faces), held=held)
    points = np.vstack([RING.vertices, trimesh.sample.sample_surface(RING, 5000, seed=rng)[0], np.zeros(3)])
    if held:
        hulls = [trimesh.convex.convex_hull(piece) for piece in obstacle.pieces()]
        heights = [(points[:, None] - each.triangles_center) * each.face_normals for each in hulls]
        outside = np.min([height.sum(axis=2).max(axis=1) for height in heights], axis=0)
    else:
        outside = cKDTree(obstacle.points).query(points)[0] - obstacle.radius
    assert outside[:-1].max() < 1e-9
    assert outside[-1] > 0.09


def test_a_mesh_of_too_many_parts_is_covered_too():
    rng = np.random.default_rng(0)
    triangles = rng.uniform(-0.3, 0.3, (1200, 1, 3)) + rng.normal(0, 0.01, (1200, 3, 3))
    cloud = around_mesh(triangles.reshape(-1, 3), np.arange(3600).reshape(-1, 3), held=False)
    points = np.einsum("nk,nki->ni", rng.dirichlet([0.5] * 3, 1200), triangles)
    assert cKDTree(cloud.points).query(points)[0].max() <= cloud.radius < 0.008
