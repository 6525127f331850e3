"""wbik's own services, for the `Scheduler`."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

from wbik_msgs.srv import PlanPath, SolveIK, SolveIKBatch
from wbik_ros.ik_server.batch import solve_batch
from wbik_ros.ik_server.plan_path import plan_path
from wbik_ros.ik_server.scheduler import Service
from wbik_ros.ik_server.solve import refusal_code, solve


def _service(kind: Any, handler: Callable[..., Any], is_final: Callable[[Any], bool] | None = None) -> Any:
    def answer(*arguments: Any) -> Any:
        start = time.perf_counter()
        response = handler(*arguments)
        response.solve_time = time.perf_counter() - start
        return response

    return kind, Service(answer, lambda error: kind.Response(code=refusal_code(error), message=str(error)), is_final)


SERVICES: dict[str, tuple[Any, Service]] = {
    "~/solve": _service(SolveIK, solve, lambda response: not response.timed_out),
    "~/solve_batch": _service(SolveIKBatch, solve_batch),
    "~/solve_batch_with_causes": _service(SolveIKBatch, partial(solve_batch, causes=True)),
    "~/plan_path": _service(PlanPath, plan_path),
}
