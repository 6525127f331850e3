"""Where compiled kernels and fitted shapes are kept."""

import atexit
import os
import shutil
import tempfile
import warnings
from contextlib import suppress
from functools import cache
from pathlib import Path


def cache_folder() -> Path:
    """Where wbik keeps what it can rebuild."""
    return writable(configured_folder())


def configured_folder() -> str:
    """$WBIK_CACHE_DIR, or else the user's cache folder. It may be absent or read-only."""
    default = os.path.join(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "wbik")
    return os.path.expanduser(os.environ.get("WBIK_CACHE_DIR") or default)


@cache
def writable(folder: str) -> Path:
    """`folder`, or if nothing can be written there, one that lasts as long as this process."""
    with suppress(OSError):
        if not folder.startswith("~"):  # which is left if the user has no home
            os.makedirs(folder, exist_ok=True)
            if os.access(folder, os.W_OK):
                return Path(folder)
    warnings.warn(
        f"cannot write to {folder}, so nothing is cached for the next start; set WBIK_CACHE_DIR", stacklevel=2
    )
    temporary = tempfile.mkdtemp(prefix="wbik-")
    atexit.register(shutil.rmtree, temporary, ignore_errors=True)
    return Path(temporary)
