"""QP back ends

G1's tick with each way of solving a level that touches a bound, in processor time.
"""

import time
from typing import Any

import numpy as np

from wbik_core.arrays import Array
from wbik_core.solver.backends import load_backends
from wbik_tests import scenes
from wbik_tests.bench.table import table

TICKS = 1000
BACKENDS: dict[str, dict[str, Any]] = {
    "default": {},
    "osqp": {"backend": "osqp"},
    "daqp, active_set=False": {"active_set": False},
    "osqp, active_set=False": {"backend": "osqp", "active_set": False},
}


def _ticks(offset: scenes.Offset, **options: Any) -> Array:
    """Microseconds for each step."""
    solver, hands = scenes.four_levels(scenes.G1, **options)
    q, times = scenes.standing(scenes.G1), []
    starts = solver.robot.frame_poses(q, scenes.G1.hands)
    for tick in range(TICKS):
        for hand, start, side in zip(hands, starts, (1, -1), strict=True):
            target = start.copy()
            target[:3, 3] += offset(tick * solver.dt, side)
            hand.target = target
        begun = time.thread_time()
        q = solver.step(q).q
        times.append(time.thread_time() - begun)
    return 1e6 * np.array(times[1:])


def run() -> str:
    load_backends()
    limited, rows = scenes.shipped_limits(), []
    for scene, offset, limits in [("far", scenes.far, {}), ("reach, g1.yaml's limits", scenes.reach, limited)]:
        times = {name: _ticks(offset, **limits, **options) for name, options in BACKENDS.items()}
        for name, own in times.items():
            ratio = own.mean() / times["default"].mean()
            rows.append([scene, name, f"{np.median(own):.0f}", f"{own.mean():.0f}", f"{own.max():.0f}", f"{ratio:.1f}"])
    return table(["scene", "back end", "median, us", "mean, us", "longest, us", "mean / default's"], rows)
