"""Every real URDF at hand loads, and its kinematics agree with Pinocchio's."""

import numpy as np
import pytest

import wbik_core as wbik
from wbik_core.model.locate import find_package
from wbik_core.testing import Judge
from wbik_tests.needs import DATA, needs_data

EXAMPLES = find_package("example-robot-data") / "robots"
EMPTY = EXAMPLES / "ur_description/urdf/ur3.urdf"


def check(path):
    rng = np.random.default_rng(0)
    for base in ("fixed", "planar", "floating"):
        robot = wbik.Robot.from_urdf(path, base=base)
        judge = Judge(robot)
        q = judge.random_configuration(rng)
        links = robot.link_names
        assert np.abs(np.array(robot.frame_poses(q, links)) - judge.poses(q, links)).max() < 1e-9
        if robot.nv:
            for link in links:
                assert np.abs(robot.frame_jacobian(q, link) - judge.jacobian(q, link)).max() < 1e-9, link
        if robot.mass:
            assert np.abs(robot.center_of_mass(q) - judge.center_of_mass(q)).max() < 1e-9
            assert np.abs(robot.com_jacobian(q) - judge.com_jacobian(q)).max() < 1e-9
        assert (robot.limits.lower >= judge.lower).all()
        assert (robot.limits.upper <= judge.upper).all()
        assert (robot.limits.velocity <= judge.velocity).all()


@pytest.mark.parametrize("path", sorted(set(EXAMPLES.rglob("*.urdf")) - {EMPTY}), ids=lambda path: path.stem)
def test_example_robot(path):
    check(path)


def test_the_example_urdf_with_nothing_in_it_is_refused():
    with pytest.raises(wbik.ModelError, match=r"ur3\.urdf: <robot> has no <link>"):
        wbik.Robot.from_urdf(EMPTY)


@needs_data
def test_public_robots():
    paths = sorted(DATA.rglob("*.urdf"))
    assert len(paths) >= 10
    for path in paths:
        check(path)


@needs_data
def test_moveit_groups_and_states():
    panda = wbik.Robot.from_urdf(DATA / "robots/panda.urdf", srdf=DATA / "robots/panda.srdf")
    assert panda.group("panda_arm") == (tuple(f"panda_joint{i}" for i in range(1, 8)), "panda_link0", ("panda_link8",))
    assert panda.configuration("ready")[3] == pytest.approx(-2.356)
    pr2 = wbik.Robot.from_urdf(DATA / "robots/pr2.urdf", srdf=DATA / "robots/pr2.srdf")
    assert len(pr2.group("arms").joints) == 14
    assert pr2.group("arms").root == "torso_lift_link"
