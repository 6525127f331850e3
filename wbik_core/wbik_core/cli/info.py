"""List a robot's joints, limits, frames and groups, and what is wrong with its model."""

import argparse
import textwrap
from typing import Any

from wbik_core.cli.arguments import add_robot_arguments, load_robot
from wbik_core.cli.output import finite_or_none, print_json, print_table
from wbik_core.model.robot import Robot

LIMITS = ("lower", "upper", "velocity", "acceleration")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_robot_arguments(parser)


def run(options: argparse.Namespace) -> int:
    facts = _facts(load_robot(options))
    if options.json:
        print_json(facts)
    else:
        _print(facts)
    return 0


def _facts(robot: Robot) -> dict[str, Any]:
    joints = []
    for name, *limits in zip(robot.joint_names, *robot.limits, strict=True):
        joint = robot.description.joints[name]
        place = {"name": name, "type": joint.type, "parent": joint.parent, "child": joint.child}
        joints.append(place | dict(zip(LIMITS, map(finite_or_none, limits), strict=True)))
    return {
        "name": robot.name,
        "base": robot.base,
        "root": robot.root_link,
        "mass": sum(link.mass for link in robot.description.links.values()),
        "joints": joints,
        "mimics": {name: mimic._asdict() for name, mimic in robot.mimics.items()},
        "frames": robot.link_names,
        "groups": {name: group._asdict() for name, group in robot.groups.items()},
        "states": [name for name in robot.states if "/" in name],
        "warnings": robot.warnings,
    }


def _print(facts: dict[str, Any]) -> None:
    print("{name}: {count} joints, {base} base at {root}, {mass:.4g} kg".format(count=len(facts["joints"]), **facts))
    print("\nJoints")
    rows = [
        [
            joint["name"],
            joint["type"],
            *("-" if joint[key] is None else f"{joint[key]: .4g}" for key in LIMITS),
            joint["child"],
        ]
        for joint in facts["joints"]
    ]
    print_table([["name", "type", *LIMITS, "moves"], *rows], "  ")
    mimics = [f"{name} = {m['multiplier']:g} * {m['leader']} + {m['offset']:g}" for name, m in facts["mimics"].items()]
    groups = [
        f"{name}: {len(group['joints'])} joints, from {group['root']} to {', '.join(group['tips']) or 'no tip'}"
        for name, group in facts["groups"].items()
    ]
    frames = textwrap.wrap(" ".join(facts["frames"]), 110, break_long_words=False, break_on_hyphens=False)
    sections = {"Mimic joints": mimics, "Frames": frames, "Groups": groups, "States": facts["states"]}
    for title, lines in (sections | {"Warnings": facts["warnings"]}).items():
        if lines:
            print(f"\n{title}", *lines, sep="\n  ")
