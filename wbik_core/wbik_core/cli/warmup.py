"""Compile the kernels now, so that later starts are quick."""

import argparse
import time

from wbik_core.cache import cache_folder
from wbik_core.pose.warmup import warm_up_queries
from wbik_core.retarget.warmup import warm_up_retargeting
from wbik_core.solver.warmup import warm_up, warm_up_fitting


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It takes none: the same kernels serve every robot."""


def warm_up_all() -> None:
    """A wheel holds the kernels that this uses."""
    warm_up()
    warm_up_fitting()
    warm_up_queries()
    warm_up_retargeting()


def run(options: argparse.Namespace) -> int:
    start = time.perf_counter()
    warm_up_all()
    print(f"Kernels ready in {time.perf_counter() - start:.1f} s; the cache is {cache_folder()}")
    return 0
