"""Many independent queries, on several threads."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np

from wbik_core.arrays import Array
from wbik_core.errors import InputError
from wbik_core.kernels.search.chain_search import ATTEMPTS, ERRORS, ITERATIONS, SOLVED, TIMED_OUT, new_batch
from wbik_core.pose.chain.filter import SolutionFilter
from wbik_core.pose.chain.repair import RepairPool
from wbik_core.pose.chain.searcher import Search, Searcher
from wbik_core.pose.options import whole_number
from wbik_core.pose.result import BatchResult

MAX_BATCH = 10**7
MAX_THREADS = 1024
LONGEST_CHUNK = 1.0  # seconds that one call of the kernel can take, so that Ctrl-C is heard
LONGEST_ATTEMPT = 1e-4


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def solve_batch(
    searcher: Searcher, repairs: RepairPool | None, goals: Array, q: Array, timeout: float, threads: int | None
) -> BatchResult:
    """Answer goals (n, tips, 4, 4) from the seeds q (n, nq), which become the answers."""
    if searcher.options.accept is not None or searcher.options.approximate:
        raise InputError("a batch takes neither accept nor approximate; a row that failed holds its best attempt")
    threads = usable_cores() if threads is None else whole_number(threads, "threads", 1, MAX_THREADS)
    batch, own = new_batch(goals, q), threading.local()
    reports = batch.reports
    plain = repairs is None and searcher.options.method == "lm"
    longest = min(timeout, LONGEST_ATTEMPT * searcher.query.max_attempts) if plain else timeout
    size = max(1, int(min(LONGEST_CHUNK / longest, len(goals) / (4 * threads))))

    def search_rows(search: Search, start: int, stop: int) -> None:
        if not hasattr(own, "workspace"):
            own.workspace = searcher.workspace(batch)
        if (bad := search(own.workspace, start, stop, 0, timeout)[0]) >= 0:
            searcher.refuse(goals[bad], f" at index {bad}")

    def solve_chunk(start: int) -> None:
        search_rows(searcher.search, start, min(start + size, len(goals)))

    def repair_chunk(start: int) -> None:
        assert repairs
        with repairs.lend(searcher) as repair:
            stances = q[start : start + size, : repair.stance_size()]
            changes = start + 1 + np.flatnonzero((stances[1:] != stances[:-1]).any(axis=1))
            for first, last in pairwise([start, *changes.tolist(), start + len(stances)]):
                repair.refresh(searcher, q[first])
                search_rows(repair.search, first, last)

    def filter_chunk(start: int) -> None:
        assert repairs
        with repairs.lend(searcher) as repair:
            for row in range(start, min(start + size, len(goals))):
                searcher.check(goals[row], f" at index {row}")
                found = SolutionFilter(searcher, goals[row], q[row], repair).search(timeout)
                q[row], report = found.q, reports[row]
                report[[SOLVED, TIMED_OUT]] = found.success, found.timed_out
                report[[ATTEMPTS, ITERATIONS]] = found.attempts, found.iterations
                report[ERRORS::2], report[ERRORS + 1 :: 2] = found.position_errors, found.orientation_errors

    chunk = solve_chunk if repairs is None else repair_chunk if searcher.repairs_in_kernel else filter_chunk
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(chunk, range(0, len(goals), size)))
    return BatchResult(
        reports[:, SOLVED] == 1.0,
        q,
        reports[:, ERRORS::2],
        reports[:, ERRORS + 1 :: 2],
        reports[:, ATTEMPTS].astype(int),
        reports[:, ITERATIONS].astype(int),
        reports[:, TIMED_OUT] == 1.0,
    )
