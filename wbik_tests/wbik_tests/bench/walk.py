"""Walking on G1 beside PlaCo's walk: planning time, ZMP margin and falls.

Both get the same gait and soles, and solve the whole body at 200 Hz. Pinocchio gives the ZMP at 50 Hz, and MuJoCo the
falls. PlaCo has no model of the servos, so its motion is played as it is, and again with wbik's set points.
"""

import time
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

import wbik_core as wbik
from wbik_core.arrays import Array
from wbik_core.motion.derivatives import accelerations, velocities
from wbik_core.motion.motion import Motion
from wbik_core.walking.biped import Biped
from wbik_core.walking.footsteps import step_change
from wbik_core.walking.servos import Servos
from wbik_tests.bench.peers import Peer
from wbik_tests.bench.table import table
from wbik_tests.bench.tick import PEERS, without_geometry

SERVO, FPS, STEPS = (500.0, 10.0), 200.0, 8
VELOCITIES = {"forwards": (0.34, 0, 0), "backwards": (-0.2, 0, 0), "sideways": (0, 0.1, 0), "a curve": (0.25, 0, 0.2)}
ROBOTS = ((1.0, 0.0), (1.1, 0.01), (0.9, 0.01))  # a factor on the masses, and a delay


def placo_urdf(biped: Biped) -> str:
    """With the frames that PlaCo's humanoid needs: the middles of the soles, and the trunk."""
    root = without_geometry(biped.robot)
    middles = [offset[:3] @ [*center, 0, 1] for offset, center in zip(biped.offsets, biped.centers, strict=True)]
    frames = zip(
        ("left_foot", "right_foot", "trunk"), [*biped.links, biped.robot.root_link], [*middles, (0, 0, 0)], strict=True
    )
    for name, parent, place in frames:
        ElementTree.SubElement(root, "link", name=name)
        joint = ElementTree.SubElement(root, "joint", name=f"{name}_frame", type="fixed")
        ElementTree.SubElement(joint, "origin", xyz=" ".join(map(str, place)))
        ElementTree.SubElement(joint, "parent", link=parent)
        ElementTree.SubElement(joint, "child", link=name)
    return ElementTree.tostring(root, "unicode")


def placo_walk(peer: Peer, biped: Biped, change: Array, q: Array) -> tuple[Motion, float]:
    robot, swing = biped.robot, biped.duration(change[0]) * (1 - biped.double_support)
    parameters = {
        "single_support_duration": swing,
        "double_support_ratio": round(biped.double_support / (1 - biped.double_support), 1),
        "startend_double_support_ratio": round(0.75 / swing, 1),
        "walk_com_height": robot.center_of_mass(q)[2],
        "walk_foot_height": biped.step_height,
        "feet_spacing": biped.step_width,
        "foot_length": 2 * biped.half_sizes[0, 0],
        "foot_width": 2 * biped.half_sizes[0, 1],
        "zmp_margin": 0.02,
    } | dict.fromkeys(("walk_max_dx_forward", "walk_max_dx_backward", "walk_max_dy", "walk_max_dtheta"), 10.0)
    answer = peer.ask(
        urdf=placo_urdf(biped),
        dt=1 / FPS,
        parameters=parameters,
        joints=robot.joint_positions(q),
        upper=[name for name in robot.joint_names if name not in biped.joints],
        step=(change * (1, 2, 2)).tolist(),  # as in wbik, only the leading foot goes sideways or turns
        count=STEPS + 1,
    )
    down = np.array(answer["down"])
    return Motion(FPS, robot.joint_names, np.array(answer["q"]), foot_contacts=down), answer["seconds"]


def with_set_points(motion: Motion, biped: Biped) -> Motion:
    """The weight moves steadily between the feet while both are down."""
    assert motion.foot_contacts is not None
    down, frames = motion.foot_contacts, np.arange(len(motion.q))
    known = ~down.all(axis=1) | (frames == 0) | (frames == frames[-1])
    left = np.interp(frames, frames[known], (down[:, 0] / down.sum(axis=1))[known])
    states = zip(motion.q, velocities(motion.q, FPS), accelerations(motion.q, FPS), np.c_[left, 1 - left], strict=True)
    servos = Servos(biped.robot, *SERVO, biped)
    return replace(motion, commands=np.array([servos.set_points(biped.robot, *state) for state in states]))


def falls(motion: Motion, robot: wbik.Robot) -> str:
    options = [
        {"stiffness": SERVO[0], "damping": SERVO[1], "mass_scale": mass, "delay": delay} for mass, delay in ROBOTS
    ]
    return (
        f"{sum(wbik.simulate_motion(motion, robot, **each).fell_at is not None for each in options)} of {len(ROBOTS)}"  # type: ignore[arg-type]
    )


def run() -> str:
    robot = wbik.Robot.from_urdf("g1", base="floating")
    biped, rows = Biped(robot), []
    q = biped.standing_posture()
    wbik.plan_walk(robot, (0.1, 0, 0), q=q)
    with Peer("placo", PEERS["PlaCo"], Path(__file__).with_name("walk_worker.py")) as peer:
        for name, velocity in VELOCITIES.items():
            change, start = step_change(biped, np.array(velocity)), time.process_time()
            ours = wbik.plan_walk(robot, velocity=velocity, seconds=STEPS * biped.duration(change[0]), q=q)
            seconds = time.process_time() - start
            compensated = wbik.plan_walk(
                robot, velocity=velocity, seconds=STEPS * biped.duration(change[0]), q=q, servo=SERVO
            )
            theirs, their_seconds = placo_walk(peer, biped, change, ours.q[-1])
            for solver, motion, cost, commanded in (
                ("wbik", ours, seconds, compensated),
                ("PlaCo", theirs, their_seconds, with_set_points(theirs, biped)),
            ):
                sampled = Motion(FPS / 4, robot.joint_names, motion.q[::4])
                margins = 1e3 * wbik.check_motion(sampled, robot).figures["zmp_margin"]
                measured = (
                    f"{1e3 * cost * FPS / len(motion.q):.0f}",
                    f"{margins.min():.0f}",
                    f"{np.mean(margins < 0):.0%}",
                )
                rows.append([name, solver, *measured, falls(motion, robot), falls(commanded, robot)])
    header = ["ms for a second of walk", "least ZMP margin, mm", "frames outside", "falls", "with wbik's set points"]
    return table(["walk", "planner", *header], rows)
