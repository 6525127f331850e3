"""Teleoperation from a head and two wrists

The public clips are played as a 90 Hz tracker with 1 mm of noise, which loses each part once in ten seconds, to the
shipped configs with the caps of BRISK. A wrist's error is from Pinocchio's pose of the commanded joints to the true
wrist at the robot's scale, dropouts included. The lag is the delay that makes that error least.

A wrist is within the robot's limits where a copy of the robot with no speed or acceleration limits, fed without noise,
is within 10 mm of it and has kept to the real limits for 0.3 s, its joints' speeds taken over 0.15 s.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
import pinocchio as pin
from scipy.ndimage import minimum_filter1d, uniform_filter1d

import wbik_core as wbik
from wbik_core.arrays import Array
from wbik_core.config.build import build_controller, build_robot, find_parameter_file
from wbik_core.config.schema import Config, read_parameter_file
from wbik_core.retarget import ClipTracker, HeadsetTeleoperator, Motion, load_clip, replay
from wbik_core.retarget.teleop.recording import motion_of
from wbik_core.retarget.teleop.settings import controller_parameters
from wbik_core.transforms import as_offset
from wbik_tests.bench.table import table
from wbik_tests.needs import DATA

ROBOTS, HEIGHTS = ("g1", "talos", "tiago_dual"), (1.5, 2.0)
CLIPS = [*sorted((DATA / "bvh").glob("*.bvh")), DATA / "scenes" / "sub3_largebox_003.npz"]
SECONDS = 6.0  # of each clip
NOISE, DROPOUTS = 0.001, 0.1
REACHED, SETTLED, SMOOTHED = 0.01, 0.3, 0.15  # metres; seconds within the limits; seconds over which speeds are taken
BRISK = {"limits.max_velocity": 5.0, "limits.max_acceleration": 50.0}  # the URDF's velocity limits still hold
BRISK |= {f"tasks.{side}_hand.max_{what}": 10.0 for side in ("left", "right") for what in ("speed", "angular_speed")}
LAGS = np.arange(-0.05, 0.201, 0.005)


class Run(NamedTuple):
    controller: wbik.Controller
    q: Array  # (ticks, nq)
    wanted: Array  # (ticks, 2, 3)
    reached: Array
    motion: Motion


@cache
def tracker_of(index: int, height: float) -> ClipTracker:
    clip = load_clip(CLIPS[index])
    return ClipTracker(clip.frames(slice(round(SECONDS * clip.fps))), height)


def play(name: str, tracker: ClipTracker, *, ideal: bool = False, seed: int = 0) -> Run:
    given = read_parameter_file(find_parameter_file(f"{name}.yaml")) | BRISK
    unlimited = {"limits.max_velocity": 100.0, "limits.max_acceleration": 1e4}
    config = Config(given | controller_parameters(given) | (unlimited if ideal else {}))
    robot = build_robot(config)
    if ideal:
        robot = robot.replace(limits=robot.limits._replace(velocity=np.full(len(robot.joint_names), 100.0)))
    controller = build_controller(config, robot)
    teleop, dt = HeadsetTeleoperator(controller, align=True, fingers=False), controller.solver.dt
    true = {side: tracker.poses(side, np.arange(0, tracker.duration + 1, dt)) for side in teleop.tasks}
    readings = tracker.readings() if ideal else tracker.readings(noise=NOISE, dropouts=DROPOUTS, seed=seed)
    ticks, q, wanted = [], [], []
    for index, tick in enumerate(replay(readings, teleop)):
        ticks.append(tick)
        q.append(controller.last_tick().step.q)  # which is due one tick on
        wanted.append([teleop.to_robot(side, as_offset(true[side][index + 1], ""))[:3, 3] for side in true])
    model = robot.to_pinocchio()
    data, convert = model.createData(), robot.pinocchio_map(model)
    frames, reached = [model.getFrameId(controller.solver.tasks[task].link) for task in teleop.tasks.values()], []
    for each in q:
        pin.framesForwardKinematics(model, data, convert.to_configuration(each))
        reached.append([data.oMf[frame].translation.copy() for frame in frames])
    return Run(controller, np.array(q), np.array(wanted), np.array(reached), motion_of(ticks, controller))


def within_limits(ideal: Run, real: wbik.Controller, begins: float) -> Array:
    """(ticks, 2)."""
    robot, dt = real.robot, real.solver.dt
    speeds = uniform_filter1d(np.gradient(ideal.q[:, robot.joint_start :], dt, axis=0), round(SMOOTHED / dt), axis=0)
    slow = np.abs(speeds) <= np.minimum(robot.limits.velocity, real.solver.max_velocity)
    slow &= np.abs(np.gradient(speeds, dt, axis=0)) <= real.solver.max_acceleration
    good = np.linalg.norm(ideal.reached - ideal.wanted, axis=2) < REACHED
    for side, task in enumerate(("left_hand", "right_hand")):
        moves = robot.frame_jacobian(ideal.q[0], real.solver.tasks[task].link).any(axis=0)[robot.tree.base :]
        good[:, side] &= slow[:, moves].all(axis=1)
    window = round(SETTLED / dt) | 1
    return np.asarray(
        minimum_filter1d(good, window, axis=0, origin=window // 2) & (np.arange(len(good)) * dt > begins)[:, None]
    )


def past_limits(run: Run) -> int:
    """The ticks at which a joint is past its position, velocity or acceleration limit."""
    robot, solver = run.controller.robot, run.controller.solver
    joints = run.q[:, robot.joint_start :]
    bad = ((joints < robot.limits.lower - 1e-9) | (joints > robot.limits.upper + 1e-9))[2:]
    bad |= (
        np.abs(np.diff(joints, axis=0))[1:] / solver.dt > np.minimum(robot.limits.velocity, solver.max_velocity) * 1.001
    )
    bad |= np.abs(np.diff(joints, 2, axis=0)) / solver.dt**2 > solver.max_acceleration * 1.001
    return int(bad.any(axis=1).sum())


def stays_up(run: Run) -> bool:
    robot = run.controller.robot
    simulation = wbik.Simulation(robot, run.q[0])
    for q in run.q:
        simulation.step(q[robot.joint_start :], run.controller.solver.dt)
    return bool(simulation.q[2] > run.q[-1, 2] - 0.1)


def run() -> str:
    rows = []
    for name in ROBOTS:
        ideals = [play(name, tracker_of(index, 1.75), ideal=True) for index in range(len(CLIPS))]
        for height in HEIGHTS:
            errors, everywhere, collisions, past, standing = [], [], 0, 0, 0
            for index, ideal in enumerate(ideals):
                real = play(name, tracker := tracker_of(index, height), seed=round(10 * height) + index)
                dt, count = real.controller.solver.dt, min(len(real.q), len(ideal.q))
                tick, side = np.nonzero(within_limits(ideal, real.controller, tracker.begins)[:count])
                earlier = np.clip(tick - np.round(LAGS / dt).astype(int)[:, None], 0, count - 1)
                errors.append(np.linalg.norm(real.reached[tick, side] - real.wanted[earlier, side], axis=2))
                everywhere += (
                    np.linalg.norm(real.reached - real.wanted, axis=2)[round(tracker.begins / dt) :].ravel().tolist()
                )
                collisions += colliding(real)
                past, standing = past + past_limits(real), standing + (name == "g1" and stays_up(real))
            means = np.hstack(errors).mean(axis=1)
            share, lag = np.hstack(errors).shape[1] / len(everywhere), LAGS[means.argmin()]
            figures = [f"{1e3 * value:.1f}" for value in (means[np.abs(LAGS).argmin()], lag, np.mean(everywhere))]
            rows.append(
                [
                    name,
                    height,
                    f"{share:.0%}",
                    *figures,
                    collisions,
                    past,
                    f"{standing} of {len(CLIPS)}" * (name == "g1"),
                ]
            )
    header = ["robot", "operator, m", "within limits", "mean error there, mm", "lag, ms", "mean error everywhere, mm"]
    return table([*header, "frames in collision", "ticks past a limit", "stays up"], rows)


def colliding(run: Run) -> int:
    """The frames of the motion in which `wbik check` finds two links' geometry overlapping."""
    report = wbik.check_motion(run.motion, run.controller.robot)
    return int((report.figures["clearance"] < 0).sum())
