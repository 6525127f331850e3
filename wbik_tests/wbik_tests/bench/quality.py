"""Tracking, holding and settling in the whole-body scenes"""

import numpy as np

from wbik_tests import scenes
from wbik_tests.bench.table import table

RANDOM_GOALS = 24


def _row(robot: str, name: str, run: scenes.Run) -> list[object]:
    excess = max(run.position_excess, run.velocity_excess, 0.0)
    holds = f"{1e3 * run.foot_slip.max():.4f}", f"{1e3 * run.com_drift.max():.4f}"
    return [
        robot,
        name,
        *holds,
        run.reversals(),
        f"{run.residual_speed():.4f}",
        f"{run.return_time():.2f}",
        f"{excess:.0e}",
    ]


def _random_goals(humanoid: scenes.Humanoid) -> str:
    rng, runs = np.random.default_rng(0), []
    for _ in range(RANDOM_GOALS):
        direction = rng.normal(size=3)
        goal = rng.uniform(0.2, 0.7) * direction / np.linalg.norm(direction)
        runs.append(scenes.run(humanoid, scenes.away(*goal), duration=scenes.DURATION + 3))
    shaking, returns = sum(run.reversals() > 0 for run in runs), [run.return_time() for run in runs]
    speed = max(run.residual_speed() for run in runs)
    return f"{shaking} with reversals, residual speed up to {speed:.3f} rad/s, back within {max(returns):.2f} s"


def run() -> str:
    rows, notes = [], []
    for humanoid in (scenes.G1, scenes.TALOS):
        rows += [_row(humanoid.name, name, scenes.run_variant(humanoid, name)) for name in scenes.VARIANTS]
        limited = scenes.run_variant(humanoid, "far", **scenes.shipped_limits())
        rows.append(_row(humanoid.name, "far, g1.yaml's limits", limited))
        tracking, overshoot = np.median(scenes.run(humanoid, scenes.reach).hand_error), scenes.step_overshoot(humanoid)
        notes += [
            f"- {humanoid.name}, reach: median hand error {1e3 * tracking:.4f} mm.",
            f"- {humanoid.name}, a 0.15 m step under g1.yaml's limits: overshoot {1e3 * overshoot:.3f} mm.",
            f"- {humanoid.name}, {RANDOM_GOALS} random goals 0.2 to 0.7 m away: {_random_goals(humanoid)}.",
        ]
    header = ["robot", "scene", "foot slip, mm", "CoM drift, mm", "reversals", "residual speed, rad/s", "back in, s"]
    return table([*header, "past a limit by"], rows) + "\n\n" + "\n".join(notes)
