"""A `Robot` is immutable, and it copies and pickles."""

import copy
import dataclasses
import pickle
from collections.abc import Mapping

import numpy as np
import pytest
from small_robots import ARM

import wbik_core as wbik


@pytest.fixture(scope="module")
def robot():
    options = {"base": "planar", "locked": "panda_finger_*", "base_limits": wbik.BaseLimits(lower=[-1, -1, -1])}
    return wbik.Robot.from_urdf("panda", **options).replace(payloads=[("panda_hand", 1.0, [0, 0, 0.1])])


def attributes(robot):
    return [name for name in dir(robot) if not name.startswith("_") and not callable(getattr(robot, name))]


def assert_frozen(value, path):
    if isinstance(value, np.ndarray):
        assert not value.flags.writeable, path
    elif isinstance(value, Mapping):
        with pytest.raises(TypeError):
            value["new"] = 1
        for key, item in value.items():
            assert_frozen(item, f"{path}[{key!r}]")
    elif isinstance(value, tuple | frozenset):
        for item in value:
            assert_frozen(item, path)
    elif dataclasses.is_dataclass(value):
        for field in dataclasses.fields(value):
            with pytest.raises(AttributeError):
                setattr(value, field.name, None)
            assert_frozen(getattr(value, field.name), f"{path}.{field.name}")
    else:
        assert not isinstance(value, list | set), path


@pytest.mark.parametrize(
    "clone", [lambda robot: robot, copy.copy, copy.deepcopy, lambda robot: pickle.loads(pickle.dumps(robot))]
)
def test_a_copy_is_the_same_robot_and_refuses_every_change(robot, clone):
    other, q = clone(robot), np.random.default_rng(0).uniform(-1, 1, robot.nq)
    assert other.fingerprint == robot.fingerprint
    np.testing.assert_array_equal(other.com_jacobian(q), robot.com_jacobian(q))
    for name in attributes(robot):
        with pytest.raises(AttributeError):
            setattr(other, name, value := getattr(other, name))
        with pytest.raises(AttributeError):
            delattr(other, name)
        if isinstance(value, list):  # a copy for the caller
            value.append("new")
            assert getattr(other, name) == getattr(robot, name) == value[:-1]
        elif name != "tree":  # the kernels' own table
            assert_frozen(value, name)


def test_replace_changes_a_copy_and_solvers_obey_it():
    robot = wbik.Robot(ARM)
    slow = robot.replace(limits=robot.limits._replace(velocity=[2, 0.25]), locked="shoulder")
    speeds = [wbik.Solver(each, [wbik.PostureTask(target=[2, 2])]).step([0, 0]).velocity for each in (robot, slow)]
    np.testing.assert_allclose(speeds, [[2, 2], [0, 0.25]], atol=1e-9)
    with pytest.raises(wbik.InputError, match="lower <= upper"):
        robot.replace(limits=robot.limits._replace(lower=[4, 4]))


@pytest.mark.parametrize("locked", ["elbow", "el*", ["elbow"], {"elbow"}, ("elbow", "e*"), iter(["elbow"])])
def test_locked_takes_one_name_or_several(locked):
    assert wbik.Robot(ARM, locked=locked).locked == ("elbow",)


class Counted(wbik.Robot):
    def __init__(self, text):
        self.count = 0
        super().__init__(text)


def test_a_subclass_keeps_its_own_attributes():
    robot = Counted(ARM)
    robot.count += 1
    other = pickle.loads(pickle.dumps(robot.replace(base="floating")))
    assert (type(other), other.count, other.nv) == (Counted, 1, 8)
