"""Train a model whose samples start the IK search. After Ctrl-C, the same command resumes. It needs JAX."""

import argparse
import math
import sys
import time
from pathlib import Path

from wbik_core.cli.arguments import add_robot_arguments, load_robot
from wbik_core.cli.collision_arguments import add_collision_arguments, read_collision
from wbik_core.errors import InputError
from wbik_core.model.limbs import find_feet, find_limbs
from wbik_core.pose.learned.examples import new_model, new_whole_body_model
from wbik_core.pose.learned.model import LearnedModel
from wbik_core.pose.learned.training import Trainer

MAX_MINUTES = 10_000
SAVE_EVERY = 30.0  # seconds


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_robot_arguments(parser, json=False)
    parser.add_argument("--tip", nargs="+", action="extend", metavar="LINK", help="default: the group's, or the hands")
    parser.add_argument("--root", metavar="LINK", help="the frame of poses; default: the group's or the robot's root")
    parser.add_argument("--group", help="an SRDF group; only its joints move")
    parser.add_argument(
        "--whole-body", action="store_true", help="balance on both feet; the default for a biped if no link is named"
    )
    parser.add_argument("--minutes", type=float, default=10.0, metavar="N", help="of training in all; default: 10")
    parser.add_argument("-o", "--output", type=Path, default=Path("model.npz"), metavar="FILE")
    add_collision_arguments(parser.add_argument_group("collisions", "The model learns to avoid these, and the robot."))


def run(options: argparse.Namespace) -> int:
    from rich.console import Console
    from rich.progress import Progress

    output, minutes = options.output, options.minutes
    if not 0 < minutes <= MAX_MINUTES:
        raise InputError(f"--minutes must be above zero and at most {MAX_MINUTES}, not {minutes:g}")
    model = _resumed(_untrained(options), output)
    if model.minutes >= minutes:
        print(f"{output} has had {model.minutes:.3g} minutes already; give more --minutes, or remove it to start again")
        return 0
    links = model.robot.description.links.values()
    checked = options.obstacle or options.shapes or any(link.collisions or link.visuals for link in links)
    trainer, saved = Trainer(model, read_collision(model.robot, options) if checked else None), -math.inf
    print(f"{'resuming' if model.minutes else 'training'} a model {model.describe()}", flush=True)

    def status() -> str:
        distance, angle = trainer.errors()
        return f"{model.minutes:.2f} minutes: the mean raw error is {1e3 * distance:.1f} mm and {angle:.3f} rad"

    def progress() -> None:
        nonlocal saved
        bar.update(task, completed=model.minutes)
        if time.monotonic() - saved > SAVE_EVERY:
            model.save(output)
            bar.console.print(status(), highlight=False, soft_wrap=True)
            saved = time.monotonic()

    try:
        with Progress(console=Console(stderr=True)) as bar:
            task = bar.add_task("training", total=minutes, completed=model.minutes)  # type: ignore[arg-type]
            trainer.train(minutes, progress)
    except KeyboardInterrupt:
        model.save(output)
        print(f"saved {output} after {model.minutes:.2f} minutes; the same command resumes", file=sys.stderr)
        raise
    model.save(output)
    print(f"saved {output} after {status()}")
    return 0


def _untrained(options: argparse.Namespace) -> LearnedModel:
    robot, of_chain = load_robot(options), options.root or options.group
    if options.whole_body and of_chain:
        raise InputError("a whole-body model stands on its feet, so it takes no --root or --group")
    if options.whole_body or (not (of_chain or options.tip) and len(find_feet(robot, find_limbs(robot))) == 2):
        return new_whole_body_model(robot, options.tip)
    return new_model(robot, options.tip, options.root, options.group)


def _resumed(model: LearnedModel, path: Path) -> LearnedModel:
    """The model at `path`, if there is one. Any other file there is refused, so that it is not overwritten."""
    if not path.exists():
        return model
    try:
        found = LearnedModel.load(path, model.robot)
        if any(getattr(found, name) != getattr(model, name) for name in ("root", "tips", "feet", "joint_names")):
            raise InputError(f"{path} is a model {found.describe()}")
    except InputError as error:
        raise InputError(f"{error}. Remove it, or choose another --output") from error
    return found
