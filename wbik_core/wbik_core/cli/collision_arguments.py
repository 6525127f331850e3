"""The arguments that describe a collision constraint and its obstacles."""

import argparse
import sys

from wbik_core.cli.arguments import read_pose
from wbik_core.collision.obstacles import SHAPES, make_obstacle
from wbik_core.collision.shapes import CollisionShapes
from wbik_core.constraints.self_collision import SelfCollision
from wbik_core.model.robot import Robot
from wbik_core.transforms import as_array


def add_collision_arguments(group: argparse._ArgumentGroup) -> None:
    group.add_argument("--margin", type=float, metavar="METRES", help="between shapes; default: 0.02")
    group.add_argument("--shapes", metavar="FILE", help="from `wbik shapes`; by default they are fitted")
    group.add_argument(
        "--obstacle",
        action="append",
        default=[],
        nargs="+",
        metavar=("SHAPE", "N"),
        help="sphere RADIUS, capsule RADIUS LENGTH, box X Y Z or ground, then its pose in the world; can be repeated",
    )


def read_collision(robot: Robot, options: argparse.Namespace) -> SelfCollision:
    obstacles = {}
    for number, (shape, *words) in enumerate(options.obstacle, 1):
        numbers, count = as_array(words, f"what follows --obstacle {shape}").tolist(), SHAPES.get(shape, (None, 0))[1]
        pose = read_pose(numbers[count:], f"the pose of a {shape}") if shape in SHAPES and numbers[count:] else None
        obstacles[f"{shape} {number}"] = make_obstacle(shape, numbers[:count], pose=pose)
    shapes = CollisionShapes.load(options.shapes) if options.shapes else CollisionShapes.fit(robot)
    for warning in shapes.warnings:
        print(f"warning: {warning}", file=sys.stderr)
    collision = SelfCollision(shapes=shapes, **{} if options.margin is None else {"margin": options.margin})
    for name, obstacle in obstacles.items():
        collision.add(name, obstacle)
    return collision
