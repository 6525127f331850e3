"""Run a peer library in a process, and a virtual environment, of its own.

A worker is a script that reads one JSON request from each line of its input and writes one JSON
answer to its output. Asking in small portions interleaves it with wbik, so that both meet the same
machine load.
"""

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

VENVS = Path("out/peers")
_OURS = ("PYTHONPATH", "LD_LIBRARY_PATH", "VIRTUAL_ENV", "AMENT_PREFIX_PATH", "CMAKE_PREFIX_PATH")


class Peer:
    def __init__(self, name: str, packages: Sequence[str], worker: Path) -> None:
        environment = {key: value for key, value in os.environ.items() if key not in _OURS}
        folder = VENVS / name
        python, installed = folder / "bin" / "python", folder / "installed.txt"
        if not installed.exists() or installed.read_text().split() != list(packages):
            VENVS.mkdir(parents=True, exist_ok=True)
            (VENVS / "COLCON_IGNORE").touch()
            print(f"Installing {' '.join(packages)} into {folder}", file=sys.stderr)
            subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
            subprocess.run([python, "-m", "pip", "install", "--quiet", *packages], check=True, env=environment)
            installed.write_text("\n".join(packages))
        pipe = subprocess.PIPE
        self._process = subprocess.Popen([python, "-I", worker], stdin=pipe, stdout=pipe, text=True, env=environment)

    def __enter__(self) -> "Peer":
        return self

    def __exit__(self, *_: object) -> None:
        self._process.communicate(timeout=60)

    def ask(self, **request: Any) -> Any:
        assert self._process.stdin
        assert self._process.stdout
        print(json.dumps(request), file=self._process.stdin, flush=True)
        for line in self._process.stdout:
            if line.startswith(("{", "[")):  # libraries print too
                return json.loads(line)
        raise RuntimeError("the peer has exited; its error is above")
