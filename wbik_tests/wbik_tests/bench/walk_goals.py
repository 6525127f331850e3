"""Walking to random goal poses within 3 m, in MuJoCo: falls, and the distance from the goal at the end.

Each walk runs with true masses and no delay; and with 10 ms of delay and the masses off: all up or down by 10%, or
each link's at random by up to that, in turn.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import wbik_core as wbik
from wbik_core.arrays import Array
from wbik_core.sim.settings import DAMPING_TIME, default_stiffness
from wbik_core.walking.biped import Biped
from wbik_core.walking.footsteps import Footing, relative
from wbik_tests.bench.table import table
from wbik_tests.needs import DATA

RATE, FALLEN = 100.0, 0.7  # Hz; radians
ERRORS = ({"mass_scale": 1.1}, {"mass_scale": 0.9}, {"mass_error": 0.1})
Outcomes = Iterator[Array | None]  # the last configuration with each of the settings; None after a fall


def open_loop(robot: wbik.Robot, goal: Array, settings: list[dict[str, Any]]) -> Outcomes:
    motion = wbik.plan_walk(robot, goal, servo=(settings[0]["stiffness"], settings[0]["damping"]), fps=RATE)
    for each in settings:
        report = wbik.simulate_motion(motion, robot, **each)
        yield report.q[-1] if report.fell_at is None else None


def with_imu(config: str, robot: wbik.Robot, goal: Array, settings: list[dict[str, Any]]) -> Outcomes:
    for each in settings:
        servo = {key: each[key] for key in ("stiffness", "damping")}
        controller = wbik.Controller.from_config(
            config, start_enabled=True, rate=RATE, walking={"enabled": True}, servo=servo
        )
        controller.measure_joints(0.0, robot.joint_names, Biped(robot).standing_posture()[7:].tolist())
        controller.tick(0.0)
        sim, end = wbik.Simulation(robot, controller.last_tick().step.q, **each), math.inf
        controller.walk_to(0.0, goal)
        while sim.time < end and sim.tilt < FALLEN:
            controller.measure_joints(sim.time, robot.joint_names, sim.q[7:].tolist())
            controller.measure_imu(sim.time, sim.imu().orientation)
            command = controller.tick(sim.time)
            assert command
            sim.step(command.positions, 1 / RATE, ramp=True)
            end = math.inf if controller.walking else min(end, sim.time + 1.0)
        yield sim.q if sim.tilt < FALLEN else None


def trial(model: Any, count: int, walk: Callable[[wbik.Robot, Array, list[dict[str, Any]]], Outcomes]) -> list[str]:
    robot, rng = wbik.Robot.from_urdf(model, base="floating"), np.random.default_rng(15)
    biped, stiffness, errors = Biped(robot), default_stiffness(robot), (list[Array](), list[Array]())
    servo = {"stiffness": stiffness, "damping": DAMPING_TIME * stiffness}
    for seed in range(count):
        distance, (bearing, yaw) = 3 * math.sqrt(rng.random()), rng.uniform(-math.pi, math.pi, 2)
        goal = np.array([distance * math.cos(bearing), distance * math.sin(bearing), yaw])
        settings = [servo, servo | ERRORS[seed % 3] | {"delay": 0.01, "seed": seed}]
        for found, q in zip(errors, walk(robot, goal, settings), strict=True):
            found += [] if q is None else [relative(goal, Footing.at(biped.soles(q)).middle())]
    cells = [f"{stiffness:g}"]
    for found in errors:
        distances = 100 * np.linalg.norm(np.array(found or [np.full(3, math.nan)])[:, :2], axis=1)
        cells += [f"{len(found)} of {count}", f"{np.median(distances):.0f} / {distances.max():.0f}"]
    return cells


def run() -> str:
    rows = [
        ["G1", "none", *trial("g1", 50, open_loop)],
        ["G1", "IMU", *trial("g1", 5, partial(with_imu, "g1.yaml"))],
        ["Talos", "none", *trial("talos", 5, open_loop)],
        ["Talos", "IMU", *trial("talos", 5, partial(with_imu, "talos.yaml"))],
    ]
    if DATA.is_dir():
        rows.append(["T1", "none", *trial(DATA / "robots/booster_t1.urdf", 5, open_loop)])
    header = ["stays up", "cm off, median / worst"]
    return table(["robot", "feedback", "Nm/rad", *header, *(f"with errors: {each}" for each in header)], rows)
