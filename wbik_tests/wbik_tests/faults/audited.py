"""The controller node, telling of every file that it opens and all that it imports or compiles once it is ready."""

import sys
from typing import Any

from wbik_ros.controller import ControllerNode
from wbik_ros.spin import run


def _tell(event: str, details: tuple[Any, ...]) -> None:
    if event in ("open", "import", "compile"):
        print(f"audit: {event} {details[0]!r:.200}", flush=True)


class AuditedNode(ControllerNode):
    _listening = False

    def _tick(self) -> None:
        if not self._listening:
            self._listening = True
            sys.addaudithook(_tell)
            print("audit: listening", flush=True)
        super()._tick()


if __name__ == "__main__":
    sys.exit(run(AuditedNode))
