"""Map the fraction of orientations that a tip can reach in each voxel, and its manipulability there."""

import argparse
from pathlib import Path

from wbik_core.cli.arguments import add_chain_arguments, add_robot_arguments, load_robot, read_chain, read_configuration
from wbik_core.errors import InputError
from wbik_core.files import replacing
from wbik_core.pose.reachability.map import ReachabilityMap
from wbik_core.pose.reachability.picture import draw, new_figure


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_robot_arguments(parser, json=False)
    parser.add_argument("--tip", metavar="LINK", help="default: the group's tip")
    add_chain_arguments(parser)
    parser.add_argument("--voxel", type=float, default=0.1, metavar="METRES")
    parser.add_argument("--orientations", type=int, default=50, metavar="N", help="tried in each voxel")
    parser.add_argument("--attempts", type=int, default=20, metavar="N", help="for each pose")
    parser.add_argument("--threads", type=int, metavar="N", help="default: all cores")
    parser.add_argument(
        "-o", "--output", type=Path, default=Path("reach.npz"), metavar="FILE", help="the picture goes beside it"
    )


def run(options: argparse.Namespace) -> int:
    from rich.console import Console
    from rich.progress import Progress

    robot, figure, output = load_robot(options), new_figure(), options.output
    if output.is_dir() or output.suffix.lower() == ".png":
        raise InputError(f"--output names the map's own file, such as reach.npz, not {output}")
    picture = output.with_suffix(".png")
    with replacing(picture) as image:  # so that a folder that cannot be written to shows before the work
        with Progress(console=Console(stderr=True)) as bar:
            task = bar.add_task("voxels", total=None)
            reach = ReachabilityMap.build(
                robot,
                tip=options.tip,
                **read_chain(options),
                seed=options.seed and read_configuration(robot, options.seed, "--seed"),
                voxel=options.voxel,
                orientations=options.orientations,
                max_attempts=options.attempts,
                threads=options.threads,
                progress=lambda done, total: bar.update(task, completed=done, total=total),
            )
        reach.save(output)
        draw(reach, figure)
        figure.savefig(image)
    count, volume = len(reach.share), len(reach.share) * reach.voxel**3
    print(f"{reach.tip} reaches {count} voxels ({volume:.3g} m^3) in {reach.root}")
    print(f"share of orientations: mean {reach.share.mean():.2f}, best {reach.share.max():.2f}")
    if (joints := len(reach.solver.joint_names)) < 6 and not reach.share.any():
        print(f"{joints} joints meet hardly any orientation exactly; see --orientation-tolerance and --free-axis")
    print(f"saved {output} and {picture}")
    return 0
