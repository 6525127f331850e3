"""The only reasons for which a test may skip: an upstream ROS package or the public data is absent."""

import importlib.util
import os
from pathlib import Path

import pytest

DATA = Path(os.environ.get("WBIK_DATA", Path(__file__).resolve().parents[3] / "shared" / "data"))

needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="the public data folder is absent; set WBIK_DATA")


def needs(*packages: str) -> pytest.MarkDecorator:
    """Skip unless these packages, which PyPI's ROS lacks, are installed."""
    absent = [name for name in packages if importlib.util.find_spec(name) is None]
    return pytest.mark.skipif(bool(absent), reason=f"{', '.join(absent)} is not installed")
