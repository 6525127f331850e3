"""How the tick grows with joints and with levels

The robots are a trunk with arms of seven joints. Each hand follows a pose that a smooth motion of
the joints gives, so every goal can be reached. A posture is the last level, or shares the only one.
"""

import time

import numpy as np

import wbik_core as wbik
from wbik_tests.bench.table import table

TICKS, TURN, ARM = 2000, 100, 7
CASES = [*((arms, 2) for arms in (1, 2, 4, 8, 16)), *((7, levels) for levels in (1, 2, 4, 8))]


def _many_armed(arms: int) -> wbik.Robot:
    parts = ['<link name="trunk"/>']
    for arm in range(arms):
        for joint in range(ARM):
            parent = f"link_{arm}_{joint - 1}" if joint else "trunk"
            parts.append(
                f'<link name="link_{arm}_{joint}"/><joint name="joint_{arm}_{joint}" type="revolute">'
                f'<parent link="{parent}"/><child link="link_{arm}_{joint}"/><origin xyz="0 0 0.15"/>'
                f'<axis xyz="0 {joint % 2} {1 - joint % 2}"/><limit lower="-2.5" upper="2.5" velocity="3"/></joint>'
            )
    return wbik.Robot.from_string(f'<robot name="arms">{"".join(parts)}</robot>')


class _Case:
    def __init__(self, arms: int, levels: int) -> None:
        robot, links = _many_armed(arms), [f"link_{arm}_{ARM - 1}" for arm in range(arms)]
        self.hands = [wbik.FrameTask(link, priority=arm % max(levels - 1, 1)) for arm, link in enumerate(links)]
        self.solver = wbik.Solver(robot, [*self.hands, wbik.PostureTask(priority=levels - 1, weight=1e-4)])
        self.q, self.times = np.full(robot.nq, 0.8), list[float]()
        swings = np.outer(0.2 * np.sin(np.pi * self.solver.dt * np.arange(TICKS)), np.cos(np.arange(robot.nq)))
        self.targets = [robot.frame_poses(self.q + swing, links) for swing in swings]

    def take_turn(self) -> None:
        for poses in self.targets[len(self.times) :][:TURN]:
            start = time.perf_counter()
            for hand, pose in zip(self.hands, poses, strict=True):
                hand.target = pose
            self.q = self.solver.step(self.q).q
            self.times.append(time.perf_counter() - start)


def run() -> str:
    cases = [_Case(*case) for case in CASES]
    for case in cases * (TICKS // TURN):
        case.take_turn()
    rows = [
        [ARM * arms, arms, levels, *(f"{1e6 * value:.0f}" for value in np.percentile(case.times, (50, 99)))]
        for (arms, levels), case in zip(CASES, cases, strict=True)
    ]
    return table(["joints", "hands", "levels", "median, us", "p99, us"], rows)
