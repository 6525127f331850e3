"""Arms, targets and the check that the tests of the pose solver share."""

import numpy as np
import pytest

import wbik_core as wbik
from wbik_core.testing import Judge, pose_error

PANDA, UR5, G1 = (wbik.Robot.from_urdf(name) for name in ("panda", "ur5", "g1"))
HANDS = ["left_wrist_yaw_link", "right_wrist_yaw_link"]
ARMS = {
    "panda": (PANDA, "panda_link0", "panda_hand"),
    "ur5": (UR5, "base_link", "tool0"),
    "g1": (G1, "torso_link", HANDS[0]),
    "so101": (wbik.Robot.from_urdf("so101"), "base_link", "gripper_frame_link"),
    "pr2": (wbik.Robot.from_urdf("pr2"), "base_link", "r_gripper_tool_frame"),
}
# Searches end by their number of attempts, so that a busy machine changes no result.
PATIENT = {"timeout": 30.0, "max_attempts": 300}


def urdf(*joints):
    """A serial arm from (type, axis, origin, tags) for each joint; its links are l0, l1 and so on."""
    parts = [f'<link name="l{i}"/>' for i in range(len(joints) + 1)]
    for i, (kind, axis, origin, tags) in enumerate(joints, 1):
        links = f'<parent link="l{i - 1}"/><child link="l{i}"/>'
        parts.append(
            f'<joint name="j{i}" type="{kind}">{links}<origin xyz="{origin}"/><axis xyz="{axis}"/>{tags}</joint>'
        )
    return f'<robot name="arm">{"".join(parts)}</robot>'


def limit(lower, upper):
    return f'<limit lower="{lower}" upper="{upper}" velocity="1" effort="1"/>'


TWO_LINKS = urdf(
    ("revolute", "0 0 1", "0 0 0", limit(-1, 1)),
    ("revolute", "0 0 1", "1 0 0", limit(-1, 1)),
    ("fixed", "0 0 1", "1 0 0", ""),
)
SLIDING_AND_MIMIC = urdf(
    ("prismatic", "1 0 0", "0 0 0", limit(-0.5, 0.5)),
    ("continuous", "0 0 1", "0 0 0.2", ""),
    ("revolute", "0 1 0", "0 0 0.1", limit(-1.5, 1.5)),
    ("revolute", "0 -1 0", "0.3 0 0", limit(-3, 3) + '<mimic joint="j3" multiplier="-0.7" offset="0.2"/>'),
    ("prismatic", "1 0 0", "0.2 0 0", limit(0, 0.3)),
    ("prismatic", "1 0 0", "0.1 0 0", limit(0, 0.3) + '<mimic joint="j5"/>'),
    ("revolute", "1 0 0", "0.1 0 0", limit(-3, 3)),
    ("revolute", "0 0 1", "0.1 0 0", limit(-2, 2)),
    ("fixed", "0 0 1", "0.1 0 0.05", ""),
)


def arm(name, **options):
    robot, root, tip = ARMS[name]
    return wbik.PoseSolver(robot, root=root, tip=tip, **options), Judge(robot)


def goals(ik, judge, count, seed=0):
    """Random configurations, each with its poses of the solver's tips."""
    rng = np.random.default_rng(seed)
    for _ in range(count):
        q = judge.random_configuration(rng)
        yield q, np.squeeze([judge.pose(q, tip, ik.root) for tip in ik.tips])


def check(ik, judge, result, poses):
    assert result.success, result.message
    assert judge.excess(result.q) == 0
    for tip, pose in zip(ik.tips, np.reshape(poses, (-1, 4, 4)), strict=True):
        errors = pose_error(judge.pose(result.q, tip, ik.root), pose)
        assert max(errors) <= 1e-5
        assert errors == pytest.approx(result.errors[tip], abs=1e-7)
