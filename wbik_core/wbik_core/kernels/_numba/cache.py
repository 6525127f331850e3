"""The hash that names a kernel's cache folder."""

import hashlib
import re
from functools import cache
from pathlib import Path


@cache
def source_digest(module: Path, package: Path = Path(__file__).parents[1]) -> str:
    """The hash of a kernel module and of every module of the `kernels` package that it imports."""
    source = module.read_bytes()
    imported = re.findall(r"^from wbik_core\.kernels\.([\w.]+) import", source.decode(), re.MULTILINE)
    digests = "".join(source_digest(package / f"{name.replace('.', '/')}.py", package) for name in imported)
    return hashlib.sha256(source + digests.encode()).hexdigest()[:16]
