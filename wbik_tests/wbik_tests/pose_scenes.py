"""The single-shot scenes that tests and benchmarks share. Pinocchio makes the targets and judges the answers."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

import wbik_core as wbik
from wbik_core.arrays import Array
from wbik_core.testing import Judge, pose_error
from wbik_tests import scenes
from wbik_tests.needs import DATA

TOLERANCE = 1e-5


class Arm(NamedTuple):
    name: str
    model: str
    root: str
    tip: str


EXAMPLE_ARMS = [
    Arm("Panda", "panda", "panda_link0", "panda_link8"),
    Arm("UR5", "ur5", "base_link", "tool0"),
    Arm("G1 arm", "g1", "torso_link", "left_wrist_yaw_link"),
    Arm("SO-101", "so101", "base_link", "gripper_frame_link"),
    Arm("PR2 arm", "pr2", "torso_lift_link", "r_wrist_roll_link"),
]
DATA_ARMS = [
    Arm("iiwa 14", str(DATA / "robots/kuka_iiwa14_spheres.urdf"), "iiwa_link_0", "iiwa_link_ee"),
    Arm("Kinova Jaco", str(DATA / "robots/kinova_j2s7s300.urdf"), "j2s7s300_link_base", "j2s7s300_end_effector"),
    Arm("Fanuc M-10iA", str(DATA / "robots/fanuc_m10ia.urdf"), "base_link", "tool0"),
]


class SingleShot:
    """Targets are the poses of uniform configurations inside the limits, and the seed is mid-range."""

    def __init__(self, arm: Arm, count: int) -> None:
        self.arm, self.robot = arm, wbik.Robot.from_urdf(arm.model)
        self.judge, self.solver = Judge(self.robot), wbik.PoseSolver(self.robot, root=arm.root, tip=arm.tip)
        self.seed = 0.5 * (np.nan_to_num(self.judge.lower, neginf=0.0) + np.nan_to_num(self.judge.upper, posinf=0.0))
        rng = np.random.default_rng(0)
        self.poses = np.array([self.pose(self.judge.random_configuration(rng)) for _ in range(count)])

    def pose(self, q: Array) -> Array:
        return self.judge.pose(q, self.arm.tip, self.arm.root)

    def is_right(self, q: Array, pose: Array) -> bool:
        return max(pose_error(self.pose(q), pose)) <= TOLERANCE and self.judge.excess(q) == 0


class WholeBody:
    """Feet, hands and centre of mass are those of a configuration with uniform joints; the seed is standing."""

    def __init__(self, humanoid: scenes.Humanoid) -> None:
        robot, self.judge = scenes.load(humanoid)
        self.seed, self.com = scenes.standing(humanoid), wbik.ComTask()
        self.links = [*humanoid.feet, *humanoid.hands]
        self.frames = [wbik.FrameTask(link, priority=int(link in humanoid.hands)) for link in self.links]
        self.solver = wbik.WholeBodySolver(robot, [*self.frames, self.com])

    def targets(self, count: int, *, random_base: bool) -> Iterator[tuple[list[Array], Array]]:
        rng = np.random.default_rng(0)
        for _ in range(count):
            q = self.judge.random_configuration(rng)
            q[:7] = q[:7] if random_base else self.seed[:7]
            yield self.judge.poses(q, self.links), self.judge.center_of_mass(q)

    def solve(self, poses: list[Array], com: Array, timeout: float) -> wbik.PoseResult:
        for task, pose in zip(self.frames, poses, strict=True):
            task.target = pose
        self.com.target = com
        return self.solver.solve(
            seed=self.seed, timeout=timeout, position_tolerance=TOLERANCE, orientation_tolerance=TOLERANCE
        )

    def is_right(self, q: Array, poses: list[Array], com: Array) -> bool:
        misses = [max(pose_error(*pair)) for pair in zip(self.judge.poses(q, self.links), poses, strict=True)]
        misses.append(float(np.linalg.norm(self.judge.center_of_mass(q) - com)))
        return max(misses) <= TOLERANCE and self.judge.excess(q) == 0
