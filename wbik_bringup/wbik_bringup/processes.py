"""Start nodes as child processes, and make sure that they end."""

import signal
import subprocess
from collections.abc import Sequence
from typing import Any

GRACE = 10.0


class Processes:
    """A context in which to start programs. On leaving it they get Ctrl-C, and are killed if they ignore it."""

    def __init__(self) -> None:
        self.started: list[subprocess.Popen[bytes]] = []
        if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:  # as in a background job; children would inherit that
            signal.signal(signal.SIGINT, lambda *_: None)

    def __enter__(self) -> "Processes":
        return self

    def __exit__(self, *_: object) -> None:
        for process in self.started:
            process.send_signal(signal.SIGINT)
        for process in self.started:
            try:
                process.wait(GRACE)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()

    def start(self, command: Sequence[str], **options: Any) -> subprocess.Popen[bytes]:
        self.started.append(subprocess.Popen(command, stdin=subprocess.DEVNULL, **options))
        return self.started[-1]
