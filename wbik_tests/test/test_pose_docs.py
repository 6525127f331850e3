"""The examples in the pages on single-shot IK and the command line run."""

import re
from pathlib import Path

from wbik_core.cli import main

DOCS = Path(__file__).resolve().parents[2] / "docs"


def test_the_python_examples():
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", (DOCS / "pose-ik.md").read_text(), re.DOTALL)), names)
    assert not names["far"]
    assert names["path"].broken_at is not None
    assert names["reach"].success


def test_the_commands():
    commands = re.findall(r"^wbik (.*)", (DOCS / "cli.md").read_text(), re.MULTILINE)
    assert len(commands) > 5
    assert [command for command in commands if main(command.split()) != 0] == []
