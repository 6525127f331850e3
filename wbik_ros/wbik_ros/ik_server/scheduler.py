"""Answer quick requests at once and slow ones on worker threads, so that a slow one delays no quick one."""

import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, replace
from typing import Any

from wbik_core.errors import WbikError
from wbik_ros.ik_server.limits import BusyError, RequestLimits, WouldWaitError
from wbik_ros.ik_server.planning_scene import PlanningScene

FIRST_TRY = 0.005  # seconds that a request may search before it goes to a worker


@dataclass(frozen=True)
class Service:
    """How one kind of request is answered.

    Attributes:
        answer: Gives the response, or raises.
        refuse: Gives the response for an exception.
        is_final: Whether a response from a shortened search is the one that the full search would give.
            None for requests that always go to a worker.
    """

    answer: Callable[[PlanningScene, RequestLimits, Any], Any]
    refuse: Callable[[Exception], Any]
    is_final: Callable[[Any], bool] | None = None


class Scheduler:
    """Tries each request for FIRST_TRY on the caller's thread, then queues it for a worker with its whole timeout.

    Searches are repeatable, so the worker's answer is the one that a single search would have given.
    It sees the robot and the obstacles as they were when the request arrived.
    """

    def __init__(self, scene: PlanningScene, limits: RequestLimits) -> None:
        self._scene, self._limits = scene, limits
        self._brief = replace(limits, max_timeout=min(FIRST_TRY, limits.max_timeout))
        self._jobs: queue.SimpleQueue[tuple[Service, PlanningScene, Any, Future[Any]]] = queue.SimpleQueue()
        self._places = threading.Semaphore(limits.workers + limits.max_queue)
        for _ in range(limits.workers):
            threading.Thread(target=self._work, daemon=True).start()

    def submit(self, service: Service, request: Any) -> "Future[Any]":
        """The response, which is there on return unless a worker has the request. It is never an exception."""
        future: Future[Any] = Future()
        try:
            if (response := self._try(service, request)) is not None:
                future.set_result(response)
            elif self._places.acquire(blocking=False):
                self._jobs.put((service, self._scene.snapshot(), request, future))
            else:
                raise BusyError(f"the server is busy: {self._limits.max_queue} slow requests are waiting (max_queue)")
        except Exception as error:  # whatever happens, the client gets its answer and the server goes on
            future.set_result(service.refuse(error))
        return future

    def _try(self, service: Service, request: Any) -> Any:
        if service.is_final is None:
            return None
        try:
            response = service.answer(self._scene.snapshot(may_wait=False), self._brief, request)
        except WouldWaitError:
            return None
        except WbikError as error:
            response = service.refuse(error)
        return response if service.is_final(response) else None

    def _work(self) -> None:
        while True:
            service, scene, request, future = self._jobs.get()
            try:
                response = service.answer(scene, self._limits, request)
            except Exception as error:
                response = service.refuse(error)
            self._places.release()
            future.set_result(response)
