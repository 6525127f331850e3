"""The text of docs/api.md, from the docstrings of the public names."""

import ast
import inspect
import textwrap
from collections.abc import Iterator
from dataclasses import is_dataclass
from enum import Enum
from typing import Any

import wbik_core
import wbik_core.retarget

PARAGRAPH = "\n\n"
TOPICS = {  # by the folder of the core that defines a name
    "Models": ("model", "transforms"),
    "The solver": ("solver",),
    "Tasks": ("tasks",),
    "Constraints and obstacles": ("constraints", "collision"),
    "Single poses": ("pose",),
    "Planning and walking": ("planning", "walking"),
    "The controller": ("control",),
    "Motions and simulation": ("motion", "sim"),
    "Retargeting and teleoperation": ("retarget",),
    "Errors": ("errors",),
}


def page() -> str:
    prefixes = {"wbik": wbik_core, "wbik_core.retarget": wbik_core.retarget}
    public = {
        f"{prefix}.{name}": getattr(module, name) for prefix, module in prefixes.items() for name in module.__all__
    }
    topic_of = {folder: topic for topic, folders in TOPICS.items() for folder in folders}
    sections: dict[str, list[str]] = {topic: [] for topic in TOPICS}
    for name, value in public.items():
        sections[topic_of[value.__module__.split(".")[1]]] += filter(None, _entry(name, value, set(public.values())))
    parts = [
        "# Python API",
        "<!-- `make reference` writes this page. -->",
        "Look up a public name, after `import wbik_core as wbik`. `help(wbik.Solver)` adds the types and the\n"
        "methods' details, and [Concepts](concepts.md#conventions) has the units and conventions.",
        " | ".join(f"[{topic}](#{topic.lower().replace(' ', '-')})" for topic in TOPICS),
    ]
    for topic, entries in sections.items():
        parts += [f"## {topic}", *entries]
    return PARAGRAPH.join(parts) + "\n"


def _entry(name: str, value: Any, public: set[Any]) -> Iterator[str]:
    """The paragraphs about a function or a class. A class also has the members of its private bases."""
    node, lines = _parsed(value)
    yield f"### {name}"
    if isinstance(node, ast.FunctionDef):
        yield _block(_signature(node.name, node), ast.get_docstring(node))
        return
    bases = [base for base in value.__mro__[1:] if base in public]
    own = [each for each in value.__mro__ if each.__module__.startswith("wbik_core")]
    own = [each for each in own if not any(issubclass(base, each) for base in bases)]
    members = [member for each in reversed(own) for member in _parsed(each)[0].body]
    methods = {member.name: member for member in members if isinstance(member, ast.FunctionDef)}
    head = _signature(node.name, methods["__init__"]) if "__init__" in methods else node.name
    if issubclass(value, tuple | Enum) or is_dataclass(value):
        fields = [each for each in node.body if isinstance(each, ast.Assign | ast.AnnAssign)]
        head += "".join(f"\n{lines[each.lineno - 1]}" for each in fields if ast.unparse(each)[0] != "_")
    yield _block(head, ast.get_docstring(node))
    if bases:
        yield f"It is a `{bases[0].__name__}`."
    yield "\n".join(
        f"- `{_signature(key, method)}`: {' '.join(text.split(PARAGRAPH)[0].split())}"
        for key, method in methods.items()
        if (text := ast.get_docstring(method)) and key[0] != "_" and not any(hasattr(base, key) for base in bases)
    )


def _parsed(value: Any) -> tuple[Any, list[str]]:
    source = inspect.getsource(value)
    return ast.parse(source).body[0], source.splitlines()


def _signature(name: str, node: ast.FunctionDef) -> str:
    """A call without annotations; for a property, the name alone."""
    if any(ast.unparse(each).endswith("property") for each in node.decorator_list):
        return name
    for argument in ast.walk(node.args):
        if isinstance(argument, ast.arg):
            argument.annotation = None
    node.args.args = [each for each in node.args.args if each.arg not in ("self", "cls")]
    return f"{name}({ast.unparse(node.args)})"


def _block(head: str, docstring: str | None) -> str:
    head = head if "\n" in head else textwrap.fill(head, 120, subsequent_indent="    ")
    return f"```text\n{PARAGRAPH.join(filter(None, (head, docstring)))}\n```"
