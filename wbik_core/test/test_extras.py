import runpy
from pathlib import Path

from wbik_core.extras import EXTRAS


def test_the_install_commands_name_what_the_extras_require(monkeypatch):
    declared = {}
    monkeypatch.setattr("setuptools.setup", lambda **options: declared.update(options["extras_require"]))
    runpy.run_path(str(Path(__file__).parents[1] / "setup.py"))
    del declared["test"]
    assert declared == EXTRAS
