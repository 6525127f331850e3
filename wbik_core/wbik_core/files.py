"""Reading the files that users give, and writing ours without risk to what is there."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml

from wbik_core.errors import ConfigError, WbikError

MAX_TEXT_BYTES = 16 * 2**20

PathLike = str | os.PathLike[str]


def read_bytes(path: PathLike, error: type[WbikError]) -> bytes:
    """The whole of a description or config file; `error` if it is unreadable or over the size limit."""
    try:
        with open(path, "rb") as file:
            data = file.read(MAX_TEXT_BYTES + 1)
    except OSError as cause:
        raise error(f"cannot read {path}: {cause.strerror}") from cause
    if len(data) > MAX_TEXT_BYTES:
        raise error(f"{path} is larger than {MAX_TEXT_BYTES >> 20} MiB")
    return data


def read_yaml(path: PathLike, loader: type[yaml.SafeLoader] = yaml.SafeLoader) -> dict[Any, Any]:
    """A YAML file's top-level mapping."""
    try:
        content = yaml.load(read_bytes(path, ConfigError), loader)
    except yaml.reader.ReaderError as cause:
        raise ConfigError(f"{path} is not UTF-8 text: {cause.reason} at position {cause.position}") from cause
    except (yaml.YAMLError, ValueError) as cause:  # such as for 2026-13-45, which YAML takes for a date
        raise ConfigError(f"{path} is not valid YAML: {cause}") from cause
    if not isinstance(content, dict):
        raise ConfigError(f"{path} must hold a YAML mapping")
    return content


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path with the same name, which replaces `path` once the block succeeds."""
    target = Path(path)
    try:
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".wbik-") as folder:
            temporary = Path(folder) / target.name
            yield temporary
            temporary.replace(target)
    except OSError as cause:
        raise WbikError(f"cannot write {path}: {cause.strerror}") from cause
