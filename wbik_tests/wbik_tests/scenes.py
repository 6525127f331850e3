"""The whole-body scenes that tests and benchmarks share. Pinocchio judges every figure."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

import wbik_core as wbik
from wbik_core.arrays import Array
from wbik_core.config.schema import read_parameter_file
from wbik_core.testing import Judge

DURATION = 10.0
STOP = 5.0  # when the targets of a far scene stand still

Offset = Callable[[float, int], Array]  # (time, +1 for left or -1 for right) -> a hand target's displacement


@dataclass(frozen=True)
class Humanoid:
    name: str
    stance: tuple[tuple[str, float, float], ...]  # a joint's name with {} for the side, then left and right
    height: float
    feet: tuple[str, str]
    hands: tuple[str, str]
    torso: str
    legs: tuple[str, ...]

    def joints(self, straight_knees: bool = False) -> dict[str, float]:
        return {
            name.format(side): 0.0 if straight_knees and name in self.legs else value
            for name, *values in self.stance
            for side, value in zip(("left", "right"), values, strict=True)
        }


G1 = Humanoid(
    "g1",
    (
        ("{}_hip_pitch_joint", -0.3, -0.3),
        ("{}_knee_joint", 0.6, 0.6),
        ("{}_ankle_pitch_joint", -0.3, -0.3),
        ("{}_elbow_joint", 0.2, 0.2),
        ("{}_shoulder_roll_joint", 0.3, -0.3),
    ),
    0.8,
    ("left_ankle_roll_link", "right_ankle_roll_link"),
    ("left_wrist_yaw_link", "right_wrist_yaw_link"),
    "torso_link",
    ("{}_hip_pitch_joint", "{}_knee_joint", "{}_ankle_pitch_joint"),
)
TALOS = Humanoid(
    "talos",
    (
        ("leg_{}_3_joint", -0.41, -0.41),
        ("leg_{}_4_joint", 0.86, 0.86),
        ("leg_{}_5_joint", -0.45, -0.45),
        ("arm_{}_1_joint", 0.25, -0.25),
        ("arm_{}_2_joint", 0.4, -0.4),
        ("arm_{}_4_joint", -1.3, -1.3),
        ("gripper_{}_joint", -0.1, -0.1),
    ),
    1.0,
    ("leg_left_6_link", "leg_right_6_link"),
    ("arm_left_7_link", "arm_right_7_link"),
    "torso_2_link",
    ("leg_{}_3_joint", "leg_{}_4_joint", "leg_{}_5_joint"),
)


@cache
def load(humanoid: Humanoid) -> tuple[wbik.Robot, Judge]:
    robot = wbik.Robot.from_urdf(humanoid.name, base="floating")
    return robot, Judge(robot)


def standing(humanoid: Humanoid, straight_knees: bool = False) -> Array:
    return load(humanoid)[0].configuration(humanoid.joints(straight_knees), base_pose=(0, 0, humanoid.height))


def four_levels(humanoid: Humanoid, **options: Any) -> tuple[wbik.Solver, list[wbik.FrameTask]]:
    """Feet and centre of mass; hands; torso; posture. Returns the solver and the hands' tasks."""
    hands = [wbik.FrameTask(link, priority=1) for link in humanoid.hands]
    tasks = [
        *(wbik.FrameTask(link, priority=0) for link in humanoid.feet),
        wbik.ComTask(priority=0),
        *hands,
        wbik.OrientationTask(humanoid.torso, priority=2),
        wbik.PostureTask(priority=3),
    ]
    return wbik.Solver(load(humanoid)[0], tasks, **options), hands


def reach(t: float, side: int) -> Array:
    return 0.06 * np.array([0.0, side * math.sin(math.pi * t), 1.0 - math.cos(math.pi * t)])


def away(x: float, y: float, z: float, *, mirrored: bool = False) -> Offset:
    """`reach`, carried off during the first second and stopped at STOP. At DURATION it jumps back to the start."""

    def offset(t: float, side: int) -> Array:
        if t > DURATION:
            return np.zeros(3)
        return reach(min(t, STOP), side) + min(t, 1.0) * np.array([x, side * y if mirrored else y, z])

    return offset


far = away(1.5, 0.0, 0.0)


@dataclass
class Run:
    """A scene as it went, one row for each tick."""

    dt: float
    times: Array
    configurations: Array
    velocities: Array
    hand_error: Array  # of the worse hand
    foot_slip: Array
    com_drift: Array
    position_excess: float
    velocity_excess: float
    steps: list[wbik.Step]

    def last_quarter(self) -> Array:
        return np.asarray(self.velocities[(self.times > 0.75 * DURATION) & (self.times <= DURATION), 6:])

    def reversals(self) -> int:
        """How often a joint's velocity changes sign by more than 0.1 rad/s."""
        v = self.last_quarter()
        return int(((v[1:] * v[:-1] < 0) & (np.abs(np.diff(v, axis=0)) > 0.1)).sum())

    def residual_speed(self) -> float:
        return float(np.sqrt(np.mean(self.last_quarter() ** 2)))

    def return_time(self) -> float:
        """Seconds from the goal's return until the hands stay within 0.1 mm; infinite if they never do."""
        last_off = self.times[self.hand_error > 1e-4].max(initial=DURATION)
        return math.inf if last_off == self.times[-1] else max(0.0, float(last_off) - DURATION)


def run(
    humanoid: Humanoid,
    offset: Offset,
    *,
    duration: float = DURATION,
    start: Array | None = None,
    setup: tuple[wbik.Solver, list[wbik.FrameTask]] | None = None,
    **options: Any,
) -> Run:
    judge = load(humanoid)[1]
    solver, hands = setup or four_levels(humanoid, **options)
    q = standing(humanoid) if start is None else start
    links = [*humanoid.hands, *humanoid.feet]
    initial, com = judge.poses(q, links), judge.center_of_mass(q)
    times = np.round(np.arange(1, round(duration / solver.dt) + 1) * solver.dt, 9)
    rows, steps, path = [], [], [q]
    for t in times:
        for hand, pose, side in zip(hands, initial, (1, -1), strict=False):
            target = pose.copy()
            target[:3, 3] += offset(t, side)
            hand.target = target
        steps.append(solver.step(path[-1]))
        path.append(steps[-1].q)
        goals = [*(hand.target for hand in hands), *initial[2:]]
        misses = np.linalg.norm((np.array(judge.poses(path[-1], links)) - goals)[:, :3, 3], axis=1)
        rows.append((misses[:2].max(), misses[2:].max(), np.linalg.norm(judge.center_of_mass(path[-1]) - com)))
    hand_error, foot_slip, com_drift = np.array(rows).T
    joints = np.array(path)[:, 7:]
    return Run(
        *(solver.dt, times, np.array(path[1:]), np.array([step.velocity for step in steps])),
        *(hand_error, foot_slip, com_drift),
        float(np.maximum(judge.lower - joints, joints - judge.upper).max()),
        float((np.abs(np.diff(joints, axis=0)) / solver.dt - judge.velocity).max()),
        steps,
    )


VARIANTS: dict[str, dict[str, Any]] = {
    "far": {},
    "up": {"offset": away(0, 0, 1.5)},
    "sideways": {"offset": away(0, 1.5, 0)},
    "behind": {"offset": away(-1.5, 0, 0)},
    "just out of reach": {"offset": None},
    "5 m away": {"offset": away(5, 0, 0)},
    "dt 1 ms": {"dt": 0.001},
    "dt 20 ms": {"dt": 0.02},
    "straight knees": {"start": True},
    "all joints at zero": {"start": False},
}


def run_variant(humanoid: Humanoid, name: str, **options: Any) -> Run:
    """`far` with one thing changed, and time to come back."""
    options = {"offset": far, "duration": DURATION + 3.5, **VARIANTS[name], **options}
    if "start" in options:
        options["start"] = standing(humanoid, True) if options["start"] else load(humanoid)[0].configuration()
    if options["offset"] is None:
        options["offset"] = away(_forward_reach(humanoid) + 0.02, 0, 0)
    return run(humanoid, **options)


def _forward_reach(humanoid: Humanoid) -> float:
    """How far forward the far scene's hands can be carried, to within a centimetre."""
    speed, raised = 0.2, reach(STOP, 1)
    result = run(humanoid, lambda t, side: raised * min(t, 1) + np.array([speed * t, 0, 0]), duration=5)
    return speed * float(result.times[result.hand_error < 1e-3].max())


def shipped_limits() -> dict[str, Any]:
    """The speed and acceleration limits of g1.yaml, as solver options."""
    limits = read_parameter_file("package://wbik_bringup/config/g1.yaml")
    return {name: limits[f"limits.{name}"] for name in ("max_velocity", "max_acceleration")}


def step_overshoot(humanoid: Humanoid) -> float:
    """The worst overshoot of a 0.15 m step in a hand's goal, over five directions, under `shipped_limits`."""
    judge, worst = load(humanoid)[1], -math.inf
    start = judge.pose(standing(humanoid), humanoid.hands[0])[:3, 3]
    for direction in np.array([(1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, 0, 1), (0, 0, -1)]):
        jump = 0.15 * direction
        result = run(humanoid, lambda t, side: jump * (side > 0 and t > 0.1), duration=2.5, **shipped_limits())  # noqa: B023
        path = np.array([judge.pose(q, humanoid.hands[0])[:3, 3] for q in result.configurations])
        worst = max(
            worst, float(((path - start) @ direction).max()) - 0.15 if result.hand_error[-1] < 1e-3 else math.inf
        )
    return worst
