import numpy as np
import pytest

import wbik_core as wbik


@pytest.fixture(scope="session")
def panda():
    return wbik.Robot.from_urdf("panda")


@pytest.fixture
def ready(panda):
    return np.array([0, -0.785, 0, -2.356, 0, 1.571, 0.785, 0.02])


@pytest.fixture(scope="session")
def g1():
    return wbik.Robot.from_urdf("g1", base="floating")


@pytest.fixture
def standing(g1):
    bent = {"hip_pitch": -0.3, "knee": 0.6, "ankle_pitch": -0.3, "elbow": 0.2}
    joints = {f"{side}_{joint}_joint": value for side in ("left", "right") for joint, value in bent.items()}
    joints |= {"left_shoulder_roll_joint": 0.3, "right_shoulder_roll_joint": -0.3}
    return g1.configuration(joints, base_pose=(0, 0, 0.8))


@pytest.fixture(params=[{}, {"active_set": False}, {"backend": "osqp"}], ids=["active set", "daqp", "osqp"])
def backend(request):
    """Solver options for each way of solving a level's QP."""
    return request.param
