"""List a robot's joints, limits, frames, groups and states, and the warnings about its model."""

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
    summary = _summary(load_robot(options))
    if options.json:
        print_json(summary)
    else:
        _print(summary)
    return 0


def _summary(robot: Robot) -> dict[str, Any]:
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
        "loop_closures": [
            {"name": each.name, "type": each.kind, "link": each.link, "other_link": each.other_link}
            for each in robot.loop_closures
        ],
        "frames": robot.link_names,
        "groups": {name: group._asdict() for name, group in robot.groups.items()},
        "states": [name for name in robot.states if "/" in name or name in robot.description.keyframes],
        "warnings": robot.warnings,
    }


def _print(summary: dict[str, Any]) -> None:
    print("{name}: {} joints, {base} base at {root}, {mass:.4g} kg".format(len(summary["joints"]), **summary))
    print("\nJoints")
    rows = [
        [
            joint["name"],
            joint["type"],
            *("-" if joint[key] is None else f"{joint[key]: .4g}" for key in LIMITS),
            joint["child"],
        ]
        for joint in summary["joints"]
    ]
    print_table([["name", "type", *LIMITS, "moves"], *rows], "  ")
    mimics = ["{} = {multiplier:g} * {leader} + {offset:g}".format(name, **m) for name, m in summary["mimics"].items()]
    loops = [
        f"{loop['name']}: {loop['type']} {loop['link']} to {loop['other_link'] or 'the world'}"
        for loop in summary["loop_closures"]
    ]
    groups = [
        f"{name}: {len(group['joints'])} joints, from {group['root']} to {', '.join(group['tips']) or 'no tip'}"
        for name, group in summary["groups"].items()
    ]
    frames = textwrap.wrap(" ".join(summary["frames"]), 110, break_long_words=False, break_on_hyphens=False)
    sections = {"Mimic joints": mimics, "Loop closures": loops, "Frames": frames, "Groups": groups}
    for title, lines in (sections | {"States": summary["states"], "Warnings": summary["warnings"]}).items():
        if lines:
            print(f"\n{title}", *lines, sep="\n  ")
