"""Changing a scene: one obstacle of 200 while the controller runs, and choosing a large robot's pairs

Times are CPU time. The controller is g1.yaml's, standing among spheres, capsules and boxes 1 to 2 m away.
The large robots are a trunk with one long arm or many short ones, with a capsule a link and no SRDF.
"""

import math
import time

import numpy as np

import wbik_core as wbik
from wbik_tests.bench.table import table

OBSTACLES, REPEATS = 200, 5


def _changes() -> str:
    controller = wbik.Controller.from_config("g1.yaml", start_enabled=True, collision={"enabled": True})
    controller.warm_up()
    robot, rest, rng, now = controller.robot, controller.solver.rest, np.random.default_rng(0), 1.0
    assert rest is not None

    def added(index: int) -> wbik.ObstacleChange:
        direction = rng.normal(size=3)
        pose = direction / np.linalg.norm(direction) * rng.uniform(1, 2) + (0, 0, 0.8)
        shape = (wbik.Sphere(0.05), wbik.Capsule(0.03, 0.1), wbik.Box(rng.uniform(0.05, 0.1, 3)))[index % 3]
        return wbik.ObstacleChange(str(index), shape.at(pose))

    def tick(*changes: wbik.ObstacleChange) -> float:
        nonlocal now
        controller.measure_joints(
            now := now + controller.solver.dt, robot.joint_names, rest[robot.joint_start :].tolist()
        )
        start = time.thread_time()
        if changes:
            controller.set_obstacles(now, changes)
        controller.tick(now)
        return time.thread_time() - start

    tick(*map(added, range(OBSTACLES)))
    order = rng.permutation(OBSTACLES).tolist()
    times = np.array([[tick(), tick(), tick(wbik.ObstacleChange(str(index))), tick(added(index))] for index in order])
    rows = [
        [name, *(f"{1e6 * value:.0f}" for value in np.percentile(column, (50, 100)))]
        for name, column in zip(("no change", "one removed", "one added"), times.T[1:], strict=True)
    ]
    return table([f"a tick among {OBSTACLES} obstacles", "median, us", "longest, us"], rows)


def _armed(arms: int, joints: int) -> wbik.Robot:
    parts = ['<link name="trunk"><collision><geometry><sphere radius="0.15"/></geometry></collision></link>']
    for arm in range(arms):
        angle, radius = math.tau * arm / arms, 0.2 + 0.02 * arms
        shoulder = f'xyz="{radius * math.cos(angle)} {radius * math.sin(angle)} 0" rpy="0 1.57 {angle}"'
        for joint in range(joints):
            parent, origin = (f"link_{arm}_{joint - 1}", 'xyz="0 0 0.15"') if joint else ("trunk", shoulder)
            parts.append(
                f'<link name="link_{arm}_{joint}"><collision><origin xyz="0 0 0.075"/><geometry>'
                '<capsule radius="0.025" length="0.08"/></geometry></collision></link>'
                f'<joint name="joint_{arm}_{joint}" type="revolute"><parent link="{parent}"/>'
                f'<child link="link_{arm}_{joint}"/><origin {origin}/><axis xyz="0 {joint % 2} {1 - joint % 2}"/>'
                '<limit lower="-2" upper="2" velocity="3"/></joint>'
            )
    return wbik.Robot.from_string(f'<robot name="arms">{"".join(parts)}</robot>')


def _choosing(robot: wbik.Robot) -> float:
    collision, start = wbik.SelfCollision(shapes=wbik.CollisionShapes.fit(robot)), time.thread_time()
    collision.bind(robot)
    return time.thread_time() - start


def _pairs() -> str:
    rows = []
    for name, sizes in {"one arm": ((1, 100), (1, 300)), "arms of ten joints": ((10, 10), (30, 10))}.items():
        robots = [_armed(*size) for size in sizes]
        small, large = np.median([list(map(_choosing, robots)) for _ in range(REPEATS)], axis=0)
        rows.append([name, f"{1e3 * small:.0f}", f"{1e3 * large:.0f}", f"{large / small:.1f}"])
    return table(["choosing pairs", "100 joints, ms", "300 joints, ms", "ratio"], rows)


def run() -> str:
    return f"{_changes()}\n\n{_pairs()}"
