"""Sequences of goals

Each robot gets 200 reachable goals in a row through its `Controller`, and the peers get the same. Then come goals
that are out of reach, and after every second goal, of either kind, the hands' own rest poses.
"""

import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

import wbik_core as wbik
from wbik_core.arrays import Array
from wbik_core.config.schema import Config, read_parameter_file
from wbik_tests.bench.peers import Peer
from wbik_tests.bench.table import table
from wbik_tests.bench.tick import PEERS, without_geometry
from wbik_tests.needs import DATA
from wbik_tests.sequences import SequenceOutcome, Session, config_file

GOALS, RETURNS, SEED = 200, 40, 2026
ROBOTS = {"G1": "g1", "Talos": "talos", "Panda": "panda", "UR5": "ur5"}
PUBLIC = {"H1": DATA / "robots" / "h1.urdf", "T1": DATA / "robots" / "booster_t1.urdf"}


def _peer_outcomes(
    name: str, session: Session, goals: Sequence[list[Array]], seconds: float
) -> Iterator[SequenceOutcome]:
    robot, scene, solver = session.robot, session.scene, session.controller.solver
    model, full_legs = without_geometry(robot), "hips" not in solver.tasks
    for element in [*model.findall("mujoco"), *model.findall("gazebo"), *model.findall("transmission")]:
        model.remove(element)
    links = {name: f"{name}_link" for name in robot.link_names if name in robot.description.joints}
    for tag, key in [("link", "name"), ("joint/parent", "link"), ("joint/child", "link")]:
        for element in model.findall(tag):  # PlaCo cannot tell a link from a joint of the same name
            element.set(key, links.get(element.attrib[key], element.attrib[key]))
    upright = [str(t.link) for t in solver.tasks.values() if isinstance(t, wbik.OrientationTask) and t.priority]
    with Peer(name.lower(), PEERS[name], Path(__file__).with_name("sequence_worker.py")) as peer:
        peer.ask(
            solver=name,
            urdf=ElementTree.tostring(model, "unicode"),
            root=robot.root_link,
            base=scene.rest[: robot.joint_start].tolist(),
            joints=dict(zip(robot.joint_names, scene.rest[robot.joint_start :].tolist(), strict=True)),
            speeds=(solver.dofs["max_step"][robot.tree.base :] / scene.dt).tolist(),
            locked=robot.locked,
            feet=[links.get(link, link) for link in scene.feet],
            contact="hard" if full_legs else "soft",  # shorter legs make hard constraints dependent
            balance="xy" if full_legs else "x",
            trunk=[links.get(link, link) for link in upright],
            hands=[links.get(link, link) for link in scene.hands],
            turns=scene.turns,
            dt=scene.dt,
        )
        for poses in goals:
            path = peer.ask(goals=np.array(poses).tolist(), ticks=round(seconds / scene.dt))
            yield scene.outcome(np.array(path), poses)


def _figures(outcomes: list[SequenceOutcome], stands: bool) -> list[object]:
    times = [each.seconds for each in outcomes if each.met] or [np.nan]
    worst = SequenceOutcome(*np.max(outcomes, axis=0))
    body = [f"{1e3 * worst.foot_slip:.3f}", f"{np.degrees(worst.tilt):.0f} / {np.degrees(worst.twist):.0f}"]
    timing = f"{np.median(times):.1f} / {max(times):.1f}"
    return [
        sum(each.met for each in outcomes),
        timing,
        sum(each.shakes for each in outcomes),
        *(body if stands else ["", ""]),
    ]


def run() -> str:
    reaching, returning = [], []
    for name, robot in (ROBOTS | {name: str(path) for name, path in PUBLIC.items() if path.exists()}).items():
        with tempfile.TemporaryDirectory() as folder:
            file = config_file(robot, Path(folder))
            session, config, rng = Session(file), Config(read_parameter_file(file)), np.random.default_rng(SEED)
        stands = bool(session.scene.feet)
        goals, seconds = [session.reachable(rng) for _ in range(GOALS)], 4.0 if stands else 8.0
        own = [session.follow(poses, seconds) for poses in goals]
        reaching.append([name, "wbik", *_figures(own, stands), sum(each.planned for each in own)])
        for peer in ("PlaCo", "mink"):
            reaching.append([name, peer, *_figures(list(_peer_outcomes(peer, session, goals, seconds)), stands), ""])

        far, home, rest = [], [], session.scene.goals_at(session.scene.rest)
        for count in range(RETURNS):
            if count % 2:
                far.append(session.follow(session.unreachable(rng), seconds))
            else:
                session.follow(session.reachable(rng), seconds)
            home.append(session.follow(rest, seconds))
        excess = session.limit_excess(config["limits.max_velocity"], config["limits.max_acceleration"])
        calm = [*_figures(far, stands)[2:], f"{max(each.speed for each in far):.2f}"]
        returning.append([name, *calm, f"{sum(each.met for each in home)} of {RETURNS}", f"{excess:.0e}"])
        print(*reaching[-3:], returning[-1], sep="\n", file=sys.stderr)  # the whole takes half an hour
    body = ["shaking", "foot slip, mm", "root's tilt / twist, degrees"]
    first = table(["robot", "solver", f"met of {GOALS}", "met after, median / longest s", *body, "planned"], reaching)
    header = ["robot", *(f"out of reach: {body[0]}", *body[1:]), "fastest joint at the end, rad/s", "home"]
    return f"{first}\n\n{table([*header, 'past a limit by'], returning)}"
