"""The viewer's readout, its drawing of links, its reachability maps and its command, with no page."""

import numpy as np
import pytest
from small_robots import ARM, joint, urdf

import wbik_core as wbik
from wbik_core.cli import main
from wbik_core.model.geometry import sole_points
from wbik_core.pose.reachability.map import ReachabilityMap
from wbik_core.solver.step import Status
from wbik_core.viewer.appearance import Appearance
from wbik_core.viewer.reach_map import COLOR_MAP, check_map, picked, shown_voxels
from wbik_core.viewer.readout import readout
from wbik_core.viewer.snapshot import Snapshot, TaskState


def test_names_stay_text_in_the_readout():
    robot = wbik.Robot.from_string(urdf("a b", joint("&lt;img src=x&gt;", "a", "b", span=(0, 1))))
    snapshot = Snapshot(np.zeros(1), '"><img>', clearance=0.1, nearest_pair=("<img>", "b"), notice="<img>")
    snapshot.tasks["<img>"] = TaskState(0, Status.MOVING, "<img>", detail='"><img>')
    page = readout(robot, snapshot, ["<img>"])
    assert "<img" not in page
    assert "&lt;img src=x&gt;" in page


def test_a_link_with_a_missing_or_broken_mesh_is_drawn_as_sticks(tmp_path):
    (tmp_path / "broken.stl").write_text("not a mesh")
    text = ARM
    for link, file in (("upper", "absent.stl"), ("lower", "broken.stl")):
        visual = f'<visual><geometry><mesh filename="{file}"/></geometry></visual>'
        text = text.replace(f'<link name="{link}">', f'<link name="{link}">{visual}')
    (tmp_path / "arm.urdf").write_text(text)
    appearance = Appearance(wbik.Robot.from_urdf(tmp_path / "arm.urdf"))
    for link in ("upper", "lower"):
        assert max(mesh.bounds[1, 0] for mesh in appearance.meshes(link).values()) == pytest.approx(1, abs=0.05)
        assert any(link in note for note in appearance.notes)


def test_voxels_are_cut_filtered_and_coloured():
    centers, values = np.array([(0, -1, 0), (0, 0, 0), (0, 1, 0)]), np.array([0, 0.4, 0.2])
    kept, colors = shown_voxels(centers, values, 0, "y", 0)
    assert kept.tolist() == [0, 1]
    assert np.array_equal(colors, COLOR_MAP[[0, -1]])
    assert shown_voxels(centers, values, 0.5, "none", -5)[0].tolist() == [1, 2]


def test_a_click_picks_the_dot_in_front():
    points, along = np.array([(3, 0, 0), (2, 0.01, 0), (1, 0.05, 0), (-1, 0, 0)]), np.array([1.0, 0, 0])
    assert [picked(points, np.array([0, y, 0]), along, 0.02) for y in (0, 0.09, 0.5)] == [1, 2, None]


def test_a_map_of_another_model_with_the_same_names_is_refused_or_noted():
    reach = ReachabilityMap.build(wbik.Robot.from_string(ARM), tip="tip", voxel=0.5, orientations=1)

    def notes(length, **options):
        return check_map(reach, wbik.Robot.from_string(ARM.replace('"1 0 0"', f'"{length} 0 0"'), **options))

    assert notes(1) == notes(1, base="floating") == []
    assert "up to 20 mm" in notes(1.01)[0]
    assert "other limits for elbow" in notes(1, limits={"elbow": {"max_position": 1.0}})[0]
    with pytest.raises(wbik.WbikError, match=r"another robot.*up to \d{3} mm"):
        notes(1.3)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--motion absent.npz", "cannot read absent.npz"),
        ("--motion short.csv", "unnamed joints"),
        ("--motion .", "there is no motion for 'panda'"),
        ("--reach short.csv", "not a reachability map"),
        ("--reach arm.npz", "another robot"),
        ("--config absent.yaml", "absent.yaml"),
        ("--port 70000", "from 0 to 65535"),
    ],
)
def test_the_command_refuses_bad_input(tmp_path, monkeypatch, capsys, arguments, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "short.csv").write_text("0,0,0,0,0,0,1,0\n")
    ReachabilityMap.build(wbik.Robot.from_string(ARM), tip="tip", voxel=1, orientations=1).save("arm.npz")
    assert main(["view", "panda", *arguments.split()]) == 2
    assert cause in capsys.readouterr().err


def test_a_bare_sole_frame_stands_on_the_geometry_of_its_foot():
    box = '<collision><geometry><box size="0.2 0.1 0.06"/></geometry></collision>'
    text = urdf("leg foot sole", joint("ankle", "leg", "foot"), joint("pad", "foot", "sole", "fixed", xyz="0 0 -0.03"))
    robot = wbik.Robot.from_string(text.replace('<link name="foot">', f'<link name="foot">{box}'))
    assert abs(sole_points(robot, "sole")) == pytest.approx(np.tile((0.1, 0.05, 0), (4, 1)))
