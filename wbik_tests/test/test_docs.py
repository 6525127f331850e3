"""The code in the manual runs, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest
import yaml

from wbik_core.cli import main
from wbik_core.config.build import build_robot, build_solver
from wbik_core.config.schema import Config
from wbik_core.config.task_types import TASK_TYPES
from wbik_tests import reference

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    return [line for line in lines if line.startswith("wbik ")]


def with_some(find):
    return pytest.mark.parametrize("page", list(filter(find, PAGES)), ids=lambda page: page.name)


@with_some(lambda page: blocks(page, "python"))
def test_the_python_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "manual"}
    for block in blocks(page, "python"):
        exec(compile(block, page.name, "exec"), names)
    assert set(names) > {"__name__", "__builtins__"}


@with_some(commands)
def test_the_commands_succeed(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert [line for line in commands(page) if main(shlex.split(line, comments=True)[1:]) != 0] == []


def test_every_type_of_task_has_a_config_that_works():
    tasks = yaml.safe_load("".join(blocks(ROOT / "docs" / "tasks.md", "yaml")))
    assert {fields["type"] for fields in tasks.values()} == set(TASK_TYPES)
    config = Config({"urdf": "g1", "base.type": "planar", "tasks": tasks})
    robot = build_robot(config)
    step = build_solver(config, robot).step(robot.configuration())
    assert list(step.tasks) == list(tasks)
    assert not step.failure


@pytest.mark.parametrize("page", reference.PAGES, ids=lambda page: page.name)
def test_the_references_are_up_to_date(page):
    assert page.read_text() == reference.PAGES[page](), "run: make reference"


@with_some(Path.exists)
def test_the_links(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text()):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings], link
