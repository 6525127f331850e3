"""Fit collision shapes to a robot, report how tight they are and which pairs are checked, and save them."""

import argparse
from pathlib import Path

from wbik_core.cli.arguments import add_robot_arguments, load_robot
from wbik_core.cli.output import print_table
from wbik_core.collision.shapes import CollisionShapes
from wbik_core.constraints.self_collision import SelfCollision


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_robot_arguments(parser, json=False)
    parser.add_argument("--margin", type=float, default=0.02, help="in metres")
    parser.add_argument("--tolerance", type=float, default=0.01, help="how far the shapes may stick out, in metres")
    parser.add_argument("--max-shapes", type=int, default=16, help="for each <collision> element")
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", help="save the shapes as YAML, to edit")


def run(options: argparse.Namespace) -> int:
    robot = load_robot(options)
    shapes = CollisionShapes.fit(robot, tolerance=options.tolerance, max_shapes=options.max_shapes)
    collision = SelfCollision(margin=options.margin, shapes=shapes).bind(robot)
    rows = [[link, str(len(shapes.capsules[link])), f"{1e3 * error:.1f}"] for link, error in shapes.errors.items()]
    print_table([["link", "shapes", "sticks out, mm"], *rows])
    print("", *collision.notes(), sep="\n")
    if options.output:
        shapes.save(options.output)
    return 0
