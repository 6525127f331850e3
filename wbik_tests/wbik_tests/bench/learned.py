"""Learned starts beside random restarts

The first run trains four models, for 15 minutes of CPU time. All times are CPU time, and the two take turns on each
goal. Pinocchio judges the poses and the balance, and the fitted shapes the margins. docs/learned-ik.md has the method.
"""

import time
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree

import wbik_core as wbik
from wbik_core.arrays import Array
from wbik_tests.bench.learned_scenes import ArmQueries, BodyQueries, clutter, trained
from wbik_tests.bench.table import table

ATTEMPTS = 300  # for one query
DISTINCT = 1e-3  # radians, in some joint


class Case(NamedTuple):
    name: str
    queries: ArmQueries
    goals: int  # for the first two tables
    budget: float  # seconds for one query
    sets: int  # goals for the last table
    set_budget: float  # seconds in which to cover a solution set
    radius: float  # radians, in every joint, within which a solution covers another


def cases() -> list[Case]:
    panda, arm, body = trained("panda"), trained("g1_arm"), trained("g1_whole_body")
    left_arm = wbik.SelfCollision(ignore=[("torso_link", "right_elbow_link")])  # near at rest, and not moved by it
    return [
        Case("Panda", ArmQueries(panda, None), 2000, 1e-4, 20, 0.005, 0.2),
        Case("Panda, 30 balls", ArmQueries(panda, clutter(30)), 1000, 1e-3, 10, 0.02, 0.2),
        Case("Panda, 100 balls", ArmQueries(panda, clutter()), 1000, 1e-3, 10, 0.02, 0.2),
        Case(
            "Panda, 100 balls that it has learned",
            ArmQueries(trained("panda_clutter"), clutter()),
            1000,
            1e-3,
            10,
            0.02,
            0.2,
        ),
        Case("G1 arm", ArmQueries(arm, None), 2000, 1e-4, 20, 0.005, 0.2),
        Case("G1 arm, self-collision", ArmQueries(arm, left_arm), 1000, 1e-3, 10, 0.02, 0.2),
        Case("G1 body", BodyQueries(body, None), 500, 0.003, 0, 0.0, 0.0),
        Case("G1 body, self-collision", BodyQueries(body, wbik.SelfCollision()), 500, 0.005, 5, 0.5, 0.5),
        Case("G1 body, self-collision, box", BodyQueries(body, wbik.SelfCollision(), True), 400, 0.005, 0, 0.0, 0.0),
    ]


def _queries(case: Case) -> tuple[list[Array], list[str]]:
    """The goals that either solver can reach, and the row of whole queries."""
    queries, kept, rows = case.queries, [], []
    for number, goals in enumerate(islice(queries.goals(np.random.default_rng(1)), case.goals)):
        both = np.zeros((2, 5))
        for learned in (False, True)[:: 1 if number % 2 else -1]:
            start = time.thread_time()
            result = queries.solve(learned, goals, queries.seed, ATTEMPTS)
            seconds, right = time.thread_time() - start, result.success and queries.is_right(result.q, goals)
            both[int(learned)] = seconds, right, result.iterations, result.success and not right, result.attempts
        if both[:, 1].any() or not getattr(queries, "box", False):
            kept.append(goals)
            rows.append(both)
    seconds, right, iterations, false, attempts = np.transpose(rows)
    hard = attempts[0] > 1  # the attempt from the seed, which both make, failed
    solved = [_pair(100 * each.mean(axis=1), 1) for each in (right * (seconds <= case.budget), right)]
    times = [_pair(1e3 * each, 2) for each in (seconds.mean(1), np.percentile(seconds, 99, 1))]
    of_hard = [
        f"{100 * hard.mean():.0f}",
        _pair(iterations[:, hard].mean(1), 0),
        _pair(1e3 * seconds[:, hard].mean(1), 2),
    ]
    return kept, [f"{len(kept)}", f"{1e3 * case.budget:g}", *solved, *times, *of_hard, f"{false.sum():.0f}"]


def _starts(case: Case, all_goals: list[Array]) -> list[str]:
    """The raw error of one sample for each goal, and what one descent makes of it."""
    queries, rng, errors, rows = case.queries, np.random.default_rng(2), [], []
    for goals in all_goals:
        starts = [queries.starts(learned, goals, 1, rng)[0] for learned in (False, True)]
        errors += list(queries.errors(starts[1], goals)[-len(queries.model.tips) :])
        rows.append([queries.descend(goals, q) for q in starts])
    (distances, angles), (solved, iterations) = np.transpose(errors), np.transpose(rows)
    raw = [f"{1e3 * each:.1f}" for each in (distances.mean(), np.median(distances), np.percentile(distances, 95))]
    steps = (iterations * solved).sum(axis=1) / solved.sum(axis=1)
    return [*raw, f"{angles.mean():.3f}", _pair(100 * solved.mean(axis=1), 0), _pair(steps, 1)]


def _sets(case: Case, all_goals: list[Array]) -> list[str]:
    """The time for 1,000 distinct solutions, and how much of the solution set is covered in equal time.

    That set is what both find in longer runs with other random seeds, thinned to be evenly spread.
    """
    queries, joints, rows = case.queries, case.queries.model.indices, []
    for goals in all_goals[: case.sets]:
        runs = [[queries.many(learned, goals, DISTINCT, seed) for learned in (False, True)] for seed in (1, 2)]
        reference = np.array([q[joints] for run in runs[1] for _, q in run])
        reference, row = reference[_apart(reference, case.radius / 2)], []
        for run in runs[0]:
            times, found = np.array([each for each, _ in run]), np.array([q[joints] for _, q in run])
            distinct = _apart(found, DISTINCT)
            assert all(queries.is_right(run[index][1], goals) for index in distinct[::20])
            distances = cKDTree(found[times <= case.set_budget]).query(reference, p=np.inf)[0]
            row.append((times[distinct[999]] if len(distinct) >= 1000 else np.inf, np.mean(distances <= case.radius)))
        rows.append(row)
    seconds, covered = np.transpose(rows)
    cells = _pair(1e3 * np.median(seconds, axis=1), 0), f"{1e3 * case.set_budget:g}", f"{case.radius:g}"
    return [f"{case.sets}", *cells, _pair(100 * covered.mean(axis=1), 0)]


def _apart(points: Array, separation: float) -> list[int]:
    """The indices of the points that are `separation`, in some coordinate, from all that were kept before them."""
    kept: list[int] = []
    for index, point in enumerate(points):
        if (np.abs(points[kept] - point).max(axis=1, initial=0.0) >= separation).all():
            kept.append(index)
    return kept


def _pair(values: Array, decimals: int) -> str:
    return " / ".join(f"{value:.{decimals}f}" for value in values)


def run() -> str:
    starts, queries, sets = [], [], []
    for case in cases():
        goals, row = _queries(case)
        queries.append([case.name, *row])
        starts.append([case.name, *_starts(case, goals)])
        sets += [[case.name, *_sets(case, goals)]] if case.sets else []
    raw = ["raw error, mm: mean", "median", "p95", "rad: mean", "one descent solves, %", "its iterations"]
    whole = ["goals", "budget, ms", "solved in it, %", "at all, %", "mean, ms", "p99, ms"]
    whole += ["hard, %", "hard: iterations", "hard: mean, ms", "false successes"]
    many = ["goals", "1,000 distinct, ms", "budget, ms", "radius, rad", "covered in it, %"]
    tables = [table(["", *header], rows) for header, rows in ((raw, starts), (whole, queries), (many, sets))]
    return "\n\n".join(["A pair is random / learned.", *tables])
