"""Write docs/parameters.md from the schema, and docs/api.md from the docstrings."""

from collections.abc import Mapping
from pathlib import Path

from wbik_core.config.parameter import Parameter
from wbik_core.config.schema import MAX_PARAMETERS, SCHEMA
from wbik_core.config.task_types import COMMON, CONSTRAINT_COMMON, CONSTRAINT_FIELDS, FIELDS, TASK_TYPES
from wbik_core.files import replacing
from wbik_tests import api_reference
from wbik_tests.bench.table import table

DOCS = Path(__file__).resolve().parents[2] / "docs"


def _table(parameters: Mapping[str, Parameter]) -> str:
    rows = []
    for key, parameter in parameters.items():
        default = "" if parameter.default in (None, "") else f"`{str(parameter.default).lower()}`"
        kind = ", ".join(filter(None, (parameter.kind, parameter.allowed.replace("at least 1e-09", "above 0"))))
        rows.append([f"`{key}`", kind, default, parameter.description.replace("<", "&lt;")])
    return table(["name", "kind", "default", "meaning"], rows)


def page() -> str:
    types = [
        [f"`{name}`", *(", ".join(f"`{field}`" for field in fields) for fields in (kind.required, kind.optional))]
        for name, kind in TASK_TYPES.items()
    ]
    parts = [
        "# Parameters",
        "<!-- `make reference` writes this page. -->",
        "Those of the [controller node](ros.md), which [replay](replay.md) and the [viewer](viewer.md) read too. They\n"
        "are read-only while it runs, and a misspelt one is an error. A `*` stands for a name that you choose.\n"
        f"A config may have up to {MAX_PARAMETERS:,}.",
        _table(dict(sorted(SCHEMA.items(), key=lambda entry: entry[0].partition(".")[0] * ("." in entry[0])))),
        "## Tasks",
        "These are under `tasks.<name>`; the name is part of a topic, so it takes letters, digits and `_`. `type` is\n"
        "`frame` if left out, and [Tasks](tasks.md) has an example of each. Every type takes:",
        _table(COMMON),
        "The other fields depend on the type:",
        table(["type", "needs", "may have"], types),
        _table(FIELDS),
        "## Constraints",
        "These are under `constraints.<name>`, and the IK server reads them too. `type` is `joint_inequality`, or\n"
        "[a class of your own](extending.md#in-a-parameter-file), as a task's may be. Every type takes:",
        _table(CONSTRAINT_COMMON),
        "`joint_inequality` needs coefficients, and one bound or both:",
        _table(CONSTRAINT_FIELDS),
    ]
    return "\n\n".join(parts) + "\n"


PAGES = {DOCS / "parameters.md": page, DOCS / "api.md": api_reference.page}

if __name__ == "__main__":
    for path, text in PAGES.items():
        with replacing(path) as file:
            file.write_text(text())
