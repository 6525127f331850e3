"""Fitting, saving and measuring collision shapes. coal judges the distances."""

import coal
import numpy as np
import pytest
import trimesh
from small_robots import joint

import wbik_core as wbik
from wbik_core.cli import main
from wbik_core.constraints.self_collision import GeometryWarning

SOLIDS = {
    '<box size="0.3 0.1 0.05"/>': trimesh.creation.box((0.3, 0.1, 0.05)),
    '<cylinder radius="0.04" length="0.3"/>': trimesh.creation.cylinder(0.04, 0.3, sections=90),
    '<sphere radius="0.07"/>': trimesh.creation.icosphere(2, 0.07),
}


def with_geometry(geometry, tag="collision", origin=""):
    body = f'<link name="body"><{tag}>{origin}<geometry>{geometry}</geometry></{tag}></link>'
    return f'<robot name="test"><link name="base"/>{body}{joint("turn", "base", "body")}</robot>'


def outside(points, capsules):
    """How far each point is outside all the capsules."""
    start, along = capsules[:, :3], capsules[:, 3:6] - capsules[:, :3]
    offsets = points[:, None] - start
    share = np.clip(np.sum(offsets * along, axis=2) / (np.sum(along**2, axis=1) + 1e-30), 0, 1)
    return (np.linalg.norm(offsets - share[..., None] * along, axis=2) - capsules[:, 6]).min(axis=1)


def surface(mesh):
    return np.vstack([mesh.vertices, trimesh.sample.sample_surface(mesh, 3000, seed=0)[0]])


@pytest.mark.parametrize("geometry", SOLIDS)
def test_a_primitive_is_enclosed_and_the_error_is_true(geometry):
    robot = wbik.Robot.from_string(with_geometry(geometry, origin='<origin xyz="0.1 0.2 0.3" rpy="0 0 1.2"/>'))
    shapes = wbik.CollisionShapes.fit(robot)
    points = trimesh.transform_points(
        surface(SOLIDS[geometry]), wbik.make_pose((0.1, 0.2, 0.3), (0, 0, np.tan(0.6), 1))
    )
    capsules = shapes.capsules["body"]
    assert outside(points, capsules).max() <= 1e-9
    directions = trimesh.creation.icosphere(3).vertices.T
    reach = (np.maximum(capsules[:, :3] @ directions, capsules[:, 3:6] @ directions) + capsules[:, 6:]).max(axis=0)
    assert (reach - (points @ directions).max(axis=0)).max() == pytest.approx(shapes.errors["body"], abs=3e-3)
    assert shapes.errors["body"] <= 0.02


@pytest.mark.parametrize("file", ["part.STL", "part.obj", "part.dae"])
def test_a_scaled_mesh_is_enclosed(tmp_path, file):
    mesh = trimesh.creation.annulus(20, 40, 200)  # millimetres
    mesh.export(tmp_path / file, file_type=file[-3:].lower())
    scale = "0.001 0.001 0.001"
    if file.endswith("dae"):  # COLLADA says its own unit
        text = (tmp_path / file).read_text().replace("<asset>", '<asset><unit name="mm" meter="0.001"/>')
        (tmp_path / file).write_text(text)
        scale = "1 1 1"
    (tmp_path / "robot.urdf").write_text(with_geometry(f'<mesh filename="{file}" scale="{scale}"/>'))
    capsules = wbik.CollisionShapes.fit(wbik.Robot.from_urdf(tmp_path / "robot.urdf")).capsules["body"]
    assert outside(surface(mesh) / 1000, capsules).max() <= 1e-9
    assert capsules[:, 6].max() < 0.06


def test_a_fit_is_cached_by_content(tmp_path, monkeypatch):
    monkeypatch.setenv("WBIK_CACHE_DIR", str(tmp_path / "cache"))
    counts = []
    for file, size in (("a.stl", 0.02), ("b.stl", 0.02), ("a.stl", 0.021)):
        trimesh.creation.box((size, 0.02, 0.1)).export(tmp_path / file)
        wbik.CollisionShapes.fit(wbik.Robot.from_string(with_geometry(f'<mesh filename="{tmp_path / file}"/>')))
        counts.append(len(list((tmp_path / "cache" / "shapes").iterdir())))
    assert counts == [1, 1, 2]


def test_visual_geometry_stands_in_with_a_warning():
    robot = wbik.Robot.from_string(with_geometry('<sphere radius="0.1"/>', "visual"))
    with pytest.warns(GeometryWarning, match="link 'body' has no collision geometry"):
        assert wbik.SelfCollision().bind(robot).shapes.capsules["body"][0, 6] == 0.1


def test_a_robot_whose_meshes_are_all_missing_is_refused():
    robot = wbik.Robot.from_string(with_geometry('<mesh filename="package://gone/body.stl"/>'))
    with pytest.raises(wbik.WbikError, match=r"body\.stl is missing"):
        wbik.SelfCollision().bind(robot)


def test_shapes_are_saved_edited_and_loaded(tmp_path, panda, capsys):
    file = tmp_path / "shapes.yaml"
    assert main(["shapes", "panda", "-o", str(file)]) == 0
    assert "sticks out, mm" in capsys.readouterr().out
    added = "  panda_hand_tcp:\n\n    - {center: [0, 0, 1e-2], radius: 5e-3}\n"
    file.write_text(file.read_text() + added, encoding="utf-8-sig", newline="\r\n")
    loaded, fitted = wbik.SelfCollision(shapes=file).bind(panda).shapes.capsules, wbik.CollisionShapes.fit(panda)
    assert loaded.pop("panda_hand_tcp").tolist() == [[0, 0, 0.01, 0, 0, 0.01, 0.005]]
    assert list(loaded) == list(fitted.capsules)
    for link, capsules in fitted.capsules.items():
        np.testing.assert_allclose(loaded[link], capsules, atol=1e-7)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("links: {}", "format_version"),
        ("format_version: 1\nlinks: {panda_hand: [{centre: [0, 0, 0], radius: 1}]}", "did you mean 'center'"),
        ("format_version: 1\nlinks: {panda_hand: [{center: [0, 0, .nan], radius: 1}]}", "finite"),
        ("format_version: 1\nlinks: {panda_hand: [{center: [0, 0, 0], radius: -1}]}", "negative"),
        ("format_version: 1\nlinks: {panda_hnd: [{center: [0, 0, 0], radius: 1}]}", "did you mean 'panda_hand'"),
    ],
)
def test_a_bad_file_of_shapes_is_refused(tmp_path, panda, text, cause):
    (tmp_path / "shapes.yaml").write_text(text)
    with pytest.raises(wbik.WbikError, match=cause):
        wbik.SelfCollision(shapes=tmp_path / "shapes.yaml").bind(panda)


def test_distances_agree_with_coal():
    rng, robot = (
        np.random.default_rng(0),
        wbik.Robot.from_string(with_geometry('<sphere radius="1"/>'), base="floating"),
    )
    shapes = wbik.CollisionShapes({"body": np.array([[0, 0, -0.2, 0, 0, 0.2, 0.05]])})
    collision, apart = wbik.SelfCollision(shapes=shapes).bind(robot), 0
    kinds = [
        (lambda pose: wbik.Sphere(0.1, pose=pose), coal.Sphere(0.1)),
        (lambda pose: wbik.Capsule(0.1, 0.5, pose=pose), coal.Capsule(0.1, 0.5)),
        (lambda pose: wbik.Box((0.2, 0.4, 0.6), pose=pose), coal.Box(0.2, 0.4, 0.6)),
    ]
    for make, theirs in kinds * 100:
        poses = [wbik.make_pose(rng.uniform(-0.4, 0.4, 3), rng.normal(size=4)) for _ in range(2)]
        collision.add("thing", make(poses[1]))
        first, second = (coal.Transform3s(pose[:3, :3], pose[:3, 3]) for pose in poses)
        true = coal.distance(
            coal.Capsule(0.05, 0.4), first, theirs, second, coal.DistanceRequest(), coal.DistanceResult()
        )
        found = collision.clearance(robot.configuration(base_pose=poses[0])).distance
        assert found == pytest.approx(true, abs=1e-5) if true > 0 else found < 1e-5
        apart += true > 0
    assert 150 < apart < 290
